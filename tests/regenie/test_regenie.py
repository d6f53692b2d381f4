"""The files that REGENIE gets and the reading of its results. With the program on PATH, its runs."""

import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import regenie_cohort as recorded
from helpers import genes_on_disk, write_store
from programs import calling
from regenie_cohort import EXPECTED, adjusted, cohort_of, log10p, plink, samples
from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import NO_CARRIER, TOO_LIKE, Outcome, as_table
from rvflow.association.score_tests import score_table
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.config.schema import PhenotypeSet
from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter
from rvflow.deeprvat.export_scores import export_bgen
from rvflow.formats.dosages import Dosages
from rvflow.regenie import scores, sets
from rvflow.regenie.program import FAILED, NO_RESULT, Regenie, read_results
from rvflow.regenie.step1 import ask_for_pruning, ask_for_step1, step1_predictions
from rvflow.runtime.errors import InputError
from rvflow.store.frames import save_frame
from rvflow.store.scores import GeneScores, save_scores
from rvflow.whole_genome.offsets import export_loco
from rvflow.whole_genome.snps import Panel, load_blocks, select_snps
from whole_genome.test_whole_genome import small_panel

TRAITS = ["Q1", "Q2", "B1", "B2"]
needs_regenie = pytest.mark.skipif(not shutil.which("regenie"), reason="needs regenie")
needs_plink2 = pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")


@pytest.fixture
def regenie(reference, tmp_path):
    """With the recorded step 1, in a folder whose path REGENIE's lists could not hold."""
    reference("regenie")
    (folder := tmp_path / "a b").mkdir()
    cohort = adjusted(folder, cohort_of(*TRAITS, corrected=False))
    export_loco(folder / "loco", folder / "cohort.h5", samples())
    return Regenie(cohort, samples())


@contextmanager
def calling_step2(regenie, tmp_path):
    regenie.write_tables(tmp_path / "people", list(regenie.groups()))
    with calling("regenie", tmp_path) as commands:
        commands.link({"people": tmp_path / "people", "loco": tmp_path / "a b/loco"})
        yield commands


def pruned(folder, panel, rule, pruning):
    with calling("plink2", folder) as commands:
        ask_for_pruning(commands, panel, panel.candidates(None), rule, pruning)
    return commands.answer


def gene_scores():
    def of(name, values):
        carriers = np.flatnonzero(values)
        ones = np.ones(len(carriers), int)
        return GeneScores(
            name, 1, 0.0, carriers, values[carriers], ones, 0 * ones, values[carriers]
        )

    table = recorded.table("scores.tsv.gz") - 0.31
    return [of(name, column.to_numpy()) for name, column in table.items()]


def rare_genes(folder):
    variants, counts = recorded.rare_variants()
    kinds = pd.get_dummies(variants["kind"]).astype(float).assign(gene_id=variants["gene_id"])
    counts[0] = np.where(np.isnan(counts[0]), np.nan, 2 - counts[0])  # its minor allele is REF
    try:
        source, genes = genes_on_disk(folder, counts.T, kinds, max_maf=0.01)
    finally:
        recorded.rare_variants.cache_clear()
    masks = {"pLOF": "pLOF", "both": "pLOF or missense"}
    return source, genes, BurdenSkatSettings(("burden_max", "skat"), masks, beta=(1, 1), min_eaf=3)


def test_traits_are_centred_and_run_with_those_that_share_their_people(regenie):
    groups = list(regenie.groups())
    assert [(traits, len(people)) for traits, people in groups] == [
        ([0], 1503), ([1], 1273), ([2], 1435), ([3], 1503),
    ]  # fmt: skip
    table = regenie.table(*groups[1])
    given = recorded.table("pheno_qt.tsv")["Q2"].dropna()
    assert table["FID"].tolist() == table["IID"].tolist() == given.index.tolist()
    assert np.allclose(table["T2"], given - given.mean())
    covariates = table.filter(like="V").assign(intercept=1).to_numpy()
    originals = recorded.table("covariates.tsv").loc[given.index, ["age", "sex", "PC1", "PC2"]]
    assert covariates.shape[1] == np.linalg.matrix_rank(covariates) == 7
    assert np.linalg.lstsq(covariates, originals)[1].max() < 1e-12


def test_a_covariate_that_is_constant_for_a_trait_is_left_out(regenie):
    women = np.flatnonzero(recorded.table("covariates.tsv")["sex"] == 0)
    assert regenie.table([0], women).filter(like="V").shape[1] == 5


def test_recorded_scores_come_back_per_unit_of_score_with_every_gene(regenie, tmp_path):
    lines = (EXPECTED / "score_qt_Q1.regenie").read_text().splitlines()
    lines[2] = lines[2].removesuffix("NA") + "TEST_FAIL"
    (path := tmp_path / "out").write_text("\n".join([lines[0], *lines[2:]]))
    results, genes = read_results(path), gene_scores()
    analysed = ~np.isin(np.arange(1503), genes[-1].samples)
    table = as_table(scores.as_outcomes(results.assign(ALLELE1="A"), genes, "Q1", analysed, 0.5))
    assert table["note"].tolist() == [NO_RESULT, FAILED, *[""] * 37, NO_CARRIER]
    ours = score_table(genes, recorded.genes(), regenie.cohort)
    ours = ours.query("trait == 'Q1'").reset_index()
    assert np.allclose(table[["log_p", "beta"]][2:-1], ours[["log_p", "beta"]][2:-1], atol=2e-3)
    turned = as_table(scores.as_outcomes(results.assign(ALLELE1="C"), genes, "Q1", analysed, 0.5))
    assert turned["beta"].equals(-table["beta"])


def test_recorded_gene_tests_come_back_with_the_dropped_ones(regenie):
    labels = {
        f"GENE{n}.pLOF.0.01": Outcome("B2", f"GENE{n}", "m", "pLOF", "") for n in ("01", "40")
    }
    results = read_results(EXPECTED / "gene_bt_firth_B2.regenie")
    table = as_table(sets.as_outcomes(results, labels, sets.regenie_tests(BurdenSkatSettings())))
    assert table["test"].tolist() == ["burden_max", "skat"] * 2
    assert log10p(table["log_p"][:2]).tolist() == pytest.approx([0.612724, 0.142775])
    assert (table["beta"][0], table["note"].tolist()) == (-1.0804, ["", "", NO_RESULT, NO_RESULT])


def test_set_files_hold_each_masks_minor_alleles(regenie, tmp_path):
    variants, counts = recorded.rare_variants()
    is_plof = (variants["kind"] == "pLOF") & (np.nanmean(counts, axis=1) < 0.02)
    expected = counts[is_plof & (variants["gene_id"] == "GENE01")]
    gathered, untested = sets.gather_sets(*rare_genes(tmp_path / "g"), regenie.cohort.null_models())
    listed = sets.write_sets(tmp_path, gathered, samples())
    dosages = Dosages("pgen", [[tmp_path / f"sets.{end}" for end in ("pgen", "pvar", "psam")]])
    first = dosages.variants[dosages.variants["name"].isin(listed["name"][0].split(","))]
    [(_, written)] = dosages.read(first, dosages.columns(samples()))
    assert np.array_equal(written, expected, equal_nan=True)
    annotated = pd.read_csv(tmp_path / "sets.anno", sep="\t", header=None)
    assert annotated.groupby(1, sort=False)[0].agg(",".join).tolist() == listed["name"].tolist()
    assert "EAF below 3" in {outcome.note for outcome in untested if outcome.trait == "B2"}


@needs_plink2
def test_plink2_selects_as_the_built_in_filter_does_and_prunes(tmp_path):
    def edit(genotypes):
        genotypes[:, 0], genotypes[:, 1], genotypes[:, 5] = np.arange(400) < 6, 1, genotypes[:, 4]
        return genotypes

    files, people, _, covariates, trait = small_panel(tmp_path, edit=edit)
    cohort = recorded.fit_cohort({"t": (trait, False)}, covariates, False)
    panel, rule = Panel.of("plink", files, people, cohort), SnpFilter(max_missing=0.0201)
    rows = np.loadtxt(pruned(tmp_path, panel, rule, "1000 100 0.9") / "snps.pvar", int, usecols=2)
    select_snps(tmp_path / "kept", panel, panel.candidates(None), rule)
    selected = set(pd.concat(load_blocks([tmp_path / "kept"], 10))["name"])
    assert selected ^ set(panel.candidates(None)["name"][rows]) in ({"sid5"}, {"sid6"})
    assert len(selected) < 58


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"regenie": {"score_options": "--ref-first"}}, "turn the sign"),
        ({"regenie": {"score_options": "--minINFO=0"}}, "drop every gene"),
        ({"regenie": {"score_options": "--remove x"}}, "other people"),
        ({"regenie": {"gene_options": "--build-mask sum"}}, "remove --build-mask"),
        ({"regenie": {"gene_options": "--out x"}}, "remove --out"),
        (
            {"methods": "regenie_burden_skat", "burden_skat": {"weights": {"plof": "MAF"}}},
            "takes no",
        ),
        ({"whole_genome": {}}, "exactly one of"),
        ({"whole_genome": {"predictions": "a", "program": "regenie"}}, "does not go with"),
    ],
)
def test_settings_that_would_mislead_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        PhenotypeSet.model_validate({"traits": ["t"], **keys})


@needs_regenie
def test_its_step1_gives_the_recorded_predictions(regenie, tmp_path):
    panel = Panel.of("plink", [plink("common")], samples(), regenie.cohort)
    snps = pruned(tmp_path, panel, recorded.EVERY_SNP, "1000 100 0.99")
    ridge = RidgeSettings(block_size=100)
    with calling("regenie", tmp_path) as commands:
        ask_for_step1(commands, regenie, snps, ridge, "")
    made = dict(step1_predictions(commands.answer, regenie, snps, ridge))
    for number, trait in enumerate(TRAITS):
        expected = recorded.recorded_loco(recorded.LOCO[trait])
        known = ~np.isnan(regenie.cohort.values[number])
        assert np.corrcoef(made[number][0, known], expected[0, known])[0, 1] > 0.999


@needs_regenie
@pytest.mark.parametrize("firth", [False, True])
def test_its_score_tests_equal_ours_for_incomplete_traits_too(regenie, tmp_path, firth):
    folder, genes, table = tmp_path / "a b", gene_scores(), recorded.genes()
    table = table.assign(chrom=table["chrom"].replace("5", "MT"))
    write_store(folder / "store.h5", np.ones((1503, 1)), samples().tolist())
    save_scores(folder / "scores.h5", genes)
    save_frame(folder / "genes.pq", "gene table", table)
    (export := folder / "export").mkdir()
    paths = export / "scores.bgen", export / "scores.scale.json"
    export_bgen([folder / "scores.h5"], folder / "store.h5", folder / "genes.pq", *paths)
    options = "--firth --pThresh 0.01" if firth else ""
    with calling_step2(regenie, tmp_path) as commands:
        scores.ask_for_score_tests(commands, regenie, genes, paths[0], options, "")
    theirs = as_table(
        scores.regenie_score_outcomes(commands.answer, regenie.cohort, genes, paths[1])
    )
    cohort = adjusted(folder, cohort_of(*TRAITS, corrected=firth, firth=firth))
    both = theirs.merge(score_table(genes, table, cohort), on=["trait", "gene_id"])
    gaps = log10p(both["log_p_x"] - both["log_p_y"]).abs()
    assert len(gaps) == 160
    assert gaps.max(skipna=False) < 0.01
    assert both["n_carriers_x"].equals(both["n_carriers_y"])
    linear = both[both["trait"].str.startswith("Q")]
    assert np.allclose(linear["beta_x"], linear["beta_y"], atol=0.005)


@needs_regenie
def test_its_gene_tests_equal_ours_for_incomplete_traits_too(regenie, tmp_path):
    source, genes, settings = rare_genes(tmp_path / "g")
    with calling_step2(regenie, tmp_path) as commands:
        sets.ask_for_set_tests(commands, regenie, source, genes, settings, "", "")
    theirs = sets.regenie_set_outcomes(commands.given, commands.answer, settings)
    method = load_method("burden_skat", source, vars(settings))
    ours = as_table(run_method(method, genes, regenie.cohort.null_models("1")))
    ours["note"] = ours["note"].replace(TOO_LIKE, "")  # which only rvflow's own tests can get
    both = theirs.merge(ours, on=["trait", "gene_id", "mask", "test", "note", "n", "n_carriers"])
    assert len(both) == len(ours) == len(theirs)
    exact = both[(both["log_p_y"] > np.log(1e-5)) | (both["test"] == "burden_max")]
    gaps = log10p(exact["log_p_x"] - exact["log_p_y"]).abs()
    assert len(gaps) > 300
    assert gaps.max(skipna=False) < 0.01


@needs_regenie
def test_its_errors_reach_the_user(regenie, tmp_path):
    with (
        pytest.raises(InputError, match=r"(?s)regenie failed.*ERROR.*no-such-option"),
        calling_step2(regenie, tmp_path) as commands,
    ):
        regenie.step2(commands, next(regenie.groups()), "", "--no-such-option")


def test_a_program_gets_its_arguments_as_text_and_a_failure_stops_the_rest(tmp_path):
    name = "a b; $(touch c) 'd'\n{e}"
    with calling("touch", tmp_path) as commands:
        commands.add(name)
    assert [path.name for path in commands.answer.iterdir()] == [name]
    with pytest.raises(InputError, match="absent/file"), calling("touch", tmp_path) as commands:
        commands.add("absent/file")
        commands.add("later")
    assert not (commands.answer / "later").exists()


def test_a_program_that_is_not_installed_is_named_with_the_remedy(tmp_path):
    with (
        pytest.raises(InputError, match=r"(?s)--sdm conda.*no_such_program: command not found"),
        calling("no_such_program", tmp_path) as commands,
    ):
        commands.add("--help")

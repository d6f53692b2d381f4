"""Step 1 and the offsets, against plain dense versions and REGENIE's recorded answers."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bed_reader import to_bed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit, log_expit

import regenie_cohort as recorded
from helpers import design_of
from regenie_cohort import EVERY_SNP, adjusted, cohort_of, log10p, plink, samples, step1
from rvflow.association.engine import Carriers
from rvflow.association.methods.burden_skat import skat_design
from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter
from rvflow.phenotypes.cohort import fit_cohort
from rvflow.runtime.errors import InputError
from rvflow.stats.association import column_test, kernel_test
from rvflow.stats.design import weighted_max
from rvflow.stats.exact_tests import hwe_below, hwe_p
from rvflow.stats.firth import FirthModel
from rvflow.stats.null import with_covariates, with_offset
from rvflow.stats.score import score
from rvflow.whole_genome.level0 import Targets
from rvflow.whole_genome.loco import read_loco, write_loco
from rvflow.whole_genome.offsets import export_loco
from rvflow.whole_genome.prediction_lists import read_prediction_lists
from rvflow.whole_genome.snps import Panel, load_blocks, select_snps

GRID = np.array([0.01, 0.25, 0.5, 0.75, 0.99])


@pytest.fixture
def with_reference(reference):
    reference("regenie")


def small_panel(folder, seed=0, n=400, m=60, edit=lambda genotypes: genotypes):
    rng = np.random.default_rng(seed)
    genotypes = edit(rng.binomial(2, rng.uniform(0.1, 0.5, m), (n, m)).astype(float))
    people, covariates = pd.Index([f"s{i}" for i in range(n)]), rng.normal(size=(n, 2))
    trait = covariates[:, 0] + genotypes @ rng.normal(0, 0.2, m) + rng.normal(size=n)
    genotypes[rng.random((n, m)) < 0.01] = np.nan
    sites = {"chromosome": (np.arange(m) * 3 // m + 1).astype(str), "bp_position": range(1, m + 1)}
    to_bed(folder / "snps.bed", genotypes, {"iid": people, "fid": people, **sites})
    files = [folder / f"snps.{suffix}" for suffix in ("bed", "bim", "fam")]
    return [files], people, genotypes, pd.DataFrame(covariates), trait


def dense_step1(genotypes, covariates, trait, binary, folds):
    """Three chromosomes of two blocks, with a whole fit for every fold and penalty."""
    n, m = genotypes.shape
    x = np.column_stack([np.ones(n), covariates])

    def cleared(values):
        values = values - x @ np.linalg.lstsq(x, values)[0]
        return values / np.sqrt((values**2).sum(axis=0) / (n - x.shape[1]))

    def ridge(z, y, penalty):
        return np.linalg.solve(z.T @ z + penalty * np.eye(z.shape[1]), z.T @ y)

    g = cleared(np.where(np.isnan(genotypes), np.nanmean(genotypes, axis=0), genotypes))
    y, columns = cleared(trait), []
    for block in np.split(g, 6, axis=1):
        for h in GRID:
            columns.append(np.zeros(n))
            for out in folds:
                columns[-1][out] = block[out] @ ridge(block[~out], y[~out], m * (1 - h) / h)
    z, options = stats.zscore(np.array(columns).T, ddof=1), []
    base = x @ sm.Logit(trait, x).fit(disp=0).params if binary else None
    for penalty in 30 * (1 - GRID) / GRID:
        terms = np.zeros((n, 30))
        for out in folds:
            if binary:
                b, tau = np.zeros(30), penalty * 3 / np.pi**2
                for _ in range(12):
                    p = expit(base + z @ b)[~out]
                    hessian = z[~out].T * p * (1 - p) @ z[~out] + tau * np.eye(30)
                    b += np.linalg.solve(hessian, (trait[~out] - p) @ z[~out] - tau * b)
            else:
                b = ridge(z[~out], y[~out], penalty)
            terms[out] = z[out] * b
        whole = terms.sum(axis=1)
        losses = -log_expit((2 * trait - 1) * (base + whole)) if binary else (y - whole) ** 2
        options.append((losses.sum(), whole - terms.reshape(n, 3, 10).sum(axis=2).T))
    return min(options, key=lambda option: option[0])[1]


@pytest.mark.parametrize(
    ("n", "binary", "one_out"), [(403, False, False), (80, False, True), (5003, True, False)]
)
def test_step1_equals_separate_dense_fits(tmp_path, n, binary, one_out):
    files, people, genotypes, covariates, trait = small_panel(tmp_path, n=n)
    trait = 1.0 * (trait > np.quantile(trait, 0.9)) if binary else trait
    cohort = fit_cohort({"t": (trait, binary)}, covariates, False)
    [ours] = step1(tmp_path, files, people, cohort, block_size=10, leave_one_out=one_out)
    fold = np.arange(n) if one_out else np.minimum(np.arange(n) // (n // 5), 4)
    expected = dense_step1(genotypes, covariates, trait, binary, fold == np.unique(fold)[:, None])
    assert np.abs(ours[:3] - expected).max() < 0.003 * expected.std()
    assert np.array_equal(ours[3], ours[22])


def test_jobs_formats_and_other_traits_change_nothing(tmp_path):
    files, people, _, covariates, trait = small_panel(tmp_path)
    alone = fit_cohort({"t": (trait, False)}, covariates, False)
    both = fit_cohort({"b": (1.0 * (trait > 0), True), "t": (trait, False)}, covariates, False)
    [expected] = step1(tmp_path, files, people, alone, block_size=10)
    assert np.allclose(
        step1(tmp_path, files, people, both, 9, block_size=10)[1], expected, atol=1e-4
    )
    if not shutil.which("plink2"):
        pytest.skip("needs plink2")
    for kind, export, suffixes in [
        ("pgen", ["--make-pgen"], ["pgen", "pvar", "psam"]),
        ("bgen", ["--export", "bgen-1.2"], ["bgen", "sample"]),
    ]:
        for chromosome in "312":
            command = ["plink2", "--bfile", "snps", "--chr", chromosome, "--out", chromosome]
            subprocess.run([*command, *export], cwd=tmp_path, check=True, capture_output=True)
        split = [[tmp_path / f"{stem}.{suffix}" for suffix in suffixes] for stem in "312"]
        [ours] = step1(tmp_path, split, people, alone, 2, kind, block_size=10)
        assert np.allclose(ours, expected, atol=1e-4)


def test_a_file_sorted_by_the_trait_does_not_give_it_away(tmp_path):
    files, people, _, covariates, _ = small_panel(tmp_path, n=600, m=600)
    noise = np.sort(np.random.default_rng(1).normal(size=600))
    cohort = fit_cohort({"t": (noise, False)}, covariates, False)
    assert Targets.of(cohort, np.arange(600), RidgeSettings()).one_out.all()
    [ours] = step1(tmp_path, files, people, cohort, block_size=100)
    assert abs(np.corrcoef(ours[22], noise)[0, 1]) < 0.15


def test_a_trait_that_one_batch_has_is_still_predicted(tmp_path):
    files, people, _, covariates, trait = small_panel(tmp_path, n=2000)
    traits = {"t": (np.where(np.arange(2000) < 400, trait, np.nan), False), "u": (trait, False)}
    cohort = fit_cohort(traits, covariates, False)
    predictions = step1(tmp_path, files, people, cohort, block_size=10)
    assert np.corrcoef(predictions[0][22, :400], cohort.residuals[0, :400])[0, 1] > 0.3
    few, lacking = adjusted(tmp_path, cohort, predictions, people, n_blocks=10).notes
    assert ["blocks of SNPs have t." in few, "people lack t," in lacking] == [True, True]


def test_a_list_of_snps_with_separators_in_its_ids(tmp_path):
    files, people, _, covariates, trait = small_panel(tmp_path)
    files[0][1].write_text(files[0][1].read_text().replace("sid1\t", "a;rs1\t"))
    panel = Panel.of("plink", files, people, fit_cohort({"t": (trait, False)}, covariates, False))
    (tmp_path / "list").write_text('ID,chrom\r\na;rs1\r\n\r\n"SID60",3\r\n')
    assert panel.candidates(tmp_path / "list")["row"].tolist() == [0, 59]


def test_each_snp_filter(tmp_path):
    def edit(genotypes):
        genotypes[:, 0], genotypes[:, 1] = np.arange(400) < 6, 1
        genotypes[:, 2] = 2 - (np.arange(400) < 15)
        return genotypes

    files, people, genotypes, covariates, trait = small_panel(tmp_path, edit=edit)
    panel = Panel.of("plink", files, people, fit_cohort({"t": (trait, False)}, covariates, False))

    def dropped(**changes):
        rule = SnpFilter(**vars(EVERY_SNP) | changes)
        select_snps(tmp_path / "kept", panel, panel.candidates(None), rule)
        return set(range(60)) - set(pd.concat(load_blocks([tmp_path / "kept"], 10))["row"])

    assert [dropped(), dropped(min_maf=0.01), dropped(min_mac=20)] == [set(), {0}, {0, 2}]
    assert dropped(min_hwe_p=1e-15) == {1}
    assert dropped(max_missing=0.0151) == set(np.flatnonzero(np.isnan(genotypes).sum(axis=0) > 6))
    with pytest.raises(InputError, match="fewer than two autosomes"):
        dropped(min_mac=1000)


@given(st.lists(st.tuples(*[st.integers(0, 90)] * 3), min_size=1), st.sampled_from([0, 1e-9, 0.03]))
def test_the_quick_hardy_weinberg_filter_is_exact(counts, threshold):
    expected = [hwe_p(*of_snp) < threshold for of_snp in counts]
    assert hwe_below(threshold, *np.array(counts).T).tolist() == expected


def random_null(seed, binary, n=300):
    rng = np.random.default_rng(seed)
    x, offset, g = rng.normal(size=(n, 2)), rng.normal(0, 0.8, n), 1.0 * (rng.random(n) < 0.06)
    y = x[:, 0] + offset + g + rng.logistic(size=n)
    y = np.where(rng.random(n) < 0.1, np.nan, y > 2 if binary else y)
    null = fit_cohort({"t": (y, binary)}, pd.DataFrame(x), False).null_models()["t"]
    return with_offset(null, offset), y, x, offset, g


@given(st.integers(0, 999), st.booleans())
@settings(max_examples=12)
def test_offsets_equal_those_of_a_glm_and_outlast_conditioning(seed, binary):
    null, y, x, offset, _ = random_null(seed, binary)
    has, family = ~np.isnan(y), sm.families.Binomial() if binary else sm.families.Gaussian()
    further = np.sin(np.arange(has.sum()))[:, None]
    for ours, columns in [
        (null, x[has]),
        (with_covariates(null, y, further), np.c_[x[has], further]),
    ]:
        fit = sm.GLM(y[has], sm.add_constant(columns), family, offset[has]).fit(tol=1e-13)
        assert np.allclose(ours.residuals[has], fit.resid_response, atol=1e-7)
        assert ours.dispersion == pytest.approx(fit.scale)


@given(st.integers(0, 999))
@settings(max_examples=8)
def test_firths_test_equals_a_plain_maximisation(seed):
    null, y, x, offset, g = random_null(seed, True)
    has = ~np.isnan(y)
    design = np.column_stack([np.ones(300), x, g])[has]

    def loss(b):
        log_odds = design[:, : len(b)] @ b + offset[has]
        information = design.T * expit(log_odds) * expit(-log_odds) @ design
        return -log_expit((2 * y[has] - 1) * log_odds).sum() - np.linalg.slogdet(information)[1] / 2

    without, whole = (optimize.minimize(loss, np.zeros(k), tol=1e-9) for k in (3, 4))
    log_p, beta, _ = FirthModel(null, design_of(g[:, None])).test(0.0)
    assert log_p == pytest.approx(stats.chi2.logsf(2 * (without.fun - whole.fun), 1), abs=2e-3)
    assert beta == pytest.approx(whole.x[3], abs=2e-3)


def test_people_without_a_prediction_are_left_out_and_most_are_refused(tmp_path):
    _, people, _, covariates, trait = small_panel(tmp_path)
    cohort = fit_cohort({"t": (trait, False)}, covariates, False)
    predictions = np.random.default_rng(0).normal(size=(23, 400))
    predictions[:, :30] = np.nan
    ours = adjusted(tmp_path, cohort, [predictions], people)
    assert ours.left_out == {"without a whole-genome prediction": 30}
    assert ours.null_models("chr2")["t"].n == 370
    assert ["30 of the 400" in ours.notes[0], "worse than none" in ours.notes[1]] == [True, True]
    export_loco(tmp_path / "loco", tmp_path / "cohort.h5", people)
    [path] = read_prediction_lists([tmp_path / "loco/step1_pred.list"], ["t"])
    assert np.allclose(read_loco(path, people), predictions, atol=2e-6, equal_nan=True)
    assert np.array_equal(*(ours.null_models(contig)["t"].offset for contig in ("chrX", "MT")))
    predictions[:, :300] = np.nan
    with pytest.raises(InputError, match="300 of the 400 people with 't'"):
        adjusted(tmp_path, cohort, [predictions], people)


def test_loco_files_as_people_have_them(tmp_path):
    people, values = pd.Index(["a_1", "1", "b"]), np.arange(69.0).reshape(23, 3)
    path = tmp_path / "x.loco"
    write_loco(path, people, values)
    header, *lines = path.read_text().splitlines()

    def read(header=header, lines=lines, people=people):
        path.write_text("\r\n".join([header, *lines]))
        return read_loco(path, people)

    assert np.array_equal(read(lines=["", *reversed(lines), ""]), values)
    assert np.array_equal(read(lines=[line.replace(" ", "\t") for line in lines]), values)
    assert np.array_equal(read("FID_IID 0_x 0_1 f_2_b")[:, 1:], values[:, 1:])
    for changes, message in [
        ({"header": "FID_IID f_a_1 1_1 b_b"}, "could be sample a_1 or 1"),
        ({"header": "FID_IID f_b 1_1 b_b"}, "two columns for sample 'b'"),
        ({"header": "IID a_1 1 b"}, "does not start with FID_IID"),
        ({"people": pd.Index(["z"])}, "none of the sequenced people"),
        ({"lines": lines[:-1]}, "no line for chromosome 23"),
        ({"lines": [*lines[:-1], "23 1 2"]}, "line 24 does not have"),
        ({"lines": ["1 0,5 1 2"]}, "line 2"),
    ]:
        with pytest.raises(InputError, match=message):
            read(**changes)


def test_a_list_finds_files_that_were_moved_and_packed(tmp_path):
    (tmp_path / "s_1.loco.gz").touch()
    (listed := tmp_path / "s_pred.list").write_text("\nblood_sugar /elsewhere/s_1.loco\n")
    assert read_prediction_lists([listed], ["blood sugar"]) == [tmp_path / "s_1.loco.gz"]
    with pytest.raises(InputError, match="no line for trait 'Blood_sugar'"):
        read_prediction_lists([listed], ["Blood sugar"])


@pytest.mark.reference
@pytest.mark.parametrize(
    ("run", "traits", "one_out"),
    [("qt", ["Q1", "Q2"], False), ("qt_loocv", ["Q1", "Q2"], True), ("bt", ["B1", "B2"], False)],
)
def test_predictions_are_regenies(with_reference, tmp_path, run, traits, one_out):
    options = {"block_size": 100, "leave_one_out": one_out}
    ours = step1(tmp_path, [plink("common")], samples(), cohort_of(*traits), **options)
    for number, predicted in enumerate(ours, start=1):
        assert_same(predicted, recorded.recorded_loco(f"{run}_{number}"))


@pytest.mark.reference
def test_binary_predictions_by_folds_are_regenies(with_reference, tmp_path):
    table, (bed, bim, fam) = recorded.table("kfold_pheno_covar.tsv.gz"), plink("kfold")
    traits = {name: (table[name].to_numpy(float), True) for name in ("K1", "K2")}
    cohort = fit_cohort(traits, table[["age"]].astype(float), False)
    ours = step1(
        tmp_path, [[bed, bim, fam.with_suffix(".fam.gz")]], table.index, cohort, block_size=40
    )
    for number, predicted in enumerate(ours, start=1):
        assert_same(predicted, recorded.recorded_loco(f"bt_kfold_{number}", table.index))


def assert_same(ours, theirs):
    known = ~np.isnan(theirs[0])
    assert np.array_equal(np.isnan(ours), np.isnan(theirs))
    assert stats.pearsonr(ours[:, known], theirs[:, known], axis=1).statistic.min() > 0.99999
    assert np.abs(ours - theirs)[:, known].max() < 0.002


def with_nulls(tmp_path, trait, **options):
    for genes, nulls in adjusted(tmp_path, cohort_of(trait, **options)).by_contig(recorded.genes()):
        yield from ((gene, nulls[trait]) for gene in genes["gene_id"])


@pytest.mark.reference
@pytest.mark.parametrize(
    ("run", "trait", "options"),
    [
        ("score_qt", "Q1", {}),
        *[("score_bt_plain", trait, {"corrected": False}) for trait in ("B1", "B2")],
        *[("score_bt_spa", trait, {}) for trait in ("B1", "B2")],
        ("score_bt_exactfirth", "B2", {"firth": True}),
    ],
)
def test_score_tests_are_regenies(with_reference, tmp_path, run, trait, options):
    theirs, scores = recorded.recorded(f"{run}_{trait}"), recorded.table("scores.tsv.gz") - 0.31
    ours = pd.DataFrame.from_dict(
        {
            gene: column_test(null, design_of(scores[[gene]]))._asdict()
            for gene, null in with_nulls(tmp_path, trait, **options)
        },
        orient="index",
    )
    # REGENIE's saddlepoint starts at 1.96 standard errors, and ours at 2.
    between = np.exp(ours["log_p"]).between(0.0455, 0.05) & (run == "score_bt_spa")
    assert between.sum() <= 1
    assert (log10p(ours["log_p"]) - theirs["LOG10P"])[~between].abs().max(skipna=False) < 0.001
    estimated = theirs["LOG10P"] > {"score_qt": -1, "score_bt_exactfirth": 2}.get(run, np.inf)
    assert np.allclose(ours["beta"][estimated], 2 * theirs["BETA"][estimated], atol=1e-3)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("run", "trait", "collapse"),
    [
        ("gene_qt", "Q1", 10),
        ("gene_qt_nocollapse", "Q1", 0),
        ("gene_bt_plain", "B1", 10),
        ("gene_bt_plain", "B2", 10),
    ],
)
def test_burden_and_skat_are_regenies(with_reference, tmp_path, run, trait, collapse):
    variants, counts = recorded.rare_variants()
    theirs = {test: recorded.recorded(f"{run}_{trait}", test) for test in ("ADD", "ADD-SKAT")}
    is_rare, gaps = np.nanmean(counts, axis=1) / 2 <= 0.01, []
    # REGENIE weights and merges variants by their counts in everyone, with the trait or without.
    everyone = cohort_of("Q1").null_models()["Q1"]
    for gene, null in with_nulls(tmp_path, trait, corrected=False):
        for mask, kinds in {"pLOF": ["pLOF"], "both": ["pLOF", "missense"]}.items():
            if (name := f"{gene}.{mask}.0.01") in theirs["ADD"].index:
                chosen = (variants["gene_id"] == gene) & variants["kind"].isin(kinds) & is_rare
                design, ones = design_of(counts[chosen].T), np.ones(chosen.sum())
                burden = column_test(null, weighted_max(design, ones)).log_p
                weighted = skat_design(Carriers(design, everyone), ones, (1, 25), collapse)
                skat = kernel_test(null, weighted).log_p
                if skat < np.log(1e-5) and weighted.n_columns > 1:  # where REGENIE approximates
                    skat = saddlepoint(score(null, weighted))
                gaps += [log10p(burden) - theirs["ADD"]["LOG10P"][name]]
                gaps += [log10p(skat) - theirs["ADD-SKAT"]["LOG10P"][name]]
    assert len(gaps) > 100
    assert np.abs(gaps).max() < 0.01


def saddlepoint(scored):
    """Kuonen's approximation to the tail of SKAT's statistic."""
    q, weights = scored.u @ scored.u, np.linalg.eigvalsh(scored.v)
    edge = (1 - 1e-9) / (2 * weights.max())
    t = optimize.brentq(lambda t: (weights / (1 - 2 * t * weights)).sum() - q, 0, edge, xtol=1e-18)
    w = np.sqrt(2 * t * q + np.log(1 - 2 * t * weights).sum())
    v = t * np.sqrt(2 * ((weights / (1 - 2 * t * weights)) ** 2).sum())
    return stats.norm.logsf(w + np.log(v / w) / w)

"""The papers' filters and corrections, and the defaults that guard against leaks."""

import numpy as np
import pandas as pd
import pytest
import torch

from cohorts import cohort, nulls_of
from helpers import genes_on_disk, outcomes_of
from rvflow.annotate.blocks import KEY, _from_cache, _save_shard, forget_other_sites
from rvflow.annotate.pairs import CONTIGS, KIND
from rvflow.association.outcomes import FOLLOW_UP, Outcome, as_table
from rvflow.association.results import combine_tests, gene_results, without_few_carriers
from rvflow.deeprvat.folds import check_new_cohort, cohort_tag
from rvflow.deeprvat.pretrained import load_pretrained
from rvflow.deeprvat.upstream_models import read_input_names
from rvflow.deepset.network import DeepSets
from rvflow.formats.columns import DEEPSEA, SIFT
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.hits.overlaps import overlapping_hits
from rvflow.runtime.errors import InputError
from rvflow.store.annotations import contig_file
from rvflow.store.frames import save_frame
from rvflow.units.genes import GeneSource

GENES = pd.DataFrame({"gene_id": ["a", "b", "c"], "n_variants": 1})


def table(*rows):
    return as_table(
        Outcome(trait, gene, "m", mask, "test", 100, 1, n_carriers, np.log(p), 1.0, 1.0)
        for trait, gene, mask, n_carriers, p in rows
    )


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("bonferroni", [0.04, 0.022, np.nan, 0.9, np.nan, np.nan]),
        ("all_genes", [0.06, 0.033, np.nan, 1, np.nan, np.nan]),
        ("all_tests", [0.04, 0.044, np.nan, 1, np.nan, np.nan]),
    ],
)
def test_corrections(correction, expected):
    outcomes = table(
        ("t", "a", "x", 9, 0.01),
        ("t", "a", "y", 9, 0.5),
        ("t", "b", "x", 9, 0.011),
        ("u", "a", "x", 9, 0.9),
    )
    results = gene_results(combine_tests(outcomes), GENES, ["t", "u"], ["m"], 0.05, correction)
    assert np.allclose(np.exp(results["log_p_adjusted"]), expected, equal_nan=True)
    assert (results["significant"] == (results["log_p"] < results["log_threshold"])).all()


def test_a_mask_of_few_carriers_leaves_no_number():
    outcomes = table(
        ("t", "a", "x", 4, 1e-9),
        ("t", "a", "x", 50, 1e-8),
        ("t", "a", "y", 5, 0.2),
        ("t", "b", "x", 1, 1e-9),
    )
    outcomes.loc[1, "role"] = FOLLOW_UP  # that it was run says that the first was promising
    kept = without_few_carriers(outcomes, 5)
    assert kept[["log_p", "beta", "se"]].notna().sum(axis=1).tolist() == [0, 0, 3, 0]
    combined = combine_tests(kept)
    assert np.allclose(np.exp(combined["log_p"]), [0.2, np.nan], equal_nan=True)
    assert combined["note"].tolist() == ["x: under 5 carriers"] * 2
    assert without_few_carriers(outcomes, 1).equals(outcomes)


@pytest.mark.parametrize(
    ("method", "settings"), [("staar", {"annotations": [SIFT]}), ("monti", {"rlrt": False})]
)
def test_the_eaf_filter_is_on_half_the_allele_count(tmp_path, method, settings):
    genotypes, annotations, covariates, traits = cohort(0)
    genotypes, has = np.nan_to_num(genotypes), traits["normal"].notna().to_numpy()
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    if method == "staar":
        settings = settings | {"masks": {"plof": "is_plof"}}
    counts = pd.Series(genotypes[has].sum(axis=0) * annotations["is_plof"].to_numpy())
    eaf = counts.groupby(annotations["gene_id"].to_numpy()).sum() / 2
    nulls = nulls_of(covariates, traits[["normal"]])
    outcomes = outcomes_of(method, source, genes, nulls, min_eaf=eaf.max(), **settings)
    tested = outcomes.query("mask == 'plof'").dropna(subset="log_p")
    assert set(tested["gene_id"]) == set(eaf.index[eaf == eaf.max()])
    assert f"EAF below {eaf.max():g}" in set(outcomes["note"])


def test_hits_that_share_variants():
    rows = [
        ("t", "a", 1, 9),
        ("t", "a", 2, 3),
        ("t", "b", 2, 3),
        ("t", "c", 3, 8),
        ("u", "c", 1, 7),
    ]
    variants = pd.DataFrame(rows, columns=["trait", "gene_id", "pos", "neg_log10_p"])
    variants = variants.assign(gene_name="G", chrom="1", ref="A", alt="C", n_carriers=5)
    found = overlapping_hits(variants).drop(columns=["gene_name", "gene_name_other"])
    assert found.to_numpy().tolist() == [["t", "a", "b", 2, 1, False], ["t", "b", "a", 1, 1, True]]


def test_exon_sources_narrow_exons_and_genes(tmp_path):
    (tmp_path / "ref.fa").write_text(f">1\n{'ATG' * 100}\n")
    index_fasta(tmp_path / "ref.fa", tmp_path / "reference")
    transcripts = [("HAVANA", "A", 1, 30), ("ENSEMBL", "A", 61, 120), ("ENSEMBL", "B", 151, 180)]
    lines = [
        f'1\t{source}\t{feature}\t{start}\t{end}\t.\t+\t0\tgene_id "{gene}"; transcript_id "T{start}";\n'
        for source, gene, start, end in transcripts
        for feature in ("exon", "CDS")
    ]
    (tmp_path / "genes.gtf").write_text("".join(lines))
    given = tmp_path / "genes.gtf", Reference(tmp_path / "reference")
    assert len(read_gene_model(*given).exons) == 3
    model = read_gene_model(*given, exon_sources=["havana"])
    assert model.exons.to_numpy().tolist() == [["A", "1", 1, 30]]
    # Cached annotations are of this transcript, so the choice must not move it.
    assert model.genes[["gene_id", "transcript_id"]].to_numpy().tolist() == [["A", "T61"]]
    with pytest.raises(InputError, match=r"from 'golden'\. Choose among HAVANA"):
        read_gene_model(*given, exon_sources=["golden"])


def test_the_cache_forgets_sites_that_no_one_carries_any_more(tmp_path):
    rows = pd.DataFrame({"chrom": "1", "pos": [5, 7, 9], "ref": "A", "alt": "C", "gene_id": "g"})
    save_frame(contig_file(tmp_path / "pairs", "1"), KIND, rows[:2])
    save_frame(tmp_path / "pairs" / CONTIGS, KIND, pd.DataFrame({"chrom": ["1"], "n_rows": 2}))
    for folder, cached in [("new/1", rows), ("old/1", rows[2:]), ("new/2", rows)]:
        _save_shard(tmp_path / "cache" / folder, cached[KEY].assign(score=cached["pos"] / 2))
    forget_other_sites(tmp_path / "cache", tmp_path / "pairs")
    [left] = (tmp_path / "cache").rglob("*.parquet")
    assert left.name.startswith("5-7-")
    assert _from_cache(left.parent, rows, ["score"])[0]["score"].tolist() == [2.5, 3.5]


def test_a_model_needs_its_folds_on_the_store_that_trained_it():
    tag = cohort_tag(samples := pd.Index(["a", "b"]), 10)
    check_new_cohort(tag, samples, 11)
    check_new_cohort("", samples, 10)
    with pytest.raises(InputError, match="trained_people"):
        check_new_cohort(tag, samples, 10)


@pytest.mark.reference
@pytest.mark.parametrize("is_absent", [False, True])
def test_upstreams_models_take_muted_or_absent_components_as_0(
    reference, tmp_path, monkeypatch, is_absent
):
    def rows(self, genes, columns):
        yield pd.DataFrame(np.eye(len(columns)), columns=columns).assign(qualifies=True)

    def scores(muted, available):
        monkeypatch.setattr(GeneSource, "available", available)
        source = GeneSource(tmp_path, tmp_path, tmp_path, None)
        models = load_pretrained(folder, source, GENES, muted)
        inputs = models.scaling.transform(values[models.scaling.names].to_numpy())
        return DeepSets.stored(models.parameters, len(inputs))(torch.from_numpy(inputs))

    monkeypatch.setattr(GeneSource, "rows", rows)
    folder = reference("deeprvat") / "pretrained"
    names = read_input_names(folder)
    values = pd.DataFrame(np.random.default_rng(0).random((20, len(names))), columns=names)
    whole = scores([], names)
    others = [name for name in names if name not in DEEPSEA]
    without = scores([], others) if is_absent else scores(DEEPSEA, names)
    values[DEEPSEA] = 0.0
    assert np.allclose(without, scores([], names), atol=1e-5)
    assert not np.allclose(without, whole, atol=1e-3)

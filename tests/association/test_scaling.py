"""Work that is split to bound its memory or its time gives the results of the whole."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cohorts import cohort, nulls_of
from helpers import genes_on_disk, qc_files, read_tsv, write_store
from made_up_results import made_up_genes, write_results
from regenie_cohort import adjusted
from rvflow.association import results
from rvflow.association.engine import load_method, method_table, run_method
from rvflow.association.outcomes import as_table, load_outcomes, save_outcomes
from rvflow.association.slrt import finish_blocks
from rvflow.formats.genomes.contigs import N_CHROMOSOMES
from rvflow.phenotypes.cohort import fit_cohort
from rvflow.qc import merge
from rvflow.qc.filters import Site
from rvflow.qc.join import join_blocks
from rvflow.store import genotypes as store_module
from rvflow.store.frames import save_frame
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import MISSING, Store
from rvflow.units.frequencies import write_frequencies


def test_alleles_counted_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "CALLS_PER_BLOCK", 100)
    genotypes, included = cohort(0)[0], np.arange(1200) % 5 > 0
    store = write_store(tmp_path / "store.h5", genotypes)
    write_frequencies(store, included, tmp_path / "out.parquet")
    expected = np.nanmean(genotypes[included], axis=0) / 2
    assert np.allclose(pd.read_parquet(tmp_path / "out.parquet")["MAF"], expected)


@pytest.mark.parametrize("whole_genome", [False, True])
def test_genes_are_tested_under_their_contigs_null_models(tmp_path, whole_genome):
    genotypes, annotations, covariates, traits = cohort(2, n_genes=5)
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    coded = {name: (values.to_numpy(), name == "binary") for name, values in traits.items()}
    fitted = fit_cohort(coded, pd.DataFrame(covariates).add_prefix("c"), False)
    if whole_genome:
        predictions = np.random.default_rng(0).normal(0, 0.1, (3, N_CHROMOSOMES, len(traits)))
        fitted = adjusted(tmp_path, fitted, list(predictions), traits.index.astype(str))
    method = load_method("burden_skat", source, {"min_eaf": 0})
    plain = as_table(o for group in fitted.by_contig(genes) for o in run_method(method, *group))
    assert plain["log_p"].count() > 30
    pd.testing.assert_frame_equal(method_table(method, genes, fitted), plain, check_exact=True)
    assert method_table(method, genes[:0], fitted).empty


def test_nulls_are_pooled_across_blocks(tmp_path):
    genotypes, annotations, covariates, traits = cohort(1, effect=0.2)
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    nulls = nulls_of(covariates, traits[["normal"]])
    method = load_method("monti", source, {"threshold": 0.5, "null_draws": 20_000})
    parts = [
        as_table(run_method(method, group, nulls)) for group in (genes[:1], genes[:0], genes[1:])
    ]
    blocks, outputs = ([tmp_path / f"{name}{n}" for n in range(3)] for name in ("in", "out"))
    for path, part in zip(blocks, parts, strict=True):
        save_outcomes(path, part)
    finish_blocks(blocks, outputs, method.settings, n_workers=2)
    whole, split = (
        table.sort_values("gene_id", kind="stable", ignore_index=True)
        for table in (method.finish(load_outcomes(blocks)), load_outcomes(outputs))
    )
    assert whole.query("dof > 0 and log_p < 0")["gene_id"].nunique() == 3
    pd.testing.assert_frame_equal(split, whole)


@pytest.mark.parametrize("seed", range(3))
def test_blocks_joined_in_regions(tmp_path, monkeypatch, seed):
    for name, size in {"RECORDS_PER_REGION": 40, "WINDOW": 4, "CALLS_PER_BATCH": 100}.items():
        monkeypatch.setattr(merge, name, size)
    rng, samples = np.random.default_rng(seed), list("abcdefgh")
    sites = pd.DataFrame(
        {"chrom": rng.choice(["2", "10", "X"], 150), "pos": rng.integers(1, 40, 150)}
    )
    sites = sites.assign(ref="A", alt="C", filter=rng.choice(["PASS", "PASS", "hwe"], 150))
    sites = sites.reindex(columns=Site._fields, fill_value=0)
    codes = rng.choice(np.int8([0, 1, 2, MISSING]), (150, 8), p=[0.7, 0.05, 0.05, 0.2])
    blocks = {tmp_path / f"{n}.h5": tmp_path for n in range(3)}
    for path, rows in zip(blocks, np.split(np.arange(150), 3), strict=True):
        with create_store(path, samples) as store:
            store.append(sparse.csr_array(codes[rows]))
            store.describe(sites.iloc[rows], n_withdrawn=0, n_symbolic=0)
    passing = sites[sites["filter"] == "PASS"]
    keys = [passing["chrom"].replace("X", "23").astype(int), passing["pos"]]
    ranks = pd.DataFrame(np.array([0, 2, 3, 1])[codes[passing.index]], passing.index)
    best = ranks.groupby(keys).max()
    merged = np.array([0, MISSING, 1, 2])[best]
    fractions = (merged == MISSING).mean(axis=0)
    limit = np.median(fractions)
    kept = merged[:, fractions <= limit]
    carried = (kept % MISSING > 0).any(axis=1)

    join_blocks(blocks, qc_files(tmp_path), limit)
    with Store(tmp_path / "store.h5") as store:
        assert np.array_equal(store.read(np.arange(store.n_variants)).toarray(), kept[carried])
        assert store.variants()["pos"].tolist() == best.index[carried].get_level_values(1).tolist()
    verdicts = pd.read_parquet(tmp_path / "variants.parquet")["filter"].value_counts()
    removed = read_tsv(tmp_path / "summary.tsv", index_col=0)["removed"]
    assert verdicts["no_carrier"] == removed["no_carrier"] == (~carried).sum()
    assert verdicts["hwe"] == removed["hwe"] == len(sites.groupby(["chrom", "pos"])) - len(best)


def test_result_tables_do_not_depend_on_the_rows_per_write(tmp_path, monkeypatch):
    traits, methods, genes = ["a", "=b", "c"], ["deeprvat", "burden_skat"], made_up_genes(50)
    outcomes = write_results(tmp_path, 50, traits, methods, 2)["outcomes"]
    save_frame(tmp_path / "places.parquet", "gene table", genes)

    def written(n_rows):
        monkeypatch.setattr(results, "ROWS_PER_WRITE", n_rows)
        paths = [tmp_path / f"{name}{n_rows}.tsv" for name in ("tests", "inflation", "genes")]
        combined = results.combine_files(outcomes, 5)
        by_gene = results.gene_results(combined, genes, traits, methods, 0.05)
        results.write_tests(
            outcomes,
            tmp_path / "places.parquet",
            *paths[:2],
            tmp_path / "withheld.tsv",
            5,
        )
        results.write_gene_results(by_gene, paths[2], tmp_path / "exact.parquet")
        return [path.read_text() for path in paths]

    assert written(1000) == written(70)
    assert (
        read_tsv(tmp_path / "genes70.tsv")["trait"].tolist()
        == np.repeat(["a", "'=b", "c"], 100).tolist()
    )

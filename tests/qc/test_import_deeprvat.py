"""Upstream DeepRVAT's own files as input."""

import shutil

import h5py
import pandas as pd
import pytest

from helpers import exported_calls, read_tsv, run, rvflow, write_config
from rvflow.qc import import_deeprvat, transpose
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store

pytestmark = [pytest.mark.reference, pytest.mark.slow]


@pytest.fixture(scope="module")
def upstream(reference):
    return reference("deeprvat") / "tiny_cohort"


@pytest.fixture(scope="module")
def results(upstream, tmp_path_factory):
    analysis = {
        "traits": ["trait_a", "trait_b", "disease"],
        "covariates": ["age", "genetic_sex", "genetic_PC_1", "genetic_PC_2"],
        "variants": {"max_maf": 0.01},
        "burden_skat": {"min_eaf": 1},
        "deeprvat": {"folds": 2},
    }
    config = write_config(
        tmp_path_factory.mktemp("imported"),
        genotypes={"deeprvat": str(upstream)},
        phenotypes={"tables": [str(upstream / "phenotypes.parquet")]},
        phenotype_sets={"tiny": analysis},
    )
    run(config)
    return config.parent / "results"


def test_every_call_is_imported(upstream, results):
    variants = pd.read_parquet(upstream / "variants.parquet").set_index("id").astype(str)
    key = dict(
        zip(
            variants.index,
            variants[["chrom", "pos", "ref", "alt"]].to_numpy().tolist(),
            strict=True,
        )
    )
    with h5py.File(upstream / "genotypes.h5") as file:
        rows = zip(
            file["samples"].asstr(), file["variant_matrix"], file["genotype_matrix"], strict=True
        )
        expected = [
            (*key[variant], sample, str(count))
            for sample, ids, counts in rows
            for variant, count in zip(ids, counts, strict=True)
            if variant >= 0
        ]
    assert exported_calls(results) == sorted(expected)


def test_each_gene_keeps_its_own_annotations(upstream, results):
    genes = pd.read_parquet(upstream / "protein_coding_genes.parquet").set_index("id")["gene"]
    theirs = pd.read_parquet(upstream / "annotations.parquet").merge(
        pd.read_parquet(upstream / "variants.parquet")
    )
    theirs = theirs.assign(gene_id=theirs["gene_id"].map(genes)).drop(columns="id")
    key = ["chrom", "pos", "ref", "alt", "gene_id"]
    ours = pd.read_parquet(results / "annotations")[list(theirs)].set_index(key).sort_index()
    pd.testing.assert_frame_equal(ours, theirs.set_index(key).sort_index())


def test_the_planted_genes_are_found_and_chrx_is_tested(results):
    genes = read_tsv(results / "tiny/genes.tsv").query("method == 'deeprvat'")
    best = genes.sort_values("p").drop_duplicates("trait").set_index("trait")
    assert best["gene_name"].to_dict() == {"trait_a": "TOY3", "trait_b": "TOY25", "disease": "TOY4"}
    assert set(genes.loc[genes["gene_name"] == "TOY40", "note"]) == {"no qualifying variant"}
    assert "chrX" in set(read_tsv(results / "tiny/tests.tsv.gz")["chrom"])


def test_small_batches_give_the_same_store(upstream, results, tmp_path, monkeypatch):
    monkeypatch.setattr(transpose, "CALLS_IN_MEMORY", 800)
    monkeypatch.setattr(import_deeprvat.deeprvat, "CELLS_PER_READ", 3000)
    import_deeprvat.import_genotypes(upstream, tmp_path / "store.h5")
    with Store(tmp_path / "store.h5") as small, Store(results / "per_person/genotypes.h5") as whole:
        assert (next(small.blocks())[1] != next(whole.blocks())[1]).nnz == 0


def test_an_export_gives_upstreams_files_back(upstream, results, tmp_path):
    rvflow("export", "deeprvat", results, tmp_path / "back")
    with (
        h5py.File(upstream / "genotypes.h5") as theirs,
        h5py.File(tmp_path / "back/genotypes.h5") as ours,
    ):
        for name in theirs:
            assert ours[name].dtype == theirs[name].dtype
            assert (ours[name][:] == theirs[name][:]).all()

    def tables(folder):
        genes = pd.read_parquet(folder / "protein_coding_genes.parquet").set_index("id")["gene"]
        rows = pd.read_parquet(folder / "annotations.parquet").merge(
            pd.read_parquet(folder / "variants.parquet")
        )
        return (
            rows.assign(gene_id=rows["gene_id"].map(genes))
            .set_index(["id", "gene_id"])
            .sort_index()
        )

    pd.testing.assert_frame_equal(
        tables(tmp_path / "back")[list(tables(upstream))], tables(upstream)
    )


def test_withdrawn_people_are_not_imported_nor_adopted(upstream, results, tmp_path):
    calls = exported_calls(results)
    gone = {call[4] for call in calls[:300]}
    (tmp_path / "gone.txt").write_text("\n".join(gone))
    sources = {"deeprvat": str(upstream), "store": str(results / "per_person/genotypes.h5")}
    for name, source in sources.items():
        unused = {"fasta": "gone.txt", "genes": "gone.txt"}
        config = write_config(
            tmp_path, output=name, genotypes={name: source}, withdrawn="gone.txt", reference=unused
        )
        run(config, "qc")
        assert exported_calls(tmp_path / name) == [call for call in calls if call[4] not in gone]


def test_files_of_different_runs_are_refused(upstream, tmp_path):
    shutil.copyfile(upstream / "genotypes.h5", tmp_path / "genotypes.h5")
    pd.read_parquet(upstream / "variants.parquet").iloc[:-50].to_parquet(
        tmp_path / "variants.parquet"
    )
    with pytest.raises(InputError, match=r"has variant id \d+, which variants.parquet lacks"):
        import_deeprvat.import_genotypes(tmp_path, tmp_path / "store.h5")
    assert not (tmp_path / "store.h5").exists()

"""What each released version stored opens with the same values, and its config still runs."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

from conftest import reference_folder
from helpers import read_tsv, run, rvflow, sorted_calls
from rvflow import api

pytestmark = pytest.mark.reference
SET, GENE = "simulated", "GENE3"
TEST = ["trait", "gene_id", "method", "mask", "test"]
RELEASES = sorted(path.parent.name for path in reference_folder("released").glob("*/study"))


@pytest.fixture(scope="module", params=RELEASES or ["absent"])
def release(request, reference):
    return reference("released") / request.param


@pytest.fixture(scope="module")
def stored(release):
    return api.open_results(release / "study/results")


def test_the_store_has_the_same_calls(release):
    exported = rvflow("export", "calls", release / "study/results").stdout
    assert sorted_calls(io.StringIO(exported)) == sorted_calls(release / "calls.tsv.gz")


def test_a_gene_has_the_same_allele_counts_and_scores(release, stored):
    expected, genotypes = read_tsv(release / "gene3.tsv"), stored[SET].genotypes(GENE)
    model = api.load_model(release / "study/results" / SET / "model")
    found = genotypes.variants[["chrom", "pos", "ref", "alt"]].assign(
        alleles=genotypes.counts.sum(axis=0), score=model.score_variants(genotypes.variants)
    )
    pd.testing.assert_frame_equal(
        found.reset_index(drop=True), expected, check_dtype=False, rtol=0, atol=1e-6
    )


def test_every_table_has_the_same_values(release, stored):
    files = list((release / "study/results" / SET).glob("*.tsv*"))
    assert {"genes.tsv", "tests.tsv.gz"} <= {path.name for path in files}
    for path in files:
        found = stored[SET].table(path.name.partition(".")[0])
        expected = read_tsv(path)
        pd.testing.assert_frame_equal(found.replace("", np.nan), expected, check_dtype=False)


@pytest.mark.parametrize("method", ["deeprvat", "burden_skat"])
def test_the_stored_cohort_and_model_give_the_stored_results(stored, method):
    expected = stored[SET].table("tests").query("method == @method").dropna(subset="p")
    again = stored[SET].test(list(expected["gene_id"].unique()), method)
    both = expected.merge(again, "left", TEST, suffixes=("", "_again"))
    assert len(both) > 10
    assert np.allclose(both["p_again"], both["p"], rtol=1e-4, atol=0)


@pytest.mark.slow
def test_the_config_runs_and_gives_the_same_results(release, stored, tmp_path):
    study = shutil.copytree(
        release / "study",
        tmp_path / "study",
        ignore=shutil.ignore_patterns("results"),
        copy_function=shutil.copyfile,
    )
    study.chmod(0o755)
    run(study / "config.yaml")

    exported = rvflow("export", "calls", study / "results").stdout
    assert sorted_calls(io.StringIO(exported)) == sorted_calls(release / "calls.tsv.gz")
    assert (study / "results" / SET / "report.html").exists()
    expected = stored[SET].table("tests").dropna(subset="p")
    again = api.open_results(study / "results")[SET].table("tests")
    both = expected.merge(again, "left", TEST, suffixes=("", "_again"))
    exact, trained = (both[both["method"] == name] for name in ("burden_skat", "deeprvat"))
    assert len(exact) > 10
    assert np.allclose(exact["p_again"], exact["p"], rtol=1e-4, atol=0)
    # Training takes a slightly different course under another PyTorch.
    assert np.corrcoef(trained["neg_log10_p_again"], trained["neg_log10_p"])[0, 1] > 0.99

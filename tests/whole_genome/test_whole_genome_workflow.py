"""A related cohort through the Snakefile."""

import shutil

import numpy as np
import pytest
import yaml

from helpers import planned_jobs, read_tsv, run, rvflow, write_config
from rvflow.phenotypes.cohort import load_cohort
from rvflow.whole_genome.loco import read_loco

pytestmark = pytest.mark.slow
KEY = ["trait", "gene_id", "method", "mask", "test"]
METHODS = ["deeprvat", "omnibus", "burden_skat", "staar", "monti"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("related") / "a study"
    options = "--samples 2400 --genes 40 --variants-per-gene 40 --siblings 3 --second-ancestry 0.3"
    options += " --common-snps 440 --quantitative-traits 1 --effect 1.5 --genotypes store"
    rvflow("simulate", folder, *options.split())
    config = yaml.safe_load((folder / "config.yaml").read_text())
    analysis = config["phenotype_sets"]["simulated"]
    analysis |= {"methods": METHODS, "rank_normalize": False, "export_bgen": False}
    analysis["deeprvat"] |= {"restarts": 1, "folds": 2, "folds_together": True}
    analysis["whole_genome"]["jobs"] = 2
    chrom, _, _, pos, alt, ref = (folder / "common.bim").read_text().split()[:6]
    (folder / "given.tsv").write_text(f"chrom\tpos\tref\talt\n{chrom}\t{pos}\t{ref}\t{alt}\n")
    analysis["conditional"] = {"variants": "given.tsv", "plink": "common.bed"}
    run(write_config(folder, **config))
    return folder, config


def with_set(study, name, *targets, top=None, **changes):
    """Run a further set, which scores with the first one's model."""
    folder, config = study
    analysis = config["phenotype_sets"]["simulated"] | {"pretrained": "results/simulated/model"}
    sets = config["phenotype_sets"] | {name: analysis | {"conditional": None} | changes}
    path = write_config(folder, f"{name}.yaml", **config | (top or {}) | {"phenotype_sets": sets})
    run(path, f"{name}/tests.tsv.gz", *targets)
    return read_tests(folder, name)


def read_tests(folder, name):
    return read_tsv(folder / "results" / name / "tests.tsv.gz").set_index(KEY)


def test_relatives_stay_and_the_report_says_how(study):
    results = study[0] / "results/simulated"
    assert set(read_tsv(results / "per_person/people.tsv")["status"]) <= {"analysed"}
    assert read_tsv(results / "whole_genome.tsv")["explained"][0] > 0.2
    page = (results / "report.html").read_text()
    assert "Whole-genome model" in page
    assert "as if unrelated" not in page
    assert planned_jobs(study[0] / "config.yaml") == set()


def test_every_method_tests_the_trait_less_its_chromosomes_prediction(study):
    folder, config = study
    results = folder / "results/simulated/per_person"
    traits = read_tsv(folder / "traits.tsv").set_index("sample")
    unit = np.sqrt(load_cohort(results / "cohort.h5").dispersions[0])
    predictions = read_loco(results / "loco/step1_1.loco", traits.index)
    (traits[["trait1"]] - unit * predictions[1, :, None]).add_suffix("b").to_csv(
        folder / "less.csv"
    )
    tables = {"phenotypes": {"tables": [*config["phenotypes"]["tables"], "less.csv"]}}
    shutil.copytree(folder / "results/simulated/model", folder / "kept/model")
    analysis = config["phenotype_sets"]["simulated"] | {"conditional": None, "whole_genome": None}
    analysis |= {"traits": ["trait1b"], "people": {"unrelated": False}, "pretrained": "kept/model"}
    analysis["trained_people"] = "results/simulated/per_person/folds.tsv"
    path = write_config(
        folder, "less.yaml", **config | tables | {"phenotype_sets": {"less": analysis}}
    )
    run(path, "less/tests.tsv.gz", "less/hit_variants.tsv")
    plain, ours = (
        read_tests(folder, "less").loc["trait1b"],
        read_tests(folder, "simulated").loc["trait1"],
    )
    # The nulls of likelihood ratio tests are pooled over all chromosomes.
    ours = ours[~ours.index.get_level_values("test").str.contains("lrt")]
    gaps = (ours["neg_log10_p"] - plain["neg_log10_p"]).reindex(ours.index).abs()
    largest = gaps.groupby([ours["chrom"], "method"]).max()
    assert sorted(largest["chr2"].index) == sorted(METHODS)
    assert largest["chr2"].max() < 1e-3 < largest["chr1"].min()
    followed = [
        read_tsv(folder / f"results/{name}/hit_variants.tsv") for name in ("simulated", "less")
    ]
    both = (
        followed[0]
        .query("trait == 'trait1' and chrom == 'chr2'")
        .merge(followed[1], on=["gene_id", "pos"])
    )
    assert len(both)
    assert np.allclose(both["beta_x"], both["beta_y"], atol=1e-4)


def test_conditional_tests_keep_the_offsets(study):
    table = read_tsv(study[0] / "results/simulated/conditional.tsv").query("method == 'deeprvat'")
    assert len(table)
    assert np.allclose(table["neg_log10_p_conditional"], table["neg_log10_p"], rtol=0.04)


def test_exported_predictions_give_the_same_results_and_can_be_dropped_again(study):
    given = {"predictions": "results/simulated/per_person/loco/step1_pred.list", "export": False}
    again = with_set(study, "again", methods=["burden_skat"], pretrained=None, whole_genome=given)
    first = read_tests(study[0], "simulated").reindex(again.index)
    assert np.allclose(again["neg_log10_p"], first["neg_log10_p"], atol=1e-3)
    without = with_set(study, "again", methods=["burden_skat"], pretrained=None, whole_genome=None)
    assert without["n"].max() <= 800


def test_check_names_what_is_wrong(study):
    folder, config = study
    for suffix in ("bed", "bim"):
        shutil.copy(folder / f"common.{suffix}", folder / f"other.{suffix}")
    (folder / "other.fam").write_text((folder / "common.fam").read_text().replace("S", "X"))
    analysis = config["phenotype_sets"]["simulated"] | {"whole_genome": {"plink": "other"}}
    path = write_config(folder, "bad.yaml", **config | {"phenotype_sets": {"bad": analysis}})
    assert "other.bed has none of the sequenced people" in rvflow("check", path, fails=True).text


@pytest.mark.skipif(not shutil.which("regenie"), reason="needs regenie")
def test_regenies_two_steps_agree_with_ours(study):
    methods = ["regenie_deeprvat", "regenie_burden_skat", "deeprvat"]
    model = {"plink": "common.bed", "program": "regenie"}
    # The trait is skewed, and REGENIE corrects no quantitative trait's tails.
    analysis = {"methods": methods, "whole_genome": model, "correct_tails": False}
    tests = with_set(study, "real", "real/report.html", **analysis)
    theirs, ours = (tests.loc["trait1"].xs(name, level="method") for name in methods[::2])
    assert np.allclose(
        theirs[["neg_log10_p", "beta"]], ours[["neg_log10_p", "beta"]], atol=0.01, rtol=2e-3
    )
    built_in = read_tests(study[0], "simulated").loc["trait1"].xs("deeprvat", level="method")
    assert np.corrcoef(theirs["beta"], built_in["beta"])[0, 1] > 0.999
    assert set(tests.xs(methods[1], level="method").index.get_level_values("test")) == {
        "burden_max",
        "skat",
    }

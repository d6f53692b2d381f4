"""Prediction and context through the workflow, with names that are hard to keep as text."""

import shutil
from html import escape
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import yaml
from scipy import stats
from sklearn.metrics import average_precision_score, r2_score

from helpers import planned_jobs, read_tsv, run, rvflow, write_config
from rvflow.formats.tables.result_tables import read_table
from rvflow.store.genotypes import Store
from rvflow.store.scores import load_scores

pytestmark = pytest.mark.slow
ODD_TRAIT, ODD_STUDY, ODD_GENE = '=1+<b>"a" $x$ {y}', "@<i>study</i>", "=<u>"
NULL_TRAITS = [f"null{number}" for number in range(4)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prediction") / "a study"
    sizes = ["--genes", 30, "--causal-genes", 10, "--effect", 1.5, "--genotypes", "store"]
    rvflow("simulate", folder, "--preset", "tour", *sizes)
    gtf, rng = folder / "genes.gtf", np.random.default_rng(0)
    gtf.write_text(gtf.read_text().replace('"GENE', f'"{ODD_GENE}'))
    traits = read_tsv(folder / "traits.tsv").rename(columns={"trait1": ODD_TRAIT})
    for name in NULL_TRAITS:
        traits[f"{name}_score"] = rng.normal(size=len(traits))
        traits[name] = 0.5 * traits[f"{name}_score"] + rng.normal(size=len(traits))
    traits.to_csv(folder / "traits.tsv", sep="\t", index=False)

    config = yaml.safe_load((folder / "config.yaml").read_text())
    settings = config["phenotype_sets"]["simulated"]
    del settings["conditional"]
    settings["traits"] = [ODD_TRAIT, "trait2", "residual", "ranked", "disease1"]
    settings["deeprvat"] |= {"folds": 2, "restarts": 2, "folds_together": True}
    settings["whole_genome"] = {"plink": "common.bed"}
    settings["prediction"] |= {"burdens": ["is_plof"], "bootstraps": 300}
    renamed = dict(
        zip(settings["traits"], ["trait1", "trait2", "trait3", "trait4", "disease1"], strict=True)
    )
    files = {trait: f"polygenic_scores/{name}.txt" for trait, name in renamed.items()}
    settings["prediction"]["polygenic_scores"]["scoring_files"] = files
    settings["context"] = {
        "studies": {ODD_STUDY: {"table": "earlier_study.tsv", "traits": renamed}},
        "gwas_catalog": {"table": "gwas_catalog.tsv", "traits": {ODD_TRAIT: "SIM_0000001"}},
        "gene_lists": {ODD_STUDY: "disease_genes.tsv"},
    }
    config["phenotypes"]["derived"] = {
        "residual": {"residual": "trait3", "adjust_for": "trait2"},
        "ranked": {"rank_normalize": "trait4", "within": "sex"},
    }
    # Nothing is planted in these traits. The lax threshold lets chance genes into the models.
    null = {key: settings[key] for key in ("covariates", "variants", "burden_skat")}
    null |= {"traits": NULL_TRAITS, "pretrained": "results/simulated/model"}
    scores = {"columns": {name: f"{name}_score" for name in NULL_TRAITS}}
    null |= {"alpha": 0.95, "correction": "fdr"}
    null["prediction"] = settings["prediction"] | {"polygenic_scores": scores}
    config["phenotype_sets"] = {"simulated": settings, "chance": null}
    run(write_config(folder, **config), "predict", "simulated/report.html")
    return folder


def table(study, name, of="simulated"):
    return read_table(study / "results" / of / f"{name}.tsv")


def test_deeprvat_predicts_extremes_better_than_the_polygenic_score_and_a_plof_burden(study):
    summary = table(study, "prediction/summary").set_index(["target", "model"])
    for target in ("value", "extremes"):
        assert summary.loc[(target, "deeprvat"), "change_low"] > 0.05
        assert summary.loc[(target, "max(is_plof)"), "deeprvat_gain_low"] > 0
    last = table(study, "prediction/outliers").query("rank == 200").groupby("model").sum()
    assert last["n_outliers"]["deeprvat"] > last["n_outliers"]["max(is_plof)"]
    far = table(study, "prediction/enrichment").query("z == 2.5").groupby("model")["enrichment"]
    assert far.mean()["deeprvat"] > far.mean()["baseline"] > 1


def test_chance_genes_of_null_traits_improve_nothing(study):
    metrics = table(study, "prediction/metrics", "chance")
    assert metrics.query("model == 'deeprvat' and target == 'value'")["n_genes"].sum() >= 10
    summary = table(study, "prediction/summary", "chance").set_index(["target", "model"])
    assert summary.loc[("value", "baseline"), "value"] == pytest.approx(0.2, abs=0.01)
    assert summary.loc[("value", "deeprvat"), "change"] < 0
    assert summary.loc[("extremes", "deeprvat"), "change_low"] < 0


@pytest.mark.filterwarnings("ignore")
def test_predictions_equal_statsmodels_on_the_input_tables(study):
    results = study / "results/simulated"
    status = read_tsv(results / "per_person/people.tsv", index_col=0)["status"]
    trait = read_tsv(study / "traits.tsv", index_col=0)["trait2"].dropna()
    y = trait.groupby(status).transform(
        lambda t: stats.norm.ppf((t.rank() - 3 / 8) / (len(t) + 1 / 4))
    )
    with Store(study / "results/per_person/genotypes.h5") as store:
        samples = store.samples
    with h5py.File(results / "per_person/polygenic/0.h5") as file:
        polygenic = pd.Series(file["values"][1], samples)
    hits = table(study, "genes").query("significant and trait == 'trait2' and method == 'deeprvat'")
    x = read_tsv(study / "covariates.tsv", index_col=0).assign(one=1.0, polygenic=polygenic)
    for gene in load_scores(results / "per_person/scores/1-of-1.h5"):
        if gene.gene_id in set(hits["gene_id"]):
            x[gene.gene_id] = pd.Series(gene.values, samples[gene.samples], float)
    x, fitted = x.fillna(0).loc[y.index], status[y.index] == "analysed"
    ours = pd.read_parquet(results / "per_person/predictions.parquet").query("trait == 'trait2'")
    metrics = table(study, "prediction/metrics").query("trait == 'trait2' and model == 'deeprvat'")
    is_top = trait.groupby(status).transform(
        lambda t: t.rank(ascending=False) <= round(len(t) / 100)
    )
    for target, observed, family, metric in [
        ("value", y, sm.families.Gaussian(), r2_score),
        ("top", is_top, sm.families.Binomial(), average_precision_score),
    ]:
        fit = sm.GLM(observed[fitted], x[fitted], family).fit(tol=1e-12)
        expected = fit.predict(x[~fitted])
        predicted = ours[ours["target"] == target].set_index("sample")["deeprvat"]
        assert predicted.index.tolist() == expected.index.tolist()
        assert np.allclose(predicted, expected, atol=1e-6)
        value = metrics.set_index("target")["value"][target]
        assert value == pytest.approx(metric(observed[~fitted], expected), rel=1e-5)


def test_names_stay_text_and_shared_files_name_no_one(study):
    results = study / "results/simulated"
    page = (results / "report.html").read_text()
    assert escape(ODD_STUDY) in page
    assert not any(markup in page for markup in ['<b>"a"', "<i>study", ODD_GENE])
    tables = [*results.glob("prediction/*.tsv"), *results.glob("context/*.tsv")]
    assert len(tables) == 11
    for path in tables:
        cells = read_tsv(path, dtype=str).stack().dropna()
        assert not cells.str.match(r"[=@]|S\d{5}").any(), path
    for name in ("prediction/effects", "context/known", "context/replication_by_rank"):
        assert ODD_TRAIT in set(table(study, name)["trait"])
        assert table(study, name)["gene_name"].str.startswith(ODD_GENE).any()
    assert table(study, "prediction/effects")["n"].min() >= 5
    figures = [*results.glob("figures/prediction*.svg"), *results.glob("figures/replication*.svg")]
    assert len([ElementTree.parse(path) for path in figures]) >= 6


def test_a_change_of_prediction_or_context_reruns_no_test(study):
    config = yaml.safe_load((study / "config.yaml").read_text())
    settings = config["phenotype_sets"]["simulated"]
    settings["prediction"]["extreme_share"], settings["context"]["gene_lists"] = 0.02, {}
    planned = planned_jobs(write_config(study, "other.yaml", **config), "simulated/report.html")
    assert planned == {"predict_traits", "put_in_context", "record_run", "write_report"}


def test_the_test_peoples_traits_reach_neither_discovery_nor_training_nor_fitting(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "copy", ignore=shutil.ignore_patterns("results"))
    status = read_tsv(study / "results/simulated/per_person/people.tsv")["status"]
    traits, tested = read_tsv(copy / "traits.tsv"), status == "held out to test predictions"
    assert 0.38 < tested.mean() < 0.42
    noise = np.random.default_rng(1).normal(5, 3, len(traits))
    for name in [ODD_TRAIT, "trait2", "trait3", "trait4"]:
        traits.loc[tested, name] += 10 * np.roll(noise, len(name) + ord(name[-1]))[tested]
    traits.loc[tested, "disease1"] = 1 - traits["disease1"]
    traits.to_csv(copy / "traits.tsv", sep="\t", index=False)
    run(copy / "config.yaml", "simulated/prediction/metrics.tsv")
    old, new = (folder / "results/simulated" for folder in (study, copy))
    for name in [
        *[
            "per_person/cohort.h5",
            "seed_genes.tsv",
            "model/model.h5",
            "per_person/scores/1-of-1.h5",
        ],
        *["genes.tsv", "tests.tsv.gz", "prediction/effects.tsv"],
    ]:
        assert (old / name).read_bytes() == (new / name).read_bytes(), name
    before, after = (
        pd.read_parquet(output / "per_person/predictions.parquet") for output in (old, new)
    )
    assert before.drop(columns="observed").equals(after.drop(columns="observed"))
    assert (table(copy, "prediction/summary").query("target == 'value'")["value"] < 0).all()

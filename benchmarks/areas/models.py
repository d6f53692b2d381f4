"""Training, scoring, explanations, the BGEN export, polygenic scores and prediction."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from interfaces import Timing, change_set, simulate, timed
from prediction import write_genotypes
from rvflow.config.load import load_config
from rvflow.deeprvat.export_scores import export_bgen, latest_blocks
from rvflow.deeprvat.folds import load_folds
from rvflow.deeprvat.model_insight import explain_model
from rvflow.deeprvat.scoring import load_models, score_genes
from rvflow.deeprvat.seed_genes import TrainingData, build_training_data
from rvflow.deeprvat.train import train
from rvflow.deepset.ensemble import Ensemble
from rvflow.deepset.problem import RECIPES
from rvflow.formats.call_formats import with_companions
from rvflow.phenotypes.cohort import load_cohort
from rvflow.predict.polygenic import score_file
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.polygenic import load_weights
from rvflow.store.records import load_record
from rvflow.units.genes import GeneSource, genes_of_block

FEATURES = {
    "gather_training_data": "Gathering training data",
    "train_folds": "Training",
    "score_genes": "Scoring",
    "explain_model": "Explaining the model",
    "export_bgen": "BGEN export",
    "score_polygenic": "Polygenic scores",
    "predict_traits": "Prediction, with 1,000 resamples",
}


def _cohort(folder: Path, deeprvat: dict[str, int], **options: Any) -> Path:
    """The planted genes are the seeds."""
    config = simulate(folder, **{"effect": 0.6, "covariates": 12} | options)
    analysis = yaml.safe_load(config.read_text())["phenotype_sets"]["simulated"]
    deeprvat = analysis["deeprvat"] | deeprvat
    return change_set(config, seed_genes="truth.tsv", methods=["deeprvat"], deeprvat=deeprvat)


def _with_prediction(config: Path, n_snps: int) -> Path:
    folder = config.parent
    with Store(folder / "genotypes.h5") as store:
        samples = store.samples
    _, variants = write_genotypes(folder, len(samples), n_snps)
    (folder / "g.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in samples))
    weights = variants.assign(effect_weight=variants.index % 7 / 100 - 0.025)
    weights.to_csv(folder / "weights.txt", sep="\t", index=False)
    traits = pd.read_csv(folder / "traits.tsv", sep="\t", nrows=0).columns[1:]
    scores = {"plink": "g.bed", "scoring_files": dict.fromkeys(traits, "weights.txt")}
    prediction = {"test_share": 0.4, "burdens": [], "polygenic_scores": scores}
    return change_set(config, prediction=prediction)


def _in_python(config: Path, rule: str) -> Callable[[], Any] | None:
    """The library's function behind a rule, with the reading of its inputs."""
    settings = load_config(config).phenotype_sets["simulated"]
    results, store = config.with_name("results"), config.with_name("genotypes.h5")
    set_folder, out, gene_table = (
        results / "simulated",
        config.with_name("out"),
        results / "genes.parquet",
    )
    files = store, results / "annotations", set_folder / "work/frequencies.parquet"
    source = GeneSource(*files, settings.variant_filter)
    with Store(store) as opened:
        samples = opened.samples

    def gather() -> TrainingData:
        seeds = load_frame(set_folder / "work/seed_genes.parquet", "gene results")
        cohort = load_cohort(set_folder / "per_person/cohort.h5")
        return build_training_data(source, seeds, cohort, settings.deeprvat)

    def train_each_fold() -> None:
        cohort = load_cohort(set_folder / "per_person/cohort.h5")
        data = load_record(
            set_folder / "per_person/training_data.h5", "training data", TrainingData
        )
        for fold in range(settings.deeprvat.folds):
            train(cohort, data, [fold], RECIPES["default"], settings.deeprvat.restarts, 0)

    def model() -> tuple[GeneSource, pd.DataFrame, Ensemble]:
        models = load_models(set_folder / "model/model.h5", False)
        folds = load_folds(set_folder / "per_person/folds.tsv", samples, models.n_folds, models.tag)
        return source, genes_of_block(gene_table), Ensemble(models, folds)

    def export() -> None:
        blocks = latest_blocks(set_folder / "per_person/scores")
        export_bgen(blocks, store, gene_table, out / "scores.bgen", out / "scale.json")

    def polygenic() -> None:
        weights = load_weights(set_folder / "work/polygenic_weights.parquet", 0)
        calls = with_companions(config.with_name("g"), "plink")
        score_file("plink", calls, weights, settings.traits, samples)

    explained = [out / name for name in ("scores.tsv.gz", "importance.tsv", "insight.json")]
    return {
        "gather_training_data": gather,
        "train_folds": train_each_fold,
        "score_genes": lambda: list(score_genes(*model())),
        "explain_model": lambda: explain_model(*model(), *explained),
        "export_bgen": export,
        "score_polygenic": polygenic,
    }.get(rule)


def interfaces(folder: Path) -> Iterator[Timing]:
    few = {"folds": 2, "restarts": 3}
    sizes = {"quantitative_traits": 3, "case_shares": (0.1,), "causal_genes": 10}
    for people, genes, n_snps, seed in (8000, 60, 1000, 61), (90_000, 700, 12_000, 62):
        config = _cohort(folder / str(seed), few, samples=people, genes=genes, seed=seed, **sizes)
        _with_prediction(config, n_snps)
        for rule, feature in list(FEATURES.items())[1:]:
            work = {"train_folds": "4 traits, 6 models", "predict_traits": "4 traits"}
            work["score_polygenic"] = f"{n_snps:,} SNPs x 4 scores"
            given = f"{people:,} x {work.get(rule, f'{genes} genes')}"
            yield timed(feature, given, config, [rule], _in_python(config, rule))

    traits = pd.read_csv(config.with_name("traits.tsv"), sep="\t")
    traits["trait1"] = traits["trait1"].where(traits.index % 10 == 0)
    traits.to_csv(config.with_name("traits.tsv"), sep="\t", index=False)
    given = "90,000 x 4 traits, one 90% missing"
    yield timed("Training", given, config, ["train_folds"], _in_python(config, "train_folds"))

    many = {"samples": 2000, "genes": 100, "variants_per_gene": 100, "causal_genes": 3, "seed": 63}
    config = _cohort(folder / "many", few, quantitative_traits=499, case_shares=(0.2,), **many)
    for rule in "gather_training_data", "train_folds":
        given = "2,000 x 500 traits" + ", 6 models" * (rule == "train_folds")
        yield timed(FEATURES[rule], given, config, [rule], _in_python(config, rule))

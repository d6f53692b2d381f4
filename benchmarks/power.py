"""Discoveries of every method on cohorts that nothing was tuned on. docs/power.md has the table.

It calls the library alone, and trains on a GPU if there is one.
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import argparse
import dataclasses
import math
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri_exp

from best_score import check_calibration, posterior_mean
from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.quantiles import write_quantiles
from rvflow.association.results import combine_tests
from rvflow.association.score_tests import score_outcomes
from rvflow.deeprvat.scoring import score_gene
from rvflow.deeprvat.seed_genes import build_training_data
from rvflow.deepset.ensemble import Ensemble
from rvflow.formats.columns import MISSENSE, PLOF, STORE_ROW, VARIANT_KEY
from rvflow.simulate.scenario import PRESETS
from rvflow.store.scores import GeneScores
from training import simulated, train_all

LOG_THRESHOLD = math.log(0.05 / 19_388)
PAIR = ["trait", "gene_id"]
# Each changes the benchmark cohort.
COHORTS = {
    "Benchmark": {"seed": 101},
    "Benchmark, another seed": {"seed": 102},
    "Splicing matters": {"seed": 103, "noncoding": "splicing"},
    "Regulation matters": {"seed": 104, "noncoding": "regulation"},
    "30,000 people": {"seed": 105, "samples": 30_000, "effect": 0.3},
    "Two traits, few seeds": {"seed": 106, "quantitative_traits": 2},
    "Two-way genes": {"seed": 107, "two_way_share": 0.25},
    "Two-way genes, 50,000": {"seed": 108, "two_way_share": 0.25, "samples": 50_000},
}
METHODS = ["Burden/SKAT", "STAAR", "Monti", "Paper's recipe", "Default", "Omnibus", "Ceiling"]
BY_CHI2 = ["Paper's recipe", "Default", "Best score"]


def worst_variant(gene, impairment: np.ndarray) -> GeneScores:
    samples, offsets, variants, *_ = gene.genotypes
    of_entry = impairment[variants]
    worst = np.maximum.reduceat(of_entry, offsets[:-1])
    return GeneScores(gene.gene_id, 0, 0, samples, worst, np.diff(offsets), variants, of_entry)


def planted_log_p(name: str, folder: Path) -> pd.DataFrame:
    """A row per planted gene and trait, and a column per method."""
    scenario = dataclasses.replace(PRESETS["benchmark"], **COHORTS[name])
    settings, cohort, source, genes, seeds = simulated(folder, scenario)
    truth, nulls = pd.read_csv(folder / "truth.tsv", sep="\t"), cohort.null_models()
    inputs, traits = (
        list(settings.deeprvat.annotations),
        truth.groupby("gene_id")["trait"].agg(list),
    )
    genes = genes[genes["gene_id"].isin(traits.index)]
    found = {"Burden/SKAT": seeds.set_index(PAIR)["log_p"]}

    def record(label: str, outcomes: pd.DataFrame) -> None:
        found[label] = combine_tests(outcomes)["log_p"].droplevel("method")

    def record_scores(label: str, scores: list[GeneScores], method: str = "deeprvat") -> None:
        with_nulls = (
            (gene, {trait: nulls[trait] for trait in traits[gene.gene_id]}) for gene in scores
        )
        record(label, as_table(o for g, n in with_nulls for o in score_outcomes([g], n, method)))

    write_quantiles(folder / "quantiles.parquet", source.annotations, inputs)
    source = dataclasses.replace(source, quantiles=folder / "quantiles.parquet")
    for label, options in (("STAAR", {"annotations": inputs}), ("Monti", {})):
        method, outcomes = load_method(label.lower(), source, options), []
        for trait, planted in truth.groupby("trait")["gene_id"]:
            outcomes += run_method(
                method, genes[genes["gene_id"].isin(planted)], {trait: nulls[trait]}
            )
        record(label, method.finish(as_table(outcomes)))

    read = list(source.read(genes, inputs, with_missing=False))
    for label, recipe in (("Paper's recipe", "paper"), ("Default", "default")):
        data = build_training_data(
            source, seeds, cohort, dataclasses.replace(settings.deeprvat, recipe=recipe)
        )
        models = train_all(cohort, data, settings, recipe, together=torch.cuda.is_available())
        ensemble = Ensemble(models, data.fold_of_sample)
        record_scores(label, scores := [score_gene(gene, ensemble) for gene in read])
    record_scores("Omnibus", scores, "omnibus")

    rows = pd.read_parquet(source.annotations, columns=[*VARIANT_KEY, "gene_id", STORE_ROW])
    hidden = rows.merge(pd.read_parquet(folder / "true_impairment.parquet")).set_index(STORE_ROW)
    hidden = hidden.set_index("gene_id", append=True)["impairment"]
    true = np.concatenate([hidden.xs(gene.gene_id, level=1)[gene.variants] for gene in read])
    names = [*inputs, "MAF", PLOF, MISSENSE]
    annotations = [gene.annotations for gene in source.read(genes, names, with_missing=False)]
    best = posterior_mean(dict(zip(names, np.concatenate(annotations).T, strict=True)), scenario)
    check_calibration(best, true)
    ends = np.cumsum([len(gene.variants) for gene in read])[:-1]
    for label, values in (("Ceiling", true), ("Best score", best)):
        record_scores(label, list(map(worst_variant, read, np.split(values, ends), strict=True)))
    table = pd.DataFrame(found).reindex(pd.MultiIndex.from_frame(truth[PAIR])).fillna(0)
    return table.assign(seeds=seeds["significant"].sum())


def measure(name: str) -> pd.Series:
    with tempfile.TemporaryDirectory() as scratch:
        log_p = planted_log_p(name, Path(scratch, "cohort"))
    chi2 = (ndtri_exp(log_p[[*BY_CHI2, "Ceiling"]] - math.log(2)) ** 2).mean()
    fractions = (chi2[BY_CHI2] / chi2["Ceiling"]).add_suffix(", chi-square")
    row = pd.concat([log_p[["seeds"]].max(), (log_p[METHODS] < LOG_THRESHOLD).sum(), fractions])
    print(f"| {name} | {' | '.join(f'{value:.3g}' for value in row)} |", flush=True)
    return row.rename(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=list(COHORTS))
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, len(COHORTS)))
    given = parser.parse_args()
    columns = ["Cohort", "Seeds", *METHODS, *(f"{name}, chi-square" for name in BY_CHI2)]
    print(f"| {' | '.join(columns)} |\n|---|" + "--:|" * (len(columns) - 1), flush=True)
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        table = pd.DataFrame(pool.map(measure, given.cohorts))
    is_two_way = np.array(["two_way_share" in COHORTS[name] for name in table.index])
    if len(one_way := table[~is_two_way]):
        total, default = one_way.sum(), one_way["Default, chi-square"]
        print(f"\nDefault over the ceiling's mean chi-square: {default.mean():.3f} (target 0.97)")
        print(
            f"Default over burden/SKAT: {total['Default'] / total['Burden/SKAT']:.2f} (target 1.3)"
        )
        behind = (default < one_way["Paper's recipe, chi-square"]).sum()
        print(f"Cohorts where its chi-square is behind the paper's recipe: {behind} (target 0)")
        print(f"Omnibus over the default: {total['Omnibus'] / total['Default']:.3f} (target 0.97)")
    if is_two_way.any():
        total = table[is_two_way].sum()
        best = total[["Monti", "Paper's recipe", "Default"]].max()
        print(
            f"Two-way, omnibus over either paper's method: {total['Omnibus'] / best:.2f} (target > 1)"
        )


if __name__ == "__main__":
    main()

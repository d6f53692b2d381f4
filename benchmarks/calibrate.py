"""Null calibration of every method. docs/calibration.md explains the table."""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import argparse
import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from matplotlib.figure import Figure

from measure import RVFLOW, run_program
from null_draws import KINDS, Rotations
from rvflow.association.engine import Mask, load_method, mask_outcomes
from rvflow.association.outcomes import COUNTS, Outcome, as_table
from rvflow.association.score_tests import kernel_of, score_outcomes
from rvflow.config.load import load_config
from rvflow.config.methods import SCORE_METHODS
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.association import Association
from rvflow.runtime.files import STORE
from rvflow.stats.design import single_column
from rvflow.store.scores import GeneScores, load_scores
from rvflow.units.genes import GeneSource, genes_of_block

WORK = Path(__file__).parent.resolve() / "work" / "calibration"
COHORT = WORK / "cohort"
RESULTS = COHORT / "results"
SET = RESULTS / "simulated"
METHODS = ["burden_skat", "staar", "monti", *SCORE_METHODS]
LEVEL, BOUND, ERRORS_ALLOWED = 2.6e-6, 1.5, 2
SETTINGS = {
    "methods": METHODS,
    "burden_skat": {
        "min_eaf": 0,
        "tests": ["burden", "burden_max", "skat", "skato", "acatv", "acato"],
    },
    "staar": {"annotations": ["CADD_raw", "alphamissense", "SpliceAI_delta_score"]},
}


def prepare() -> None:
    """Fifty genes like those of the benchmark cohort, with a model trained on its own traits."""
    WORK.mkdir(parents=True, exist_ok=True)
    if not COHORT.exists():
        sizes = ["--preset", "benchmark", "--genes", 50, "--causal-genes", 20, "--seed", 7]
        run_program([*RVFLOW, "simulate", COHORT, *sizes], WORK / "simulate.log")
    config = yaml.safe_load((COHORT / "config.yaml").read_text())
    config["phenotype_sets"]["simulated"] |= SETTINGS
    (COHORT / "config.yaml").write_text(yaml.safe_dump(config))
    targets = ["simulated/per_person/scores/1-of-1.h5", "simulated/work/quantiles.parquet"]
    run_program([*RVFLOW, "run", COHORT / "config.yaml", *targets], WORK / "run.log")


def engine_tests(name: str, rotations: Rotations, n_draws: int) -> pd.DataFrame:
    plan = Plan(load_config(COHORT / "config.yaml"))
    files = RESULTS / STORE, RESULTS / "annotations", SET / "work/frequencies.parquet"
    source = GeneSource(
        *files, plan.sets["simulated"].variant_filter, SET / "work/quantiles.parquet"
    )
    method = load_method(name, source, plan[Association].method_settings("simulated", name))
    genes = source.read(genes_of_block(RESULTS / "genes.parquet"), method.columns, method.wants)
    masks = [mask for gene in genes for mask in method.masks(gene)]
    outcomes, weights = [], []
    for mask in masks:
        for null, weight in rotations.sample(mask, math.ceil(n_draws / len(masks))):
            label = Outcome("null", str(len(weights)), name, mask.name, "")
            outcomes += mask_outcomes(label, method, mask, null)
            weights.append(weight)
    tests = method.finish(as_table(outcomes))
    return tests.assign(weight=np.array(weights)[tests["gene_id"].astype(int)])


def screened_mask(gene: GeneScores, name: str) -> Mask:
    if name == "deeprvat":
        return Mask("", single_column(gene.samples, gene.values), np.ones(1))
    design, weights = kernel_of(gene)
    return Mask("", design, weights**2)


def score_tests(name: str, rotations: Rotations, n_draws: int) -> pd.DataFrame:
    genes = list(load_scores(SET / "per_person/scores/1-of-1.h5"))
    outcomes, weights = [], []
    for gene in genes:
        mask = screened_mask(gene, name)
        for null, weight in rotations.sample(mask, math.ceil(n_draws / len(genes))):
            outcomes += score_outcomes([gene], {"null": null}, name)
            weights += [weight] * (len(outcomes) - len(weights))
    return as_table(outcomes).assign(weight=weights)


def simulate(kind: str, methods: list[str], n_draws: int) -> pd.DataFrame:
    covariates = load_cohort(SET / "per_person/cohort.h5").covariates
    tables = []
    for name in methods:
        rng = np.random.default_rng([KINDS.index(kind), METHODS.index(name)])
        rotations = Rotations(kind, covariates, rng)
        tests = (score_tests if name in SCORE_METHODS else engine_tests)(name, rotations, n_draws)
        tests = tests[tests["role"] == COUNTS].dropna(subset="log_p").assign(kind=kind)
        tables.append(tests[["kind", "method", "mask", "test", "gene_id", "log_p", "weight"]])
        print(kind, *(line for line, _ in table_rows(tests)), sep="\n", flush=True)
    return pd.concat(tables)


def table_rows(tests: pd.DataFrame) -> Iterator[tuple[str, bool]]:
    """Each line of the table, and whether it is within the bound."""
    for (method, test), rows in tests.groupby(["method", "test"], sort=False):
        cells, is_within = [], True
        for _, of_kind in rows.groupby("kind", sort=False):
            expected = LEVEL * of_kind["weight"].sum()
            found = of_kind.loc[of_kind["log_p"] < math.log(LEVEL), "weight"]
            error = math.sqrt(BOUND * expected)
            cells.append(f"{found.sum() / expected:.2f}" + "*" * bool((found > 1).any()))
            is_within &= found.sum() <= BOUND * expected + ERRORS_ALLOWED * error
        millions = rows.groupby("kind")["weight"].sum().min() / 1e6
        yield f"| {method} | {test} | {millions:.1f} | {' | '.join(cells)} |", is_within


def draw_qq_plots(tests: pd.DataFrame, path: Path) -> None:
    methods, kinds = tests["method"].unique().tolist(), tests["kind"].unique().tolist()
    figure = Figure(figsize=(2.6 * len(kinds), 2.6 * len(methods)), layout="constrained")
    grid = figure.subplots(len(methods), len(kinds), sharex=True, sharey=True, squeeze=False)
    for (method, kind, test), of_test in tests.sort_values("log_p").groupby(
        ["method", "kind", "test"]
    ):
        axes = grid[methods.index(method), kinds.index(kind)]
        fractions = (of_test["weight"].cumsum() - of_test["weight"] / 2) / of_test["weight"].sum()
        axes.plot(
            -np.log10(fractions), -of_test["log_p"] / math.log(10), ".", markersize=2, label=test
        )
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.6)
        axes.set_title(f"{method}, {kind}", size=9)
    for axes in grid[:, 0]:
        axes.legend(frameon=False, fontsize=7, markerscale=3)
    figure.supxlabel("Expected -log10 p")
    figure.supylabel("Observed -log10 p")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--draws", type=int, default=10_400_000, help="per method and kind")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, len(KINDS)))
    given = parser.parse_args()
    prepare()
    with ProcessPoolExecutor(given.jobs) as pool:
        run = partial(simulate, methods=given.methods, n_draws=given.draws)
        tests = pd.concat(pool.map(run, given.kinds), ignore_index=True)
    tests.to_parquet(WORK / "tests.parquet")
    draw_qq_plots(tests, WORK / "qq.png")
    lines, within = zip(*table_rows(tests), strict=True)
    print(f"\n| Method | Test | Millions | {' | '.join(given.kinds)} |")
    print("|---|---|--:|" + "--:|" * len(given.kinds), *lines, sep="\n")
    print(
        f"\nThe fraction with p < {LEVEL:g}, over nominal. A * marks a rough one, which rests on a sampled draw.\nQQ plots: {WORK / 'qq.png'}"
    )
    if not all(within):
        raise SystemExit(f"A fraction is above {BOUND} times nominal, beyond sampling error.")


if __name__ == "__main__":
    main()

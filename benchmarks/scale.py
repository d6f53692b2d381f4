"""How the workflow's time and memory grow. docs/sizing.md explains each table.

python benchmarks/scale.py growth    # ten minutes
python benchmarks/scale.py biobank   # under an hour, and 6 GB of disk
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import argparse
import shutil
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml

from interfaces import jobs_of, simulate
from measure import RVFLOW, run_program


class Size(NamedTuple):
    samples: int
    genes: int
    quantitative: int
    case_shares: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.samples:,} x {self.genes:,} x {self.quantitative + len(self.case_shares)}"


BIOBANK = Size(470_000, 19_000, 30, (0.1, 0.1, 0.01, 0.01))
TINY = Size(5000, 40, 1, (0.1,))  # its jobs do little but start
SMALL = Size(50_000, 500, 3, (0.1,))
TENFOLD = {
    "samples": SMALL._replace(samples=10 * SMALL.samples),
    "genes": SMALL._replace(genes=10 * SMALL.genes),
    "traits": SMALL._replace(
        quantitative=10 * SMALL.quantitative, case_shares=10 * SMALL.case_shares
    ),
}


def by_rule(jobs: pd.DataFrame) -> pd.DataFrame:
    asked = jobs.where(jobs > 0)  # local rules ask for nothing
    fractions = {
        "memory_used": jobs["peak_mb"] / asked["asked_mb"],
        "time_used": jobs["seconds"] / 60 / asked["asked_minutes"],
    }
    return (
        jobs.assign(**fractions)
        .groupby("rule")
        .agg(
            jobs=("seconds", "size"),
            cpu_seconds=("seconds", "sum"),
            peak_mb=("peak_mb", "max"),
            **{name: (name, "max") for name in fractions},
        )
    )


def of_size(folder: Path, size: Size) -> Path:
    """The benchmark cohort at another size."""
    traits = {"quantitative_traits": size.quantitative, "case_shares": size.case_shares}
    return simulate(folder, samples=size.samples, genes=size.genes, **traits)


def run_workflow(config: Path) -> pd.DataFrame:
    """From the store to the result tables. The row `snakemake` is what no job's log counts."""
    shutil.rmtree(config.parent / "results", ignore_errors=True)
    whole = run_program([*RVFLOW, "run", config, "associate", "-c1"], config.with_suffix(".log"))
    rules = by_rule(jobs_of(config.parent / "results"))
    rules.loc["snakemake", "cpu_seconds"] = whole.seconds - rules["cpu_seconds"].sum()
    rules.loc["all"] = rules.max().to_dict() | rules[["jobs", "cpu_seconds"]].sum().to_dict()
    return rules


def biobank(work: Path) -> None:
    print(BIOBANK, run_workflow(of_size(work / "cohort", BIOBANK)).round(2).to_string(), sep="\n")


def growth(work: Path) -> None:
    """The planted genes are the seeds, so that training does not follow what each size can find."""

    def prepared(name: str, size: Size) -> Path:
        path = of_size(work / name, size)
        config = yaml.safe_load(path.read_text())
        analysis = config["phenotype_sets"]["simulated"]
        analysis["seed_genes"] = "truth.tsv"
        analysis["deeprvat"] |= {"folds": 2, "restarts": 3}
        path.write_text(yaml.safe_dump(config))
        return path

    tiny = prepared("tiny", TINY)
    run_workflow(tiny)  # fills numba's cache
    start_up = run_workflow(tiny)
    start_up = start_up["cpu_seconds"] / start_up["jobs"].fillna(1)
    for name, size in {"small": SMALL, **TENFOLD}.items():
        rules = run_workflow(prepared(name, size))
        rules["work"] = rules["cpu_seconds"] - start_up * rules["jobs"].fillna(1)
        if size == SMALL:
            small = rules
        ratios = (rules / small)[["cpu_seconds", "work", "peak_mb"]].add_suffix("_ratio")
        print(f"\n{size}", rules.join(ratios).round(2).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, biobank)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--work", type=Path, default=Path(__file__).parent / "work" / "scale")
    arguments = parser.parse_args()
    folder = arguments.work.resolve() / arguments.part
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    parts[arguments.part](folder)

"""The whole-genome model beside REGENIE: time, memory, calibration and power.

docs/whole-genome.md explains the figures.
"""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import argparse
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from measure import RVFLOW, cpu_seconds, run_program
from rvflow.association.results import lambda_gc
from rvflow.association.score_tests import score_table
from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter
from rvflow.deeprvat.export_scores import export_bgen
from rvflow.phenotypes.cohort import Cohort, fit_cohort, load_cohort
from rvflow.regenie.program import Regenie
from rvflow.simulate.common import simulate_common
from rvflow.simulate.population import Population
from rvflow.simulate.scenario import Scenario
from rvflow.store.genotypes import Store
from rvflow.store.scores import load_scores
from rvflow.store.versions import create_hdf5
from rvflow.units.genes import genes_of_block
from rvflow.whole_genome.level0 import KIND, predict_blocks
from rvflow.whole_genome.level1 import stack_traits
from rvflow.whole_genome.loco import read_loco
from rvflow.whole_genome.offsets import add_offsets, export_loco
from rvflow.whole_genome.snps import Panel, load_blocks, select_snps

WORK = Path(__file__).parent.resolve() / "work" / "whole_genome"
HAS_REGENIE = shutil.which("regenie") is not None
FIRTH = "--firth --approx --pThresh 0.01"
EXOME_WIDE = 0.05 / 19_388


def polygenic_cohort(
    folder: Path, n: int, n_snps: int, n_traits: int, n_chromosomes: int, binary: bool = False
) -> tuple[pd.Index, Cohort]:
    """Writes common.bed. Half of each trait's variance is polygenic, and 5% of its values missing."""
    folder.mkdir(parents=True)
    rng, samples = np.random.default_rng(1), [f"S{number:07d}" for number in range(n)]
    scenario, names = Scenario(samples=n, common_snps=n_snps, genotypes="store"), range(n_traits)
    polygenic = simulate_common(folder, scenario, Population(scenario), samples, [*map(str, names)])
    bim = pd.read_csv(folder / "common.bim", sep=r"\s+", header=None)
    bim[0], bim[3] = bim.index * n_chromosomes // n_snps + 1, bim.index + 1
    bim.to_csv(folder / "common.bim", sep="\t", header=False, index=False)
    values = polygenic + rng.normal(size=polygenic.shape)
    values = np.where(rng.random(values.shape) < 0.05, np.nan, values > 1.8 if binary else values)
    traits = {f"trait{number}": (values[number], binary) for number in names}
    return pd.Index(samples), fit_cohort(traits, pd.DataFrame(rng.normal(size=(n, 24))), False)


def our_step1(folder: Path, samples: pd.Index, cohort: Cohort) -> list[np.ndarray]:
    """From the PLINK files to .loco files, as the workflow's jobs do it."""
    files, ridge = [folder / f"common.{end}" for end in ("bed", "bim", "fam")], RidgeSettings()
    panel = Panel.of("plink", [files], samples, cohort)
    select_snps(folder / "snps.parquet", panel, panel.candidates(None), SnpFilter())
    blocks = load_blocks([folder / "snps.parquet"], ridge.block_size)
    predict_blocks(folder / "blocks.h5", panel, blocks, sum(map(len, blocks)), ridge)
    stacked = stack_traits([folder / "blocks.h5"], cohort, range(len(cohort.traits)), ridge)
    predictions = [predicted for _, predicted in stacked]
    with_offsets(folder, samples, cohort, predictions)
    return predictions


def with_offsets(folder: Path, samples: pd.Index, cohort: Cohort, predictions: list) -> Path:
    paths = folder / "cohort.h5", folder / "people.tsv", folder / "summary.tsv"
    add_offsets(*paths, samples, cohort, predictions.__getitem__)
    export_loco(folder / "loco", paths[0], samples)
    return paths[0]


def step1_seconds(folder: Path) -> tuple[float, float | None]:
    """20,000 people, ten blocks of 1,000 SNPs, and four traits."""
    samples, cohort = polygenic_cohort(folder, 20_000, 10_000, 4, n_chromosomes=10)
    ours, predictions = cpu_seconds(lambda: our_step1(folder, samples, cohort), 3)
    if not HAS_REGENIE:
        return ours, None
    regenie, everyone = Regenie(folder, cohort, samples, 1), np.arange(len(samples))
    options = ["--step", "1", "--bed", "common", "--bsize", "1000"]
    theirs = program_seconds(lambda: regenie.run(range(4), everyone, *options))
    for number, predicted in enumerate(predictions, start=1):
        if (
            np.corrcoef(predicted[0], read_loco(folder / f"out_{number}.loco", samples)[0])[0, 1]
            < 0.999
        ):
            raise SystemExit("The two programs' predictions differ.")
    return ours, theirs


def program_seconds(work: Callable[[], object]) -> float:
    """Of the program alone, without the writing of its inputs."""
    before = os.times()
    work()
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def binary_step2_seconds(results: Path, folder: Path) -> tuple[float, float | None]:
    """The benchmark cohort's two binary traits, with offsets that differ by chromosome."""
    folder.mkdir(parents=True)
    store, per_person = results / "per_person/genotypes.h5", results / "simulated/per_person"
    whole, rng = load_cohort(per_person / "cohort.h5"), np.random.default_rng(1)
    with Store(store) as opened:
        samples = opened.samples
    traits = {whole.traits[n]: (whole.values[n], True) for n in np.flatnonzero(whole.binary)}
    cohort = fit_cohort(traits, pd.DataFrame(whole.covariates[:, 1:]), False)
    parts = rng.normal(0, 0.05, (len(traits), 23, len(samples)))
    predictions = list(parts.sum(axis=1, keepdims=True) - parts)
    path = with_offsets(folder, samples, replace(cohort, firth=True), predictions)
    blocks, genes = (
        sorted(per_person.glob("scores/*.h5")),
        genes_of_block(results / "genes.parquet"),
    )

    def ours() -> list:
        scores = (gene for block in blocks for gene in load_scores(block))
        return score_table(scores, genes, load_cohort(path))

    seconds = cpu_seconds(ours, 3)[0]
    if not HAS_REGENIE:
        return seconds, None
    export_bgen(blocks, store, results / "genes.parquet", folder / "s.bgen", folder / "s.json")
    regenie, everyone = Regenie(folder, cohort, samples, 1), np.arange(len(samples))
    files = ["--bgen", "s.bgen", "--sample", "s.sample"]
    return seconds, program_seconds(lambda: regenie.step2([0, 1], everyone, FIRTH, *files))


def level0_at_full_size(folder: Path) -> None:
    """Two blocks of 1,000 SNPs for 500,000 people and 34 traits, penalised as among 500,000 SNPs."""
    samples, cohort = polygenic_cohort(folder, 500_000, 2000, 34, n_chromosomes=2)
    files = [folder / f"common.{end}" for end in ("bed", "bim", "fam")]
    panel = Panel.of("plink", [files], samples, cohort)
    blocks = [snps for _, snps in panel.candidates(None).groupby("chromosome")]
    path = folder / "blocks.h5"
    seconds, _ = cpu_seconds(lambda: predict_blocks(path, panel, blocks, 500_000, RidgeSettings()))
    print(f"Level 0: {seconds / 2:.0f} s for each block.")


def level1_at_full_size(folder: Path) -> None:
    """One binary trait of 500,000 people, from 500 blocks of invented predictions."""
    folder.mkdir(parents=True)
    n, n_blocks, rng = 500_000, 500, np.random.default_rng(1)
    liability = rng.normal(size=n)
    with create_hdf5(folder / "blocks.h5", KIND) as file:
        file["people"], file["chromosomes"] = np.arange(n), np.arange(n_blocks) * 22 // n_blocks + 1
        for number in range(n_blocks):
            noise = rng.standard_normal((2, n), np.float32)
            shared = noise[0] + 0.02 * liability.astype(np.float32)
            by_penalty = shared + np.linspace(0, 0.2, 5, dtype=np.float32)[:, None] * noise[1]
            file[f"steps/{number}"] = (4000 * by_penalty[None]).astype(np.int16)
            file[f"units/{number}"] = np.full((1, 5), 1 / 4000)
    traits = {"disease": (1.0 * (liability > 1.3), True)}
    cohort = fit_cohort(traits, pd.DataFrame(rng.normal(size=(n, 24))), False)
    work = stack_traits([folder / "blocks.h5"], cohort, [0], RidgeSettings())
    print(f"Level 1: {cpu_seconds(lambda: list(work))[0]:.0f} s for the trait.")


def memory() -> None:
    for level in ("level0", "level1"):
        cost = run_program([sys.executable, __file__, level], WORK / f"{level}.log")
        print((WORK / f"{level}.log").read_text().strip(), f"Peak: {cost.peak_gb:.1f} GB.")
        shutil.rmtree(WORK / level)


def calibration() -> None:
    """The preset `related`, without the model, with it, and through REGENIE's two steps."""
    folder = WORK / "related"
    run_program([*RVFLOW, "simulate", folder, "--preset", "related"], WORK / "simulate.log")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    built_in = config["phenotype_sets"].pop("simulated")
    built_in["burden_skat"]["tests"] = ["burden_max", "skat"]
    built_in["burden_skat"]["beta"] = [1, 1]  # so that both programs' burden tests are the same
    scored = built_in | {"pretrained": "results/built_in/model", "export_bgen": False}
    sets = {"none": scored | {"whole_genome": None, "people": {"unrelated": False}}}
    sets["built_in"] = built_in | {"export_bgen": False}
    if HAS_REGENIE:
        sets["regenie"] = scored | {"methods": ["regenie_deeprvat", "regenie_burden_skat"]}
        sets["regenie"]["whole_genome"] = built_in["whole_genome"] | {"program": "regenie"}
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"phenotype_sets": sets}))
    tables = [f"{name}/tests.tsv.gz" for name in sets]
    run_program([*RVFLOW, "run", folder / "config.yaml", *tables], WORK / "run.log")
    truth = pd.read_csv(folder / "truth.tsv", sep="\t")[["trait", "gene_id"]].assign(causal=True)
    tests = pd.concat(
        pd.read_csv(folder / "results" / table, sep="\t").assign(model=name)
        for name, table in zip(sets, tables, strict=True)
    ).merge(truth, how="left")
    tests["kind"] = np.where(tests["trait"].str.startswith("disease"), "binary", "quantitative")
    print("| Trait | Test | Model | Null tests | Lambda GC | p < 0.01 | Mean -log10 p | Found |")
    for key, of_kind in tests.groupby(["kind", "test", "model"]):
        null, causal = of_kind[of_kind["causal"].isna()], of_kind.dropna(subset="causal")
        figures = [f"{len(null):,}", f"{lambda_gc(np.log(null['p'])):.2f}"]
        figures += [f"{(null['p'] < 0.01).mean():.2%}", f"{causal['neg_log10_p'].mean():.2f}"]
        print("|", " | ".join([*key, *figures, str((causal["p"] < EXOME_WIDE).sum())]), "|")


if __name__ == "__main__":
    parts = {
        "memory": memory,
        "calibration": calibration,
        "level0": lambda: level0_at_full_size(WORK / "level0"),
        "level1": lambda: level1_at_full_size(WORK / "level1"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parser.parse_args().part
    if not part.startswith("level"):
        shutil.rmtree(WORK, ignore_errors=True)
        WORK.mkdir(parents=True)
    parts[part]()

"""rvflow beside its peers on the benchmark cohort. docs/performance.md explains each row."""

import os

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import dataclasses
import shutil
from pathlib import Path

import numpy as np

import regenie
from annotation import spliceai_seconds
from ingest import ingest_seconds, wide_block_gb
from measure import RVFLOW, cpu_seconds, run_program
from rvflow.association.engine import load_method, run_method
from rvflow.association.score_tests import score_outcomes
from rvflow.config.load import load_config
from rvflow.deeprvat.scoring import score_genes
from rvflow.deeprvat.train import train
from rvflow.deepset.ensemble import Ensemble
from rvflow.deepset.problem import RECIPES
from rvflow.phenotypes.cohort import load_cohort
from rvflow.stats.null import fit_null
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.units.genes import GeneSource, genes_of_block
from set_tests import rlrt_seconds, staar_seconds
from training import seeded_training_data, train_all
from whole_genome import binary_step2_seconds, step1_seconds

WORK = Path(__file__).parent.resolve() / "work" / "speed"
COHORT = WORK / "cohort"
RESULTS = COHORT / "results"
EPOCHS_TIMED = 3


def report(work: str, ours: float, peer: str, theirs: float, target: int) -> None:
    ratio = theirs / ours
    print(
        f"| {work} | {ours:.3g} | {peer} | {theirs:,.5g} | {ratio:,.0f}x | {target}x |", flush=True
    )


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    run_program([*RVFLOW, "simulate", COHORT, "--preset", "benchmark"], WORK / "simulate.log")
    # A first run fills numba's cache, as a user's first run does.
    run = [*RVFLOW, "run", COHORT / "config.yaml"]
    first = run_program(run, WORK / "first_run.log")
    shutil.rmtree(RESULTS / "simulated")
    workflow = run_program(run, WORK / "run.log")

    settings = load_config(COHORT / "config.yaml").phenotype_sets["simulated"]
    store, annotations = COHORT / "genotypes.h5", RESULTS / "annotations"
    source = GeneSource(
        store, annotations, RESULTS / "simulated/work/frequencies.parquet", settings.variant_filter
    )
    genes = genes_of_block(RESULTS / "genes.parquet")
    cohort = load_cohort(RESULTS / "simulated/per_person/cohort.h5")
    traits = [name for name, binary in zip(cohort.traits, cohort.binary, strict=True) if not binary]
    has_regenie = shutil.which("regenie") is not None
    regenie_label = "REGENIE, measured" if has_regenie else "REGENIE, recorded"
    upstream = "DeepRVAT, recorded"

    def fit_nulls() -> dict:
        values = dict(zip(cohort.traits, cohort.values, strict=True))
        return {name: fit_null(cohort.covariates, values[name], False) for name in traits}

    def burden_skat() -> list:
        method = load_method("burden_skat", source, {"min_eaf": 0})
        return list(run_method(method, genes, fit_nulls()))

    print(
        "| Work | rvflow, CPU s | Peer | Peer, CPU s | Ratio | Target |\n|---|--:|---|--:|--:|--:|"
    )
    library, through_snakemake, bcftools = ingest_seconds(WORK / "pvcf")
    report("pVCF to store, 20,000 samples x 1,500 sites", library, upstream, 34.4, 7)
    peer = regenie.burden_skat_seconds(COHORT, WORK / "regenie", traits) if has_regenie else 145
    report(
        "Burden + SKAT, 400 genes x 8 traits",
        cpu_seconds(burden_skat, 3)[0],
        regenie_label,
        peer,
        50,
    )

    for work, measure, name, recorded, target in [
        ("STAAR-O with 3 annotations, per gene and trait", staar_seconds, "STAAR", 0.77, 50),
        ("RLRT with 100 null draws, per gene and trait", rlrt_seconds, "seak", 2.2, 300),
    ]:
        ours, peer = measure(source, genes, fit_nulls(), WORK / name)
        report(
            work, ours, f"{name}, {'measured' if peer else 'recorded'}", peer or recorded, target
        )

    seeds = load_frame(RESULTS / "simulated/work/seed_genes.parquet", "gene results")
    n_found = seeds["significant"].sum()
    data = seeded_training_data(source, seeds, cohort, settings)
    n_restarts = settings.deeprvat.restarts

    # Nobody is held out here, as in upstream's default, and set-up counts towards the epochs.
    everyone = dataclasses.replace(data, fold_of_sample=np.full(len(cohort.included), -1))
    paper = dataclasses.replace(RECIPES["paper"], max_epochs=EPOCHS_TIMED)
    seconds, _ = cpu_seconds(lambda: train(cohort, everyone, [0], paper, n_restarts, 0))
    report(
        "One epoch of one model, the paper's recipe",
        seconds / EPOCHS_TIMED / n_restarts,
        upstream,
        37.7,
        100,
    )

    seconds, folds = cpu_seconds(lambda: train_all(cohort, data, settings))
    report("30 models to convergence, the default recipe", seconds, upstream, 56_000, 500)

    ensemble = Ensemble(folds, data.fold_of_sample)
    seconds, scores = cpu_seconds(lambda: list(score_genes(source, genes, ensemble)), 3)
    report("Scoring all samples with 30 models", seconds, upstream, 730, 500)

    nulls = fit_nulls()
    seconds, _ = cpu_seconds(lambda: list(score_outcomes(scores, nulls)), 5)
    peer = 2.5
    if has_regenie:
        peer = regenie.score_test_seconds(COHORT, WORK / "regenie", traits, scores[0].gene_id)
    report("Testing scores, 400 genes x 8 traits", seconds, regenie_label, peer, 10)
    for work, (ours, peer), recorded, target in [
        (
            "The same for 2 binary traits, with LOCO and Firth",
            binary_step2_seconds(RESULTS, WORK / "step2"),
            102,
            20,
        ),
        ("Step 1, 20,000 samples x 10,000 SNPs x 4 traits", step1_seconds(WORK / "step1"), 55, 8),
    ]:
        report(work, ours, regenie_label, peer or recorded, target)
    report("Store to results through Snakemake", workflow.seconds, upstream, 65_000, 200)
    ours, peer = spliceai_seconds(WORK / "spliceai")
    label = f"SpliceAI, {'measured' if peer else 'recorded'}"
    report("SpliceAI's five models, per variant", ours, label, peer or 1.6, 10)

    with Store(store) as opened:
        n_calls = sum(calls.nnz for _, calls in opened.blocks())
    print(f"\nThe workflow found {n_found} seed gene-trait pairs.")
    print(f"pVCF to store through Snakemake, with start-up: {through_snakemake:.2f} s.")
    if bcftools:
        print(f"pVCF to store: {library / bcftools:.2f} times bcftools view -Ou (limit 1.6).")
    print(f"A block of 500,000 samples: {wide_block_gb(WORK / 'wide'):.2f} GB (limit 2).")
    print(f"Largest job: {max(first.peak_gb, workflow.peak_gb):.2f} GB (limit 4).")
    print(f"Store: {store.stat().st_size / n_calls:.2f} bytes per non-reference call (limit 2).")


if __name__ == "__main__":
    main()

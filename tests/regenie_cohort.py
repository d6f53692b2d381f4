"""The cohort that REGENIE's recorded answers are for, in rvflow's terms."""

import math
from functools import cache

import numpy as np
import pandas as pd

from conftest import reference_folder
from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter
from rvflow.formats.dosages import Dosages
from rvflow.phenotypes.cohort import fit_cohort, load_cohort
from rvflow.regenie.program import read_results
from rvflow.whole_genome.level0 import predict_blocks
from rvflow.whole_genome.level1 import stack_traits
from rvflow.whole_genome.loco import read_loco
from rvflow.whole_genome.offsets import add_offsets
from rvflow.whole_genome.snps import Panel, load_blocks, part_of, select_snps

INPUT, EXPECTED = (reference_folder("regenie") / name for name in ("input", "expected"))
EVERY_SNP = SnpFilter(min_maf=0, min_mac=0, max_missing=1, min_hwe_p=0)
LOCO = {"Q1": "qt_1", "Q2": "qt_2", "B1": "bt_1", "B2": "bt_2"}


@cache
def table(name):
    return pd.read_csv(INPUT / name, sep="\t").set_index("IID").drop(columns="FID")


def samples():
    return table("covariates.tsv").index


def plink(stem):
    return [INPUT / f"{stem}.{suffix}" for suffix in ("bed", "bim", "fam")]


def cohort_of(*traits, **options):
    values = table("pheno_qt.tsv").join(table("pheno_bt.tsv"))
    covariates = pd.get_dummies(table("covariates.tsv"), drop_first=True).astype(float)
    coded = {name: (values[name].to_numpy(float), name.startswith("B")) for name in traits}
    return fit_cohort(coded, covariates, False, **options)


def recorded_loco(name, people=None):
    return read_loco(EXPECTED / f"step1_{name}.loco.gz", samples() if people is None else people)


def adjusted(folder, cohort, predictions=None, people=None, n_blocks=0):
    """By default with the recorded predictions."""
    if predictions is None:
        predictions = [recorded_loco(LOCO[trait]) for trait in cohort.traits]
    paths = folder / "cohort.h5", folder / "people.tsv", folder / "summary.tsv"
    add_offsets(
        *paths, samples() if people is None else people, cohort, predictions.__getitem__, n_blocks
    )
    return load_cohort(paths[0])


def step1(folder, files, people, cohort, n_jobs=1, call_format="plink", rule=EVERY_SNP, **ridge):
    """Each trait's predictions, made as the workflow's jobs make them."""
    panel, ridge = Panel.of(call_format, files, people, cohort), RidgeSettings(**ridge)
    parts = [f"{number}-of-{n_jobs}" for number in range(1, n_jobs + 1)]
    for part in parts:
        select_snps(folder / f"{part}.parquet", panel, part_of(panel.candidates(None), part), rule)
    blocks = load_blocks([folder / f"{part}.parquet" for part in parts], ridge.block_size)
    for part in parts:
        predict_blocks(folder / part, panel, part_of(blocks, part), sum(map(len, blocks)), ridge)
    stacked = stack_traits([folder / p for p in parts], cohort, range(len(cohort.traits)), ridge)
    return [predictions for _, predictions in stacked]


def recorded(name, test="ADD"):
    """With LOG10P, by ID."""
    results = read_results(EXPECTED / f"{name}.regenie").xs(test, level="TEST")
    return results.assign(LOG10P=log10p(results["log_p"]))


def log10p(log_p):
    return -log_p / math.log(10)


@cache
def genes():
    return pd.read_csv(INPUT / "genes.tsv", sep="\t", dtype=str).rename(columns={"gene": "gene_id"})


@cache
def rare_variants():
    """Their annotations, and their counts of the ALT allele: variants x people, or NaN."""
    dosages = Dosages("plink", [plink("rare")])
    pieces = dosages.read(dosages.variants, dosages.columns(samples()))
    listed = pd.read_csv(INPUT / "rare.anno", sep="\t", names=["name", "gene_id", "kind"])
    return dosages.variants.merge(listed, how="left"), np.vstack([piece for _, piece in pieces])

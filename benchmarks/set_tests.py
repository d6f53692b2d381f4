"""STAAR-O and the RLRT, beside the R package STAAR and seak where those are on PATH."""

import dataclasses
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from measure import cpu_seconds
from rvflow.association.engine import Carriers, load_method, run_method
from rvflow.association.methods.monti import FunctionalMask, kernel_design
from rvflow.association.quantiles import write_quantiles
from rvflow.formats.columns import MISSENSE
from rvflow.stats.design import Design
from rvflow.stats.null import NullModel
from rvflow.stats.rlrt import null_draws, rlrt
from rvflow.units.genes import GeneSource

ANNOTATIONS = ["CADD_raw", "DeepSEA_PC_1", "SpliceAI_delta_score"]
PEER_GENES = 10
# Each prints the CPU seconds of the tests alone, without reading files or fitting the null model.
STAAR = """
people <- read.csv("people.csv"); entries <- read.csv("entries.csv"); phred <- read.csv("phred.csv")
null <- STAAR::fit_null_glm(y ~ . - 1, data = people, family = "gaussian")
cat(sum(sapply(split(entries, entries$set), function(rows) {
  if (max(rows$column) < 2) return(0)
  g <- matrix(0, nrow(people), max(rows$column)); g[cbind(rows$person, rows$column)] <- rows$value
  scores <- phred[phred$set == rows$set[1], -1][seq_len(ncol(g)), ]
  sum(system.time(try(STAAR::STAAR(g, null, scores), silent = TRUE), gcFirst = FALSE)[1:2])
})))
"""
SEAK = """
import time, numpy as np, pandas as pd
from seak.lrt import LRTnoK, RLRTSim
people, seconds = pd.read_csv("people.csv"), 0
y = people.pop("y").to_numpy()
model = LRTnoK(people.to_numpy(), y)
for _, rows in pd.read_csv("entries.csv").groupby("set"):
    g = np.zeros((len(y), rows["column"].max()))
    g[rows["person"] - 1, rows["column"] - 1] = rows["value"]
    g -= g.mean(axis=0)
    started = time.process_time()
    model.altmodel(g)
    RLRTSim(model.X, g, model.Xdagger, nsim=100)
    seconds += time.process_time() - started
print(seconds)
"""


def _peer_genes(genes: pd.DataFrame) -> pd.DataFrame:
    """A few genes that span the sizes."""
    places = ((np.arange(PEER_GENES) + 0.5) * len(genes) / PEER_GENES).astype(int)
    return genes.sort_values("n_variants").iloc[places].sort_index()


def _peer_seconds(command: list, folder: Path, null: NullModel, designs: list[Design]) -> float:
    people = pd.DataFrame(null.covariates * null.n**0.5).add_prefix("x").assign(y=null.residuals)
    people[null.analysed].to_csv(folder / "people.csv", index=False)
    numbers, tables = np.cumsum(null.analysed), []
    for number, design in enumerate(designs):
        person_of_entry = np.repeat(design.samples, np.diff(design.offsets))
        entries = {
            "person": numbers[person_of_entry],
            "column": design.columns + 1,
            "value": design.values,
        }
        tables.append(pd.DataFrame(entries).assign(set=number)[null.analysed[person_of_entry]])
    pd.concat(tables).to_csv(folder / "entries.csv", index=False)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1]) / PEER_GENES


def staar_seconds(source: GeneSource, genes: pd.DataFrame, nulls: dict, folder: Path):
    """Per gene and trait, for all five groups. The peer's time is None if it is not installed."""
    folder.mkdir(exist_ok=True)
    write_quantiles(folder / "quantiles.parquet", source.annotations, ANNOTATIONS)
    source = dataclasses.replace(source, quantiles=folder / "quantiles.parquet")
    method = load_method("staar", source, {"annotations": ANNOTATIONS})
    list(run_method(method, genes[:1], nulls))
    seconds, _ = cpu_seconds(lambda: list(run_method(method, genes, nulls)))
    ours, probe = seconds / len(genes) / len(nulls), ["Rscript", "-e", "library(STAAR)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return ours, None
    read = source.read(_peer_genes(genes), method.columns, method.wants)
    masks = [mask for gene in read for mask in method.masks(gene)]
    phred = [
        -10 * np.log10(1 - mask.weights[mask.row_of_annotation[1:]].T * 0.999) for mask in masks
    ]
    table = pd.concat(map(pd.DataFrame, phred), keys=range(len(masks)), names=["set"]).droplevel(1)
    table.to_csv(folder / "phred.csv")
    (folder / "staar.R").write_text(STAAR)
    null = next(iter(nulls.values()))
    return ours, _peer_seconds(["Rscript", "staar.R"], folder, null, [m.genotypes for m in masks])


def rlrt_seconds(source: GeneSource, genes: pd.DataFrame, nulls: dict, folder: Path):
    """Per gene and trait, with a column for every missense variant and 100 null draws."""
    rng = np.random.default_rng(0)

    def designs(chosen: pd.DataFrame, nulls: list[NullModel]):
        for gene in source.read(chosen, [MISSENSE], lambda rows: rows[MISSENSE] > 0):
            m = gene.genotypes.n_columns
            mask = FunctionalMask("", gene.genotypes, np.ones(m), np.arange(m))
            yield from ((n, kernel_design(mask, Carriers(gene.genotypes, n))) for n in nulls)

    def work(chosen: pd.DataFrame) -> None:
        for null, design in designs(chosen, list(nulls.values())):
            _, dof, spectrum, _ = rlrt(null, design)
            null_draws(spectrum, dof, 100, rng)

    work(genes[:1])
    ours = cpu_seconds(lambda: work(genes))[0] / len(genes) / len(nulls)
    if not (program := shutil.which("seak")):
        return ours, None
    folder.mkdir(exist_ok=True)
    null = next(iter(nulls.values()))
    chosen = [design for _, design in designs(_peer_genes(genes), [null])]
    python = Path(program).resolve().with_name("python")
    return ours, _peer_seconds([python, "-c", SEAK], folder, null, chosen)

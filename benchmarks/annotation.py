"""SpliceAI beside Illumina's program."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from exome import EXON, Exome
from measure import RVFLOW, run_program
from rvflow.formats.columns import SPLICEAI
from rvflow.formats.genomes.sites import write_sites

VARIANTS_FOR_PEER = 2, 42  # the difference leaves out its start-up
ONE_THREAD = ["env", "TF_NUM_INTRAOP_THREADS=1", "TF_NUM_INTEROP_THREADS=1"]


def spliceai_seconds(folder: Path) -> tuple[float, float | None]:
    """Per variant: a whole run of ours, and Illumina's program if one that works is on PATH."""
    exome = Exome(folder, n_genes=4, intron=1500, spread=1.5)  # human introns' median and mean
    for sources in ({}, {"spliceai_network": {}}):
        command = [*RVFLOW, "run", exome.config(**sources), "annotate", "--cores", 1]
        cost = run_program(command, folder / "run.log")
    rows = pd.read_parquet(folder / "results/annotations").dropna(subset=SPLICEAI)
    peer = _working_peer()
    return cost.seconds / len(rows), _peer_seconds(peer, exome, rows) if peer else None


def _working_peer() -> str | None:
    """The package that gives rvflow the weights has the program too, but not its TensorFlow."""
    for folder in os.get_exec_path():
        program = shutil.which("spliceai", path=folder)
        if program and subprocess.run([program, "--help"], capture_output=True).returncode == 0:
            return program
    return None


def _peer_seconds(peer: str, exome: Exome, rows: pd.DataFrame) -> float:
    folder = exome.folder
    lines = ["#NAME\tCHROM\tSTRAND\tTX_START\tTX_END\tEXON_START\tEXON_END"]
    for gene, contig, starts in exome.genes():
        edges = ["".join(f"{edge}," for edge in positions) for positions in (starts, starts + EXON)]
        lines.append("\t".join(map(str, [gene, contig, "+", starts[0], starts[-1] + EXON, *edges])))
    (folder / "genes.tsv").write_text("\n".join(lines) + "\n")
    files = {"-I": "in.vcf", "-O": "out.vcf", "-R": "genome.fa", "-A": "genes.tsv"}
    options = [word for flag, name in files.items() for word in (flag, folder / name)]
    seconds = []
    for n in VARIANTS_FOR_PEER:
        some = rows.nlargest(n, SPLICEAI)
        write_sites(folder / "in.vcf", some)
        seconds.append(run_program([*ONE_THREAD, peer, *options], folder / "peer.log").seconds)
    printed = pd.read_csv(folder / "out.vcf", sep="\t", comment="#", header=None, index_col=2)
    scores = printed[7].sort_index().str.split("|", expand=True)[[2, 3, 4, 5]].astype(float)
    # It prints two decimals.
    np.testing.assert_allclose(scores.max(axis=1), some[SPLICEAI], atol=0.00501, rtol=0)
    return np.diff(seconds)[0] / np.diff(VARIANTS_FOR_PEER)[0]

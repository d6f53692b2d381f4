"""SpliceAI beside Illumina's program, and joins of precomputed scores to a million variants."""

import os

os.environ |= dict.fromkeys(
    ["OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"], "1"
)

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from exome import EXON, VARIANTS_PER_GENE, Exome
from measure import Cost, run_program
from rvflow.formats.bcftools import write_sites

SOURCES = ["cadd", "spliceai", "alphamissense", "primateai", "absplice", "gnomad"]
RECORDED_SECONDS = 1.6
VARIANTS_FOR_PEER = 2, 42  # the difference leaves out its start-up


def annotate(exome: Exome, **annotations: object) -> Cost:
    """The whole run, with Snakemake and the writing of the annotation table."""
    config = exome.folder / "config.yaml"
    inputs = {
        "genotypes": {"store": "store.h5"},
        "reference": {"fasta": "genome.fa", "genes": "genes.gtf"},
    }
    config.write_text(json.dumps(inputs | {"annotations": annotations}))
    return run_program(
        [sys.executable, "-m", "rvflow", "run", config, "annotate", "--cores", 1],
        exome.folder / "run.log",
    )


def spliceai(folder: Path, peer: str | None) -> None:
    exome = Exome(
        folder, n_genes=4, intron=1500, spread=1.5
    )  # about human introns' median and mean
    annotate(exome)
    cost = annotate(exome, spliceai_network={})
    rows = pd.read_parquet(folder / "results/annotations").dropna(subset="SpliceAI_delta_score")
    ours, theirs, origin = cost.seconds / len(rows), RECORDED_SECONDS, "recorded"
    if peer:
        lines = ["#NAME\tCHROM\tSTRAND\tTX_START\tTX_END\tEXON_START\tEXON_END"]
        for gene, contig, starts in exome.genes():
            edges = ["".join(f"{edge}," for edge in own) for own in (starts, starts + EXON)]
            lines.append(
                "\t".join(map(str, [gene, contig, "+", starts[0], starts[-1] + EXON, *edges]))
            )
        (folder / "genes.tsv").write_text("\n".join(lines) + "\n")
        files = [
            "-I",
            folder / "in.vcf",
            "-O",
            folder / "out.vcf",
            "-R",
            folder / "genome.fa",
            "-A",
            folder / "genes.tsv",
        ]
        seconds = []
        for n in VARIANTS_FOR_PEER:
            some = rows.nlargest(n, "SpliceAI_delta_score")
            write_sites(folder / "in.vcf", some)
            seconds.append(run_program([peer, *files], folder / "peer.log").seconds)
        theirs, origin = np.diff(seconds)[0] / np.diff(VARIANTS_FOR_PEER)[0], "measured"
        printed = pd.read_csv(folder / "out.vcf", sep="\t", comment="#", header=None, index_col=2)[
            7
        ].sort_index()
        largest = printed.str.split("|", expand=True)[[2, 3, 4, 5]].astype(float).max(axis=1)
        print(
            f"Largest difference from its two decimals: {np.abs(largest - some['SpliceAI_delta_score'].array).max():.4f}"
        )
    print(
        f"SpliceAI, {len(rows):,} variants: {ours:.3f} CPU s each and {cost.peak_gb:.2f} GB. Illumina's, "
        f"{origin}: {theirs:.2f} s. Ratio {theirs / ours:.1f}x (target 10x)."
    )


def joins(folder: Path, sources: list[str], n_variants: int) -> None:
    # Short introns keep the files of all SNVs small, yet put every exon in blocks of its own.
    exome = Exome(folder, -(-n_variants // VARIANTS_PER_GENE), intron=1000, spread=0.1)
    print(
        f"| Source, {len(exome.variants):,} variants | File, GB | Matched | CPU s | Peak GB |\n|---|--:|--:|--:|--:|"
    )
    cost = annotate(exome)
    print(f"| built-in consequences | | | {cost.seconds:.1f} | {cost.peak_gb:.2f} |", flush=True)
    for source in sources:
        path = folder / getattr(exome, source)()
        cost = annotate(exome, **{source: path.name})
        size = sum(file.stat().st_size for file in [path, *path.glob("*")]) / 1e9
        coverage = pd.read_csv(folder / "results/qc/annotation_coverage.tsv", sep="\t").iloc[-1]
        share = coverage["matched"] / coverage["eligible"]
        print(
            f"| {source} | {size:.1f} | {share:.0%} | {cost.seconds:.1f} | {cost.peak_gb:.2f} |",
            flush=True,
        )
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["spliceai_network", *SOURCES])
    parser.add_argument("--variants", type=int, default=1_000_000, help="for the joins")
    parser.add_argument("--peer", metavar="PROGRAM", help="Illumina's spliceai, with TensorFlow")
    arguments = parser.parse_args()
    chosen = arguments.only or ["spliceai_network", *SOURCES]
    with tempfile.TemporaryDirectory() as scratch:
        if "spliceai_network" in chosen:
            spliceai(Path(scratch, "spliceai"), arguments.peer)
        if lookups := [source for source in SOURCES if source in chosen]:
            joins(Path(scratch, "joins"), lookups, arguments.variants)

"""Each annotation source, on invented exomes with files in their makers' layouts."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).parents[2] / "tests"))

import networks
from exome import GNOMAD_PER_EXON, Exome
from interfaces import Timing, jobs_of, run_until
from measure import cpu_seconds
from rvflow.annotate.blocks import annotate_block
from rvflow.annotate.build import join_annotations
from rvflow.annotate.networks import deepripe_tracks
from rvflow.annotate.pairs import load_genome, pairs_from_gene_model
from rvflow.annotate.source import open_source
from rvflow.config.load import load_config
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import Annotation

FILES = {
    "cadd": "CADD",
    "spliceai": "SpliceAI's files",
    "alphamissense": "AlphaMissense",
    "primateai": "PrimateAI, without an index",
    "absplice": "AbSplice",
    "vep_output": "VEP's output, 6 transcripts",
    "tables": "A user's table of 30 scores",
    "gnomad": "gnomAD, as dense as release 2.1.1",
}
NETWORKS = {
    "spliceai_network": "SpliceAI's networks",
    "deepripe": "DeepRiPe, random weights",
    "deepsea": "DeepSEA, random weights",
}
LAST = ["annotate_variants"]


def exome_of(folder: Path, n_genes: int, n_exons: int = 10) -> Exome:
    """Short introns keep the files of all SNVs small, yet put every exon in blocks of its own."""
    exome = Exome(folder / f"{n_genes}x{n_exons}", n_genes, 1000, 0.1, n_exons, seed=71)
    run_until(exome.config(), LAST)
    return exome


def size_of(exome: Exome) -> str:
    n_genes = len(list(exome.genes()))
    return f"{len(exome.variants):,} variants in {n_genes:,} gene{'s' * (n_genes > 1)}"


def network_settings(exome: Exome, key: str) -> dict[str, object]:
    weights = exome.folder.parent / key
    if key == "deepripe" and not weights.exists():
        shapes = {
            deepripe_tracks.file_name(model): (
                deepripe_tracks.input_length(model),
                len(deepripe_tracks.PROTEINS[model]),
            )
            for model, _ in deepripe_tracks.PAPERS_TRACKS
        }
        networks.write_deepripe(weights, shapes)
    if key == "deepsea":
        torch.save(networks.plain_deepsea().state_dict(), weights)
        return {"weights": str(weights), "fit_variants": 10}
    return {"weights": str(weights)} if key == "deepripe" else {}


def forget(exome: Exome) -> None:
    """The values that earlier runs have cached."""
    shutil.rmtree(exome.folder / "results" / "annotation_work" / "cache", ignore_errors=True)


def in_python(config: Path, with_genes: bool) -> None:
    settings = load_config(config)
    plan, results = Plan(settings)[Annotation], settings.output
    scratch, pairs, reference = (
        results / "python",
        results / Annotation.PAIRS,
        results / "reference",
    )
    if with_genes:
        inputs = settings.genotypes.store, reference, settings.reference.genes
        pairs_from_gene_model(*inputs, 300, scratch / "pairs", scratch / "genes.parquet")
    block = scratch / "block.parquet"
    for name, planned in plan.sources.items():
        fitted = {"components": results / Annotation.COMPONENTS} if name == "deepsea" else {}
        source = open_source(name, load_genome(reference, pairs), planned.arguments | fitted)
        annotate_block(source, pairs, (1, 1), scratch / "cache", [], block)
    sources = [source | {"blocks": [block]} for source in plan.joined()]
    outputs = scratch / "annotations", scratch / "coverage.tsv"
    join_annotations(pairs, sources, settings.annotations.tables, *outputs)
    shutil.rmtree(scratch)


def timed(feature: str, exome: Exome, **source: object) -> Timing:
    """A source's jobs and the writing of the annotation table. Nothing here is compiled."""
    config, started = exome.config(**source), time.time()
    rules = LAST if source else ["assign_genes"]
    forget(exome)
    whole = run_until(config, LAST, "--cores", 1, "--forcerun", *rules)
    jobs = jobs_of(exome.folder / "results", started)
    python, _ = cpu_seconds(lambda: in_python(config, not source))
    figures = python, jobs["seconds"].sum(), whole.seconds, jobs["peak_mb"].max() / 1000
    return Timing(feature, size_of(exome), *figures)


def interfaces(folder: Path) -> Iterator[Timing]:
    small, large = exome_of(folder, 12), exome_of(folder, 560)
    for exome in (small, large, giant := exome_of(folder, 1, n_exons=560)):
        yield timed("Built-in consequences", exome)
    for key, feature in FILES.items():
        yield timed(
            feature,
            small,
            **{key: small.primateai(0) if key == "primateai" else getattr(small, key)()},
        )
        if key == "gnomad":  # its lines have 22 kB
            large = exome_of(folder, 140)
        yield timed(feature, large, **{key: getattr(large, key)()})
    yield timed("gnomAD, three times as dense", large, gnomad=large.gnomad(3 * GNOMAD_PER_EXON))
    files = {key: getattr(giant, key)() for key in ("cadd", "absplice", "vep_output")}
    for key, name in files.items():
        yield timed(FILES[key], giant, **{key: name})
    tiny, gene = exome_of(folder, 1, n_exons=1), exome_of(folder, 1)
    for key, feature in NETWORKS.items():
        for exome in (tiny, small if key == "deepripe" else gene):
            yield timed(feature, exome, **{key: network_settings(exome, key)})

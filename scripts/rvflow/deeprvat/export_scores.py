"""Exporting gene impairment scores as a table, or as BGEN for programs that test dosages."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from rvflow.deeprvat.bgen_writer import PseudoVariant, write_bgen
from rvflow.deeprvat.folds import cohort_tag
from rvflow.formats.genomes.contigs import chromosome_number
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import STORE, read_json, write_json
from rvflow.runtime.lineage import Lineage
from rvflow.runtime.progress import progress
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.scores import load_scores, scored_store

log = logging.getLogger(__name__)
# REGENIE takes less exact shortcuts when most dosages are exactly 0, so non-carriers sit above it.
MARGIN = 0.05


def latest_blocks(folder: Path) -> list[Path]:
    """Return the score files of the newest run, one for each gene block.

    The folder may also hold those of a run that was split otherwise.
    """
    found = [path for path in folder.iterdir() if re.fullmatch(r"\d+-of-\d+\.h5", path.name)]
    newest = max(found, key=lambda path: path.stat().st_mtime, default=None)
    n_blocks = int(newest.stem.partition("-of-")[2]) if newest else 1
    blocks = [folder / f"{number}-of-{n_blocks}.h5" for number in range(1, n_blocks + 1)]
    for path in (path for path in blocks if not path.exists()):
        raise InputError(f"{path} does not exist. Make it first: rvflow run CONFIG scores")
    return blocks


def current_blocks(results: Path, folder: Path, record: Path) -> list[Path]:
    """Return the score files in a set's `folder`, if their rows are the people of today's store.

    `results` is the output folder, and `record` is the set's record of its run, if it has one.
    """
    blocks = latest_blocks(folder)
    Lineage(results).check_belongs(*(str(path.relative_to(results)) for path in blocks))
    # A copy of the results may lack their records.
    with Store(results / STORE) as store:
        shape = [store.n_samples, store.n_variants]
        tag = cohort_tag(store.samples, store.n_variants)
    is_of_this_shape = not record.exists() or read_json(record).get("store_shape", shape) == shape
    for path in blocks:
        if not (scored == tag if (scored := scored_store(path)) else is_of_this_shape):
            raise InputError(
                f"{path} was made from another genotype store than {results / STORE}. Update it: "
                "rvflow run CONFIG scores"
            )
    return blocks


def export_scores(blocks: Sequence[Path], store: Path, output: TextIO) -> None:
    """Write a row for each gene and carrier, with their score and that of everyone else."""
    with Store(store) as opened:
        samples = opened.samples
    print("gene_id", "sample", "score", "score_of_others", sep="\t", file=output)
    for gene in (gene for path in blocks for gene in load_scores(path)):
        rows = {
            "gene": gene.gene_id,
            "sample": samples[gene.samples],
            "score": gene.baseline + gene.values,
        }
        table = pd.DataFrame(rows).assign(others=gene.baseline)
        table.to_csv(output, sep="\t", header=False, index=False, float_format="%.7g")


def _known_to_regenie(contig: str) -> str:
    """Return a contig name that REGENIE accepts. It aborts on any other, such as MT."""
    return (
        contig
        if re.fullmatch(r"(chr)?([1-9]|1\d|2[0-2]|X|Y)", contig)
        else str(chromosome_number(contig))
    )


def export_bgen(
    blocks: Sequence[Path],
    store: Path,
    gene_table: Path,
    bgen: Path,
    scale_json: Path,
) -> None:
    """Write each gene's scores as a BGEN variant, and the scale that turns dosages into scores.

    `blocks` are the score files. All genes get one scale, which puts every score between 0 and 1.
    """
    extremes = [
        (gene.values.min(initial=0), gene.values.max(initial=1), gene.baseline)
        for path in blocks
        for gene in load_scores(path)
    ]
    lows, highs, baselines = zip(*extremes or [(0, 1, 0)], strict=True)
    low = float(min(lows)) - MARGIN
    span = float(max(highs)) - low
    if baseline := baselines[0]:
        low, span = -baseline, 1.0  # the original scores lie in [0, 1], and are written as they are
    genes = load_frame(gene_table, "gene table").set_index("gene_id")
    with Store(store) as opened:
        samples = opened.samples.tolist()

    def pseudo_variants(path: Path) -> Iterator[PseudoVariant]:
        for gene in load_scores(path):
            chrom, pos = (genes.at[gene.gene_id, key] for key in ("chrom", "pos"))
            scaled = np.clip((np.append(0.0, gene.values) - low) / span, 0, 1)
            yield PseudoVariant(
                gene.gene_id,
                _known_to_regenie(chrom),
                int(pos),
                scaled[0],
                gene.samples,
                scaled[1:],
            )

    by_block = map(pseudo_variants, progress(blocks, "blocks of genes"))
    write_bgen(bgen, samples, chain.from_iterable(by_block))
    write_json(scale_json, {"score_at_dosage_0": low + baseline, "score_per_dosage": span / 2})
    log.info(
        f"{len(extremes):,} genes; score = {low + baseline:.6g} + {span / 2:.6g} x the first allele's dosage"
    )

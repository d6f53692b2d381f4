"""Gene impairment scores as BGEN, for programs that test dosages."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rvflow.files import write_json
from rvflow.formats.bgen import PseudoVariant, write_bgen
from rvflow.progress import progress
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.scores import GeneScores, load_scores

log = logging.getLogger(__name__)
# REGENIE takes less exact shortcuts when most dosages are exactly 0, so non-carriers sit above it.
MARGIN = 0.05


def export_bgen(
    blocks: Sequence[Path], store: Path, gene_table: Path, bgen: Path, scale_json: Path
) -> None:
    def all_scores() -> Iterator[GeneScores]:
        for path in blocks:
            yield from load_scores(path)

    extremes = [(gene.values.min(initial=0), gene.values.max(initial=1)) for gene in all_scores()]
    low = float(min((low for low, _ in extremes), default=0)) - MARGIN
    span = float(max((high for _, high in extremes), default=1)) - low
    genes = load_frame(gene_table, "gene table").set_index("gene_id")
    with Store(store) as opened:
        samples = opened.samples.tolist()

    def pseudo_variants() -> Iterator[PseudoVariant]:
        for gene in progress(all_scores(), "genes", len(extremes)):
            scores = np.zeros(len(samples))
            scores[gene.samples] = gene.values
            place = genes.loc[gene.gene_id]
            yield PseudoVariant(
                gene.gene_id, place["chrom"], int(place["pos"]), (scores - low) / span
            )

    write_bgen(bgen, samples, pseudo_variants())
    write_json(scale_json, {"score_at_dosage_0": low, "score_per_dosage": span / 2})
    log.info(
        f"{len(extremes):,} genes; score = {low:.6g} + {span / 2:.6g} x the first allele's dosage"
    )

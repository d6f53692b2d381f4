"""Cuts out the sequence around a variant, for networks whose inputs have one length."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from rvflow.annotate.source import Genome
from rvflow.annotate.transcript import reverse_complement


def windows_of(
    genome: Genome, rows: pd.DataFrame, at: int, size: int
) -> tuple[list[str], list[str]]:
    """Return each row's sequence of `size` bases with REF, and the same with ALT.

    The allele starts at index `at`, and an indel moves only the right flank. A row whose `strand`
    is "-" gets the reverse complements.
    """
    refs, alts = [], []
    for row in rows.itertuples():
        bases = genome.reference.padded(genome.contig(row.chrom), row.pos - at, size + len(row.ref))
        oriented = reverse_complement if row.strand == "-" else str
        refs.append(oriented(bases[:size]))
        alts.append(oriented((bases[:at] + row.alt + bases[at + len(row.ref) :])[:size]))
    return refs, alts


def differences(
    predict: Callable[[Sequence[str]], np.ndarray], refs: list[str], alts: list[str]
) -> np.ndarray:
    """Return ALT's predictions minus REF's, as variants x tracks.

    Each distinct window is predicted once, and an ALT follows its REF so that they can share work.
    """
    numbers, distinct = pd.factorize(np.array([refs, alts], object).T.ravel())
    predictions = predict(distinct.tolist())
    return predictions[numbers[1::2]] - predictions[numbers[::2]]

"""Writing values from 0 to 1 as BGEN pseudo-variants, with the `.sample` and `.bgi` files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bgen import BgenWriter

from rvflow.formats.tables.id_lists import check_no_spaces
from rvflow.runtime.files import atomic

BITS = 16
ALLELES = ["A", "C"]


class PseudoVariant(NamedTuple):
    """A value for every person, such as a gene's score, which is written as one variant."""

    name: str
    chrom: str
    pos: int
    usual: float  # the value of all but the `samples`
    samples: np.ndarray  # sample numbers
    values: np.ndarray  # one for each of the `samples`


def write_bgen(path: Path, samples: Sequence[str], variants: Iterable[PseudoVariant]) -> None:
    """Write each value s as the probabilities (s, 0, 1 - s): the first allele's dosage is 2s."""
    check_no_spaces(samples, "set `export_bgen: false` in the phenotype set")
    with atomic(path) as draft:
        lines = ["ID_1 ID_2 missing", "0 0 0", *(f"{name} {name} 0" for name in samples)]
        draft.with_suffix(".sample").write_text("\n".join(lines) + "\n", encoding="utf-8")
        _encode(draft, samples, variants)


def _encode(path: Path, names: Sequence[str], variants: Iterable[PseudoVariant]) -> None:
    probabilities, filled = np.zeros((len(names), 3)), None
    with BgenWriter(path, len(names), samples=list(names)) as writer:
        for name, chrom, pos, usual, samples, values in variants:
            if usual != filled:
                probabilities[:, 0], probabilities[:, 2], filled = usual, 1 - usual, usual
            probabilities[samples, 0], probabilities[samples, 2] = values, 1 - values
            writer.add_variant(name, name, chrom, pos, ALLELES, probabilities, bit_depth=BITS)
            probabilities[samples, 0], probabilities[samples, 2] = usual, 1 - usual

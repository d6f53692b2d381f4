"""Values in [0, 1] as BGEN pseudo-variants, with the `.sample` and `.bgi` files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bgen import BgenWriter

from rvflow.files import atomic
from rvflow.formats.id_lists import check_no_spaces

BITS = 16
ALLELES = ["A", "C"]


class PseudoVariant(NamedTuple):
    name: str
    chrom: str
    pos: int
    values: np.ndarray  # one for each sample


def write_bgen(path: Path, samples: Sequence[str], variants: Iterable[PseudoVariant]) -> None:
    """A value s becomes the probabilities (s, 0, 1 - s), a dosage of 2s for the first allele."""
    check_no_spaces(samples, "set `export_bgen: false` in the phenotype set")
    probabilities = np.zeros((len(samples), 3))
    with atomic(path) as draft:
        lines = ["ID_1 ID_2 missing", "0 0 0", *(f"{name} {name} 0" for name in samples)]
        draft.with_suffix(".sample").write_text("\n".join(lines) + "\n", encoding="utf-8")
        with BgenWriter(draft, len(samples), samples=list(samples)) as writer:
            for name, chrom, pos, values in variants:
                probabilities[:, 0], probabilities[:, 2] = values, 1 - values
                writer.add_variant(name, name, chrom, pos, ALLELES, probabilities, bit_depth=BITS)

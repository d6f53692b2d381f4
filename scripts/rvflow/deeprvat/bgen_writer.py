"""Values in [0, 1] as BGEN pseudo-variants, with the `.sample` and `.bgi` files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bgen import BgenReader, BgenWriter

from rvflow.formats.tables.id_lists import check_no_spaces
from rvflow.runtime.files import atomic, scratch_for
from rvflow.runtime.parallel import in_parallel
from rvflow.runtime.progress import progress

BITS = 16
ALLELES = ["A", "C"]


class PseudoVariant(NamedTuple):
    name: str
    chrom: str
    pos: int
    usual: float  # the value of all but the `samples`
    samples: np.ndarray
    values: np.ndarray


def write_bgen(
    path: Path,
    samples: Sequence[str],
    parts: Sequence[Iterable[PseudoVariant]],
    n_workers: int = 1,
) -> None:
    """A value s becomes the probabilities (s, 0, 1 - s), a dosage of 2s for the first allele.

    Each part is encoded on its own, and then copied into the file as it is.
    """
    check_no_spaces(samples, "set `export_bgen: false` in the phenotype set")
    with atomic(path) as draft, scratch_for(draft) as scratch:
        lines = ["ID_1 ID_2 missing", "0 0 0", *(f"{name} {name} 0" for name in samples)]
        draft.with_suffix(".sample").write_text("\n".join(lines) + "\n", encoding="utf-8")

        def encode(number: int) -> Path:
            _encode(own := scratch / f"{number}.bgen", len(samples), parts[number])
            return own

        encoded = in_parallel(encode, range(len(parts)), n_workers)
        with BgenWriter(draft, len(samples), samples=list(samples)) as writer:
            for own in progress(encoded, "blocks of genes", len(parts)):
                with BgenReader(own, delay_parsing=True) as reader:
                    for variant in reader:
                        writer.add_variant_direct(variant)


def _encode(path: Path, n_samples: int, variants: Iterable[PseudoVariant]) -> None:
    probabilities, filled = np.zeros((n_samples, 3)), None
    with BgenWriter(path, n_samples) as writer:
        for name, chrom, pos, usual, samples, values in variants:
            if usual != filled:
                probabilities[:, 0], probabilities[:, 2], filled = usual, 1 - usual, usual
            probabilities[samples, 0], probabilities[samples, 2] = values, 1 - values
            writer.add_variant(name, name, chrom, pos, ALLELES, probabilities, bit_depth=BITS)
            probabilities[samples, 0], probabilities[samples, 2] = usual, 1 - usual

"""Hard calls as PLINK 2 files, for other programs to read."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pgenlib import PgenWriter

NO_CALL = -9


def write_pgen(
    stem: Path, samples: Sequence[str], sites: pd.DataFrame, counts: Iterable[np.ndarray]
) -> None:
    """`sites` has a chromosome, a position and a name. `counts` gives some of their rows at a time."""
    people = {"#FID": samples, "IID": samples, "SEX": "NA"}
    write_plain(Path(f"{stem}.psam"), pd.DataFrame(people))
    named = sites.set_axis(["#CHROM", "POS", "ID"], axis=1)
    write_plain(Path(f"{stem}.pvar"), named.assign(REF="A", ALT="C"))
    with PgenWriter(bytes(Path(f"{stem}.pgen")), len(samples), len(sites), False) as writer:
        for some in counts:
            writer.append_biallelic_batch(np.ascontiguousarray(some, np.int8))


def write_plain(path: Path, table: pd.DataFrame, header: bool = True) -> None:
    """Without quoting, which PLINK and REGENIE would take as part of a name."""
    cells = (pa.array(table[name], from_pandas=True).cast(pa.string()) for name in table)
    lines = pc.binary_join_element_wise(*(own.fill_null("NA") for own in cells), "\t").to_pylist()
    path.write_text("\n".join(["\t".join(table)] * header + lines) + "\n", encoding="utf-8")

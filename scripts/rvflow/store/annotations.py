"""The annotation folder: a Parquet file per contig, with each gene's rows together."""

from pathlib import Path
from urllib.parse import quote

import pandas as pd

from rvflow.formats.columns import IDENTIFIERS
from rvflow.runtime.checksums import read_record
from rvflow.store.frames import frame_columns, load_frame, save_frame

KIND = "annotation table"


def contig_file(folder: Path, contig: str) -> Path:
    """Return the path of a contig's file, whatever characters its name has."""
    return folder / f"{quote(contig, safe='')}.parquet"


def save_annotations(folder: Path, contig: str, rows: pd.DataFrame) -> None:
    """Write a contig's annotations, with a row for each pair of a gene and a variant."""
    save_frame(contig_file(folder, contig), KIND, rows)


def annotation_files(folder: Path) -> list[Path]:
    """Return the contigs' files, without any that a user has put beside them."""
    files = sorted(folder.glob("*.parquet"))
    if record := read_record(Path(folder.name), folder.parent):
        return [path for path in files if f"{folder.name}/{path.name}" in record.files]
    return files


def annotation_names(folder: Path) -> list[str]:
    """Return the annotation columns, without those that identify a gene or a variant."""
    columns = frame_columns(annotation_files(folder)[0], KIND)
    return [name for name in columns if name not in IDENTIFIERS]


def load_annotations(folder: Path, genes: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Read `gene_id` and `columns` for the variants of `genes`, which lie on one contig."""
    path = contig_file(folder, genes["chrom"].iloc[0])
    wanted = list(dict.fromkeys(["gene_id", *columns]))
    return load_frame(path, KIND, wanted, [("gene_id", "in", genes["gene_id"].tolist())])

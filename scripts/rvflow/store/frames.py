"""Tables that pass between stages, kept as Parquet."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rvflow.errors import InputError
from rvflow.files import atomic, reading
from rvflow.store.versions import check_stamp, stamp

ROWS_PER_GROUP = 50_000


def save_frame(path: Path, kind: str, frame: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(stamp(kind))
    with atomic(path) as draft:
        pq.write_table(table, draft, row_group_size=ROWS_PER_GROUP, write_page_checksum=True)


def frame_columns(path: Path, kind: str) -> list[str]:
    try:
        with reading(path):
            schema = pq.read_schema(path)
    except pa.ArrowInvalid:
        raise InputError(f"{path} is damaged. Delete it and run again.") from None
    metadata = schema.metadata or {}
    check_stamp(path, {key.decode(): text.decode() for key, text in metadata.items()}, kind)
    return schema.names


def load_frame(
    path: Path, kind: str, columns: list[str] | None = None, filters: Any = None
) -> pd.DataFrame:
    frame_columns(path, kind)
    with reading(path):
        table = pq.read_table(
            path, columns=columns, filters=filters, page_checksum_verification=True
        )
    return table.to_pandas()

"""Tables that pass between stages, kept as Parquet."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic, reading
from rvflow.store.versions import check_stamp, stamp

ROWS_PER_GROUP = 50_000


def save_frame(path: Path, kind: str, frame: pd.DataFrame) -> None:
    """Write a table without its index, stamped with its kind and format version."""
    with saving_frames(path, kind) as save:
        save(frame)


@contextmanager
def saving_frames(path: Path, kind: str) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends rows to a new table. It must be called at least once.

    The file's row groups do not depend on how many rows each call brings.
    """
    with atomic(path) as draft, ExitStack() as closing:
        writer: Any = None
        waiting: Any = None

        def save(frame: pd.DataFrame) -> None:
            nonlocal writer, waiting
            table = pa.Table.from_pandas(frame, preserve_index=False)
            table = table.replace_schema_metadata(stamp(kind))
            writer = writer or closing.enter_context(
                pq.ParquetWriter(draft, table.schema, write_page_checksum=True)
            )
            waiting = pa.concat_tables([waiting, table]) if waiting else table
            while len(waiting) > ROWS_PER_GROUP:
                writer.write_table(waiting[:ROWS_PER_GROUP])
                waiting = waiting[ROWS_PER_GROUP:]

        yield save
        writer.write_table(waiting)


def frame_columns(path: Path, kind: str) -> list[str]:
    """Return a table's column names, after checking its kind and format version."""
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
    """Read a table of this kind. `filters` chooses rows, as in `pyarrow.parquet.read_table`."""
    frame_columns(path, kind)
    with reading(path):
        table = pq.read_table(
            path, columns=columns, filters=filters, page_checksum_verification=True
        )
    return table.to_pandas()

"""The table of what a run left out, and the last lines that it prints."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rvflow.runtime.left_out.records import account_of

TABLE = Path("left_out.tsv")  # in the output folder
COLUMNS = ["set", "source", "unit", "number", "reason"]


def _is_users_file() -> bool:
    """Tell whether something other than an earlier account has the table's name."""
    try:
        with TABLE.open("rb") as file:
            return file.readline() != "\t".join(COLUMNS).encode() + b"\n"
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def remove_table() -> None:
    """Remove the table as a run starts, so that a failed run leaves no outdated account."""
    if not _is_users_file():
        TABLE.unlink(missing_ok=True)


def write_account(results: Iterable[Path]) -> Iterator[str]:
    """Write the table for a finished run's files, and yield the lines to print."""
    import pandas as pd  # only now, as every job parses the Snakefile that imports this

    from rvflow.formats.tables.result_tables import write_table

    account = account_of(results)
    yield from list(account.lines()) or ["Nothing was left out."]
    yield from (f"warning: {text}" for text in account.warnings())
    if _is_users_file():
        yield f"warning: {TABLE.absolute()} is not rvflow's, so it stays and no table is written."
        return
    rows = [(name, *entry) for name, entries in account.by_set.items() for entry in entries]
    write_table(TABLE, pd.DataFrame(rows, columns=COLUMNS))
    yield f"The whole account is in {TABLE.absolute()}"

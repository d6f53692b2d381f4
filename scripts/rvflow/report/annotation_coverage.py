"""Each annotation source's coverage, for the run record."""

from pathlib import Path
from typing import Any

from rvflow.formats.tables.result_tables import read_table


def coverage_and_warnings(path: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """Read the coverage table, and return a record for each source and the sources' warnings."""
    table = read_table(path, ["source", "columns", "warning"])
    warnings = [warning for warning in table.pop("warning") if warning]
    return table.to_dict("records"), warnings

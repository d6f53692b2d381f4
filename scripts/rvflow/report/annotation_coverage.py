"""Each annotation source's coverage, for the run record and annotation_coverage.html."""

from pathlib import Path
from typing import Any

import pandas as pd


def coverage_and_warnings(path: Path) -> tuple[list[dict[str, Any]], list[str]]:
    table = pd.read_csv(path, sep="\t", keep_default_na=False)
    warnings = [warning for warning in table.pop("warning") if warning]
    return table.to_dict("records"), warnings

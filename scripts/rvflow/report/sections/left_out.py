"""What the inputs have and this set's analysis lacks."""

import pandas as pd

from rvflow.report.elements import Run, Section, Table, Text
from rvflow.runtime.left_out.account import ALL_SETS, amount, condensed

PLACE = 85
TITLE = "What was left out"


def section(run: Run) -> Section:
    """Return the account of what was left out: for all sets, and then for this one."""
    rows = [
        (amount(number, unit), source, reason)
        for name in (ALL_SETS, run.name)
        for source, unit, number, reason in condensed(run.left_out.by_set.get(name, []))
    ]
    table = Table(
        pd.DataFrame(rows, columns=["Left out", "Of", "Because"]),
        "A variant or a person counts under the first reason that applies. Calls are counted before "
        "any variant or person is removed. left_out.tsv gives each file and trait its own row.",
    )
    return Section(TITLE, [table if rows else Text("Nothing.")], list(run.left_out.warnings()))

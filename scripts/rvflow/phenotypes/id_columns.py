"""Finding the column of a table of people that holds their IDs."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text
from rvflow.formats.tables.sample_ids import FAMILY_NAMES, ID_NAMES, count_shared
from rvflow.runtime.errors import InputError

# What pandas, R and readr call a column that came without a name.
UNNAMED = re.compile(
    r"|Unnamed: ?\d+(\.\d+)?|__index_level_\d+__|level_\d+|index|X(\.\d+)?|V1|\.\.\.\d+|row\.names|rowname"
)
MOST_LEADING_COLUMNS = 4


def is_unnamed(column: str) -> bool:
    """Tell whether a program, and not a person, gave the column its name."""
    return UNNAMED.fullmatch(column) is not None


def find_id_column(
    table: Table, samples: pd.Index, declared: str | None, used: Collection[str]
) -> str:
    """Return the column with an ID's name, or else the first that does not hold row numbers.

    `declared` is the config's `id_column`, and `used` are the columns that are read as something
    else. A table that leaves the choice in doubt is refused.
    """
    if named := table.find(declared or "", *ID_NAMES):
        return named
    remedy = "name it in the config with `phenotypes: {id_column: NAME}`"
    in_order = dict.fromkeys([*table.index_columns, *table.columns])
    leading = [name for name in in_order if name != table.find(*FAMILY_NAMES)] or [*in_order]
    leading = leading[:MOST_LEADING_COLUMNS]
    if declared or leading[0] in used:
        raise InputError(
            f"{table.path} has no sample ID column '{declared or 'sample'}'. Add one, or {remedy}."
        )
    cells = table.read(leading).apply(as_text)
    for place, column in enumerate(leading):
        if column in used:
            break
        if not cells[column].str.fullmatch(r"0|[1-9]\d{0,14}").all():
            return column
        numbers = cells[column].to_numpy(np.int64)
        counts_rows = len(numbers) and numbers[0] <= 1 and (np.diff(numbers) == 1).all()
        # Row numbers have gaps after a filter, and any order after a sort.
        if is_unnamed(column) and (numbers <= len(numbers)).any():
            continue
        rivals = [
            name
            for name in leading[place + 1 :]
            if name not in used and cells[name].is_unique and count_shared(cells[name], samples)
        ]
        if not rivals or not (counts_rows or is_unnamed(column)):
            return column
        if count_shared(cells[column], samples):
            raise InputError(
                f"{table.path}: the sample IDs could be in column '{column}', which looks like row "
                f"numbers, or in '{rivals[0]}'. Call the right one `sample`, or {remedy}."
            )
    raise InputError(
        f"{table.path} starts with a column that looks like row numbers, and has no column of "
        f"sample IDs after it. Call the column of IDs `sample`, or {remedy}."
    )

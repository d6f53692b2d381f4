"""Elements as HTML, and their figures as files."""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from rvflow.report.elements import Choice, Element, Plot, Table
from rvflow.report.labels import corrected_over, counted, method_colour, method_label
from rvflow.runtime.files import atomic

LONGEST_STEM = 60  # letters, of up to 4 bytes each


def plots_in(elements: Iterable[Element]) -> Iterator[Plot]:
    """Yield every plot among these elements, including those inside tabs."""
    for element in elements:
        if isinstance(element, Plot):
            yield element
        elif isinstance(element, Choice):
            yield from plots_in(inner for option in element.options.values() for inner in option)


def save_figures(folder: Path, plots: Iterable[Plot]) -> dict[Plot, str]:
    """Write each plot as SVG, and return its file name.

    The names are safe in a shell, and unique whatever the letter case.
    """
    names: dict[Plot, str] = {}
    taken = set()
    with atomic(folder) as draft:
        draft.mkdir()
        for plot in plots:
            stem = re.sub(r"[\W_]+", "_", plot.name).strip("_")[:LONGEST_STEM] or "figure"
            name, number = stem, 1
            while name.lower() in taken:
                name = f"{stem}-{(number := number + 1)}"
            taken.add(name.lower())
            names[plot] = f"{name}.svg"
            (draft / names[plot]).write_text(plot.svg, encoding="utf-8")
    return names


def _columns(table: Table) -> list[dict[str, Any]]:
    columns = []
    for name, values in table.rows.items():
        if pd.api.types.is_bool_dtype(values):
            values = values.map({True: "yes", False: "no"})
        is_text = not pd.api.types.is_numeric_dtype(values)
        usual = "{}" if is_text else "{:,}" if pd.api.types.is_integer_dtype(values) else "{:.3g}"
        pattern = table.formats.get(name, usual)
        cells = ["" if pd.isna(value) else pattern.format(value) for value in values]
        columns.append({"name": name, "is_text": is_text, "cells": cells})
    return columns


def packed(text: str) -> str:
    """Compress text into the form that the page's `unpack` reads."""
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _data_url(plot: Plot) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plot.svg.encode()).decode()


def render(template: str, **values: Any) -> str:
    """Fill in one of this folder's Jinja templates, escaping all values."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "counted": counted,
        "corrected_over": corrected_over,
        "count": "{:,}".format,
        "label": method_label,
        "colour": method_colour,
        "kind": lambda element: type(element).__name__,
        "columns": _columns,
        "data_url": _data_url,
        "packed": packed,
    }
    return environment.get_template(template).render(**values)

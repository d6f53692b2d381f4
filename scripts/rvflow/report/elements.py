"""The elements that a section of the report is made of. All text is plain: the page escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rvflow.runtime.left_out.account import Account


@dataclass(frozen=True)
class Run:
    """The settings and results of one phenotype set, from which its report is made."""

    name: str  # of the phenotype set
    record: Mapping[str, Any]  # run.json
    files: Mapping[str, Any]  # the named inputs of the rule `write_report`
    results: pd.DataFrame  # a row per trait, gene and method
    left_out: Account = field(default_factory=lambda: Account.of({}))

    @property
    def settings(self) -> Mapping[str, Any]:
        """The set's section of the config, with all defaults."""
        return self.record["settings"]["phenotype_sets"][self.name]

    def path(self, key: str) -> Path | None:
        """Return the path of a named input, or None if the config does not call for it."""
        return Path(self.files[key]) if self.files.get(key) else None


@dataclass(frozen=True)
class Heading:
    """A heading inside a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table. Whole numbers get separators, others three digits, and unknown values no text."""

    rows: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)  # by column, such as "{:+.1%}"


@dataclass(frozen=True)
class Plot:
    """A figure from `figures.plot`. It is shown on the page, and saved under a safe form of `name`."""

    name: str
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Choice:
    """Tabs, each with a label such as a trait's name. The reader sees one tab's elements at a time."""

    options: Mapping[str, Sequence[Element]]


Element = Heading | Text | Table | Plot | Choice


@dataclass(frozen=True)
class Section:
    """A titled part of the page, with what it adds to the warnings, methods and table of hits."""

    title: str
    elements: Sequence[Element] = ()  # without any, the section adds only what follows
    warnings: Sequence[str] = ()  # for the top of the page
    methods: Sequence[str] = ()  # sentences of the methods paragraph
    references: Mapping[str, str] = field(default_factory=dict)  # by how `methods` cites them
    # `trait`, `gene_id`, and further columns of text for the table of hits. One row per pair.
    hit_columns: pd.DataFrame | None = None

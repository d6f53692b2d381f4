"""The interface of an annotation source, and how a job opens one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from rvflow.formats.genomes.fasta import Reference

APPLIES = "__applies"


@dataclass(frozen=True)
class Genome:
    """The reference and the chosen transcripts, which every source is given."""

    reference: Reference
    transcripts: pd.DataFrame  # the gene model's `chosen`

    def contig(self, name: str) -> str:
        """Return the FASTA's spelling of a contig of the genotypes, or refuse one that it lacks."""
        return self.reference.contig(name, Path("The genotypes"))


class Source:
    """A source of annotations. It is made from a `Genome` and the keys of its config entry.

    `rows` are pairs of a variant and a gene, with the built-in columns and GENE_CONTEXT. A row's
    values must not depend on the other rows, because they are cached.
    """

    columns: Sequence[str]
    marks: Sequence[str] = ()  # further columns of `annotate`, which are only counted
    rows_per_chunk = 1_000_000  # each chunk is saved when done, and survives a failed job

    @property
    def rows_per_batch(self) -> int:
        """Roughly the most rows that `annotate` gets at once."""
        return self.rows_per_chunk

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        """Return which rows could have a value. Only those are annotated and count for coverage."""
        return pd.Series(True, rows.index)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the `columns` under the index of `rows`. Rows without a value may be left out."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise an InputError for what can be found wrong in a second."""


def open_source(module: str, genome: Genome, settings: Mapping[str, Any]) -> Source:
    """Make the source of a module in `annotate.sources`, from its config entry's `settings`."""
    return import_module(f"rvflow.annotate.sources.{module}").SOURCE(genome, **settings)


def read_arguments(text: str) -> dict[str, Any]:
    """Read a source's settings from the JSON that its rule passes, with paths as `Path`."""
    return json.loads(
        text, object_hook=lambda entry: Path(entry["__path"]) if "__path" in entry else entry
    )

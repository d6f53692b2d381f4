"""What the workflow asks of every annotation source."""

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
    reference: Reference
    transcripts: pd.DataFrame  # the gene model's `chosen`

    def contig(self, name: str) -> str:
        return self.reference.contig(name, Path("The genotypes"))


class Source:
    """Made from the genome and the keys of its config entry.

    `rows` are pairs of a variant and a gene, with the built-in columns and GENE_CONTEXT. A row's
    values must not depend on the other rows, because they are cached.
    """

    columns: Sequence[str]
    marks: Sequence[str] = ()  # further columns of `annotate`, which are only counted
    rows_per_chunk = 1_000_000  # each chunk is saved when done, and survives a failed job

    @property
    def rows_per_piece(self) -> int:
        """About the most that `annotate` gets at once."""
        return self.rows_per_chunk

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        """The rows that could have a value. Coverage is counted among them."""
        return pd.Series(True, rows.index)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`columns`, indexed like `rows`. Rows without a value may be left out."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise an InputError for what can be found wrong in a second."""


def open_source(module: str, genome: Genome, settings: Mapping[str, Any]) -> Source:
    return import_module(f"rvflow.annotate.sources.{module}").SOURCE(genome, **settings)


def read_arguments(text: str) -> dict[str, Any]:
    return json.loads(text, object_hook=lambda own: Path(own["__path"]) if "__path" in own else own)

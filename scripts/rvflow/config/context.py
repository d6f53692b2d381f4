"""The config's section on replication, known associations and gene lists."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rvflow.config.fields import InputPath, Names, Section, as_list
from rvflow.config.settings.context import ANY_STUDY


def _term(text: str) -> str:
    """EFO:0004611 and its URI become EFO_0004611, as the catalog's URIs end."""
    term = text.strip().rpartition("/")[2].replace(":", "_")
    if not re.fullmatch(r"[A-Za-z]+_[A-Za-z]*\d+", term):
        raise ValueError(f"'{text}' is no ontology term. Give its ID, such as EFO_0004611")
    return term


Terms = Annotated[
    list[Annotated[str, AfterValidator(_term)]], BeforeValidator(as_list), Field(min_length=1)
]


class Study(Section):
    table: InputPath | None = Field(None, description="Its results: a trait and a gene in each row")
    tables_by_trait: dict[str, InputPath] = Field(
        {}, description="Or a table for each trait, as Genebass's browser exports them"
    )
    traits: dict[str, Annotated[Names, Field(min_length=1)]] = Field(
        {}, description="By trait, its names or codes in the study; by default the same name"
    )
    max_p: float | None = Field(
        None, gt=0, le=1, description="The study's threshold, if the table lists more than its hits"
    )
    p_column: str | None = Field(
        None, description="The column of p-values; with `log` in its name, -log10 p"
    )
    trait_column: str | None = Field(
        None, description="By default trait, phenotype, phenocode or description"
    )
    gene_column: str | None = Field(
        None, description="By default gene_id, gene_symbol, gene or the like"
    )

    @property
    def files(self) -> list[Path]:
        return [self.table] if self.table else list(self.tables_by_trait.values())

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.table) == bool(self.tables_by_trait):
            raise ValueError("give exactly one of: table, tables_by_trait")
        if self.tables_by_trait and (self.traits or self.trait_column):
            raise ValueError("`traits` and `trait_column` go with `table`. Remove them")
        return self


class GwasCatalog(Section):
    table: InputPath = Field(description="All associations, with ontology annotations")
    traits: dict[str, Terms] = Field(
        min_length=1, description="By trait, its ontology terms, such as EFO_0004611"
    )
    max_p: float = Field(5e-8, gt=0, le=1, description="An association counts up to this p-value")


class Context(Section):
    studies: dict[str, Study] = Field({}, description="Other studies by name, to replicate in")
    gwas_catalog: GwasCatalog | None = Field(None, description="Mark each hit as known or new")
    gene_lists: dict[str, InputPath] = Field(
        {}, description="By name, a list of genes to test enrichment in, such as OMIM's genemap2"
    )
    compare_with: Names = Field([], description="Other phenotype sets to show side by side")

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if ANY_STUDY in self.studies:
            raise ValueError(f"'{ANY_STUDY}' stands for all studies together. Choose another name")
        return self

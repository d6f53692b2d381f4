"""The config's section on replication, known associations and gene lists."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rvflow.config.fields import InputPath, Names, Section, as_list
from rvflow.config.settings.context import ANY_STUDY


def _term(text: str) -> str:
    """Turn EFO:0004611 or its URI into EFO_0004611, which is how the catalog's URIs end."""
    term = text.strip().rpartition("/")[2].replace(":", "_")
    if not re.fullmatch(r"[A-Za-z]+_[A-Za-z]*\d+", term):
        raise ValueError(f"'{text}' is not an ontology term. Give its ID, such as EFO_0004611")
    return term


Terms = Annotated[
    list[Annotated[str, AfterValidator(_term)]], BeforeValidator(as_list), Field(min_length=1)
]


class Study(Section):
    """Each entry gives another study's gene-level results, as either `table` or `tables_by_trait`.
    A hit is replicated if that study found the same gene for the same trait.

        studies:
          Genebass:
            table: genebass_lipids.tsv.gz
            traits: {ldl: 30780, hdl: 30760}
            max_p: 2.5e-7
    """

    table: InputPath | None = Field(
        None, description="One table of the study's results, with a trait and a gene in each row."
    )
    tables_by_trait: dict[str, InputPath] = Field(
        {},
        description="A table for each trait, as `TRAIT: FILE`. Genebass's browser exports its "
        "results this way.",
    )
    traits: dict[str, Annotated[Names, Field(min_length=1)]] = Field(
        {},
        description="What the study calls each of your traits, as `TRAIT: NAMES`. By default it "
        "is taken to use the same names.",
    )
    max_p: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The study's significance threshold. Give it if the table lists all results, "
        "and not only the hits.",
    )
    p_column: str | None = Field(
        None,
        description="The column of p-values, if rvflow does not recognise its name. A column with "
        "`log` in its name is read as -log10 p.",
    )
    trait_column: str | None = Field(
        None,
        description="The column of traits. By default it is the one called `trait`, `phenotype`, "
        "`phenocode` or `description`.",
    )
    gene_column: str | None = Field(
        None,
        description="The column of genes. By default it is the one with a usual name, such as "
        "`gene_id`, `gene_symbol` or `gene`.",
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
    """A hit is marked as known if the GWAS Catalog ties an association of the same trait to its
    gene.

        gwas_catalog:
          table: gwas_catalog_associations.tsv
          traits: {ldl: EFO_0004611}
    """

    table: InputPath = Field(
        description="The catalog's file of all associations with ontology annotations, unzipped."
    )
    traits: dict[str, Terms] = Field(
        min_length=1,
        description="The ontology terms of each trait, as `TRAIT: TERMS`. Their child terms are "
        "not followed, so list all that should count.",
    )
    max_p: float = Field(
        5e-8,
        gt=0,
        le=1,
        description="An association in the catalog counts if its p-value is at most this.",
    )


class Context(Section):
    """This section compares the set's hits with what is already known, from files that you have
    downloaded. Every key is optional, and changing one repeats no test. See [Replication and
    context](context.md).

        context:
          studies:
            Earlier paper: {table: its_hits.csv}
          gene_lists: {OMIM: genemap2.txt}
    """

    studies: dict[str, Study] = Field(
        {},
        description="Other studies in which to look for replication, each under a name of your "
        "choice.",
    )
    gwas_catalog: GwasCatalog | None = Field(
        None, description="The GWAS Catalog, by which each hit is marked as known or new."
    )
    gene_lists: dict[str, InputPath] = Field(
        {},
        description="Lists of genes, each as `NAME: FILE`. The hits are tested for enrichment in "
        "each list. OMIM's `genemap2.txt` can be given as it is.",
    )
    compare_with: Names = Field(
        [],
        description="The names of other phenotype sets in this config, whose p-values are shown "
        "beside this set's.",
    )

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if ANY_STUDY in self.studies:
            raise ValueError(f"'{ANY_STUDY}' stands for all studies together. Choose another name")
        return self

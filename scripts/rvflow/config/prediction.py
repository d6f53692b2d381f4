"""The config's section on phenotype prediction."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rvflow.config.fields import (
    COMMON_FORMATS,
    CommonGenotypes,
    InputPath,
    InputPaths,
    Names,
    Section,
)


class PolygenicScores(CommonGenotypes):
    columns: dict[str, str] = Field({}, description="By trait, the column of a finished score")
    tables: InputPaths = Field(
        [], description="The tables with those columns; by default the phenotype tables"
    )
    scoring_files: dict[str, InputPath] = Field(
        {}, description="By trait, a PGS Catalog scoring file to compute the score from"
    )
    min_matched: float = Field(
        0.75, gt=0, le=1, description="Refuse a scoring file with a smaller share of usable rows"
    )
    strand_ambiguous: Literal["follow", "keep", "drop"] = Field(
        "follow",
        description="A/T and C/G SNPs: follow the strand that the other SNPs show, keep them as "
        "written, or drop them",
    )

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        if self.scoring_files and not self.call_format:
            raise ValueError(
                f"`scoring_files` needs genotypes, as one of: {', '.join(COMMON_FORMATS)}"
            )
        if self.call_format and not self.scoring_files:
            raise ValueError("genotypes have no use without `scoring_files`. Add it")
        if self.tables and not self.columns:
            raise ValueError("`tables` needs `columns: {TRAIT: COLUMN}`. Add it")
        if twice := self.columns.keys() & self.scoring_files.keys():
            raise ValueError(f"'{min(twice)}' has both a column and a scoring file. Keep one")
        return self


class Prediction(Section):
    test_people: InputPaths = Field([], description="Lists of the people to hold out for testing")
    test_share: float | None = Field(
        None, gt=0, lt=1, description="Or the share of people to hold out at random, by family"
    )
    traits: Names | None = Field(
        None, min_length=1, description="The traits to predict; by default all of the set's"
    )
    polygenic_scores: PolygenicScores = Field(
        PolygenicScores(), description="The common-variant score of each trait"
    )
    burdens: Names | None = Field(
        None, description="Annotations that give alternative burdens; by default the usual ones"
    )
    extreme_share: float = Field(
        0.01, gt=0, lt=0.5, description="The share of people in each extreme of a trait"
    )
    bootstraps: int = Field(1000, ge=100, le=100_000, description="Resamples of the test people")
    random_seed: int = Field(
        0, ge=0, lt=2**31, description="Decides the resamples, and whom `test_share` holds out"
    )

    @property
    def split(self) -> dict[str, Any]:
        """What decides who is held out."""
        seed = self.random_seed if self.test_share else 0
        given = self.model_dump(mode="json", include={"test_people", "test_share"})
        return given | {"random_seed": seed}

    @model_validator(mode="after")
    def _one_test_set(self) -> Self:
        if bool(self.test_people) == (self.test_share is not None):
            raise ValueError("give exactly one of: test_people, test_share")
        return self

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
    """A trait's polygenic score is either a column that you already have, or is computed from a
    scoring file. Scoring files need genotypes, as one of `plink`, `pgen` and `bgen`. A trait with
    neither has only the covariates in its baseline model.

        polygenic_scores:
          scoring_files: {ldl: PGS000115_hmPOS_GRCh38.txt.gz}
          bgen: imputed/chr*.bgen
    """

    columns: dict[str, str] = Field(
        {}, description="The scores that you already have, each as `TRAIT: COLUMN`."
    )
    tables: InputPaths = Field(
        [],
        description="The tables that hold those columns. By default they are the phenotype tables.",
    )
    scoring_files: dict[str, InputPath] = Field(
        {},
        description="The scores to compute, each as `TRAIT: FILE`, in the format of the PGS "
        "Catalog.",
    )
    min_matched: float = Field(
        0.75,
        gt=0,
        le=1,
        description="A scoring file is refused if less than this fraction of its rows can be used "
        "with your genotypes.",
    )
    strand_ambiguous: Literal["follow", "keep", "drop"] = Field(
        "follow",
        description="What happens to A/T and C/G SNPs, whose alleles do not show their strand. "
        "`follow` takes the strand of the file's other SNPs, and leaves them out if "
        "those disagree. `keep` takes them as written, and `drop` leaves them out.",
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
    """This section asks whether the rare variants of the hits predict the traits beyond a polygenic
    score. Give either `test_people` or `test_share`. The test people are held out of the whole set,
    including its gene tests, so it has less power. See [Phenotype prediction](prediction.md).

        prediction:
          test_share: 0.4
          polygenic_scores: {columns: {ldl: ldl_pgs}}
    """

    test_people: InputPaths = Field(
        [],
        description="Files with the IDs of the people to hold out, on whom the predictions are "
        "assessed.",
    )
    test_share: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The fraction of people to hold out at random. With `kinship`, whole families "
        "are drawn.",
    )
    traits: Names | None = Field(
        None,
        min_length=1,
        description="The traits to predict. By default all of the set's traits are predicted.",
    )
    polygenic_scores: PolygenicScores = Field(
        PolygenicScores(),
        description="The polygenic score of each trait, which the baseline model includes.",
    )
    burdens: Names | None = Field(
        None,
        description="The annotations from which simpler gene scores are made, to compare DeepRVAT "
        "with. By default they are whichever you have of pLoF, CADD, SIFT, PolyPhen, "
        "AlphaMissense, PrimateAI, SpliceAI and AbSplice. `[]` makes none.",
    )
    extreme_share: float = Field(
        0.01,
        gt=0,
        lt=0.5,
        description="The fraction of people in the top extreme of a quantitative trait, and in "
        "the bottom one. Being in each is predicted too.",
    )
    bootstraps: int = Field(
        1000,
        ge=100,
        le=100_000,
        description="How many times the test people are resampled for the confidence intervals.",
    )
    random_seed: int = Field(
        0,
        ge=0,
        lt=2**31,
        description="The seed that decides those resamples, and whom `test_share` holds out.",
    )

    @property
    def split(self) -> dict[str, Any]:
        """The settings that decide who is held out."""
        seed = self.random_seed if self.test_share else 0
        given = self.model_dump(mode="json", include={"test_people", "test_share"})
        return given | {"random_seed": seed}

    @model_validator(mode="after")
    def _one_test_set(self) -> Self:
        if bool(self.test_people) == (self.test_share is not None):
            raise ValueError("give exactly one of: test_people, test_share")
        return self

"""The config's sections on people: phenotype tables, derived columns, kinship and ancestry."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from rvflow.config.fields import InputPath, InputPaths, Names, Section
from rvflow.config.settings.cohort import KINSHIP_THRESHOLD

# Each kind of derivation, with the further keys that it needs and those that it allows.
DERIVATIONS = {
    "square": ([], []),
    "product": ([], []),
    "ratio": ([], []),
    "residual": (["adjust_for"], []),
    "divide": (["by", "where"], []),
    "rank_normalize": (["within"], []),
    "cases": ([], ["exclude_controls"]),
}


class Codes(Section):
    columns: Names = Field(min_length=1, description="Columns that hold codes; * matches any text")
    codes: Names = Field([], description="Codes to look for; E11* matches all that start with E11")
    codes_file: InputPath | None = Field(
        None, description="More codes, one at the start of each line"
    )
    table: InputPath | None = Field(
        None, description="A table with a row per record, in place of the phenotype tables"
    )

    @model_validator(mode="after")
    def _has_codes(self) -> Self:
        if not self.codes and not self.codes_file:
            raise ValueError("give `codes` or `codes_file`")
        return self


class Derivation(Section):
    square: str | None = Field(None, description="A column to square")
    product: tuple[str, str] | None = Field(None, description="Two columns to multiply")
    ratio: tuple[str, str] | None = Field(None, description="A numerator and a denominator")
    residual: str | None = Field(None, description="A column to regress on `adjust_for`")
    adjust_for: Names | None = Field(None, min_length=1, description="Columns to regress out")
    divide: str | None = Field(
        None, description="A column to divide `by` a factor, `where` codes occur"
    )
    by: float | None = Field(None, gt=0, allow_inf_nan=False, description="The factor")
    where: Codes | None = Field(None, description="The people whose value is divided")
    rank_normalize: str | None = Field(None, description="A column to turn into normal scores")
    within: str | None = Field(None, description="The groups that are ranked apart, such as sex")
    cases: Codes | None = Field(None, description="A binary trait: 1 for people with these codes")
    exclude_controls: Codes | None = Field(None, description="Controls with these become missing")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = set(self.rule)
        kinds = [kind for kind in DERIVATIONS if kind in given]
        if len(kinds) != 1:
            raise ValueError(f"give exactly one of: {', '.join(DERIVATIONS)}")
        needed, allowed = DERIVATIONS[kinds[0]]
        if absent := set(needed) - given:
            raise ValueError(f"`{kinds[0]}` needs `{min(absent)}`. Add it")
        if strays := given - {*kinds, *needed, *allowed}:
            raise ValueError(f"`{min(strays)}` does not go with `{kinds[0]}`. Remove it")
        return self

    @property
    def rule(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.model_dump(mode="json").items() if value is not None
        }

    @property
    def sources(self) -> list[str]:
        single = [self.square, self.residual, self.divide, self.rank_normalize, self.within]
        return [*filter(None, single), *(self.product or self.ratio or self.adjust_for or [])]

    @property
    def code_lists(self) -> list[Codes]:
        return [codes for codes in (self.where, self.cases, self.exclude_controls) if codes]


def _without_cycles(derived: dict[str, Derivation]) -> dict[str, Derivation]:
    try:
        TopologicalSorter({name: rule.sources for name, rule in derived.items()}).prepare()
    except CycleError as error:
        raise ValueError(
            f"'{error.args[1][0]}' is derived from itself. Give the result a new name"
        ) from None
    return derived


class Phenotypes(Section):
    tables: InputPaths = Field(min_length=1, description="Tables, joined on sample ID")
    id_column: str | None = Field(
        None, description="By default IID, sample, eid or the like, or else the first column"
    )
    missing_values: Names = Field(
        [], description="Codes such as -9 that mean missing, besides NA and an empty cell"
    )
    real_negatives: Names = Field([], description="Columns in which -9, -1 and the like are values")
    derived: Annotated[dict[str, Derivation], AfterValidator(_without_cycles)] = Field(
        {}, description="New columns by name, which sets use like any other"
    )

    def needed_for(self, names: list[str]) -> dict[str, Derivation]:
        needed, waiting = {}, list(names)
        while waiting:
            if (name := waiting.pop()) in self.derived and name not in needed:
                needed[name] = self.derived[name]
                waiting += needed[name].sources
        return dict(sorted(needed.items()))


class Kinship(Section):
    table: InputPath = Field(description="Pairs as KING, PLINK 2 or UK Biobank list them")
    threshold: float = Field(
        KINSHIP_THRESHOLD,
        gt=0,
        le=0.5,
        description="Related from this kinship up: the third degree",
    )


class Ancestry(Section):
    probabilities: InputPath | None = Field(
        None, description="Sample ID, and a column per ancestry"
    )
    reference: InputPath | None = Field(
        None, description="Or labelled samples, on the same PCs as the phenotype tables"
    )
    label: str = Field("ancestry", description="The reference's column of labels")
    pcs: Names | None = Field(None, description="The PCs to use; by default PC1, PC2 and so on")
    check_signs: bool = Field(
        True, description="Refuse PCs that fit the reference better with a sign reversed"
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.probabilities is None) == (self.reference is None):
            raise ValueError("give exactly one of: probabilities, reference")
        return self


class People(Section):
    keep: InputPaths = Field([], description="Analyse only people on one of these lists")
    remove: InputPaths = Field([], description="Leave out people on these lists")
    ancestry: str | None = Field(None, description="Analyse one ancestry; by default all")
    min_probability: float = Field(
        0.5, ge=0, lt=1, description="Its probability must be above this"
    )
    unrelated: bool | None = Field(
        None, description="Remove relatives by `kinship`; by default, unless `whole_genome` is set"
    )

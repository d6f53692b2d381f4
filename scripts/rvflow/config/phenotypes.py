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
    """The keys `where`, `cases` and `exclude_controls` each select the people who have certain
    codes, such as diagnoses or drugs. Give `codes`, `codes_file` or both. Dots and letter case in a
    code are ignored.

        where: {columns: ["20003-0.*"], codes_file: statins.txt}
    """

    columns: Names = Field(
        min_length=1,
        description="The columns to search for the codes. In a name, `*` matches any text.",
    )
    codes: Names = Field(
        [], description="The codes to look for. `E11*` matches every code that starts with E11."
    )
    codes_file: InputPath | None = Field(
        None, description="A file of codes to look for, with one at the start of each line."
    )
    table: InputPath | None = Field(
        None,
        description="A table with a row for each record, such as a hospital diagnosis, to search "
        "instead of the phenotype tables.",
    )

    @model_validator(mode="after")
    def _has_codes(self) -> Self:
        if not self.codes and not self.codes_file:
            raise ValueError("give `codes` or `codes_file`")
        return self


class Derivation(Section):
    """Each entry computes a new column called `NAME`. Give exactly one of `square`, `product`,
    `ratio`, `residual`, `divide`, `rank_normalize` and `cases`, with the keys that go with it. A
    derived column can be made from other derived columns.

        derived:
          age2: {square: age}
          whr: {ratio: [waist, hip]}
          whr_adjusted: {residual: whr, adjust_for: [bmi]}
    """

    square: str | None = Field(None, description="The column to square.")
    product: tuple[str, str] | None = Field(None, description="The two columns to multiply.")
    ratio: tuple[str, str] | None = Field(
        None, description="Two columns, of which the first is divided by the second."
    )
    residual: str | None = Field(
        None,
        description="The column to regress on those under `adjust_for`. The new column holds the "
        "residuals.",
    )
    adjust_for: Names | None = Field(
        None, min_length=1, description="With `residual`, the columns to regress on."
    )
    divide: str | None = Field(
        None,
        description="The column to divide by a factor for some people, as when adjusting LDL for "
        "statin use. It needs `by` and `where`.",
    )
    by: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="With `divide`, the factor."
    )
    where: Codes | None = Field(
        None, description="With `divide`, the codes of the people whose value is divided."
    )
    rank_normalize: str | None = Field(
        None,
        description="The column that gets a rank-based inverse normal transformation, separately "
        "in each group of `within`.",
    )
    within: str | None = Field(
        None, description="With `rank_normalize`, the column that defines the groups, such as sex."
    )
    cases: Codes | None = Field(
        None, description="The codes that make a person a case. The new column is a binary trait."
    )
    exclude_controls: Codes | None = Field(
        None,
        description="With `cases`, the codes that stop a person from being a control. Such a "
        "person's value is missing.",
    )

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
        """The keys that were given, with their values as JSON would hold them."""
        return {
            key: value for key, value in self.model_dump(mode="json").items() if value is not None
        }

    @property
    def sources(self) -> list[str]:
        """The columns that this one is computed from, apart from those that hold codes."""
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
    """This section names the tables that hold the traits and covariates, with a row for each
    person. Each phenotype set then chooses its columns from them. [Tables and lists](tables.md)
    describes the forms that rvflow reads.

        phenotypes:
          tables: [blood_tests.tsv, covariates.csv]
          missing_values: [-9]
    """

    tables: InputPaths = Field(
        min_length=1,
        description="The tables, as a path, a list of paths or a pattern. They are joined by "
        "sample ID.",
    )
    id_column: str | None = Field(
        None,
        description="The column of sample IDs. By default it is the one with a usual name, such "
        "as `IID`, `sample` or `eid`, or else the first column.",
    )
    missing_values: Names = Field(
        [],
        description="Codes that mean a missing value, such as -9. `NA` and an empty cell always "
        "do.",
    )
    real_negatives: Names = Field(
        [],
        description="The columns in which numbers such as -9 and -1 are real measurements. "
        "Elsewhere rvflow refuses a value that looks like a code for missing and is "
        "not under `missing_values`.",
    )
    derived: Annotated[dict[str, Derivation], AfterValidator(_without_cycles)] = Field(
        {},
        description="New columns to compute from the tables. A set can use them like any other "
        "column.",
    )

    def needed_for(self, names: list[str]) -> dict[str, Derivation]:
        """Return the derived columns among these names, and all that those are derived from."""
        needed, waiting = {}, list(names)
        while waiting:
            if (name := waiting.pop()) in self.derived and name not in needed:
                needed[name] = self.derived[name]
                waiting += needed[name].sources
        return dict(sorted(needed.items()))


class Kinship(Section):
    """Relatives inflate association tests. Given this table, a set analyses only unrelated people,
    unless it has a whole-genome model. In either case a family stays within one of DeepRVAT's
    folds.

        kinship: {table: king.kin0}
    """

    table: InputPath = Field(
        description="A table of related pairs with their kinship coefficients, as KING, PLINK 2 "
        "or UK Biobank write it."
    )
    threshold: float = Field(
        KINSHIP_THRESHOLD,
        gt=0,
        le=0.5,
        description="Two people count as related if their kinship coefficient is at least this. "
        "The default includes relatives of the third degree.",
    )


class Ancestry(Section):
    """This section gives each person a probability of each genetic ancestry. A set can then analyse
    one ancestry, or use the probabilities as covariates, such as `ancestry_EUR`. Give either
    `probabilities`, or a `reference` from which rvflow estimates them.

        ancestry: {reference: 1000_genomes_pcs.tsv, label: superpopulation}
    """

    probabilities: InputPath | None = Field(
        None,
        description="A table with the sample ID and a column of probabilities for each ancestry.",
    )
    reference: InputPath | None = Field(
        None,
        description="A table of reference samples with their ancestry and principal components "
        "(PCs). The cohort's PCs, in the phenotype tables, must be projections onto "
        "the same axes.",
    )
    label: str = Field(
        "ancestry", description="The column of `reference` that names each sample's ancestry."
    )
    pcs: Names | None = Field(
        None, description="The columns of the PCs to use. By default they are PC1, PC2 and so on."
    )
    check_signs: bool = Field(
        True,
        description="Whether rvflow refuses a PC that would fit the reference clearly better with "
        "its sign reversed. Turn this off only if a plot shows that the signs agree.",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.probabilities is None) == (self.reference is None):
            raise ValueError("give exactly one of: probabilities, reference")
        return self


class People(Section):
    """By default a set analyses everyone who has genotypes and all its covariates, apart from
    relatives. These keys narrow that down. Allele frequencies are those of the people who remain.

        people:
          remove: sex_mismatches.txt
          ancestry: EUR
          min_probability: 0.9
    """

    keep: InputPaths = Field(
        [],
        description="Files of sample IDs. If any is given, only the people in at least one of "
        "them are analysed.",
    )
    remove: InputPaths = Field(
        [], description="Files of sample IDs. The people in any of them are left out."
    )
    ancestry: str | None = Field(
        None,
        description="The one ancestry to analyse, which needs the top-level section `ancestry`. "
        "By default all are analysed together.",
    )
    min_probability: float = Field(
        0.5,
        ge=0,
        lt=1,
        description="With `ancestry`, a person is analysed if their probability of it is above "
        "this.",
    )
    unrelated: bool | None = Field(
        None,
        description="Whether people are removed until no two are related, according to `kinship`. "
        "By default they are, unless the set has `whole_genome`.",
    )

"""Looking up traits and covariates by name, among the tables' columns and the derived ones."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from rvflow.phenotypes.codes import CodeColumns, has_code
from rvflow.phenotypes.coding import (
    adjusting_values,
    case_status,
    covariate_values,
    trait_type,
    trait_values,
)
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime.errors import InputError
from rvflow.stats.null import UnfittableError, fit_null, independent_columns, orthonormal_basis
from rvflow.stats.ranks import rank_normalize

MOST_STRATA = 100


class Variables:
    """A set's read and derived columns, each as a number for each sample, NaN where missing.

    `derived` maps a name to its rule. Ranks and regressions are taken only among the samples that
    `among` marks.
    """

    def __init__(
        self,
        sheets: Sheets,
        columns: Sequence[str],
        derived: Mapping[str, Mapping[str, Any]],
        categorical: Sequence[str],
        among: np.ndarray,
        notes: list[str],
        continuous: Sequence[str] = (),
    ) -> None:
        self._sheets, self._derived, self._categorical = sheets, derived, categorical
        self._among, self._notes, self._continuous = among, notes, continuous
        self._columns = sheets.read(columns)
        self._code_columns = cache(partial(CodeColumns.read, sheets))
        self._computed: dict[str, np.ndarray] = {}
        if clashes := [name for name in derived if sheets.has(name)]:
            raise InputError(
                f"'{clashes[0]}' is both a column and derived. Give the derived one another name."
            )

    def trait(self, name: str, declared: str | None, notes: list[str]) -> tuple[np.ndarray, bool]:
        """Return a trait's values, and whether it is binary."""
        if name not in self._derived:
            return trait_values(self._columns[name], declared, notes)
        values = self._numbers(name)
        return trait_type(values, name, f"Derived column '{name}'", declared, notes)

    def covariate(self, name: str, notes: list[str]) -> dict[str, np.ndarray]:
        """Return a covariate's one column by name, or the indicators of a categorical one."""
        if name in self._derived:
            return {name: self._numbers(name)}
        if name in self._categorical or name in self._continuous:
            return self._as_declared(name)
        return adjusting_values(name, self._columns[name], notes)

    def _as_declared(self, name: str) -> dict[str, np.ndarray]:
        return covariate_values(name, self._columns[name], name in self._categorical)

    def _numbers(self, name: str) -> np.ndarray:
        if name not in self._derived:
            column = self._columns[name]
            if column.plain_numbers is None and (status := case_status(column)) is not None:
                return status
            [values, *further_levels] = self._as_declared(name).values()
            if further_levels:
                raise InputError(
                    f"{column.label} names more than two groups, so nothing can be "
                    "computed from it. Write it as numbers."
                )
            return values
        if name not in self._computed:
            self._computed[name] = self._compute(name, self._derived[name])
        return self._computed[name]

    def _compute(self, name: str, rule: Mapping[str, Any]) -> np.ndarray:
        match rule:
            case {"square": source}:
                return self._numbers(source) ** 2
            case {"product": [one, other]}:
                return self._numbers(one) * self._numbers(other)
            case {"ratio": [numerator, denominator]}:
                divisor = self._numbers(denominator)
                if n_zero := int((divisor == 0).sum()):
                    self._notes.append(
                        f"'{name}' is missing for {n_zero:,} people whose '{denominator}' is 0."
                    )
                return self._numbers(numerator) / np.where(divisor == 0, np.nan, divisor)
            case {"residual": source, "adjust_for": others}:
                return self._residual(name, source, others)
            case {"divide": source, "by": factor, "where": codes}:
                # The value is unknown for someone whose medication is unknown.
                return self._numbers(source) / (1 + (factor - 1) * self._has(codes))
            case {"rank_normalize": source, "within": stratum}:
                return self._ranks_within(source, stratum)
            case {"cases": codes}:
                status = self._has(codes)
                if "exclude_controls" in rule:
                    excluded = self._has(rule["exclude_controls"], must_occur=False)
                    status[(status == 0) & (excluded == 1)] = np.nan
                return status
        raise ValueError(f"Unknown rule for '{name}': {rule}")

    def _has(self, codes: Mapping[str, Any], must_occur: bool = True) -> np.ndarray:
        columns = self._code_columns(codes["table"], tuple(codes["columns"]))
        return has_code(codes, columns, self._notes, must_occur)

    def _columns_of(self, names: Sequence[str], notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return samples x coded covariates, and who of `among` has them all."""
        values = np.column_stack(
            [coded for name in names for coded in self.covariate(name, notes).values()]
        )
        return values, self._among & ~np.isnan(values).any(axis=1)

    def _residual(self, name: str, source: str, others: Sequence[str]) -> np.ndarray:
        guesses: list[str] = []
        values, complete = self._columns_of(others, guesses)
        self._notes += [f"In deriving '{name}': {guess}" for guess in guesses]
        target = np.where(complete, self._numbers(source), np.nan)
        try:
            if not complete.any():
                raise UnfittableError("no one has all its columns")
            basis = orthonormal_basis(values[:, independent_columns(values[complete])], complete)
            null = fit_null(basis, target, binary=False)
        except UnfittableError as error:
            raise InputError(
                f"'{name}' cannot be derived from '{source}': {error}. Check its rule."
            ) from None
        return np.where(null.analysed, null.residuals, np.nan)

    def _ranks_within(self, source: str, stratum: str) -> np.ndarray:
        levels, complete = self._columns_of([stratum], [])
        distinct = pd.DataFrame(levels[complete]).groupby(list(range(levels.shape[1]))).indices
        if len(distinct) > MOST_STRATA:
            raise InputError(
                f"'{stratum}' has {len(distinct):,} different values, and `within` takes "
                f"{MOST_STRATA} groups at most. Name a column such as sex."
            )
        values, scores = self._numbers(source), np.full(len(complete), np.nan)
        for rows in distinct.values():
            people = np.flatnonzero(complete)[rows]
            scores[people] = rank_normalize(values[people])
        return scores

"""The people, traits and covariates of one phenotype set."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.errors import InputError, Problems, listing
from rvflow.phenotypes.coding import covariate_values, trait_values
from rvflow.phenotypes.tables import read_columns
from rvflow.stats.null import NullModel, UnfittableError, fit_null, orthonormal_basis
from rvflow.stats.ranks import rank_normalize
from rvflow.store.records import load_record, save_record

log = logging.getLogger(__name__)
COLLINEAR = 1e-9  # the share of a covariate's variance that earlier ones must leave unexplained
FEW_CASES = 100


@dataclass(frozen=True)
class Cohort:
    """Arrays have a place for every sample of the store."""

    traits: list[str]
    binary: list[bool]
    values: np.ndarray  # traits x samples, NaN for people not analysed
    rank_normalized: bool
    covariate_names: list[str]
    covariates: np.ndarray  # samples x columns: a basis of the intercept and the covariates
    included: np.ndarray  # people with every covariate
    notes: list[str]
    # Each trait's fitted null model.
    residuals: np.ndarray
    weights: np.ndarray
    whiteners: np.ndarray
    dispersions: list[float]

    def null_models(self) -> dict[str, NullModel]:
        nulls = {}
        for index, trait in enumerate(self.traits):
            analysed = ~np.isnan(self.values[index])
            nulls[trait] = NullModel(
                self.covariates,
                analysed,
                self.residuals[index],
                self.weights[index],
                self.whiteners[index],
                self.dispersions[index],
                n=int(analysed.sum()),
                n_cases=int(np.nansum(self.values[index])) if self.binary[index] else None,
            )
        return nulls

    def describe_traits(self) -> list[str]:
        return [
            f"{trait}: {f'binary, {null.n_cases:,} cases' if null.binary else 'quantitative'}, "
            f"{null.n:,} of {len(self.included):,} genotyped people"
            for trait, null in self.null_models().items()
        ]


def save_cohort(path: Path, cohort: Cohort) -> None:
    for note in cohort.notes:
        log.warning(note)
    for line in cohort.describe_traits():
        log.info(line)
    save_record(path, "cohort", cohort)


def load_cohort(path: Path) -> Cohort:
    return load_record(path, "cohort", Cohort)


def prepare_cohort(
    samples: pd.Index,
    tables: Sequence[Path],
    traits: Sequence[str],
    covariates: Sequence[str] = (),
    categorical: Sequence[str] = (),
    trait_types: Mapping[str, str] | None = None,
    rank_normalized: bool = True,
    id_column: str | None = None,
    missing_values: Sequence[str] | None = None,
) -> Cohort:
    columns = read_columns(tables, [*traits, *covariates], samples, id_column)
    notes: list[str] = []
    problems = Problems()
    coded_traits = {}
    coded_covariates: dict[str, np.ndarray] = {}
    for name in traits:
        with problems.collect():
            declared = (trait_types or {}).get(name)
            coded_traits[name] = trait_values(columns[name], declared, missing_values, notes)
    for name in covariates:
        with problems.collect():
            is_categorical = name in categorical
            coded_covariates |= covariate_values(
                name, columns[name], is_categorical, missing_values
            )
    problems.raise_any()
    table = pd.DataFrame(coded_covariates, index=range(len(samples)))
    return fit_cohort(coded_traits, table, rank_normalized, notes)


def fit_cohort(
    traits: Mapping[str, tuple[np.ndarray, bool]],
    covariates: pd.DataFrame,
    rank_normalized: bool,
    notes: Sequence[str] = (),
) -> Cohort:
    """`traits` maps a name to its values and to whether it is binary."""
    notes = list(notes)
    included = covariates.notna().all(axis=1).to_numpy()
    if not included.all():
        gaps = covariates.isna().sum().sort_values(ascending=False, kind="stable")
        lacking = (
            f"{(~included).sum():,} of {len(included):,} genotyped people lack a covariate (most "
            f"often '{gaps.index[0]}')"
        )
        if included.sum() < 3:
            raise InputError(f"{lacking}, which leaves too few. Fill it in, or leave it out.")
        notes.append(f"{lacking} and are not analysed.")
    names = _independent_columns(covariates[included])
    if redundant := [name for name in covariates if name not in names]:
        notes.append(
            f"Left out covariates that are constant or follow from the others: {listing(redundant, 50)}."
        )
    basis = orthonormal_basis(covariates[names].to_numpy(), included)
    problems = Problems()
    values, nulls = [], []
    for name, (raw, binary) in traits.items():
        trait = np.where(included, raw, np.nan)
        values.append(rank_normalize(trait) if rank_normalized and not binary else trait)
        with problems.collect():
            nulls.append(_fit(name, basis, values[-1], binary, notes))
    problems.raise_any()
    return Cohort(
        traits=list(traits),
        binary=[binary for _, binary in traits.values()],
        values=np.array(values),
        rank_normalized=rank_normalized,
        covariate_names=names,
        covariates=basis,
        included=included,
        notes=notes,
        residuals=np.array([null.residuals for null in nulls]),
        weights=np.array([null.weights for null in nulls]),
        whiteners=np.array([null.whitener for null in nulls]),
        dispersions=[null.dispersion for null in nulls],
    )


def _fit(
    name: str, basis: np.ndarray, trait: np.ndarray, binary: bool, notes: list[str]
) -> NullModel:
    try:
        null = fit_null(basis, trait, binary)
    except UnfittableError as error:
        raise InputError(
            f"Trait '{name}' cannot be analysed: {error}. Use fewer covariates, or leave it out."
        ) from None
    if decided := int((null.analysed & (null.weights == 0)).sum()):
        notes.append(
            f"The covariates alone decide '{name}' for {decided:,} people, as in a group without "
            "cases. They add nothing to its tests."
        )
    if null.n_cases is not None and null.n_cases < FEW_CASES:
        notes.append(
            f"Trait '{name}' has only {null.n_cases} cases, so its tests have little power."
        )
    return null


def _independent_columns(covariates: pd.DataFrame) -> list[str]:
    """The covariates, in order, that add something to the intercept and to those before them."""
    varying = covariates.loc[:, covariates.max() > covariates.min()]
    standard = ((varying - varying.mean()) / varying.std(ddof=0)).to_numpy()
    unexplained = standard.T @ standard / len(standard)
    kept = []
    for index, name in enumerate(varying):
        if unexplained[index, index] > COLLINEAR:
            kept.append(name)
            unexplained -= np.outer(
                unexplained[index], unexplained[index] / unexplained[index, index]
            )
    return kept

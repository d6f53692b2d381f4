"""The people, traits, covariates and null models of one phenotype set: fitted, saved and loaded."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from rvflow.formats.genomes.contigs import N_CHROMOSOMES, chromosome_number
from rvflow.formats.tables.reader import CellError
from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.each import each, raise_together
from rvflow.phenotypes.people import Selection
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import atomic
from rvflow.runtime.left_out import leave_out
from rvflow.stats.null import (
    NullModel,
    UnfittableError,
    fit_null,
    independent_columns,
    orthonormal_basis,
    with_offset,
)
from rvflow.stats.ranks import rank_normalize
from rvflow.store.records import load_record, save_record
from rvflow.store.versions import CHECKSUMMED, open_hdf5, reading_hdf5

log = logging.getLogger(__name__)
FEW_CASES = 100
KIND, OFFSETS = "cohort", "offsets"


type Nulls = Mapping[str, NullModel]  # by trait


@dataclass(frozen=True)
class Cohort:
    """A phenotype set, ready to be tested. Arrays have a place for every sample of the store."""

    traits: list[str]
    binary: list[bool]
    values: np.ndarray  # traits x samples, NaN for people not analysed
    rank_normalized: bool
    corrected: bool  # whether the tests correct their tails for binary and skewed traits
    covariate_names: list[str]
    covariates: np.ndarray  # samples x columns: a basis of the intercept and the covariates
    steps: list[str]  # the reasons for which people were left out
    step_of_sample: np.ndarray  # an index into the steps, or -1 for people analysed
    family: np.ndarray  # a number that relatives share
    notes: list[str]
    # The fields of each trait's fitted `NullModel`:
    residuals: np.ndarray  # traits x samples
    weights: np.ndarray  # traits x samples
    whiteners: np.ndarray  # a matrix for each trait
    dispersions: list[float]
    firth: bool = False
    untested: dict[str, str] = field(default_factory=dict)  # why each is not among `traits`
    listed_traits: list[str] = field(default_factory=list)  # tested or not, as in the config

    @property
    def included(self) -> np.ndarray:
        return self.step_of_sample < 0

    @property
    def left_out(self) -> dict[str, int]:
        """Count the people whom each step left out."""
        return {step: int((self.step_of_sample == n).sum()) for n, step in enumerate(self.steps)}

    def null_models(
        self, contig: str | None = None, traits: Iterable[str] | None = None
    ) -> dict[str, NullModel]:
        """Return the null models of `traits`, by default all, for the genes of a contig.

        Without a contig, the models have the covariates alone, and no whole-genome offset.
        """
        nulls = {}
        for trait in self.traits if traits is None else traits:
            index = self.traits.index(trait)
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
                corrected=self.corrected,
                firth=self.firth,
            )
        return nulls

    def by_contig(self, genes: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, NullModel]]]:
        """Yield the rows of `genes` in groups, each with the null models for its contig.

        Where the rows name traits, as hits do, only those traits get a model.
        """
        for contig, rows in self.groups(genes):
            traits = rows["trait"].unique() if "trait" in rows else None
            yield rows, self.null_models(contig, traits)

    def groups(self, genes: pd.DataFrame) -> Iterable[tuple[str | None, pd.DataFrame]]:
        """Split the rows of `genes` into groups that share null models, each with its contig."""
        return [(None, genes)]

    def describe(self) -> list[str]:
        """Return a line of text for the covariates, and one for each trait."""
        return [f"Covariates: {listing(self.covariate_names, 50) or 'none'}"] + [
            f"{trait}: {f'binary, {null.n_cases:,} cases' if null.binary else 'quantitative'}, "
            f"{null.n:,} of the {len(self.included):,} people in the store"
            for trait, null in self.null_models().items()
        ]


@dataclass(frozen=True, kw_only=True)
class AdjustedCohort(Cohort):
    """A cohort with a whole-genome model. Its offsets stay in the file until they are needed."""

    path: Path

    def offsets(self, trait: str, rows: int | slice = slice(None)) -> np.ndarray:
        """Read a trait's offsets, in its units, as rows x samples.

        There is a row for each autosome that is left out, and a last one for none.
        """
        with open_hdf5(self.path, KIND) as file, reading_hdf5(self.path):
            return file[OFFSETS][self.traits.index(trait), rows].astype(float)

    def null_models(
        self, contig: str | None = None, traits: Iterable[str] | None = None
    ) -> dict[str, NullModel]:
        nulls = super().null_models(contig, traits)
        if contig is None:
            return nulls
        row = chromosome_number(contig) - 1
        return {trait: with_offset(null, self.offsets(trait, row)) for trait, null in nulls.items()}

    def groups(self, genes: pd.DataFrame) -> Iterable[tuple[str | None, pd.DataFrame]]:
        return genes.groupby("chrom", sort=False) if len(genes) else [(None, genes)]


def save_cohort(
    path: Path,
    people_table: Path,
    samples: pd.Index,
    cohort: Cohort,
    offsets: Iterable[np.ndarray] | None = None,
) -> None:
    """Write the cohort and the table of each sample's status, and log what the set holds.

    `offsets` gives, for each trait in turn, the array that `AdjustedCohort.offsets` reads.
    """
    for note in cohort.notes:
        log.warning(note)
    for step, number in cohort.left_out.items():
        log.info(f"Left out {number:,} people {step}")
    for line in cohort.describe():
        log.info(line)
    status = np.array([*cohort.steps, "analysed"])[cohort.step_of_sample]
    write_table(people_table, pd.DataFrame({"sample": samples, "status": status}))
    with atomic(path) as draft:
        save_record(draft, KIND, cohort)
        if offsets is not None:
            with h5py.File(draft, "a", libver=CHECKSUMMED) as file:
                shape = len(cohort.traits), N_CHROMOSOMES, len(samples)
                chunks = 1, 1, len(samples)
                stored = file.create_dataset(OFFSETS, shape, "f4", chunks=chunks, fletcher32=True)
                for index, trait_offsets in enumerate(offsets):
                    stored[index] = trait_offsets


def load_cohort(path: Path) -> Cohort:
    """Load a saved cohort, as an `AdjustedCohort` if it has whole-genome offsets."""
    cohort = load_record(path, KIND, Cohort)
    with open_hdf5(path, KIND) as file, reading_hdf5(path):
        return AdjustedCohort(**vars(cohort), path=path) if OFFSETS in file else cohort


def fit_cohort(
    traits: Mapping[str, tuple[np.ndarray, bool]],
    covariates: pd.DataFrame,
    rank_normalized: bool,
    selection: Selection | None = None,
    family: np.ndarray | None = None,
    notes: Sequence[str] = (),
    corrected: bool = True,
    firth: bool = False,
    *,
    failed: Mapping[str, InputError] | None = None,
    listed_traits: Sequence[str] = (),
    allow_no_trait: bool = False,
) -> Cohort:
    """Fit each trait's null model among the people of `selection`, and return the cohort.

    `traits` maps a name to its value for each sample and to whether it is binary. `covariates` is
    samples x coded covariates. `failed` are traits that could not be coded. They are left out, as
    are those that do not fit.
    """
    notes, selection = list(notes), selection or Selection(covariates.index)
    included = selection.included
    names = covariates.columns[independent_columns(covariates[included].to_numpy(float))].tolist()
    if redundant := [name for name in covariates if name not in names]:
        notes.append(
            f"Left out covariates that are constant or follow from the others: {listing(redundant, 50)}."
        )
    basis = orthonormal_basis(covariates[names].to_numpy(float), included)
    values, used = np.empty((len(traits), len(included))), covariates[names]
    failed, fitted_traits = dict(failed or {}), list[str]()

    def fit(name: str) -> tuple[np.ndarray, NullModel]:
        raw, binary = traits[name]
        trait = np.where(included, raw, np.nan)
        trait = rank_normalize(trait) if rank_normalized and not binary else trait
        return trait, _fit(name, used, basis, trait, binary, notes)

    def nulls() -> Iterator[NullModel]:
        for name, (trait, null) in each(fit, traits, failed):
            values[len(fitted_traits)] = trait
            fitted_traits.append(name)
            yield null

    fitted = fitted_arrays(nulls(), values.shape)
    if not fitted_traits and not allow_no_trait:
        raise_together(failed.values())
    untested = leave_out_traits(failed, notes)
    return Cohort(
        traits=fitted_traits,
        binary=[traits[name][1] for name in fitted_traits],
        values=values[: len(fitted_traits)],
        untested=untested,
        listed_traits=list(listed_traits or traits),
        rank_normalized=rank_normalized,
        corrected=corrected,
        covariate_names=names,
        covariates=basis,
        steps=selection.steps,
        step_of_sample=selection.step_of_sample,
        family=np.arange(len(included)) if family is None else family,
        notes=notes,
        **fitted,
        firth=firth,
    )


def leave_out_traits(failed: Mapping[str, InputError], notes: list[str]) -> dict[str, str]:
    """Note and count each failed trait, and return their reasons, which name no person."""
    reasons = {
        name: " ".join(
            (error.anonymous if isinstance(error, CellError) else str(error)).splitlines()
        )
        for name, error in failed.items()
    }
    for name, reason in reasons.items():
        notes.append(f"Trait '{name}' is not tested. {reason}")
        leave_out(f"trait '{name}'", "trait", 1, f"it cannot be analysed. {reason.rstrip('.')}")
    return reasons


def fitted_arrays(nulls: Iterable[NullModel], shape: tuple[int, ...]) -> dict[str, Any]:
    """Gather null models, taken one at a time, into the fields of `Cohort` that hold them.

    `shape` is traits x samples. There may be fewer models than it has rows.
    """
    residuals, weights, whiteners, dispersions = np.empty(shape), np.empty(shape), [], []
    for index, null in enumerate(nulls):
        residuals[index], weights[index] = null.residuals, null.weights
        whiteners.append(null.whitener)
        dispersions.append(null.dispersion)
    return {
        "residuals": residuals[: len(dispersions)],
        "weights": weights[: len(dispersions)],
        "whiteners": np.array(whiteners),
        "dispersions": dispersions,
    }


def _fit(
    name: str,
    covariates: pd.DataFrame,
    basis: np.ndarray,
    trait: np.ndarray,
    binary: bool,
    notes: list[str],
) -> NullModel:
    def culprits() -> str:
        separating = _separating(covariates, trait) if binary else []
        return f" ({listing(separating)})" if separating else ""

    try:
        null = fit_null(basis, trait, binary)
    except (UnfittableError, np.linalg.LinAlgError) as error:
        raise InputError(
            f"Trait '{name}' cannot be analysed: {error}{culprits()}. Use fewer covariates, or leave it out."
        ) from None
    if decided := int((null.analysed & (null.weights == 0)).sum()):
        notes.append(
            f"The covariates{culprits()} alone decide '{name}' for {decided:,} people, as in a group without "
            "cases. They add nothing to its tests."
        )
    if null.skewed_residuals is not None:
        notes.append(
            f"Trait '{name}' has skewed or heavy-tailed residuals. rvflow's own methods allow for "
            "that, unless `correct_tails` is off."
        )
    if null.n_cases is not None and null.n_cases < FEW_CASES:
        notes.append(
            f"Trait '{name}' has only {null.n_cases} cases, so its tests have little power."
        )
    return null


def _separating(covariates: pd.DataFrame, trait: np.ndarray) -> list[str]:
    """Return the covariates that, each on its own, separate the cases from the controls."""
    cases, controls = covariates[trait == 1], covariates[trait == 0]
    apart = (cases.max() <= controls.min()) | (cases.min() >= controls.max())
    varies = pd.concat([cases, controls]).nunique() > 1
    return covariates.columns[apart & varies].tolist()

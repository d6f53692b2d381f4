"""From whole-genome predictions, whoever made them, to the offsets of a set's null models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.id_lists import check_no_spaces
from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.cohort import (
    AdjustedCohort,
    Cohort,
    fitted_arrays,
    leave_out_traits,
    load_cohort,
    save_cohort,
)
from rvflow.phenotypes.each import raise_together
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import atomic
from rvflow.stats.null import NullModel, UnfittableError, fit_null, with_offset
from rvflow.store.versions import create_hdf5, open_hdf5, reading_hdf5
from rvflow.whole_genome.loco import write_loco
from rvflow.whole_genome.prediction_lists import LIST_NAME, loco_name, write_prediction_list

KIND = "whole-genome predictions"
LEFT_OUT = "without a whole-genome prediction"
MOST_HARM = (
    0.01  # a larger fraction of added variance means that the predictions are for other data
)
FEWEST_PER_BLOCK = 50  # people for each block of SNPs
LEAST_GENOTYPED = 0.5
Predictions = Callable[[int], np.ndarray]  # from a trait's number to N_CHROMOSOMES x samples


def save_predictions(
    path: Path,
    by_trait: Iterable[tuple[int, np.ndarray]],
    n_blocks: int = 0,
    as_listed: bool = False,
) -> None:
    """Write each trait's predictions, which are N_CHROMOSOMES x the store's samples.

    Traits are numbered as in the cohort or, with `as_listed`, as in the config.
    """
    with create_hdf5(path, KIND) as file:
        file.attrs["as_listed"] = as_listed
        file.attrs["n_blocks"] = n_blocks
        for trait, predictions in by_trait:
            file.create_dataset(str(trait), data=predictions, fletcher32=True)


def stored_predictions(paths: Sequence[Path], cohort: Cohort | None = None) -> Predictions:
    """Return a function that reads a trait's predictions from these files, given its number.

    The `cohort` is needed if some of its traits are untested.
    """
    path_of: dict[int, Path] = {}
    numbers: list[int] = []
    for path in paths:
        with open_hdf5(path, KIND) as file, reading_hdf5(path):
            path_of |= dict.fromkeys(map(int, file), path)
            if cohort and cohort.untested and file.attrs.get("as_listed"):
                numbers = [cohort.listed_traits.index(name) for name in cohort.traits]

    def load(trait: int) -> np.ndarray:
        trait = numbers[trait] if numbers else trait
        with open_hdf5(path_of[trait], KIND) as file, reading_hdf5(path_of[trait]):
            return file[str(trait)][()]

    return load


def count_blocks(path: Path) -> int:
    """Return how many SNP blocks are behind the predictions, or 0 if they came from elsewhere."""
    with open_hdf5(path, KIND) as file:
        return int(file.attrs["n_blocks"])


def unit_of(null: NullModel) -> float:
    """Return the unit of predictions: the SD of the residuals, or 1 for log odds."""
    return float(np.sqrt(null.dispersion))


def add_offsets(
    path: Path,
    people_table: Path,
    summary: Path,
    samples: pd.Index,
    cohort: Cohort,
    predictions: Predictions,
    n_blocks: int = 0,
) -> None:
    """Save the cohort with each trait's predictions as offsets, and write a summary of their fit.

    People without a prediction are left out. The summary has a row for each trait, with its number
    of people and the fraction of its residual variance that the predictions explain.
    """
    number_of = {name: number for number, name in enumerate(cohort.traits)}
    cohort = _among_the_predicted(cohort, map(predictions, number_of.values()))
    numbers = range(len(cohort.traits))
    nulls = list(cohort.null_models().values())

    def offsets(trait: int) -> np.ndarray:
        predicted = predictions(number_of[cohort.traits[trait]])
        return np.where(nulls[trait].analysed, unit_of(nulls[trait]) * predicted, 0.0)

    explained = [_explained(null, offsets(trait)[-1]) for trait, null in enumerate(nulls)]
    cohort = replace(cohort, notes=[*cohort.notes, *_cautions(cohort, explained, n_blocks)])
    save_cohort(path, people_table, samples, cohort, map(offsets, numbers))
    columns = {"trait": cohort.traits, "n": [null.n for null in nulls], "explained": explained}
    write_table(summary, pd.DataFrame(columns))


def _cautions(cohort: Cohort, explained: Sequence[float], n_blocks: int) -> Iterator[str]:
    """Yield a note for each sign that the predictions do harm or are weak."""
    known, traits = ~np.isnan(cohort.values), np.array(cohort.traits)
    n = known.sum(axis=1)
    if (harmed := np.array(explained) < -MOST_HARM).any():
        yield (
            f"The whole-genome predictions of {listing(traits[harmed])} fit worse than none, which "
            "costs power. Check that they were made for these traits and people."
        )
    if (small := n < FEWEST_PER_BLOCK * n_blocks).any():
        yield (
            f"Fewer than {FEWEST_PER_BLOCK} people for each of the {n_blocks:,} blocks of SNPs have "
            f"{listing(traits[small])}. Their predictions then absorb some of each person's own value, "
            "so effects come out too small. Use fewer SNPs, or a larger `block_size`."
        )
    if n_blocks and (sparse := n < known.any(axis=0).sum() / 2).any():
        yield (
            f"Most of the set's people lack {listing(traits[sparse])}, which weakens the whole-genome "
            "model and can leave relatives' inflation. Give such traits a set of their own."
        )


def _among_the_predicted(cohort: Cohort, by_trait: Iterable[np.ndarray]) -> Cohort:
    """Leave out the people who have no prediction, and refit or leave out their traits."""
    had = ~np.isnan(cohort.values)
    has = had & np.array([~np.isnan(predicted).any(axis=0) for predicted in by_trait])
    nulls, notes = list(cohort.null_models().values()), list(cohort.notes)
    failed: dict[str, InputError] = {}
    values = np.where(has, cohort.values, np.nan)
    for trait in np.flatnonzero((had != has).any(axis=1)):
        name, n_had, n_has = cohort.traits[trait], had[trait].sum(), has[trait].sum()
        lack = f"{n_had - n_has:,} of the {n_had:,} people with '{name}' have no whole-genome prediction"
        try:
            if n_has < LEAST_GENOTYPED * n_had:
                raise UnfittableError("that is most of them")
            nulls[trait] = fit_null(cohort.covariates, values[trait], cohort.binary[trait])
            notes.append(f"{lack}, and are left out.")
        except UnfittableError as error:
            failed[name] = InputError(
                f"{lack}, and {error}. Check the IDs, or narrow the set with `people: {{keep: ...}}`."
            )
    kept = [trait for trait, name in enumerate(cohort.traits) if name not in failed]
    if not kept:
        raise_together(failed.values())
    untested = cohort.untested | leave_out_traits(failed, notes)
    lost = had[kept].any(axis=0) & ~has[kept].any(axis=0)
    values = values[kept] if failed else values
    return replace(
        cohort,
        **fitted_arrays((nulls[trait] for trait in kept), values.shape),
        traits=[cohort.traits[trait] for trait in kept],
        binary=[cohort.binary[trait] for trait in kept],
        untested=untested,
        values=values,
        notes=notes,
        steps=cohort.steps + [LEFT_OUT] * int(lost.any()),
        step_of_sample=np.where(lost, len(cohort.steps), cohort.step_of_sample),
    )


def _explained(null: NullModel, offset: np.ndarray) -> float:
    """Return the fraction of the residuals' sum of squares that the offset removes."""
    left = with_offset(null, offset).residuals
    return float(1 - (left @ left) / (null.residuals @ null.residuals))


def export_loco(folder: Path, cohort_path: Path, samples: pd.Index) -> None:
    """Write each trait's predictions as a .loco file, with the list that REGENIE's step 2 reads.

    The list names the files by their whole paths, as REGENIE's does.
    """
    cohort = load_cohort(cohort_path)
    assert isinstance(cohort, AdjustedCohort)
    included = cohort.included
    ids = samples[included].tolist()
    check_no_spaces(ids, "set `whole_genome: {export: false}`")
    names = {trait: loco_name(number) for number, trait in enumerate(cohort.traits)}
    with atomic(folder) as draft:
        for trait, null in cohort.null_models().items():
            predictions = np.where(null.analysed, cohort.offsets(trait) / unit_of(null), np.nan)
            write_loco(draft / names[trait], ids, predictions[:, included])
        files = {trait: folder.resolve() / name for trait, name in names.items()}
        write_prediction_list(draft / LIST_NAME, files)

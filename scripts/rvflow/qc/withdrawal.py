"""Participants who withdrew. They are dropped before anything is counted or written."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.columns import VARIANT_KEY
from rvflow.errors import InputError
from rvflow.files import atomic
from rvflow.formats.id_lists import read_id_list
from rvflow.progress import progress
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)
# Everything that rvflow writes about individuals, under a `per_person` folder.
PERSONAL_FILES = [
    *["genotypes.h5", "blocks", "sample_qc.tsv", "ancestry.tsv", "cohort.h5", "people.tsv"],
    *["training_data.h5", "scores", "scores.*", ".draft-*"],
    *["conditions.h5", "hit_variants.tsv", "hit_positions.tsv", "drivers.tsv", "*folds.tsv"],
    *["step1", "loco", "polygenic", "predictions.parquet"],
]


def remaining_samples(
    samples: Sequence[str], withdrawn: Path | None
) -> tuple[list[str], np.ndarray]:
    """Sorted IDs, and each given sample's place among them, or -1 if it is withdrawn.

    Sorting makes every later result independent of the order of the sample columns.
    """
    given = pd.Index(samples, dtype="str")
    remaining = given
    if withdrawn:
        remaining = given[~read_id_list(withdrawn, given)]
        report = log.info if len(remaining) < len(given) else log.warning
        report(f"{withdrawn} names {len(given) - len(remaining):,} of the genotyped people")
        if remaining.empty:
            raise InputError(f"{withdrawn} names every sample. List only those who withdrew.")
    remaining = remaining.sort_values()
    return remaining.tolist(), remaining.get_indexer(given).astype(np.int32)


def erase_personal_files(output: Path) -> None:
    """A new list outdates them all, those of sets and files that the config has dropped too."""
    for folder in list(output.glob("**/per_person")):
        for path in [path for pattern in PERSONAL_FILES for path in folder.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def adopt_store(source: Path, output: Path, withdrawn: Path | None) -> None:
    """Link a finished store into the results, or copy it without the people who withdrew."""
    with Store(source) as store:
        samples, place = remaining_samples(store.samples, withdrawn)
        if (place == np.arange(len(place))).all():
            with atomic(output) as draft:
                draft.symlink_to(source.resolve())
            return
        columns = store.samples.get_indexer(samples)
        with create_store(output, samples) as writer:
            carried = [
                writer.append_carried(calls[:, columns])
                for _, calls in progress(store.blocks(), "blocks")
            ]
            writer.describe(store.variants().loc[np.concatenate(carried), VARIANT_KEY])

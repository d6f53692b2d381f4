"""Participants who withdrew. They are dropped before anything is counted or written."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.tables.id_lists import read_id_list
from rvflow.qc.summary import enter_removed
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import atomic
from rvflow.runtime.progress import progress
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)


def remaining_samples(
    samples: Sequence[str], withdrawn: Path | None
) -> tuple[list[str], np.ndarray]:
    """Return the remaining IDs, sorted, and each given sample's place there (-1 if withdrawn).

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
            is_carried = np.concatenate(carried)
            writer.describe(store.variants().loc[is_carried, VARIANT_KEY])
        enter_removed("withdrawn", len(place) - len(samples))
        enter_removed("no_carrier", int((~is_carried).sum()))

"""Joining the call blocks into one store. The sample filter is here, as it needs every block."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.tables.result_tables import write_table
from rvflow.qc.filters import PASS
from rvflow.qc.merge import Blocks, batches
from rvflow.qc.summary import depth_advice, distributions, enter_removed, summarize, tally
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import GENOTYPES, leave_out
from rvflow.runtime.progress import progress
from rvflow.store.frames import saving_frames
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import Layers

log = logging.getLogger(__name__)


class QcFiles(NamedTuple):
    """Where `join_blocks` writes the store and the four tables that describe QC."""

    store: Path
    variants: Path
    samples: Path
    summary: Path
    distributions: Path

    @classmethod
    def beside(cls, store: Path) -> Self:
        """Put the tables next to a store, for a trial in which their names do not matter."""
        return cls(store, *(store.with_suffix(f".{name}") for name in cls._fields[1:]))


def join_blocks(blocks: dict[Path, Path], files: QcFiles, max_sample_missing: float) -> None:
    """Apply the sample filter, and write the variants that pass QC and the tables about QC.

    `blocks` maps each call block to the user's call file, which messages name. A person is removed
    if the fraction of their calls that are missing is above `max_sample_missing`.
    """
    given = Blocks(blocks)
    n_missing, n_counted = _count_missing(given)
    kept = n_missing / max(n_counted, 1) <= max_sample_missing
    counts: Counter[Any] = Counter()
    with (
        create_store(files.store, given.samples[kept]) as store,
        saving_frames(files.variants, "variant QC table") as save,
    ):
        for variants, counted in progress(given.regions(), "regions", given.n_regions):
            passing = list(batches(counted[counted["passes"]]))
            not_carried = np.zeros(len(variants), bool)
            for batch in progress(passing, "batches"):
                calls = given.calls(batch)
                if not kept.all():
                    calls = Layers(*(layer[:, kept] for layer in calls))
                not_carried[batch.variants[~store.append_carried(calls)]] = True
            variants["filter"] = variants["filter"].mask(not_carried, "no_carrier")
            store.describe(variants.loc[variants["filter"] == PASS, VARIANT_KEY])
            save(variants)
            counts.update(tally(variants, len(kept)))
        summary = summarize(counts, kept, given.n_withdrawn, given.n_symbolic)
        removals = summary[summary["removed"] > 0].itertuples()
        outcome = (
            ", ".join(f"{row.filter} {row.removed:,} {row.unit}" for row in removals) or "nothing"
        )
        if not counts[PASS]:
            raise InputError(
                f"No variant in {listing(dict.fromkeys(blocks.values()))} passes QC. "
                f"Removed: {outcome}. Check the call set, "
                "or change the thresholds under `qc` in the config."
                + depth_advice(counts, counts["variants"])
            )
    log.info(f"Kept {counts[PASS]:,} variants and {kept.sum():,} samples. Removed: {outcome}")
    for name, number in zip(summary["filter"], summary["removed"], strict=True):
        enter_removed(name, number)
    n_repeats = given.n_records - counts["variants"]
    leave_out(GENOTYPES, "variant", n_repeats, "they repeat a variant, and were merged with it")
    verdicts = np.where(kept, PASS, "sample_missingness")
    per_sample = {"sample": given.samples, "filter": verdicts, "n_missing": n_missing}
    write_table(files.samples, pd.DataFrame(per_sample).assign(n_variants=n_counted))
    write_table(files.summary, summary)
    write_table(files.distributions, distributions(counts, n_missing / max(n_counted, 1)))


def _count_missing(given: Blocks) -> tuple[np.ndarray, int]:
    """Return each sample's number of missing calls, and the number of variants counted."""
    n_missing, n_counted = np.zeros(len(given.samples), np.int64), 0
    for _, counted in progress(given.regions(), "regions counted", given.n_regions):
        n_counted += counted["variant"].nunique()
        for batch in progress(list(batches(counted)), "batches counted"):
            np.add.at(n_missing, given.missing_calls(batch).indices, 1)
    return n_missing, n_counted

"""The records of many blocks as variants in genome order, a bounded region at a time.

Blocks may overlap or be unsorted, and two records can left-align to the same indel.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.formats.genomes.contigs import contig_key, natural_order
from rvflow.qc.filters import AFTER_SAMPLE_FILTER, BEFORE_SAMPLE_FILTER, PASS, Site
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.progress import progress
from rvflow.store.genotypes import Layers, Store, split_by_size

RECORDS_PER_REGION = 250_000
WINDOW = 65_536  # bases; a region is made of whole windows
WINDOWS_PER_CONTIG = 2**32
CALLS_PER_BATCH = 4_000_000
ROW_COST = 10  # in calls, so that a batch of singletons is bounded too
BEST_FIRST = pd.Index([PASS, *AFTER_SAMPLE_FILTER, *reversed(BEFORE_SAMPLE_FILTER)])


def check_same_samples(
    first: Path, expected: Sequence[str], other: Path, found: Sequence[str]
) -> None:
    """Raise an InputError unless two call files hold the same people, in any order."""
    if differing := sorted(set(expected) ^ set(found)):
        raise InputError(
            f"{first} and {other} hold different samples: only one has {listing(differing)}. "
            "All call files must hold the same people."
        )


class Batch(NamedTuple):
    """The records of some variants, sorted by their call block and their row in it."""

    variants: np.ndarray  # ascending, each once
    targets: np.ndarray  # each record's place among them
    blocks: np.ndarray
    rows: np.ndarray


def batches(records: pd.DataFrame) -> Iterator[Batch]:
    """Split a region's records into batches of about CALLS_PER_BATCH calls and whole variants.

    `records` is the second table of `Blocks.regions`, or some of its rows.
    """
    numbers, blocks, rows, sizes = records[["variant", "block", "row", "size"]].to_numpy().T
    variants, targets = np.unique(numbers, return_inverse=True)
    for run in split_by_size(np.bincount(targets, sizes + ROW_COST), CALLS_PER_BATCH):
        members = np.arange(*np.searchsorted(targets, [run.start, run.stop]))
        members = members[np.lexsort([rows[members], blocks[members]])]
        yield Batch(variants[run], targets[members] - run.start, blocks[members], rows[members])


class Blocks:
    """All the call blocks of a study, read as one list of variants in genome order."""

    def __init__(self, sources: dict[Path, Path]) -> None:
        """Index the blocks. `sources` maps each to the user's call file, which messages name."""
        paths = list(sources)
        self._open = lru_cache(maxsize=8)(lambda number: Store(paths[number]))
        first, tables, self.n_symbolic = self._open(0), [], 0
        self.samples, self.n_withdrawn = first.samples, first.attributes["n_withdrawn"]
        for number, path in enumerate(progress(paths, "blocks read")):
            with Store(path) as block:
                self.n_symbolic += block.attributes["n_symbolic"]
                if not block.samples.equals(self.samples):
                    check_same_samples(
                        sources[paths[0]], self.samples, sources[path], block.samples
                    )
                sites = block.variants(["chrom", "pos"])
            sizes = sites.assign(pos=sites["pos"] // WINDOW * WINDOW).value_counts(sort=False)
            tables.append(sizes.reset_index().assign(block=number))
        windows = pd.concat(tables, ignore_index=True)
        spellings = windows["chrom"].unique()
        names = {contig_key(name): name for name in spellings}
        self._contigs = pd.Index(natural_order(names.values()), dtype="str")
        self._rank = {name: self._contigs.get_loc(names[contig_key(name)]) for name in spellings}
        self._windows = windows.assign(window=self._window_of(windows))
        sizes = self._windows.groupby("window")["count"].sum()
        runs = split_by_size(sizes.to_numpy(), RECORDS_PER_REGION)
        self._spans = [(sizes.index[run.start], sizes.index[run.stop - 1]) for run in runs]
        self.n_regions, self.n_records = len(runs), int(sizes.sum())
        self._region = lru_cache(maxsize=1)(self._read_region)

    def regions(self) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield two tables for each region: its variants, and the records whose calls count.

        The first has the fields of `Site`. The second gives each record's `variant` (a row of the
        first), its `block` and its `row` there, its number of calls (`size`) and whether it
        `passes`.
        """
        for span in self._spans:
            variants, counted = self._region(*span)
            yield variants.copy(deep=False), counted

    def calls(self, batch: Batch) -> Layers:
        """Read a batch's calls, as variants x samples.

        Where records of one variant disagree, the highest ALT count stands, then a missing call.
        """
        alt, missing = (self._layer(layer, batch) for layer in Layers._fields)
        if len(batch.targets) > len(batch.variants):
            missing = missing - missing.multiply(alt > 0)
        return Layers(alt, missing)

    def missing_calls(self, batch: Batch) -> sparse.csr_array:
        """Return the missing calls of `calls`, without reading the ALT counts where it can."""
        has_repeats = len(batch.targets) > len(batch.variants)
        return self.calls(batch).missing if has_repeats else self._layer("missing", batch)

    def _layer(self, layer: str, batch: Batch) -> sparse.csr_array:
        pieces = [
            self._open(block).read_layer(layer, batch.rows[batch.blocks == block])
            for block in np.unique(batch.blocks)
        ]
        calls = pieces[0] if len(pieces) == 1 else sparse.vstack(pieces, format="csr")
        if (np.diff(batch.targets) > 0).all():
            return calls
        order, repeats = np.argsort(batch.targets, kind="stable"), np.bincount(batch.targets)
        firsts = np.cumsum(repeats) - repeats
        merged = calls[order[firsts]]
        for repeat in range(1, repeats.max()):
            merged = merged.maximum(calls[order[firsts + np.minimum(repeat, repeats - 1)]])
        return merged

    def _window_of(self, sites: pd.DataFrame) -> np.ndarray:
        """Number each site's window, so that the numbers ascend along the genome."""
        numbers, names = pd.factorize(sites["chrom"])
        ranks = np.array([self._rank[name] for name in names], np.int64)[numbers]
        return ranks * WINDOWS_PER_CONTIG + sites["pos"].to_numpy() // WINDOW

    def _read_region(self, first: int, last: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        tables = []
        for block in self._windows["block"][self._windows["window"].between(first, last)].unique():
            table = self._open(block).variants()
            table = table.assign(window=self._window_of(table), block=block, row=table.index)
            tables.append(table[table["window"].between(first, last)])
        records = pd.concat(tables, ignore_index=True)
        records["chrom"] = self._contigs[records["window"] // WINDOWS_PER_CONTIG]
        records["rank"] = BEST_FIRST.get_indexer(records["filter"])
        key = ["window", "pos", "ref", "alt"]
        records = records.sort_values([*key, "rank"], ignore_index=True)
        is_best = ~records.duplicated(key)
        records["variant"] = is_best.cumsum() - 1
        # A variant stands or falls with its best record, and only records that did as well count.
        usable = records[
            (records["rank"] == records["rank"].where(is_best).ffill())
            & ~records["filter"].isin(BEFORE_SAMPLE_FILTER)
        ]
        counted = usable[["variant", "block", "row"]].assign(
            size=usable["alt_count"] + usable["n_missing"], passes=usable["filter"] == PASS
        )
        return records.loc[is_best, list(Site._fields)].reset_index(drop=True), counted

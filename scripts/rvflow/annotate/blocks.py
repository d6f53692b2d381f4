"""Computes and caches one source's values for a block of consecutive rows of the pairs.

Only rows that no earlier run has seen are computed. The cache has a folder for each contig, with
Parquet shards whose names start with their first and last position.
"""

import logging
import uuid
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from rvflow.annotate.pairs import load_pairs
from rvflow.annotate.source import APPLIES, Source
from rvflow.runtime.progress import progress
from rvflow.store.frames import frame_columns, load_frame, save_frame

log = logging.getLogger(__name__)
KIND, CACHE_KIND = "annotation block", "annotation cache"
ROW = "__row"
SITE = ["pos", "ref", "alt"]
KEY = [*SITE, "gene_id"]


def annotate_block(
    source: Source,
    pairs: Path,
    part: tuple[int, int],
    cache: Path,
    earlier: Sequence[Path],
    output: Path,
) -> None:
    """Write the source's values for one part of the `pairs`, and which rows it applies to.

    `part` is (number from 1, number of parts). The name of the folder `cache` must change with
    anything that decides the values. Rows that have all their values in the blocks of an `earlier`
    source are not computed.
    """
    columns, contigs = _kept(source), list(load_pairs(pairs, part))
    values, applies = pd.DataFrame(columns=columns, dtype=np.float32), pd.Series(dtype=bool)
    if contigs:
        rows = pd.concat(contigs)
        applies = _applies(source, rows, earlier)
        values = _cached_or_computed(source, rows[applies], cache).reindex(rows.index)
    save_frame(
        output, KIND, values.assign(**{APPLIES: applies, ROW: values.index.astype(np.int64)})
    )


def rows_to_compute(
    source: Source, pairs: Path, part: tuple[int, int], cache: Path, earlier: Sequence[Path]
) -> pd.DataFrame:
    """Return the rows that `annotate_block` would now hand to the source."""
    if not (contigs := list(load_pairs(pairs, part))):
        return pd.DataFrame()
    rows = pd.concat(contigs)
    rows = rows[_applies(source, rows, earlier)]
    return rows.drop(_cached(source, rows, cache).index)


def _kept(source: Source) -> list[str]:
    return [*source.columns, *source.marks]


def _applies(source: Source, rows: pd.DataFrame, earlier: Sequence[Path]) -> pd.Series:
    applies, columns = source.applies_to(rows), list(source.columns)
    if earlier and set(columns) <= set(frame_columns(earlier[0], KIND)):
        applies &= load_blocks(earlier, rows.index)[columns].isna().any(axis=1)
    return applies


def load_blocks(paths: Sequence[Path], rows: pd.Index) -> pd.DataFrame:
    """Return a source's values for consecutive `rows`, from files that `annotate_block` wrote."""
    span = [(ROW, ">=", rows[0]), (ROW, "<=", rows[-1])]
    return pd.concat(load_frame(path, KIND, None, span) for path in paths).set_index(ROW).loc[rows]


def _cached(source: Source, rows: pd.DataFrame, cache: Path) -> pd.DataFrame:
    columns = _kept(source)
    found = [pd.DataFrame(columns=columns, dtype=np.float32)]
    for contig, contig_rows in rows.groupby("chrom", sort=False):
        found += _from_cache(cache / quote(contig, safe=""), contig_rows, columns)
    return pd.concat(found)


def _cached_or_computed(source: Source, rows: pd.DataFrame, cache: Path) -> pd.DataFrame:
    columns, found = _kept(source), [_cached(source, rows, cache)]
    new = rows.drop(found[0].index)
    log.info(f"{len(new):,} rows to compute, and {len(rows) - len(new):,} known from earlier runs")
    edges = _edges_of_batches(new["gene_id"], source.rows_per_batch)
    unsaved = []
    for start, end in progress(list(pairwise(edges)), "batches"):
        batch = new.iloc[start:end]
        unsaved.append(source.annotate(batch).reindex(batch.index)[columns].astype(np.float32))
        if sum(map(len, unsaved)) >= source.rows_per_chunk or end == len(new):
            found.append(pd.concat(unsaved))
            for contig, contig_rows in new.loc[found[-1].index].groupby("chrom", sort=False):
                _save_shard(cache / quote(contig, safe=""), contig_rows[KEY].join(found[-1]))
            unsaved = []
    return pd.concat(found)


def _edges_of_batches(genes: pd.Series, size: int) -> list[int]:
    """Cut rows into about even batches. A gene's rows share work, so most stay together."""
    even = np.linspace(0, len(genes), -(-len(genes) // size) + 1).astype(int)
    starts = np.append(np.flatnonzero(genes != genes.shift()), len(genes))
    following = starts[np.searchsorted(starts, even)]
    return np.where(following - even <= size // 4, following, even).tolist()


def _save_shard(folder: Path, rows: pd.DataFrame) -> None:
    name = f"{rows['pos'].min()}-{rows['pos'].max()}-{uuid.uuid4().hex}.parquet"
    save_frame(folder / name, CACHE_KIND, rows)


def forget_other_sites(caches: Path, pairs: Path) -> None:
    """Erase cached variants that `pairs` lacks, such as those that only a withdrawn person had."""
    shards = defaultdict(list)
    for path in caches.glob("*/*/*-*-*.parquet"):
        shards[unquote(path.parent.name)].append(path)
    for rows in progress(load_pairs(pairs), "contigs"):
        sites = pd.MultiIndex.from_frame(rows[SITE].drop_duplicates())
        for path in shards.pop(rows["chrom"].iloc[0], []):
            cached = load_frame(path, CACHE_KIND)
            kept = sites.get_indexer(pd.MultiIndex.from_frame(cached[SITE])) >= 0
            if not kept.all():
                if kept.any():
                    _save_shard(path.parent, cached[kept])
                path.unlink()
    for path in chain(*shards.values()):
        path.unlink()


def _from_cache(folder: Path, rows: pd.DataFrame, columns: list[str]) -> list[pd.DataFrame]:
    low, high = rows["pos"].min(), rows["pos"].max()
    shards = [
        load_frame(path, CACHE_KIND, None, [("pos", ">=", low), ("pos", "<=", high)])
        for path in sorted(folder.glob("*.parquet"))
        for first, last, _ in [path.stem.split("-")]
        if int(first) <= high and int(last) >= low
    ]
    if not shards:
        return []
    known = pd.concat(shards).drop_duplicates(KEY)
    return [rows[KEY].rename_axis(ROW).reset_index().merge(known, on=KEY).set_index(ROW)[columns]]

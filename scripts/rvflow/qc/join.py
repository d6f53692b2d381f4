"""Blocks to one store. The sample filter belongs here, since it needs every block."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.columns import VARIANT_KEY
from rvflow.errors import InputError, listing
from rvflow.formats.contigs import contig_key, contig_keys, natural_order
from rvflow.formats.result_tables import write_table
from rvflow.progress import progress
from rvflow.qc.filters import AFTER_SAMPLE_FILTER, BEFORE_SAMPLE_FILTER, PASS, Site
from rvflow.qc.summary import distributions, summarize
from rvflow.store.frames import save_frame
from rvflow.store.genotypes import MISSING, Store, create_store, split_by_size

log = logging.getLogger(__name__)
# Where records of one variant disagree, the call with the highest rank stands.
RANK_OF_CODE = np.array([0, 2, 3, 1], np.int8)
CODE_OF_RANK = np.argsort(RANK_OF_CODE).astype(np.int8)
ROW_COST = 10  # in calls, so that a batch of singletons is bounded too


def check_same_samples(
    first: Path, expected: Sequence[str], other: Path, found: Sequence[str]
) -> None:
    if differing := sorted(set(expected) ^ set(found)):
        raise InputError(
            f"{first} and {other} hold different samples: only one has {listing(differing)}. "
            "All call files must hold the same people."
        )


def join_blocks(
    blocks: dict[Path, Path],
    store_path: Path,
    sample_table: Path,
    qc_folder: Path,
    max_sample_missing: float,
) -> None:
    """`blocks` maps each block to its call file."""
    paths = list(blocks)
    samples, by_contig, left_out = _read_records(blocks)
    variants, counted = _number_variants(by_contig)
    n_counted = int((~variants["filter"].isin(BEFORE_SAMPLE_FILTER)).sum())
    n_missing = np.zeros(len(samples), np.int64)
    for _, calls in _merged_calls(paths, counted):
        n_missing += np.bincount(calls.indices[calls.data == MISSING], minlength=len(samples))
    kept = n_missing / max(n_counted, 1) <= max_sample_missing
    with create_store(store_path, samples[kept]) as store:
        for numbers, calls in _merged_calls(paths, counted[counted["passes"]]):
            carried = store.append_carried(calls if kept.all() else calls[:, kept])
            variants.loc[numbers[~carried], "filter"] = "no_carrier"
        summary = summarize(variants, kept, *left_out)
        removals = summary[summary["removed"] > 0].itertuples()
        outcome = (
            ", ".join(f"{row.filter} {row.removed:,} {row.unit}" for row in removals) or "nothing"
        )
        passed = variants.loc[variants["filter"] == PASS, VARIANT_KEY]
        if passed.empty:
            raise InputError(
                f"No variant in {listing(dict.fromkeys(blocks.values()))} passes QC. Removed: {outcome}. Check the call "
                "set, or change the thresholds under `qc` in the config."
            )
        store.describe(passed)
    log.info(f"Kept {len(passed):,} variants and {kept.sum():,} samples. Removed: {outcome}")
    save_frame(qc_folder / "variants.parquet", "variant QC table", variants)
    verdicts = np.where(kept, PASS, "sample_missingness")
    per_sample = {"sample": samples, "filter": verdicts, "n_missing": n_missing}
    write_table(sample_table, pd.DataFrame(per_sample).assign(n_variants=n_counted))
    write_table(qc_folder / "summary.tsv", summary)
    write_table(
        qc_folder / "distributions.tsv", distributions(variants, n_missing / max(n_counted, 1))
    )


def _read_records(
    blocks: dict[Path, Path],
) -> tuple[pd.Index, dict[str, list[pd.DataFrame]], tuple[int, int]]:
    """The samples, every block's sites by contig, and the numbers of withdrawn samples and of
    symbolic alleles.
    """
    tables, spellings = defaultdict(list), {}
    first, first_source = next(iter(blocks.items()))
    with Store(first) as store:
        samples, n_withdrawn, n_symbolic = store.samples, store.attributes["n_withdrawn"], 0
    for number, (path, source) in enumerate(progress(blocks.items(), "blocks read")):
        with Store(path) as block:
            n_symbolic += block.attributes["n_symbolic"]
            if not block.samples.equals(samples):
                check_same_samples(first_source, samples, source, block.samples)
            rows = np.arange(block.n_variants, dtype=np.int32)
            table = block.variants().assign(block=np.int32(number), row=rows)
        for name in table["chrom"].unique():
            spellings[name] = contig_key(name)
        for key, own in table.groupby(contig_keys(table["chrom"])):
            tables[key].append(own.drop(columns="chrom"))
    names = {key: name for name, key in spellings.items()}
    by_contig = {names[key]: own for key, own in tables.items()}
    # Files without any variant still give the columns.
    return samples, by_contig or {"": [table]}, (n_withdrawn, n_symbolic)


def _number_variants(by_contig: dict[str, list[pd.DataFrame]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The variants in genome order, and where the records lie whose calls count.

    It empties `by_contig`, so that only one contig's records are ever held twice.
    """
    order = pd.Index([PASS, *AFTER_SAMPLE_FILTER, *reversed(BEFORE_SAMPLE_FILTER)])
    variants: list[pd.DataFrame] = []
    counted, n_before = [], 0
    for contig in natural_order(by_contig):
        records = pd.concat(by_contig.pop(contig), ignore_index=True).assign(chrom=contig)
        records["rank"] = order.get_indexer(records["filter"])
        records = records.sort_values([*VARIANT_KEY, "rank"], ignore_index=True)
        is_best = ~records.duplicated(VARIANT_KEY)
        records["variant"] = n_before + is_best.cumsum() - 1
        n_before += is_best.sum()
        variants.append(records.loc[is_best, list(Site._fields)])
        # A variant stands or falls with its best record, and only records that did as well count.
        own = records[
            (records["rank"] == records["rank"].where(is_best).ffill())
            & ~records["filter"].isin(BEFORE_SAMPLE_FILTER)
        ]
        counted.append(
            own[["variant", "block", "row"]].assign(
                size=own["alt_count"] + own["n_missing"], passes=own["filter"] == PASS
            )
        )
    return pd.concat(variants, ignore_index=True), pd.concat(counted, ignore_index=True)


def _merged_calls(
    paths: list[Path], records: pd.DataFrame
) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """Variant numbers and their calls, in bounded batches, with repeated records merged."""
    open_block = lru_cache(maxsize=8)(lambda number: Store(paths[number]))
    sizes = records["size"].groupby(records["variant"]).sum()
    for run in progress(split_by_size(sizes.to_numpy() + ROW_COST), "batches of variants"):
        numbers = sizes.index[run].to_numpy()
        start, stop = records["variant"].searchsorted([numbers[0], numbers[-1] + 1])
        batch = records.iloc[start:stop].sort_values(["block", "row"])
        calls = sparse.vstack(
            [
                open_block(block).read(rows.to_numpy())
                for block, rows in batch.groupby("block")["row"]
            ],
            format="csr",
        )
        yield numbers, _merge_rows(calls, np.searchsorted(numbers, batch["variant"]))


def _merge_rows(calls: sparse.csr_array, targets: np.ndarray) -> sparse.csr_array:
    """Blocks overlap at their edges, and two records can left-align to the same indel."""
    order = np.argsort(targets, kind="stable")
    firsts = np.flatnonzero(np.diff(targets[order], prepend=-1))
    repeats = np.diff(firsts, append=len(targets))
    calls.data = RANK_OF_CODE[calls.data]
    merged = calls[order[firsts]]
    for repeat in range(1, repeats.max()):
        merged = merged.maximum(calls[order[firsts + np.minimum(repeat, repeats - 1)]])
    merged.data = CODE_OF_RANK[merged.data]
    return merged

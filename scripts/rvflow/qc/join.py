"""Blocks to one store. The sample filter belongs here, since it needs every block."""

import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.columns import VARIANT_KEY
from rvflow.errors import InputError, listing
from rvflow.formats.contigs import contig_key, in_genome_order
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
    samples, records, left_out = _read_records(blocks)
    variants = records.drop_duplicates("variant").set_index("variant")[list(Site._fields)]
    # A variant stands or falls with its best record, and only records that did as well count.
    records = records[
        records["filter"].to_numpy() == variants["filter"].to_numpy()[records["variant"]]
    ]
    counted = records[~records["filter"].isin(BEFORE_SAMPLE_FILTER)]
    n_counted = counted["variant"].nunique()
    n_missing = np.zeros(len(samples), np.int64)
    for _, calls in _merged_calls(paths, counted):
        n_missing += np.bincount(calls.indices[calls.data == MISSING], minlength=len(samples))
    kept = n_missing / max(n_counted, 1) <= max_sample_missing
    with create_store(store_path, samples[kept]) as store:
        for numbers, calls in _merged_calls(paths, counted[counted["filter"] == PASS]):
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


def _read_records(blocks: dict[Path, Path]) -> tuple[pd.Index, pd.DataFrame, tuple[int, int]]:
    """Every block's sites in genome order. Records of one variant share a number, best first.

    Also the numbers of withdrawn samples and of symbolic alleles.
    """
    tables = []
    first, first_source = next(iter(blocks.items()))
    with Store(first) as store:
        samples, n_withdrawn, n_symbolic = store.samples, store.attributes["n_withdrawn"], 0
    for number, (path, source) in enumerate(progress(blocks.items(), "blocks read")):
        with Store(path) as block:
            n_symbolic += block.attributes["n_symbolic"]
            if not block.samples.equals(samples):
                check_same_samples(first_source, samples, source, block.samples)
            tables.append(block.variants().assign(block=number, row=np.arange(block.n_variants)))
    records = pd.concat(tables, ignore_index=True)
    spellings = {contig_key(name): name for name in records["chrom"].unique()}
    records["chrom"] = (
        records["chrom"]
        .map({n: spellings[contig_key(n)] for n in records["chrom"].unique()})
        .astype("str")
    )
    order = [PASS, *AFTER_SAMPLE_FILTER, *reversed(BEFORE_SAMPLE_FILTER)]
    records["rank"] = pd.Index(order).get_indexer(records["filter"])
    records = in_genome_order(records, then=["rank"])
    records["variant"] = (~records.duplicated(VARIANT_KEY)).cumsum() - 1
    return samples, records, (n_withdrawn, n_symbolic)


def _merged_calls(
    paths: list[Path], records: pd.DataFrame
) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """Variant numbers and their calls, in bounded batches, with repeated records merged."""
    open_block = lru_cache(maxsize=8)(lambda number: Store(paths[number]))
    sizes = (records["alt_count"] + records["n_missing"]).groupby(records["variant"]).sum()
    for run in progress(split_by_size(sizes.to_numpy()), "batches of variants"):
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

"""Upstream DeepRVAT's sample-major genotypes to the variant-major store, in bounded memory."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.columns import VARIANT_KEY
from rvflow.errors import InputError
from rvflow.formats import deeprvat
from rvflow.progress import progress
from rvflow.store.genotypes import CALLS_PER_BLOCK, create_store, split_by_size

log = logging.getLogger(__name__)
CALL = np.dtype([("variant", np.int32), ("sample", np.int32), ("count", np.int8)])


def import_genotypes(folder: Path, output: Path) -> None:
    variants = deeprvat.read_variants(folder)
    samples, place = np.unique(deeprvat.read_samples(folder), return_inverse=True)
    ids = pd.Index(variants["id"])
    sizes = np.zeros(len(variants), np.int64)
    for calls in progress(_calls(folder, ids, place), "batches of samples counted"):
        sizes += np.bincount(calls["variant"], minlength=len(variants))
    runs = split_by_size(sizes, 4 * CALLS_PER_BLOCK)
    with (
        create_store(output, samples.tolist()) as store,
        tempfile.TemporaryDirectory(prefix=".draft-", dir=output.parent) as spill,
    ):
        for calls in progress(_calls(folder, ids, place), "batches of samples sorted"):
            calls = calls[np.argsort(calls["variant"])]
            pieces = np.split(calls, np.searchsorted(calls["variant"], [r.stop for r in runs[:-1]]))
            for number, piece in enumerate(pieces):
                with Path(spill, str(number)).open("ab") as file:
                    piece.tofile(file)
        for number, run in enumerate(progress(runs, "batches of variants written")):
            calls = np.fromfile(Path(spill, str(number)), CALL)
            places = calls["variant"] - run.start, calls["sample"]
            block = sparse.csr_array((calls["count"], places), (run.stop - run.start, len(samples)))
            if block.nnz != len(calls):
                raise InputError(
                    f"{folder / deeprvat.GENOTYPES} lists a variant twice for one sample. Run "
                    "DeepRVAT's preprocessing again, on blocks that do not overlap."
                )
            store.append(block)
        store.describe(variants[VARIANT_KEY])
    log.info(
        f"Imported {len(variants):,} variants and {len(samples):,} samples. No QC was applied, and "
        "this format does not tell missing calls from reference calls"
    )


def _calls(folder: Path, ids: pd.Index, place: np.ndarray) -> Iterator[np.ndarray]:
    for samples, variant_ids, counts in deeprvat.read_calls(folder):
        calls = np.empty(len(samples), CALL)
        calls["variant"], calls["sample"] = ids.get_indexer(variant_ids), place[samples]
        calls["count"] = counts
        if (unknown := variant_ids[calls["variant"] < 0]).size:
            raise InputError(
                f"{folder / deeprvat.GENOTYPES} has variant id {unknown[0]}, which "
                f"{deeprvat.VARIANTS} lacks. Both files must come from one preprocessing run."
            )
        yield calls

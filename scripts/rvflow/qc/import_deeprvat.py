"""Converting upstream DeepRVAT's sample-major genotypes to the store, in bounded memory."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.formats import deeprvat
from rvflow.formats.columns import VARIANT_KEY
from rvflow.qc.summary import enter_removed
from rvflow.qc.transpose import count_by, pack_calls, regroup_by
from rvflow.qc.withdrawal import remaining_samples
from rvflow.runtime.errors import InputError
from rvflow.store.genotype_writer import create_store

log = logging.getLogger(__name__)


def import_genotypes(folder: Path, output: Path, withdrawn: Path | None = None) -> None:
    """Write the genotypes of upstream's data folder as a store, without applying QC.

    Withdrawn people are left out, as are the variants that no one else carries.
    """
    samples, place = remaining_samples(deeprvat.read_samples(folder), withdrawn)
    variants = deeprvat.read_variants(folder)
    ids = pd.Index(variants["id"])
    sizes = count_by("variant", len(ids), _calls(folder, ids, place))
    with create_store(output, samples) as store:
        for run, calls in regroup_by("variant", sizes, _calls(folder, ids, place), output.parent):
            places = calls["variant"] - run.start, calls["sample"]
            block = sparse.csr_array((calls["count"], places), (run.stop - run.start, len(samples)))
            if block.nnz != len(calls):
                raise InputError(
                    f"{folder / deeprvat.GENOTYPES} lists a variant twice for one sample. Run "
                    "DeepRVAT's preprocessing again, on blocks that do not overlap."
                )
            store.append_carried(block)
        store.describe(variants.loc[sizes > 0, VARIANT_KEY])
    enter_removed("withdrawn", len(place) - len(samples))
    enter_removed("no_carrier", int((sizes == 0).sum()))
    log.info(
        f"Imported {(sizes > 0).sum():,} variants and {len(samples):,} samples. No QC was applied, "
        "and this format does not tell missing calls from reference calls"
    )


def _calls(folder: Path, ids: pd.Index, place: np.ndarray) -> Iterator[np.ndarray]:
    for samples, variant_ids, counts in deeprvat.read_calls(folder):
        calls = pack_calls(ids.get_indexer(variant_ids), place[samples], counts)
        if (unknown := variant_ids[calls["variant"] < 0]).size:
            raise InputError(
                f"{folder / deeprvat.GENOTYPES} has variant id {unknown[0]}, which "
                f"{deeprvat.VARIANTS} lacks. Both files must come from one preprocessing run."
            )
        yield calls[calls["sample"] >= 0]

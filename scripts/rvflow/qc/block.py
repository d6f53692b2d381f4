"""QC of one call file, or of a part of one, in a single pass. The result is a call block."""

import logging
import typing
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.config.settings.qc import QcSettings
from rvflow.formats.calls import open_calls
from rvflow.formats.calls.base import CallReader
from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.sites import normalize
from rvflow.qc.filters import BEFORE_SAMPLE_FILTER, PASS, Site, filter_record
from rvflow.qc.merge import ROW_COST
from rvflow.qc.withdrawal import remaining_samples
from rvflow.runtime.files import atomic
from rvflow.runtime.left_out import counting_part
from rvflow.runtime.progress import progress
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import stack_calls

log = logging.getLogger(__name__)
CALLS_PER_WRITE = 500_000


def filter_to_folder(
    call_format: str,
    files: Sequence[Path],
    reference: Path | None,
    folder: Path,
    settings: QcSettings,
    withdrawn: Path | None = None,
    part: tuple[int, int] = (1, 1),
) -> None:
    """Run QC on a call file, or on a part of it, and write the result as a block in `folder`."""
    reader, genome = open_calls(call_format, files), Reference(reference) if reference else None
    with atomic(folder) as draft:
        filter_block(reader, genome, draft / "0001.h5", settings, withdrawn, part)


def filter_block(
    reader: CallReader,
    reference: Reference | None,
    output: Path,
    settings: QcSettings,
    withdrawn: Path | None = None,
    part: tuple[int, int] = (1, 1),
) -> None:
    """Write every site with its verdict, and the calls that the sample filter will need.

    `output` has the store's format, with the fields of `Site` as its table of variants. `part` is
    such as (3, 8), for the third of eight parts of the file.
    """
    samples, place = remaining_samples(reader.samples, withdrawn)
    analysed = place >= 0
    sites: list[Site] = []
    with create_store(output, samples) as store, counting_part(part):
        pending: list[tuple[np.ndarray, np.ndarray]] = []
        n_pending = n_alleles = 0
        for record in progress(reader.records(reference, settings.use_depths, part), "records"):
            n_alleles += len(record.alts)
            for site, people, codes in filter_record(record, analysed, len(samples), settings):
                kept = slice(0) if site.filter in BEFORE_SAMPLE_FILTER else slice(None)
                sites.append(site)
                pending.append((place.take(people[kept]), codes[kept].copy()))
                n_pending += len(pending[-1][0]) + ROW_COST
            if n_pending >= CALLS_PER_WRITE:
                store.append(stack_calls(pending, len(samples)))
                pending, n_pending = [], 0
        store.append(stack_calls(pending, len(samples)))
        table = pd.DataFrame(sites, columns=Site._fields).astype(typing.get_type_hints(Site))
        table[VARIANT_KEY] = normalize(table, reference)
        store.describe(table, n_withdrawn=int((~analysed).sum()), n_symbolic=n_alleles - len(sites))
    log.info(f"{reader.path}: {(table['filter'] == PASS).sum():,} of {len(table):,} variants pass")

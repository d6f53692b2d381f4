"""One call file to one block of the store, in a single pass over its genotypes."""

import logging
import typing
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.columns import VARIANT_KEY
from rvflow.formats.bcftools import normalize
from rvflow.formats.fasta import Reference
from rvflow.formats.vcf import Record, VcfReader
from rvflow.progress import progress
from rvflow.qc.filters import BEFORE_SAMPLE_FILTER, PASS, Site, filter_record
from rvflow.settings import QcSettings
from rvflow.store.genotypes import CALLS_PER_BLOCK, create_store, stack_calls

log = logging.getLogger(__name__)


def checked_records(reader: VcfReader, reference: Reference) -> Iterator[Record]:
    """Records under the FASTA's contig names, with REF known to match it."""
    for record in reader:
        contig = reference.contig(record.chrom, reader.path)
        reference.check_ref(contig, record.pos, record.ref, reader.path)
        yield record._replace(chrom=contig)


def filter_block(calls: Path, reference_folder: Path, output: Path, settings: QcSettings) -> None:
    """Write every site with its verdict, and the calls that the sample filter will need."""
    reference = Reference(reference_folder)
    reader = VcfReader(calls, settings.use_depths)
    # Sorted IDs make every later result independent of the order of the sample columns.
    sorted_samples, place = np.unique(reader.samples, return_inverse=True)
    sites: list[Site] = []
    with create_store(output, sorted_samples.tolist()) as store:
        pending: list[tuple[np.ndarray, np.ndarray]] = []
        n_pending = 0
        for record in progress(checked_records(reader, reference), "records"):
            for site, samples, codes in filter_record(record, settings):
                kept = slice(0) if site.filter in BEFORE_SAMPLE_FILTER else slice(None)
                sites.append(site)
                pending.append((place[samples[kept]], codes[kept].copy()))
                n_pending += len(pending[-1][0])
            if n_pending >= CALLS_PER_BLOCK:
                store.append(stack_calls(pending, len(place)))
                pending, n_pending = [], 0
        store.append(stack_calls(pending, len(place)))
        table = pd.DataFrame(sites, columns=Site._fields).astype(typing.get_type_hints(Site))
        table[VARIANT_KEY] = normalize(table, reference)
        store.describe(table)
    log.info(f"{calls}: {(table['filter'] == PASS).sum():,} of {len(table):,} variants pass")

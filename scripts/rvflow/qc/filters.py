"""The filters that one record decides, from its FILTER value to its coverage."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rvflow.formats.calls.base import BASES, NO_ALLELE, NO_CALL, Record
from rvflow.formats.contigs import contig_key
from rvflow.settings import QcSettings
from rvflow.stats.exact_tests import hwe_p
from rvflow.store.genotypes import MISSING

PASS = "PASS"
BEFORE_SAMPLE_FILTER = [
    "not_autosome",
    "caller_filter",
    "allele_balance",
    "variant_missingness",
    "hwe",
]
AFTER_SAMPLE_FILTER = ["coverage", "no_carrier"]
HEMIZYGOUS = ("X", "Y", "MT")


class Site(NamedTuple):
    """One ALT allele of a record, and the first filter that removes it."""

    chrom: str
    pos: int
    ref: str
    alt: str
    filter: str
    hwe_p: float
    n_masked: int  # calls that are missing after the depth filter
    n_covered: int
    n_half_calls: int
    n_low_depth: int


def filter_record(
    record: Record, analysed: np.ndarray, n_samples: int, settings: QcSettings
) -> Iterator[tuple[Site, np.ndarray, np.ndarray]]:
    """Split a record into sites, each with the samples and codes of its calls.

    Only the `n_samples` people who are `analysed` count.
    """
    own = analysed[record.calls.samples]
    samples, first, second = (values[own] for values in record.calls)
    allele_depths = None if record.allele_depths is None else record.allele_depths[own]
    haploid = second == NO_ALLELE
    second = np.where(haploid, first, second)  # a haploid call counts as a homozygote
    uncalled = (first == NO_CALL) | (second == NO_CALL)
    n_half_calls = np.count_nonzero((first == NO_CALL) != (second == NO_CALL))
    depth = record.depth
    n_covered = (
        n_samples
        if depth is None
        else np.count_nonzero((depth >= settings.coverage_depth) & analysed)
    )
    is_autosome = contig_key(record.chrom) not in HEMIZYGOUS
    # Males written as homozygotes look like a lack of heterozygotes, so only an excess can count.
    excess_only = not is_autosome and not (haploid & ~uncalled).any()
    for number, alt in enumerate(record.alts, start=1):
        if not BASES.fullmatch(alt) or alt == record.ref:
            continue
        is_indel = len(alt) != len(record.ref)
        missing, called = samples[uncalled], ~uncalled
        if depth is not None:
            min_depth = settings.min_depth_indel if is_indel else settings.min_depth_snp
            masked = (depth < min_depth) & (depth >= 0) & analysed
            masked[missing] = True
            missing, called = np.flatnonzero(masked), ~masked[samples]
        counts = ((first == number).astype(np.int8) + (second == number)) * called
        n_het, n_hom = np.count_nonzero(counts == 1), np.count_nonzero(counts[~haploid] == 2)
        n_diploid = n_samples - len(missing) - np.count_nonzero(haploid & called)
        p = hwe_p(n_diploid - n_het - n_hom, n_het, n_hom, excess_only)
        is_balanced = allele_depths is None or (counts == 2).any()
        if allele_depths is not None and not is_balanced:
            reads = allele_depths[counts == 1]
            min_balance = settings.min_balance_indel if is_indel else settings.min_balance_snp
            is_balanced = (reads[:, number] / np.maximum(reads.sum(axis=1), 1) > min_balance).any()
        passes = {
            "not_autosome": is_autosome or not settings.autosomes_only,
            "caller_filter": set(record.filters) <= set(settings.keep_filters),
            "allele_balance": is_balanced,
            "variant_missingness": len(missing) / n_samples < settings.max_variant_missing,
            "hwe": p > settings.min_hwe_p or settings.min_hwe_p == 0,
            "coverage": n_covered / n_samples >= settings.min_coverage,
        }
        verdict = next((name for name, passed in passes.items() if not passed), PASS)
        counted = [len(missing), n_covered, n_half_calls, len(missing) - np.count_nonzero(uncalled)]
        yield (
            Site(record.chrom, record.pos, record.ref, alt, verdict, p, *map(int, counted)),
            np.concatenate([samples[counts > 0], missing]),
            np.concatenate([counts[counts > 0], np.full(len(missing), MISSING, np.int8)]),
        )

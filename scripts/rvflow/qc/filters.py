"""The filters that one record decides: half calls, depth, balance, missingness, HWE, coverage."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rvflow.formats.vcf import NO_ALLELE, NO_CALL, Record
from rvflow.settings import QcSettings
from rvflow.stats.hwe import hwe_p
from rvflow.store.genotypes import MISSING

PASS = "PASS"
BEFORE_SAMPLE_FILTER = ["allele_balance", "variant_missingness", "hwe"]
AFTER_SAMPLE_FILTER = ["coverage", "no_carrier"]
BASES = re.compile("[ACGTN]+")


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
    record: Record, settings: QcSettings
) -> Iterator[tuple[Site, np.ndarray, np.ndarray]]:
    """Split a record into sites, each with the samples and codes of its calls."""
    first, depth = record.first, record.depth
    n_samples = len(first)
    diploid = record.second != NO_ALLELE
    second = np.where(diploid, record.second, first)  # a haploid call counts as a homozygote
    uncalled = (first == NO_CALL) | (second == NO_CALL)
    n_half_calls = np.count_nonzero((first == NO_CALL) != (second == NO_CALL))
    n_covered = n_samples if depth is None else np.count_nonzero(depth >= settings.coverage_depth)
    for number, alt in enumerate(record.alts, start=1):
        if not BASES.fullmatch(alt) or alt == record.ref:
            continue
        is_indel = len(alt) != len(record.ref)
        missing = uncalled
        if depth is not None:
            min_depth = settings.min_depth_indel if is_indel else settings.min_depth_snp
            missing = uncalled | ((depth >= 0) & (depth < min_depth))
        samples = np.flatnonzero((first == number) | (second == number) | missing)
        counts = (first[samples] == number).astype(np.int8) + (second[samples] == number)
        codes = np.where(missing[samples], MISSING, counts).astype(np.int8)
        hets, homs = samples[codes == 1], samples[codes == 2]
        n_masked = len(samples) - len(hets) - len(homs)
        n_hom = np.count_nonzero(diploid[homs])
        p = hwe_p(np.count_nonzero(diploid & ~missing) - len(hets) - n_hom, len(hets), n_hom)
        min_balance = settings.min_balance_indel if is_indel else settings.min_balance_snp
        passes = {
            "allele_balance": len(homs) > 0 or _is_balanced(record, number, hets, min_balance),
            "variant_missingness": n_masked / n_samples < settings.max_variant_missing,
            "hwe": p > settings.min_hwe_p or settings.min_hwe_p == 0,
            "coverage": n_covered / n_samples >= settings.min_coverage,
        }
        verdict = next((name for name, passed in passes.items() if not passed), PASS)
        counted = map(
            int, [n_masked, n_covered, n_half_calls, n_masked - np.count_nonzero(uncalled)]
        )
        yield Site(record.chrom, record.pos, record.ref, alt, verdict, p, *counted), samples, codes


def _is_balanced(record: Record, number: int, hets: np.ndarray, min_balance: float) -> bool:
    if record.allele_depths is None:
        return True
    reads = np.maximum(record.allele_depths[hets], 0)
    return bool((reads[:, number] / np.maximum(reads.sum(axis=1), 1) > min_balance).any())

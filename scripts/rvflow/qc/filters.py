"""The filters that one record decides, from its FILTER value to its coverage."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rvflow.config.settings.qc import QcSettings
from rvflow.formats.calls.base import BASES, NO_ALLELE, NO_CALL, Record
from rvflow.formats.genomes.contigs import contig_key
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


# A call's kind for one ALT allele. A haploid call counts as a homozygote.
OTHER, HET, HOM, HAPLOID_OTHER, HAPLOID_ALT, UNCALLED, HALF_CALL, N_KINDS = range(8)
CODE_OF_KIND = np.array([0, 1, 2, 0, 2, MISSING, MISSING], np.int8)
# By its first and its second allele: another, the ALT, none or unknown.
KIND_OF_PAIR = np.array(
    [
        [OTHER, HET, HAPLOID_OTHER, HALF_CALL],
        [HET, HOM, HAPLOID_ALT, HALF_CALL],
        [UNCALLED] * 4,
        [HALF_CALL, HALF_CALL, UNCALLED, UNCALLED],
    ]
).ravel()


@lru_cache(maxsize=64)
def _roles(n_alleles: int, alt: int) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each allele number, where its row starts in KIND_OF_PAIR, and its column."""
    roles = np.zeros(n_alleles + 2, np.intp)
    roles[[alt, NO_ALLELE, NO_CALL]] = 1, 2, 3
    return 4 * roles, roles


def filter_record(
    record: Record, analysed: np.ndarray, n_samples: int, settings: QcSettings
) -> Iterator[tuple[Site, np.ndarray, np.ndarray]]:
    """Yield a site for each ALT allele made of bases, with its verdict and its calls.

    The calls are two arrays: the reader's numbers of the people who carry the allele or have a
    missing call, and their codes (1, 2 or MISSING). `analysed` has a flag for each of the reader's
    samples, and only the `n_samples` people whom it marks count.
    """
    analysed_calls = slice(None) if n_samples == len(analysed) else analysed[record.calls.samples]
    samples, first, second = (values[analysed_calls] for values in record.calls)
    depth = record.depth
    n_covered = (
        n_samples
        if depth is None
        else np.count_nonzero((depth >= settings.coverage_depth) & analysed)
    )
    is_autosome = contig_key(record.chrom) not in HEMIZYGOUS
    for number, alt in enumerate(record.alts, start=1):
        if not BASES.fullmatch(alt) or alt == record.ref:
            continue
        is_indel = len(alt) != len(record.ref)
        rows, columns = _roles(len(record.alts) + 1, number)
        people, kinds = samples, KIND_OF_PAIR.take(rows.take(first) + columns.take(second))
        n = given = np.bincount(kinds, minlength=N_KINDS).tolist()
        if depth is not None:
            min_depth = settings.min_depth_indel if is_indel else settings.min_depth_snp
            masked = (depth < min_depth) & (depth >= 0) & analysed
            kinds[masked[samples]] = UNCALLED
            masked[samples] = False
            people = np.concatenate([samples, np.flatnonzero(masked)])
            kinds = np.concatenate([kinds, np.full(len(people) - len(samples), UNCALLED)])
            n = np.bincount(kinds, minlength=N_KINDS).tolist()
        n_missing = n[UNCALLED] + n[HALF_CALL]
        n_diploid = n_samples - n_missing - n[HAPLOID_OTHER] - n[HAPLOID_ALT]
        # Males written as homozygotes look like a lack of heterozygotes, so only an excess can count.
        excess_only = not (is_autosome or given[HAPLOID_OTHER] or given[HAPLOID_ALT])
        p = hwe_p(n_diploid - n[HET] - n[HOM], n[HET], n[HOM], excess_only)
        is_balanced = record.allele_depths is None or n[HOM] or n[HAPLOID_ALT]
        if record.allele_depths is not None and not is_balanced:
            reads = record.allele_depths[analysed_calls][kinds[: len(samples)] == HET]
            min_balance = settings.min_balance_indel if is_indel else settings.min_balance_snp
            is_balanced = (reads[:, number] / np.maximum(reads.sum(axis=1), 1) > min_balance).any()
        passes = {
            "not_autosome": is_autosome or not settings.autosomes_only,
            "caller_filter": set(record.filters) <= set(settings.keep_filters),
            "allele_balance": is_balanced,
            "variant_missingness": n_missing / n_samples < settings.max_variant_missing,
            "hwe": p > settings.min_hwe_p or settings.min_hwe_p == 0,
            "coverage": n_covered / n_samples >= settings.min_coverage,
        }
        verdict = next((name for name, passed in passes.items() if not passed), PASS)
        n_low_depth = n_missing - given[UNCALLED] - given[HALF_CALL]
        counted = n_missing, int(n_covered), given[HALF_CALL], n_low_depth
        codes = CODE_OF_KIND.take(kinds)
        stored = codes > 0 if n[OTHER] or n[HAPLOID_OTHER] else slice(None)
        site = Site(record.chrom, record.pos, record.ref, alt, verdict, p, *counted)
        yield site, people[stored], codes[stored]

"""Rare genotypes, and their VCF records with read depths."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

COUNT_EXPONENT = -1.6
MAX_FREQUENCY = 0.02
MEAN_DEPTH, MAX_DEPTH = 30, 60
SHALLOW_FRACTION = 0.002  # of calls, which QC then masks


def allele_counts(rng: np.random.Generator, n_variants: int, n_samples: int) -> np.ndarray:
    """Draw each variant's allele count from a power law, up to a frequency of MAX_FREQUENCY."""
    counts = np.arange(1, round(2 * n_samples * MAX_FREQUENCY) + 1)
    weights = counts**COUNT_EXPONENT
    return rng.choice(counts, n_variants, p=weights / weights.sum())


def draw_calls(rng: np.random.Generator, counts: np.ndarray, n_samples: int) -> sparse.csr_array:
    """Draw variants x samples of allele counts, with at most `counts` alleles for each variant.

    Each allele lands on a random chromosome copy, so the calls are in Hardy-Weinberg equilibrium.
    """
    variants = np.repeat(np.arange(len(counts)), counts)
    copies = np.sort(variants * 2 * n_samples + rng.integers(0, 2 * n_samples, len(variants)))
    variants, samples = np.divmod(copies[np.diff(copies, prepend=-1) > 0] // 2, n_samples)
    alleles = np.ones(len(samples), np.int8)
    return sparse.csr_array((alleles, (variants, samples)), shape=(len(counts), n_samples))


def vcf_header(contig: str, length: int, samples: list[str]) -> bytes:
    """Return the header of a VCF file of one contig, for the lines of `vcf_records`."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    lines = [
        "##fileformat=VCFv4.2",
        f"##contig=<ID={contig},length={length}>",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Read depth">',
        '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads per allele">',
        '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Genotype quality">',
        '##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Genotype likelihoods">',
        "\t".join(columns),
    ]
    return ("\n".join(lines) + "\n").encode()


def _cell(alt_count: int, depth: int, alt_reads: int) -> str:
    """Return a call's GT:DP:AD:GQ:PL, as a joint caller writes them."""
    ref_reads = max(depth - alt_reads, 0)
    costs = [30 * alt_reads, 3 * depth, 30 * ref_reads]
    likelihoods = [max(cost - costs[alt_count], 0) for cost in costs]
    fields = (
        ["0/0", "0/1", "1/1"][alt_count],
        depth,
        f"{ref_reads},{alt_reads}",
        min(sorted(likelihoods)[1], 99),
    )
    return "\t" + ":".join(map(str, fields)) + ":" + ",".join(map(str, likelihoods))


def vcf_records(
    rng: np.random.Generator, variants: pd.DataFrame, calls: sparse.csr_array
) -> Iterator[bytes]:
    """Yield a VCF line for each variant, with random read depths. `calls` is variants x samples."""
    n_samples = calls.shape[1]
    # Cells are padded with zero bytes to one width, so that a line is a single lookup.
    reads = range(MAX_DEPTH + 1)
    cells = np.array(
        [[[_cell(count, depth, alt) for alt in reads] for depth in reads] for count in range(3)],
        "S",
    )
    pool = np.minimum(rng.poisson(MEAN_DEPTH, 2 * n_samples), MAX_DEPTH)
    for row, site in enumerate(variants.itertuples()):
        depth = pool[rng.integers(n_samples) :][:n_samples].copy()
        shallow = rng.integers(0, n_samples, rng.binomial(n_samples, SHALLOW_FRACTION))
        depth[shallow] = rng.integers(1, 7, len(shallow))
        span = slice(calls.indptr[row], calls.indptr[row + 1])
        carriers, counts = calls.indices[span], calls.data[span]
        line = cells[0, depth, 0]
        line[carriers] = cells[counts, depth[carriers], rng.binomial(depth[carriers], counts / 2)]
        fixed = f"{site.chrom}\t{site.pos}\t.\t{site.ref}\t{site.alt}\t.\tPASS\t.\tGT:DP:AD:GQ:PL"
        yield fixed.encode() + line.tobytes().translate(None, b"\0") + b"\n"

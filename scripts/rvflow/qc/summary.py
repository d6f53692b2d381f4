"""What each filter removed, and the distributions that the report draws."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from rvflow.qc.filters import AFTER_SAMPLE_FILTER, BEFORE_SAMPLE_FILTER
from rvflow.runtime.left_out import GENOTYPES, Unit, leave_out

SMALLEST_GROUP = 5
FRACTION_EDGES = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
VARIANT_EDGES: dict[str, list[Any]] = {
    "variant_missingness": FRACTION_EDGES,
    "uncovered_share": FRACTION_EDGES,
    "hwe_neg_log10_p": [0, 1, 3, 5, 10, 15, 50],
}
# By row of the summary.
REASONS: dict[str, tuple[Unit, str]] = {
    "withdrawn": ("person", "they are on the list of withdrawn people"),
    "symbolic": ("variant", "their ALT allele is symbolic, is * or equals REF"),
    "half_call": ("call", "only one of their two alleles is called (half_call)"),
    "depth": ("call", "too few reads cover them (depth)"),
    "not_autosome": ("variant", "they lie on X, Y or MT (not_autosome)"),
    "caller_filter": ("variant", "they fail the caller's FILTER (caller_filter)"),
    "allele_balance": ("variant", "no carrier has enough reads of the allele (allele_balance)"),
    "variant_missingness": ("variant", "too many of their calls are missing (variant_missingness)"),
    "hwe": ("variant", "they fail the Hardy-Weinberg test (hwe)"),
    "sample_missingness": ("person", "too many of their calls are missing (sample_missingness)"),
    "coverage": ("variant", "too few of their calls are deep enough (coverage)"),
    "no_carrier": ("variant", "no one who remains carries them (no_carrier)"),
}


def enter_removed(name: str, number: int, source: str = GENOTYPES) -> None:
    """Enter what one filter removed in the account of what was left out."""
    unit, reason = REASONS[name]
    leave_out(source, unit, number, reason)


def depth_advice(counts: Counter[Any], n_variants: int) -> str:
    """Return a sentence of advice if low depth may have removed many variants, or else nothing."""
    may_lack_depth = counts["variant_missingness"] + counts["coverage"] > n_variants / 4
    return " Calls of low depth need `qc: {use_depths: false}`." if may_lack_depth else ""


def _histogram(measure: str, values: Any, edges: list[Any]) -> dict[tuple[str, float], int]:
    counts = np.histogram(values, [*edges, np.inf])[0]
    return {(measure, edge): int(count) for edge, count in zip(edges, counts, strict=True)}


def tally(variants: pd.DataFrame, n_samples: int) -> Counter[Any]:
    """Count what `summarize` and `distributions` need from a table with the fields of `Site`.

    The counts of different variants can be added together.
    """
    counts: Counter[Any] = Counter(variants["filter"].value_counts().to_dict())
    counts.update(variants[["n_half_calls", "n_low_depth"]].sum().to_dict(), variants=len(variants))
    measures = (
        variants["n_masked"] / n_samples,
        1 - variants["n_covered"] / n_samples,
        -np.log10(variants["hwe_p"].clip(1e-300, 1)),
    )
    for (name, edges), values in zip(VARIANT_EDGES.items(), measures, strict=True):
        counts.update(_histogram(name, values, edges))
    return counts


def summarize(
    counts: Counter[Any], kept: np.ndarray, n_withdrawn: int, n_symbolic: int
) -> pd.DataFrame:
    """Return a row for each filter, with how many samples, alleles, calls or variants it removed.

    `counts` comes from `tally`, and `kept` says which samples pass the sample filter.
    """
    n_variants = counts["variants"]
    rows = [
        ("withdrawn", "samples", n_withdrawn, n_withdrawn + len(kept)),
        ("symbolic", "alleles", n_symbolic, n_symbolic + n_variants),
        ("half_call", "calls", counts["n_half_calls"], n_variants * len(kept)),
        ("depth", "calls", counts["n_low_depth"], n_variants * len(kept)),
        *((name, "variants", counts[name], n_variants) for name in BEFORE_SAMPLE_FILTER),
        ("sample_missingness", "samples", (~kept).sum(), len(kept)),
        *((name, "variants", counts[name], n_variants) for name in AFTER_SAMPLE_FILTER),
    ]
    return pd.DataFrame(rows, columns=["filter", "unit", "removed", "of"])


def distributions(counts: Counter[Any], sample_missingness: np.ndarray) -> pd.DataFrame:
    """Return the histograms of QC's measures, as the count from each edge up to the next.

    Counts that would reveal a group of fewer than five people are left blank.
    """
    bins = {(name, e): counts[name, e] for name, edges in VARIANT_EDGES.items() for e in edges}
    bins |= _histogram("sample_missingness", sample_missingness, FRACTION_EDGES)
    table = pd.DataFrame(
        [(*key, n) for key, n in bins.items()], columns=["measure", "from", "count"]
    )
    people = table["count"][(table["measure"] == "sample_missingness") & (table["count"] > 0)]
    people = people.sort_values(kind="stable")
    # The total gives the sum of the blank bins, so that too must be a group of five or more.
    blank_so_far = people.cumsum() - people
    is_blank = (people < SMALLEST_GROUP) | blank_so_far.between(1, SMALLEST_GROUP - 1)
    return table.assign(count=table["count"].mask(table.index.isin(people.index[is_blank])))

"""What each filter removed, and the distributions that the report draws."""

from typing import Any

import numpy as np
import pandas as pd

from rvflow.qc.filters import AFTER_SAMPLE_FILTER, BEFORE_SAMPLE_FILTER

SMALLEST_GROUP = 5
SHARE_EDGES = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3]


def summarize(
    variants: pd.DataFrame, kept: np.ndarray, n_withdrawn: int, n_symbolic: int
) -> pd.DataFrame:
    removed = variants["filter"].value_counts()
    n_calls = len(variants) * len(kept)
    rows = [
        ("withdrawn", "samples", n_withdrawn, n_withdrawn + len(kept)),
        ("symbolic", "alleles", n_symbolic, n_symbolic + len(variants)),
        ("half_call", "calls", variants["n_half_calls"].sum(), n_calls),
        ("depth", "calls", variants["n_low_depth"].sum(), n_calls),
        *((name, "variants", removed.get(name, 0), len(variants)) for name in BEFORE_SAMPLE_FILTER),
        ("sample_missingness", "samples", (~kept).sum(), len(kept)),
        *((name, "variants", removed.get(name, 0), len(variants)) for name in AFTER_SAMPLE_FILTER),
    ]
    return pd.DataFrame(rows, columns=["filter", "unit", "removed", "of"])


def distributions(variants: pd.DataFrame, sample_missingness: np.ndarray) -> pd.DataFrame:
    """Histograms, as the count from each edge up to the next. Small groups of people are NA."""
    measures: dict[str, tuple[Any, list[Any]]] = {
        "variant_missingness": (variants["n_masked"] / len(sample_missingness), SHARE_EDGES),
        "uncovered_share": (1 - variants["n_covered"] / len(sample_missingness), SHARE_EDGES),
        "hwe_neg_log10_p": (-np.log10(variants["hwe_p"].clip(1e-300, 1)), [0, 1, 3, 5, 10, 15, 50]),
        "sample_missingness": (sample_missingness, SHARE_EDGES),
    }
    table = pd.concat(
        pd.DataFrame(
            {"measure": name, "from": edges, "count": np.histogram(values, [*edges, np.inf])[0]}
        )
        for name, (values, edges) in measures.items()
    )
    too_few = (table["measure"] == "sample_missingness") & table["count"].between(
        1, SMALLEST_GROUP - 1
    )
    return table.assign(count=table["count"].mask(too_few))

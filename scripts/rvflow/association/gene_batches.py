"""Genes dealt out to the cores of a job, each share with the null models of its contig."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from rvflow.phenotypes.cohort import Cohort
from rvflow.runtime.parallel import in_parallel
from rvflow.stats.null import NullModel

Nulls = Mapping[str, NullModel]


def by_share[Result](
    work: Callable[[pd.DataFrame, Nulls], Result],
    genes: pd.DataFrame,
    cohort: Cohort,
    n_workers: int = 1,
    together: Sequence[str] = ("gene_id",),
) -> Iterator[Result]:
    """`genes` has a row per gene, or per hit. Rows that agree on `together` stay in one share."""
    groups = list(cohort.groups(genes))
    units = [own.groupby(list(together), sort=False) for _, own in groups]
    firsts = np.cumsum([0, *(own.ngroups for own in units)])
    ends, shares = _ends_of_shares(int(firsts[-1]), n_workers), []
    for number, (_, own) in enumerate(groups):
        share_of_row = np.searchsorted(ends, firsts[number] + units[number].ngroup(), "right")
        shares += [
            (number, own[share_of_row == s]) for s in np.unique(share_of_row).tolist() or [0]
        ]

    @lru_cache(maxsize=1)
    def nulls_of(number: int) -> Nulls:
        return cohort.models_of(*groups[number])

    def work_on(share: int) -> Result:
        number, own = shares[share]
        return work(own, nulls_of(number))

    return in_parallel(work_on, range(len(shares)), n_workers)


def _ends_of_shares(n_units: int, n_workers: int) -> list[int]:
    """Each share has a cost of its own, so they start large. They shrink, so that none is waited for."""
    ends = [n_units if n_workers == 1 else 0]
    while (left := n_units - ends[-1]) > 0:
        ends.append(ends[-1] + max(left // 4, n_units // 32, n_workers) // n_workers)
    return ends

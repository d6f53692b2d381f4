"""Genes dealt out to the cores of a job, each share with the null models of its contig."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import pandas as pd

from rvflow.parallel import in_parallel
from rvflow.phenotypes.cohort import Cohort
from rvflow.stats.null import NullModel

SHARES_PER_WORKER = 8  # genes differ much in size, and a worker that ends early takes another
Nulls = Mapping[str, NullModel]
Result = TypeVar("Result")


def by_share(
    work: Callable[[pd.DataFrame, Nulls], Result],
    genes: pd.DataFrame,
    cohort: Cohort,
    n_workers: int = 1,
    together: Sequence[str] = ("gene_id",),
) -> Iterator[Result]:
    """`genes` has a row per gene, or per hit. Rows that agree on `together` stay in one share."""
    groups = list(cohort.groups(genes))
    n_shares = 1 if n_workers == 1 else SHARES_PER_WORKER * n_workers
    shares = []
    for number, (_, own) in enumerate(groups):
        units = own.groupby(list(together), sort=False)
        n = min(math.ceil(n_shares * len(own) / max(len(genes), 1)), units.ngroups) or 1
        share_of_row = units.ngroup().to_numpy() * n // max(units.ngroups, 1)
        shares += [(number, own[share_of_row == share]) for share in range(n)]

    @lru_cache(maxsize=1)
    def nulls_of(number: int) -> Nulls:
        return cohort.models_of(*groups[number])

    def work_on(share: int) -> Result:
        number, own = shares[share]
        return work(own, nulls_of(number))

    return in_parallel(work_on, range(len(shares)), n_workers)

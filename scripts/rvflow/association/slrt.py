"""The end of Monti et al.'s sLRT: p-values for the RLRTs of all genes, and their combination."""

import math
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.association.outcomes import COUNTS, FOLLOW_UP, PART, load_outcomes, save_outcomes
from rvflow.config.methods.monti import MontiSettings
from rvflow.runtime.parallel import in_parallel
from rvflow.runtime.progress import progress
from rvflow.stats.cauchy import cauchy_by_row
from rvflow.stats.rlrt import NullMixture, null_draws

DRAWS_PER_GENE = 100
FORM = ["trait", "gene_id", "mask", "form"]


def finish_slrt(outcomes: pd.DataFrame, settings: MontiSettings) -> pd.DataFrame:
    """Give each RLRT its p-value, and add the rows that count towards the genes."""
    return _with_combinations(_with_rlrt_p_values(outcomes, settings))


def finish_blocks(
    blocks: Sequence[Path], outputs: Sequence[Path], settings: MontiSettings, n_workers: int = 1
) -> None:
    """Do as `finish_slrt` for a file of each gene block, holding only the RLRTs of all genes."""
    rlrts = _with_rlrt_p_values(load_outcomes(blocks, [("dof", ">", 0)]), settings, n_workers)
    done = 0
    for block, output in zip(progress(blocks, "blocks"), outputs, strict=True):
        outcomes = load_outcomes([block]).assign(spectrum=None)
        is_rlrt = outcomes["dof"] > 0
        rows = slice(done, done := done + is_rlrt.sum())
        outcomes.loc[is_rlrt, "log_p"] = rlrts["log_p"].to_numpy()[rows]
        save_outcomes(output, _with_combinations(outcomes))


def _with_rlrt_p_values(
    outcomes: pd.DataFrame, settings: MontiSettings, n_workers: int = 1
) -> pd.DataFrame:
    """Fill in the RLRTs' p-values, from a null pooled over genes for each trait and kind of test.

    The strongest get a null simulated for their gene alone.
    """
    log_p = outcomes["log_p"].copy()
    groups = outcomes[outcomes["dof"] > 0].groupby(["trait", "mask", "test"]).groups.values()
    pools = (outcomes.loc[rows] for rows in groups)
    results = in_parallel(partial(_log_p_of_pool, settings=settings), pools, n_workers)
    for of_pool in progress(results, "null distributions", len(groups)):
        log_p[of_pool.index] = of_pool
    return outcomes.assign(log_p=log_p, spectrum=None)


def _log_p_of_pool(pool: pd.DataFrame, settings: MontiSettings) -> pd.Series:
    def log_p_under(null_rows: pd.DataFrame, tested: pd.DataFrame) -> np.ndarray:
        n_draws = max(DRAWS_PER_GENE, math.ceil(settings.null_draws / len(null_rows)))
        draws = []
        for row in null_rows.sort_values("gene_id").itertuples():
            seed = settings.random_seed, zlib.crc32(f"{row.gene_id} {row.mask} {row.test}".encode())
            draws.append(null_draws(row.spectrum, row.dof, n_draws, np.random.default_rng(seed)))
        return NullMixture.fit(np.concatenate(draws)).log_p(tested["statistic"].to_numpy())

    # A single column has an exact p-value, and so no say in the others' null.
    pool = pool[pool["spectrum"].map(len) > 1]
    log_p = pool["log_p"].copy()
    if len(waiting := pool.index[log_p.isna()]):
        log_p[waiting] = log_p_under(pool, pool.loc[waiting])
    is_top = np.exp(log_p[waiting]) < settings.own_null_below
    for row in waiting[is_top & (len(pool) > 1)]:
        alone = pool.loc[[row]]
        log_p[row] = log_p_under(alone, alone)[0]
    return log_p


def _with_combinations(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Add the p-value that counts, for the collapsed and for the kernel form of each mask.

    An RLRT replaces its score test. A joint test with pLoF variants is combined with that, and a
    test without them replaces it.
    """
    parts = outcomes[outcomes["role"].isin([PART, FOLLOW_UP])]
    parts = parts.assign(form=parts["test"].str.extract("^([a-z]+)", expand=False))
    forms = parts[parts["role"] == PART].set_index(FORM)

    def of_tests(pattern: str) -> pd.DataFrame:
        return parts[parts["test"].str.fullmatch(pattern)].set_index(FORM)

    alone = of_tests("[a-z]+_rlrt")["log_p"].reindex(forms.index).fillna(forms["log_p"])
    joint = of_tests("[a-z]+_plof_[a-z]+")["log_p"].reindex(forms.index)
    both = np.column_stack([alone, joint])
    forms = forms.assign(log_p=cauchy_by_row(both, np.ones_like(both)))
    forms = pd.concat([forms, of_tests("kernel_no_plof_[a-z]+")])
    forms = forms[~forms.index.duplicated(keep="last")].reset_index()
    given_up = outcomes.loc[outcomes["test"] == "", FORM[:3]]
    forms = forms.merge(given_up, how="left_anti")
    forms = forms.assign(test=forms["form"], role=COUNTS)[list(outcomes)]
    return pd.concat([forms, outcomes], ignore_index=True)

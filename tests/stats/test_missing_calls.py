"""Missing calls that are summed by variant, against dense matrices and against rows of their own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dense
from association.test_engine import METHODS
from cohorts import cohort, nulls_of
from helpers import dense_of, design_of, genes_on_disk, null_of, outcomes_of
from rvflow.association import engine
from rvflow.association.engine import Carriers
from rvflow.stats import association
from rvflow.stats.association import SetTests
from rvflow.stats.design import regroup, weighted_columns, with_every_row, with_missing_apart
from rvflow.stats.score import score


@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.booleans())
def test_scores_equal_those_of_the_filled_matrix(seed, n_columns, use_max):
    rng, n, m = np.random.default_rng(seed), 500, 9
    genotypes, covariates = rng.binomial(2, 0.02, (n, m)) * 1.0, rng.normal(size=(n, 2))
    genotypes[rng.random((n, m)) < rng.beta(0.3, 2, (n, 1))] = np.nan
    targets = rng.permutation(np.append(rng.integers(-1, n_columns, m - 1), n_columns - 1))
    weights, fill = rng.random(m), rng.random(m) * (rng.random(m) < 0.7)
    filled = np.where(np.isnan(genotypes), fill, genotypes) * weights
    merge = np.max if use_max else np.sum
    z = np.column_stack(
        [merge(filled * (targets == target), axis=1) for target in range(n_columns)]
    )
    apart = with_missing_apart(design_of(genotypes))
    assert len(apart.samples) == (genotypes > 0).any(axis=1).sum()
    design = regroup(apart, targets, weights, fill, use_max)
    assert np.allclose(dense_of(with_every_row(design), n), z, rtol=1e-12)
    for binary, fraction in [(False, 0.9), (False, 0.3), (True, 0.9), (False, 1)]:
        trait = 1.0 * (rng.random(n) < 0.3) if binary else rng.normal(size=n)
        has = rng.random(n) < fraction
        null = null_of(covariates, np.where(has, trait, np.nan), binary)
        u, v = dense.u_and_v(np.column_stack([has, covariates])[has], trait[has], binary, z[has])
        assert np.allclose(score(null, design).u, u, rtol=1e-8, atol=1e-8)
        assert np.allclose(score(null, design).v, v, rtol=1e-8, atol=1e-8)
        assert np.allclose(score(null, design, False).variances, np.diag(v), rtol=1e-8, atol=1e-8)
        assert np.allclose(Carriers(apart, null).frequency, np.nanmean(genotypes[has], axis=0) / 2)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_what_it_gives_with_a_row_per_person(tmp_path, monkeypatch, method):
    genotypes, annotations, covariates, traits = cohort(3, n=3000, effect=0.2)
    rng = np.random.default_rng(3)
    genotypes[rng.random(genotypes.shape) < rng.beta(0.3, 5, (len(traits), 1))] = np.nan
    given = method, *genes_on_disk(tmp_path, genotypes, annotations), nulls_of(covariates, traits)
    apart = outcomes_of(*given, **METHODS[method])
    monkeypatch.setattr(engine, "with_missing_apart", lambda genotypes: genotypes)
    in_rows = outcomes_of(*given, **METHODS[method])
    assert in_rows.query("trait == 'binary'")["log_p"].min() < -5
    for is_binary, tolerance in ((False, 1e-8), (True, 1e-4)):
        of_kind = (apart["trait"] == "binary") == is_binary
        ours, theirs = (table.loc[of_kind, ["log_p", "beta", "se"]] for table in (apart, in_rows))
        assert np.allclose(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)


def test_a_large_gene_with_missing_calls_agrees_with_the_dense_engine(monkeypatch):
    rng, n, m = np.random.default_rng(0), 20_000, 900
    genotypes = np.float32(rng.random((n, m), np.float32) < rng.integers(1, 30, m) / n)
    genotypes[rng.random((n, m), np.float32) < 0.003] = np.nan
    apart, null = (
        with_missing_apart(design_of(genotypes)),
        null_of(rng.normal(size=(n, 2)), rng.normal(size=n), False),
    )
    design = weighted_columns(apart, np.ones(m), 2 * Carriers(apart, null).frequency)
    large, weights = SetTests(null, design), rng.random((1, m))
    monkeypatch.setattr(association, "DENSE_UP_TO", m)
    assert large.kernel(weights) == pytest.approx(SetTests(null, design).kernel(weights), abs=1e-6)

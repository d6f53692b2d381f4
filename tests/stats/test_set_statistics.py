"""Kernel tests, SKAT-O, the RLRT and their tails, against independent answers."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dense
from cohorts import cohort
from helpers import design_of, null_of
from rvflow.stats import association, large_kernel
from rvflow.stats.association import SetTests, column_test, kernel_test, skato_test
from rvflow.stats.cauchy import cauchy_log_p
from rvflow.stats.design import Design, single_column
from rvflow.stats.large_kernel import LargeCovariance, SparseMinusLowRank
from rvflow.stats.ranks import rank_normalize
from rvflow.stats.rlrt import NullMixture, null_draws, rlrt
from rvflow.stats.score import score
from rvflow.stats.skato import RHOS, log_p_of_least, spectrum
from rvflow.stats.tails import log_gamma_tail, log_mixture_tail, log_t_tail

seeds = st.integers(0, 2**32 - 1)


def test_the_fitted_null_of_one_column_meets_its_exact_tail():
    genotypes, _, covariates, traits = cohort(6)
    null = null_of(covariates, traits["normal"].to_numpy(), False)
    exact = rlrt(null, design_of(np.nansum(genotypes[:, :14], axis=1, keepdims=True)))
    fit = NullMixture.fit(null_draws(exact.spectrum, exact.dof, 250_000, np.random.default_rng(0)))
    assert exact.log_p < -8
    assert fit.log_p(np.array([exact.statistic]))[0] == pytest.approx(exact.log_p, rel=0.05)


def sparse_gene(rng, n, m):
    counts = np.minimum(rng.zipf(1.6, m), n // 500)
    people = np.concatenate([rng.choice(n, count, replace=False) for count in counts])
    order = np.argsort(people, kind="stable")
    samples, sizes = np.unique(people, return_counts=True)
    columns = np.repeat(np.arange(m), counts)[order]
    return Design(samples, np.append(0, np.cumsum(sizes)), columns, np.ones(len(columns)), m)


@pytest.mark.parametrize("effect", [0, 0.2, 1])
def test_large_genes_agree_with_the_dense_engine(monkeypatch, effect):
    rng, n = np.random.default_rng(0), 30_000
    design, covariates, trait = (
        sparse_gene(rng, n, 1000),
        rng.normal(size=(n, 3)),
        rng.normal(size=n),
    )
    trait[design.samples] += effect * rng.normal(size=1000)[design.columns[design.offsets[:-1]]]
    null, weights = null_of(covariates, trait, False), rng.random((2, 1000))
    large = SetTests(null, design)
    monkeypatch.setattr(association, "DENSE_UP_TO", 1000)
    exact = SetTests(null, design)
    assert large.burden(weights) == pytest.approx(exact.burden(weights), rel=1e-9)
    assert large.kernel(weights) == pytest.approx(exact.kernel(weights), abs=1e-6)


@pytest.mark.parametrize("singletons", [False, True])
def test_small_p_values_of_a_large_gene_agree_with_every_eigenvalue(monkeypatch, singletons):
    rng, n, m = np.random.default_rng(1), 60_000, 1700
    design = sparse_gene(rng, n, m)
    if singletons:  # nearly all eigenvalues are then one and the same
        design = Design(np.arange(m), np.arange(m + 1), np.arange(m), np.ones(m), m)
    null = null_of(rng.normal(size=(n, 1)), rng.normal(size=n), False)
    scored, ones = score(null, design), np.ones(m)
    large, spectrum = LargeCovariance(null, design, scored), np.linalg.eigvalsh(scored.v)
    if not singletons:  # a gene this small would soon get every eigenvalue
        monkeypatch.setattr(large_kernel, "COLUMNS_PER_EIGENVALUE", 4)
        monkeypatch.delattr(SparseMinusLowRank, "dense")
    for z in (4, 8, 40):
        statistic = spectrum.sum() + z * np.sqrt(2 * spectrum @ spectrum)
        exact = log_mixture_tail(statistic, spectrum)
        assert exact < math.log(1e-3)
        assert large.log_tail(statistic, ones) == pytest.approx(exact, rel=1e-5)


def test_a_gene_the_size_of_titin_is_tested():
    rng, n = np.random.default_rng(0), 200_000
    design, covariates = sparse_gene(rng, n, 6000), rng.normal(size=(n, 2))
    nulls = [null_of(covariates, rng.normal(size=n), False) for _ in range(6)]
    p = [math.exp(kernel_test(null, design).log_p) for null in nulls]
    assert stats.kstest(p, "uniform").pvalue > 0.05


@settings(max_examples=8)
@given(seeds, st.sampled_from([1e-2, 1e-8, 1e-100]))
def test_skato_equals_an_angular_integral_for_two_variants(seed, least):
    root = np.random.default_rng(seed).normal(size=(2, 2))
    v = root @ root.T
    angles = np.linspace(0, np.pi, 200_001)[1:]
    u = root @ [np.cos(angles), np.sin(angles)]

    def log_fraction(radii):  # the squared radius of a standard normal pair is exponential
        return -radii.min() / 2 + np.log(np.exp((radii.min() - radii) / 2).mean())

    radii = []
    for rho in RHOS:
        form = (1 - rho) * (u**2).sum(axis=0) + rho * u.sum(axis=0) ** 2 + 1e-300
        radii.append(
            dense.solve(lambda q, form=form: log_fraction(q / form) - np.log(least)) / form
        )
    found = log_p_of_least(np.log(least), v, {rho: spectrum(v, rho) for rho in RHOS})
    assert found == pytest.approx(log_fraction(np.min(radii, axis=0)), abs=2e-4)


def test_skato_of_a_rare_disease_lies_between_once_and_twice_its_corrected_tests():
    genotypes, _, covariates, traits = cohort(7)
    null, design = (
        null_of(covariates, traits["binary"].to_numpy(), True),
        design_of(np.nan_to_num(genotypes)),
    )
    tests, ones = SetTests(null, design), np.ones((1, design.n_columns))
    least = min(tests.kernel(ones)[0], tests.burden(ones)[0])
    assert least < skato_test(null, design).log_p < least + math.log(2) < -3


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_binary_kernels_allow_for_variants_that_travel_together(copies):
    """Sixty singletons, of which the first twenty people's come in several copies."""
    n, n_cases, rng = 20_000, 200, np.random.default_rng(0)
    z = np.eye(n, 60)[:, [*range(60), *list(range(20)) * (copies - 1)]]
    outcomes = rng.random((1_000_000, 60), np.float32) < n_cases / n
    statistics = (outcomes @ z[:60].sum(axis=1)).round(6)
    trait = (np.arange(n) >= n - n_cases + 3) | (np.arange(n) < 3)
    p = math.exp(kernel_test(null_of(np.empty((n, 0)), trait * 1.0, True), design_of(z)).log_p)
    assert np.mean(statistics > 3 * copies) < p < np.mean(statistics >= 3 * copies)


@given(st.lists(st.floats(-800, -1e-3), min_size=1, max_size=6), seeds)
def test_the_cauchy_combination_at_any_depth(log_p, seed):
    weights = np.random.default_rng(seed).random(len(log_p))
    total = sum(
        w * mpmath.cot(mpmath.pi * mpmath.exp(x)) for w, x in zip(weights, log_p, strict=True)
    )
    expected = mpmath.log(mpmath.atan2(1, total / weights.sum()) / mpmath.pi)
    assert cauchy_log_p(np.array(log_p), weights) == pytest.approx(float(expected), rel=1e-9)


def test_a_p_value_of_one_does_not_erase_the_others():
    assert math.exp(cauchy_log_p(np.log([1e-6, 1.0]))) == pytest.approx(2e-6)
    assert cauchy_log_p(np.zeros(3)) == 0


@given(st.floats(0.1, 5000), st.floats(0.05, 2.5), st.sampled_from([6000, 500_000]))
def test_gamma_and_t_tails_at_any_depth(x, shape, dof):
    gamma = float(mpmath.log(mpmath.gammainc(shape, x, regularized=True)))
    assert log_gamma_tail(np.array([x]), shape)[0] == pytest.approx(gamma, rel=1e-9)
    terms = np.array([[0.5, 2 * shape, 0]])
    assert log_mixture_tail(x, np.array([1e-11]), terms) == pytest.approx(gamma, rel=1e-7)
    t = math.sqrt(x * (dof - 1) / (dof - x))
    expected = math.log(2) + stats.make_distribution(stats.t)(df=dof - 1).logccdf(
        t, method="quadrature"
    )
    assert log_t_tail(x, dof) == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_scores_without_the_covariance_are_the_same():
    genotypes, _, covariates, traits = cohort(8)
    null, design = (
        null_of(covariates, traits["binary"].to_numpy(), True),
        design_of(np.nan_to_num(genotypes)),
    )
    assert np.allclose(score(null, design, False).variances, score(null, design).v.diagonal())


@pytest.mark.parametrize(
    ("m", "alike", "k"), [(10, 0.5, 3), (20, 0.5, 4), (20, 0.3, 4), (40, 0.2, 5)]
)
def test_binary_kernels_of_alike_singletons_follow_the_count_of_cases(m, alike, k):
    n, n_cases = 20_000, 200
    z = np.eye(n, m) @ np.linalg.cholesky(alike + (1 - alike) * np.eye(m))
    trait = (np.arange(n) >= n - n_cases + k) | (np.arange(n) < k)
    p = math.exp(kernel_test(null_of(np.empty((n, 0)), trait * 1.0, True), design_of(z)).log_p)
    cases = stats.binom(m, n_cases / n)
    assert p == pytest.approx(cases.sf(k) + cases.pmf(k) / 2, rel=0.25)


def nested_haplotypes(_):
    return 1.0 * (np.arange(40)[:, None] < [3, 3, 3, 6, 12, 40])


def similar_variants(rng):
    places, effects = rng.uniform(0, 300, 30), rng.normal(0.5, 1, (30, 8))
    effects /= np.linalg.norm(effects, axis=1, keepdims=True)
    similarity = effects @ effects.T * 0.5 ** (np.subtract.outer(places, places) / 50) ** 2
    return np.repeat(np.linalg.cholesky(similarity), rng.choice([1, 1, 2, 5], 30), axis=0)


@pytest.mark.parametrize("layout", [nested_haplotypes, similar_variants])
def test_binary_kernels_of_correlated_variants_follow_a_simulated_null(layout):
    n, n_cases, rng = 50_000, 500, np.random.default_rng(0)
    z = layout(rng)
    outcomes = rng.random((1_000_000, len(z)), np.float32) < n_cases / n
    statistics = (
        ((outcomes @ np.float32(z) - n_cases / n * z.sum(axis=0)) ** 2).sum(axis=1).round(4)
    )
    design = design_of(np.pad(z, ((0, n - len(z)), (0, 0))))
    for draw in np.argsort(statistics)[[-3000, -500, -100]]:
        trait = np.append(outcomes[draw], np.arange(n - len(z)) < n_cases - outcomes[draw].sum())
        p = math.exp(kernel_test(null_of(np.empty((n, 0)), trait * 1.0, True), design).log_p)
        beyond, at = (
            np.mean(statistics > 1.03 * statistics[draw]),
            np.mean(statistics > 0.97 * statistics[draw]),
        )
        assert 0.8 * beyond < p < 1.2 * at


def test_a_skewed_trait_is_calibrated_among_carriers_who_share_a_covariate():
    n, rng = 20_000, np.random.default_rng(0)
    group = np.arange(n) < 2000
    trait = rank_normalize(rng.random(n) * (rng.random(n) < np.where(group, 0.32, 0.08)))
    null = null_of(np.column_stack([group, rng.normal(size=n)]), trait, False)
    columns = (
        single_column(np.sort(rng.choice(2000, 30, replace=False)), np.ones(30))
        for _ in range(4000)
    )
    p = np.exp([column_test(null, column).log_p for column in columns])
    assert 20 < (p < 0.01).sum() < 60
    assert (p < 1e-4).sum() <= 2


@pytest.mark.parametrize("kind", ["one outlier", "logistic"])
def test_heavy_tails_do_not_make_a_discovery(kind):
    n, rng = 50_000, np.random.default_rng(0)
    trait = rng.logistic(size=n) if kind == "logistic" else np.append(17, rng.normal(size=n - 1))
    carriers = np.sort(
        np.append(np.abs(trait).argmax(), np.arange(9) + 5 if kind != "logistic" else [])
    )
    result = column_test(
        null_of(np.empty((n, 0)), trait, False), single_column(carriers, np.ones(len(carriers)))
    )
    assert math.exp(result.log_p) > 0.1 * len(carriers) / n  # the chance of including that person


def test_firth_fits_the_whole_model_where_a_covariate_nearly_is_the_column():
    rng, n = np.random.default_rng(0), 400
    carrier = 1.0 * (rng.random(n) < 0.1)
    covariate = carrier + rng.normal(0, 0.1, n)
    trait = 1.0 * (rng.random(n) < 0.03 + 0.6 * carrier)
    result = column_test(null_of(covariate[:, None], trait, True), design_of(carrier[:, None]))
    beta, se = dense.firth(np.column_stack([np.ones(n), covariate, carrier]), trait)
    assert result[1:] == pytest.approx((beta[-1], se[-1]), rel=1e-3)


def test_the_carrier_of_an_extreme_value_gets_no_p_value_beyond_their_rank():
    n, rng = 50_000, np.random.default_rng(0)
    covariates = rng.normal(size=(n, 3))
    null = null_of(covariates, np.exp(0.5 * covariates[:, 0] + rng.normal(size=n)), False)
    for person in np.argsort(null.residuals)[np.r_[:100, -300:0]]:
        alone = column_test(null, single_column(np.array([person]), np.ones(1)))
        assert alone.log_p > math.log(0.5 / n)
        people = np.array([person, (person + 1) % n, (person + 2) % n])
        assert column_test(null, single_column(people, np.array([1, 1e-3, 1e-3]))).log_p > math.log(
            0.1 / n
        )

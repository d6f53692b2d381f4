"""The engine against dense versions and closed forms."""

from fractions import Fraction
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dense
from helpers import dense_of, design_of, null_of
from rvflow.association.engine import Carriers, Mask, mask_outcomes
from rvflow.association.methods.burden_skat import Description, skat_design
from rvflow.association.outcomes import Outcome
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.formats.tables.result_tables import format_p
from rvflow.stats.association import column_test, kernel_test
from rvflow.stats.exact_tests import fisher_below, fisher_p, hwe_p
from rvflow.stats.null import UnfittableError
from rvflow.stats.ranks import rank_normalize
from rvflow.stats.score import score
from rvflow.stats.tails import log_mixture_tail

seeds = st.integers(0, 2**32 - 1)
LABEL = Outcome("trait", "gene", "burden_skat", "plof", "")


def cohort(seed, binary, n=400, m=12):
    rng = np.random.default_rng(seed)
    covariates = rng.normal([50, 0, 0], [10, 1, 0.01], (n, 3))
    genotypes = rng.binomial(2, rng.uniform(0.002, 0.04, m), (n, m)).astype(float)
    trait = covariates[:, 1] + 0.3 * genotypes.sum(axis=1) + rng.normal(size=n)
    trait = (trait > 1).astype(float) if binary else trait
    genotypes[rng.random((n, m)) < 0.02] = np.nan
    trait[rng.random(n) < 0.1] = np.nan
    return covariates, trait, genotypes


def outcomes(covariates, trait, genotypes, binary, **settings):
    null = null_of(covariates, trait, binary)
    mask = Mask("plof", design_of(genotypes), np.ones(genotypes.shape[1]))
    return list(mask_outcomes(LABEL, Description(None, BurdenSkatSettings(**settings)), mask, null))


@given(seeds, st.booleans(), st.sampled_from([0, 3, 10, 1000]))
def test_collapsed_skat_equals_the_dense_version(seed, binary, collapse_mac):
    covariates, trait, genotypes = cohort(seed, binary)
    null, design = null_of(covariates, trait, binary), design_of(genotypes)
    skat = skat_design(Carriers(design, null), np.ones(design.n_columns), (1, 25), collapse_mac)
    has = ~np.isnan(trait)
    z = dense.skat_columns(genotypes[has], collapse_mac)
    u, v = dense.u_and_v(np.column_stack([has, covariates])[has], trait[has], binary, z)
    assert np.allclose(dense_of(skat, len(trait))[has], z, rtol=1e-12)
    assert np.allclose(score(null, skat).u, u, rtol=1e-8, atol=1e-8)
    assert np.allclose(score(null, skat).v, v, rtol=1e-8, atol=1e-8)
    if not binary:
        expected = dense.imhof(u @ u, np.linalg.eigvalsh(v))
        assert np.exp(kernel_test(null, skat).log_p) == pytest.approx(expected, abs=1e-7)


@given(seeds, st.booleans(), st.floats(-12, 12))
def test_results_ignore_units_and_the_order_of_people_and_variants(seed, binary, log_scale):
    covariates, trait, genotypes = cohort(seed, binary)
    before = outcomes(covariates, trait, genotypes, binary, min_eaf=0)
    rng, scale = np.random.default_rng(seed), 10**log_scale
    people, variants = rng.permutation(len(trait)), rng.permutation(genotypes.shape[1])
    rescaled = trait if binary else (trait + 100) * scale
    shuffled = covariates[people] * scale, rescaled[people], genotypes[people][:, variants]
    after = outcomes(*shuffled, binary, min_eaf=0)
    assert [o.log_p for o in after] == pytest.approx([o.log_p for o in before], rel=1e-7, abs=1e-9)
    assert after[0].beta == pytest.approx(before[0].beta * (1 if binary else scale), rel=1e-7)


@pytest.mark.filterwarnings("ignore:divide by zero")
@given(st.integers(2, 3000), st.floats(-3, 1.5))
def test_equal_eigenvalues_give_the_chi_square_tail(k, log_ratio):
    q = k * 10**log_ratio
    expected = stats.make_distribution(stats.gamma)(a=k / 2).logccdf(q / 2)
    assert log_mixture_tail(3 * q, np.full(k, 3.0)) == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_a_p_value_below_the_smallest_float_is_printed():
    log_p = log_mixture_tail(2000 * np.log(10), np.ones(2))  # exp(-q / 2)
    assert log_p == pytest.approx(-1000 * np.log(10), rel=1e-12)
    assert format_p(log_p + np.log(2.5), 3) == "2.5e-1000"


@pytest.mark.parametrize(("binary", "per_person"), [(False, 1.0), (True, 0.25)])
def test_the_eaf_filter_keeps_a_gene_at_the_limit(binary, per_person):
    n = 1200
    trait = (np.arange(n) % 4 == 0) + (0.0 if binary else np.sin(np.arange(n)))
    n_alleles = round(100 / per_person)
    genotypes = np.zeros((n, 7))
    genotypes[np.arange(n_alleles), np.arange(n_alleles) % 7] = 1
    no_covariates = np.empty((n, 0))
    assert [o.test for o in outcomes(no_covariates, trait, genotypes, binary)] == ["burden", "skat"]
    genotypes[0] = 0
    assert [o.note for o in outcomes(no_covariates, trait, genotypes, binary)] == ["EAF below 50"]


@pytest.mark.parametrize("binary", [False, True])
def test_a_gene_that_is_a_covariate_is_not_tested(binary):
    covariates, trait, genotypes = cohort(1, binary, n=2000)
    variant = np.nan_to_num(genotypes[:, :1])
    results = outcomes(np.hstack([covariates, variant]), trait, variant, binary, min_eaf=0)
    assert {o.note for o in results} == {"the covariates explain who carries"}


@pytest.mark.parametrize("binary", [False, True])
def test_a_trait_of_one_sex_loses_that_covariate(binary):
    covariates, trait, genotypes = cohort(2, binary, n=1000)
    sex = np.arange(1000) % 2
    trait[sex == 1] = np.nan
    with_sex = outcomes(np.column_stack([covariates, sex]), trait, genotypes, binary, min_eaf=0)
    without = outcomes(covariates, trait, genotypes, binary, min_eaf=0)
    assert [o.log_p for o in with_sex] == pytest.approx([o.log_p for o in without], rel=1e-8)


def test_a_group_without_cases_counts_for_nothing():
    covariates, trait, genotypes = cohort(3, True, n=2000)
    group = np.arange(2000) < 300
    trait[group] = 0
    column = design_of(np.nan_to_num(genotypes).sum(axis=1, keepdims=True))
    with_group = column_test(null_of(np.column_stack([covariates, group]), trait, True), column)
    without = column_test(null_of(covariates, np.where(group, np.nan, trait), True), column)
    assert with_group == pytest.approx(without, rel=1e-6)


@pytest.mark.parametrize("binary", [False, True])
def test_a_trait_that_covariates_decide_is_refused(binary):
    x = np.linspace(-1, 1, 200)
    with pytest.raises(UnfittableError, match="completely"):
        null_of(x[:, None], (x > 0.3) * 1.0 if binary else 2 * x, binary)


@pytest.mark.parametrize(("n_carriers", "log_odds_ratio"), [(100, 2.5), (400, 1.0), (100, -5.0)])
def test_binary_effects_are_firth_estimates(n_carriers, log_odds_ratio):
    rng = np.random.default_rng(0)
    n = 20_000
    covariate, carrier = rng.normal(size=n), (np.arange(n) < n_carriers) * 1.0
    risk = 1 / (1 + np.exp(3.5 - 0.5 * covariate - log_odds_ratio * carrier))
    trait = (rng.random(n) < risk) * 1.0
    result = column_test(null_of(covariate[:, None], trait, True), design_of(carrier[:, None]))
    beta, se = dense.firth(np.column_stack([np.ones(n), covariate, carrier]), trait)
    assert result.beta == pytest.approx(beta[-1], abs=0.1 * se[-1])
    assert result.se == pytest.approx(se[-1], rel=0.05)


def test_the_saddlepoint_follows_the_exact_tail_with_few_cases():
    """Without covariates the number of carriers among the cases is hypergeometric."""
    n, n_cases, n_carriers = 50_000, 500, 200
    carrier = design_of((np.arange(n) < n_carriers)[:, None])
    for hits in (8, 12, 20):
        trait = np.zeros(n)
        trait[:hits] = trait[n - n_cases + hits :] = 1
        p = np.exp(column_test(null_of(np.empty((n, 0)), trait, True), carrier).log_p)
        exact = stats.hypergeom(n, n_cases, n_carriers)
        assert exact.sf(hits) < p < exact.sf(hits - 1)


@pytest.mark.parametrize(("n_columns", "n_carriers"), [(3, 12), (40, 25), (8, 300)])
def test_binary_skat_follows_a_simulated_null_with_few_cases(n_columns, n_carriers):
    n, n_cases, rng = 50_000, 500, np.random.default_rng(0)
    design = design_of(np.arange(n)[:, None] // n_carriers == np.arange(n_columns))
    groups = [*[n_carriers] * n_columns, n - n_columns * n_carriers]
    hits = rng.multivariate_hypergeometric(groups, n_cases, 400_000, method="marginals")
    statistics = ((hits[:, :-1] - n_carriers * n_cases / n) ** 2).sum(axis=1).round(6)
    for draw in np.argsort(statistics)[[-4000, -1000, -200]]:
        trait = np.concatenate(
            [np.arange(size) < k for size, k in zip(groups, hits[draw], strict=True)]
        )
        p = np.exp(kernel_test(null_of(np.empty((n, 0)), trait * 1.0, True), design).log_p)
        assert (
            0.8 * np.mean(statistics > statistics[draw])
            < p
            < 1.2 * np.mean(statistics >= statistics[draw])
        )


def test_a_trait_of_mostly_zeros_follows_its_permutation_null():
    n, rng = 20_000, np.random.default_rng(0)
    trait = rank_normalize(np.where(rng.random(n) < 0.95, 0, rng.random(n)))
    null = null_of(np.empty((n, 0)), trait, False)
    people = rng.integers(0, n, (400_000, 30))
    sums = np.abs(null.residuals[people].sum(axis=1))
    for rank in (2000, 200):
        carriers = design_of(np.bincount(people[np.argsort(sums)[-rank]], minlength=n)[:, None])
        assert np.exp(column_test(null, carriers).log_p) == pytest.approx(
            rank / len(sums), rel=0.25
        )
        assert kernel_test(null, carriers).log_p == pytest.approx(column_test(null, carriers).log_p)


@given(seeds, st.sampled_from([0.5, 1e-2, 1e-5]))
def test_fishers_test_equals_scipys(seed, threshold):
    rng = np.random.default_rng(seed)
    totals = rng.integers(1, [60, 3000], (20, 2))
    hits = rng.binomial(totals, rng.choice([0.002, 0.05, 0.3], (20, 2)))
    expected = [stats.fisher_exact([h, t - h]).pvalue for h, t in zip(hits, totals, strict=True)]
    tables = hits[:, 0], totals[:, 0], hits[:, 1], totals[:, 1]
    assert [fisher_p(*table) for table in zip(*tables, strict=True)] == pytest.approx(
        expected, rel=1e-7, abs=0
    )
    assert (fisher_below(threshold, *tables) == (np.array(expected) < threshold)).all()


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 40))
def test_hwe_equals_exact_arithmetic(hom_ref, het, hom_alt):
    def weight(a, b, c):
        return Fraction(2**b, factorial(a) * factorial(b) * factorial(c))

    shifts = range(-(het // 2), min(hom_ref, hom_alt) + 1)
    weights = [weight(hom_ref - s, het + 2 * s, hom_alt - s) for s in shifts]
    expected = sum(w for w in weights if w <= weight(hom_ref, het, hom_alt)) / sum(weights)
    assert hwe_p(hom_ref, het, hom_alt) == pytest.approx(float(expected), rel=1e-9, abs=0)


@given(st.lists(st.sampled_from([np.nan, 0.0, 1.0, 2.5, 7.0, -3.0]), min_size=1))
def test_rank_normalising_gives_ties_their_mean_rank(values):
    values = np.array([*values, 1.0])
    ranks = stats.rankdata(values, nan_policy="omit")
    expected = stats.norm.ppf((ranks - 3 / 8) / (np.isfinite(values).sum() + 1 / 4))
    assert np.allclose(rank_normalize(values), expected, equal_nan=True)

"""Codes that are not measurements, traits that fail, and PCs of the wrong sign."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from rvflow.formats.genomes.contigs import N_CHROMOSOMES
from rvflow.phenotypes.cohort import load_cohort
from rvflow.phenotypes.missing_codes import likely_codes
from rvflow.phenotypes.pc_axes import check_signs
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.runtime import left_out
from rvflow.runtime.errors import InputError
from rvflow.stats.null import fit_null, orthonormal_basis
from rvflow.whole_genome.offsets import add_offsets, save_predictions, stored_predictions

N = 400
SAMPLES = pd.Index([f"s{number}" for number in range(N)])
RNG = np.random.default_rng(0)
Y, AGE, ILL = RNG.normal(size=N), RNG.integers(40, 70, N), 1 * (RNG.random(N) < 0.3)


def cohort_of(tmp_path, columns, traits=("y",), covariates=(), **settings):
    table = pd.DataFrame({"sample": SAMPLES, "y": Y, "age": AGE} | columns)
    table.to_csv(tmp_path / "table.csv", index=False)
    return prepare_cohort(
        SAMPLES, [tmp_path / "table.csv"], traits, covariates, rank_normalized=False, **settings
    )


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(8), -1, -3, -10], [-1, -3, -10]),
        ([*range(8), -10], [-10]),
        ([*range(12, 40), -1, -2, -3], [-1, -2, -3]),
        ([0.5, 7.25, -818, -121], [-121, -818]),
        ([0.5, 7.25, -88, -88], [-88]),
        ([*range(150, 200), 999], [999]),
        ([*range(1, 7), -1, -2, -3], [-1, -2, -3]),
        ([*range(5)] * 20 + [-1, -2], [-1, -2]),
        ([0.5, 7.25] + [-1, -2, -3, -4] * 2, [-1, -2, -3, -4]),
        ([-2, -1, 1, 2], []),
        ([*range(900, 1000)], []),
        ([*range(-3, 4)], []),
        ([*range(-11, 0), *range(1, 96)], []),
        ([-15, -10, -5, 0, 5, 10] * 3, []),
        ([-3, -1.5, -1, 0.2, 4], []),
        ([-1, 1, np.nan], []),
    ],
)
def test_codes_are_told_from_measurements(values, codes):
    assert likely_codes(np.array(values, float)) == codes


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("x", [11001, 11002, 11003, 11004, 11005]),
        ("x", range(11001, 11023)),
        ("x", range(1, 23)),
        ("genotyping_batch", range(-11, 96)),
        ("x", [10003, *range(11001, 11023)]),
        ("x", [*range(1, 7), *range(1001, 1004), *range(2001, 2005)]),
        ("GenotypingBatch", range(1, 80)),
        ("participant.p22000", range(-11, 96)),
        ("age_group", range(1, 6)),
    ],
)
def test_codes_of_groups_get_an_effect_each(tmp_path, name, levels):
    codes = np.resize(levels, N)
    cohort = cohort_of(tmp_path, {name: codes}, covariates=[name])
    assert np.allclose(cohort.residuals[0], Y - pd.Series(Y).groupby(codes).transform("mean"))
    assert f"taken as {len(levels)} groups" in cohort.notes[0]
    sloped = cohort_of(tmp_path, {name: codes}, covariates=[name], continuous=[name])
    assert np.allclose(sloped.residuals[0], sm.OLS(Y, sm.add_constant(codes)).fit().resid)


def test_measurements_in_whole_numbers_keep_their_slope(tmp_path):
    columns = {"born": 2008 - AGE, "height": RNG.integers(150, 190, N)}
    columns |= {"age_at_clinic": AGE % 9, "n_medications": AGE % 12, "distance_to_centre": AGE**2}
    for name in ["age", *columns]:
        assert cohort_of(tmp_path, columns, covariates=[name]).covariate_names == [name]


def test_groups_in_a_derived_column_are_named(tmp_path):
    codes, rule = AGE % 4 + 11001, {"residual": "y", "adjust_for": ["x"]}
    settings = {"derived": {"rest": rule}, "source_columns": ["y", "x"]}
    cohort = cohort_of(tmp_path, {"x": codes}, ["rest"], **settings)
    assert np.allclose(cohort.values[0], Y - pd.Series(Y).groupby(codes).transform("mean"))
    assert "'x' are taken as 4 groups" in cohort.notes[0]


@pytest.mark.parametrize("words", [("N", "Y"), ("F", "T"), ("unaffected", "Affected")])
def test_words_for_cases(tmp_path, words):
    derived = {"ill_age": {"product": ["ill", "age"]}}
    columns = {"ill": np.array(words)[ILL]}
    cohort = cohort_of(
        tmp_path, columns, ["ill", "ill_age"], derived=derived, source_columns=["age"]
    )
    assert np.array_equal(cohort.values, [ILL, ILL * AGE])
    assert cohort.binary == [True, False]


def test_one_and_two_may_mean_yes_and_no(tmp_path):
    with pytest.raises(InputError, match="most people have 2, so 1 may mean yes"):
        cohort_of(tmp_path, {"ill": 2 - ILL}, ["ill"])
    cohort = cohort_of(tmp_path, {"ill": 2 - ILL}, ["ill"], trait_types={"ill": "binary"})
    assert np.array_equal(cohort.values[0], 1 - ILL)


BAD_TRAITS = {
    "constant": (np.zeros(N), "does not vary"),
    "worded": (["private remark", *Y[1:]], "line 2, column 'worded': the cell is not a number"),
    "unsure": (["maybe", *np.array(["N", "Y"])[ILL[1:]]], "means neither yes nor no"),
    "coded": ([-10, *AGE[1:]], "add -10 to `missing_values`"),
    "dotted": (["987", "1.234"] * (N // 2), "thousands point"),
    "old": (1 * (AGE > 55), "separate its cases from its controls"),
    "months": (AGE * 12, "explain it completely"),
}


def test_a_trait_that_fails_stops_no_other(tmp_path):
    columns = {name: values for name, (values, _) in BAD_TRAITS.items()} | {"ill": ILL}
    with left_out.collecting() as entries:
        cohort = cohort_of(tmp_path, columns, [*columns, "y"], ["age"])
    alone = cohort_of(tmp_path, columns, ["ill", "y"], ["age"])
    for field in ["traits", "binary", "values", "residuals", "weights", "whiteners", "dispersions"]:
        np.testing.assert_equal(getattr(cohort, field), getattr(alone, field))
    for name, (_, reason) in BAD_TRAITS.items():
        assert reason in cohort.untested[name]
    assert sum(entry.number for entry in entries if entry.unit == "trait") == len(BAD_TRAITS)
    assert "private remark" not in str([cohort.notes, entries])
    with pytest.raises(InputError, match=r"(?s)does not vary.*explain it completely"):
        cohort_of(tmp_path, columns, ["constant", "months"], ["age"])


def test_given_predictions_stay_with_their_trait_when_others_fail(tmp_path):
    cohort = cohort_of(tmp_path, {"constant": 0, "ill": ILL}, ["constant", "ill", "y"])
    given = [np.tile(row, (N_CHROMOSOMES, 1)) for row in (AGE, np.full(N, np.nan), Y / 2)]
    save_predictions(tmp_path / "given.h5", enumerate(given), as_listed=True)
    outputs = [tmp_path / name for name in ("cohort.h5", "people.tsv", "summary.tsv")]
    add_offsets(*outputs, SAMPLES, cohort, stored_predictions([tmp_path / "given.h5"], cohort))
    adjusted = load_cohort(outputs[0])
    assert (adjusted.traits, list(adjusted.untested)) == (["y"], ["constant", "ill"])
    assert np.allclose(adjusted.offsets("y", 0), Y.std(ddof=1) * Y / 2, atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_cases_of_one_sex_with_rare_batches(seed):
    rng, n = np.random.default_rng(seed), 2000
    is_male, age, batch = rng.random(n) < 0.5, rng.normal(55, 8, n), rng.integers(0, 3, n)
    batch[:4] = 3, 4, 4, 4
    ill = is_male & (batch < 3) & (rng.random(n) < 0.1)
    covariates = np.column_stack([is_male, age, np.eye(5)[batch][:, 1:]])
    null = fit_null(orthonormal_basis(covariates, np.ones(n, bool)), 1.0 * ill, binary=True)
    telling = is_male & (batch < 3)
    fit = sm.Logit(ill[telling], covariates[telling, :4]).fit(disp=False, tol=1e-12)
    assert np.array_equal(null.weights > 0, telling)
    assert np.allclose(null.residuals[telling], fit.resid_response, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_pc_of_the_opposite_sign_is_refused(tmp_path, seed):
    rng = np.random.default_rng(seed)
    centres = np.array([[-12, 26, 0], [-8, 3, 9], [30, 0, 0], [-12, -30, -2]]) / 1000
    labels, truth = np.repeat(range(4), 40), np.repeat(range(4), [340, 30, 20, 10])
    known, cohort = rng.normal(centres[labels], 0.002), rng.normal(centres[truth], 0.002)
    admixed = rng.dirichlet([1] * 4, 100) @ centres
    names = ["PC1", "PC2", "PC3"]
    check_signs(tmp_path, names, known, labels, np.vstack([cohort, admixed]))
    for one, other in [(0, 1), (0, 2), (0, 3)]:  # cohorts that are admixed throughout
        fractions = rng.beta(8, 8, (1000, 1))
        mixed = rng.normal(fractions * centres[one] + (1 - fractions) * centres[other], 0.002)
        check_signs(tmp_path, names, known, labels, mixed)
    for signs, wrong in [([1, -1, 1], "PC2"), ([-1, -1, 1], "PC1, PC2")]:
        with pytest.raises(InputError, match=f"with the sign of {wrong} reversed"):
            check_signs(tmp_path, names, known, labels, cohort * signs)

"""The prediction models and their metrics, and who is held out."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import average_precision_score, r2_score

from helpers import genes_on_disk
from rvflow.deeprvat.folds import save_folds
from rvflow.formats.columns import SIFT
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.phenotypes.relatives import assign_folds
from rvflow.predict.assess import bootstrap, fit_targets, outliers
from rvflow.predict.gene_scores import GeneModel, burden_models
from rvflow.predict.metrics import (
    average_precision,
    enrichment_by_cutoff,
    outliers_by_rank,
    r_squared,
    resamples,
)
from rvflow.predict.people import People, check_model_never_saw, is_held_out
from rvflow.predict.regression import Predictors, fit_linear, fit_logistic
from rvflow.predict.tables import compare, enter_lacking_people, few_cases
from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import collecting


def regression_data(seed=0, n=3000):
    rng = np.random.default_rng(seed)
    age = rng.uniform(40, 70, n)
    dense = np.column_stack([np.ones(n), age, age**2, 1e-4 * rng.normal(size=n)])
    genes = rng.random((n, 4)) * (rng.random((n, 4)) < 0.05)
    return dense, genes, 0.02 * age + 5e3 * dense[:, 3] + genes @ [2, -1, 1, 0] + rng.normal(size=n)


@pytest.mark.parametrize("linear", [True, False])
def test_fits_equal_those_of_statsmodels(linear):
    dense, genes, y = regression_data()
    y, x = y if linear else y > 2, np.hstack([dense, genes])
    fit = (fit_linear if linear else fit_logistic)(Predictors(dense, sparse.csr_array(genes)), y)
    expected = sm.OLS(y, x).fit() if linear else sm.Logit(y, x).fit(disp=0, tol=1e-12)
    assert np.allclose(fit.coefficients, expected.params, rtol=1e-7, atol=0)
    assert np.allclose(fit.standard_errors, expected.bse, rtol=1e-5, atol=0)


@pytest.mark.filterwarnings("ignore")
def test_genes_without_cases_or_carriers_and_twin_genes_leave_the_risks_as_in_statsmodels():
    dense, genes, y = regression_data()
    y = (y > 2) & (genes[:, 1] == 0)
    odd = Predictors(dense, sparse.csr_array(np.hstack([genes, genes[:, :1], 0 * genes[:, :1]])))
    fit = fit_logistic(odd, y)
    expected = sm.GLM(y, np.hstack([dense, genes]), sm.families.Binomial()).fit(tol=1e-12)
    free = genes[:, 1] == 0
    assert np.allclose(odd.times(fit.coefficients)[free], expected.predict(which="linear")[free])
    assert fit.coefficients[5] < -20
    assert np.isnan(fit.standard_errors).tolist() == [False] * 4 + [True, *[False] * 3, True, True]


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_each_resampled_metric_equals_scikit_learns_on_the_resample(seed, digits):
    rng = np.random.default_rng(seed)
    observed = np.where(rng.random(120) < 0.1, np.nan, rng.normal(size=120))
    predicted = (0.5 * observed + rng.normal(size=120)).round(digits)
    cases = np.where(np.isnan(observed), np.nan, observed > 0.5)
    counts = np.hstack(list(resamples(120, 1, seed)))
    assert (counts[:, 0] == 1).all() and (counts.sum(axis=0) == 120).all()
    for metric, known, y in [
        (r_squared, r2_score, observed),
        (average_precision, average_precision_score, cases),
    ]:
        drawn = [np.repeat(np.arange(120), times.astype(int) * ~np.isnan(y)) for times in counts.T]
        assert np.allclose(metric(y, predicted)(counts), [known(y[d], predicted[d]) for d in drawn])


def targets_of(seed, n_test=1000, polygenic=True, n=1500):
    """The training people are the same whatever the seed."""
    parts = zip(regression_data(0, n), regression_data(seed, n_test), strict=True)
    dense, genes, y = (np.concatenate(pair) for pair in parts)
    training, test = (
        People(rows, dense[rows, 1:3], {"t": y[rows]}) for rows in np.split(np.arange(len(y)), [n])
    )
    hits = pd.DataFrame({"trait": "t", "gene_id": list("abcd"), "gene_name": list("ABCD")})
    carriers = {
        g: (scores.nonzero()[0], scores[scores > 0])
        for g, scores in zip("abcd", genes.T, strict=True)
    }
    models = [GeneModel("deeprvat", hits, carriers), GeneModel("none", hits[:0], {})]
    score, notes = dense[:, 3] if polygenic else None, []
    return list(fit_targets("t", False, training, test, score, models, len(y), 0.01, notes)), notes


def test_intervals_cover_the_change_in_the_population():
    def comparison(seed, n_test, n_resamples):
        [resampled] = bootstrap(targets_of(seed, n_test)[0][:1], n_resamples, seed)
        return compare(resampled, "value").set_index("model")

    truth = comparison(1, 300_000, 1).loc["deeprvat", "change"]
    tables = [comparison(seed, 1500, 200) for seed in range(2, 42)]
    ends = np.array(
        [table.loc["deeprvat", ["change_low", "change_high"]] for table in tables], float
    )
    assert ((ends[:, 0] < truth) & (truth < ends[:, 1])).sum() >= 34
    spread = np.std([table.loc["deeprvat", "change"] for table in tables])
    assert np.diff(ends).mean() == pytest.approx(2 * 1.96 * spread, rel=0.3)
    assert (tables[0].loc["none", ["change", "change_low", "change_high"]] == 0).all()


def test_what_cannot_be_predicted_gets_a_note():
    targets, notes = targets_of(1, n_test=200, polygenic=False)
    assert [target.name for target in targets] == ["value"]
    assert "no polygenic score" in notes[0] and "(top) is not predicted" in notes[1]
    negative = {"baseline": np.full(101, -0.01), "deeprvat": np.full(101, 0.02)}
    assert compare(negative, "value")[["change", "change_low"]].isna().all(axis=None)


def test_whoever_a_prediction_lacks_is_counted_once():
    y, score = np.ones((2, 20))
    y[[0, 10, 11, 12]] = score[[0, 1, 10, 13]] = np.nan
    people = tuple(People(rows, y[rows], {"t": y[rows]}) for rows in np.split(np.arange(20), 2))
    with collecting() as tally:
        enter_lacking_people(people, 15, {"t": score}, ["t"])
    assert {entry.reason: entry.number for entry in tally} == {
        "they are test people who lack a covariate": 5,
        "they are test people who lack the trait": 3,
        "they have no polygenic score": 2,
    }


def test_intervals_from_few_cases_get_a_warning():
    cases = [("a", np.nan), ("a", 30), ("b", 29), ("b", 29)]
    [note] = few_cases(pd.DataFrame({"trait": [t], "n_cases": n}) for t, n in cases)
    assert "too narrow for b: under 30" in note


def test_people_at_a_detection_limit_are_no_extreme():
    dense, genes, y = regression_data(n=2000)
    y = np.maximum(y, np.median(y))
    people = [
        People(rows, dense[rows, 1:3], {"t": y[rows]}) for rows in np.split(np.arange(2000), 2)
    ]
    hits = pd.DataFrame({"trait": ["t"], "gene_id": "a", "gene_name": "A"})
    model, notes = GeneModel("deeprvat", hits, {"a": (np.arange(2000), genes[:, 0])}), []
    value, top = fit_targets("t", False, *people, dense[:, 3], [model], 2000, 0.01, notes)
    assert (top.name, top.observed.sum()) == ("top", 10)
    assert "(bottom) is not predicted: tied values put 5" in notes[0]
    [table] = outliers(value, 0.01)
    assert np.allclose(table["n_by_chance"], 0.01 * table["rank"])


def test_outliers_and_enrichment_equal_a_plain_count():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    predicted, is_outlier = y + rng.normal(size=2000), np.abs(y) > 2
    table = outliers_by_rank(np.abs(predicted), is_outlier).set_index("rank")
    assert table.index.max() == 200
    counted = is_outlier[np.argsort(-np.abs(predicted))].cumsum()
    assert np.array_equal(table["n_outliers"], counted[table.index - 1])
    tied = outliers_by_rank(np.zeros(2000), np.sort(is_outlier))
    assert np.allclose(tied["n_outliers"], tied["n_by_chance"])
    table = enrichment_by_cutoff(10 + 3 * y, predicted, 0.01).set_index("z")
    z, extreme = (y - y.mean()) / y.std(), predicted > np.quantile(predicted, 0.99)
    assert table["enrichment"][2] == pytest.approx(extreme[z > 2].mean() / extreme[z > 0].mean())
    assert table["n"].min() >= 5 and table.index.max() < 4


def test_a_burden_is_the_worst_annotated_variant(tmp_path):
    genotypes = np.zeros((40, 3))
    genotypes[:5] = [[1, 1, 0], [2, 0, 0], [0, 0, 1], [0, 1, 1], [np.nan, 0, 0]]
    rows = pd.DataFrame({"gene_id": "g", "cadd": [3, -1, np.nan], SIFT: [0.5, 0.25, np.nan]})
    source, genes = genes_on_disk(tmp_path, genotypes, rows)
    models = burden_models(genes.assign(trait="t", gene_name="G"), source, ["cadd", SIFT])
    values = {model.name: model.columns("t", 40)[1].toarray()[:6, 0].tolist() for model in models}
    assert values["max(cadd)"] == [3, 3, 0, -1, 0, 0]
    assert [1 + value for value in values["min(sift_score)"]] == [0.25, 0.5, 1, 0.25, 1, 1]


SAMPLES = pd.Index([f"s{n}" for n in range(300)])


def held_out_cohort(folder, samples=SAMPLES, **split):
    """Each of s0 to s99 is related to the next, in one chain."""
    table = pd.DataFrame({"sample": SAMPLES, "y": np.sin(np.arange(300))})
    table.to_csv(folder / "traits.csv", index=False)
    pairs = pd.DataFrame({"ID1": SAMPLES[:100], "ID2": SAMPLES[1:101], "Kinship": 0.25})
    pairs.to_csv(folder / "kinship.csv", index=False)
    split = {"test_people": [], "test_share": None, "random_seed": 0} | split
    options = {"kinship": folder / "kinship.csv", "unrelated": False, "held_out": split}
    return prepare_cohort(samples, [folder / "traits.csv"], ["y"], **options)


def test_no_relative_of_a_test_person_trains_and_no_test_person_has_a_fold(tmp_path):
    (tmp_path / "test.txt").write_text("\n".join(["s10", "s50", "s51", *SAMPLES[200:]]))
    cohort = held_out_cohort(tmp_path, test_people=[tmp_path / "test.txt"])
    tested = is_held_out(cohort)
    assert tested.sum() == 102 and np.isnan(cohort.values[0, tested]).all()
    beside = np.flatnonzero(tested[:100])[:, None] + [-1, 1]
    assert not (cohort.included | tested)[beside].any()
    folds = assign_folds(SAMPLES, cohort.included, cohort.family, 5, 0)
    save_folds(tmp_path / "folds.tsv", SAMPLES, folds, "tag")
    check_model_never_saw(SAMPLES[tested], tmp_path / "folds.tsv")
    with pytest.raises(InputError, match="trained on 2 of the test people"):
        check_model_never_saw(["s150", "s151", "s250"], tmp_path / "folds.tsv")


def test_a_random_test_set_depends_on_the_ids_and_not_on_their_order(tmp_path):
    one, other = (
        set(samples[is_held_out(held_out_cohort(tmp_path, samples, test_share=0.3))])
        - set(SAMPLES[:101])
        for samples in (SAMPLES, SAMPLES[::-1])
    )
    assert one == other and 40 < len(one) < 80
    (tmp_path / "wrong.txt").write_text("s9001\ns9002\n")
    with pytest.raises(InputError, match=r"Only 0 of .* IDs such as s0"):
        held_out_cohort(tmp_path, test_people=[tmp_path / "wrong.txt"])

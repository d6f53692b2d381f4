"""Fitting one trait's models on the training people, and judging them on the test people."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.phenotypes.people import FEWEST_PEOPLE
from rvflow.predict.gene_scores import BASELINE, GeneModel
from rvflow.predict.metrics import (
    average_precision,
    enrichment_by_cutoff,
    highest,
    outliers_by_rank,
    r_squared,
    resamples,
)
from rvflow.predict.people import People
from rvflow.predict.regression import Fit, Predictors, fit_linear, fit_logistic
from rvflow.stats.null import UnfittableError, independent_columns

VALUE, TOP, BOTTOM, CASES = "value", "top", "bottom", "cases"
FEWEST_CASES = FEWEST_SHARED
WIDEST_EXTREME = 2  # times the fraction that was asked for


@dataclass(frozen=True)
class Target:
    """One thing that is predicted of a trait: its value, an extreme, or being a case.

    Arrays have a place for each test person, which is NaN for a person who is left out.
    """

    name: str
    n_training: int
    observed: np.ndarray
    predicted: Mapping[str, np.ndarray]  # by model: the value, or the log odds
    n_genes: Mapping[str, int]  # by model
    effects: pd.DataFrame  # a row for each model and coefficient that can be shared


def fit_targets(
    trait: str,
    binary: bool,
    training: People,
    test: People,
    polygenic: np.ndarray | None,
    models: Sequence[GeneModel],
    n_samples: int,
    extreme_fraction: float,
    notes: list[str],
) -> Iterator[Target]:
    """Fit the baseline and each of `models` to each target of a trait, and yield the targets.

    `polygenic` has a score for each of the store's `n_samples` samples. A target that cannot be
    fitted, as with too few people, is explained in `notes` instead.
    """

    def complete(people: People) -> tuple[np.ndarray, np.ndarray]:
        scores = [] if polygenic is None else [polygenic[people.rows]]
        dense = np.column_stack([people.covariates, *scores])
        known = ~np.isnan(people.traits[trait]) & ~np.isnan(dense).any(axis=1)
        return known, dense[known]

    if trait not in test.traits:
        notes.append(
            f"'{trait}' is not predicted: it does not vary among the test people, or has a bad value there."
        )
        return
    (fitted, x), (tested, new_x) = complete(training), complete(test)
    if min(len(x), len(new_x)) < FEWEST_PEOPLE:
        notes.append(f"'{trait}' is not predicted: too few training or test people have its data.")
        return
    kept = independent_columns(x)
    has_score = polygenic is not None and x.shape[1] - 1 in kept
    if not has_score:
        lack = "no polygenic score" if polygenic is None else "a polygenic score that adds nothing"
        notes.append(f"'{trait}' has {lack}, so its baseline is the covariates alone.")
    centre = x[:, kept].mean(axis=0)
    x, new_x = (
        np.column_stack([np.ones(len(dense)), dense[:, kept] - centre]) for dense in (x, new_x)
    )
    columns = {BASELINE: (pd.DataFrame(), sparse.csr_array((n_samples, 0)))}
    columns |= {model.name: model.columns(trait, n_samples) for model in models}
    designs = {
        name: (
            Predictors(x, scores[training.rows[fitted]]),
            Predictors(new_x, scores[test.rows[tested]]),
        )
        for name, (_, scores) in columns.items()
    }

    def spread(values: np.ndarray) -> np.ndarray:
        by_person = np.full(len(tested), np.nan)
        by_person[tested] = values
        return by_person

    new_ys = _targets(test.traits[trait][tested], binary, extreme_fraction)
    for name, y in _targets(training.traits[trait][fitted], binary, extreme_fraction).items():
        try:
            _check_varies(name, y, new_ys[name])
            if name in (TOP, BOTTOM):
                _check_is_extreme(max(y.mean(), new_ys[name].mean()), extreme_fraction)
            fits = _fit_all(
                {model: design for model, (design, _) in designs.items()}, y, name == VALUE
            )
        except UnfittableError as error:
            notes.append(f"'{trait}' ({name}) is not predicted: {error}.")
            continue
        effects = [
            _effects(fit, designs[model][0], columns[model][0], has_score).assign(model=model)
            for model, fit in fits.items()
        ]
        yield Target(
            name,
            len(y),
            spread(new_ys[name]),
            {
                model: spread(designs[model][1].times(fit.coefficients))
                for model, fit in fits.items()
            },
            {model: len(genes) for model, (genes, _) in columns.items()},
            pd.concat(effects),
        )


def _targets(values: np.ndarray, binary: bool, fraction: float) -> dict[str, np.ndarray]:
    if binary:
        return {CASES: values == 1}
    return {VALUE: values, TOP: highest(values, fraction), BOTTOM: highest(-values, fraction)}


def _check_varies(target: str, training: np.ndarray, test: np.ndarray) -> None:
    for people, y in {"training": training, "test": test}.items():
        if target != VALUE and min(y.sum(), (~y).sum()) < FEWEST_CASES:
            raise UnfittableError(
                f"the {people} people have under {FEWEST_CASES} cases or controls"
            )
        if y.min() == y.max():
            raise UnfittableError(f"it does not vary among the {people} people")


def _check_is_extreme(fraction: float, wanted: float) -> None:
    """Refuse an extreme that ties have made common: its AUPRC would swamp the mean."""
    if fraction > WIDEST_EXTREME * wanted:
        raise UnfittableError(f"tied values put {100 * fraction:.3g}% of people in that extreme")


def _tails(observed: np.ndarray, fraction: float) -> dict[str, np.ndarray]:
    """Mark the people in each extreme, leaving out an extreme that ties have made common."""
    tails = {TOP: highest(observed, fraction), BOTTOM: highest(-observed, fraction)}
    most = max(WIDEST_EXTREME * fraction * len(observed), 1)
    return {tail: is_extreme for tail, is_extreme in tails.items() if is_extreme.sum() <= most}


def _fit_all(designs: Mapping[str, Predictors], y: np.ndarray, linear: bool) -> dict[str, Fit]:
    baseline = (fit_linear if linear else fit_logistic)(designs[BASELINE], y)

    def fit(x: Predictors) -> Fit:
        if not x.genes.nnz:  # so that it ties with the baseline exactly
            zeros = np.zeros(x.genes.shape[1])
            errors = np.append(baseline.standard_errors, zeros * np.nan)
            return Fit(np.append(baseline.coefficients, zeros), errors)
        return fit_linear(x, y) if linear else fit_logistic(x, y, baseline.coefficients)

    return {model: fit(x) for model, x in designs.items()}


def _effects(fit: Fit, x: Predictors, genes: pd.DataFrame, has_score: bool) -> pd.DataFrame:
    """Tabulate the effects of the polygenic score, and of genes with enough carriers to share."""
    n_carriers = np.bincount(x.genes.indices, minlength=len(genes))
    terms = [("polygenic_score", "", "", len(x.dense))] * has_score + [
        ("gene", *gene, n)
        for gene, n in zip(genes.itertuples(index=False), n_carriers, strict=True)
    ]
    table = pd.DataFrame(terms, columns=["term", "gene_id", "gene_name", "n"])
    reported = slice(x.dense.shape[1] - has_score, None)
    table = table.assign(beta=fit.coefficients[reported], se=fit.standard_errors[reported])
    return table[table["n"] >= FEWEST_SHARED]


def bootstrap(
    targets: Sequence[Target], n_resamples: int, seed: int
) -> list[dict[str, np.ndarray]]:
    """Return, for each target and model, the metric of the test people and then of each resample.

    Every trait and model gets the same resamples, so that their differences and means have
    intervals.
    """
    metrics = [
        {
            model: (r_squared if target.name == VALUE else average_precision)(
                target.observed, predicted
            )
            for model, predicted in target.predicted.items()
        }
        for target in targets
    ]
    batches = [
        [{model: metric(counts) for model, metric in by_model.items()} for by_model in metrics]
        for counts in resamples(len(targets[0].observed), n_resamples, seed)
    ]
    return [
        {
            model: np.concatenate([batch[model] for batch in target_batches])
            for model in target_batches[0]
        }
        for target_batches in zip(*batches, strict=True)
    ]


def outliers(target: Target, fraction: float) -> Iterator[pd.DataFrame]:
    """Yield `outliers_by_rank` for each model, by how far it departs from the baseline.

    An outlier is a test person in the top or bottom `fraction` of the observed values.
    """
    known = ~np.isnan(target.observed)
    observed, baseline = target.observed[known], target.predicted[BASELINE]
    is_outlier = np.any(
        [np.zeros(len(observed), bool), *_tails(observed, fraction).values()], axis=0
    )
    for model, predicted in target.predicted.items():
        if model != BASELINE:
            disagreement = np.abs(predicted - baseline)[known]
            yield outliers_by_rank(disagreement, is_outlier).assign(model=model)


def enrichment(target: Target, fraction: float) -> Iterator[pd.DataFrame]:
    """Yield `enrichment_by_cutoff` for each model, in the top and then the bottom tail."""
    known = ~np.isnan(target.observed)
    for tail, sign in {TOP: 1, BOTTOM: -1}.items():
        for model, predicted in target.predicted.items():
            table = enrichment_by_cutoff(
                sign * target.observed[known], sign * predicted[known], fraction
            )
            yield table.assign(tail=tail, model=model)

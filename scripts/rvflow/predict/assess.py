"""One trait's models: fitted on the training people, and then judged on the test people."""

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
WIDEST_EXTREME = 2  # times the share that was asked for


@dataclass(frozen=True)
class Target:
    """What is predicted of a trait. Arrays have a place for each test person, NaN if left out."""

    name: str
    n_training: int
    observed: np.ndarray
    predicted: Mapping[str, np.ndarray]  # by model: the value, or the log odds
    n_genes: Mapping[str, int]
    effects: pd.DataFrame


def fit_targets(
    trait: str,
    binary: bool,
    training: People,
    test: People,
    polygenic: np.ndarray | None,
    models: Sequence[GeneModel],
    n_samples: int,
    extreme_share: float,
    notes: list[str],
) -> Iterator[Target]:
    """A target that has too few people gets a note instead."""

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
    x, new_x = (np.column_stack([np.ones(len(own)), own[:, kept] - centre]) for own in (x, new_x))
    columns = {BASELINE: (pd.DataFrame(), sparse.csr_array((n_samples, 0)))}
    columns |= {model.name: model.columns(trait, n_samples) for model in models}
    designs = {
        name: (Predictors(x, own[training.rows[fitted]]), Predictors(new_x, own[test.rows[tested]]))
        for name, (_, own) in columns.items()
    }

    def spread(values: np.ndarray) -> np.ndarray:
        by_person = np.full(len(tested), np.nan)
        by_person[tested] = values
        return by_person

    new_ys = _targets(test.traits[trait][tested], binary, extreme_share)
    for name, y in _targets(training.traits[trait][fitted], binary, extreme_share).items():
        try:
            _check_varies(name, y, new_ys[name])
            if name in (TOP, BOTTOM):
                _check_is_extreme(max(y.mean(), new_ys[name].mean()), extreme_share)
            fits = _fit_all({model: own for model, (own, _) in designs.items()}, y, name == VALUE)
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


def _targets(values: np.ndarray, binary: bool, share: float) -> dict[str, np.ndarray]:
    if binary:
        return {CASES: values == 1}
    return {VALUE: values, TOP: highest(values, share), BOTTOM: highest(-values, share)}


def _check_varies(target: str, training: np.ndarray, test: np.ndarray) -> None:
    for people, y in {"training": training, "test": test}.items():
        if target != VALUE and min(y.sum(), (~y).sum()) < FEWEST_CASES:
            raise UnfittableError(
                f"the {people} people have under {FEWEST_CASES} cases or controls"
            )
        if y.min() == y.max():
            raise UnfittableError(f"it does not vary among the {people} people")


def _check_is_extreme(share: float, wanted: float) -> None:
    """The AUPRC of a common outcome would swamp the mean over the real extremes."""
    if share > WIDEST_EXTREME * wanted:
        raise UnfittableError(f"tied values put {100 * share:.3g}% of people in that extreme")


def _tails(observed: np.ndarray, share: float) -> dict[str, np.ndarray]:
    """Who is in each extreme that ties do not swell."""
    tails = {TOP: highest(observed, share), BOTTOM: highest(-observed, share)}
    most = max(WIDEST_EXTREME * share * len(observed), 1)
    return {tail: own for tail, own in tails.items() if own.sum() <= most}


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
    """Of the polygenic score, and of each gene with enough carriers to hide any one of them."""
    n_carriers = np.bincount(x.genes.indices, minlength=len(genes))
    terms = [("polygenic_score", "", "", len(x.dense))] * has_score + [
        ("gene", *gene, n)
        for gene, n in zip(genes.itertuples(index=False), n_carriers, strict=True)
    ]
    table = pd.DataFrame(terms, columns=["term", "gene_id", "gene_name", "n"])
    own = slice(x.dense.shape[1] - has_score, None)
    table = table.assign(beta=fit.coefficients[own], se=fit.standard_errors[own])
    return table[table["n"] >= FEWEST_SHARED]


def bootstrap(
    targets: Sequence[Target], n_resamples: int, seed: int
) -> list[dict[str, np.ndarray]]:
    """By target and model: the metric of the test people, and then of each resample of them.

    Every trait and model gets the same resamples, so that their differences and means have intervals.
    """
    metrics = [
        {
            model: (r_squared if target.name == VALUE else average_precision)(target.observed, own)
            for model, own in target.predicted.items()
        }
        for target in targets
    ]
    blocks = [
        [{model: metric(counts) for model, metric in own.items()} for own in metrics]
        for counts in resamples(len(targets[0].observed), n_resamples, seed)
    ]
    return [
        {model: np.concatenate([block[model] for block in own]) for model in own[0]}
        for own in zip(*blocks, strict=True)
    ]


def outliers(target: Target, share: float) -> Iterator[pd.DataFrame]:
    known = ~np.isnan(target.observed)
    observed, baseline = target.observed[known], target.predicted[BASELINE]
    is_outlier = np.any([np.zeros(len(observed), bool), *_tails(observed, share).values()], axis=0)
    for model, own in target.predicted.items():
        if model != BASELINE:
            yield outliers_by_rank(np.abs(own - baseline)[known], is_outlier).assign(model=model)


def enrichment(target: Target, share: float) -> Iterator[pd.DataFrame]:
    known = ~np.isnan(target.observed)
    for tail, sign in {TOP: 1, BOTTOM: -1}.items():
        for model, own in target.predicted.items():
            table = enrichment_by_cutoff(sign * target.observed[known], sign * own[known], share)
            yield table.assign(tail=tail, model=model)

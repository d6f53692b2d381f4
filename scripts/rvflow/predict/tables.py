"""Predicting every trait, and writing the tables that compare the models."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.cohort import Cohort
from rvflow.predict.assess import (
    BOTTOM,
    CASES,
    TOP,
    VALUE,
    Target,
    bootstrap,
    enrichment,
    fit_targets,
    outliers,
)
from rvflow.predict.gene_scores import BASELINE, DEEPRVAT, GeneModel
from rvflow.predict.metrics import ratio
from rvflow.predict.people import People, is_held_out
from rvflow.runtime.errors import listing
from rvflow.runtime.files import atomic, write_json
from rvflow.runtime.left_out import leave_out
from rvflow.runtime.parallel import in_parallel
from rvflow.runtime.progress import progress

log = logging.getLogger(__name__)
EXTREMES = "extremes"
GROUPS = {VALUE: [VALUE], EXTREMES: [TOP, BOTTOM], TOP: [TOP], BOTTOM: [BOTTOM], CASES: [CASES]}
COMPARISONS = ["change", "deeprvat_gain"]  # over the baseline, and of DeepRVAT over the model
RESULT = ["metric", "value", *(n + end for n in COMPARISONS for end in ("", "_low", "_high"))]
COLUMNS = {
    "metrics": ["trait", "target", "model", "n_genes", "n_training", "n_test", "n_cases", *RESULT],
    "summary": ["target", "model", "n_traits", *RESULT],
    "effects": ["trait", "target", "model", "term", "gene_id", "gene_name", "n", "beta", "se"],
    "outliers": ["trait", "model", "rank", "n_outliers", "n_by_chance"],
    "enrichment": ["trait", "tail", "model", "z", "n", "n_predicted_extreme", "enrichment"],
}
LEAST_DEFINED = 0.975  # of the resamples, or else an end of the interval would be a guess
FEWEST_CASES_FOR_AN_INTERVAL = 30
Resampled = Mapping[str, np.ndarray]  # by model, as `bootstrap` gives it


def predict_traits(
    outputs: Mapping[str, Any],
    samples: pd.Index,
    cohort: Cohort,
    people: tuple[People, People],
    polygenic: Mapping[str, np.ndarray],
    models: Sequence[GeneModel],
    *,
    traits: Sequence[str],
    extreme_share: float,
    bootstraps: int,
    random_seed: int,
    n_workers: int = 1,
) -> None:
    """Fit and judge each trait's models, and write the predictions and the tables about them.

    `outputs` has a path for each key of COLUMNS, and for `predictions` and `record`. `people` are
    the training and the test people, and `polygenic` has, by trait, a score for each of `samples`.
    """
    training, test = people
    traits = [trait for trait in traits if trait in cohort.traits]
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    resampled: dict[tuple[str, str], Resampled] = {}
    n_held_out = int(is_held_out(cohort).sum())
    enter_lacking_people(people, n_held_out, polygenic, traits)
    notes = list(_gaps(people, n_held_out, polygenic))
    names = [BASELINE, *(model.name for model in models)]
    schema = pa.schema(
        [(name, pa.string()) for name in ("sample", "trait", "target")]
        + [(name, pa.float32()) for name in ("observed", "polygenic_score", *names)]
    )

    def inputs_of(trait: str) -> tuple[Any, ...]:
        """Return the first arguments of `fit_targets`, without the other traits' data."""
        binary = cohort.binary[cohort.traits.index(trait)]
        both = (
            replace(group, traits={trait: group.traits[trait]} if trait in group.traits else {})
            for group in people
        )
        narrowed = [_of_trait(model, trait) for model in models]
        return trait, binary, *both, polygenic.get(trait), narrowed, len(samples), extreme_share

    def assess(inputs: tuple[Any, ...]) -> tuple[list[Target], Sequence[Resampled], list[str]]:
        trait_notes: list[str] = []
        targets = list(fit_targets(*inputs, notes=trait_notes))  # type: ignore[misc]
        metrics = bootstrap(targets, bootstraps, random_seed) if targets else []
        return targets, metrics, trait_notes

    results = in_parallel(assess, map(inputs_of, traits), n_workers)
    assessed = progress(results, "traits", len(traits))
    with atomic(Path(outputs["predictions"])) as draft, pq.ParquetWriter(draft, schema) as writer:
        for trait, (targets, metrics, trait_notes) in zip(traits, assessed, strict=True):
            notes += trait_notes
            score = polygenic.get(trait)
            for target, by_model in zip(targets, metrics, strict=True):
                resampled[trait, target.name] = by_model
                for name, pieces in _tables_of(target, by_model, extreme_share).items():
                    tables[name] += [p.assign(trait=trait, target=target.name) for p in pieces]
                rows = _by_person(target).assign(
                    sample=samples[test.rows],
                    trait=trait,
                    polygenic_score=np.nan if score is None else score[test.rows],
                )
                rows = rows.dropna(subset="observed")
                writer.write_table(pa.Table.from_pandas(rows, schema, preserve_index=False))
    tables["summary"] = list(_means(resampled))
    for name, columns in COLUMNS.items():
        whole = pd.concat(tables[name] or [pd.DataFrame(columns=columns)])
        write_table(Path(outputs[name]), whole[columns])
    n_skipped = len(set(traits) - {trait for trait, _ in resampled})
    leave_out(
        "prediction", "trait", n_skipped, "they have too few people or values to be predicted"
    )
    notes += few_cases(tables["metrics"])
    for note in notes:
        log.warning(note)
    counts = {"n_training": len(training.rows), "n_test": len(test.rows)}
    write_json(Path(outputs["record"]), counts | {"models": names, "warnings": notes})


def _of_trait(model: GeneModel, trait: str) -> GeneModel:
    hits = model.hits[model.hits["trait"] == trait]
    carriers = {gene: model.carriers[gene] for gene in hits["gene_id"] if gene in model.carriers}
    return GeneModel(model.name, hits, carriers)


def enter_lacking_people(
    people: tuple[People, People],
    n_held_out: int,
    polygenic: Mapping[str, np.ndarray],
    traits: Iterable[str],
) -> None:
    """Count the people whom the prediction of each trait leaves out, each under one reason."""
    test = people[1]
    n_lacking = n_held_out - len(test.rows)
    leave_out("prediction", "person", n_lacking, "they are test people who lack a covariate")
    for trait in filter(test.traits.__contains__, traits):
        source, n_lacking = f"prediction of '{trait}'", np.isnan(test.traits[trait]).sum()
        leave_out(source, "person", n_lacking, "they are test people who lack the trait")
        if trait in polygenic:
            rows = np.concatenate([group.rows[~np.isnan(group.traits[trait])] for group in people])
            n_lacking = np.isnan(polygenic[trait][rows]).sum()
            leave_out(source, "person", n_lacking, "they have no polygenic score")


def _gaps(
    people: Iterable[People], n_held_out: int, polygenic: Mapping[str, np.ndarray]
) -> Iterator[str]:
    """Yield a note for the people who lack a covariate, and for those without a polygenic score."""
    training, test = people
    if len(test.rows) < n_held_out:
        yield f"{n_held_out - len(test.rows):,} of {n_held_out:,} test people lack a covariate."
    rows, lacking = np.append(training.rows, test.rows), defaultdict(list)
    for trait, score in polygenic.items():
        lacking[np.isnan(score[rows]).sum()].append(trait)
    for n, traits in lacking.items():
        if n:
            yield (
                f"{n:,} of {len(rows):,} people have no polygenic score for {listing(traits)}, and "
                "are left out of the prediction."
            )


def few_cases(metrics: Iterable[pd.DataFrame]) -> Iterator[str]:
    """Yield a warning that names the traits with too few cases for a trustworthy interval.

    A resample holds no kind of case that the test people lack, so the intervals are too narrow.
    """
    few = [table for table in metrics if table["n_cases"].iloc[0] < FEWEST_CASES_FOR_AN_INTERVAL]
    if traits := dict.fromkeys(table["trait"].iloc[0] for table in few):
        yield (
            f"AUPRC's intervals are too narrow for {listing(traits)}: under "
            f"{FEWEST_CASES_FOR_AN_INTERVAL} test people are cases, or in an extreme."
        )


def _by_person(target: Target) -> pd.DataFrame:
    is_value = target.name == VALUE
    predicted = {
        name: values if is_value else expit(values) for name, values in target.predicted.items()
    }
    return pd.DataFrame({"target": target.name, "observed": target.observed, **predicted})


def _tables_of(
    target: Target, resampled: Resampled, extreme_fraction: float
) -> dict[str, Iterable[pd.DataFrame]]:
    metrics = compare(resampled, target.name).assign(
        n_genes=list(target.n_genes.values()),
        n_training=target.n_training,
        n_test=np.isfinite(target.observed).sum(),
        n_cases=np.nan if target.name == VALUE else np.nansum(target.observed),
    )
    tables: dict[str, Iterable[pd.DataFrame]] = {"metrics": [metrics], "effects": [target.effects]}
    if target.name == VALUE:
        tables |= {
            "outliers": outliers(target, extreme_fraction),
            "enrichment": enrichment(target, extreme_fraction),
        }
    return tables


def _means(resampled: Mapping[tuple[str, str], Resampled]) -> Iterator[pd.DataFrame]:
    """Yield, for each group of targets, the comparison of the models' mean metrics.

    It is the change of the mean, since a trait with a baseline near 0 would swamp the mean change.
    """
    for group, targets in GROUPS.items():
        if keys := [key for key in resampled if key[1] in targets]:
            means = {
                model: np.mean([resampled[key][model] for key in keys], axis=0)
                for model in resampled[keys[0]]
            }
            yield compare(means, group).assign(target=group, n_traits=len({t for t, _ in keys}))


def compare(resampled: Resampled, target: str) -> pd.DataFrame:
    """Return a row for each model: its metric, and its relative changes with 95% intervals."""
    rows = []
    for model, values in resampled.items():
        row: dict[str, Any] = {
            "model": model,
            "metric": "r_squared" if target == VALUE else "auprc",
        }
        pairs = {"change": (values, resampled[BASELINE])} if model != BASELINE else {}
        if DEEPRVAT in resampled and model != DEEPRVAT:
            pairs["deeprvat_gain"] = resampled[DEEPRVAT], values
        for name, (new, old) in pairs.items():
            estimate, *others = ratio(new - old, old)
            is_defined = np.isfinite(others).mean() >= LEAST_DEFINED
            ends = np.nanquantile(others, [0.025, 0.975]) if is_defined else [np.nan] * 2
            row |= {name: estimate, f"{name}_low": ends[0], f"{name}_high": ends[1]}
        rows.append(row | {"value": values[0]})
    return pd.DataFrame(rows).reindex(columns=["model", *RESULT])

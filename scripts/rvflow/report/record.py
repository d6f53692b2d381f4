"""What made a set's results, and what to know when reading them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow import __version__
from rvflow.association.engine import load_method
from rvflow.association.losses import enter_people, enter_untested, enter_variants
from rvflow.config.settings.variants import VariantFilter
from rvflow.deeprvat.seed_genes import TrainingData
from rvflow.deepset.problem import Models
from rvflow.phenotypes.cohort import load_cohort
from rvflow.report.annotation_coverage import coverage_and_warnings
from rvflow.runtime.files import write_json
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record
from rvflow.units.frequencies import count_pruned
from rvflow.units.genes import GeneSource

RESULT_COLUMNS = ["trait", "gene_id", "method", "chrom", "n_variants", "log_p"]


def write_run_record(
    path: Path,
    settings: dict[str, Any],
    cohort_path: Path,
    source: GeneSource,
    methods: Mapping[str, Mapping[str, Any]],
    training_data: Path | None,
    model: Path | None,
    folds: Path | None,
    notes: Sequence[str],
    annotation_coverage: Path,
    gene_results: Path,
    widest_filter: VariantFilter,
) -> None:
    """Write run.json, and enter what the set leaves out in the account."""
    cohort = load_cohort(cohort_path)
    with Store(source.store) as store:
        shape = [store.n_samples, store.n_variants]
    record: dict[str, Any] = {
        "rvflow_version": __version__,
        "tested_variants": source.describe_filter(),
        "variant_filter": asdict(source.variant_filter),
        "method_settings": methods,
        "pruned_variants": count_pruned(source.frequencies),
        "people_left_out": cohort.left_out,
        "untested_traits": cohort.untested,
        "store_shape": shape,
        "n_people": int(cohort.included.sum()),
        "covariates": cohort.covariate_names,
        "traits": {
            name: {"n": null.n, "n_cases": null.n_cases}
            for name, null in cohort.null_models().items()
        },
        "warnings": list(cohort.notes),
    }
    record["annotation_coverage"], gaps = coverage_and_warnings(annotation_coverage)
    record["warnings"] += gaps
    [chosen] = settings["phenotype_sets"].values()
    used = [name for name in chosen["methods"] if name in methods]
    described = {name: load_method(name, source, methods[name]) for name in used}
    record["masks"] = {name: method.rules for name, method in described.items()}
    record["warnings"] += [note for method in described.values() for note in method.notes]
    record["warnings"] += notes
    results = load_frame(gene_results, "gene results", RESULT_COLUMNS)
    enter_people(cohort)
    enter_variants(
        replace(source, variant_filter=widest_filter),
        results.drop_duplicates("gene_id"),
        list(described.values()) if used == chosen["methods"] else [],
    )
    enter_untested(results[results["trait"].isin(cohort.traits)])
    if model:
        models = load_record(model, "model", Models)
        record["model_files"] = {"model": model, "folds": folds}
        record["n_models"] = len(models.fold)
        record["model_inputs"] = models.scaling.names
    if folds:
        record["people_scored_out_of_fold"] = n_seen = len(pd.read_csv(folds, sep="\t"))
        if not n_seen:
            record["warnings"].append(
                "Everyone is taken as new to the pretrained model. For people who trained it, tests "
                "of its training traits are inflated; for an rvflow model, set `trained_people`."
            )
    if training_data:
        data, explained = (
            load_record(training_data, "training data", TrainingData),
            models.explained(),
        )
        record["training"] = {
            "variants": data.variant_rule,
            "traits": data.traits,
            "n_seed_genes": len(data.seeds.gene_offsets) - 1,
            "epochs": np.isfinite(models.validation_loss).sum(axis=1).tolist(),
            "loss_removed": list(explained.values()),
        }
        if idle := [str(fold + 1) for fold, loss_removed in explained.items() if loss_removed <= 0]:
            record["warnings"].append(
                f"DeepRVAT learnt nothing that holds up in validation in fold {', '.join(idle)}, so "
                "its scores may be noise. Add traits with more seed genes to this set."
            )
    write_json(path, record | {"settings": settings})

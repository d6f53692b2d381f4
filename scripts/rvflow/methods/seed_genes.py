"""Seed genes, and the data that DeepRVAT trains on."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.columns import MISSENSE, PLOF
from rvflow.errors import InputError, listing
from rvflow.formats.result_tables import write_table
from rvflow.methods import burden_skat
from rvflow.methods.genes import describe_filter, read_genes
from rvflow.methods.results import gene_results, load_outcomes, with_printed_p
from rvflow.model.inputs import InputScaling
from rvflow.model.problem import RECIPES, SeedGenes
from rvflow.model.sets import variant_sets
from rvflow.phenotypes.cohort import Cohort
from rvflow.settings import DeepRvatSettings, VariantFilter
from rvflow.store.annotations import annotation_names
from rvflow.store.frames import load_frame, save_frame
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    seeds: SeedGenes
    traits: list[str]  # those with a seed gene
    fold_of_sample: np.ndarray  # -1 for people outside training
    variant_rule: str


def choose_seed_genes(
    outcome_paths: Sequence[Path],
    gene_table: Path,
    traits: Sequence[str],
    alpha: float,
    seeds_tsv: Path,
    exact_copy: Path,
) -> None:
    genes = load_frame(gene_table, "gene table")
    results = gene_results(load_outcomes(outcome_paths), genes, traits, [burden_skat.METHOD], alpha)
    seeds = results[results["significant"]]
    columns = ["trait", "gene_id", "gene_name", "p", "neg_log10_p", "p_adjusted"]
    write_table(seeds_tsv, with_printed_p(seeds)[columns])
    save_frame(exact_copy, "gene results", results)
    counts = seeds["trait"].value_counts()
    log.info("Seed genes: " + listing((f"{t} {counts.get(t, 0)}" for t in traits), 100))


def assign_folds(samples: pd.Index, included: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Equal folds that depend on the people's IDs, and not on their order."""
    keys = [
        hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).hexdigest()
        for name in samples[included]
    ]
    folds = np.full(len(samples), -1)
    folds[np.flatnonzero(included)[np.argsort(keys)]] = np.arange(len(keys)) % n_folds
    return folds


def build_training_data(
    store: Path,
    annotations: Path,
    results: pd.DataFrame,
    cohort: Cohort,
    variant_filter: VariantFilter,
    settings: DeepRvatSettings,
) -> TrainingData:
    """`results` are burden/SKAT's gene results, whose significant rows are the seeds."""
    names = list(
        settings.annotations or [n for n in annotation_names(annotations) if n not in ("AF", "MAF")]
    )
    variant_filter = replace(variant_filter, max_maf=settings.training_max_maf)
    pairs = results[results["significant"]]
    wanted = pairs.drop_duplicates("gene_id")
    columns = [*names, PLOF, MISSENSE]
    genes = list(
        read_genes(store, annotations, wanted, variant_filter, columns, with_missing=False)
    )
    gene_ids = pd.Index([gene.gene_id for gene in genes])
    pairs = pairs[pairs["gene_id"].isin(gene_ids)]
    if len(genes) < settings.min_seed_genes:
        raise InputError(_too_few_seeds(pairs, results, settings))
    values = np.concatenate([gene.annotations for gene in genes])
    scaling = InputScaling.fit(names, values[:, :-2], RECIPES[settings.recipe].prepared)
    first_variant = np.cumsum([0, *(len(gene.annotations) for gene in genes)])
    sizes = np.concatenate([np.diff(gene.genotypes.offsets) for gene in genes])
    carried = [
        gene.genotypes.columns + first for gene, first in zip(genes, first_variant, strict=False)
    ]
    trait_of_weight, traits = pd.factorize(pairs["trait"])
    seeds = SeedGenes(
        scaling=scaling,
        inputs=scaling.transform(values[:, :-2]),
        is_plof=values[:, -2] > 0,
        is_missense=values[:, -1] > 0,
        gene_offsets=np.cumsum([0, *(len(gene.genotypes.samples) for gene in genes)]),
        carriers=np.concatenate([gene.genotypes.samples for gene in genes]),
        sets=variant_sets(np.append(0, np.cumsum(sizes)), np.concatenate(carried), len(values)),
        trait_of_weight=trait_of_weight,
        gene_of_weight=gene_ids.get_indexer(pairs["gene_id"]),
    )
    with Store(store) as opened:
        folds = assign_folds(opened.samples, cohort.included, settings.folds, settings.random_seed)
    rule = describe_filter(annotations, variant_filter)
    log.info(f"Inputs: {listing(names, 100)}")
    log.info(f"{len(values):,} variants in {len(genes)} seed genes of {len(traits)} traits")
    return TrainingData(seeds, traits.tolist(), folds, rule)


def _too_few_seeds(pairs: pd.DataFrame, results: pd.DataFrame, settings: DeepRvatSettings) -> str:
    found = pairs["gene_name"].unique()
    return (
        f"Too few seed genes to train DeepRVAT: burden/SKAT found {len(found)}"
        f"{f' ({listing(found)})' if len(found) else ''}, and at least {settings.min_seed_genes} are "
        f"needed. It could test {results['log_p'].count():,} of {len(results):,} gene-trait pairs. "
        "Add traits with known rare-variant effects to this phenotype set; in a small cohort, raise "
        "`variants: {max_maf: ...}` and lower `burden_skat: {min_eaf: ...}`; or set "
        "`methods: [burden_skat]` to get results without DeepRVAT."
    )

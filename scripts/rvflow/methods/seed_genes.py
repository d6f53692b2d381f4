"""Seed genes, and the data that DeepRVAT trains on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from rvflow.columns import MISSENSE, NOT_SCORES, PLOF
from rvflow.errors import InputError, listing
from rvflow.formats.result_tables import write_table
from rvflow.methods.genes import GeneSource
from rvflow.methods.results import combine_files, gene_results, with_printed_p
from rvflow.model.inputs import InputScaling
from rvflow.model.problem import RECIPES, SeedGenes
from rvflow.model.sets import variant_sets
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.relatives import assign_folds
from rvflow.settings import DeepRvatSettings
from rvflow.store.frames import load_frame, save_frame
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)
CHANCE_OF_NOISE = 0.005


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
    results = gene_results(combine_files(outcome_paths), genes, traits, ["burden_skat"], alpha)
    seeds = results[results["significant"]]
    columns = ["trait", "gene_id", "gene_name", "p", "neg_log10_p", "p_adjusted"]
    write_table(seeds_tsv, with_printed_p(seeds)[columns])
    save_frame(exact_copy, "gene results", results)
    counts = seeds["trait"].value_counts()
    log.info("Seed genes: " + listing((f"{t} {counts.get(t, 0)}" for t in traits), 100))


def build_training_data(
    source: GeneSource,
    results: pd.DataFrame,
    cohort: Cohort,
    settings: DeepRvatSettings,
) -> TrainingData:
    """`results` are burden/SKAT's gene results, whose significant rows are the seeds."""
    names = list(settings.annotations or [n for n in source.available if n not in NOT_SCORES])
    source = replace(
        source, variant_filter=replace(source.variant_filter, max_maf=settings.training_max_maf)
    )
    pairs = results[results["significant"]]
    wanted = pairs.drop_duplicates("gene_id")
    columns = [*names, PLOF, MISSENSE]
    genes = list(source.read(wanted, columns, with_missing=False))
    gene_ids = pd.Index([gene.gene_id for gene in genes])
    pairs = pairs[pairs["gene_id"].isin(gene_ids)]
    # Each trait yields a false seed with probability alpha, so many traits give some by chance.
    by_chance = settings.seed_alpha * results.dropna(subset="log_p")["trait"].nunique()
    needed = next(
        n for n in count(settings.min_seed_genes) if pdtrc(n - 1, by_chance) < CHANCE_OF_NOISE
    )
    if len(genes) < needed:
        raise InputError(_too_few_seeds(pairs, results, needed))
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
    with Store(source.store) as opened:
        folds = assign_folds(
            opened.samples, cohort.included, cohort.family, settings.folds, settings.random_seed
        )
    rule = source.describe_filter()
    log.info(f"Inputs: {listing(names, 100)}")
    log.info(f"{len(values):,} variants in {len(genes)} seed genes of {len(traits)} traits")
    return TrainingData(seeds, traits.tolist(), folds, rule)


def _too_few_seeds(pairs: pd.DataFrame, results: pd.DataFrame, needed: int) -> str:
    found = pairs["gene_name"].unique()
    return (
        f"Too few seed genes to train DeepRVAT: burden/SKAT found {len(found)}"
        f"{f' ({listing(found)})' if len(found) else ''}, and at least {needed} are "
        f"needed to learn from and to rule out chance. It could test {results['log_p'].count():,} of {len(results):,} gene-trait pairs. "
        "Add traits with known rare-variant effects to this phenotype set; in a small cohort, raise "
        "`variants: {max_maf: ...}` and lower `burden_skat: {min_eaf: ...}`; or set "
        "`methods: [burden_skat]` to get results without DeepRVAT."
    )

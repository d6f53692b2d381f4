"""Reading and saving seed genes, and gathering their variants and carriers for training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from rvflow.association.results import with_printed_p
from rvflow.config.settings.deeprvat import DeepRvatSettings
from rvflow.deepset.inputs import InputScaling
from rvflow.deepset.problem import RECIPES, SeedGenes
from rvflow.deepset.sets import variant_sets
from rvflow.formats.columns import MISSENSE, NOT_SCORES, PLOF
from rvflow.formats.deeprvat import FILL_VALUES
from rvflow.formats.genomes.gene_ids import plain_names
from rvflow.formats.tables.reader import Table, as_text
from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.relatives import assign_folds
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out
from rvflow.store.frames import save_frame
from rvflow.store.genotypes import Store
from rvflow.units.genes import GeneSource

log = logging.getLogger(__name__)
CHANCE_OF_NOISE = 0.005  # the most that false seeds alone may have of being enough to train on


@dataclass(frozen=True)
class TrainingData:
    """All that training needs, apart from the values of the traits and covariates."""

    seeds: SeedGenes
    traits: list[str]  # those with a seed gene
    fold_of_sample: np.ndarray  # -1 for people outside training
    variant_rule: str  # which variants qualify for training, in words


def read_seed_genes(path: Path, genes: pd.DataFrame, traits: Sequence[str]) -> pd.DataFrame:
    """Read a user's table of traits and genes, and return it as significant gene results.

    Their p-values are NaN. Rows of traits outside `traits` are counted and left out.
    """
    table = Table(path, ["trait", "phenotype"])
    columns = [table.find("trait", "phenotype"), table.find("gene_id", "gene", "gene_name")]
    if not (columns[0] and columns[1]):
        raise InputError(f"{path} needs the columns trait and gene. Add a header that names them.")
    rows = table.read([columns[0], columns[1]])
    trait = as_text(rows[columns[0]]).str.casefold().map({name.casefold(): name for name in traits})
    if trait.isna().all():
        raise InputError(f"{path} names none of the traits {listing(traits)}. Use their names.")
    if trait.isna().any():
        log.warning(
            f"{path} names traits that this set lacks, so their seed genes are left out: "
            f"{listing(rows[columns[0]][trait.isna()].unique())}."
        )
    leave_out(path, "line", trait.isna().sum(), "they name no trait of the set")
    given = as_text(rows[columns[1]])[trait.notna()]

    known = pd.concat(
        genes[["gene_id"]].set_axis(plain_names(genes[key])) for key in ("gene_id", "gene_name")
    )
    known = known[~known.reset_index().duplicated().to_numpy()]["gene_id"]
    table.reject(
        given,
        ~plain_names(given).isin(known.index),
        "is no protein-coding gene of the gene model. Correct it.",
    )
    is_ambiguous = known.index.duplicated(keep=False)
    table.reject(
        given,
        plain_names(given).isin(known.index[is_ambiguous]),
        "names several genes. Give its ID.",
    )
    pairs = pd.DataFrame(
        {"trait": trait.dropna(), "gene_id": plain_names(given).map(known[~is_ambiguous])}
    )
    every = pd.DataFrame({"trait": traits}).merge(genes, how="cross")
    return every.merge(pairs.drop_duplicates()).assign(
        log_p=np.nan, log_p_adjusted=np.nan, significant=True
    )


def save_seed_genes(
    results: pd.DataFrame, traits: Sequence[str], seeds_tsv: Path, exact_copy: Path
) -> None:
    """Write the significant rows of `results` for the user, and all rows to `exact_copy`."""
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
    """Read the seed genes' variants and carriers, and assign the people to folds.

    The seeds are the significant rows of `results`, which are burden/SKAT's gene results or a
    user's list. So few seed genes that chance could have given them are refused.
    """
    names = list(settings.annotations or [n for n in source.available if n not in NOT_SCORES])
    source = replace(
        source, variant_filter=replace(source.variant_filter, max_maf=settings.training_max_maf)
    )
    pairs = results[results["significant"]]
    wanted = pairs.drop_duplicates("gene_id")
    columns = [*names, PLOF, MISSENSE]
    genes = list(source.read(wanted, columns, with_missing=False))
    gene_ids = pd.Index([gene.gene_id for gene in genes])
    if empty := wanted.loc[~wanted["gene_id"].isin(gene_ids), "gene_name"].tolist():
        log.warning(
            f"These seed genes have no qualifying variant, and are left out: {listing(empty)}."
        )
    leave_out("seed genes", "gene", len(empty), "they have no qualifying variant to train on")
    pairs = pairs[pairs["gene_id"].isin(gene_ids)]
    # Each trait yields a false seed with probability alpha, so many traits give some by chance.
    by_chance = settings.seed_alpha * results.dropna(subset="log_p")["trait"].nunique()
    needed = next(
        n for n in count(settings.min_seed_genes) if pdtrc(n - 1, by_chance) < CHANCE_OF_NOISE
    )
    if len(genes) < needed:
        raise InputError(_too_few_seeds(pairs, results, needed))
    values = np.concatenate([gene.annotations for gene in genes])
    if RECIPES[settings.recipe].prepared:
        scaling = InputScaling.fit(names, values[:, :-2])
    else:
        rarity = values[:, names.index("MAF_MB")] if "MAF_MB" in names else np.zeros(1)
        scaling = upstream_scaling(names).within("MAF_MB", rarity.min(), rarity.max())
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


def upstream_scaling(names: list[str]) -> InputScaling:
    """Return upstream's treatment of these inputs: unscaled, with its fill for missing values."""
    return InputScaling.raw(names, [FILL_VALUES.get(name, 0) for name in names])


def _too_few_seeds(pairs: pd.DataFrame, results: pd.DataFrame, needed: int) -> str:
    found = pairs["gene_name"].unique()
    if len(results) and results["significant"].all() and results["log_p"].isna().all():
        return f"Too few seed genes: {len(found)} on the list have variants, and {needed} are needed. Add some."
    return (
        f"Too few seed genes to train DeepRVAT: burden/SKAT found {len(found)}"
        f"{f' ({listing(found)})' if len(found) else ''}, and at least {needed} are "
        f"needed to learn from and to rule out chance. It could test {results['log_p'].count():,} of {len(results):,} gene-trait pairs. "
        "Add traits with known rare-variant effects to this phenotype set; in a small cohort, raise "
        "`variants: {max_maf: ...}` and lower `burden_skat: {min_eaf: ...}`; give `seed_genes` or "
        "a `pretrained` model; or set `methods: [burden_skat]` to get results without DeepRVAT."
    )

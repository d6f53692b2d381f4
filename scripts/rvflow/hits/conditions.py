"""Choosing the variants that each hit is conditioned on."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.config.settings.conditional import ConditioningSettings
from rvflow.formats.columns import PAIR
from rvflow.formats.genomes.contigs import plink_contig_keys
from rvflow.formats.genomes.gene_ids import plain_names
from rvflow.formats.tables.variant_tables import VariantTable
from rvflow.hits.site_genotypes import PLACE, SITE, SiteGenotypes
from rvflow.programs.commands import Commands
from rvflow.programs.plink import MISSING_COUNT, ask_for_clumps, index_variants
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.left_out import leave_out
from rvflow.runtime.progress import progress
from rvflow.store.conditions import save_dosages
from rvflow.store.frames import load_frame, save_frame

log = logging.getLogger(__name__)
LD_PEOPLE = 10_000
MOST_CONDITIONS = 5000  # for one hit
NO_MATCH_BY_CHANCE = 20
CANDIDATES, ABSENT, UNCOVERED = "candidates.parquet", "absent.parquet", "uncovered.parquet"
SIGNAL_KIND = "condition table"


def listed_conditions(
    path: Path,
    hits: pd.DataFrame,
    traits: Sequence[str],
    genes: pd.DataFrame,
    genotypes: SiteGenotypes,
) -> pd.DataFrame:
    """Read a user's list of variants, and return a row for each hit and variant that applies.

    A line without a trait or a gene applies to all. One whose trait, gene or variant is unknown is
    refused.
    """
    listed = VariantTable(path).listed().rename_axis("line").reset_index()
    for column, known in (("trait", traits), ("gene", [*genes["gene_id"], *genes["gene_name"]])):
        is_known = plain_names(listed[column]).isin(plain_names(pd.Series(["", *known])))
        for row in listed[~is_known].head(1).to_dict("records"):
            raise InputError(
                f"{path}, line {row['line']}: no {column} is named '{row[column]}'. "
                + suggestion(row[column], known)
            )
    found = genotypes.find(listed)
    for row in listed[~listed["line"].isin(found["line"])].head(1).to_dict("records"):
        raise InputError(
            f"{path}, line {row['line']}: {':'.join(str(row[key]) for key in SITE)} is not in "
            f"{genotypes.name}. Check the genome build, or give other genotypes under `conditional`."
        )
    pairs = hits[[*PAIR, "gene_name"]].merge(found, how="cross", suffixes=("", "_listed"))
    trait, gene = pairs["trait_listed"].str.casefold(), plain_names(pairs["gene"])
    is_gene = (gene == plain_names(pairs["gene_id"])) | (gene == plain_names(pairs["gene_name"]))
    applies = ((trait == "") | (trait == pairs["trait"].str.casefold())) & ((gene == "") | is_gene)
    return pairs[applies].assign(note="")


def needs_build_of_genes(settings: ConditioningSettings, has_other_genotypes: bool) -> bool:
    """Tell whether the summary statistics must be of the genes' genome build.

    Without a window, they need only be of the same build as the genotypes that come with them.
    """
    return settings.window is not None or not has_other_genotypes


def find_signals(
    commands: Commands,
    files: Mapping[str, Sequence[Path]],
    hits: pd.DataFrame,
    genotypes: SiteGenotypes,
    included: np.ndarray,
    settings: ConditioningSettings,
) -> None:
    """Save the GWAS signals of the hits' traits, and write down the PLINK commands that clump them.

    `files` has each trait's summary statistics. The folder of `commands` gets three tables: the
    associated variants that are genotyped and common enough, those that are not genotyped, and the
    hits near which the statistics have no variant.
    """
    needs_build = needs_build_of_genes(settings, has_other_genotypes=not genotypes.is_store)
    if needs_build:
        genotypes.check_build()
    hits = _with_statistics(hits, files)
    if hits.empty:
        return
    studies, is_covered = [], pd.Series(False, hits.index)
    for trait in progress(hits["trait"].unique(), "traits' summary statistics"):
        for path in files[trait]:
            gwas = VariantTable(Path(path)).summarise(settings.max_p, settings.p_column)
            if needs_build:
                genotypes.check_build_of(path, gwas.sites)
            studies.append(gwas.signals.assign(trait=trait))
            for hit in hits[hits["trait"] == trait].itertuples():
                is_covered[hit.Index] |= gwas.covers(hit.key, hit.pos, hit.end)
            del gwas  # so that only one file's lines are held at a time
    save_frame(commands.folder / UNCOVERED, SIGNAL_KIND, hits.loc[~is_covered, PAIR])
    signals = pd.concat(studies).sort_values(["log_p", *SITE]).drop_duplicates(["trait", *SITE])
    if settings.window is not None:
        signals = signals.merge(hits[["trait", "key"]].drop_duplicates())
    found = genotypes.find(signals)
    if len(signals) >= NO_MATCH_BY_CHANCE and found.empty:
        raise InputError(
            f"None of {len(signals):,} associated variants of {listing(files[hits['trait'].iloc[0]])} is in "
            f"{genotypes.name}. Check the genome build, or give other genotypes under `conditional`."
        )
    log.info(f"{len(found):,} of {len(signals):,} associated variants are genotyped")
    candidates = [
        _candidates(commands, f"contig{number}", on_contig, genotypes, included, settings)
        for number, (_, on_contig) in enumerate(found.groupby("key"))
    ]
    save_frame(commands.folder / CANDIDATES, SIGNAL_KIND, pd.concat(candidates or [found]))
    absent = signals.merge(found[["trait", *SITE]], how="left_anti")
    leave_out(
        "conditional.summary_statistics",
        "variant",
        len(absent[SITE].drop_duplicates()),
        "they are associated, but not genotyped",
    )
    save_frame(commands.folder / ABSENT, SIGNAL_KIND, absent)


def gwas_conditions(
    signals: Path,
    clumps: Path | None,
    traits: Collection[str],
    hits: pd.DataFrame,
    settings: ConditioningSettings,
) -> pd.DataFrame:
    """Return a row for each hit and variant to condition on, and a note where a hit lacks some.

    `signals` is the folder that `find_signals` wrote for the `traits` with summary statistics, and
    `clumps` has PLINK's results if the settings ask for them.
    """
    without = hits.loc[~hits["trait"].isin(traits), PAIR].assign(note="no summary statistics")
    hits = _with_statistics(hits, traits)
    if hits.empty:
        return without
    leads, absent = (load_frame(signals / name, SIGNAL_KIND) for name in (CANDIDATES, ABSENT))
    if clumps and len(leads):
        leads = pd.concat(
            ranked[ranked["column"].isin(index_variants(clumps, call))]
            for call, ranked in leads.groupby("call")
        )
    chosen = _nearby(hits, leads, settings)
    # Only an absent variant that outranks every chosen one says that a signal was missed.
    best = chosen.groupby(PAIR, as_index=False)["log_p"].min()
    missed = _nearby(hits, absent, settings).merge(best, "left", PAIR, suffixes=("", "_chosen"))
    missed = missed[~(missed["log_p"] >= missed["log_p_chosen"])].drop_duplicates(PAIR)
    notes = "the strongest variant, at " + missed["key"] + ":" + missed["pos"].astype("str")
    missed = missed[PAIR].assign(note=notes + ", is not genotyped")
    uncovered = load_frame(signals / UNCOVERED, SIGNAL_KIND)
    uncovered["note"] = "the summary statistics have no variant near the gene"
    return pd.concat([chosen.assign(note=""), missed, uncovered, without])


def _with_statistics(hits: pd.DataFrame, traits: Collection[str]) -> pd.DataFrame:
    hits = hits[hits["trait"].isin(traits)].reset_index(drop=True)
    return hits.assign(key=plink_contig_keys(hits["chrom"]))


def _candidates(
    commands: Commands,
    name: str,
    signals: pd.DataFrame,
    genotypes: SiteGenotypes,
    included: np.ndarray,
    settings: ConditioningSettings,
) -> pd.DataFrame:
    """Return a contig's common signals, best first, and ask PLINK to clump each trait's."""
    people = np.flatnonzero(included & genotypes.has_person)
    for_ld = slice(None, None, -(-len(people) // LD_PEOPLE))
    sites = signals.drop_duplicates("name").sort_values(PLACE)
    counts = np.empty((len(people[for_ld]), len(sites)), np.int8, "F")
    frequency = np.empty(len(sites))
    for column, place in enumerate(progress(sites[PLACE].to_numpy(), "variants")):
        dosages = genotypes.dosages(*place)[people]
        counts[:, column] = np.nan_to_num(np.rint(dosages[for_ld]), nan=MISSING_COUNT)
        frequency[column] = np.nansum(dosages) / max(2 * np.isfinite(dosages).sum(), 1)
    signals = signals.assign(column=pd.Index(sites["name"]).get_indexer(signals["name"]))
    is_common = np.minimum(frequency, 1 - frequency) > settings.min_maf
    signals = signals[is_common[signals["column"]]].drop_duplicates(["trait", "name"])
    signals = signals.assign(call=name + "_" + signals.groupby("trait").ngroup().astype("str"))
    if settings.choose != "best" and len(signals):
        rankings = {call: ranked["column"].to_numpy() for call, ranked in signals.groupby("call")}
        limits = settings.clump_r2, settings.clump_kb
        ask_for_clumps(commands, name, counts, sites["pos"].to_numpy(), rankings, *limits)
    return signals


def _nearby(
    hits: pd.DataFrame, signals: pd.DataFrame, settings: ConditioningSettings
) -> pd.DataFrame:
    """Return a row for each hit and signal of its trait in the window, or only for the best signal.

    Clarke et al. measure from the gene's ends, and Monti et al. from its start.
    """
    by_trait, pieces = dict(iter(signals.groupby("trait"))), [signals[:0].assign(gene_id="")]
    for hit in hits[hits["trait"].isin(by_trait)].itertuples():
        nearby = by_trait[hit.trait]
        end = hit.pos if settings.choose == "best" else hit.end
        distance = np.maximum(hit.pos - nearby["pos"], nearby["pos"] - end).where(
            nearby["key"] == hit.key
        )
        nearby = nearby.assign(gene_id=hit.gene_id, distance=distance).sort_values(
            ["log_p", "distance"]
        )
        nearby = (
            nearby if settings.window is None else nearby[nearby["distance"] <= settings.window]
        )
        pieces.append(nearby[:1] if settings.choose == "best" else nearby)
    return pd.concat(pieces)


def check_people(genotypes: SiteGenotypes, included: np.ndarray) -> None:
    """Count the analysed people whom the genotypes lack, and refuse if they are over half."""
    n_present, n = (included & genotypes.has_person).sum(), included.sum()
    leave_out(genotypes.name, "person", n - n_present, "they lack the genotypes to condition on")
    if 2 * n_present < n:
        raise InputError(
            f"{genotypes.name} has only {n_present:,} of the {n:,} people analysed. Give genotypes "
            "of the same people, with the same sample IDs."
        )


def save_conditions(
    table: Path, dosages: Path, conditions: pd.DataFrame, genotypes: SiteGenotypes
) -> None:
    """Write the table of each hit's conditions, and the dosages of their variants.

    The table's `row` is a variant's place among the dosages, and is -1 for a note.
    """
    conditions = conditions.reindex(columns=[*PAIR, *PLACE, "name", "note"])
    conditions = conditions.drop_duplicates([*PAIR, "name", "note"])
    if len(conditions) and (most := conditions.groupby(PAIR).size().max()) > MOST_CONDITIONS:
        raise InputError(
            f"A hit would be conditioned on {most:,} variants, and the limit is {MOST_CONDITIONS:,}. "
            "Set a `window` or a lower `max_p` under `conditional.select`."
        )
    sites = conditions.dropna(subset="name").drop_duplicates("name").sort_values(PLACE)
    by_variant = (genotypes.dosages(*place) for place in sites[PLACE].to_numpy(int))
    save_dosages(dosages, sites["name"].tolist(), genotypes.has_person, by_variant)
    rows = pd.Index(sites["name"]).get_indexer(conditions["name"])
    save_frame(
        table, SIGNAL_KIND, conditions[[*PAIR, "name", "note"]].astype("str").assign(row=rows)
    )

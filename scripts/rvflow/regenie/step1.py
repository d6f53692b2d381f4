"""REGENIE's step 1, on SNPs that plink2 selects and prunes."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter
from rvflow.formats.genomes.contigs import N_CHROMOSOMES
from rvflow.programs.commands import GIVEN, Commands
from rvflow.regenie.pgen_writer import NO_CALL, write_pgen
from rvflow.regenie.program import Group, Regenie
from rvflow.whole_genome.level0 import Targets
from rvflow.whole_genome.loco import read_loco
from rvflow.whole_genome.snps import Panel, block_size_for, check_chromosomes, n_blocks_of

log = logging.getLogger(__name__)


def write_candidates(stem: Path, panel: Panel, candidates: pd.DataFrame) -> None:
    """Write the candidate SNPs as one PGEN file of hard calls, with rvflow's sample IDs.

    The SNPs keep the genome's order, and each is named by its index in `candidates`.
    """

    def counts() -> Iterator[np.ndarray]:
        runs = (candidates["file"].diff() != 0).cumsum()
        for _, snps in candidates.groupby(runs):
            for _, dosages in panel.read(snps):
                yield np.nan_to_num(np.rint(dosages), nan=NO_CALL)

    sites = candidates[["chromosome", "pos"]].assign(name=candidates.index)
    write_pgen(stem, panel.samples[panel.people], sites, counts())


def ask_for_pruning(
    commands: Commands, panel: Panel, candidates: pd.DataFrame, rule: SnpFilter, pruning: str
) -> None:
    """Write down the calls of plink2 that leave the selected and pruned PGEN files `snps`."""
    filters = {
        "maf": rule.min_maf,
        "mac": max(rule.min_mac, 1),
        "geno": rule.max_missing,
        "hwe": rule.min_hwe_p,
    }
    write_candidates(commands.folder / "all", panel, candidates)
    files = ["--pfile", f"{GIVEN}/all", "--out", "snps"]
    limits = [word for name, value in filters.items() for word in (f"--{name}", value)]
    commands.add(*files, *limits, "--indep-pairwise", *shlex.split(pruning))
    commands.add(*files, "--extract", "snps.prune.in", "--make-pgen")


def _chromosomes(snps: Path) -> pd.Series:
    return pd.read_csv(snps / "snps.pvar", sep="\t", comment="#", header=None)[0]


def _people(snps: Path) -> pd.Series:
    return pd.read_csv(snps / "snps.psam", sep="\t", dtype=str, na_filter=False, quoting=3)["IID"]


def _block_size(snps: Path, ridge: RidgeSettings) -> int:
    return block_size_for(_chromosomes(snps), ridge.block_size, len(_people(snps)))


def blocks_in(snps: Path, ridge: RidgeSettings) -> int:
    """Count the SNP blocks that step 1 makes of the pruned SNPs in the folder `snps`."""
    return n_blocks_of(_chromosomes(snps), _block_size(snps, ridge))


def _groups(regenie: Regenie, snps: Path, ridge: RidgeSettings) -> list[tuple[Group, bool]]:
    """Return each group of traits that can share a call, and whether it leaves one person out."""
    cohort, people = regenie.cohort, regenie.samples.get_indexer(_people(snps))
    kinds = pd.DataFrame(
        {"binary": cohort.binary, "one_out": Targets.of(cohort, people, ridge).one_out}
    )
    by_kind = kinds.groupby(["binary", "one_out"]).indices.items()
    return [(Group(traits.tolist(), people), one_out) for (_, one_out), traits in by_kind]


def ask_for_step1(
    commands: Commands, regenie: Regenie, snps: Path, ridge: RidgeSettings, options: str
) -> None:
    """Write down the calls of step 1 on the pruned SNPs in the folder `snps`."""
    check_chromosomes(_chromosomes(snps).to_frame("chromosome"), "After pruning")
    commands.link({"snps": snps})
    groups = _groups(regenie, snps, ridge)
    regenie.write_tables(commands.folder / "people", [group for group, _ in groups])
    for group, one_out in groups:
        given = ["--step", "1", "--pgen", f"{GIVEN}/snps/snps", "--out", group.name, "--lowmem"]
        given += ["--bsize", str(_block_size(snps, ridge))]
        given += ["--loocv"] if one_out else ["--cv", str(ridge.folds)]
        regenie.call(commands, group, *given, *shlex.split(options))


def step1_predictions(
    answer: Path, regenie: Regenie, snps: Path, ridge: RidgeSettings
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each trait's number and predictions, from the calls of `ask_for_step1`.

    Predictions are N_CHROMOSOMES x the store's samples, and all NaN if REGENIE found no fit.
    """
    cohort = regenie.cohort
    for group, _ in _groups(regenie, snps, ridge):
        for number, trait in enumerate(group.traits, start=1):
            if not (path := answer / f"{group.name}_{number}.loco").exists():
                # Without predictions the trait is left out with its reason, and stops no other.
                log.warning(f"REGENIE's step 1 found no fit for '{cohort.traits[trait]}'")
                yield trait, np.full((N_CHROMOSOMES, len(regenie.samples)), np.nan, np.float32)
                continue
            predictions = read_loco(path, regenie.samples)
            yield trait, np.where(cohort.weights[trait] > 0, predictions, 0)

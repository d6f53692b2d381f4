"""REGENIE's step 1, on SNPs that plink2 selects and prunes."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.errors import InputError
from rvflow.files import atomic
from rvflow.formats.loco import read_loco
from rvflow.formats.pgen_writer import NO_CALL, write_pgen
from rvflow.regenie.program import Regenie, run_program
from rvflow.settings import RidgeSettings, SnpFilter
from rvflow.whole_genome.level0 import Targets
from rvflow.whole_genome.snps import Panel, check_chromosomes

PLINK_MB = 4000


def write_candidates(stem: Path, panel: Panel, candidates: pd.DataFrame) -> None:
    """One file of hard calls, with the genome's order and the IDs of rvflow's other files."""

    def counts() -> Iterator[np.ndarray]:
        runs = (candidates["file"].diff() != 0).cumsum()
        for _, own in candidates.groupby(runs):
            for _, dosages in panel.read(own):
                yield np.nan_to_num(np.rint(dosages), nan=NO_CALL)

    sites = candidates[["chromosome", "pos"]].assign(name=candidates.index)
    write_pgen(stem, panel.samples[panel.people], sites, counts())


def prune_snps(
    folder: Path,
    panel: Panel,
    candidates: pd.DataFrame,
    rule: SnpFilter,
    pruning: str,
    threads: int,
) -> None:
    """Leaves the PGEN files `snps` in the folder, and their names in the user's files."""
    filters = {
        "maf": rule.min_maf,
        "mac": max(rule.min_mac, 1),
        "geno": rule.max_missing,
        "hwe": rule.min_hwe_p,
    }
    shared = [
        "--pfile",
        "all",
        "--out",
        "snps",
        "--threads",
        str(threads),
        "--memory",
        f"{PLINK_MB}",
    ]
    given = [word for name, value in filters.items() for word in (f"--{name}", str(value))]
    with atomic(folder) as draft:
        draft.mkdir()
        write_candidates(draft / "all", panel, candidates)
        run_program("plink2", [*shared, *given, "--indep-pairwise", *shlex.split(pruning)], draft)
        kept = candidates.loc[np.loadtxt(draft / "snps.prune.in", int, ndmin=1)]
        check_chromosomes(kept, panel.dosages.name)
        run_program("plink2", [*shared, "--extract", "snps.prune.in", "--make-pgen"], draft)
        kept["name"].to_csv(draft / "names.txt", index=False, header=False)
        for path in draft.glob("all.*"):
            path.unlink()


def blocks_in(snps: Path, block_size: int) -> int:
    sizes = pd.read_csv(snps / "snps.pvar", sep="\t", comment="#", header=None)[0].value_counts()
    return int(np.ceil(sizes / block_size).sum())


def run_step1(
    regenie: Regenie, snps: Path, ridge: RidgeSettings, options: str
) -> Iterator[tuple[int, np.ndarray]]:
    """Each trait's number and predictions."""
    cohort = regenie.cohort
    ids = pd.read_csv(snps / "snps.psam", sep="\t", dtype=str, na_filter=False, quoting=3)["IID"]
    people = regenie.samples.get_indexer(ids)
    kinds = pd.DataFrame({"a": cohort.binary, "b": Targets.of(cohort, people, ridge).one_out})
    regenie.link({"snps": snps})
    for (_, one_out), traits in kinds.groupby(["a", "b"]).indices.items():
        given = ["--step", "1", "--pgen", "snps/snps", "--bsize", str(ridge.block_size), "--lowmem"]
        given += ["--loocv"] if one_out else ["--cv", str(ridge.folds)]
        regenie.run(traits, people, *given, *shlex.split(options))
        for number, trait in enumerate(traits, start=1):
            if not (path := regenie.folder / f"out_{number}.loco").exists():
                raise InputError(
                    f"REGENIE's step 1 found no fit for '{cohort.traits[trait]}'. Leave the trait "
                    "out, or set `whole_genome: {program: rvflow}`."
                )
            predictions = read_loco(path, regenie.samples)
            path.unlink()
            yield int(trait), np.where(cohort.weights[trait] > 0, predictions, 0)

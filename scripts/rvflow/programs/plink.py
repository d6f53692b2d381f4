"""Prepares LD clumping for PLINK 1.9, and reads its result."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

from rvflow.programs.commands import GIVEN, Commands

MISSING_COUNT = -127


def ask_for_clumps(
    commands: Commands,
    name: str,
    counts: np.ndarray,
    positions: np.ndarray,
    rankings: Mapping[str, np.ndarray],
    r2: float,
    kb: int,
) -> None:
    """Write the genotypes of the contig `name`, and a clumping call for each ranking.

    `counts` is people x variants, with MISSING_COUNT for a missing call, and `positions` has one
    value for each variant. `rankings` maps the name of a call to some of the columns of `counts`,
    the most significant first. A variant joins a clump within `kb` kilobases and above `r2`.
    """
    order = np.argsort(positions, kind="stable")
    properties = {"sid": order, "chromosome": ["1"] * len(order), "bp_position": positions[order]}
    bed = commands.folder / f"{name}.bed"
    to_bed(bed, np.asfortranarray(counts[:, order]), properties, num_threads=1)
    for call, ranking in rankings.items():
        # Only the order matters, and PLINK cannot read the smallest p-values.
        stand_ins = np.arange(1, len(ranking) + 1) / (2 * len(ranking))
        table = pd.DataFrame({"SNP": ranking, "P": stand_ins})
        table.to_csv(commands.folder / f"{call}.tsv", sep="\t", index=False)
        files = "--bfile", f"{GIVEN}/{name}", "--clump", f"{GIVEN}/{call}.tsv", "--out", call
        commands.add(*files, "--clump-p1", 1, "--clump-p2", 1, "--clump-r2", r2, "--clump-kb", kb)


def index_variants(answer: Path, call: str) -> np.ndarray:
    """Return the columns of `counts` that lead the clumps of one call of `ask_for_clumps`."""
    return pd.read_csv(answer / f"{call}.clumped", sep=r"\s+")["SNP"].to_numpy()

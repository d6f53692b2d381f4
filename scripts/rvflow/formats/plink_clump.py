"""LD clumping, by PLINK 1.9."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

from rvflow.errors import InputError

MISSING_COUNT = -127


def find_plink() -> str:
    # On Debian, `plink` is another program.
    if program := shutil.which("plink1.9") or shutil.which("plink"):
        return program
    raise InputError(
        "Clumping needs PLINK 1.9, as plink1.9 or plink on PATH. Install it, run with "
        "--sdm conda, or set `conditional: {select: {choose: best}}`."
    )


def index_variants(
    counts: np.ndarray, positions: np.ndarray, rankings: Sequence[np.ndarray], r2: float, kb: int
) -> list[np.ndarray]:
    """Clump one contig for each ranking: some columns of `counts`, the most significant first."""
    order = np.argsort(positions, kind="stable")
    properties = {"sid": order, "chromosome": ["1"] * len(order), "bp_position": positions[order]}
    leads = []
    with tempfile.TemporaryDirectory() as folder:
        to_bed(
            Path(folder, "ld.bed"), np.asfortranarray(counts[:, order]), properties, num_threads=1
        )
        for ranking in rankings:
            # Only the order matters, and PLINK cannot read the smallest p-values.
            stand_ins = np.arange(1, len(ranking) + 1) / (2 * len(ranking))
            table = pd.DataFrame({"SNP": ranking, "P": stand_ins})
            table.to_csv(Path(folder, "ranking.tsv"), sep="\t", index=False)
            options = f"--clump-p1 1 --clump-p2 1 --clump-r2 {r2} --clump-kb {kb} --threads 1"
            files = "--bfile ld --clump ranking.tsv --out ld --memory 2000"
            command = [find_plink(), *files.split(), *options.split()]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise InputError(f"PLINK could not clump: {done.stderr.strip()}")
            leads.append(pd.read_csv(Path(folder, "ld.clumped"), sep=r"\s+")["SNP"].to_numpy())
    return leads

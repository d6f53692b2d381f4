"""Running REGENIE on some traits of a cohort, in a folder of its own.

Traits and covariates get plain names there, and paths are relative, so that no name or path of the
user's has to suit REGENIE.
"""

import logging
import math
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.errors import InputError
from rvflow.files import scratch_for
from rvflow.formats.id_lists import check_no_spaces
from rvflow.formats.pgen_writer import write_plain
from rvflow.formats.prediction_lists import loco_name, write_prediction_list
from rvflow.phenotypes.cohort import Cohort, load_cohort
from rvflow.stats.null import RANK_TOLERANCE
from rvflow.store.genotypes import Store

log = logging.getLogger(__name__)
NO_RESULT, FAILED = "REGENIE gave no result", "REGENIE's correction failed"


def find_program(name: str) -> str:
    if program := shutil.which(name):
        return program
    raise InputError(
        f"The program {name} is not on PATH. Install it, run with --sdm conda, or use rvflow's own "
        "methods and `whole_genome: {program: rvflow}`."
    )


def run_program(name: str, arguments: Sequence[str], folder: Path) -> None:
    log.info(shlex.join([name, *arguments]))
    command = [find_program(name), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    said = done.stdout + done.stderr
    log.info(said.replace(" ERROR ", " error "))  # that word marks a job's own failure
    if done.returncode:
        errors = [line for line in said.splitlines() if line.upper().startswith("ERROR")]
        why = " ".join(errors) or f"exit status {done.returncode}"
        raise InputError(f"{name} failed: {why}. Its whole output is in this job's log.")


@dataclass(frozen=True)
class Regenie:
    folder: Path
    cohort: Cohort
    samples: pd.Index
    threads: int

    def run(self, traits: Sequence[int], people: np.ndarray, *arguments: str) -> None:
        """`traits` are of one kind. Its files are named `out_` and the trait's `label`."""
        table = self.table(traits, people)
        write_plain(self.folder / "people.tsv", table)
        labels = [label(trait) for trait in traits]
        given = ["--phenoFile", "people.tsv", "--phenoColList", ",".join(labels)]
        if covariates := [name for name in table if name.startswith("V")]:
            given += ["--covarFile", "people.tsv", "--covarColList", ",".join(covariates)]
        is_binary = self.cohort.binary[traits[0]]
        given += ["--bt", "--minCaseCount", "1"] if is_binary else ["--qt", "--force-qt"]
        given += ["--threads", str(self.threads), "--out", "out"]
        run_program("regenie", [*given, *arguments], self.folder)

    def table(self, traits: Sequence[int], people: np.ndarray) -> pd.DataFrame:
        """Quantitative traits are centred, and covariates independent among these people."""
        cohort, ids = self.cohort, self.samples[people]
        check_no_spaces(ids, "do without REGENIE")
        columns = {"FID": ids, "IID": ids}
        for trait in traits:
            # People whom the covariates decide add nothing, and keep its fits from converging.
            values = np.where(cohort.weights[trait] > 0, cohort.values[trait], np.nan)[people]
            columns[label(trait)] = values if cohort.binary[trait] else values - np.nanmean(values)
        centred = cohort.covariates[people] - cohort.covariates[people].mean(axis=0)
        variances, vectors = np.linalg.eigh(centred.T @ centred)
        varies = variances > RANK_TOLERANCE
        scaled = centred @ vectors[:, varies] * np.sqrt(len(people) / variances[varies])
        return pd.DataFrame(columns | {f"V{n}": own for n, own in enumerate(scaled.T, start=1)})

    def groups(self) -> Iterator[tuple[list[int], np.ndarray]]:
        """Traits with the same people. Step 2 is approximate for traits that differ in those."""
        groups, telling = defaultdict(list), self.cohort.weights > 0
        for trait, binary in enumerate(self.cohort.binary):
            groups[binary, np.packbits(telling[trait]).tobytes()].append(trait)
        return ((traits, np.flatnonzero(telling[traits[0]])) for traits in groups.values())

    def step2(
        self,
        traits: Sequence[int],
        people: np.ndarray,
        binary_options: str,
        *arguments: str,
    ) -> dict[int, pd.DataFrame]:
        given = ["--step", "2", "--bsize", "200", "--minMAC", "0.5"]
        if has_loco := (self.folder / "loco").exists():
            files = {label(trait): Path("loco", loco_name(trait)) for trait in traits}
            write_prediction_list(self.folder / "pred.list", files)
        given += ["--pred", "pred.list"] if has_loco else ["--ignore-pred"]
        given += shlex.split(binary_options) if self.cohort.binary[traits[0]] else []
        self.run(traits, people, *given, *arguments)
        return {t: read_results(self.folder / f"out_{label(t)}.regenie") for t in traits}

    def link(self, targets: Mapping[str, Path]) -> None:
        for name, target in targets.items():
            (self.folder / name).symlink_to(target.resolve())


@contextmanager
def open_regenie(job: Any) -> Iterator[Regenie]:
    """For a workflow job. Its folder is beside the cohort, where people's data belong."""
    inputs, name = job.input, "-".join([job.rule, *job.wildcards])
    cohort, loco = Path(inputs.cohort), getattr(inputs, "loco", None)
    with Store(Path(inputs.store)) as store:
        samples = store.samples
    with scratch_for(cohort.with_name(name)) as folder:
        regenie = Regenie(folder, load_cohort(cohort), samples, job.threads)
        regenie.link({"loco": Path(loco[0])} if loco else {})
        yield regenie


def label(trait: int) -> str:
    return f"T{trait + 1}"


def read_results(path: Path) -> pd.DataFrame:
    """By ID and TEST: ALLELE1, log_p, BETA, SE, and a note where there is no p-value."""
    with path.open(encoding="utf-8") as file:
        has_title = file.readline().startswith("##")
    numbers: dict[str, type] = dict.fromkeys(["BETA", "SE", "LOG10P"], float)
    table = pd.read_csv(
        path,
        sep=" ",
        skiprows=int(has_title),
        quoting=3,
        dtype=defaultdict(lambda: str, numbers),
        keep_default_na=False,
        na_values={name: ["NA", "nan", "-nan"] for name in numbers},
    )
    failed = table["EXTRA"].str.contains("TEST_FAIL") | table["LOG10P"].isna()
    table["log_p"] = (-math.log(10) * table["LOG10P"]).mask(failed)
    table["note"] = np.where(failed, FAILED, "")
    return table.set_index(["ID", "TEST"])[["ALLELE1", "log_p", "BETA", "SE", "note"]]

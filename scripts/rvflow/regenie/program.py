"""What REGENIE is given for some traits of a cohort, and the reading of its results.

Traits and covariates get plain names, and paths are relative, so that no name or path of the user's
has to suit REGENIE.
"""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from rvflow.formats.tables.id_lists import check_no_spaces
from rvflow.phenotypes.cohort import Cohort, load_cohort
from rvflow.programs.commands import GIVEN, Commands
from rvflow.regenie.pgen_writer import write_plain
from rvflow.runtime.files import atomic
from rvflow.stats.null import RANK_TOLERANCE
from rvflow.store.genotypes import Store
from rvflow.whole_genome.prediction_lists import loco_name, write_prediction_list

NO_RESULT, FAILED = "REGENIE gave no result", "REGENIE's correction failed"


class Group(NamedTuple):
    """Traits of one kind that share a call of REGENIE, and the store's rows of their people."""

    traits: Sequence[int]
    people: np.ndarray

    @property
    def name(self) -> str:
        return label(self.traits[0])

    @property
    def table_name(self) -> str:
        return f"{self.name}.tsv"


@dataclass(frozen=True)
class Regenie:
    """A cohort as REGENIE gets it."""

    cohort: Cohort
    samples: pd.Index

    @classmethod
    def of(cls, inputs: Any) -> Self:
        """Load the cohort and the sample IDs from a job's inputs `cohort` and `store`."""
        with Store(Path(inputs.store)) as store:
            return cls(load_cohort(Path(inputs.cohort)), store.samples)

    def table(self, traits: Sequence[int], people: np.ndarray) -> pd.DataFrame:
        """Return these people's IDs, traits and covariates, as the table that REGENIE reads.

        Quantitative traits are centred. The covariates become columns V1, V2 and so on, which are
        uncorrelated among these people.
        """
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
        return pd.DataFrame(
            columns | {f"V{n}": covariate for n, covariate in enumerate(scaled.T, start=1)}
        )

    def groups(self) -> Iterator[Group]:
        """Group the traits that are of one kind and have the same people.

        REGENIE's step 2 is only approximate for traits in one call whose people differ.
        """
        groups, telling = defaultdict(list), self.cohort.weights > 0
        for trait, binary in enumerate(self.cohort.binary):
            groups[binary, np.packbits(telling[trait]).tobytes()].append(trait)
        return (Group(traits, np.flatnonzero(telling[traits[0]])) for traits in groups.values())

    def write_tables(self, folder: Path, groups: Sequence[Group]) -> None:
        """Write each group's traits and covariates into a new folder."""
        with atomic(folder) as draft:
            draft.mkdir()
            for group in groups:
                write_plain(draft / group.table_name, self.table(*group))

    def call(self, commands: Commands, group: Group, *arguments: str) -> None:
        """Ask for a call on a group whose table lies in the folder `people` of `commands`."""
        table = Path("people", group.table_name)
        with (commands.folder / table).open(encoding="utf-8") as file:
            covariates = [name for name in file.readline().split() if name.startswith("V")]
        given = ["--phenoFile", GIVEN / table, "--phenoColList", ",".join(map(label, group.traits))]
        if covariates:
            given += ["--covarFile", GIVEN / table, "--covarColList", ",".join(covariates)]
        is_binary = self.cohort.binary[group.traits[0]]
        given += ["--bt", "--minCaseCount", "1"] if is_binary else ["--qt", "--force-qt"]
        commands.add(*given, *arguments)

    def step2(self, commands: Commands, group: Group, binary_options: str, *arguments: str) -> None:
        """Ask for step 2, with the predictions in the folder `loco` of `commands` if it has one."""
        given = ["--step", "2", "--bsize", "200", "--minMAC", "0.5", "--out", "out"]
        if (commands.folder / "loco").exists():
            files = {label(t): Path(GIVEN, "loco", loco_name(t)) for t in group.traits}
            write_prediction_list(commands.folder / f"{group.name}_pred.list", files)
            given += ["--pred", f"{GIVEN}/{group.name}_pred.list"]
        else:
            given.append("--ignore-pred")
        given += shlex.split(binary_options) if self.cohort.binary[group.traits[0]] else []
        self.call(commands, group, *given, *arguments)


def link_people(commands: Commands, inputs: Any) -> None:
    """Hand step 2 a job's inputs `people` and, if the set has a whole-genome model, `loco`."""
    commands.link({"people": Path(inputs.people)})
    if inputs.loco:
        commands.link({"loco": Path(inputs.loco[0])})


def label(trait: int) -> str:
    """Return the name that REGENIE gets for a trait's number: T1 for trait 0."""
    return f"T{trait + 1}"


def step2_results(answer: Path, trait: int) -> pd.DataFrame:
    """Read what step 2 wrote for a trait into the folder `answer`, as `read_results` gives it."""
    return read_results(answer / f"out_{label(trait)}.regenie")


def read_results(path: Path) -> pd.DataFrame:
    """Read a results file of step 2 into a table that is indexed by ID and TEST.

    Its columns are ALLELE1, log_p (the natural logarithm), BETA, SE and a note, which is empty
    unless there is no p-value.
    """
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

"""The jobs and files of each set's whole-genome model, and of its runs of REGENIE."""

import math
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from rvflow.config.settings import REGENIE_SCORES, REGENIE_SETS
from rvflow.config.whole_genome import WholeGenome
from rvflow.pipeline.plan import Plan, with_companions
from rvflow.runtime.errors import InputError
from rvflow.whole_genome.prediction_lists import read_prediction_lists

BYTES_PER_JOB = 250_000_000
MOST_DEFAULT_JOBS = 64


class WholeGenomePlan:
    def __init__(self, plan: Plan) -> None:
        self._sets = plan.sets
        self.sets: dict[str, WholeGenome] = {
            name: own.whole_genome for name, own in plan.sets.items() if own.whole_genome
        }
        self.files = cache(self._files)

    def call_files(self, name: str) -> list[list[Path]]:
        own = self.sets[name]
        return [with_companions(path, str(own.call_format)) for path in own.call_paths]

    def loco_files(self, name: str) -> list[Path]:
        lists = self.sets[name].predictions
        return read_prediction_lists(lists, self._sets[name].traits) if lists else []

    def _files(self, name: str) -> list[Path]:
        """All that the user gives."""
        own, calls = self.sets[name], [path for group in self.call_files(name) for path in group]
        return [*calls, *filter(None, [own.snps]), *own.predictions, *self.loco_files(name)]

    def check(self) -> None:
        for name in self.sets:
            for path in (path for path in self.files(name) if not path.is_file()):
                raise InputError(
                    f"phenotype_sets.{name}.whole_genome: no file matches {path}. Relative paths "
                    "start at the config file, or at the list that names them."
                )

    def programs(self) -> set[str]:
        """Those that must be on PATH, or come from conda."""
        methods = {method for own in self._sets.values() for method in own.methods}
        if any(own.program == "regenie" for own in self.sets.values()):
            return {"plink2", "regenie"}
        return {"regenie"} if methods & {REGENIE_SCORES, REGENIE_SETS} else set()

    def _n_jobs(self, name: str) -> int:
        size = sum(files[0].stat().st_size for files in self.call_files(name))
        return self.sets[name].jobs or min(math.ceil(size / BYTES_PER_JOB), MOST_DEFAULT_JOBS) or 1

    def snp_tables(self, name: str) -> list[str]:
        return _parts(f"{name}/work/snps/{{}}.parquet", self._n_jobs(name))

    def block_predictions(self, name: str) -> list[str]:
        return _parts(f"{name}/per_person/step1/blocks/{{}}.h5", self._n_jobs(name))

    def predictions(self, name: str) -> list[str]:
        own, folder = self.sets[name], f"{name}/per_person/step1"
        if own.predictions or own.program == "regenie":
            return [f"{folder}/{'given' if own.predictions else 'regenie'}.h5"]
        n_jobs = min(self._n_jobs(name), len(self._sets[name].traits))
        return _parts(f"{folder}/stacked/{{}}.h5", n_jobs)

    def loco(self, name: str) -> list[str]:
        return [f"{name}/per_person/loco"] if name in self.sets else []

    def exports(self) -> list[str]:
        return [path for name, own in self.sets.items() if own.export for path in self.loco(name)]

    def for_report(self, name: str) -> dict[str, str]:
        return {"whole_genome": f"{name}/whole_genome.tsv"} if name in self.sets else {}

    def panel(self, name: str) -> dict[str, Any]:
        files = [[str(path) for path in group] for group in self.call_files(name)]
        return {"call_format": self.sets[name].call_format, "files": files}

    def selection(self, name: str) -> dict[str, Any]:
        own = self.sets[name]
        return {"list": own.snps and str(own.snps), "rule": asdict(own.select)}

    def ridge(self, name: str) -> dict[str, Any]:
        return asdict(self.sets[name].ridge)


def _parts(pattern: str, n_parts: int) -> list[str]:
    return [pattern.replace("{}", f"{number}-of-{n_parts}") for number in range(1, n_parts + 1)]

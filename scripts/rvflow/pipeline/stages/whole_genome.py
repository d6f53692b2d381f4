"""The stage that fits a set's whole-genome model, and gives its null models their offsets."""

import math
import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from rvflow.config import whole_genome
from rvflow.formats.call_formats import with_companions
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.errors import InputError
from rvflow.whole_genome.prediction_lists import read_prediction_lists

BYTES_PER_JOB = 250_000_000
MOST_DEFAULT_JOBS = 64


class WholeGenome(Stage):
    """Step 1: built in, run by REGENIE, or taken from the user's files."""

    name = "whole_genome"
    SNPS = Output("{set}/work/snps/{block}.parquet")
    BLOCK_PREDICTIONS = Output("{set}/per_person/step1/blocks/{block}.h5")
    STACKED = Output("{set}/per_person/step1/stacked/{block}.h5")
    GIVEN = Output("{set}/per_person/step1/given.h5")
    FROM_REGENIE = Output("{set}/per_person/step1/regenie.h5")
    SUMMARY = Output("{set}/whole_genome.tsv")
    LOCO = Output("{set}/per_person/loco")

    @cached_property
    def models(self) -> dict[str, whole_genome.WholeGenome]:
        """The settings of each set that has a whole-genome model."""
        return {name: s.whole_genome for name, s in self.sets.items() if s.whole_genome}

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        for name in self.models:
            yield f"phenotype_sets.{name}.whole_genome", self._named_files(name)

    def validate(self) -> None:
        for name in self.models:
            for path in (path for path in self.loco_files(name) if not path.is_file()):
                raise InputError(
                    f"phenotype_sets.{name}.whole_genome: no file matches {path}. Relative paths "
                    "start at the list that names them."
                )

    def targets(self) -> dict[str, list[str]]:
        exports = self.LOCO.of_sets(name for name, model in self.models.items() if model.export)
        return {"whole_genome": [*self.SUMMARY.of_sets(self.models), *exports], WHOLE_RUN: exports}

    def report_files(self, name: str) -> dict[str, Any]:
        return {"whole_genome": self.SUMMARY.of(name)} if name in self.models else {}

    @property
    def set_pattern(self) -> str:
        """A wildcard constraint for the sets that have a model."""
        return "|".join(map(re.escape, self.models)) or "(?!)"

    def call_files(self, name: str) -> list[list[Path]]:
        model = self.models[name]
        return [with_companions(path, str(model.call_format)) for path in model.call_paths]

    def loco_files(self, name: str) -> list[Path]:
        """Return each trait's file of predictions, if the user gives them."""
        lists = self.models[name].predictions
        return read_prediction_lists(lists, self.sets[name].traits) if lists else []

    def _named_files(self, name: str) -> list[Path]:
        model, calls = self.models[name], self.call_files(name)
        snp_list = [model.snps] if model.snps else []
        return [*(path for files in calls for path in files), *snp_list, *model.predictions]

    def files(self, name: str) -> list[Path]:
        """Return all the user's files for a set's model."""
        return [*self._named_files(name), *self.loco_files(name)]

    def panel_files(self, name: str) -> dict[str, Any]:
        """Return what a job reads common SNPs from."""
        cohort = Phenotypes.UNADJUSTED.of(name)
        return {"store": Genotypes.STORE, "cohort": cohort, "given": self.files(name)}

    def _n_jobs(self, name: str) -> int:
        size = sum(files[0].stat().st_size for files in self.call_files(name))
        by_size = min(math.ceil(size / BYTES_PER_JOB), MOST_DEFAULT_JOBS)
        return self.models[name].jobs or by_size or 1

    def snp_tables(self, name: str) -> list[str]:
        return self.SNPS.of_blocks(name, self._n_jobs(name))

    def block_predictions(self, name: str) -> list[str]:
        return self.BLOCK_PREDICTIONS.of_blocks(name, self._n_jobs(name))

    def predictions(self, name: str) -> list[str]:
        """Return the files of step 1's predictions, whoever makes them."""
        model = self.models[name]
        if model.predictions or model.program == "regenie":
            return [(self.GIVEN if model.predictions else self.FROM_REGENIE).of(name)]
        return self.STACKED.of_blocks(name, min(self._n_jobs(name), len(self.sets[name].traits)))

    def loco(self, name: str) -> list[str]:
        """Return the folder of predictions in REGENIE's format, if the set has a model."""
        return [self.LOCO.of(name)] if name in self.models else []

    def panel(self, name: str) -> dict[str, Any]:
        """Return the arguments that open a set's common SNPs."""
        files = [[str(path) for path in group] for group in self.call_files(name)]
        return {"call_format": self.models[name].call_format, "files": files}

    def selection(self, name: str) -> dict[str, Any]:
        """Return the list and the rule that choose the SNPs."""
        model = self.models[name]
        return {"list": model.snps and str(model.snps), "rule": asdict(model.select)}

    def ridge(self, name: str) -> dict[str, Any]:
        return asdict(self.models[name].ridge)

    def level0_mb(self, mb: Sizes) -> float:
        """Estimate a block's genotypes and predictions. The cohort's size tells how many people."""
        chosen, block_size = self.sets[mb.wildcards.set], self.ridge(mb.wildcards.set)["block_size"]
        n_traits = len(chosen.traits)
        million_people = mb.cohort / (24 * n_traits + 8 * len(chosen.covariates) + 24)
        grown_blocks = 1500 * (million_people < 0.05)
        return 600 + grown_blocks + million_people * (4 * block_size + 110 * n_traits + 300)

"""What a config asks the workflow to do: the one list of stages, and all that goes through it."""

from collections import defaultdict
from typing import Any, cast

from rvflow.config.schema import Config
from rvflow.pipeline.stage import Stage
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.conditional import Conditional
from rvflow.pipeline.stages.context import Context
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.hits import Hits
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.prediction import Prediction
from rvflow.pipeline.stages.regenie import Regenie
from rvflow.pipeline.stages.report import Report
from rvflow.pipeline.stages.whole_genome import WholeGenome
from rvflow.runtime.errors import InputError, Problems

STAGES: list[type[Stage]] = [
    Genotypes,
    Annotation,
    Phenotypes,
    WholeGenome,
    Association,
    DeepRvat,
    Regenie,
    Hits,
    Conditional,
    Prediction,
    Context,
    Report,
]


class Plan:
    """The stages of one config. `plan[Genotypes]` gives the stage of that class."""

    def __init__(self, config: Config) -> None:
        self.config, self.sets = config, config.phenotype_sets
        self._by_class = {stage: stage(self) for stage in STAGES}
        self.stages = list(self._by_class.values())

    def __getitem__[Wanted: Stage](self, stage: type[Wanted]) -> Wanted:
        return cast(Wanted, self._by_class[stage])

    def validate(self) -> None:
        """Raise one InputError that lists every absent file, and each stage's other faults."""
        problems = Problems()
        for stage in self.stages:
            with problems.collect():
                _require_files(stage)
                stage.validate()
        problems.raise_any()

    def targets(self) -> dict[str, list[str]]:
        """Return the files of each target that a user can name."""
        targets = defaultdict[str, list[str]](list)
        for stage in self.stages:
            for target, files in stage.targets().items():
                targets[target] += files
        return dict(targets)

    def report_files(self, name: str) -> dict[str, Any]:
        """Return all that the report of one phenotype set reads."""
        return {key: path for s in self.stages for key, path in s.report_files(name).items()}


def _require_files(stage: Stage) -> None:
    absent = {
        path: key for key, paths in stage.user_files() for path in paths if not path.is_file()
    }
    if absent:
        raise InputError(
            "\n".join(
                f"{key}: no file matches {path}. Relative paths start at the config file."
                for path, key in absent.items()
            )
        )

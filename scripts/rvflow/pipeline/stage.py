"""What the Snakefile, `rvflow check` and the report ask of every stage of the workflow."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from rvflow.pipeline.plan import Plan

WHOLE_RUN = "all"


class Stage:
    """A stage's output paths, jobs, settings and costs, for one config.

    Every job parses the Snakefile, so a stage's module imports nothing heavy. A method with the
    argument `name` speaks of the phenotype set of that name. A job gets only the settings that
    decide its result, so that a changed setting reruns no other job.
    """

    # Of its rule file in `rules/`, and of its module in `pipeline/check/` if it has one.
    name: ClassVar[str]

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.sets = plan, plan.config, plan.sets

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        """Yield the user's files that must exist, each list with the config key that names it."""
        yield from ()

    def validate(self) -> None:
        """Raise an InputError for a fault that shows without reading the user's data."""

    def targets(self) -> dict[str, list[str]]:
        """Return the files that this stage adds to each target, such as `qc` or WHOLE_RUN."""
        return {}

    def report_files(self, name: str) -> dict[str, Any]:
        """Return the files that a set's report reads from this stage, under the report's names."""
        return {}


def per_set[Result](of_set: Callable[[str], Result]) -> Callable[[Any], Result]:
    """Turn a function of a set's name into one of a job's wildcards, as a rule needs."""
    return lambda wildcards: of_set(wildcards.set)


def without(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Return the settings apart from these keys."""
    return {key: value for key, value in settings.items() if key not in keys}

"""What the config, the planner, `check` and the report need to know about an association method."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

from rvflow.config.prose import joined


@dataclass(frozen=True)
class NoSettings:
    """This method has no settings."""


class SetRecord(NamedTuple):
    """What a finished phenotype set has recorded, from which its methods text is written."""

    settings: Mapping[str, Any]  # the set's section of the config, with all defaults
    masks: Mapping[str, Mapping[str, str]]  # by method, the formula of each mask that it tested
    chose_seed_genes: bool  # whether burden/SKAT chose the genes that DeepRVAT trained on


class Declaration:
    """A method's settings, inputs, cost and text. Its module in `config/methods/` names it.

    Every job parses the config, so a declaration imports nothing heavy. The argument `chosen` is
    a phenotype set of the config. As it stands, this class declares a method that tests masks,
    whose masks and tests are the module of the same name in `association/methods/`.
    """

    label: ClassVar[str]  # its name in the report
    colour: ClassVar[str | None] = None  # a key of `report.labels.COLOURS`; by default a spare one
    rank: ClassVar[int] = 100  # its place in the config reference and in the methods text
    references: ClassVar[Mapping[str, str]] = {}  # the papers that its text may cite

    # A dataclass of the keys under the method's name, with its section of the config reference as
    # its docstring. Only methods that test masks have such a section.
    settings: ClassVar[type[Any]] = NoSettings

    tests_scores: ClassVar[bool] = False  # it tests DeepRVAT's scores, and not masks
    runs_in_regenie: ClassVar[bool] = False
    # It reads `source.quantiles`, with the genome-wide ranks of its setting `annotations`.
    needs_quantiles: ClassVar[bool] = False
    # Its p-values need the tests of all genes, so one more job runs its `finish_blocks`.
    pools_genes: ClassVar[bool] = False

    # Its time as a multiple of burden/SKAT's, so that a set with more traits gets more jobs. With
    # None, the jobs are the same in every set, as a method that pools genes needs.
    relative_cost: ClassVar[float | None] = None
    seconds_per_score_mb: ClassVar[float] = 0.0  # for each trait, if it tests scores

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def tests_masks(self) -> bool:
        """Whether rvflow's own loop over masks runs the method."""
        return not (self.tests_scores or self.runs_in_regenie)

    def validate(self, chosen: Any) -> None:
        """Raise a ValueError if the method cannot run with the set's other settings."""

    def job_settings(self, chosen: Any) -> dict[str, Any]:
        """Return the settings that the method's jobs receive."""
        return asdict(getattr(chosen, self.name))

    def annotations_named(self, chosen: Any) -> list[str]:
        """Return the annotations that its settings name, so that `check` can find a misspelt one."""
        return []

    def n_tests(self, chosen: Any) -> int:
        """Estimate the tests of one gene and trait, which decide a job's memory and time."""
        return 7

    def was_run(self, record: SetRecord) -> bool:
        """Tell whether the methods text should describe this method."""
        return self.name in record.settings["methods"]

    def methods_text(self, record: SetRecord) -> Iterator[str]:
        """Yield the sentences that say which tests were run."""
        if masks := record.masks.get(self.name):
            yield f"The method {self.label} was applied to the masks {joined(masks)}."

    def filter_text(self, record: SetRecord) -> Iterator[str]:
        """Yield the sentences on which masks went untested. They follow all methods' tests."""
        if least := record.settings.get(self.name, {}).get("min_eaf"):
            yield f"{self.label} had an expected allele frequency filter of {least:g}."

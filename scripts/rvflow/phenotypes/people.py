"""Choosing, step by step, the people whom a phenotype set analyses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.id_lists import read_id_list
from rvflow.runtime.errors import InputError, listing, suggestion

FEWEST_PEOPLE = 10


class Selection:
    """The people still in, and for each other person the step that left them out.

    `step_of_sample` is each sample's index into `steps`, or -1 for a person who is still in.
    """

    def __init__(self, samples: pd.Index) -> None:
        self.samples = samples
        self.steps: list[str] = []
        self.step_of_sample = np.full(len(samples), -1)

    @property
    def included(self) -> np.ndarray:
        return self.step_of_sample < 0

    def narrow(self, step: str, kept: np.ndarray, remedy: str) -> None:
        """Leave out the samples that `kept` does not mark, and refuse if too few remain.

        `step` describes them, as in "on no keep list", and `remedy` ends the error message.
        """
        n_before = self.included.sum()
        self.step_of_sample[self.included & ~kept] = len(self.steps)
        self.steps.append(step)
        if self.included.sum() < min(n_before, FEWEST_PEOPLE):
            raise InputError(
                f"Only {self.included.sum()} of {n_before:,} people remain without those {step}. {remedy}"
            )

    def apply_lists(self, keep: Sequence[Path], remove: Sequence[Path], notes: list[str]) -> None:
        """Keep those on any `keep` list, if there is one, and drop those on a `remove` list."""
        spelling = f"The genotypes have IDs such as {listing(self.samples[:3])}."
        if keep:
            listed = np.any([read_id_list(Path(path), self.samples) for path in keep], axis=0)
            self.narrow("on no keep list", listed, f"Check {listing(keep)}. {spelling}")
        for path in map(Path, remove):
            listed = read_id_list(path, self.samples)
            if not listed.any():
                notes.append(f"The remove list {path.name} names no genotyped person.")
            self.narrow(f"on the remove list {path.name}", ~listed, f"Check {path}.")

    def apply_ancestry(
        self, probabilities: pd.DataFrame, name: str, min_probability: float
    ) -> None:
        """Keep the people whose probability of the ancestry `name` is above `min_probability`."""
        by_folded = {column.casefold(): column for column in probabilities}
        if name.casefold() not in by_folded:
            raise InputError(f"No ancestry is named '{name}'. {suggestion(name, probabilities)}")
        likely = probabilities[by_folded[name.casefold()]].to_numpy() > min_probability
        remedy = "Lower `people: {min_probability: ...}`, or choose another ancestry."
        self.narrow(f"not of {name} ancestry", likely, remedy)

"""What the report needs of the tests behind the genes' p-values, which it reads a file at a time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from rvflow.association.outcomes import COUNTS, KIND, TOO_LIKE
from rvflow.association.results import KEY, KIND_OF_TEST, lambda_gc, without_few_carriers
from rvflow.formats.columns import PAIR
from rvflow.runtime.progress import progress
from rvflow.store.frames import load_frame

COLUMNS = [*KEY, "mask", "test", "n_variants", "n_carriers", "log_p", "beta", "se", "note"]
INFLATED, BEYOND_CHANCE = 1.1, 1e-3


@dataclass(frozen=True)
class Series:
    """One kind of test of one trait, across genes."""

    name: str
    log_p: np.ndarray
    is_hit: np.ndarray  # by any method

    @cached_property
    def lambda_gc(self) -> float:
        return lambda_gc(self.log_p)

    @cached_property
    def is_inflated(self) -> bool:
        """Whether lambda GC is high beyond what the hits, and chance among few genes, explain."""
        others = self.log_p[~self.is_hit]
        n_low = np.count_nonzero(others < math.log(0.5))
        return bdtrc(n_low - 1, len(others), 0.5) < BEYOND_CHANCE and lambda_gc(others) > INFLATED


@dataclass(frozen=True)
class GeneTests:
    """The tests that count towards the genes' p-values, and the rows of those of hits.

    QQ plots show these, since a gene's p-value is a corrected minimum and so is not uniform.
    """

    series: dict[tuple[str, str], list[Series]]  # by trait and method
    of_hits: pd.DataFrame


def load_gene_tests(
    outcomes: Sequence[Path], results: pd.DataFrame, min_carriers: int
) -> GeneTests:
    """Read the files of outcomes, keeping each test's p-value and the whole rows of hits."""
    pairs = results.loc[results["significant"], PAIR].drop_duplicates().assign(is_hit=True)

    def of_file(path: Path) -> tuple[pd.DataFrame, dict[Any, tuple[np.ndarray, np.ndarray]]]:
        tests = load_frame(path, KIND, COLUMNS, [("role", "==", COUNTS)])
        tests = without_few_carriers(tests, min_carriers).dropna(subset="log_p")
        tests = tests.merge(pairs, how="left", on=PAIR)
        log_p, is_hit = tests["log_p"].to_numpy(), tests.pop("is_hit").notna().to_numpy()
        kinds = tests.groupby(KIND_OF_TEST).indices
        shown = tests[is_hit & (tests["note"] != TOO_LIKE)]
        return shown, {kind: (log_p[rows], is_hit[rows]) for kind, rows in kinds.items()}

    pieces, of_hits = defaultdict(list), []
    files = map(of_file, outcomes)
    for hits_of_file, by_kind in progress(files, "files of tests", len(outcomes)):
        of_hits.append(hits_of_file)
        for kind, piece in by_kind.items():
            pieces[kind].append(piece)
    series = defaultdict(list)
    for (trait, method, mask, test), of_kind in sorted(pieces.items()):
        log_p, is_hit = map(np.concatenate, zip(*of_kind, strict=True))
        series[trait, method].append(Series(f"{mask} {test}", log_p, is_hit))
    return GeneTests(dict(series), pd.concat(of_hits, ignore_index=True))

"""Which of a method's tests of one gene can be shared together, as with nested masks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvflow.association.disclosure import (
    FEWEST_SHARED,
    HIGH_LEVERAGE,
    DenseDisclosure,
    largest_leverage,
)
from rvflow.association.outcomes import COUNTS, PART, TOO_LIKE, Outcome
from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design

SAME_LOG_P = 1e-5  # relative. Two routes to one p-value differ by less


class Tested(NamedTuple):
    """A test's outcome, with what it would reveal if it were shared."""

    outcome: Outcome
    column: Design | None = None  # the weighted sum of people that its result gives away


class GeneCarriers:
    """The people who carry any of a gene's variants, numbered once for all traits."""

    def __init__(self, genotypes: Design) -> None:
        people = np.repeat(genotypes.samples, np.diff(genotypes.offsets))
        carriers = np.unique(people[genotypes.values > 0])
        self._n, self._places = len(carriers), np.full(people.max(initial=0) + 1, -1, np.int32)
        self._places[carriers] = np.arange(self._n)

    def weights(self, columns: Sequence[Design], analysed: np.ndarray) -> np.ndarray:
        """Return the weights as columns x carriers, with 0 for people who lack the trait."""
        weights = np.zeros((len(columns), self._n))
        for number, column in enumerate(columns):
            _scatter(weights[number], column.samples, column.values, self._places, analysed)
        return weights


@compiled()
def _scatter(
    row: np.ndarray,
    people: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    analysed: np.ndarray,
) -> None:
    for entry, person in enumerate(people):
        if analysed[person] and places[person] >= 0:
            row[places[person]] = values[entry]


def with_likes_marked(
    masks: Sequence[list[Tested]], carriers: GeneCarriers, analysed: np.ndarray
) -> list[list[Tested]]:
    """Give the note TOO_LIKE to tests that differ from stronger ones by a few people.

    `masks` has the tests of one gene and trait. The strongest test is never marked, so that the
    gene's p-value can be shared as it is. A mask goes as a whole with its first column.
    """
    columns = [t.column for tests in masks for t in tests if t.column and can_be_shared(t)]
    if len(columns) < 2 or largest_leverage(carriers.weights(columns, analysed)) <= HIGH_LEVERAGE:
        return list(masks)
    hidden = _hidden_tests(masks, carriers, analysed)
    hidden |= _repeats(masks, hidden) | _other_parts(masks, hidden)
    return [
        [
            test._replace(outcome=test.outcome._replace(note=TOO_LIKE))
            if (number, test.outcome.test) in hidden and not test.outcome.note
            else test
            for test in tests
        ]
        for number, tests in enumerate(masks)
    ]


def _hidden_tests(
    masks: Sequence[list[Tested]], carriers: GeneCarriers, analysed: np.ndarray
) -> set[tuple[int, str]]:
    """Return the mask number and name of each test to withhold.

    Every mask's strongest test is considered before any further one, so that few masks are withheld
    whole.
    """
    claims = [
        (place > 0, number, test)
        for number in sorted(range(len(masks)), key=lambda n: _strength(masks[n]))
        for place, test in enumerate(
            sorted(filter(can_be_shared, masks[number]), key=_counted_log_p)
        )
    ]
    hidden, disclosure = set[tuple[int, str]](), None
    for is_further, number, test in sorted(claims, key=lambda claim: claim[0]):
        if (number, test.outcome.test) in hidden:
            continue
        assert test.column
        [weights] = carriers.weights([test.column], analysed)
        if disclosure is None:
            disclosure = DenseDisclosure(weights)
        elif not disclosure.admit(weights):
            lost = [test] if is_further else masks[number]
            hidden |= {(number, each.outcome.test) for each in lost}
    return hidden


def _repeats(masks: Sequence[list[Tested]], hidden: set[tuple[int, str]]) -> set[tuple[int, str]]:
    """Return the tests without a column that repeat the p-value of a hidden test of their mask.

    SKAT and ACAT-V reduce to a burden test when all variants are rare enough to be merged.
    """
    strongest = min(map(_strength, masks))
    return {
        (number, test.outcome.test)
        for number, tests in enumerate(masks)
        for withheld in tests
        if (number, withheld.outcome.test) in hidden
        for test in tests
        if test.column is None
        and math.isclose(test.outcome.log_p, withheld.outcome.log_p, rel_tol=SAME_LOG_P)
        and not (test.outcome.role == COUNTS and test.outcome.log_p == strongest)
    }


def _other_parts(
    masks: Sequence[list[Tested]], hidden: set[tuple[int, str]]
) -> set[tuple[int, str]]:
    """Return the parts without a column of each combined test that has a hidden part.

    A Cauchy combination less all its other parts would give the hidden one.
    """
    found = set[tuple[int, str]]()
    for number, tests in enumerate(masks):
        parts = [test for test in tests if test.outcome.role == PART]
        is_combined = any(test.outcome.role == COUNTS for test in tests)
        if is_combined and any((number, part.outcome.test) in hidden for part in parts):
            found |= {(number, part.outcome.test) for part in parts if part.column is None}
    return found


def can_be_shared(test: Tested) -> bool:
    """Tell whether the test has a column, enough carriers and no note against it."""
    outcome = test.outcome
    return test.column is not None and outcome.n_carriers >= FEWEST_SHARED and not outcome.note


def _counted_log_p(test: Tested) -> float:
    return test.outcome.log_p if test.outcome.role == COUNTS else 0


def _strength(tests: Sequence[Tested]) -> float:
    """Return the least log p-value that counts, or that of the parts if it is made later."""
    done = [test.outcome for test in tests if not np.isnan(test.outcome.log_p)]
    role = COUNTS if any(outcome.role == COUNTS for outcome in done) else PART
    return min((outcome.log_p for outcome in done if outcome.role == role), default=0)

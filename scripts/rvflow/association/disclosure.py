"""Which results can be shared together, so that no subtraction among them describes a few people.

An effect or a mean gives away a weighted sum of people's residuals: a column of weights a, times r.
Whoever has the columns A can also form (A c)'r for any c. The largest part of such a combination's
squared weights that can fall on a group S is the top eigenvalue of H[S, S], where H = A (A'A)^-1 A'.
It is 1 if a subtraction leaves only S. Weighting Gershgorin's discs by the roots of H's diagonal
bounds it for all groups of k people at once:

    exposure of person i = the sum of the k largest |H[i, j]| sqrt(H[j, j] / H[i, i])

Only genotypes and who has the trait enter, so what is withheld says nothing of anyone's value.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from rvflow.runtime.compiled import compiled
from rvflow.stats.design import Design

FEWEST_SHARED = 5  # the result of fewer people comes close to their own values
_SIZES = np.arange(1, FEWEST_SHARED)
# By size of the group: its part of a lone variant with five carriers, if it has the homozygotes.
LIMITS = 4 * _SIZES / (3 * _SIZES + FEWEST_SHARED)
SLACK = 0.1  # of the gap to 1, so that a group at its limit does not rule out every further result
# A group over its limit has a member with more than this on H's diagonal.
HIGH_LEVERAGE = float((LIMITS / _SIZES).min())
GIVEN_AWAY, NEARLY_ALL = 0.9, 0.95
DEPENDENT, ROUNDING = 1e-10, 1e-4
CELLS_PER_BATCH = 4_000_000


class Exposure(NamedTuple):
    """Bounds on the fraction of any combination's squared weights that falls on a person's group.

    Each array has an entry for groups of one, two, three and four people.
    """

    at_least: np.ndarray
    at_most: np.ndarray


UNEXPOSED = Exposure(np.zeros(len(LIMITS)), np.zeros(len(LIMITS)))


def as_columns(design: Design, analysed: np.ndarray) -> sparse.csc_array:
    """Return a design as people x columns, without missing calls and people who lack the trait."""
    people = np.repeat(design.samples, np.diff(design.offsets))
    kept = analysed[people] & (np.nan_to_num(design.values) != 0)
    entries = design.values[kept], (people[kept], design.columns[kept])
    return sparse.csc_array(entries, shape=(len(analysed), design.n_columns))


def n_people(columns: sparse.csc_array) -> np.ndarray:
    """Count the people who have a weight in each column."""
    return columns.count_nonzero(axis=0)


@compiled(fastmath={"contract", "reassoc"})
def largest_leverage(weights: np.ndarray) -> float:
    """Return the largest value on H's diagonal, by Gram-Schmidt.

    `weights` is results x people, and is overwritten.
    """
    leverages = np.zeros(weights.shape[1] + 1)
    for number, row in enumerate(weights):
        before = _dot(row, row)
        for earlier in weights[:number]:
            overlap = _dot(row, earlier)
            for person in range(len(row)):
                row[person] -= overlap * earlier[person]
        left = _dot(row, row)
        scale = 1 / np.sqrt(left) if left > DEPENDENT * before else 0.0
        for person in range(len(row)):
            row[person] *= scale
            leverages[person] += row[person] ** 2
    return leverages.max()


@compiled(fastmath={"contract", "reassoc"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for place in range(len(a)):
        total += a[place] * b[place]
    return total


class Disclosure:
    """The results of one trait that are shared so far. Each is a column of weights on everyone."""

    def __init__(self, given: Sequence[sparse.csc_array]) -> None:
        """Start from the columns `given`, which are shared in any case.

        A group that they expose must be exposed no further.
        """
        self._shared = sparse.hstack(given, format="csc")
        self._before = dict(_Span(self._shared, 0).exposures())

    def admit(self, candidates: sparse.csc_array) -> np.ndarray:
        """Add the columns that can be shared too, and return which they are.

        Where any of several would break a subtraction, the one with the fewest people stays out.
        """
        sizes, n_shared = n_people(candidates), self._shared.shape[1]
        admitted = sizes >= FEWEST_SHARED
        while len(numbers := np.flatnonzero(admitted)):
            together = sparse.hstack([self._shared, candidates[:, numbers]], format="csc")
            span = _Span(together, n_shared)
            exposed = list(_too_exposed(span.exposures(), self._before))
            dropped = np.zeros(len(numbers), bool)
            for relief in span.reliefs(exposed):
                helps = relief[n_shared:] >= relief[n_shared:].max() / 2
                if not (helps & dropped).any():
                    dropped[np.flatnonzero(helps)[sizes[numbers[helps]].argmin()]] = True
            if not exposed:
                self._shared = together
                break
            admitted[numbers[dropped]] = False
        return admitted


class DenseDisclosure:
    """The same for the few tests of one method, which are offered one at a time.

    It runs for every gene and trait, so it keeps a dense orthonormal basis on the gene's carriers.
    """

    def __init__(self, first: np.ndarray) -> None:
        """Start from the weights of the test that is shared in any case."""
        self._basis = _extended(np.empty((len(first), 0)), first)
        self._before = dict(_exposures(self._basis, np.eye(self._basis.shape[1])))

    def admit(self, weights: np.ndarray) -> bool:
        """Add one more test's weights if it can be shared too, and say whether it can."""
        if np.count_nonzero(weights) < FEWEST_SHARED:
            return False
        basis = _extended(self._basis, weights)
        if any(True for _ in _too_exposed(_exposures(basis, np.eye(basis.shape[1])), self._before)):
            return False
        self._basis = basis
        return True


def _extended(basis: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span this one too."""
    left = column - basis @ (column @ basis)
    if left @ left <= DEPENDENT * (column @ column):
        return basis
    return np.column_stack([basis, left / np.sqrt(left @ left)])


def _too_exposed(
    exposures: Iterable[tuple[int, Exposure]], earlier: Mapping[int, Exposure]
) -> Iterator[int]:
    """Yield the people who are over their limit, and whom the given results exposed less."""
    for person, now in exposures:
        before = earlier.get(person, UNEXPOSED)
        limits = np.maximum(LIMITS, before.at_most)
        is_over = now.at_most > np.minimum(limits + SLACK * (1 - limits), NEARLY_ALL)
        # Withholding cannot mend what the given results expose, or what the others do not touch.
        is_new = (before.at_least < GIVEN_AWAY) & (np.abs(now.at_most - before.at_most) > ROUNDING)
        if (is_over & is_new).any():
            yield person


class _Span:
    """All combinations of some columns. Its basis takes the first `n_preferred` before the rest."""

    def __init__(self, columns: sparse.csc_array, n_preferred: int) -> None:
        self._n_columns = columns.shape[1]
        self._people, rows = np.unique(columns.indices, return_inverse=True)
        shape = len(self._people), self._n_columns
        columns = sparse.csc_array((columns.data, rows, columns.indptr), shape)
        gram = (columns.T @ columns).toarray()
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        gram /= np.outer(norms, norms)
        self._basis = _independent(gram, n_preferred)
        self._inverse = np.linalg.inv(gram[np.ix_(self._basis, self._basis)])
        self._rows = sparse.csr_array((columns @ sparse.diags_array(1 / norms))[:, self._basis])

    def exposures(self) -> Iterator[tuple[int, Exposure]]:
        """Yield each person who may be in a group over its limit, with their exposure."""
        for row, exposure in _exposures(self._rows, self._inverse):
            yield int(self._people[row]), exposure

    def reliefs(self, people: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield for each person how far their leverage would fall without each column."""
        for some in _batches(self._people.searchsorted(people), self._n_columns):
            reliefs = np.zeros((len(some), self._n_columns))
            coefficients = self._rows[some] @ self._inverse
            reliefs[:, self._basis] = coefficients**2 / self._inverse.diagonal()
            yield from reliefs


def _exposures(
    rows: np.ndarray | sparse.csr_array, inverse: np.ndarray
) -> Iterator[tuple[int, Exposure]]:
    """Yield each row that may be in a group over its limit, where H = rows inverse rows'."""
    everyone = np.arange(rows.shape[0])
    leverages = np.zeros(len(everyone))
    for some in _batches(everyone, len(inverse)):
        batch = rows[some[0] : some[-1] + 1]
        leverages[some] = (batch * (batch @ inverse)).sum(axis=1)
    if not len(high := np.flatnonzero(leverages > HIGH_LEVERAGE)):
        return
    roots = np.sqrt(leverages.clip(DEPENDENT))
    is_suspect = np.zeros(len(everyone), bool)
    for some in _batches(high, len(everyone)):
        ties = np.abs(rows @ (rows[some] @ inverse).T).T
        is_suspect |= (ties * roots[some, None] / roots > HIGH_LEVERAGE).any(axis=0)
    partners = _few_of_each_kind(rows)
    for some in _batches(np.flatnonzero(is_suspect), len(partners)):
        ties = np.abs(rows[partners] @ (rows[some] @ inverse).T).T / roots[some, None]
        bounds = map(Exposure, _largest_sums(ties**2), _largest_sums(ties * roots[partners]))
        yield from zip(some.tolist(), bounds, strict=True)


def _few_of_each_kind(rows: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Return row numbers, with no more copies of any row than one small group can hold."""
    keys = rows @ np.random.default_rng(0).random(rows.shape[1])  # equal only for equal rows
    order = keys.argsort()
    return order[np.arange(len(keys)) - keys[order].searchsorted(keys[order]) < len(LIMITS)]


def _largest_sums(terms: np.ndarray) -> np.ndarray:
    """Return, for each row, the sums of its largest one, two, three and four terms."""
    n = len(LIMITS)
    largest = np.partition(np.pad(terms, [(0, 0), (n, 0)]), -n)[:, -n:]
    return np.sort(largest)[:, ::-1].cumsum(axis=1)


def _independent(gram: np.ndarray, n_preferred: int) -> np.ndarray:
    """Return the numbers of columns that span all columns, from their products at unit length."""

    def pivots(products: np.ndarray) -> np.ndarray:
        if products.diagonal().max(initial=0) <= DEPENDENT:
            return np.empty(0, int)
        _, order, rank, _ = linalg.lapack.dpstrf(products, tol=DEPENDENT)
        return order[:rank] - 1

    first = pivots(gram[:n_preferred, :n_preferred])
    across = gram[first, n_preferred:]
    explained = across.T @ np.linalg.solve(gram[np.ix_(first, first)], across)
    return np.append(first, n_preferred + pivots(gram[n_preferred:, n_preferred:] - explained))


def _batches(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    step = max(CELLS_PER_BATCH // max(width, 1), 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))

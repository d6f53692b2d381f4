"""The account of what an input has and the analysis lacks.

An entry gives the whole count for its source, unit and reason, so a file that is read twice counts
once. Code that sees only a piece of a source says so with `counting_part`.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, NamedTuple, SupportsInt

log = logging.getLogger(__name__)
type Unit = Literal["line", "call", "variant", "gene", "person", "trait"]
GENOTYPES = "genotypes"  # the source of the store's people and variants

_part = ContextVar("part", default="")
_tallies: list["Tally"] = []


class LeftOut(NamedTuple):
    """A count, with a reason that names no person and reads on from "left out because"."""

    source: str  # the user's file, or the config key
    unit: Unit
    number: int
    reason: str


class Tally:
    """Entries, of which repeats count once and different parts of a source add up."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, LeftOut], int] = {}

    def add(self, entries: Iterable[tuple[str, LeftOut]]) -> None:
        """Take entries, each with the name of its part. Of two counts, the larger stands."""
        for part, entry in entries:
            key = part, entry._replace(number=0)
            self._numbers[key] = max(entry.number, self._numbers.get(key, 0))

    def by_part(self) -> list[tuple[str, LeftOut]]:
        """Return the entries as `add` takes them."""
        return [(part, kind._replace(number=n)) for (part, kind), n in self._numbers.items()]

    def __iter__(self) -> Iterator[LeftOut]:
        totals = Counter[LeftOut]()
        for (_, kind), number in self._numbers.items():
            totals[kind] += number
        return (kind._replace(number=number) for kind, number in totals.items())


def leave_out(source: Path | str, unit: Unit, number: SupportsInt, reason: str) -> None:
    """Enter `number` things of `source` in the account. A number of 0 is not entered."""
    if number := int(number):
        entry = LeftOut(str(source), unit, number, reason)
        log.info(f"{source}: {number:,} {unit}(s) left out: {reason}", extra={"entry": entry})
        if _tallies:
            _tallies[-1].add([(_part.get(), entry)])


def enter_tally(tally: Tally) -> None:
    """Enter in the account what a worker process collected."""
    if _tallies:
        _tallies[-1].add((_part.get() + part, entry) for part, entry in tally.by_part())


@contextmanager
def counting_part(name: object) -> Iterator[None]:
    """Count the entries made inside as one part of their source, such as a contig or a call block."""
    token = _part.set(f"{_part.get()}/{name}")
    try:
        yield
    finally:
        _part.reset(token)


@contextmanager
def collecting() -> Iterator[Tally]:
    """Yield a tally of what is entered inside. An inner tally keeps its entries from an outer one."""
    _tallies.append(Tally())
    try:
        yield _tallies[-1]
    finally:
        _tallies.pop()

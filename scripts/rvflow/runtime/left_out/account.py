"""The account of a whole run, and its wording for people."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from rvflow.runtime.errors import listing
from rvflow.runtime.left_out import LeftOut, Unit

ALL_SETS = ""  # in place of a set's name: what all sets lack
PLURALS: dict[Unit, str] = {
    "line": "lines",
    "call": "calls",
    "variant": "variants",
    "gene": "genes",
    "person": "people",
    "trait": "traits",
}
MOST_SOURCES_APART = 5  # a biobank has thousands of call files and traits
MOST_LINES_OF_A_UNIT = 20  # so that many lost lines cannot crowd out a lost trait


class Account(NamedTuple):
    by_set: dict[str, list[LeftOut]]
    unrecorded: list[str]  # results whose jobs' entries are lost

    @classmethod
    def of(cls, by_set: Mapping[str, Iterable[LeftOut]], unrecorded: Iterable[str] = ()) -> Self:
        """In a fixed order. What all sets lack is not repeated under a set."""
        shared, units = set(by_set.get(ALL_SETS, ())), list(PLURALS)
        ordered = {
            name: sorted(
                set(entries) - shared if name != ALL_SETS else shared,
                key=lambda entry: (units.index(entry.unit), entry.source, -entry.number, entry),
            )
            for name, entries in sorted(by_set.items())
        }
        return cls(ordered, sorted(unrecorded))

    def warnings(self) -> Iterator[str]:
        """Say so if the account is not whole."""
        if self.unrecorded:
            yield (
                f"The account of what was left out is incomplete: the record of "
                f"{listing(self.unrecorded, 3)} is lost. Run again with --forceall to restore it."
            )

    def lines(self) -> Iterator[str]:
        """For a terminal, so of bounded length for each set."""
        for name, entries in self.by_set.items():
            if rows := condensed(entries):
                yield f"Left out of the set {name}:" if name != ALL_SETS else "Left out:"
            for unit in PLURALS:
                alike = [row for row in rows if row.unit == unit]
                for source, _, number, reason in alike[:MOST_LINES_OF_A_UNIT]:
                    yield f"  {source}: {amount(number, unit)}, because {reason}"
                if unlisted := alike[MOST_LINES_OF_A_UNIT:]:
                    rest = amount(sum(row.number for row in unlisted), unit)
                    yield f"  and {rest} in further entries"


def amount(number: int, unit: Unit) -> str:
    """Such as "1 person" or "1,200 people"."""
    return f"{number:,} {unit if number == 1 else PLURALS[unit]}"


def condensed(entries: Iterable[LeftOut]) -> list[LeftOut]:
    """Files by their name alone, and one sum for a reason that many sources share."""
    alike = defaultdict(list)
    for entry in entries:
        path = Path(entry.source)
        short = entry._replace(source=path.name) if path.is_absolute() else entry
        alike[entry.unit, entry.reason].append(short)
    rows: list[LeftOut] = []
    for group in alike.values():
        if len(group) <= MOST_SOURCES_APART:
            rows += group
        else:
            sources = f"{listing((entry.source for entry in group), 1)}, summed"
            rows.append(group[0]._replace(source=sources, number=sum(e.number for e in group)))
    return rows

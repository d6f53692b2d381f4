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
    """What a run left out, for each phenotype set and for ALL_SETS."""

    by_set: dict[str, list[LeftOut]]
    unrecorded: list[str]  # results whose jobs' entries are lost

    @classmethod
    def of(cls, by_set: Mapping[str, Iterable[LeftOut]], unrecorded: Iterable[str] = ()) -> Self:
        """Return the account in a fixed order. What all sets lack is not repeated under a set."""
        common, units = set(by_set.get(ALL_SETS, ())), list(PLURALS)
        ordered = {
            name: sorted(
                set(entries) - common if name != ALL_SETS else common,
                key=lambda entry: (units.index(entry.unit), entry.source, -entry.number, entry),
            )
            for name, entries in sorted(by_set.items())
        }
        return cls(ordered, sorted(unrecorded))

    def warnings(self) -> Iterator[str]:
        """Yield a warning if the account is incomplete."""
        if self.unrecorded:
            yield (
                f"The account of what was left out is incomplete: the record of "
                f"{listing(self.unrecorded, 3)} is lost. Run again with --forceall to restore it."
            )

    def lines(self) -> Iterator[str]:
        """Yield the account as lines for a terminal, of which each set gets a limited number."""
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
    """Return a count in words, such as "1 person" or "1,200 people"."""
    return f"{number:,} {unit if number == 1 else PLURALS[unit]}"


def condensed(entries: Iterable[LeftOut]) -> list[LeftOut]:
    """Return the entries with files by their name alone, and one sum for a reason of many sources."""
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

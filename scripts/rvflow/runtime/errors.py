"""Faults that the user can mend, reported without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input. The message names the file, the place and the remedy."""


class Problems:
    """Collects input errors, so that the user sees them all at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Keep an InputError that is raised inside, and go on after the `with` statement."""
        try:
            yield
        except InputError as error:
            self.add(error)

    def add(self, error: InputError) -> None:
        """Keep each line of an error that is not among the messages yet."""
        self.messages += [line for line in str(error).splitlines() if line not in self.messages]

    def raise_any(self) -> None:
        """Raise one InputError with all the messages, if there are any."""
        if self.messages:
            raise InputError("\n".join(self.messages))


def listing(names: Iterable[object], most: int = 5) -> str:
    """Join the first few names for a message, as in "a, b and 3 more"."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name nearest to a mistyped one, or lists the choices."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {listing(by_folded.values(), 12)}."

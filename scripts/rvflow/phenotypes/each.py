"""Work on each table, column or trait, with the same notes and errors for any number of threads."""

from collections.abc import Callable, Iterator, Sequence

from rvflow.errors import InputError, Problems
from rvflow.parallel import in_threads


def each[Item, Result](
    work: Callable[[Item, list[str]], Result],
    items: Sequence[Item],
    notes: list[str],
    problems: Problems,
    n_workers: int,
) -> Iterator[tuple[Item, Result]]:
    """`work` takes an item and a list for its notes. Items with bad input go to `problems`."""

    def attempt(item: Item) -> tuple[Result | InputError, list[str]]:
        own_notes: list[str] = []
        try:
            return work(item, own_notes), own_notes
        except InputError as error:
            return error, own_notes

    for item, (outcome, own_notes) in zip(
        items, in_threads(attempt, items, n_workers), strict=True
    ):
        notes += own_notes
        if isinstance(outcome, InputError):
            problems.add(outcome)
        else:
            yield item, outcome

"""Work on each table, column or trait, with the same notes and errors for any number of threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from rvflow.runtime.errors import InputError, Problems
from rvflow.runtime.parallel import in_threads


def each[Item, Result](
    work: Callable[[Item, list[str]], Result],
    items: Sequence[Item],
    notes: list[str],
    failed: dict[Item, InputError],
    n_workers: int,
) -> Iterator[tuple[Item, Result]]:
    """`work` takes an item and a list for its notes. Items with bad input go to `failed`."""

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
            failed[item] = outcome
        else:
            yield item, outcome


def raise_together(errors: Iterable[InputError]) -> None:
    """Raise one error that lists them all, if there are any."""
    problems = Problems()
    for error in errors:
        problems.add(error)
    problems.raise_any()

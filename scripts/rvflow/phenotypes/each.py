"""Work on each table, column or trait, so that bad input in one stops no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from rvflow.runtime.errors import InputError, Problems


def each[Item, Result](
    work: Callable[[Item, list[str]], Result],
    items: Sequence[Item],
    notes: list[str],
    failed: dict[Item, InputError],
) -> Iterator[tuple[Item, Result]]:
    """`work` takes an item and a list for its notes. Items with bad input go to `failed`."""
    for item in items:
        try:
            result = work(item, notes)
        except InputError as error:
            failed[item] = error
        else:
            yield item, result


def raise_together(errors: Iterable[InputError]) -> None:
    """Raise one error that lists them all, if there are any."""
    problems = Problems()
    for error in errors:
        problems.add(error)
    problems.raise_any()

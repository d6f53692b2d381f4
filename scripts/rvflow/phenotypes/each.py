"""Working through traits or covariates, so that bad input in one stops no other."""

from collections.abc import Callable, Iterable, Iterator

from rvflow.runtime.errors import InputError, Problems


def each[Result](
    work: Callable[[str], Result], names: Iterable[str], failed: dict[str, InputError]
) -> Iterator[tuple[str, Result]]:
    """Yield each name with what `work` returns for it. Those with bad input go to `failed`."""
    for name in names:
        try:
            result = work(name)
        except InputError as error:
            failed[name] = error
        else:
            yield name, result


def raise_together(errors: Iterable[InputError]) -> None:
    """Raise one error that lists them all, if there are any."""
    problems = Problems()
    for error in errors:
        problems.add(error)
    problems.raise_any()

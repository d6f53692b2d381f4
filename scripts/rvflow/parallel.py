"""Work shared among the cores of one job, with the results that one core gives."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_inherited: list[Callable[[Any], Any]] = []


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int
) -> Iterator[Result]:
    """Like `map`. Workers are forked, so `work` may be a closure, but must open its own files."""
    if n_workers == 1:
        yield from map(work, items)
        return
    with ProcessPoolExecutor(n_workers, get_context("fork"), _inherit, (work,)) as pool:
        yield from pool.map(_work_on, items)


def _inherit(work: Callable[[Any], Any]) -> None:
    _inherited.append(work)


def _work_on(item: Any) -> Any:
    return _inherited[-1](item)

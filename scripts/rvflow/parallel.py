"""Work shared among the cores of one job, with the results that one core gives."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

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


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int
) -> Iterator[Result]:
    """Like `map`, for work that releases the GIL and has large results: few are held at a time."""
    if n_workers == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(n_workers) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > n_workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


def _inherit(work: Callable[[Any], Any]) -> None:
    _inherited.append(work)
    threadpool_limits(1)  # Snakemake tells the libraries that all the job's cores are theirs
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # or its built-in MKL waits for threads that the fork left behind
    Thread(target=_end_with_the_job, daemon=True).start()


def _end_with_the_job() -> None:
    """A job that fails or is killed tells no worker, and each would wait for work for ever."""
    if job := parent_process():
        job.join()
        os._exit(1)


def _work_on(item: Any) -> Any:
    return _inherited[-1](item)

"""Work shared among the cores of one job, with the results that one core gives."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process
from multiprocessing.connection import wait
from threading import Thread
from typing import Any

from threadpoolctl import threadpool_limits

ITEMS_AHEAD = 32  # for each worker: enough to work past a slow item, and a bound on waiting results
_inherited: list[Callable[[Any], Any]] = []


@contextmanager
def forking() -> Iterator[None]:
    """Surrounds the start of a forked process.

    Python's default, a fork server, would import the libraries and copy the cohort for each worker.
    Its warning against forking counts the idle threads of Arrow and its allocator, which are made
    to survive a fork.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        yield


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int
) -> Iterator[Result]:
    """Like `map`. Workers are forked, so `work` may be a closure, but must open its own files."""
    if n_workers == 1:
        yield from map(work, items)
        return
    with ProcessPoolExecutor(n_workers, get_context("fork"), _inherit, (work,)) as pool:
        kill_workers = _start_workers(pool)
        try:
            yield from pool.map(_work_on, items, buffersize=ITEMS_AHEAD * n_workers)
        except BaseException:
            kill_workers()  # they may be waiting for the one that failed
            raise


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int
) -> Iterator[Result]:
    """Like `map`, for work that releases the GIL and has large results: few are held at a time."""
    if n_workers == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(n_workers) as pool:
        yield from pool.map(work, items, buffersize=n_workers)


class RunningTotals:
    """Sums that the items of `in_parallel`, numbered from 0, add to in their order."""

    def __init__(self, starts: Sequence[int]) -> None:
        forked = get_context("fork")
        self._changed, self._turn = forked.Condition(), forked.RawValue("q", 0)
        self._totals = forked.RawArray("q", starts)

    def add(self, number: int, amounts: Sequence[int]) -> list[int]:
        """The totals before this item. Later ones wait for it."""
        with self._changed:
            self._changed.wait_for(lambda: self._turn.value == number)
            before = self._totals[:]
            self._totals[:] = [sum(pair) for pair in zip(before, amounts, strict=True)]
            self._turn.value += 1
            self._changed.notify_all()
        return before


def _start_workers(pool: Any) -> Callable[[], None]:
    """Returns what kills them.

    Left alone, the pool waits for ever for the rest of a result whose sender was killed. It stops
    only when no process holds its pipe, so the job lets go of that, and the workers end together.
    """
    with forking():
        pool.submit(int)
    workers = list(pool._processes.values())
    pool._result_queue._writer.close()

    def kill_workers() -> None:
        for worker in workers:
            worker.kill()

    def watch() -> None:
        wait([worker.sentinel for worker in workers])
        kill_workers()

    Thread(target=watch, daemon=True).start()
    return kill_workers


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

"""Worker processes, for the few long steps that cannot be split into jobs."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from logging.handlers import QueueHandler
from queue import SimpleQueue
from threading import Thread

from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import Tally, collecting, enter_tally


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], n_workers: int
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, as `map` does, using `n_workers` processes.

    `work` is copied to a worker with every item, so it should hold no data that the item does not
    need. The workers' log lines, errors and counts of what was left out reach the caller.
    """
    if n_workers == 1:
        yield from map(work, items)
        return
    from joblib import Parallel, delayed, parallel_config  # jobs of one thread need not load it
    from joblib.externals.loky import get_reusable_executor

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(
            n_workers,
            return_as="generator",
            max_nbytes=None,  # or joblib would put people's data in a temporary folder
            initializer=_end_with_job,
            initargs=(os.getpid(),),
        )
    for outcome, records, left_out in pool(delayed(_recorded)(work, item) for item in items):
        for record in records:
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
        enter_tally(left_out)
        if isinstance(outcome, InputError):
            raise outcome
        yield outcome
    get_reusable_executor(reuse=True).shutdown()  # only ended workers count in the job's CPU time


def _recorded[Item, Result](
    work: Callable[[Item], Result], item: Item
) -> tuple[Result | InputError, list[logging.LogRecord], Tally]:
    """Do one item in a worker. Return its outcome, its log lines and what it left out."""
    log, records = logging.getLogger("rvflow"), SimpleQueue[logging.LogRecord]()
    log.handlers = [QueueHandler(records)]
    log.setLevel(logging.INFO)
    outcome: Result | InputError
    with collecting() as left_out:
        try:
            outcome = work(item)
        except InputError as error:
            outcome = error
    return outcome, [records.get() for _ in range(records.qsize())], left_out


def _end_with_job(job: int) -> None:
    """A job that fails or is killed tells no worker, so each watches for that."""

    def watch() -> None:
        while os.getppid() == job:
            time.sleep(1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()

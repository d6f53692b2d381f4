"""What every step of the workflow needs: its log, checks of its files, and errors that say what to do."""

import errno
import gc
import logging
import os
import resource
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from rvflow.runtime.checksums import forget_checksums, record_checksums, verify_checksums
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import remove_drafts
from rvflow.runtime.left_out import collecting
from rvflow.runtime.left_out.account import ALL_SETS
from rvflow.runtime.left_out.records import save_entries
from rvflow.runtime.lineage import describe_sources

log = logging.getLogger("rvflow")
FINISHED = "Finished"
USAGE = "%s used %.1f CPU seconds and %.0f MB. It asked for %s minutes and %s MB"
REQUESTS = "runtime", "mem_mb"
KILLED = (
    "The job ended without a word: it was killed, or could not start or write its log. Check the "
    "limits on memory and time, the disk, and Slurm's log if one is named above. Then run again."
)

# Imports and Snakemake's graph of jobs make millions of objects and no garbage. Searching them at
# Python's usual rate takes a fifth of a short job's time, and of a dry run's.
USUAL_COLLECTION = gc.get_threshold()
gc.set_threshold(200_000)
# glibc hands freed memory back to the system, until it has seen this much freed at once. Fetching it
# again for every array takes up to a quarter of a job's time.
LARGEST_KEPT_BYTES = 32_000_000


def optional_path(given: Any) -> Path | None:
    """Return an input as a path, or None if the rule gave nothing or an empty list for it."""
    return Path(given) if given else None


@contextmanager
def running(script_globals: dict[str, Any]) -> Iterator[Any]:
    """Run a step's body as a job, and yield the `snakemake` object from the script's globals.

    This starts the log, checks the inputs against their records, and afterwards records the
    outputs and what was left out. An error goes to the log and ends the process.
    """
    job = script_globals["snakemake"]
    gc.freeze()
    gc.set_threshold(*USUAL_COLLECTION)
    bytes(LARGEST_KEPT_BYTES)
    _start_log(job)
    outputs = [Path(path) for path in job.output]

    def fail(error: BaseException) -> NoReturn:
        for path in outputs:
            remove_drafts(path)
        _log_error(error)
        os._exit(1)  # after a failed write, HDF5 crashes in its clean-up

    def on_unraisable(report: Any) -> None:
        """h5py writes a dataset's last chunk as it drops the dataset, where it cannot raise."""
        if "h5py" in f"{report.object} {report.err_msg}":
            fail(report.exc_value)
        sys.__unraisablehook__(report)

    sys.unraisablehook = on_unraisable
    try:
        for path in outputs:
            forget_checksums(path)
            remove_drafts(path)
        for path in job.input:
            verify_checksums(Path(path))
        sources = describe_sources(map(Path, job.input))
        with collecting() as left_out:
            yield job
        save_entries(outputs, job.input, job.wildcards.get("set", ALL_SETS), left_out)
        for path in outputs:
            record_checksums(path, sources)
    except Exception as error:
        fail(error)
    log.info(USAGE, job.rule, *_usage(), *(job.resources.get(key, 0) for key in REQUESTS))
    log.info(FINISHED)
    gc.freeze()  # or Python searches everything again as it exits


def _usage() -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes. Programs that the job started count too."""
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    peak_mb = max(usage.ru_maxrss for usage in used) / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return sum(usage.ru_utime + usage.ru_stime for usage in used), peak_mb


def _log_error(error: BaseException) -> None:
    if cause := _lack_of_space(error):
        log.error(f"{cause} while writing under {Path.cwd()}. Free some space, and run again.")
    elif isinstance(error, InputError):
        log.error(error)
    elif isinstance(error, BrokenExecutor):
        log.error(
            "One of the job's processes was killed. Check the limit on memory, and run again."
        )
    else:
        log.error(f"{type(error).__name__}: {error}", exc_info=error)


def _start_log(job: Any) -> None:
    to_file = logging.FileHandler(job.log[0], mode="w", encoding="utf-8")
    to_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    to_terminal = logging.StreamHandler()
    to_terminal.addFilter(lambda record: record.msg not in (USAGE, FINISHED))
    to_terminal.addFilter(lambda record: not hasattr(record, "entry"))  # the last lines have those
    label = " ".join([job.rule, *job.wildcards]).replace("%", "%%")
    to_terminal.setFormatter(logging.Formatter(f"[{label}] %(levelname)s %(message)s"))
    log.handlers = [to_file, to_terminal]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.raiseExceptions = False  # on a full disk, the terminal still gets the message


def _lack_of_space(error: BaseException | None) -> str | None:
    """Return the system's words for a full disk, if this error or one behind it holds them.

    HDF5 gives those words but not the error's number, and readers wrap the error.
    """
    if error is None:
        return None
    causes = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return next((c for c in causes if c in str(error)), None) or _lack_of_space(error.__context__)


def failures(logs: Iterable[Path], since: float) -> list[str]:
    """Return the error of each unfinished job among these logs, if it was written after `since`."""
    messages = []
    for path in sorted(logs):
        if path.exists() and path.stat().st_mtime >= since:
            text = path.read_text(encoding="utf-8", errors="replace")
            _, failed, message = text.partition(" ERROR ")
            if failed or not text.endswith(f"{FINISHED}\n"):
                message = message.partition("Traceback")[0].strip() or KILLED
                messages.append(f"{message}\n(log: {path.resolve()})")
    return messages

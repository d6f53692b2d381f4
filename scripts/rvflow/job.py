"""What every workflow step shares: its log, and errors that reach the terminal."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rvflow.errors import InputError

log = logging.getLogger("rvflow")


def optional_path(given: Any) -> Path | None:
    """A rule gives nothing, or an empty list, for an input that the config does not call for."""
    return Path(given) if given else None


@contextmanager
def running(script_globals: dict[str, Any]) -> Iterator[Any]:
    """Yield the `snakemake` object that Snakemake put among a script's globals."""
    job = script_globals["snakemake"]
    to_file = logging.FileHandler(job.log[0], mode="w", encoding="utf-8")
    to_file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    to_terminal = logging.StreamHandler()
    label = " ".join([job.rule, *job.wildcards]).replace("%", "%%")
    to_terminal.setFormatter(logging.Formatter(f"[{label}] %(levelname)s %(message)s"))
    log.handlers = [to_file, to_terminal]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield job
    except InputError as error:
        log.error(error)
        sys.exit(1)
    except Exception as error:
        log.exception(f"{type(error).__name__}: {error}")
        sys.exit(1)

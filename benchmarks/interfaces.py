"""One feature's cost through each interface."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from measure import RVFLOW, cpu_seconds, run_program

USAGE = re.compile(
    r"(?P<rule>\w+) used (?P<seconds>[\d.]+) CPU seconds and (?P<peak_mb>\d+) MB\. "
    r"It asked for (?P<asked_minutes>\d+) minutes and (?P<asked_mb>\d+) MB"
)


class Timing(NamedTuple):
    """CPU seconds, or None for an interface that the feature does not have."""

    feature: str
    given: str
    python: float | None  # the library, after its start-up
    workflow: float | None  # Snakemake's jobs, each with its start-up
    command_line: float | None  # the whole command
    peak_gb: float | None


def jobs_of(results: Path, since: float = 0) -> pd.DataFrame:
    """What each job of a run used and asked for, from the last line of its log."""
    logs = (path for path in results.glob("logs/**/*.log") if path.stat().st_mtime >= since)
    lines = (USAGE.search(path.read_text()) for path in logs)
    jobs = pd.DataFrame(line.groupdict() for line in lines if line)
    return jobs.set_index("rule").astype(float)


def simulate(folder: Path, preset: str = "benchmark", **options: Any) -> Path:
    """The config of a new cohort. The options are those of `rvflow simulate`."""
    command = [*RVFLOW, "simulate", folder, "--preset", preset]
    for name, value in options.items():
        command += [f"--{name.replace('_', '-')}", *(value if type(value) is tuple else [value])]
    folder.parent.mkdir(parents=True, exist_ok=True)
    run_program(command, folder.with_suffix(".log"))
    return folder / "config.yaml"


def change_set(config: Path, **keys: Any) -> Path:
    """Replace keys of a simulated cohort's phenotype set."""
    content = yaml.safe_load(config.read_text())
    content["phenotype_sets"]["simulated"] |= keys
    config.write_text(yaml.safe_dump(content))
    return config


def run_until(config: Path, rules: Sequence[str], *options: Any):
    command = [*RVFLOW, "run", config, "--until", *rules, *options]
    return run_program(command, config.with_suffix(".log"))


def timed(
    feature: str,
    given: str,
    config: Path,
    rules: Sequence[str],
    in_python: Callable[[], Any] | None,
) -> Timing:
    """A first run makes the rules' inputs and fills numba's cache. The second is timed."""
    run_until(config, rules, "--cores", 1)
    started = time.time()
    whole = run_until(config, rules, "--cores", 1, "--forcerun", *rules)
    jobs = jobs_of(config.parent / "results", started)
    if absent := set(rules) - set(jobs.index):  # --until stops at the first of a chain of rules
        raise SystemExit(f"{', '.join(absent)} did not run for {config}")
    python = in_python and min(cpu_seconds(in_python)[0] for _ in range(2))
    peak_gb = jobs["peak_mb"].max() / 1000
    return Timing(feature, given, python, jobs["seconds"].sum(), whole.seconds, peak_gb)

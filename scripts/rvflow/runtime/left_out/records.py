"""What each job left out, kept with the names of the files that it read.

A result's account is that of its own job and of all the jobs before it. A job that no longer leads
to the result is never reached, so no entry outlives the config that made it.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rvflow.runtime.files import read_json, write_json
from rvflow.runtime.left_out import LeftOut, Tally
from rvflow.runtime.left_out.account import ALL_SETS, Account

FOLDER = Path(".left_out")  # in the output folder, where jobs run


def _record_of(output: Path) -> Path:
    return FOLDER / f"{output}.json"


def _made_by_jobs(files: Iterable[Path | str]) -> list[str]:
    """Return the files other than the user's, which have absolute paths."""
    return [str(file) for file in files if not Path(file).is_absolute()]


def save_entries(
    outputs: Iterable[Path], inputs: Iterable[str], set_name: str, tally: Tally
) -> None:
    """Replace the record of a job's outputs."""
    record = {"set": set_name, "inputs": _made_by_jobs(inputs), "entries": tally.by_part()}
    for output in outputs:
        write_json(_record_of(output), record)


def account_of(files: Iterable[Path | str]) -> Account:
    """Return the account of all that was left out on the way to these files."""
    tallies, unrecorded = defaultdict[str, Tally](Tally), []
    waiting = set(_made_by_jobs(files))
    reached = set(waiting)
    while waiting:
        file = waiting.pop()
        try:
            record = read_json(_record_of(Path(file)))
        except (FileNotFoundError, ValueError):
            unrecorded.append(file)
            continue
        tallies[record["set"]].add((part, LeftOut(*entry)) for part, entry in record["entries"])
        waiting |= set(record["inputs"]) - reached
        reached.update(record["inputs"])
    return Account.of({ALL_SETS: [], **tallies}, unrecorded)

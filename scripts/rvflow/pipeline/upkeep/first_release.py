"""Bringing what rvflow's first release left in an output folder under today's rules."""

import re
from pathlib import Path

from rvflow.pipeline.upkeep.outdated import OUTDATED, move_aside, moved_record
from rvflow.runtime.checksums import read_record, record_checksums, write_record

# It kept every test's result here, including those of one to four carriers.
UNFILTERED_TESTS = re.compile(
    r".+/work/(burden_skat|staar|monti|monti_pooled|deeprvat|omnibus|regenie_deeprvat"
    r"|regenie_burden_skat)/\d+-of-\d+\.parquet"
)


def record_outdated_files() -> None:
    """Give the files that the first release moved to `outdated` the records that it left behind.

    The next job that writes to their old place would replace those records.
    """
    for path in list(OUTDATED.rglob("*")):
        left_behind = read_record(origin := path.relative_to(OUTDATED))
        if left_behind and left_behind.sources is None and not read_record(path):
            write_record(path, moved_record(left_behind, origin, path))


def move_unfiltered_tests() -> list[Path]:
    """Move the first release's unfiltered test results under `per_person`, and list them.

    This also covers sets that the config does not name.
    """
    moved = []
    for path in [path for top in (Path(), OUTDATED) for path in top.glob("*/work/*/*.parquet")]:
        if UNFILTERED_TESTS.fullmatch(path.as_posix()) and path.is_file():
            record_checksums(path)  # its name tells it, as a moved file has lost its record
            if (record := read_record(path)) and move_aside(path, record):
                moved.append(path)
    return moved

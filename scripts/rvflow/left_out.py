"""The account of what an input has and the analysis lacks."""

import logging
from pathlib import Path
from typing import Literal, NamedTuple

log = logging.getLogger(__name__)
type Unit = Literal["line", "call", "variant", "gene", "person", "trait"]


class LeftOut(NamedTuple):
    """A count, with a reason that names no person and reads on from "left out because"."""

    source: str  # the user's file, or the config key
    unit: Unit
    number: int
    reason: str


def leave_out(source: Path | str, unit: Unit, number: int, reason: str) -> None:
    """Enter `number` things of `source` in the account. A number of 0 is not entered."""
    if number:
        entry = LeftOut(str(source), unit, int(number), reason)
        log.info(f"{source}: {number:,} {unit}(s) left out: {reason}", extra={"entry": entry})

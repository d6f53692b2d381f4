"""Progress as log lines, which read as well in a cluster's log file as on a terminal."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 10


def progress[Item](items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and log now and then how many are done. `what` is a plural, such as "genes"."""
    if isinstance(items, Sized):
        total = len(items)
    started = reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - reported >= SECONDS_BETWEEN_LINES:
            reported = now
            if total:
                left = (now - started) * (total - done) / done
                log.info(f"{done:,} of {total:,} {what}, about {left:,.0f} s left")
            else:
                log.info(f"{done:,} {what} so far")

"""What `rvflow check` has learnt, and the verdict that it may give."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from rvflow.runtime.errors import Problems
from rvflow.runtime.left_out import Tally, collecting
from rvflow.runtime.left_out.account import Account


class Findings:
    """The problems, notes and losses that the checks collect, in the order of finding them."""

    def __init__(self) -> None:
        self.problems = Problems()
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.unread: list[str] = []  # inputs in which the run may still find a fault
        self.risks: list[str] = []  # known ways in which the run may stop
        self.left_out = defaultdict[str, Tally](Tally)

    @contextmanager
    def counting(self, set_name: str) -> Iterator[None]:
        """Count whatever is left out inside this context towards this set."""
        with collecting() as tally:
            yield
        self.left_out[set_name].add(tally.by_part())

    @contextmanager
    def keeping_logged_warnings(self) -> Iterator[None]:
        """Collect the warnings that the library logs inside this context, and hide its progress."""

        def keep(record: logging.LogRecord) -> bool:
            self.warnings.append(record.getMessage())
            return False

        logger, handler = logging.getLogger("rvflow"), logging.Handler(logging.WARNING)
        handler.addFilter(keep)
        before = logger.handlers, logger.propagate
        logger.handlers, logger.propagate = [handler], False
        try:
            yield
        finally:
            logger.handlers, logger.propagate = before

    def lines(self) -> Iterator[str]:
        """Yield all that is worth knowing about inputs without problems, and last the verdict."""
        yield from dict.fromkeys(self.notes)
        account = list(Account.of(self.left_out).lines())
        yield from account
        if self.unread:
            yield f"Not read{', and so not counted above' * bool(account)}:"
            yield from (f"  {text}" for text in dict.fromkeys(self.unread))
        yield from (f"warning: {text}" for text in dict.fromkeys(self.warnings))
        yield from (f"The run may stop: {text}" for text in dict.fromkeys(self.risks))
        # Only a study that was read whole can be promised to run.
        is_certain = not (self.unread or self.risks)
        verdict = "No problems found" if is_certain else "What was read is valid"
        yield f"{verdict}{', but read the warnings' * bool(self.warnings or self.risks)}."

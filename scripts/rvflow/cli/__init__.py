"""The `rvflow` command, with a module for each subcommand.

Each module has `add_command`, which declares its arguments. It imports the library only in the
function that does the work, so that help is instant.
"""

import argparse
import logging
import sys

from rvflow import __version__
from rvflow.cli import check, convert, explain, export, fetch, init, run, simulate
from rvflow.pipeline.paths import WORKFLOW
from rvflow.runtime.errors import InputError

__all__ = ["WORKFLOW", "main", "parse"]  # a study's Snakefile imports WORKFLOW from here


def parse(words: list[str]) -> argparse.Namespace:
    """Parse a command line. The result's `action` takes it and carries the command out."""
    parser = argparse.ArgumentParser(
        prog="rvflow", description="From variant calls to rare-variant gene discoveries."
    )
    parser.add_argument("--version", action="version", version=f"rvflow {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (init, check, run, convert, fetch, explain, export, simulate):
        command.add_command(commands)
    return parser.parse_args(run.with_config_first(words) or ["--help"])


def main() -> None:
    """Carry out the command line, and report bad input without a traceback."""
    arguments = parse(sys.argv[1:])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rvflow").setLevel(logging.INFO)
    try:
        arguments.action(arguments)
    except InputError as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))

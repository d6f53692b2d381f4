"""`rvflow fetch`: download annotation resources."""

import argparse
from pathlib import Path

from rvflow.cli.arguments import Commands


def add_command(commands: Commands) -> None:
    command = commands.add_parser("fetch", help="download the open annotation resources")
    command.add_argument("build", choices=["GRCh38", "GRCh37"])
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument(
        "names", nargs="*", metavar="NAME", help="by default, all with an open licence"
    )
    command.add_argument(
        "--list", action="store_true", help="show sizes and licences, and download nothing"
    )
    command.add_argument("--mirror", metavar="URL", help="get https://HOST/PATH from URL/HOST/PATH")
    command.set_defaults(action=_fetch)


def _fetch(arguments: argparse.Namespace) -> None:
    from rvflow.fetch.command import fetch_resources

    names, mirror = arguments.names, arguments.mirror
    fetch_resources(arguments.build, arguments.folder, names, mirror, arguments.list)

"""`rvflow check`: validate a config and its inputs, without running anything."""

import argparse
from pathlib import Path

from rvflow.cli.arguments import Commands, add_config, find_profile


def add_command(commands: Commands) -> None:
    command = commands.add_parser("check", help="validate a config and its inputs")
    add_config(command)
    command.add_argument("--profile", help="also check this profile, and look for its programs")
    command.set_defaults(action=_check)


def _check(arguments: argparse.Namespace) -> None:
    from rvflow.config.load import load_config
    from rvflow.pipeline.check import check_inputs

    config = load_config(arguments.config)
    profile = arguments.profile and Path(find_profile(arguments.profile, arguments.config))
    print(*check_inputs(config, profile).lines(), sep="\n")

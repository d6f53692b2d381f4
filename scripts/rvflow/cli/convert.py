"""`rvflow convert`: start a study's folder from upstream DeepRVAT's configs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from rvflow.cli.arguments import Commands
from rvflow.cli.init import CLUSTER_FILES, copy_into


def add_command(commands: Commands) -> None:
    command = commands.add_parser(
        "convert", help="turn upstream DeepRVAT's configs into one of ours"
    )
    command.add_argument(
        "configs",
        type=Path,
        nargs="+",
        metavar="CONFIG",
        help="DeepRVAT's input config, and its config for seed genes",
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(action=_convert)


def convert(configs: Sequence[Path], folder: Path) -> list[str]:
    """Write the study's folder, and return notes on the settings that were not carried over."""
    from rvflow.deeprvat.upstream_configs import TRAINED_SET, convert_configs
    from rvflow.pipeline.stages.deeprvat import DeepRvat
    from rvflow.pipeline.stages.genotypes import DEEPRVAT_FILES

    model_folder = Path(DeepRvat.MODEL.of(TRAINED_SET)).parent
    notes = convert_configs(configs, folder, DEEPRVAT_FILES, model_folder)
    copy_into(folder, CLUSTER_FILES)
    return notes


def _convert(arguments: argparse.Namespace) -> None:
    notes = convert(arguments.configs, arguments.folder)
    print(*notes, f"Next: rvflow check {arguments.folder / 'config.yaml'}", sep="\n")

"""`rvflow explain`: show one variant's effect on DeepRiPe's predictions."""

import argparse
from pathlib import Path

from rvflow.cli.arguments import Commands, add_config


def add_command(commands: Commands) -> None:
    command = commands.add_parser(
        "explain", help="show how a variant changes DeepRiPe's predicted binding"
    )
    add_config(command)
    command.add_argument("variant", metavar="CHROM:POS:REF:ALT")
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument(
        "--strand", choices=["+", "-"], help="by default, that of the variant's gene"
    )
    command.add_argument(
        "--tracks",
        nargs="+",
        default=[],
        metavar="TRACK",
        help="the tracks to draw, such as HNRNPL_hepg2; by default the papers' eight",
    )
    command.set_defaults(action=_explain)


def _explain(arguments: argparse.Namespace) -> None:
    from rvflow.annotate.explain_variant import explain_variant
    from rvflow.config.load import load_config

    config = load_config(arguments.config)
    explain_variant(config, arguments.variant, arguments.strand, arguments.tracks, arguments.folder)
    print(f"Wrote binding.tsv, attribution.tsv and attribution.png in {arguments.folder}")

"""`rvflow simulate`: write a cohort whose causal genes are known."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from rvflow.cli.arguments import Commands, config_path
from rvflow.simulate.scenario import PRESETS, Scenario


def add_command(commands: Commands) -> None:
    command = commands.add_parser(
        "simulate", help="write a cohort with known truth, and its config"
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument(
        "--preset", choices=PRESETS, default="demo", help="the values to start from"
    )
    command.add_argument(
        "--on",
        type=config_path,
        metavar="CONFIG",
        help="simulate annotations and traits on the genotypes of this annotated run",
    )
    for field in dataclasses.fields(Scenario):
        default = getattr(PRESETS["demo"], field.name)
        kind: dict[str, Any] = (
            {"nargs": "*", "type": float} if isinstance(default, tuple) else {"type": type(default)}
        )
        command.add_argument(
            f"--{field.name.replace('_', '-')}",
            help=f"{field.metadata['description']} (demo: {default})",
            **kind,
        )
    command.set_defaults(action=_simulate)


def _simulate(arguments: argparse.Namespace) -> None:
    from rvflow.simulate.cohort import simulate_cohort, simulate_on_results

    given = {f.name: getattr(arguments, f.name) for f in dataclasses.fields(Scenario)}
    changes = {name: value for name, value in given.items() if value is not None}
    scenario = dataclasses.replace(PRESETS[arguments.preset], **changes)
    if arguments.on:
        config = simulate_on_results(arguments.folder, arguments.on, scenario)
    else:
        config = simulate_cohort(arguments.folder, scenario)
    print(f"Wrote the cohort and its truth.tsv. Analyse it with: rvflow run {config}")

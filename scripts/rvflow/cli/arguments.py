"""Arguments that several commands take."""

import argparse
from pathlib import Path

from rvflow.pipeline.paths import WORKFLOW

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def add_config(command: argparse.ArgumentParser) -> None:
    """Give a command the argument CONFIG."""
    meaning = "a YAML file, or a folder with a config.yaml"
    command.add_argument("config", type=config_path, metavar="CONFIG", help=meaning)


def config_path(text: str) -> Path:
    """Return the config that a user means by a file or a folder."""
    path = Path(text)
    return path / "config.yaml" if path.is_dir() else path


def find_profile(name: str, config: Path) -> str:
    """Return the folder of a Snakemake profile, or else its name, for Snakemake to look up.

    A bare name means the study's profile first, since a clone has an unedited `slurm` too.
    """
    places = [config.parent, Path(), WORKFLOW / "profiles"]
    if "/" in name:
        places.insert(0, Path())
    return str(next(filter(Path.is_dir, (place / name for place in places)), name))

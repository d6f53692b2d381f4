"""`rvflow init`: start a study's folder."""

import argparse
import json
import shutil
from pathlib import Path

from rvflow.cli.arguments import Commands
from rvflow.pipeline.paths import WORKFLOW
from rvflow.runtime.errors import InputError

# With these beside a config, `snakemake --profile slurm` works in its folder.
CLUSTER_FILES = {
    "slurm/config.yaml": WORKFLOW / "profiles/slurm/config.yaml",
    "profiles/default/config.yaml": WORKFLOW / "profiles/default/config.yaml",
    "Snakefile": WORKFLOW / "config/study.smk",
}


def add_command(commands: Commands) -> None:
    command = commands.add_parser(
        "init", help="write a commented config, a Slurm profile and a Snakefile"
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(action=_init)


def copy_into(folder: Path, sources: dict[str, Path]) -> None:
    """Copy each source to its name in the folder. Copy nothing if one of the names is taken."""
    for name in sources:
        _check_is_free(folder / name)
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def _check_is_free(path: Path) -> None:
    if path.exists(follow_symlinks=False):
        raise InputError(f"{path} exists already. Choose another folder.")


def _init(arguments: argparse.Namespace) -> None:
    from rvflow.config.schema import Config

    folder: Path = arguments.folder
    _check_is_free(schema := folder / "config.schema.json")
    configs = {
        "config.yaml": WORKFLOW / "config/config.yaml",
        "phenotype_sets/lipids.yaml": WORKFLOW / "config/phenotype_sets/lipids.yaml",
        **{f"examples/{path.name}": path for path in (WORKFLOW / "config/examples").glob("*.yaml")},
    }
    copy_into(folder, configs | CLUSTER_FILES)
    schema.write_text(json.dumps(Config.model_json_schema(), indent=1))
    print(f"Edit {folder / 'config.yaml'}, and then: rvflow check {folder / 'config.yaml'}")

"""`rvflow run`: start Snakemake on the installed workflow."""

import argparse
import atexit
import gc
import logging
import os
import sys

from rvflow.cli.arguments import Commands, add_config, config_path, find_profile
from rvflow.pipeline.paths import WORKFLOW

TARGETS = (
    "qc, annotate, whole_genome, seed_genes, train, scores, associate, predict, compare, report"
)


def add_command(commands: Commands) -> None:
    command = commands.add_parser("run", help="run the workflow")
    add_config(command)
    command.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        metavar="...",
        help=f"targets ({TARGETS}), then Snakemake's options, such as -n or --profile slurm",
    )
    command.set_defaults(action=_run)


def with_config_first(words: list[str]) -> list[str]:
    """Move the options of a `run` command behind its config, as all that follows is Snakemake's."""
    if words[:1] == ["run"] and words[1:] and words[1].startswith("-"):
        for n in range(2, len(words)):
            path, is_profile = config_path(words[n]), words[n - 1].endswith("-profile")
            if path.suffix in (".yaml", ".yml") and not is_profile:
                return ["run", *words[n:], *words[1:n]]
    return words


def _run(arguments: argparse.Namespace) -> None:
    import rvflow.pipeline.job  # noqa: F401  (first, since it speeds up the other imports)
    from rvflow.config.load import load_config

    config = load_config(arguments.config)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", default=os.environ.get("SNAKEMAKE_PROFILE", "local"))
    known, options = parser.parse_known_args(arguments.options)
    options = ["--snakefile", str(WORKFLOW / "Snakefile"), *options]
    options += ["--profile", find_profile(known.profile, arguments.config)]
    options += ["--configfile", str(arguments.config)]

    from rvflow.pipeline.snakemake_internals import run_snakemake

    logging.getLogger().handlers.clear()  # or each of Snakemake's messages would show twice
    atexit.register(gc.freeze)
    sys.exit(0 if run_snakemake(options, config.output) else 1)

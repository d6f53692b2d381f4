"""The `rvflow` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import atexit
import dataclasses
import gc
import json
import logging
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

from rvflow import __version__
from rvflow.runtime.errors import InputError, suggestion
from rvflow.simulate.scenario import PRESETS, Scenario

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package, and a clone has it at its root.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]
# With these beside a config, `snakemake --profile slurm` works in its folder.
CLUSTER_FILES = {
    "slurm/config.yaml": WORKFLOW / "profiles/slurm/config.yaml",
    "profiles/default/config.yaml": WORKFLOW / "profiles/default/config.yaml",
    "Snakefile": WORKFLOW / "config/study.smk",
}
STAGES = (
    "qc, annotate, whole_genome, seed_genes, train, scores, associate, predict, compare, report"
)
CONFIG_HELP = "a YAML file, or a folder with a config.yaml"
EXPORTS = {
    "calls": "non-reference calls, as TSV on standard output",
    "vcf": "all calls, as VCF on standard output",
    "scores": "a set's gene scores of carriers, as TSV on standard output",
    "deeprvat": "genotypes, annotations and genes, as upstream DeepRVAT's files",
}


def _copy_in(folder: Path, sources: dict[str, Path]) -> None:
    for name in sources:
        if (folder / name).exists(follow_symlinks=False):
            raise InputError(f"{folder / name} exists already. Choose another folder.")
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def init(arguments: argparse.Namespace) -> None:
    from rvflow.config.schema import Config

    folder: Path = arguments.folder
    if (schema := folder / "config.schema.json").exists(follow_symlinks=False):
        raise InputError(f"{schema} exists already. Choose another folder.")
    configs = {
        "config.yaml": WORKFLOW / "config/config.yaml",
        "phenotype_sets/lipids.yaml": WORKFLOW / "config/phenotype_sets/lipids.yaml",
        **{f"examples/{path.name}": path for path in (WORKFLOW / "config/examples").glob("*.yaml")},
    }
    _copy_in(folder, configs | CLUSTER_FILES)
    schema.write_text(json.dumps(Config.model_json_schema(), indent=1))
    print(f"Edit {folder / 'config.yaml'}, and then: rvflow check {folder / 'config.yaml'}")


def _config_path(text: str) -> Path:
    path = Path(text)
    return path / "config.yaml" if path.is_dir() else path


def _find_profile(name: str, config: Path) -> str:
    """A bare name means the study's own profile first: a clone has an unedited `slurm` too."""
    places = [config.parent, Path(), WORKFLOW / "profiles"]
    if "/" in name:
        places.insert(0, Path())
    return str(next(filter(Path.is_dir, (place / name for place in places)), name))


def check(arguments: argparse.Namespace) -> None:
    from rvflow.config.load import load_config
    from rvflow.pipeline.check import check_inputs

    config = load_config(arguments.config)
    profile = arguments.profile and Path(_find_profile(arguments.profile, arguments.config))
    print(*check_inputs(config, profile).lines(), sep="\n")


def run(arguments: argparse.Namespace) -> None:
    import rvflow.pipeline.job  # noqa: F401  (first, since it speeds up the other imports)
    from rvflow.config.load import load_config

    config = load_config(arguments.config)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", default=os.environ.get("SNAKEMAKE_PROFILE", "local"))
    own, options = parser.parse_known_args(arguments.options)
    options += ["--profile", _find_profile(own.profile, arguments.config)]
    options += ["--configfile", str(arguments.config)]

    import snakemake.cli
    from snakemake.exceptions import print_exception

    logging.getLogger().handlers.clear()  # or each of its messages would show twice
    atexit.register(gc.freeze)
    try:
        parser, given = snakemake.cli.parse_args(
            ["--snakefile", str(WORKFLOW / "Snakefile"), *options]
        )
        # Snakemake opens its log before the Snakefile moves it to `output`, which --config may
        # change. A profile can set that option too.
        if not (given.config or given.directory):
            given.directory = config.output
        has_succeeded = snakemake.cli.args_to_api(given, parser)
    except Exception as error:
        print_exception(error)
        has_succeeded = False
    sys.exit(0 if has_succeeded else 1)


def export(arguments: argparse.Namespace) -> None:
    from rvflow.deeprvat.export_scores import current_blocks, export_scores
    from rvflow.qc.export import export_calls, export_deeprvat, export_vcf
    from rvflow.runtime.files import STORE
    from rvflow.runtime.lineage import Lineage

    if not (arguments.results / STORE).exists():
        raise InputError(
            f"{arguments.results} holds no genotype store. Give the config's `output` folder, "
            "after `rvflow run CONFIG qc`."
        )

    def made_by(target: str, name: str) -> Path:
        if not (path := arguments.results / name).exists():
            raise InputError(f"{path} does not exist. Make it first: rvflow run CONFIG {target}")
        return path

    if arguments.form == "deeprvat":
        annotated = made_by("annotate", "annotations"), made_by("annotate", "genes.parquet")
        Lineage(arguments.results).check_belongs("annotations", "genes.parquet")
        export_deeprvat(made_by("qc", STORE), *annotated, arguments.folder)
        return
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    if arguments.form == "scores":
        sets = [path.parent.name for path in arguments.results.glob("*/per_person")]
        if sets and arguments.set not in sets:
            raise InputError(
                f"No set is named '{arguments.set}'. {suggestion(arguments.set, sets)}"
            )
        made_by("scores", f"{arguments.set}/per_person/scores")
        blocks = current_blocks(arguments.results, arguments.set)
        export_scores(blocks, made_by("qc", STORE), sys.stdout)
    else:
        {"calls": export_calls, "vcf": export_vcf}[arguments.form](made_by("qc", STORE), sys.stdout)


def convert(arguments: argparse.Namespace) -> None:
    from rvflow.cli.convert_configs import convert

    notes = convert(arguments.configs, arguments.folder)
    _copy_in(arguments.folder, CLUSTER_FILES)
    print(*notes, f"Next: rvflow check {arguments.folder / 'config.yaml'}", sep="\n")


def simulate(arguments: argparse.Namespace) -> None:
    from rvflow.simulate.cohort import simulate_cohort, simulate_on_results

    given = {f.name: getattr(arguments, f.name) for f in dataclasses.fields(Scenario)}
    changes = {name: value for name, value in given.items() if value is not None}
    scenario = dataclasses.replace(PRESETS[arguments.preset], **changes)
    if arguments.on:
        config = simulate_on_results(arguments.folder, arguments.on, scenario)
    else:
        config = simulate_cohort(arguments.folder, scenario)
    print(f"Wrote the cohort and its truth.tsv. Analyse it with: rvflow run {config}")


def fetch(arguments: argparse.Namespace) -> None:
    from rvflow.fetch.command import fetch_resources

    names, mirror = arguments.names, arguments.mirror
    fetch_resources(arguments.build, arguments.folder, names, mirror, arguments.list)


def explain(arguments: argparse.Namespace) -> None:
    from rvflow.cli.explain_variant import explain_variant
    from rvflow.config.load import load_config

    config = load_config(arguments.config)
    explain_variant(config, arguments.variant, arguments.strand, arguments.tracks, arguments.folder)
    print(f"Wrote binding.tsv, attribution.tsv and attribution.png in {arguments.folder}")


def _add_annotation_commands(commands: Any) -> None:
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
    command.set_defaults(action=fetch)

    command = commands.add_parser(
        "explain", help="show how a variant changes DeepRiPe's predicted binding"
    )
    command.add_argument("config", type=_config_path, metavar="CONFIG", help=CONFIG_HELP)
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
        help="to map, such as HNRNPL_hepg2; by default the papers' eight",
    )
    command.set_defaults(action=explain)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rvflow", description="From variant calls to rare-variant gene discoveries."
    )
    parser.add_argument("--version", action="version", version=f"rvflow {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser(
        "init", help="write a commented config, a Slurm profile and a Snakefile"
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(action=init)

    command = commands.add_parser("check", help="validate a config and its inputs")
    command.add_argument("config", type=_config_path, metavar="CONFIG", help=CONFIG_HELP)
    command.add_argument("--profile", help="also check this profile, and look for its programs")
    command.set_defaults(action=check)

    command = commands.add_parser("run", help="run the workflow")
    command.add_argument("config", type=_config_path, metavar="CONFIG", help=CONFIG_HELP)
    command.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        metavar="...",
        help=f"targets ({STAGES}), then Snakemake's options, such as -n or --profile slurm",
    )
    command.set_defaults(action=run)

    command = commands.add_parser(
        "convert", help="turn upstream DeepRVAT's configs into one of ours"
    )
    command.add_argument(
        "configs",
        type=Path,
        nargs="+",
        metavar="CONFIG",
        help="its input config, and that for seed genes",
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(action=convert)

    _add_annotation_commands(commands)

    exports = commands.add_parser("export", help="write genotypes or scores in another form")
    forms = exports.add_subparsers(required=True, dest="form", metavar="FORM")
    for form, description in EXPORTS.items():
        command = forms.add_parser(form, help=description)
        command.add_argument("results", type=Path, metavar="RESULTS")
        if form == "scores":
            command.add_argument("set", metavar="SET")
        if form == "deeprvat":
            command.add_argument("folder", type=Path, metavar="DIR")
    exports.set_defaults(action=export)

    command = commands.add_parser(
        "simulate", help="write a cohort with known truth, and its config"
    )
    command.add_argument("folder", type=Path, metavar="DIR")
    command.add_argument(
        "--preset", choices=PRESETS, default="demo", help="the values to start from"
    )
    command.add_argument(
        "--on",
        type=_config_path,
        metavar="CONFIG",
        help="simulate annotations and traits on the genotypes of this annotated run",
    )
    for field in dataclasses.fields(Scenario):
        default = getattr(PRESETS["demo"], field.name)
        kind = (
            {"nargs": "*", "type": float} if isinstance(default, tuple) else {"type": type(default)}
        )
        command.add_argument(
            f"--{field.name.replace('_', '-')}",
            help=f"{field.metadata['description']} (demo: {default})",
            **kind,
        )
    command.set_defaults(action=simulate)
    return parser


def parse(words: list[str]) -> argparse.Namespace:
    # All that follows the config of `run` is Snakemake's, so options before it move behind it.
    if words[:1] == ["run"] and words[1:] and words[1].startswith("-"):
        for n in range(2, len(words)):
            path, is_profile = _config_path(words[n]), words[n - 1].endswith("-profile")
            if path.suffix in (".yaml", ".yml") and not is_profile:
                words = ["run", words[n], *words[n + 1 :], *words[1:n]]
                break
    return build_parser().parse_args(words or ["--help"])


def main() -> None:
    arguments = parse(sys.argv[1:])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("rvflow").setLevel(logging.INFO)
    try:
        arguments.action(arguments)
    except InputError as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))

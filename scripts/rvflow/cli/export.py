"""`rvflow export`: write a run's genotypes or gene scores in another form."""

import argparse
import signal
import sys
from pathlib import Path

from rvflow.cli.arguments import Commands
from rvflow.pipeline.paths import made_by
from rvflow.runtime.errors import InputError, suggestion

FORMS = {
    "calls": "non-reference calls, as TSV on standard output",
    "vcf": "all calls, as VCF on standard output",
    "scores": "a set's gene scores of carriers, as TSV on standard output",
    "deeprvat": "genotypes, annotations and genes, as upstream DeepRVAT's files",
}


def add_command(commands: Commands) -> None:
    command = commands.add_parser("export", help="write genotypes or scores in another form")
    forms = command.add_subparsers(required=True, dest="form", metavar="FORM")
    for name, description in FORMS.items():
        form = forms.add_parser(name, help=description)
        form.add_argument("results", type=Path, metavar="RESULTS")
        if name == "scores":
            form.add_argument("set", metavar="SET")
        if name == "deeprvat":
            form.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(action=_export)


def _export(arguments: argparse.Namespace) -> None:
    from rvflow.pipeline.stages.annotation import Annotation
    from rvflow.pipeline.stages.genotypes import Genotypes
    from rvflow.qc.export import export_calls, export_deeprvat, export_vcf
    from rvflow.runtime.lineage import Lineage

    results: Path = arguments.results
    if not (store := results / Genotypes.STORE).exists():
        raise InputError(
            f"{results} holds no genotype store. Give the config's `output` folder, "
            "after `rvflow run CONFIG qc`."
        )
    if arguments.form == "deeprvat":
        names = Annotation.ANNOTATIONS, Annotation.GENES
        annotations, genes = (made_by("annotate", results / name) for name in names)
        Lineage(results).check_belongs(*names)
        export_deeprvat(store, annotations, genes, arguments.folder)
        return
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    if arguments.form == "scores":
        _export_scores(results, arguments.set, store)
    else:
        {"calls": export_calls, "vcf": export_vcf}[arguments.form](store, sys.stdout)


def _export_scores(results: Path, set_name: str, store: Path) -> None:
    from rvflow.deeprvat.export_scores import current_blocks, export_scores
    from rvflow.pipeline.stages.deeprvat import DeepRvat
    from rvflow.pipeline.stages.report import Report

    sets = [path.parent.name for path in results.glob("*/per_person")]
    if sets and set_name not in sets:
        raise InputError(f"No set is named '{set_name}'. {suggestion(set_name, sets)}")
    folder = made_by("scores", (results / DeepRvat.SCORES.of(set_name)).parent)
    blocks = current_blocks(results, folder, results / Report.RECORD.of(set_name))
    export_scores(blocks, store, sys.stdout)

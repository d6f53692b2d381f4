"""One self-contained page, which shows no individual's data."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rvflow.report.elements import Choice, Element, Plot, Run, Text
from rvflow.report.gene_tests import load_gene_tests
from rvflow.report.genome_plots import genome_plots
from rvflow.report.hits import Hits
from rvflow.report.methods_text import methods_paragraph
from rvflow.report.overview import discovery_plot, overlaps, trait_rows, warnings_of
from rvflow.report.render import packed, plots_in, render, save_figures
from rvflow.report.sections import all_sections
from rvflow.runtime.files import atomic, read_json
from rvflow.runtime.left_out.account import Account
from rvflow.store.frames import load_frame

MOST_BYTES_OF_PLOTS = 8_500_000
SCRIPTS = ["dom.js", "hit_figures.js", "hit_view.js", "page.js"]
FOLDER = Path(__file__).parent


def write_report(
    name: str,
    files: Mapping[str, Any],
    path: Path,
    figures: Path,
    n_workers: int = 1,
    left_out: Account | None = None,
) -> None:
    """Write the report of the set `name`, and its plots into the folder `figures`.

    `files` are the named inputs of the rule `write_report`.
    """
    results = load_frame(Path(files["results"]), "gene results")
    run = Run(name, read_json(Path(files["record"])), files, results, left_out or Account.of({}))
    tests = load_gene_tests(
        list(map(Path, files["outcomes"])), results, run.settings["min_carriers"]
    )
    hits, sections = Hits(run, tests.of_hits), all_sections(run)
    summary, by_trait = discovery_plot(run), genome_plots(run, tests, n_workers)
    further = [element for section in sections for element in section.elements]
    plots = plots_in([*summary, Choice(by_trait), *further])
    script = "\n".join((FOLDER / file).read_text(encoding="utf-8") for file in SCRIPTS)
    page = render(
        "page.html",
        run=run,
        warnings=[
            *warnings_of(run, tests),
            *hits.warnings(),
            *run.record["warnings"],
            *(warning for section in sections for warning in section.warnings),
        ],
        totals=results.groupby("method")["significant"].sum(),
        alone=overlaps(results, run.settings["methods"]).to_dict(),
        pairs=hits.pairs,
        summary=summary,
        traits=trait_rows(run, tests),
        data=hits.for_page(
            [section.hit_columns for section in sections if section.hit_columns is not None]
        ),
        genome=[_those_that_fit(by_trait, run, MOST_BYTES_OF_PLOTS - _size(plots_in(further)))],
        sections=[section for section in sections if section.elements],
        methods=methods_paragraph(run, sections),
        settings=json.dumps(run.record["settings"], indent=2, ensure_ascii=False),
        file_names=save_figures(figures, plots),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _size(plots: Iterable[Plot]) -> int:
    return sum(len(packed(plot.svg)) for plot in plots)


def _those_that_fit(by_trait: Mapping[str, list[Plot]], run: Run, room: int) -> Choice:
    """Return a tab for each trait. Where `room` bytes run out, those with fewer hits lose their
    plots.
    """
    found = run.results.groupby("trait")["significant"].sum()
    shown: dict[str, list[Element]] = {
        trait: [Text("No gene could be tested.")] for trait in by_trait
    }
    for trait in sorted(filter(by_trait.get, by_trait), key=lambda trait: -found[trait]):
        room -= _size(by_trait[trait])
        elsewhere = Text("To keep this page small, these plots are only in the folder figures.")
        shown[trait] = [*by_trait[trait]] if room >= 0 else [elsewhere]
    return Choice(shown)

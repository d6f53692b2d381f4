"""One self-contained page, which shows no individual's data."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rvflow.files import atomic, read_json
from rvflow.methods.results import lambda_gc
from rvflow.model.problem import Models
from rvflow.progress import progress
from rvflow.report.blocks import Run
from rvflow.report.model_plots import model_figure
from rvflow.report.plots import LABELS, trait_figure
from rvflow.report.qc_plots import qc_figure
from rvflow.report.render import plots_in, render, save_figures
from rvflow.report.sections import all_sections
from rvflow.store.frames import load_frame
from rvflow.store.records import load_record

MOST_HITS_LISTED = 5000


def write_report(
    path: Path,
    name: str,
    gene_results: Path,
    run_record: Path,
    qc_tables: Sequence[Path],
    model_files: Sequence[Path],
    files: dict[str, Any],
    figures: Path,
) -> None:
    results = load_frame(gene_results, "gene results")
    results["neg_log10_p"] = results["log_p"].abs() / math.log(10)
    record = read_json(run_record)
    own = record["settings"]["phenotype_sets"][name]
    genes = results.drop_duplicates("gene_id").dropna(subset="pos")
    traits = []
    for trait, rows in progress(results.groupby("trait", sort=False), "traits"):
        tested = rows.dropna(subset="log_p")
        by_method = {
            method: _summary(tested[tested["method"] == method]) for method in own["methods"]
        }
        figure = trait_figure(tested, genes) if len(tested) else None
        traits.append(
            {"name": trait, "methods": by_method, "figure": figure, **record["traits"][trait]}
        )
        for method, summary in by_method.items():
            if not summary["tested"]:
                reason = rows.loc[rows["method"] == method, "note"].mode()[0]
                record["warnings"].append(
                    f"{LABELS[method]} could test no gene for '{trait}'. The commonest reason: {reason}."
                )
    sections = all_sections(Run(name, record, files, results))
    record["warnings"] += [warning for section in sections for warning in section.warnings]
    file_names = save_figures(figures, plots_in(b for own in sections for b in own.blocks))
    hits, model = _hits(results), _model(*model_files) if model_files else None
    page = render(
        "page.html",
        sections=sections,
        file_names=file_names,
        name=name,
        record=record,
        own=own,
        labels=LABELS,
        traits=traits,
        totals=results.groupby("method")["significant"].sum(),
        hits=hits[:MOST_HITS_LISTED],
        n_hits=len(hits),
        model=model,
        qc=_qc(*qc_tables) if qc_tables else None,
        settings=json.dumps(record["settings"], indent=2),
    )
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _model(model: Path, insight: Path, drivers: Path) -> dict[str, Any]:
    table = pd.read_csv(drivers, sep="\t", dtype="str", keep_default_na=False)
    carried = table[table["carries_the_hit"] == "True"]
    return {
        "figure": model_figure(load_record(model, "model", Models), read_json(insight)),
        "carried": carried.to_dict("records"),
    }


def _qc(summary: Path, distributions: Path) -> dict[str, Any]:
    rows = pd.read_csv(summary, sep="\t").to_dict("records")
    return {"rows": rows, "figure": qc_figure(pd.read_csv(distributions, sep="\t"))}


def _summary(tested: pd.DataFrame) -> dict[str, Any]:
    return {
        "tested": len(tested),
        "found": int(tested["significant"].sum()),
        "inflation": lambda_gc(tested["log_p"]) if len(tested) else math.nan,
    }


def _hits(results: pd.DataFrame) -> list[dict[str, Any]]:
    """Gene-trait pairs that any method finds, best first, with every method's result."""
    pair = ["trait", "gene_id"]
    rows = results[results.groupby(pair)["significant"].transform("any")].sort_values("log_p")
    return [
        {"gene": own.iloc[0], "methods": own.set_index("method").to_dict("index")}
        for _, own in rows.groupby(pair, sort=False)
    ]

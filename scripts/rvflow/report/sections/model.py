"""What DeepRVAT learnt, and the hits of its score that one variant carries."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.deepset.problem import Models
from rvflow.formats.tables.result_tables import read_table
from rvflow.report.elements import Element, Heading, Run, Section, Table, Text
from rvflow.report.figures import plot, shortened
from rvflow.report.labels import PALETTE, method_label
from rvflow.runtime.files import read_json
from rvflow.store.records import load_record

PLACE = 80
ANNOTATIONS_SHOWN, MOST_HITS_LISTED = 15, 500


def section(run: Run) -> Section | None:
    """Return the section on DeepRVAT's model, or None if the set has none."""
    if (path := run.path("model")) is None:
        return None
    models, insight = load_record(path, "model", Models), read_json(Path(run.files["insight"]))
    figure = plot("model", partial(_draw, models, insight), 3.6)
    return Section(
        "The model", [*_facts(run.record), figure, *_carried(Path(run.files["drivers"]))]
    )


def _facts(record: Mapping[str, Any]) -> Iterator[Element]:
    if training := record.get("training"):
        removed = ", ".join(f"{fraction:.2%}" for fraction in training["loss_removed"])
        yield Text(
            f"Trained on {training['n_seed_genes']:,} seed genes of {', '.join(training['traits'])}. "
            f"Validation loss removed, by fold: {removed}."
        )
    yield Text(f"Inputs: {', '.join(record['model_inputs'])}.")


def _carried(drivers: Path) -> Iterator[Element]:
    rows = read_table(drivers)
    rows = rows[rows["carries_the_hit"].astype(bool)]
    if rows.empty:
        return
    is_named = rows["pos"].notna()
    pos, n_carriers = (rows[name].astype("Int64").astype("str") for name in ("pos", "n_carriers"))
    table = {
        "Trait": rows["trait"],
        "Gene": rows["gene_name"],
        "Method": rows["method"].map(method_label),
        "Variant": (rows["chrom"] + ":" + pos + " " + rows["ref"] + ">" + rows["alt"]).where(
            is_named
        ),
        "Carriers": n_carriers.where(is_named, f"under {FEWEST_SHARED}"),
    }
    yield Heading("Hits that one variant carries")
    yield Table(
        pd.DataFrame(table)[:MOST_HITS_LISTED],
        f"Without it, the gene is not significant and loses half its evidence. drivers.tsv has all "
        f"{len(rows):,}. A variant with under {FEWEST_SHARED} carriers is named only in per_person/drivers.tsv.",
    )


def _draw(models: Models, insight: Mapping[str, Any], figure: Figure) -> None:
    has_folds, has_curves = models.n_folds > 1, models.validation_loss.size > 0
    bars, *others = figure.subplots(1, 1 + has_curves + has_folds, squeeze=False)[0]
    names = list(insight["importance"])[:ANNOTATIONS_SHOWN][::-1]
    labels = [shortened(name.removeprefix("Consequence_"), 30) for name in names]
    lengths = [insight["importance"][name] for name in names]
    bars.barh(range(len(names)), lengths, tick_label=labels, color=PALETTE[0])
    bars.set(xlabel="Change of scores when shuffled, in SDs", title="Importance")
    if has_curves:
        curves, removed = others[0], 100 * (1 - models.validation_loss)
        for fold, by_epoch in zip(models.fold, removed, strict=True):
            colour = PALETTE[fold % len(PALETTE)]
            curves.plot(np.arange(len(by_epoch)) + 1, by_epoch, color=colour, linewidth=0.7)
        best = max(np.nanmax(removed), 1e-3)
        curves.set(
            xlabel="Epoch", ylabel="Validation loss removed, %", ylim=(-0.2 * best, 1.1 * best)
        )
        curves.set_title("Training, coloured by fold")
    if has_folds:
        agreement, edges = np.array(insight["agreement"]), np.arange(models.n_folds + 1) + 0.5
        scale = {"vmin": min(agreement.min(), 0.8), "vmax": 1, "cmap": "Blues"}
        cells = others[-1].pcolormesh(edges, edges, agreement, **scale)
        others[-1].set(xlabel="Fold", ylabel="Fold", title="Correlation of variant scores")
        others[-1].locator_params(integer=True)
        figure.colorbar(cells)

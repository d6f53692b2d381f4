"""QQ and Manhattan plots of gene-level p-values."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rvflow.formats.contigs import natural_order

COLOURS = {
    "deeprvat": "#0072B2",
    "burden_skat": "#D55E00",
    "staar": "#009E73",
    "monti": "#CC79A7",
    "omnibus": "#000000",
}
LABELS = {
    "deeprvat": "DeepRVAT",
    "burden_skat": "Burden/SKAT",
    "staar": "STAAR",
    "monti": "Monti et al.",
    "omnibus": "Omnibus",
}
NAMED_GENES = 8
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def styled_figure(height: float) -> Iterator[Figure]:
    with mpl.rc_context(STYLE):
        yield Figure(figsize=(11, height), dpi=110)


def figure_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def trait_figure(tested: pd.DataFrame, genes: pd.DataFrame) -> str:
    """One trait's plots, as a data URL. `genes` lays out the genome, alike for every trait."""
    with styled_figure(3.4) as figure:
        figure.subplots_adjust(left=0.06, right=0.99, bottom=0.14, top=0.95, wspace=0.14)
        qq, manhattan = figure.subplots(1, 2, width_ratios=[1, 2.4])
        _qq(qq, tested)
        _manhattan(manhattan, tested, genes)
        return figure_url(figure)


def _qq(axes: Axes, tested: pd.DataFrame) -> None:
    for method, own in tested.groupby("method", sort=False):
        expected = -np.log10((np.arange(len(own), 0, -1) - 0.5) / len(own))
        observed = np.sort(own["neg_log10_p"])
        axes.plot(
            expected, observed, ".", color=COLOURS[method], label=LABELS[method], markersize=4
        )
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    axes.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
    axes.legend(frameon=False, loc="upper left")


def _manhattan(axes: Axes, tested: pd.DataFrame, genes: pd.DataFrame) -> None:
    spans = genes.groupby("chrom")["pos"].agg(["min", "max"]).astype(float)
    spans = spans.loc[natural_order(spans.index)]
    widths = spans["max"] - spans["min"] + 1
    gap = widths.sum() / 100
    starts = (widths + gap).cumsum() - widths - gap
    tested = tested.assign(
        x=tested["pos"].astype(float) + tested["chrom"].map(starts - spans["min"])
    )
    for contig in spans.index[1::2]:
        axes.axvspan(
            starts[contig] - gap / 2, starts[contig] + widths[contig] + gap / 2, color="#f2f2f2"
        )
    for method, own in tested.groupby("method", sort=False):
        axes.plot(own["x"], own["neg_log10_p"], ".", color=COLOURS[method], markersize=4)
        axes.axhline(
            -own["log_threshold"].iloc[0] / np.log(10),
            color=COLOURS[method],
            linewidth=0.7,
            linestyle="--",
        )
    top = tested[tested["significant"]].sort_values("log_p").drop_duplicates("gene_id")
    for gene in top.head(NAMED_GENES).itertuples():
        place = gene.x, gene.neg_log10_p
        axes.annotate(
            gene.gene_name, place, (0, 3), textcoords="offset points", ha="center", size=7
        )
    axes.set_xticks(starts + widths / 2, [name.removeprefix("chr") for name in spans.index], size=8)
    axes.set(xlabel="Chromosome", ylim=(0, None))

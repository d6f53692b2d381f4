"""QQ and Manhattan plots, for each trait and method."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv

from rvflow.formats.genomes.contigs import natural_order
from rvflow.report.elements import Plot, Run
from rvflow.report.figures import plot, shortened
from rvflow.report.gene_tests import GeneTests, Series
from rvflow.report.labels import PALETTE, SPARE_COLOURS, method_colour, method_label
from rvflow.runtime.parallel import in_parallel
from rvflow.runtime.progress import progress

LOG_10 = math.log(10)
NAMED_GENES, SERIES_NAMED = 20, 8
GREYS = ["#9aa5b1", "#cbd2d9"]
LINEAR_UP_TO = 20  # in -log10 p. Above it the axis is logarithmic, so one gene flattens no other
MOST_VECTOR_POINTS = 150
# As fractions of the Manhattan plot's sides.
LETTER_WIDTH, LINE_HEIGHT = 0.0105, 0.052


def genome_plots(run: Run, tests: GeneTests, n_workers: int = 1) -> dict[str, list[Plot]]:
    """Return, by trait, a figure for each method that tested any gene."""
    genes = run.results.drop_duplicates("gene_id").dropna(subset="pos")
    layout, plots = _layout(genes), {trait: list[Plot]() for trait in run.settings["traits"]}
    tested = run.results.dropna(subset="log_p")
    rows_of = tested.groupby(["trait", "method"]).indices
    families = sorted(rows_of, key=lambda family: rows_of[family][0])

    def drawing(trait: str, method: str) -> tuple[str, Callable[[Figure], None]]:
        results, series = tested.iloc[rows_of[trait, method]], tests.series[trait, method]
        return f"{method} {trait}", partial(_draw, trait, method, results, series, layout)

    drawn = in_parallel(lambda named: plot(*named, 3.1), starmap(drawing, families), n_workers)
    figures = progress(drawn, "figures", len(families))
    for figure, (trait, _) in zip(figures, families, strict=True):
        plots[trait].append(figure)
    return plots


def _layout(genes: pd.DataFrame) -> pd.DataFrame:
    """Return each contig's place on an axis from 0 to 1, which is alike for every trait."""
    spans = genes.groupby("chrom")["pos"].agg(["min", "max"]).astype(float)
    spans = spans.loc[natural_order(spans.index)]
    lengths = spans["max"] - spans["min"] + 1
    padded = lengths + lengths.sum() / max(150, 5 * len(spans))
    total, middles = padded.sum(), padded.cumsum() - padded / 2
    return pd.DataFrame(
        {
            "middle": middles / total,
            "width": padded / total,
            "origin": (middles - lengths / 2 - spans["min"]) / total,
            "scale": 1 / total,
            "shade": np.arange(len(spans)) % len(GREYS),
        }
    )


def _draw(
    trait: str,
    method: str,
    genes: pd.DataFrame,
    series: Sequence[Series],
    layout: pd.DataFrame,
    figure: Figure,
) -> None:
    # Fixed margins, since a layout engine would draw every point twice.
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.055, right=0.995, bottom=0.15, top=0.9, wspace=0.11)
    qq, manhattan = figure.subplots(1, 2, width_ratios=[1, 2.5])
    _qq(qq, series, method_colour(method))
    _manhattan(manhattan, genes, layout, method_colour(method))
    qq.set_title(
        f"{method_label(method)}: {shortened(trait, 70)}", loc="left", weight="bold", y=1.02
    )
    found = f"{genes['significant'].sum():,} of {len(genes):,} genes are significant"
    manhattan.set_title(found, loc="right", size=9, y=1.02)


def _scale(axes: Axes, highest: float, headroom: float) -> None:
    def squeezed(y: Any) -> Any:
        return np.minimum(y, LINEAR_UP_TO) + 6 * np.log(np.maximum(y / LINEAR_UP_TO, 1))

    def spread(y: Any) -> Any:
        return np.minimum(y, LINEAR_UP_TO) * np.exp(np.maximum(y - LINEAR_UP_TO, 0) / 6)

    top = highest * headroom
    if highest > 1.5 * LINEAR_UP_TO:
        axes.set_yscale("function", functions=(squeezed, spread))
        top = spread(squeezed(highest) * headroom)
        ticks = [0, 5, 10, 20, 50, 100, *(f * 10**n for n in range(2, 7) for f in (3, 10))]
        axes.set_yticks([tick for tick in ticks if tick < top])
        axes.axhline(LINEAR_UP_TO, color="#e4e7eb", linewidth=0.8, zorder=0)
    axes.set_ylim(0, top)


def _points(axes: Axes, x: Any, y: Any, colour: str, size: float, **style: Any) -> None:
    """Draw points. Thousands become an image, which keeps the file small and quick to show."""
    is_dense = len(x) > MOST_VECTOR_POINTS
    axes.plot(x, y, "o", color=colour, ms=size, mew=0, rasterized=is_dense, **style)


def _qq(axes: Axes, series: Sequence[Series], colour: str) -> None:
    n = max(len(test.log_p) for test in series)
    ranks = np.unique(np.geomspace(1, n, 40).round())
    low, high = (-np.log10(betaincinv(ranks, n + 1 - ranks, q)) for q in (0.975, 0.025))
    diagonal = -np.log10((ranks - 0.5) / n)
    axes.fill_between(diagonal, low, high, color="#e4e7eb", linewidth=0)
    axes.plot(diagonal[[0, -1]], diagonal[[0, -1]], color="#7b8794", linewidth=0.8)
    colours = [colour] if len(series) == 1 else [*PALETTE, *SPARE_COLOURS]
    worst_first = sorted(series, key=lambda test: -test.lambda_gc)[:SERIES_NAMED]
    for number, test in enumerate(series):
        # Far from the tail, neighbouring ranks fall on the same spot.
        shown = np.unique(np.geomspace(1, len(test.log_p), 600).round().astype(int))
        expected, observed = (shown - 0.5) / len(test.log_p), np.sort(test.log_p)[shown - 1]
        _points(axes, -np.log10(expected), -observed / LOG_10, colours[number % len(colours)], 3)
    named = [
        (line, f"{shortened(test.name) + ', ' if len(series) > 1 else ''}λ = {test.lambda_gc:.2f}")
        for line, test in zip(axes.lines[1:], series, strict=True)
        if any(test is other for other in worst_first)
    ]
    axes.legend(
        *zip(*named, strict=True),
        loc="upper left",
        fontsize=7.5,
        handletextpad=0,
        markerscale=1.5,
        borderaxespad=0,
        labelspacing=0.2,
    )
    _scale(axes, max(high[0], *(-test.log_p.min() / LOG_10 for test in series)), 1.1)
    axes.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p", xlim=(0, None))


def _manhattan(axes: Axes, genes: pd.DataFrame, layout: pd.DataFrame, colour: str) -> None:
    contigs = layout.loc[genes["chrom"]]
    x = contigs["origin"].to_numpy() + genes["pos"].to_numpy(float) * contigs["scale"].to_numpy()
    y, is_hit = -genes["log_p"].to_numpy() / LOG_10, genes["significant"].to_numpy()
    for shade, grey in enumerate(GREYS):
        is_grey = ~is_hit & (contigs["shade"].to_numpy() == shade)
        _points(
            axes, x[is_grey], y[is_grey], grey, 3 if len(x) > 1000 else 4, antialiased=len(x) < 1000
        )
    _points(axes, x[is_hit], y[is_hit], colour, 4.5)
    threshold = -genes["log_threshold"].min() / LOG_10
    axes.axhline(threshold, color=colour, linewidth=0.7, linestyle="--")
    _scale(axes, max(y.max(), threshold), 1.14)
    ticks, edge = {}, -1.0
    for contig, middle in layout["middle"].items():
        name = shortened(contig.removeprefix("chr"), 12)
        if middle - len(name) * LETTER_WIDTH / 2 > edge:
            ticks[middle], edge = name, middle + (len(name) + 0.5) * LETTER_WIDTH / 2
    axes.set_xticks(list(ticks), list(ticks.values()), size=8)
    axes.set(xlabel="Chromosome", xlim=(-0.005, 1.005))
    best_first = np.flatnonzero(is_hit)[np.argsort(-y[is_hit])]
    _name_genes(axes, x[best_first], y[best_first], genes["gene_name"].iloc[best_first])


def _name_genes(axes: Axes, x: np.ndarray, y: np.ndarray, names: pd.Series) -> None:
    """Write, in turn, each name that finds a free place above or beside its point."""
    points = (axes.transData - axes.transAxes).transform(np.column_stack([x, y]))
    taken: list[tuple[float, float, float]] = []

    def is_free(middle: float, height: float, reach: float) -> bool:
        near = np.abs(points - (middle, height)) < (reach, LINE_HEIGHT / 2)
        return (
            reach <= middle <= 1 - reach
            and not near.all(axis=1).any()
            and all(
                abs(middle - other) > reach + other_reach or abs(height - level) > LINE_HEIGHT
                for other, level, other_reach in taken
            )
        )

    for (place, height), name in zip(points, map(shortened, names), strict=True):
        reach = len(name) * LETTER_WIDTH / 2
        beside = [(place + side * (reach + 0.006), height) for side in (1, -1)]
        for spot in [(place, height + 0.7 * LINE_HEIGHT), *beside]:
            if len(taken) < NAMED_GENES and is_free(*spot, reach):
                taken.append((*spot, reach))
                style: Any = {"ha": "center", "va": "center", "size": 7.5, "style": "italic"}
                axes.text(*spot, name, transform=axes.transAxes, **style)
                break

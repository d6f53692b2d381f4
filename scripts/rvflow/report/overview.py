"""The answer that the page opens with: discoveries by trait and method, their overlap, and warnings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rvflow.formats.columns import PAIR
from rvflow.report.elements import Plot, Run
from rvflow.report.figures import plot, shortened
from rvflow.report.gene_tests import GeneTests, Series
from rvflow.report.labels import method_colour, method_label
from rvflow.runtime.errors import listing

TRAITS_DRAWN, OVERLAPS_DRAWN = 40, 10


def trait_rows(run: Run, tests: GeneTests) -> list[dict[str, Any]]:
    """Return each trait's sample size, and by method its hits, tested genes and inflation."""
    by_family = run.results.groupby(["trait", "method"])
    found, tested = by_family["significant"].sum(), by_family["log_p"].count()
    return [
        {
            "name": trait,
            **run.record["traits"][trait],
            "methods": {
                method: {"found": found[trait, method], "tested": tested[trait, method]}
                | _inflation(tests.series.get((trait, method), []))
                for method in run.settings["methods"]
            },
        }
        for trait in run.record["traits"]
    ]


def _inflation(series: Sequence[Series]) -> dict[str, Any]:
    values = sorted(of_test.lambda_gc for of_test in series)
    ends = dict.fromkeys(f"{value:.2f}" for value in values[:1] + values[-1:])
    return {"lambda_gc": "\N{EN DASH}".join(ends), "inflated": any(s.is_inflated for s in series)}


def warnings_of(run: Run, tests: GeneTests) -> Iterator[str]:
    """Yield a warning for each method that is inflated for some trait, or tested no gene for it."""
    for method in run.settings["methods"]:
        label, inflated = method_label(method), {}
        for trait in run.settings["traits"]:
            series = tests.series.get((trait, method), [])
            if values := [test.lambda_gc for test in series if test.is_inflated]:
                inflated[trait] = max(values)
        if inflated:
            worst = sorted(inflated, key=inflated.__getitem__, reverse=True)
            yield (
                f"{label} is inflated for "
                f"{listing(f'{trait!r} (lambda GC {inflated[trait]:.2f})' for trait in worst)}. "
                "Unless very many genes affect the trait, suspect relatives, ancestry or batches."
            )
    idle = run.results[run.results.groupby(["trait", "method"])["log_p"].transform("count") == 0]
    for method, rows in idle.groupby("method", sort=False):
        yield (
            f"{method_label(method)} could test no gene for {_quoted(rows['trait'].unique())}. "
            f"The commonest reason: {rows['note'].mode()[0]}."
        )


def _quoted(names: Iterable[str]) -> str:
    return listing(f"'{name}'" for name in names)


def overlaps(results: pd.DataFrame, methods: Sequence[str]) -> pd.Series:
    """Count the gene-trait pairs that exactly each combination of methods finds."""
    finders = results[results["significant"]].groupby(PAIR)["method"].agg(frozenset)
    return finders.map(lambda found_by: tuple(m for m in methods if m in found_by)).value_counts()


def discovery_plot(run: Run) -> list[Plot]:
    """Plot the hits by trait and by the methods that find them. Without hits there is no plot."""
    methods, hits = run.settings["methods"], run.results[run.results["significant"]]
    if hits.empty:
        return []
    found = pd.crosstab(hits["trait"], hits["method"])
    found = found.reindex(index=run.settings["traits"], columns=methods, fill_value=0)
    found = found.loc[found.max(axis=1).sort_values(ascending=False, kind="stable").index]
    by_finders = overlaps(hits, methods)

    def draw(figure: Figure) -> None:
        if len(methods) == 1:
            _bars(figure.subplots(), found[:TRAITS_DRAWN])
            return
        parts: Any = figure.subfigures(
            1, 2, width_ratios=[2, 1 + 0.07 * len(by_finders[:OVERLAPS_DRAWN])]
        )
        _bars(parts[0].subplots(), found[:TRAITS_DRAWN])
        bars, dots = parts[1].subplots(2, sharex=True, height_ratios=[8, len(methods)])
        _overlap(bars, dots, by_finders[:OVERLAPS_DRAWN], methods)

    cuts = [
        f"The {limit} {what} of {n:,} are drawn."
        for limit, what, n in [
            (TRAITS_DRAWN, "leading traits", len(found)),
            (OVERLAPS_DRAWN, "largest overlaps", len(by_finders)),
        ]
        if n > limit
    ]
    height = 2.6 + 0.12 * len(methods) + 0.9 * _is_crowded(found[:TRAITS_DRAWN])
    return [plot("discoveries", draw, height, " ".join(cuts))]


def _is_crowded(found: pd.DataFrame) -> bool:
    """Tell whether the traits' names would collide side by side."""
    return len(found) * max(len(shortened(name)) for name in found.index) > 70


def _bars(axes: Axes, found: pd.DataFrame) -> None:
    places, width = np.arange(len(found)), 0.8 / found.shape[1]
    for number, (method, counts) in enumerate(found.items()):
        style: Any = {"color": method_colour(method), "label": method_label(method)}
        bars = axes.bar(places - 0.4 + number * width, counts, width, align="edge", **style)
        if found.size <= 30:
            axes.bar_label(bars, size=8)
    names = [shortened(name) for name in found.index]
    slant: Any = {"rotation": 50, "ha": "right", "rotation_mode": "anchor", "size": 7}
    axes.set_xticks(places, names, **(slant if _is_crowded(found) else {}))
    axes.set(ylabel="Significant genes", xlim=(-0.6, max(len(found), 3) - 0.4))
    axes.margins(y=0.1)
    axes.locator_params("y", integer=True)
    axes.set_title("By trait", loc="left")
    axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize=8)


def _overlap(bars: Axes, dots: Axes, counts: pd.Series, methods: Sequence[str]) -> None:
    colours = [
        method_colour(finders[0]) if len(finders) == 1 else "#7b8794" for finders in counts.index
    ]
    bars.bar_label(bars.bar(range(len(counts)), counts, 0.6, color=colours), fmt="{:,.0f}", size=8)
    bars.set_title("By the methods that find them", loc="left")
    bars.margins(y=0.15)
    bars.set_axis_off()
    for place, finders in enumerate(counts.index):
        rows = [methods.index(method) for method in finders]
        dots.plot([place] * len(rows), rows, color="#7b8794", zorder=1)
        fills = [method_colour(method) if method in finders else "#e4e7eb" for method in methods]
        dots.scatter([place] * len(methods), range(len(methods)), 45, fills, zorder=2)
    dots.set_yticks(range(len(methods)), [method_label(method) for method in methods])
    dots.set(xticks=[], ylim=(len(methods) - 0.5, -0.5), frame_on=False)
    dots.tick_params(length=0)

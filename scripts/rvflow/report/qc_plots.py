"""What QC saw, before its filters."""

import pandas as pd

from rvflow.report.plots import COLOURS, figure_url, styled_figure

TITLES = {
    "variant_missingness": ("Share of calls missing", "Variants"),
    "uncovered_share": ("Share of calls not covered", "Variants"),
    "hwe_neg_log10_p": ("Hardy-Weinberg -log10 p", "Variants"),
    "sample_missingness": ("Share of calls missing", "People"),
}


def qc_figure(distributions: pd.DataFrame) -> str:
    with styled_figure(2.8) as figure:
        figure.set_layout_engine("constrained")
        for axes, (measure, (title, unit)) in zip(
            figure.subplots(1, len(TITLES)), TITLES.items(), strict=True
        ):
            own = distributions[distributions["measure"] == measure]
            places = range(len(own))
            axes.bar(places, own["count"].fillna(0), 0.95, align="edge", color=COLOURS["deeprvat"])
            axes.set_xticks(places, [f"{edge:g}" for edge in own["from"]], size=7)
            axes.set(xlabel=title, ylabel=unit, yscale="symlog")
        return figure_url(figure)

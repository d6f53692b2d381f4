"""Who and what was analysed, how far each annotation source reaches, and what QC saw."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rvflow.formats.tables.result_tables import read_table
from rvflow.report.elements import Element, Heading, Run, Section, Table
from rvflow.report.figures import plot, shortened
from rvflow.report.labels import PALETTE
from rvflow.runtime.errors import listing

PLACE = 90
MEASURES = {  # the axis, what is counted, and the factor from the table to the axis
    "variant_missingness": ("Calls missing, %", "Variants", 100),
    "uncovered_share": ("Calls not covered, %", "Variants", 100),
    "hwe_neg_log10_p": ("Hardy-Weinberg -log10 p", "Variants", 1),
    "sample_missingness": ("Calls missing, %", "People", 100),
}


def section(run: Run) -> Section:
    """Return the section on data quality, which every set has."""
    return Section("Data quality", [_chosen(run.record), *_coverage(run.record), *_qc(run)])


def _chosen(record: Mapping[str, Any]) -> Table:
    rows = [
        ("Analysed", f"{record['n_people']:,} people"),
        ("Tested variants", record["tested_variants"]),
        *(
            ("Pruned by ancestry", f"{n:,} variants, for their {reason}")
            for reason, n in record["pruned_variants"].items()
        ),
    ]
    return Table(pd.DataFrame(rows, columns=["People and variants", ""]))


def _coverage(record: Mapping[str, Any]) -> Iterator[Element]:
    rows = pd.DataFrame(record["annotation_coverage"])
    names, fractions = (
        [Path(name).name for name in rows["source"]],
        rows["matched"] / rows["eligible"],
    )

    def of(part: str, whole: str) -> pd.Series:
        return rows[part].map("{:,}".format) + " of " + rows[whole].map("{:,}".format)

    def draw(figure: Figure) -> None:
        axes, labels = figure.subplots(), [shortened(name, 40) for name in names]
        axes.barh(
            range(len(rows)), 100 * fractions.fillna(0), 0.6, tick_label=labels, color=PALETTE[0]
        )
        axes.set(xlabel="Variants with a value, %", xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))

    table = {
        "Source": names,
        "Variants with a value": of("matched", "eligible"),
        "Fraction": fractions,
        "Genes without any": of("genes_without_value", "genes"),
        "Columns": [listing(columns.split(", "), 2) for columns in rows["columns"]],
    }
    yield Heading("Annotation coverage")
    yield Table(
        pd.DataFrame(table),
        "Among the variants that a source applies to, such as missense SNVs for AlphaMissense. "
        "A variant counts once for each of its genes.",
        {"Fraction": "{:.1%}"},
    )
    yield plot("annotation coverage", draw, 0.7 + 0.24 * len(rows), width=7)


def _qc(run: Run) -> Iterator[Element]:
    if (summary := run.path("qc_summary")) is None:
        return
    rows = read_table(summary).rename(columns=str.capitalize)
    yield Heading("Quality control")
    yield Table(rows[["Filter", "Removed", "Of", "Unit"]])
    draw = partial(_distributions, read_table(Path(run.files["qc_distributions"])))
    yield plot("qc", draw, 2.6, "Before the filters. A group of under five people is not drawn.")


def _distributions(distributions: pd.DataFrame, figure: Figure) -> None:
    panels = figure.subplots(1, len(MEASURES))
    for axes, (measure, (title, unit, factor)) in zip(panels, MEASURES.items(), strict=True):
        bins = distributions[distributions["measure"] == measure]
        places, counts = range(len(bins)), bins["count"].fillna(0)
        axes.bar(places, counts, 0.95, align="edge", color=PALETTE[0])
        axes.set_xticks(places, [f"{factor * edge:g}" for edge in bins["from"]], size=8)
        axes.set(xlabel=title, ylabel=unit, yscale="symlog", ylim=(0, 2 * max(counts.max(), 1)))
        axes.yaxis.set_major_formatter("{x:,.0f}")

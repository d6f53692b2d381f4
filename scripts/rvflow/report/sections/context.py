"""The hits beside other studies, the GWAS Catalog, gene lists and other phenotype sets."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rvflow.config.settings.context import ANY_STUDY
from rvflow.formats.columns import PAIR
from rvflow.formats.tables.result_tables import read_table
from rvflow.replication.known import KNOWN, NEW, NOT_LOOKED_UP
from rvflow.report.elements import Choice, Element, Heading, Run, Section, Table, Text
from rvflow.report.figures import plot, shortened
from rvflow.report.labels import method_colour, method_label
from rvflow.runtime.files import read_json

PLACE = 50
TEXTS = ["study", "gene_list", "other_set"]
MOST_ROWS = 200
TICKS = [0, 2, 5, 10, 20, 50, 100, 300, 1000]


def section(run: Run) -> Section | None:
    """Return the comparisons that the set's `context` asks for, or None without one."""
    if (path := run.path("context_record")) is None:
        return None
    record, settings = read_json(path), run.settings["context"]

    def table(name: str) -> pd.DataFrame:
        return read_table(run.files[f"context_{name}"], TEXTS)

    elements: list[Element] = []
    methods = []
    hits = run.results.loc[run.results["significant"], PAIR].drop_duplicates()
    if settings["studies"]:
        ranks = table("replication_by_rank")
        elements += _replication(table("replication"), ranks)
        hits["Replicated in"] = _replicated_in(hits, ranks, record["traits_of_study"])
        methods.append(
            "A gene-trait pair counted as replicated if it was a discovery of "
            f"{' or '.join(settings['studies'])}."
        )
    if catalog := settings["gwas_catalog"]:
        known = table("known")
        elements += _known(known, run.results)
        hits = hits.merge(known[[*PAIR, "status"]].rename(columns={"status": "GWAS Catalog"}))
        methods.append(
            "A hit counted as known if the NHGRI-EBI GWAS Catalog had an association of the trait "
            f"at p ≤ {catalog['max_p']:g} that it mapped to the gene, or that was reported for it."
        )
    if settings["gene_lists"]:
        elements += _gene_lists(table("gene_lists"))
        methods.append(
            f"Enrichment of the discovered genes in {' and '.join(settings['gene_lists'])} was "
            "tested among all tested genes, by Fisher's one-sided exact test."
        )
    for other in settings["compare_with"]:
        elements += _other_set(run.name, other, table("other_sets").query("other_set == @other"))
    columns = hits if hits.shape[1] > len(PAIR) else None
    return Section("Context", elements, record["warnings"], methods, hit_columns=columns)


def _replicated_in(
    hits: pd.DataFrame, ranks: pd.DataFrame, traits_of_study: Mapping[str, list[str]]
) -> list[str]:
    found = ranks[(ranks["study"] != ANY_STUDY) & ranks["replicated"]]
    studies = found.drop_duplicates(["study", *PAIR]).groupby(PAIR)["study"].agg(", ".join)
    covered = set().union(*traits_of_study.values())
    return [
        studies.get((trait, gene), "none" if trait in covered else NOT_LOOKED_UP)
        for trait, gene in hits[PAIR].itertuples(index=False)
    ]


def _shown(rows: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    return rows.assign(method=rows["method"].map(method_label))[list(names)].rename(columns=names)


def _replication(counts: pd.DataFrame, ranks: pd.DataFrame) -> Iterator[Element]:
    names = {
        "study": "Study",
        "method": "Method",
        "n_traits": "Shared traits",
        "n_in_study": "Its discoveries",
        "n_discoveries": "Ours",
        "n_replicated": "Replicated",
    }
    yield Heading("Replication")
    yield Table(_shown(counts, names))
    caption = "All traits' genes, ranked by p-value. A dot marks each method's last discovery."
    yield Choice(
        {
            study: [plot(f"replication {study}", partial(_draw_ranks, of_study), 3.4, caption, 6.5)]
            for study, of_study in ranks.groupby("study", sort=False)
        }
    )


def _draw_ranks(ranks: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    for method, of_method in ranks.groupby("method", sort=False):
        colour, last = method_colour(method), of_method[of_method["significant"]].tail(1)
        axes.plot(
            of_method["rank"], of_method["n_replicated"], color=colour, label=method_label(method)
        )
        axes.scatter(last["rank"], last["n_replicated"], color=colour)
    axes.set(xlabel="Rank", ylabel="Replicated gene-trait pairs", xlim=0, ylim=0)
    axes.legend(loc="lower right")


def _known(known: pd.DataFrame, results: pd.DataFrame) -> Iterator[Element]:
    yield Heading("Known and new")
    marked = results[results["significant"]].merge(known[[*PAIR, "status"]])
    rows = {method_label(method): pairs for method, pairs in marked.groupby("method", sort=False)}
    statuses = [KNOWN, NEW] + [NOT_LOOKED_UP] * bool((known["status"] == NOT_LOOKED_UP).any())
    counts = [
        {"Method": name, **{s.capitalize(): int((pairs["status"] == s).sum()) for s in statuses}}
        for name, pairs in (rows | {"Any method": known}).items()
    ]
    caption = "Known: the GWAS Catalog ties an association of the trait to the gene."
    yield Table(pd.DataFrame(counts), caption)


def _gene_lists(tests: pd.DataFrame) -> Iterator[Element]:
    names = {
        "gene_list": "List",
        "method": "Method",
        "n_tested": "Genes tested",
        "n_listed": "Listed",
        "n_hits": "Discovered",
        "n_listed_hits": "Both",
        "odds_ratio": "Odds ratio",
        "p": "p",
    }
    yield Heading("Gene lists")
    yield Table(_shown(tests, names), "Fisher's one-sided test, which ignores the genes' sizes.")


def _other_set(name: str, other: str, rows: pd.DataFrame) -> Iterator[Element]:
    yield Heading(f"Beside the set {other}")
    if rows.empty:
        yield Text("Neither set has a discovery among the traits and methods that they share.")
        return
    here, there = rows["significant"], rows["other_significant"]
    places = {"In both": here & there, f"Only in {name}": ~there, f"Only in {other}": ~here}
    counts = pd.DataFrame(places).groupby(rows["method"].map(method_label), sort=False).sum()
    yield Table(counts.rename_axis("Method").reset_index())
    caption = "The discoveries of either set. A gene that one set could not test lies on its axis."
    yield plot(
        f"beside {other}",
        partial(_draw_sets, shortened(name), shortened(other), rows),
        4.2,
        caption,
        5.2,
    )
    names: dict[str, Any] = {"trait": "Trait", "gene_name": "Gene", "method": "Method"}
    names |= {"neg_log10_p": f"-log10 p, {name}", "other_neg_log10_p": f"-log10 p, {other}"}
    caption = f"At most {MOST_ROWS} are shown. context/other_sets.tsv has all."
    best_first = rows[["neg_log10_p", "other_neg_log10_p"]].max(axis=1).sort_values(ascending=False)
    yield Choice(
        {
            label: [Table(_shown(rows.loc[best_first[is_shown].index[:MOST_ROWS]], names), caption)]
            for label, is_shown in list(places.items())[1:]
            if is_shown.any()
        }
    )


def _draw_sets(name: str, other: str, rows: pd.DataFrame, figure: Figure) -> None:
    axes = figure.subplots()
    rows = rows.fillna({"neg_log10_p": 0, "other_neg_log10_p": 0})
    for method, of_method in rows.groupby("method", sort=False):
        style: Any = {
            "color": method_colour(method),
            "label": method_label(method),
            "clip_on": False,
        }
        axes.scatter(of_method["neg_log10_p"], of_method["other_neg_log10_p"], 12, **style)
    limits = 0, 1.2 * rows[["neg_log10_p", "other_neg_log10_p"]].to_numpy().max()
    axes.plot(limits, limits, color="grey", linewidth=0.7)
    axes.set_xscale("symlog", linthresh=10)
    axes.set_yscale("symlog", linthresh=10)
    axes.set(xlabel=f"-log10 p in {name}", ylabel=f"-log10 p in {other}", xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([tick for tick in TICKS if tick <= limits[1]])
        axis.set_major_formatter("{x:g}")
    figure.legend(loc="outside upper center", ncols=3)

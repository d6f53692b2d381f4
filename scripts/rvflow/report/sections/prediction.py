"""How much the discovered genes add to the prediction of held-out people's traits."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from rvflow.formats.tables.result_tables import read_table
from rvflow.predict.gene_scores import BASELINE, DEEPRVAT
from rvflow.report.elements import Choice, Element, Heading, Run, Section, Table, Text
from rvflow.report.figures import plot
from rvflow.report.labels import PALETTE
from rvflow.runtime.files import read_json

PLACE = 60
NAMES = {BASELINE: "Baseline", DEEPRVAT: "DeepRVAT"}
FIXED_COLOURS = {BASELINE: "#000000", DEEPRVAT: PALETTE[0]}
BURDEN_COLOURS = [*PALETTE[1:6], "#882255", "#999933", "#888888", "#332288"]
MOST_TRAITS_DRAWN = 50


def section(run: Run) -> Section | None:
    """Return the section on prediction, or None if the set predicts nothing."""
    if (path := run.path("prediction_record")) is None:
        return None
    record, settings = read_json(path), run.settings["prediction"]
    summary, metrics, outliers, enrichment = (
        read_table(run.files[f"prediction_{name}"], ["model"])
        for name in ("summary", "metrics", "outliers", "enrichment")
    )
    extreme_percent = f"{100 * settings['extreme_share']:g}%"
    targets = {
        "value": "Trait value, R²",
        "extremes": f"Top and bottom {extreme_percent}, AUPRC",
        "top": f"Top {extreme_percent}, AUPRC",
        "bottom": f"Bottom {extreme_percent}, AUPRC",
        "cases": "Binary trait, AUPRC",
    }
    burdens = [model for model in record["models"] if model not in FIXED_COLOURS]
    colours = FIXED_COLOURS | {
        model: BURDEN_COLOURS[n % len(BURDEN_COLOURS)] for n, model in enumerate(burdens)
    }
    given = {"pretrained": "the pretrained model", "seed_genes": "the list of seed genes"}
    unchecked = [words for key, words in given.items() if run.settings[key]]
    elements: list[Element] = [
        Text(
            f"Models were fitted on {record['n_training']:,} people and tested on "
            f"{record['n_test']:,} others, whom this set's discovery and training never saw. "
            + "".join(f"The gains are too high if {words} came from them. " for words in unchecked)
            + "The baseline has the covariates and any polygenic score. DeepRVAT adds its scores of the "
            "genes that it found, and each burden takes the genes that burden/SKAT found."
        )
    ]
    if len(metrics):
        means = summary[~summary["target"].isin(["top", "bottom"])]
        if len(record["models"]) > 1:
            draw = partial(_draw_changes, means, targets, colours)
            caption = "Relative change of the mean over traits, with its 95% bootstrap interval."
            elements.append(plot("prediction", draw, 1.2 + 0.25 * len(colours), caption))
        elements += [_by_target(means, targets), Heading("By trait")]
        options: dict[str, list[Element]] = {}
        for number, (trait, of_trait) in enumerate(metrics.groupby("trait", sort=False)):
            options[trait] = [_by_target(of_trait, targets)]
            ranks, cutoffs = (table[table["trait"] == trait] for table in (outliers, enrichment))
            if len(cutoffs) and number < MOST_TRAITS_DRAWN:
                caption = (
                    f"Left: people in the trait's top or bottom {extreme_percent}, among those whose "
                    f"prediction moves most from the baseline. Right: how often the {extreme_percent} most "
                    "extreme predictions fall on people beyond a z-score, relative to beyond 0."
                )
                draw = partial(_draw_extremes, ranks, cutoffs, colours)
                options[trait].insert(0, plot(f"prediction {trait}", draw, 3.2, caption))
        elements.append(Choice(options))
    if path := run.path("prediction_matching"):
        elements += [Heading("Polygenic scores"), _matching(read_table(path, ["file"]))]
    methods = [_methods(record, settings, extreme_percent, burdens)]
    return Section("Prediction", elements, record["warnings"], methods)


def _methods(
    record: Mapping[str, Any],
    settings: Mapping[str, Any],
    extreme_percent: str,
    burdens: Sequence[str],
) -> str:
    scores = settings["polygenic_scores"]
    has_scores = scores["columns"] or scores["scoring_files"]
    added = ["the DeepRVAT scores of its discoveries"] * (DEEPRVAT in record["models"])
    added += [f"a burden of burden/SKAT's discoveries ({', '.join(burdens)})"] * bool(burdens)
    return (
        f"To assess prediction as in Clarke et al. 2024, {record['n_test']:,} people were held out of "
        "discovery, training and fitting. Each trait was regressed on the covariates"
        f"{' and, where given, a polygenic score' if has_scores else ''}"
        f"{', alone and with ' if added else ''}{' or '.join(added)}. Linear models of a trait were "
        f"judged by R², and logistic models of its top and bottom {extreme_percent} or of case status by the "
        f"area under the precision-recall curve, with {settings['bootstraps']:,} bootstrap "
        "resamples of the held-out people."
    )


def _by_target(rows: pd.DataFrame, targets: Mapping[str, str]) -> Choice:
    def interval(of_target: pd.DataFrame, name: str) -> list[str]:
        return [
            f"{value:+.1%}" * pd.notna(value) + f" ({low:+.1%} to {high:+.1%})" * pd.notna(low)
            for value, low, high in of_target[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        ]

    options, formats = {}, {"R²": "{:.3f}", "AUPRC": "{:.3f}"}
    for target, of_target in rows.groupby("target", sort=False):
        table = {"Model": of_target["model"].replace(NAMES)}
        if "n_genes" in of_target:
            table["Genes"] = of_target["n_genes"]
        table["R²" if target == "value" else "AUPRC"] = of_target["value"]
        table["Change from the baseline"] = interval(of_target, "change")
        if (of_target["model"] == DEEPRVAT).any():
            table["DeepRVAT's gain over it"] = interval(of_target, "deeprvat_gain")
        first = of_target.iloc[0]
        if "n_traits" in of_target:
            caption = f"The mean over {first['n_traits']:,} of the traits."
        else:
            cases = f", {first['n_cases']:,.0f} of them cases" * pd.notna(first["n_cases"])
            caption = f"{first['n_test']:,} test people{cases}."
        options[targets[target]] = [Table(pd.DataFrame(table), caption, formats)]
    return Choice(options)


def _matching(counts: pd.DataFrame) -> Table:
    fates = counts.drop(columns=["trait", "file", "n_rows"])
    shown = [name for name in fates if name == "matched" or fates[name].any()]
    table = counts[["trait", "file", "n_rows", *shown]]
    names = {name: name.removeprefix("n_").replace("_", " ").capitalize() for name in table}
    return Table(table.rename(columns=names), "What became of each scoring file's rows.")


def _draw_changes(
    means: pd.DataFrame, targets: Mapping[str, str], colours: Mapping[str, str], figure: Figure
) -> None:
    groups = means[means["model"] != BASELINE].groupby("target", sort=False)
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (target, of_target) in zip(panels, groups, strict=True):
        places, colour = range(len(of_target)), of_target["model"].map(colours)
        axes.axvline(0, color="grey", linewidth=0.7)
        axes.hlines(places, of_target["change_low"], of_target["change_high"], colors=colour)
        axes.scatter(of_target["change"], places, color=colour)
        axes.set_yticks(places, of_target["model"].replace(NAMES))
        axes.set(
            title=targets[target], xlabel="Change from the baseline", ylim=(len(of_target), -1)
        )
        axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")


def _draw_extremes(
    outliers: pd.DataFrame, enrichment: pd.DataFrame, colours: Mapping[str, str], figure: Figure
) -> None:
    def style(model: str) -> dict[str, Any]:
        is_main = model in FIXED_COLOURS
        return {"color": colours[model], "linewidth": 1 + is_main, "zorder": 2 + is_main}

    left, *tails = figure.subplots(1, 3)
    for model, of_model in outliers.groupby("model", sort=False):
        left.plot(of_model["rank"], of_model["n_outliers"], **style(model))
    chance = outliers.drop_duplicates("rank")
    left.plot(chance["rank"], chance["n_by_chance"], ":", color="grey", label="By chance")
    left.set(xlabel="Rank of disagreement with the baseline", ylabel="Outliers")
    left.legend(loc="upper left")
    for axes, (tail, rows) in zip(tails, enrichment.groupby("tail", sort=False), strict=False):
        for model, of_model in rows.groupby("model", sort=False):
            axes.plot(
                of_model["z"], of_model["enrichment"], label=NAMES.get(model, model), **style(model)
            )
        side = "above" if tail == "top" else "below"
        axes.set(xlabel=f"Trait, in SDs {side} its mean", ylabel="Enrichment")
    figure.legend(*tails[0].get_legend_handles_labels(), loc="outside right center")

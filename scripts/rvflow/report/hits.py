"""The data behind the table of hits and each hit's view. It holds only what can be shared."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.association.disclosure import FEWEST_SHARED
from rvflow.association.results import KEY
from rvflow.formats.columns import PAIR, PROTEIN_POSITION, VARIANT_KEY
from rvflow.formats.tables.result_tables import read_table
from rvflow.report.elements import Run
from rvflow.report.labels import method_colour, method_label
from rvflow.report.render import packed
from rvflow.store.frames import load_frame

MOST_HITS = 10_000
MOST_BYTES_OF_VIEWS = 9_000_000
ONE_VARIANT, FEW_CARRIERS, NOT_INDEPENDENT = (
    "one variant",
    f"under {FEWEST_SHARED} carriers",
    "not independent",
)
OVERLAPS = "shares variants"
FLAGS = {
    OVERLAPS: "Its best variant lies in another hit of this trait too, which hit_overlaps.tsv names.",
    ONE_VARIANT: "Without one of its variants, the learned score is not significant and loses half its evidence.",
    FEW_CARRIERS: "Every test that finds it rests on so few people.",
    NOT_INDEPENDENT: "It is not significant once the chosen other variants are among the covariates.",
}


class Hits:
    """Gene-trait pairs that any method finds, best first."""

    def __init__(self, run: Run, tests: pd.DataFrame) -> None:
        self._run, results = run, run.results
        found = results[results["significant"]].sort_values("log_p", kind="stable")
        self.pairs = found.drop_duplicates(PAIR)[[*PAIR, "gene_name", "chrom", "pos"]]
        self._results, self._tests = results.merge(self.pairs[PAIR]), tests
        conditional, drivers = run.path("conditional"), run.path("drivers")
        self._conditional = read_table(conditional, ["variants"]) if conditional else None
        self.flagged = {FEW_CARRIERS: _on_few_carriers(tests.merge(found[KEY]))}
        if overlaps := run.path("overlaps"):
            table = read_table(overlaps)
            self.flagged[OVERLAPS] = _pairs(table[table["best_is_shared"].astype(bool)])
        if drivers:
            table = read_table(drivers)
            self.flagged[ONE_VARIANT] = _pairs(table[table["carries_the_hit"].astype(bool)])
        if (after := self._conditional) is not None:
            remain = after["significant_conditional"].astype("boolean").fillna(True)
            self.flagged[NOT_INDEPENDENT] = _pairs(after) - _pairs(after[remain])

    def warnings(self) -> list[str]:
        """Return a warning if any hit rests on very few carriers."""
        n = len(self.flagged[FEW_CARRIERS])
        said = f"Discoveries that rest on under {FEWEST_SHARED} carriers: {n:,}. Check their calls."
        return [said] if n else []

    def for_page(self, further: Sequence[pd.DataFrame]) -> dict[str, Any]:
        """Return the data that the page's scripts read, as plain lists by column.

        `further` are the columns that sections add to the table of hits.
        """
        run, shown = self._run, self.pairs[:MOST_HITS]
        methods, index = run.settings["methods"], pd.MultiIndex.from_frame(shown[PAIR])
        rows = self._results.set_index(PAIR)
        by_method = {method: rows[rows["method"] == method].reindex(index) for method in methods}
        return {
            "fewest": FEWEST_SHARED,
            "flags": FLAGS,
            "traits": [[name, _unit(run, trait)] for name, trait in run.record["traits"].items()],
            "methods": [
                {
                    "label": method_label(method),
                    "colour": method_colour(method),
                    "score": _plain(_score(by_method[method]["log_p"]).round(3)),
                    "found": _plain(by_method[method]["significant"].astype(int)),
                }
                for method in methods
            ],
            "hits": {name: _plain(values) for name, values in shown.items()}
            | {
                "flags": [
                    [f for f, pairs in self.flagged.items() if pair in pairs] for pair in index
                ],
                "view": pd.factorize(shown["gene_id"])[0].tolist(),
            },
            "further": [
                {"name": name, "values": values.astype("str").fillna("").tolist()}
                for table in further
                for name, values in table.set_index(PAIR).reindex(index).items()
            ],
            "views": self._views(shown),
        }

    def _views(self, shown: pd.DataFrame) -> list[str]:
        """Return each gene's view, packed, so that the browser unpacks only what is opened.

        Where the views would make the page too large, the weakest genes go without their variants.
        """
        groups = read_table(Path(self._run.files["carriers"]), ["group"])
        parts = {
            "methods": _ByPair(self._method_rows()),
            "tests": _ByPair(self._test_rows()),
            "groups": _ByPair(groups.drop(columns="gene_name")),
            "variants": _ByPair(self._variant_rows()),
        }
        views = [
            [[trait, {name: part[trait, gene] for name, part in parts.items()}] for trait in traits]
            for gene, traits in shown.groupby("gene_id", sort=False)["trait"]
        ]
        texts = [
            _packed([[t, tables | {"variants": None}] for t, tables in view]) for view in views
        ]
        room = MOST_BYTES_OF_VIEWS - sum(map(len, texts))
        for number, view in enumerate(views):
            whole = _packed(view)
            if (room := room - len(whole) + len(texts[number])) < 0:
                break
            texts[number] = whole
        return texts

    def _method_rows(self) -> pd.DataFrame:
        rows = self._results
        rows = rows[[*KEY, "significant", "note"]].assign(
            score=_score(rows["log_p"]), adjusted=_score(rows["log_p_adjusted"])
        )
        if self._conditional is not None:
            names = {
                "neg_log10_p_conditional": "conditional_score",
                "significant_conditional": "conditional_significant",
                "variants": "given",
                "note": "conditional_note",
            }
            after = self._conditional[[*KEY, *names]].rename(columns=names)
            rows = rows.merge(after.assign(given=after["given"].replace("NA", "")), how="left")
        return rows.assign(method=rows["method"].map(method_label))

    def _test_rows(self) -> pd.DataFrame:
        """Return the hits' tests. One of few carriers shows only its p-value."""
        tests = self._tests.sort_values("log_p", kind="stable")
        enough = tests["n_carriers"] >= FEWEST_SHARED
        return tests[[*KEY, "mask", "test"]].assign(
            method=tests["method"].map(method_label),
            score=_score(tests["log_p"]),
            **{
                name: tests[name].astype("Int64").where(enough)
                for name in ("n_variants", "n_carriers")
            },
            **{name: tests[name].where(enough) for name in ("beta", "se")},
        )

    def _variant_rows(self) -> pd.DataFrame:
        files, site = self._run.files, ["gene_id", *VARIANT_KEY]
        rows = read_table(Path(files["variants"]), ["consequence"])
        rows = rows.astype({"pos": int}).merge(
            load_frame(Path(files["hit_scores"]), "variant scores"), how="left", on=site
        )
        kept = [*PAIR, "pos", "ref", "alt", "consequence", "n_carriers", "beta", "se"]
        return rows[kept].assign(
            residue=rows[PROTEIN_POSITION].astype(float).round().astype("Int64"),
            impairment=rows["score"].round(2),
            score=rows["neg_log10_p"].astype(float).round(2),
        )


class _ByPair:
    """A table's rows for one trait and gene, as lists by column."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._rows = table.groupby(PAIR).indices
        self._columns = {
            name: np.array(_plain(_rounded(name, values)), object)
            for name, values in table.drop(columns=PAIR).items()
        }

    def __getitem__(self, pair: tuple[str, str]) -> dict[str, list[Any]]:
        rows = self._rows.get(pair, [])
        return {name: values[rows].tolist() for name, values in self._columns.items()}


def _rounded(name: str, values: pd.Series) -> pd.Series:
    if not pd.api.types.is_float_dtype(values):
        return values
    if name.endswith(("score", "adjusted")):
        return values.round(3)
    return values.map(lambda value: float(f"{value:.3g}"))


def _on_few_carriers(tests: pd.DataFrame) -> set[tuple[str, str]]:
    """Return the pairs that only tests of few carriers find. A count of 0 means unknown."""
    best = tests.sort_values("log_p").drop_duplicates(KEY)
    few = best["n_carriers"].between(1, FEWEST_SHARED - 1)
    return _pairs(best[few]) - _pairs(best[~few])


def _unit(run: Run, trait: dict[str, Any]) -> str:
    if trait["n_cases"] is not None:
        return "log odds"
    return "SDs" if run.settings["rank_normalize"] else "the trait's units"


def _pairs(rows: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(rows["trait"], rows["gene_id"], strict=True))


def _score(log_p: pd.Series) -> pd.Series:
    """Return -log10 p, which the page holds because p itself may round to 0."""
    return log_p.abs() / math.log(10)


def _plain(values: pd.Series) -> list[Any]:
    unknown = values.isna() | values.isin([math.inf, -math.inf])
    return values.astype(object).mask(unknown, None).tolist()


def _packed(content: Any) -> str:
    return packed(json.dumps(content, separators=(",", ":"), allow_nan=False))

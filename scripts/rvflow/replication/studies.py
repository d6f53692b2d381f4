"""Another study's gene-level results, such as Genebass's."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.p_values import NEG_LOG10_P, P, log_p_values
from rvflow.formats.tables.reader import Table, as_text, words
from rvflow.replication.gene_lists import GENE_IDS, GENE_NAMES
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.left_out import leave_out

TRAITS = ["trait", "phenotype", "phenocode", "description"]
GENEBASS_P = ["P\u2011Value SKATO", "P-Value SKATO"]  # its browser writes a non-breaking hyphen
LIKE_P = re.compile(r"^p[ _(]|[ _]p$|p.?val|log10", re.IGNORECASE)
LARGEST_P_OF_A_HIT = 0.05
MOST_HITS_OF_A_TRAIT = 10_000  # half of all genes


class StudyTable:
    """One file of a study's results. Opening it finds the columns of genes, traits and p-values."""

    def __init__(
        self,
        path: Path,
        has_one_trait: bool,
        max_p: float | None,
        p_column: str | None,
        trait_column: str | None,
        gene_column: str | None,
    ) -> None:
        gene_columns = [gene_column] if gene_column else [*GENE_IDS, *GENE_NAMES]
        self._table, self._max_p = Table(path, gene_columns), max_p
        self._genes = self._columns("gene_column", gene_columns, True)
        traits = [trait_column] if trait_column else TRAITS
        self._traits = [] if has_one_trait else self._columns("trait_column", traits, True)
        p_columns = [p_column] if p_column else [*NEG_LOG10_P, *P, *GENEBASS_P]
        self._p = self._columns("p_column", p_columns, bool(max_p or p_column))[:1]
        if not self._p and (like_p := list(filter(LIKE_P.search, self._table.columns))):
            raise InputError(
                f"{path} seems to have p-values in {listing(like_p)}, yet every row would count as "
                "a discovery. Set `p_column`, and `max_p` if it lists more than its discoveries."
            )

    def _columns(self, key: str, names: Sequence[str], needed: bool) -> list[str]:
        table = self._table
        found = list(dict.fromkeys(filter(None, map(table.find, names))))
        if needed and not found:
            raise InputError(
                f"{table.path} has no column {listing(names, 4)}. Set `{key}`. "
                f"{suggestion(names[0], table.columns)}"
            )
        return found

    def hits(self, names: Mapping[str, Sequence[str]], notes: list[str]) -> dict[str, pd.DataFrame]:
        """Return the discoveries for each trait that the table has under one of its `names`.

        Each has a row for each discovery, with the table's columns that name the gene. A discovery
        or a name that matches nothing may be misspelt, so it is added to `notes`.
        """
        table, mask = self._table, self._table.find("annotation")
        coding = table.find("phenocode") and table.find("coding")
        raw = table.read([*self._genes, *self._traits, *self._p, *filter(None, [mask, coding])])
        # Genebass tests synonymous variants as a control.
        is_hit = words(raw[mask]) != "synonymous" if mask else pd.Series(True, raw.index)
        leave_out(
            table.path, "line", (~is_hit).sum(), "they test synonymous variants, as a control"
        )
        for column in self._p:
            log_p = log_p_values(table, raw[column], self._max_p)
            if self._max_p is None:
                why = "is no discovery's p-value. Give the study's threshold as `max_p`."
                table.reject(raw[column], log_p > np.log(LARGEST_P_OF_A_HIT), why)
            else:
                leave_out(table.path, "line", log_p.isna().sum(), "they have no p-value")
                is_hit &= log_p <= np.log(self._max_p)
        labels = [as_text(raw[column]).fillna("").str.lower() for column in self._traits]
        found, is_left = {}, is_hit
        for trait, synonyms in names.items():
            wanted = [name.strip().lower() for name in synonyms]
            rows = np.any([label.isin(wanted) for label in labels], axis=0) if labels else np.True_
            if not rows.any():
                continue
            is_left = is_left & ~rows
            # Genebass has all self-reported illnesses, for one, under a single phenocode.
            if coding and labels and raw.loc[rows, coding].nunique() > len(wanted):
                raise InputError(
                    f"{table.path} has several phenotypes under {listing(synonyms)}, with the codings "
                    f"{listing(raw.loc[rows, coding].unique(), 3)}. Keep only the rows of '{trait}', "
                    "or name it by `trait_column: coding_description`."
                )
            found[trait] = raw.loc[is_hit & rows, self._genes].apply(as_text).astype("str")
            if not self._p and len(found[trait].drop_duplicates()) > MOST_HITS_OF_A_TRAIT:
                raise InputError(
                    f"{table.path} lists over {MOST_HITS_OF_A_TRAIT:,} genes for '{trait}'. Keep only "
                    "its discoveries, or set `p_column` and `max_p`."
                )
        if not found:
            examples = listing(raw[self._traits[0]].unique(), 3) or "no rows"
            raise InputError(
                f"{table.path} has none of the traits {listing(names)}, but {examples}. Give their "
                "names or codes in the study under `traits`."
            )
        if labels:
            used = set().union(*(label.unique() for label in labels))
            lacking = [n for trait in found for n in names[trait] if n.strip().lower() not in used]
            if lacking:
                notes.append(
                    f"{table.path.name} has no row for {listing(lacking)}. Check `traits`."
                )
            leave_out(table.path, "line", is_left.sum(), "they are of traits that the set lacks")
            if is_left.any():
                notes.append(self._describe_others(raw.loc[is_left, self._traits], names))
        return found

    def _describe_others(self, rows: pd.DataFrame, names: Mapping[str, Sequence[str]]) -> str:
        """Name the study's unmatched traits. Of what may be thousands, those like ours lead."""
        rows = rows.apply(as_text).fillna("")
        why = "names no trait. Give one in every row, without merged cells."
        self._table.reject(rows.iloc[:, 0], (rows == "").all(axis=1), why)
        ours = {name.strip().lower(): name for synonyms in names.values() for name in synonyms}
        unit, others = self._table.row_word, []
        for line, *labels in rows.drop_duplicates().itertuples():
            guesses = [
                (difflib.SequenceMatcher(None, label.lower(), near).ratio(), label, ours[near])
                for label in labels
                for near in difflib.get_close_matches(label.lower(), ours, n=1)
            ]
            likeness, label, name = max(guesses, default=(0, next(filter(None, labels)), ""))
            guess = f", perhaps '{name}'" * bool(name)
            others.append((-likeness, line, f"'{label}' ({unit} {line}{guess})"))
        return (
            f"{self._table.path.name} has traits that this set lacks, which leaves out {len(rows):,} of "
            f"its discoveries: {listing(text for *_, text in sorted(others))}. If one is misspelt, "
            "correct it, or list it under `traits`."
        )

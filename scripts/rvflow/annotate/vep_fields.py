"""Turns VEP's records of a variant and transcript into annotations of a variant and gene."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.condel import Condel
from rvflow.annotate.lookup import OURS
from rvflow.annotate.score_files import ScoreFile, extract
from rvflow.annotate.user_tables import check_names_are_new
from rvflow.formats.columns import (
    ALPHAMISSENSE,
    BUILT_IN,
    CADD,
    CONDEL,
    CONSEQUENCES,
    EXTERNAL_MAF,
    MISSENSE,
    POLYPHEN,
    PRIMATEAI,
    PROTEIN_POSITION,
    SIFT,
    SPLICEAI,
    TERMS,
    consequence,
)
from rvflow.formats.genomes.gene_ids import unversioned
from rvflow.runtime.errors import InputError, listing, suggestion

DEFAULT_GNOMAD_FIELD, OLDER_GNOMAD_FIELD = "gnomADe_AF", "gnomAD_AF"
PLAIN_FIELDS = {
    SIFT: "SIFT",
    POLYPHEN: "PolyPhen",
    CONDEL: "Condel",
    CADD[0]: "CADD_RAW",
    CADD[1]: "CADD_PHRED",
    PRIMATEAI: "PrimateAI",
    ALPHAMISSENSE: "am_pathogenicity",
}
SPLICEAI_FIELD = "SpliceAI_pred"  # one field in a table, and nine in a VCF
SPLICEAI_PARTS = [
    f"{SPLICEAI_FIELD}_{part}" for part in ("SYMBOL", "DS_AG", "DS_AL", "DS_DG", "DS_DL")
]
REQUIRED = ["Allele", "Gene", "Feature", "Consequence", "Protein_position"]
FOR_CHOICE = ["BIOTYPE", "MANE_SELECT", "MANE_PLUS_CLINICAL", "CANONICAL", "APPRIS", "TSL", "CCDS"]
IS_CHOSEN = "__chosen_transcript"
LEAST_AGREEMENT, FEWEST_TO_JUDGE = 0.8, 20


class VepFields:
    """The annotations that VEP's `available` fields can give.

    `columns` maps further annotations to their fields, and `condel` is a folder of Condel's tables.
    The attribute `columns` lists all the annotations, and `needed` the fields to read.
    """

    def __init__(
        self,
        origin: object,
        available: Collection[str],
        condel: Path | None,
        gnomad_field: str | None,
        columns: Mapping[str, str],
    ) -> None:
        asked = [*REQUIRED, *columns.values(), *(["SIFT", "PolyPhen"] if condel else [])]
        if gnomad_field not in (None, DEFAULT_GNOMAD_FIELD):
            asked.append(str(gnomad_field))
        if absent := [field for field in asked if field not in available]:
            raise InputError(
                f"{origin} has no field '{absent[0]}'. {suggestion(absent[0], available)}"
            )
        check_names_are_new("VEP's `columns`", list(columns), BUILT_IN)
        if gnomad_field == DEFAULT_GNOMAD_FIELD and EXTERNAL_MAF not in columns:
            gnomad_field = _default_frequency(origin, available)
        plain = PLAIN_FIELDS | {EXTERNAL_MAF: str(gnomad_field)} | dict(columns)
        self._plain = {name: field for name, field in plain.items() if field in available}
        self._origin, self._condel = origin, Condel(condel) if condel else None
        splicing = [] if SPLICEAI in self._plain else _spliceai_fields(origin, available)
        derived = [CONDEL] * bool(condel) + [SPLICEAI] * bool(splicing)
        self.columns = list(dict.fromkeys([*CONSEQUENCES, *self._plain, *derived]))
        optional = [field for field in [*FOR_CHOICE, "SYMBOL"] if field in available]
        self.needed = list(dict.fromkeys([*REQUIRED, *self._plain.values(), *splicing, *optional]))

    def values(self, file: ScoreFile, records: pd.DataFrame) -> pd.DataFrame:
        """Return the annotations of the records of their row's gene, with ranks for `choose`."""
        records = records[
            (unversioned(records["Gene"]) == unversioned(records[OURS + "gene_id"])).to_numpy()
        ]
        terms = "&" + records["Consequence"].str.replace(",", "&", regex=False) + "&"
        values = {
            consequence(term): terms.str.contains(f"&{term}&", regex=False).to_numpy()
            for term in TERMS
        }
        first = extract(records["Protein_position"], r"^[?-]*(?P<number>\d+)")["number"]
        values[PROTEIN_POSITION] = file.numbers(first, records)
        values |= {
            name: _largest(file, records, records[field]) for name, field in self._plain.items()
        }
        if POLYPHEN in values:  # VEP prints an unknown one with a score of 0
            is_unknown = records[self._plain[POLYPHEN]].str.startswith("unknown")
            values[POLYPHEN] = np.where(is_unknown, np.nan, values[POLYPHEN])
        if PRIMATEAI in values:  # the plugin repeats one gene's score for all
            values[PRIMATEAI] = np.where(values[MISSENSE], values[PRIMATEAI], np.nan)
        if EXTERNAL_MAF in values:
            values[EXTERNAL_MAF] = np.minimum(values[EXTERNAL_MAF], 1 - values[EXTERNAL_MAF])
        if self._condel:
            values[CONDEL] = self._condel.scores(values[SIFT], values[POLYPHEN])
        if SPLICEAI in self.columns and SPLICEAI not in values:
            values[SPLICEAI] = _spliceai(file, records)
        return pd.DataFrame(values | _ranks(records, values), records.index).astype(np.float32)

    def choose(self, values: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the `values` of each row's best transcript, which is the gene model's if VEP has it.

        Refuse VEP's output if it and the `rows` disagree on which variants are missense.
        """
        ranks = [name for name in values if name.startswith("__")]
        values = values.sort_values(ranks, ascending=False, kind="stable")
        values = values[~values.index.duplicated()]
        on_chosen = values[values[IS_CHOSEN] > 0]
        ours, theirs = rows.loc[on_chosen.index, MISSENSE] > 0, on_chosen[MISSENSE] > 0
        both, either = (ours & theirs).sum(), (ours | theirs).sum()
        if either >= FEWEST_TO_JUDGE and both < LEAST_AGREEMENT * either:
            raise InputError(
                f"{self._origin} and the gene model agree on only {both:,} of {either:,} missense "
                "variants in the same transcripts. Use VEP's data for the same genome build."
            )
        return values[self.columns]


def _default_frequency(origin: object, available: Collection[str]) -> str | None:
    for field in (DEFAULT_GNOMAD_FIELD, OLDER_GNOMAD_FIELD):
        if field in available:
            return field
    if others := [field for field in available if re.match(r"(?i)gnomad.*_AF", field)]:
        raise InputError(
            f"{origin} has no field '{DEFAULT_GNOMAD_FIELD}', but has {listing(others)}. Set "
            "`gnomad_field` to the frequency to use, or to null for none."
        )
    return None


def _spliceai_fields(origin: object, available: Collection[str]) -> list[str]:
    if SPLICEAI_FIELD in available:
        return [SPLICEAI_FIELD]
    present = [field for field in SPLICEAI_PARTS if field in available]
    if present and (absent := [field for field in SPLICEAI_PARTS if field not in present]):
        raise InputError(
            f"{origin} has {listing(present)} but not {listing(absent)}. SpliceAI's score needs "
            "them all, so add them to VEP's --fields and run it again."
        )
    return present


def _ranks(records: pd.DataFrame, flags: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rank each record's transcript. Higher is better, and an earlier rank decides first."""
    marks = records.reindex(columns=FOR_CHOICE).astype("str").fillna("").replace("-", "")
    level = marks["APPRIS"].map(
        {f"{kind}{n}": top - n for kind, top in [("P", 20), ("A", 10)] for n in range(1, 6)}
    )
    transcript = unversioned(records["Feature"])
    ranks = {
        IS_CHOSEN: transcript == unversioned(records[OURS + "transcript_id"]),
        "__coding": marks["BIOTYPE"] == "protein_coding",
        **{f"__{mark}": marks[mark] != "" for mark in FOR_CHOICE[1:4]},
        "__appris": level.astype(float).fillna(0),
        "__support": -marks["TSL"].map({str(n): n for n in range(1, 6)}).astype(float).fillna(9),
        "__ccds": marks["CCDS"] != "",
        "__severity": sum(flags[consequence(term)] * 0.5**rank for rank, term in enumerate(TERMS)),
    }
    return {name: np.asarray(values, np.float32) for name, values in ranks.items()}


def _largest(file: ScoreFile, records: pd.DataFrame, text: pd.Series) -> np.ndarray:
    """Return the largest number in each text: `0.1`, `benign(0.1)`, or a list with & or commas."""
    text = text.str.replace(r"^[a-z_ -]*\((.*)\)$", r"\1", regex=True).rename(text.name)
    if not text.str.contains("[&,]").any():
        return file.numbers(text, records)
    parts = text.str.split("[&,]", regex=True, expand=True).astype("str")
    return np.fmax.reduce([file.numbers(parts[n].rename(text.name), records) for n in parts])


def _spliceai(file: ScoreFile, records: pd.DataFrame) -> np.ndarray:
    """Return the largest of SpliceAI's four scores, or NaN where they are for another gene."""
    if SPLICEAI_FIELD in records:
        pattern = "^" + r"\|".join(f"(?P<{name}>[^|]*)" for name in SPLICEAI_PARTS)
        records = records.assign(
            **{name: part.array for name, part in extract(records[SPLICEAI_FIELD], pattern).items()}
        )
    symbol, *scores = (records[name] for name in SPLICEAI_PARTS)
    is_same_gene = (symbol == records[OURS + "gene_name"]) | (symbol == records.get("SYMBOL", ""))
    return np.where(
        is_same_gene, np.max([file.numbers(score, records) for score in scores], axis=0), np.nan
    )

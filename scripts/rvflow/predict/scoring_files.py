"""Reading scoring files of the PGS Catalog, as submitted or harmonized."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.genomes.contigs import plink_contig_keys
from rvflow.formats.tables.reader import MISSING_WORDS, Table, as_text, words
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text

BY_DOSAGE = [f"dosage_{copies}_weight" for copies in range(3)]
SEVERAL_VARIANTS = ["is_haplotype", "is_diplotype", "is_interaction"]
FLAGS = ["is_dominant", "is_recessive", *SEVERAL_VARIANTS]
NO_POSITION = -1
RATIOS = re.compile(r"#weight_type=(OR|HR|RR|(odds|hazard|risk)[ _]ratio)\b[\s,;]*", re.IGNORECASE)


class ScoringFile:
    """One polygenic score's file. Opening it checks that it has the columns that are needed."""

    def __init__(self, path: Path) -> None:
        self._table = table = Table(path, ["effect_allele"])
        # The authors' positions may be of another build, so they never fill in for harmonized ones.
        chrom, pos = ("hm_chr", "hm_pos") if table.find("hm_pos") else ("chr_name", "chr_position")
        names = ["hm_rsID", "rsID", "effect_allele", "other_allele", "hm_inferOtherAllele"]
        found = {name: table.find(name) for name in [*names, "effect_weight", *BY_DOSAGE, *FLAGS]}
        found |= {"chrom": table.find(chrom), "pos": table.find(pos)}
        self._columns = {name: column for name, column in found.items() if column}
        for options in [
            [["effect_allele"]],
            [["effect_weight"], BY_DOSAGE],
            [[chrom, pos], ["rsID"], ["hm_rsID"]],
        ]:
            if not any(all(map(table.find, option)) for option in options):
                wanted = ", or ".join(" and ".join(option) for option in options)
                raise InputError(
                    f"{path} has the columns {listing(table.columns, 10)}. A scoring file needs "
                    f"{wanted}. Name its columns as the PGS Catalog does."
                )

    def read(self) -> pd.DataFrame:
        """Return the file's rows, with their IDs, positions, alleles and weights.

        `name` is the harmonized rsID if there is one, and `first_name` is the authors'. `key` is
        the contig's `plink_contig_key`. `w0`, `w1` and `w2` are the score for that many copies of
        the `effect` allele. `other` may be empty, or list several alleles as A/G. `model` is 0 for
        additive, 1 for dominant and 2 for recessive. `is_single` is false for a haplotype or an
        interaction.
        """
        table = self._table
        raw = table.read(list(self._columns.values()))
        if raw.empty:
            raise InputError(f"{table.path} has no rows below its header. Download it again.")
        given = {name: raw[column] for name, column in self._columns.items()}

        def text(*names: str) -> pd.Series:
            first = pd.Series("", raw.index, "str")
            for name in filter(given.__contains__, reversed(names)):
                cells = as_text(given[name])
                first = cells.mask(cells.isna() | cells.str.lower().isin(MISSING_WORDS), first)
            return first

        def numbers(name: str) -> np.ndarray:
            return table.numbers(given[name]) if name in given else np.full(len(raw), np.nan)

        dominant, recessive, *several = (self._flag(given.get(name), len(raw)) for name in FLAGS)
        if (dominant & recessive).any():
            why = "is set with is_recessive. Keep one of the two."
            table.reject(given["is_dominant"], pd.Series(dominant & recessive, raw.index), why)
        weight, by_dosage = numbers("effect_weight"), np.array([numbers(n) for n in BY_DOSAGE])
        self._refuse_ratios(weight)
        by_model = weight * np.array([0 * recessive, 1 - recessive, 2 - (dominant | recessive)])
        weights = np.where(np.isnan(by_dosage).any(axis=0), by_model, by_dosage)
        table.reject(
            given.get("effect_weight", given.get(BY_DOSAGE[1])),
            pd.Series(np.isnan(weights).any(axis=0), raw.index),
            "is no weight. Give one, or remove the row.",
        )
        positions = pd.Series(numbers("pos"), raw.index).fillna(NO_POSITION)
        table.reject(given.get("pos"), positions % 1 != 0, "is no position. Give a whole number.")
        return pd.DataFrame(
            {
                "name": text("hm_rsID", "rsID"),
                "first_name": text("rsID"),
                "key": plink_contig_keys(text("chrom")),
                "pos": positions.astype("int64"),
                "effect": text("effect_allele").str.upper(),
                "other": text("other_allele", "hm_inferOtherAllele").str.upper(),
                **dict(zip(["w0", "w1", "w2"], weights, strict=True)),
                "model": dominant + 2 * recessive,
                "is_single": ~np.any(several, axis=0),
            }
        ).reset_index(drop=True)

    def _refuse_ratios(self, weights: np.ndarray) -> None:
        """Refuse weights that are labelled as ratios, unless they lie near 0, as logarithms do."""
        if self._table.row_word != "line" or not ((weights > 0).all() and np.median(weights) > 0.5):
            return
        with open_text(self._table.path) as file:
            labels = list(filter(RATIOS.fullmatch, takewhile(lambda line: "#" in line, file)))
        if labels:
            raise InputError(
                f"{self._table.path} has {labels[0].strip()}, and ratios cannot be summed. Give "
                "their logarithms as effect_weight, and remove that line."
            )

    def _flag(self, cells: pd.Series | None, n_rows: int) -> np.ndarray:
        if cells is None:
            return np.zeros(n_rows, bool)
        text = words(cells).fillna("false")
        self._table.reject(cells, ~text.isin(["true", "false", "1", "0"]), "is not TRUE or FALSE.")
        return text.isin(["true", "1"]).to_numpy()

"""Reads users' tables of variants: GWAS summary statistics, and plain lists."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from rvflow.formats.genomes.contigs import contig_keys, plink_contig_keys
from rvflow.formats.tables.p_values import NEG_LOG10_P, SMALLEST_FLOAT, P, log_p_values
from rvflow.formats.tables.reader import Table, as_text
from rvflow.runtime.errors import InputError
from rvflow.runtime.left_out import leave_out

CHROM = ["chrom", "chr", "chromosome"]
POS = ["pos", "position", "bp", "base_pair_location", "genpos"]
ALLELES = [
    *[("ref", "alt"), ("other_allele", "effect_allele"), ("allele0", "allele1")],
    *[("a2", "a1"), ("allele2", "allele1"), ("nea", "ea")],
]
NARROWING = {"trait": ["trait"], "gene": ["gene", "gene_id", "gene_name"]}
BETA, SE = ["beta", "effect", "b"], ["se", "standard_error", "sebeta", "stderr"]
MT_LENGTH = 16_571  # in hg19, whose sequence is the longest in use
REGION = 1_000_000
GROUPED_DIGITS = "[1-9][0-9]{0,2}([,. \u00a0\u202f][0-9]{3})+"  # also with non-breaking spaces
LARGEST_P_OF_A_SELECTION = 0.05
OPENING_ROWS = 50_000  # well past the start of chromosome 1, where the builds agree


class Gwas(NamedTuple):
    """What conditional tests need from a file of summary statistics."""

    signals: pd.DataFrame  # key pos ref alt log_p, of the significant variants
    sites: pd.DataFrame  # key pos ref alt, of every line
    # The contig key and pos // REGION of its p-values, or None if it lists only its signals.
    regions: set[tuple[str, int]] | None

    def covers(self, key: str, start: int, end: int) -> bool:
        """Whether the study would have shown a signal near this stretch of a contig."""
        near = range(start // REGION - 1, end // REGION + 2)
        return self.regions is None or any((key, region) in self.regions for region in near)


def read_positions(table: Table, cells: pd.Series) -> pd.Series:
    """Read a column of positions, even as 1,234,567. A missing or fractional one gives NaN."""
    if (numbers := table.plain_numbers(cells, ())) is None:
        text = as_text(cells)
        digits = text.str.replace("[^0-9]", "", regex=True)
        numbers = table.numbers(text.mask(text.str.fullmatch(GROUPED_DIGITS), digits))
    positions = pd.Series(numbers, cells.index)
    return positions.where(positions % 1 == 0)


class VariantTable:
    """A user's table with a row for each variant.

    Variants are read as `key` (the contig key), `pos`, `ref` and `alt`. The file may give either
    allele first, so `ref` need not be the reference's.
    """

    def __init__(self, path: Path) -> None:
        self._table = table = Table(path, POS)
        alleles = next((pair for pair in ALLELES if all(map(table.find, pair))), ALLELES[0])
        keys = {"chrom": CHROM, "pos": POS, "ref": alleles[:1], "alt": alleles[1:]}
        self._keys = {key: self._needed(key, *names) for key, names in keys.items()}

    def _needed(self, what: str, *names: str) -> str:
        if (column := self._table.find(*names)) is None:
            raise InputError(
                f"{self._table.path} has no column for {what}. Name it one of: {', '.join(names)}."
            )
        return column

    def p_column(self, name: str | None) -> str:
        """Return the column of p-values: the one called `name`, or else one with a usual name."""
        return self._needed(
            "the p-value (or set `p_column`)", *([name] if name else NEG_LOG10_P + P)
        )

    def listed(self) -> pd.DataFrame:
        """Read every variant, with `trait` and `gene`, which are empty where a row holds for all."""
        found = {key: self._table.find(*names) for key, names in NARROWING.items()}
        raw = self._read(*found.values())
        narrowing = {key: as_text(raw[c]).fillna("") if c else "" for key, c in found.items()}
        self._reject_unplaced(raw, places := self._places(raw))
        return self._with_alleles(raw, places).assign(**narrowing)

    def opening(self) -> pd.DataFrame:
        """Read the first variants of summary statistics, which takes a moment in any file."""
        raw = self._read(most_rows=OPENING_ROWS)
        return self._with_alleles(raw, self._places(raw).dropna())

    def summarise(self, max_p: float, p_column: str | None) -> Gwas:
        """Read summary statistics, in which a signal is a variant with a p-value below `max_p`.

        A column with `log` in its name holds -log10 p.
        """
        table, column = self._table, self.p_column(p_column)
        raw = self._read(column, test := table.find("TEST"))
        if test and (is_variant := as_text(raw[test]).str.upper().str.match("ADD($|-)")).any():
            why = "they test a covariate or a model other than ADD"
            leave_out(table.path, "line", (~is_variant).sum(), why)
            raw = raw[is_variant]
        log_p = log_p_values(table, raw[column], max_p)
        leave_out(table.path, "line", log_p.isna().sum(), "they have no p-value")
        is_signal, places = log_p < math.log(max_p), self._places(raw)
        self._reject_unplaced(raw[is_signal], places[is_signal])
        signals = self._with_alleles(raw, places[is_signal])
        tested = places[log_p.notna()].dropna()
        covered = tested.assign(pos=tested["pos"] // REGION).drop_duplicates()
        is_complete = log_p.max() > math.log(LARGEST_P_OF_A_SELECTION) or tested.empty
        return Gwas(
            signals.assign(log_p=self._with_zeros_ranked(log_p[is_signal])),
            self._with_alleles(raw, places.dropna()),
            set(covered.itertuples(index=False, name=None)) if is_complete else None,
        )

    def _with_zeros_ranked(self, log_p: pd.Series) -> pd.Series:
        """Give each p-value of 0 a finite logarithm below all others, ordered by beta / se."""
        table, is_zero = self._table, np.isneginf(log_p)
        if not is_zero.any():
            return log_p
        ceiling = log_p[~is_zero].to_numpy().min(initial=math.log(SMALLEST_FLOAT)) - 1
        beta, se = table.find(*BETA), table.find(*SE)
        if not (beta and se):
            return log_p.mask(is_zero, ceiling)
        raw = table.read([beta, se]).reindex(log_p.index[is_zero])
        errors = table.numbers(raw[se])
        z = np.abs(table.numbers(raw[beta])) / np.where(errors > 0, errors, np.nan)
        by_z = pd.Series(np.nan_to_num(math.log(2) + log_ndtr(-z)), raw.index)
        if by_z.max() > ceiling:
            by_z += ceiling - by_z.max()
        return log_p.mask(is_zero, by_z)

    def _read(self, *further: str | None, most_rows: int | None = None) -> pd.DataFrame:
        raw = self._table.read([*self._keys.values(), *filter(None, further)], most_rows=most_rows)
        if raw.empty:
            raise InputError(f"{self._table.path} has no rows below its header. Export it again.")
        return raw

    def _places(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Return each row's `key` and `pos`, with NaN where it has no usable one."""
        codes, names = pd.factorize(raw[self._keys["chrom"]], use_na_sentinel=False)
        chrom = as_text(pd.Series(names))
        pos = read_positions(self._table, raw[self._keys["pos"]])
        keys, numbers = plink_contig_keys(chrom.mask(chrom == "")), contig_keys(chrom)
        is_25 = numbers == "25"
        # GWAS-SSF's 25 is MT. PLINK's is the pseudo-autosomal part of X, and its 26 is MT.
        is_ssf = self._keys["pos"].casefold() == "base_pair_location"
        if (
            is_ssf
            and not (numbers == "26").any()
            and not (pos[is_25.to_numpy()[codes]] > MT_LENGTH).any()
        ):
            keys = keys.mask(is_25, "MT")
        return pd.DataFrame({"key": keys.array.take(codes), "pos": pos})

    def _reject_unplaced(self, raw: pd.DataFrame, places: pd.DataFrame) -> None:
        chrom, pos = (raw[self._keys[key]] for key in ("chrom", "pos"))
        self._table.reject(pos, places["pos"].isna(), "is not a position. Give a whole number.")
        self._table.reject(chrom, places["key"].isna(), "is not a contig. Give one in every row.")

    def _with_alleles(self, raw: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
        ref, alt = (raw.loc[places.index, self._keys[key]] for key in ("ref", "alt"))
        return places.astype({"pos": "int64"}).assign(
            ref=as_text(ref).str.upper(), alt=as_text(alt).str.upper()
        )

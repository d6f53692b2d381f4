"""Users' tables of variants: GWAS summary statistics, and plain lists."""

import math
from pathlib import Path

import pandas as pd

from rvflow.errors import InputError
from rvflow.formats.calls.base import plink_contig_key
from rvflow.formats.p_values import NEG_LOG10_P, P, log_p_values
from rvflow.formats.tables import Table, as_text

CHROM = ["chrom", "chr", "chromosome"]
POS = ["pos", "position", "bp", "base_pair_location", "genpos"]
ALLELES = [
    *[("ref", "alt"), ("other_allele", "effect_allele"), ("allele0", "allele1")],
    *[("a2", "a1"), ("allele2", "allele1"), ("nea", "ea")],
]
NARROWING = {"trait": ["trait"], "gene": ["gene", "gene_id", "gene_name"]}


class VariantTable:
    """Either allele may come first. Contigs come as keys, which other files' keys match."""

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
        return self._needed(
            "the p-value (or set `p_column`)", *([name] if name else NEG_LOG10_P + P)
        )

    def listed(self) -> pd.DataFrame:
        """With `trait` and `gene`, which are empty where a row holds for all."""
        found = {key: self._table.find(*names) for key, names in NARROWING.items()}
        raw = self._read(*found.values())
        narrowing = {key: as_text(raw[c]).fillna("") if c else "" for key, c in found.items()}
        return self._sites(raw).assign(**narrowing)

    def significant(self, max_p: float, p_column: str | None) -> pd.DataFrame:
        """With `log_p`. A column with `log` in its name holds -log10 p."""
        table, column = self._table, self.p_column(p_column)
        raw = self._read(column, test := table.find("TEST"))
        if test and (is_variant := as_text(raw[test]).str.upper().str.match("ADD($|-)")).any():
            raw = raw[is_variant]  # PLINK adds a row for each covariate
        log_p = log_p_values(table, raw[column])
        kept = log_p < math.log(max_p)
        return self._sites(raw[kept]).assign(log_p=log_p[kept])

    def _read(self, *further: str | None) -> pd.DataFrame:
        raw = self._table.read([*self._keys.values(), *filter(None, further)])
        if raw.empty:
            raise InputError(f"{self._table.path} has no rows below its header. Export it again.")
        return raw

    def _sites(self, raw: pd.DataFrame) -> pd.DataFrame:
        chrom, pos, ref, alt = (raw[column] for column in self._keys.values())
        positions = pd.Series(self._table.numbers(pos), raw.index)
        self._table.reject(pos, ~(positions % 1 == 0), "is not a position. Give a whole number.")
        return pd.DataFrame(
            {
                "key": as_text(chrom).map(plink_contig_key).astype("str"),
                "pos": positions.astype("int64"),
                "ref": as_text(ref).str.upper(),
                "alt": as_text(alt).str.upper(),
            }
        )

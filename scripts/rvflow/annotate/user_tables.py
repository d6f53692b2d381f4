"""Reads further annotations from a user's table, by variant or by variant and gene."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.line_counts import (
    NO_VARIANT,
    NOT_BASES,
    OTHER_CONTIG,
    OTHER_GENE,
    SWAPPED,
    USED,
    LineCounts,
)
from rvflow.annotate.lookup import (
    beside_our_bases,
    check_against_reference,
    check_bases,
    split_alleles,
)
from rvflow.annotate.score_files import KEY_SPELLINGS
from rvflow.formats.columns import CADD, EXTERNAL_MAF, GENE_CONTEXT, IDENTIFIERS, VARIANT_KEY
from rvflow.formats.genomes.builds import spread
from rvflow.formats.genomes.contigs import plink_contig_key, plink_contig_keys
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.gene_ids import plain_names
from rvflow.formats.tables.reader import Table, as_text
from rvflow.formats.tables.variant_tables import read_positions
from rvflow.runtime.errors import InputError, listing

LINE, BASES = "__line", "[ACGTN]+"


def check_names_are_new(source: object, names: list[str], taken: list[str]) -> None:
    """Refuse `names` of columns that are `taken`, in any letter case.

    Several sources may give an external frequency, since the largest one counts.
    """
    folded = {
        name.casefold() for name in [*taken, *IDENTIFIERS, *GENE_CONTEXT] if name != EXTERNAL_MAF
    }
    if clashes := [name for name in names if name.casefold() in folded]:
        raise InputError(
            f"{source} has column {listing(clashes)}, which rvflow computes or another source "
            "supplies. Rename or remove it."
        )


class UserTable:
    """A table with chrom, pos, ref, alt, perhaps gene_id, and the numeric annotations `names`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._table = table = Table(path, KEY_SPELLINGS["pos"])
        keys = {key: table.find(*names) for key, names in KEY_SPELLINGS.items()}
        if absent := [key for key, column in keys.items() if column is None]:
            raise InputError(
                f"{path} lacks column {listing(absent)}. An annotation table needs "
                f"{', '.join(VARIANT_KEY)}, optionally gene_id, and then its annotations."
            )
        self._keys = {key: c for key, c in (keys | {"gene_id": table.find("gene_id")}).items() if c}
        scores = [c for c in table.columns if c and c not in self._keys.values() and c[:2] != "__"]
        standard = {name.casefold(): name for name in [*CADD, EXTERNAL_MAF]}
        self._values = {standard.get(c.casefold(), c): table.find(c) or c for c in scores}
        self.names = list(self._values)
        self._compared: list[pd.DataFrame] = []
        self._counts = LineCounts()

    def check(self, reference: Reference) -> None:
        """Refuse the table if its REF alleles show another genome build than the FASTA's."""
        sites = self._read(None, with_values=False).query("pos > 0")
        check_against_reference(self.path, spread(sites), reference)

    def columns_for(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the table's annotations for all `rows` of one contig, or NaN where it has none."""
        on = [key for key in self._keys if key != "chrom"]
        wanted, contig = rows[on], plink_contig_key(rows["chrom"].iloc[0])
        lines = split_alleles(self._contig(contig).rename_axis(LINE).reset_index())
        if "gene_id" in on:
            wanted = wanted.assign(gene_id=_plain(rows["gene_id"]))
            lines["gene_id"] = _as_ids(lines["gene_id"], rows)
        sites = beside_our_bases(lines, rows[["pos", "ref"]].assign(chrom=contig))
        # A sparse table may have too few sites on any one contig to judge.
        self._compared.append(spread(sites))
        for compared in (sites, pd.concat(self._compared, ignore_index=True)):
            check_bases(self.path, compared, "the genotypes")
        self._count(lines, wanted)
        distinct = lines[[*on, *self.names]].drop_duplicates()
        if (repeated := distinct.duplicated(on)).any():
            row = distinct[repeated].iloc[0]
            raise InputError(
                f"{self.path} has several rows with different values for "
                f"{rows['chrom'].iloc[0]}:{row['pos']} {row['ref']}>{row['alt']}. Keep one row per "
                "variant, or add a gene_id column and keep one per variant and gene."
            )
        return wanted.merge(distinct, how="left", on=on)[self.names].set_axis(rows.index)

    def line_counts(self) -> LineCounts:
        """Say what became of every line, once `columns_for` has had all contigs."""
        n_lines = self._contigs.sum() if self._table.is_parquet else len(self._whole)
        self._counts.fates[OTHER_CONTIG] += int(n_lines) - self._counts.fates.total()
        return self._counts

    def _count(self, lines: pd.DataFrame, wanted: pd.DataFrame) -> None:
        """Count one contig's lines as used, or under the reason why they are not."""
        is_used = _are_among(lines, wanted)
        n_used = lines.loc[is_used, LINE].nunique()
        rest = lines[~lines[LINE].isin(lines.loc[is_used, LINE])].drop_duplicates(LINE)
        variants = wanted[VARIANT_KEY[1:]]
        signs = {
            OTHER_GENE: _are_among(rest, variants),
            SWAPPED: _are_among(rest.assign(ref=rest["alt"], alt=rest["ref"]), variants),
            NOT_BASES: ~(rest["ref"].str.fullmatch(BASES) & rest["alt"].str.fullmatch(BASES)),
        }
        fates = [*signs, NO_VARIANT]
        numbers = np.select(list(signs.values()), range(len(signs)), len(signs))
        counts = np.bincount(numbers, minlength=len(fates)).tolist()
        self._counts.fates.update({USED: n_used, **dict(zip(fates, counts, strict=True))})
        self._counts.n_shifted += int(_are_among(rest.assign(pos=rest["pos"] + 1), variants).sum())

    def _contig(self, key: str) -> pd.DataFrame:
        if not self._table.is_parquet:
            return self._whole[self._whole["chrom"] == key]
        names = self._contigs.index.dropna().to_series()
        spellings = names[plink_contig_keys(as_text(names)) == key].tolist()
        # An empty list has no type to compare with, so ask for any contig and keep no row.
        rows = self._read([(self._keys["chrom"], "in", spellings or names.tolist()[:1])])
        return rows[rows["chrom"] == key]

    @cached_property
    def _contigs(self) -> pd.Series:
        """The number of lines under each of the table's names for a contig."""
        return self._table.read([self._keys["chrom"]]).iloc[:, 0].value_counts(dropna=False)

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._read(None)

    def _read(self, filters: object, with_values: bool = True) -> pd.DataFrame:
        table, columns = self._table, self._values if with_values else {}
        raw = table.read([*self._keys.values(), *columns.values()], filters)
        keys = {key: raw[column] for key, column in self._keys.items()}
        positions = read_positions(table, keys["pos"])
        table.reject(keys["pos"], positions.isna(), "is not a position. Give a whole number.")
        parsed = {
            "chrom": plink_contig_keys(as_text(keys["chrom"])),
            "pos": positions.astype("int64"),
            "ref": as_text(keys["ref"]).str.upper(),
            "alt": as_text(keys["alt"]).str.upper(),
        }
        if "gene_id" in keys:
            parsed["gene_id"] = _plain(as_text(keys["gene_id"]))
        values = {name: table.numbers(raw[c]).astype(np.float32) for name, c in columns.items()}
        return pd.DataFrame(parsed | values)


def _plain(genes: pd.Series) -> pd.Series:
    distinct = genes.drop_duplicates()
    return genes.map(plain_names(distinct).set_axis(distinct)).astype("str")


def _as_ids(genes: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Replace the symbols among `genes` by IDs, unless several genes of `rows` share the symbol."""
    if "gene_name" not in rows:
        return genes
    known = rows[["gene_id", "gene_name"]].drop_duplicates("gene_id").apply(plain_names)
    ids = known.drop_duplicates("gene_name", keep=False).set_index("gene_name")["gene_id"]
    return genes.map(ids).astype("str").fillna(genes)


def _are_among(lines: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """Return whether each line agrees with some row of `wanted`, in all the columns of `wanted`."""
    is_placed = lines["pos"].isin(wanted["pos"]).to_numpy()
    placed = lines.loc[is_placed, list(wanted)].assign(place=np.flatnonzero(is_placed))
    found = np.zeros(len(lines), bool)
    found[placed.merge(wanted)["place"]] = True
    return found

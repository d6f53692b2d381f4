"""Further annotations from a user's table, by variant or by variant and gene."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.lookup import beside_our_bases, check_against_reference, check_bases
from rvflow.annotate.source import unversioned
from rvflow.columns import CADD, EXTERNAL_MAF, GENE_CONTEXT, IDENTIFIERS, VARIANT_KEY
from rvflow.errors import InputError, listing
from rvflow.formats.contigs import contig_key, contig_keys
from rvflow.formats.fasta import Reference
from rvflow.formats.score_files import KEY_SPELLINGS
from rvflow.formats.tables import Table, as_text

SITES_SAMPLED = 1000


def check_names_are_new(source: object, names: list[str], taken: list[str]) -> None:
    """Frequencies from several sources are no clash: the largest counts."""
    folded = {
        name.casefold() for name in [*taken, *IDENTIFIERS, *GENE_CONTEXT] if name != EXTERNAL_MAF
    }
    if clashes := [name for name in names if name.casefold() in folded]:
        raise InputError(
            f"{source} has column {listing(clashes)}, which rvflow computes or another source "
            "supplies. Rename or remove it."
        )


class UserTable:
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
        own = [c for c in table.columns if c and c not in self._keys.values() and c[:2] != "__"]
        standard = {name.casefold(): name for name in [*CADD, EXTERNAL_MAF]}
        self._values = {standard.get(c.casefold(), c): table.find(c) or c for c in own}
        self.names = list(self._values)
        self._compared: list[pd.DataFrame] = []

    def check(self, reference: Reference) -> None:
        sites = self._read(None, with_values=False).query("pos > 0")
        check_against_reference(
            self.path, sites.iloc[:: len(sites) // SITES_SAMPLED + 1], reference
        )

    def columns_for(self, rows: pd.DataFrame) -> pd.DataFrame:
        """This table's annotations of rows from one contig, NaN where it has none."""
        on = [key for key in self._keys if key != "chrom"]
        wanted = rows[on].assign(
            **({"gene_id": unversioned(rows["gene_id"])} if "gene_id" in on else {})
        )
        own = self._contig(contig := contig_key(rows["chrom"].iloc[0]))
        sites = beside_our_bases(own, rows[["pos", "ref"]].assign(chrom=contig))
        # A sparse table may have too few sites on any one contig to judge.
        self._compared.append(sites.iloc[:: len(sites) // SITES_SAMPLED + 1])
        for compared in (sites, pd.concat(self._compared, ignore_index=True)):
            check_bases(self.path, compared, "the genotypes")
        own = own.drop(columns="chrom")
        own = own[~own.duplicated()]
        if (repeated := own.duplicated(on)).any():
            row = own[repeated].iloc[0]
            raise InputError(
                f"{self.path} has several rows with different values for "
                f"{rows['chrom'].iloc[0]}:{row['pos']} {row['ref']}>{row['alt']}. Keep one row per "
                "variant, or add a gene_id column and keep one per variant and gene."
            )
        return wanted.merge(own, how="left", on=on)[self.names].set_axis(rows.index)

    def _contig(self, key: str) -> pd.DataFrame:
        if not self._table.is_parquet:
            return self._whole[self._whole["chrom"] == key]
        spellings = [name for name in self._contigs if contig_key(str(name)) == key]
        # An empty list has no type to compare with, so ask for any contig and keep no row.
        rows = self._read([(self._keys["chrom"], "in", spellings or self._contigs[:1])])
        return rows[rows["chrom"] == key]

    @cached_property
    def _contigs(self) -> list[object]:
        return self._table.read([self._keys["chrom"]]).iloc[:, 0].dropna().unique().tolist()

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self._read(None)

    def _read(self, filters: object, with_values: bool = True) -> pd.DataFrame:
        table, columns = self._table, self._values if with_values else {}
        raw = table.read([*self._keys.values(), *columns.values()], filters)
        keys = {key: raw[column] for key, column in self._keys.items()}
        positions = pd.Series(table.numbers(keys["pos"]), raw.index)
        table.reject(keys["pos"], ~(positions % 1 == 0), "is not a position. Give a whole number.")
        parsed = {
            "chrom": contig_keys(as_text(keys["chrom"])),
            "pos": positions.astype("int64"),
            "ref": as_text(keys["ref"]).str.upper(),
            "alt": as_text(keys["alt"]).str.upper(),
        }
        if "gene_id" in keys:
            parsed["gene_id"] = unversioned(as_text(keys["gene_id"]))
        values = {name: table.numbers(raw[c]).astype(np.float32) for name, c in columns.items()}
        return pd.DataFrame(parsed | values)

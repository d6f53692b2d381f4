"""Sources that look variants up in files of precomputed scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.source import Genome, Source
from rvflow.columns import AMINO_ACIDS, GENE_CONTEXT, MISSENSE, VARIANT_KEY
from rvflow.errors import InputError, listing, suggestion
from rvflow.formats.bcftools import trim_alleles
from rvflow.formats.contigs import contig_keys
from rvflow.formats.score_files import ScoreFile, info_values, open_variant_file

ROW, ALLELE, PREFERRED = "__row", "__allele", "__preferred"
OURS = "our_"  # the prefix of a row's gene_id and GENE_CONTEXT, once beside a file's columns
# In another build three quarters of the bases differ, and a file of all SNVs still matches the rest.
MOST_WRONG_BASES, FEWEST_TO_JUDGE = 0.2, 5


class Lookup(Source):
    def __init__(self, genome: Genome, files: Sequence[Path]) -> None:
        self.genome, self.paths = genome, list(files)

    def open(self, path: Path) -> ScoreFile:
        return open_variant_file(path)

    def fields(self, file: ScoreFile) -> list[str]:
        """The file's columns that `values` needs."""
        raise NotImplementedError

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        """`columns` for those lines that belong to their row's gene, perhaps with PREFERRED.

        `found` has a line of the file for each row with its variant, indexed by the row.
        """
        raise NotImplementedError

    def combine(self, values: pd.DataFrame) -> pd.DataFrame:
        """One value per row, from several lines."""
        if PREFERRED in values:
            preferred = values.pop(PREFERRED)
            values = values[(preferred == preferred.groupby(level=0).transform("max")).to_numpy()]
        return values.groupby(level=0).max()

    def allele_fields(self, file: ScoreFile) -> list[str]:
        return [file.need("ref"), file.need("alt")]

    def alleles(self, file: ScoreFile, lines: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        return lines[file.need("ref")], lines[file.need("alt")]

    def files_for(self, rows: pd.DataFrame) -> Iterator[tuple[Path, pd.DataFrame]]:
        return ((path, rows) for path in self.paths)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        values = [
            self.values(file, found).astype(np.float32)
            for path, own in self.files_for(with_context(rows))
            for file in [self.open(path)]
            for found in self.matches(file, own)
        ]
        return self.combine(pd.concat(values)) if values else pd.DataFrame(columns=self.columns)

    def check(self) -> None:
        reference, contigs = self.genome.reference, list[list[str] | None]()
        for path in self.paths[:: len(self.paths) // 30 + 1]:
            file = self.open(path)
            lines = self._split(file, file.sample([*self.allele_fields(file), *self.fields(file)]))
            contigs.append(file.contigs)
            lines = lines.assign(**{OURS + name: "" for name in ["gene_id", *GENE_CONTEXT]})
            if len(lines):
                self.values(file, lines)
            sites = lines.assign(contig=reference.respell(lines["chrom"])).dropna(subset="contig")
            bases = [
                reference.bases(*site, 1)
                for site in zip(sites["contig"], sites["pos"], strict=True)
            ]
            _check_bases(file, sites.assign(base=pd.array(bases, "str")), str(reference.name))
        named = [contig for own in contigs for contig in own or []]
        all_are_known = None not in contigs and len(contigs) == len(self.paths)
        if all_are_known and not any(map(reference.find_contig, named)):
            raise InputError(
                f"{listing(self.paths)} has contigs {listing(named)}, but {reference.name} has "
                f"{listing(reference.contigs)}. Use scores for the same genome build."
            )

    def matches(self, file: ScoreFile, wanted: pd.DataFrame) -> Iterator[pd.DataFrame]:
        wanted = wanted.rename_axis(ROW).reset_index()
        bases = []
        for lines in file.rows_at(wanted, [*self.allele_fields(file), *self.fields(file)]):
            lines = self._split(file, lines)
            near = wanted[wanted["pos"].between(lines["pos"].min(), lines["pos"].max())]
            place = ["chrom", "pos"]
            ours = near[place].assign(base=near["ref"].str[:1]).drop_duplicates(place)
            bases.append(lines[[*place, "ref"]].drop_duplicates(place).merge(ours, on=place))
            if len(found := lines.merge(near, on=VARIANT_KEY).set_index(ROW)):
                yield found
        if bases:
            _check_bases(file, pd.concat(bases), "the genotypes")

    def _split(self, file: ScoreFile, lines: pd.DataFrame) -> pd.DataFrame:
        """A line per ALT allele, with `ref`, `alt` and the allele's number."""
        ref, alt = (
            alleles.astype("str").fillna("").str.upper() for alleles in self.alleles(file, lines)
        )
        lines = lines.assign(ref=ref, alt=alt, **{ALLELE: 0})
        if (several := alt.str.contains(",", regex=False)).any():
            parts = lines[several].assign(alt=alt[several].str.split(",")).explode("alt")
            parts = parts.astype({"alt": "str"}).assign(
                **{ALLELE: parts.groupby(level=0).cumcount()}
            )
            lines = pd.concat([lines[~several], parts], ignore_index=True)
        if (padded := (lines["ref"].str.len() > 1) & (lines["alt"].str.len() > 1)).any():
            alleles = lines.loc[padded, ["ref", "alt"]].to_numpy()
            lines.loc[padded, ["ref", "alt"]] = [trim_alleles(*pair) for pair in alleles]
        return lines


class MissenseLookup(Lookup):
    """Scores of an amino-acid change, which hold only for a gene in which it is that change."""

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        return (rows[MISSENSE] > 0) & (rows["ref"].str.len() == 1)

    def same_change(self, found: pd.DataFrame, old: pd.Series, new: pd.Series) -> np.ndarray:
        return (found[OURS + AMINO_ACIDS] == old + "/" + new).to_numpy()


def with_context(rows: pd.DataFrame) -> pd.DataFrame:
    context = rows[["gene_id", *GENE_CONTEXT]].add_prefix(OURS)
    return rows[VARIANT_KEY].assign(chrom=contig_keys(rows["chrom"])).join(context)


def info_field(file: ScoreFile, key: str) -> str:
    """The INFO column of a VCF that must declare `key`."""
    if file.info_description(key) is None:
        keys = [
            line[11:].partition(",")[0] for line in file.comments if line.startswith("##INFO=<ID=")
        ]
        raise InputError(f"{file.path} has no INFO field '{key}'. {suggestion(key, keys)}")
    return file.need("INFO")


def info_numbers(file: ScoreFile, found: pd.DataFrame, key: str) -> np.ndarray:
    """Each line's number for its own ALT allele."""
    values = info_values(found[file.need("INFO")], key)
    if (several := values.str.contains(",", regex=False).to_numpy()).any():
        first = int(",Number=R," in str(file.info_description(key)))
        lists, alleles = values[several].str.split(","), found[ALLELE][several] + first
        values = values.copy()
        values[several] = [
            own[n] if n < len(own) else "." for own, n in zip(lists, alleles, strict=True)
        ]
    return file.numbers(values, found)


def _check_bases(file: ScoreFile, sites: pd.DataFrame, other: str) -> None:
    first, known = sites["ref"].str[:1], list("ACGT")
    is_known = first.isin(known) & sites["base"].isin(known)
    wrong = sites[is_known & (first != sites["base"])]
    if len(wrong) >= max(FEWEST_TO_JUDGE, MOST_WRONG_BASES * is_known.sum()):
        site = wrong.iloc[0]
        raise InputError(
            f"REF in {file.path} disagrees with {other} at {len(wrong):,} of {is_known.sum():,} "
            f"positions, as at {site['chrom']}:{site['pos']} ({site['ref']} against {site['base']}). "
            "Use scores for the same genome build, with 1-based positions."
        )

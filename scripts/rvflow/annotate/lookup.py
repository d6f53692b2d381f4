"""The base of the sources that look variants up in files of precomputed scores."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.score_files import BYTES_PER_BATCH, ScoreFile, info_values, open_variant_file
from rvflow.annotate.source import Genome, Source
from rvflow.formats.columns import AMINO_ACIDS, GENE_CONTEXT, MISSENSE, VARIANT_KEY
from rvflow.formats.genomes.contigs import contig_keys
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.sites import trim_alleles
from rvflow.runtime.errors import InputError, listing, suggestion

ROW, ALLELE, PREFERRED = "__row", "__allele", "__preferred"
LINES = "__lines"  # how many lines hold a row's variant; one of several ALTs is a part of a line
N_ALTS, INFO_VALUE = "__n_alts", "__info_value"
OURS = "our_"  # the prefix of a row's gene_id and GENE_CONTEXT, once beside a file's columns
# In another build three quarters of the bases differ, and a file of all SNVs still matches the rest.
MOST_WRONG_BASES, FEWEST_TO_JUDGE = 0.2, 5
ROWS_PER_BATCH = 25_000


class Lookup(Source):
    """A source that finds each row's variant in score files.

    A subclass gives `fields` and `values`, and overrides more if its files have an unusual form.
    """

    marks: Sequence[str] = (LINES,)

    def __init__(self, genome: Genome, files: Sequence[Path]) -> None:
        self.genome, self.paths = genome, list(files)

    def open(self, path: Path) -> ScoreFile:
        """Open one of the source's files, with its columns of contig and position located."""
        return open_variant_file(path)

    @cached_property
    def files(self) -> list[ScoreFile]:
        return list(map(self.open, self.paths))

    @property
    def rows_per_batch(self) -> int:
        return self.rows_per_chunk if self.reads_everything() else ROWS_PER_BATCH

    def reads_everything(self) -> bool:
        """Whether a few rows cost a pass through a whole file."""
        return any(file.contigs is None for file in self.files)

    def fields(self, file: ScoreFile) -> list[str]:
        """Return the names of the file's columns that `values` needs."""
        raise NotImplementedError

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        """Return the source's `columns` for those lines that belong to their row's gene.

        `found` has each line of the file once for each row with its variant, and is indexed by that
        row. The row's gene is in the columns that start with OURS. The result keeps the index, and
        may have a column PREFERRED for `combine`.
        """
        raise NotImplementedError

    def combine(self, values: pd.DataFrame) -> pd.DataFrame:
        """Reduce several lines to one value for each row: the largest of those most PREFERRED."""
        if PREFERRED in values:
            preferred = values.pop(PREFERRED)
            values = values[(preferred == preferred.groupby(level=0).transform("max")).to_numpy()]
        return values.groupby(level=0).max()

    def allele_fields(self, file: ScoreFile) -> list[str]:
        """Return the names of the file's columns that `with_alleles` needs."""
        return [file.need("ref"), file.need("alt")]

    def with_alleles(self, file: ScoreFile, lines: pd.DataFrame) -> pd.DataFrame:
        """Return the lines with their alleles in the columns `ref` and `alt`."""
        return lines.assign(ref=lines[file.need("ref")], alt=lines[file.need("alt")])

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        values, lines = [], []
        for found, scores in self.all_values(with_context(rows)):
            values.append(scores.astype(np.float32))
            lines.append(1 / found[N_ALTS])
        if not values:
            return pd.DataFrame(columns=[*self.columns, LINES])
        n_lines = pd.concat(lines).groupby(level=0).sum().rename(LINES)
        return self.combine(pd.concat(values)).join(n_lines, how="outer")

    def all_values(self, wanted: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield batches of the lines that match `wanted`, each with the `values` that they give."""
        for file in self.files:
            for found in self.matches(file, wanted):
                yield found, self.values(file, found)

    def check(self) -> None:
        """Read a sample of lines from up to 30 files, and refuse bad values or another build."""
        reference, contigs = self.genome.reference, list[list[str] | None]()
        for path in self.paths[:: len(self.paths) // 30 + 1]:
            file = self.open(path)
            lines = split_alleles(
                self.with_alleles(
                    file, file.sample([*self.allele_fields(file), *self.fields(file)])
                )
            )
            contigs.append(file.contigs)
            lines = lines.assign(**{OURS + name: "" for name in ["gene_id", *GENE_CONTEXT]})
            if len(lines):
                self.values(file, lines)
            check_against_reference(path, lines, reference)
        named = [contig for of_file in contigs for contig in of_file or []]
        all_are_known = None not in contigs and len(contigs) == len(self.paths)
        if all_are_known and not any(map(reference.find_contig, named)):
            raise InputError(
                f"{listing(self.paths)} has contigs {listing(named)}, but {reference.name} has "
                f"{listing(reference.contigs)}. Use scores for the same genome build."
            )

    def matches(self, file: ScoreFile, wanted: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Yield batches of one file's lines, each joined to the `wanted` rows with its variant."""
        batches = file.rows_at(wanted, [*self.allele_fields(file), *self.fields(file)])
        return match(file.path, (self.with_alleles(file, lines) for lines in batches), wanted)


class MissenseLookup(Lookup):
    """A source whose scores hold only for a gene in which the variant changes those amino acids."""

    def applies_to(self, rows: pd.DataFrame) -> pd.Series:
        return (rows[MISSENSE] > 0) & (rows["ref"].str.len() == 1)

    def same_change(self, found: pd.DataFrame, old: pd.Series, new: pd.Series) -> np.ndarray:
        """Return which lines' change from `old` to `new` is the one in their row's transcript."""
        return (found[OURS + AMINO_ACIDS] == old + "/" + new).to_numpy()


def with_context(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows to look up: their variant, with a contig key, and their gene under OURS."""
    context = rows[["gene_id", *GENE_CONTEXT]].add_prefix(OURS)
    return rows[VARIANT_KEY].assign(chrom=contig_keys(rows["chrom"])).join(context)


def match(
    origin: object, batches: Iterable[pd.DataFrame], wanted: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Yield batches of lines, each joined to the `wanted` rows with its variant.

    `batches` have chrom, pos, ref and alt. `wanted` comes from `with_context`, and gives the result
    its index. After the last batch, the file `origin` is refused if its REF alleles show another
    build.
    """
    wanted, bases = wanted.rename_axis(ROW).reset_index(), []
    for lines in map(split_alleles, regrouped(batches)):
        near = wanted[wanted["pos"].between(lines["pos"].min(), lines["pos"].max())]
        bases.append(beside_our_bases(lines, near))
        if len(found := lines.merge(near, on=VARIANT_KEY).set_index(ROW)):
            yield found
    if bases:
        check_bases(origin, pd.concat(bases), "the genotypes")


def regrouped(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Join small batches into large ones, since each costs a pass over the wanted rows."""
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        if (size := size + sum(values.nbytes for _, values in batch.items())) >= BYTES_PER_BATCH:
            yield pd.concat(held, ignore_index=True)
            held, size = [], 0
    if held:
        yield pd.concat(held, ignore_index=True)


def split_alleles(lines: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each ALT allele, trimmed and in upper case.

    ALLELE is the allele's number among its line's ALT alleles, from 0, and N_ALTS is their count.
    """
    ref, alt = (lines[name].astype("str").fillna("").str.upper() for name in ("ref", "alt"))
    lines = lines.assign(ref=ref, alt=alt, **{ALLELE: 0, N_ALTS: alt.str.count(",") + 1})
    if (several := alt.str.contains(",", regex=False)).any():
        parts = lines[several].assign(alt=alt[several].str.split(",")).explode("alt")
        parts = parts.astype({"alt": "str"}).assign(**{ALLELE: parts.groupby(level=0).cumcount()})
        lines = pd.concat([lines[~several], parts], ignore_index=True)
    if (padded := (lines["ref"].str.len() > 1) & (lines["alt"].str.len() > 1)).any():
        alleles = lines.loc[padded, ["ref", "alt"]].to_numpy()
        lines.loc[padded, ["ref", "alt"]] = [trim_alleles(*pair) for pair in alleles]
    return lines


def info_field(file: ScoreFile, key: str) -> str:
    """Return the name of a VCF's INFO column, or refuse the file if it does not declare `key`."""
    if file.info_description(key) is None:
        keys = [
            line[11:].partition(",")[0] for line in file.comments if line.startswith("##INFO=<ID=")
        ]
        raise InputError(f"{file.path} has no INFO field '{key}'. {suggestion(key, keys)}")
    return file.need("INFO")


def with_info(file: ScoreFile, found: pd.DataFrame, key: str) -> pd.DataFrame:
    """Add INFO_VALUE to each line: the text of the INFO field `key` for the line's ALT allele.

    If the field is a list that is not by allele, the line is repeated for each of its values.
    """
    text = info_values(found[file.need("INFO")], key)
    declared = str(file.info_description(key)).partition(",Number=")[2].partition(",")[0]
    first, is_by_allele = int(declared == "R"), declared in ("A", "R")
    sizes, n_alts = (text.str.count(",") + 1).to_numpy(), found[N_ALTS].to_numpy()
    fits = (sizes == n_alts + first) & (is_by_allele or declared == ".")
    if is_by_allele and (odd := ~fits & (text.notna() & (text != ".")).to_numpy()).any():
        line = found.iloc[odd.argmax()]
        raise InputError(
            f"{file.path}, {line['chrom']}:{line['pos']}: {key}={text.iloc[odd.argmax()]} does not "
            f"fit Number={declared} and {line[N_ALTS]} ALT alleles. Correct the record or the header."
        )
    if not (sizes > 1).any():
        return found.assign(**{INFO_VALUE: text.array})
    lists = [
        listed[number + first] if is_picked else listed
        for listed, number, is_picked in zip(text.str.split(","), found[ALLELE], fits, strict=True)
    ]
    found = found.assign(**{INFO_VALUE: pd.Series(lists, found.index, object)})
    return found.explode(INFO_VALUE).astype({INFO_VALUE: "str"})


def info_numbers(file: ScoreFile, found: pd.DataFrame, key: str) -> np.ndarray:
    """Return the number that the INFO field `key` has for each line's ALT allele, or NaN."""
    lines = with_info(file, found.reset_index(drop=True), key)
    if lines.index.has_duplicates:
        line = lines[lines.index.duplicated()].iloc[0]
        raise InputError(
            f"{file.path}, {line['chrom']}:{line['pos']}: {key} has several values that are not "
            "one for each ALT allele. Name a field with Number=A."
        )
    return file.numbers(lines[INFO_VALUE].rename(key), lines)


def beside_our_bases(lines: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the positions that both tables have, with the line's `ref` and the cohort's `base`."""
    place = ["chrom", "pos"]
    ours = rows[place].assign(base=rows["ref"].str[:1]).drop_duplicates(place)
    return lines[[*place, "ref"]].drop_duplicates(place).merge(ours, on=place)


def check_against_reference(origin: object, lines: pd.DataFrame, reference: Reference) -> None:
    """Refuse the file `origin` if too many of its lines' REF alleles disagree with the FASTA."""
    sites = lines.assign(contig=reference.respell(lines["chrom"])).dropna(subset="contig")
    bases = [reference.bases(*site, 1) for site in zip(sites["contig"], sites["pos"], strict=True)]
    check_bases(origin, sites.assign(base=pd.array(bases, "str")), str(reference.name))


def check_bases(origin: object, sites: pd.DataFrame, other: str) -> None:
    """Refuse the file `origin` if too many `ref` do not start with the `base` that `other` has."""
    first, known = sites["ref"].str[:1], list("ACGT")
    is_known = first.isin(known) & sites["base"].isin(known)
    wrong = sites[is_known & (first != sites["base"])]
    if len(wrong) >= max(FEWEST_TO_JUDGE, MOST_WRONG_BASES * is_known.sum()):
        site = wrong.iloc[0]
        raise InputError(
            f"REF in {origin} disagrees with {other} at {len(wrong):,} of {is_known.sum():,} "
            f"positions, as at {site['chrom']}:{site['pos']} ({site['ref']} against {site['base']}). "
            "Use scores for the same genome build, with 1-based positions and the reference's "
            "allele as REF."
        )

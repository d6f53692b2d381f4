"""Compares and orders contig names, which may have `chr` or not, or be RefSeq's accessions."""

from collections.abc import Callable, Iterable

import pandas as pd

from rvflow.formats.columns import VARIANT_KEY

N_CHROMOSOMES = 23  # as REGENIE counts them: the last stands for every contig but the autosomes
# Of the human chromosomes. Only an accession's version tells the builds apart.
ACCESSIONS = {
    **{f"NC_{number:06}": str(number) for number in range(1, 23)},
    **{"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT"},
}
PLINK_CONTIGS = {"23": "X", "24": "Y", "25": "X", "26": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}


def contig_key(name: str) -> str:
    """Return the one name, such as 1, X or MT, that all spellings of a contig share."""
    bare = name.upper().removeprefix("CHR")
    if bare.removesuffix(".0").isdecimal():  # pandas writes 1.0 in a column with a missing value
        return str(int(bare.removesuffix(".0")))
    if bare.startswith("NC_"):
        return ACCESSIONS.get(bare.partition(".")[0], bare)
    return "MT" if bare == "M" else bare


def chromosome_number(contig: str) -> int:
    """Return an autosome's number, or 23 for any other contig, as REGENIE numbers them."""
    key = contig_key(contig)
    return int(key) if key.isdecimal() and 0 < int(key) < N_CHROMOSOMES else N_CHROMOSOMES


def plink_contig_key(name: str) -> str:
    """Return a contig's key, and also understand PLINK's names for X, Y and MT, such as 23."""
    return PLINK_CONTIGS.get(contig_key(name), contig_key(name))


def contig_keys(names: pd.Series, key: Callable[[str], str] = contig_key) -> pd.Series:
    """Return the `key` of each contig name. A missing name stays missing."""
    return names.map({name: key(name) for name in names.dropna().unique()}).astype("str")


def plink_contig_keys(names: pd.Series) -> pd.Series:
    """Return the `plink_contig_key` of each contig name."""
    return contig_keys(names, plink_contig_key)


def natural_order(contigs: Iterable[str]) -> list[str]:
    """Return the distinct contigs in the order 1, 2, ..., X, Y, MT, and then the rest by name."""

    def rank(name: str) -> tuple[int, int, str]:
        key = contig_key(name)
        if key.isdecimal():
            return 0, int(key), ""
        return (1, "XYM".index(key[0]), "") if key in ("X", "Y", "MT") else (2, 0, key)

    return sorted(set(contigs), key=rank)


def in_genome_order(variants: pd.DataFrame) -> pd.DataFrame:
    """Sort variants by contig, position and alleles, and number the rows anew."""
    contigs = pd.Index(natural_order(variants["chrom"].unique()))
    return variants.sort_values(
        VARIANT_KEY,
        key=lambda values: contigs.get_indexer(values) if values.name == "chrom" else values,
        ignore_index=True,
    )

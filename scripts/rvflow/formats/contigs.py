"""Contig names, which files spell with or without `chr`."""

from collections.abc import Iterable

import pandas as pd

from rvflow.columns import VARIANT_KEY

N_CHROMOSOMES = 23  # as REGENIE counts them: the last stands for every contig that is no autosome


def contig_key(name: str) -> str:
    bare = name.upper().removeprefix("CHR")
    return "MT" if bare == "M" else bare


def chromosome_number(contig: str) -> int:
    key = contig_key(contig)
    return int(key) if key.isdecimal() and 0 < int(key) < N_CHROMOSOMES else N_CHROMOSOMES


def contig_keys(names: pd.Series) -> pd.Series:
    return names.map({name: contig_key(name) for name in names.dropna().unique()}).astype("str")


def natural_order(contigs: Iterable[str]) -> list[str]:
    def rank(name: str) -> tuple[int, int, str]:
        key = contig_key(name)
        if key.isdecimal():
            return 0, int(key), ""
        return (1, "XYM".index(key[0]), "") if key in ("X", "Y", "MT") else (2, 0, key)

    return sorted(set(contigs), key=rank)


def in_genome_order(variants: pd.DataFrame) -> pd.DataFrame:
    contigs = pd.Index(natural_order(variants["chrom"].unique()))
    return variants.sort_values(
        VARIANT_KEY,
        key=lambda values: contigs.get_indexer(values) if values.name == "chrom" else values,
        ignore_index=True,
    )

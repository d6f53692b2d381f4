"""Which common SNPs and which people enter the model, and how the SNPs form blocks."""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rvflow.config.settings.whole_genome import SnpFilter
from rvflow.formats.dosages import Dosages
from rvflow.formats.genomes.contigs import N_CHROMOSOMES, chromosome_number
from rvflow.phenotypes.cohort import Cohort, load_cohort
from rvflow.runtime.compiled import compiled
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text, reading
from rvflow.stats.exact_tests import hwe_below
from rvflow.store.frames import load_frame, save_frame
from rvflow.store.genotypes import Store
from rvflow.whole_genome.offsets import FEWEST_PER_BLOCK, LEAST_GENOTYPED

log = logging.getLogger(__name__)
KIND = "SNP table"
LARGEST_BLOCK = 5000  # SNPs
MOST_IN_FILES, MOST_SNPS = 5_000_000, 1_000_000


@dataclass(frozen=True)
class Panel:
    """The files of common SNPs, and the analysed people in them, in the first file's order."""

    dosages: Dosages
    samples: pd.Index
    cohort: Cohort
    people: np.ndarray  # places among the store's samples
    columns: np.ndarray  # files x people

    @classmethod
    def of(
        cls, call_format: str, files: Sequence[Sequence[Any]], samples: pd.Index, cohort: Cohort
    ) -> Self:
        """Open the files of common SNPs, and find the cohort's people with a trait in all of them.

        Each item of `files` lists the paths of one file set, such as a .bed with its .bim and .fam.
        """
        dosages = Dosages(call_format, [[Path(path) for path in of_file] for of_file in files])
        if (n_sites := sum(reader.n_sites for reader in dosages.readers)) > MOST_IN_FILES:
            raise InputError(
                f"{dosages.name}: {n_sites:,} variants are more than the {MOST_IN_FILES:,} that the "
                "whole-genome model reads. Give the array's SNPs, or extract some with plink2."
            )
        columns, has_trait = dosages.columns(samples), ~np.isnan(cohort.values).all(axis=0)
        people = np.flatnonzero(has_trait & (columns >= 0).all(axis=0))
        if len(people) < LEAST_GENOTYPED * has_trait.sum():
            raise InputError(
                f"{dosages.name}: only {len(people):,} of the {has_trait.sum():,} people analysed "
                "are in every file. Check the IDs, or narrow the set with `people: {keep: ...}`."
            )
        people = people[np.argsort(columns[0, people])]
        return cls(dosages, samples, cohort, people, columns[:, people])

    def candidates(self, snp_list: Path | None) -> pd.DataFrame:
        """Return the autosomal variants with two alleles, in the genome's order.

        The columns are file, row, name, chromosome and pos. With a `snp_list`, only the variants
        that it names are kept.
        """
        variants, name = self.dosages.variants, self.dosages.name
        numbers = {key: chromosome_number(key) for key in variants["key"].unique()}
        variants = variants.assign(chromosome=variants["key"].map(numbers))
        variants = variants[variants["chromosome"] < N_CHROMOSOMES]
        if snp_list:
            with reading(Path(snp_list)), open_text(Path(snp_list)) as file:
                text = file.read().lower().replace('"', " ")
            # A comma or a semicolon may part columns, or belong to an ID.
            words = {*text.split(), *re.split(r"[\s,;]+", text)}
            is_listed = variants["name"].str.lower().isin(words)
            log.info(f"{snp_list} names {is_listed.sum():,} of {len(variants):,} autosomal SNPs")
            if not is_listed.any():
                raise InputError(
                    f"{snp_list} names no autosomal SNP of {name}, whose IDs look like "
                    f"{listing(variants['name'][:2])}. Use the same IDs."
                )
            variants = variants[is_listed]
        check_chromosomes(variants, name)
        ordered = variants.sort_values(["chromosome", "pos"], kind="stable")
        return ordered[["file", "row", "name", "chromosome", "pos"]].reset_index(drop=True)

    def read(self, snps: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some places among `snps` at a time, and their dosages as SNPs x people, or NaN."""
        return self.dosages.read(snps, self.columns)


def open_panel(inputs: Any, call_format: str, files: Sequence[Sequence[str]]) -> Panel:
    """Open the files of common SNPs for a job that has the inputs `store` and `cohort`."""
    with Store(Path(inputs.store)) as store:
        return Panel.of(call_format, files, store.samples, load_cohort(Path(inputs.cohort)))


def check_chromosomes(snps: pd.DataFrame, source: str) -> None:
    """Refuse SNPs on fewer than two autosomes. `source` starts the error's message."""
    if snps["chromosome"].nunique() < 2:
        raise InputError(
            f"{source}: {len(snps):,} SNPs remain, on fewer than two autosomes, so none can be left "
            "out. Give SNPs from the whole genome, or loosen `whole_genome: {select: ...}`."
        )


def part_of(items: Any, part: str) -> Any:
    """Return the consecutive rows or items that make up one job's part, named such as 3-of-8."""
    number, n_parts = map(int, part.split("-of-"))
    return items[(number - 1) * len(items) // n_parts : number * len(items) // n_parts]


def select_snps(path: Path, panel: Panel, candidates: pd.DataFrame, rule: SnpFilter) -> None:
    """Save the candidates that pass the filters on frequency, missing calls and Hardy-Weinberg."""
    tallies = np.zeros((len(candidates), 4))
    for places, dosages in panel.read(candidates):
        tallies[places] = _tally(dosages)
    n_called, total, n_het, n_hom = tallies.T
    minor = np.minimum(total, 2 * n_called - total)
    kept = (minor >= np.maximum(2 * n_called * rule.min_maf, rule.min_mac)) & (minor > 0)
    kept &= len(panel.people) - n_called <= rule.max_missing * len(panel.people)
    counts = np.array([n_called - n_het - n_hom, n_het, n_hom], int)
    kept[kept] = ~hwe_below(rule.min_hwe_p, *counts[:, kept])
    log.info(f"{kept.sum():,} of {len(kept):,} SNPs pass, among {len(panel.people):,} people")
    save_frame(path, KIND, candidates[kept])


def n_blocks_of(chromosomes: pd.Series, block_size: int) -> int:
    """Count the blocks that SNPs on these chromosomes make. No block spans two chromosomes."""
    return int(np.ceil(chromosomes.value_counts() / block_size).sum())


def block_size_for(chromosomes: pd.Series, least: int, n_people: int) -> int:
    """Return the smallest block size from `least` up that leaves enough people for each block.

    With more blocks, stacking them absorbs part of each person's own value, and shrinks effects. If
    no size leaves enough, the largest is returned.
    """
    sizes = range(least, max(least, min(chromosomes.value_counts().max(), LARGEST_BLOCK)) + 1)
    first = bisect_left(
        sizes, True, key=lambda size: n_blocks_of(chromosomes, size) * FEWEST_PER_BLOCK <= n_people
    )
    size = sizes[min(first, len(sizes) - 1)]
    if size > least:
        log.info(f"With {n_people:,} people, a block has {size:,} SNPs in place of {least:,}")
    return size


def load_blocks(paths: Sequence[Path], block_size: int, n_people: int = 0) -> list[pd.DataFrame]:
    """Read the selected SNPs, and split each chromosome's into blocks of `block_size`.

    If `n_people` is given and small, the blocks are larger, as `block_size_for` decides.
    """
    snps = pd.concat([load_frame(Path(path), KIND) for path in paths], ignore_index=True)
    check_chromosomes(snps, "The whole-genome model")
    if len(snps) > MOST_SNPS:
        raise InputError(
            f"{len(snps):,} SNPs pass, and the whole-genome model takes {MOST_SNPS:,}. Half a "
            "million suffice: list them under `whole_genome: {snps: ...}`."
        )
    if n_people:
        block_size = block_size_for(snps["chromosome"], block_size, n_people)
    return [
        of_chromosome[start : start + block_size]
        for _, of_chromosome in snps.groupby("chromosome")
        for start in range(0, len(of_chromosome), block_size)
    ]


@compiled(fastmath={"reassoc"})
def _tally(dosages: np.ndarray) -> np.ndarray:
    """Return SNPs x 4: the number of calls, their sum, and how many are nearest to 1 and to 2."""
    tallies = np.empty((len(dosages), 4))
    for snp in range(len(dosages)):
        row, n_called, total, n_carriers, n_hom = dosages[snp], 0, 0.0, 0, 0
        for person in range(len(row)):
            dosage = row[person]
            n_called += dosage >= 0
            total += dosage if dosage >= 0 else 0
            n_carriers += dosage > 0.5
            n_hom += dosage > 1.5
        tallies[snp] = 1.0 * n_called, total, 1.0 * (n_carriers - n_hom), 1.0 * n_hom
    return tallies

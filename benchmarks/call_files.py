"""Invented calls of a chosen shape, in each genotype format."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pysam
import yaml
from bed_reader import create_bed
from bgen import BgenWriter
from scipy import sparse

from rvflow.programs.bcftools import bcftools_command
from rvflow.regenie.pgen_writer import write_pgen
from rvflow.simulate.genotypes import allele_counts, vcf_header, vcf_records

SUFFIXES = {"vcf": "vcf.gz", "bcf": "bcf", "plink": "bed", "pgen": "pgen", "bgen": "bgen"}
SPACING = 40


class Shape(NamedTuple):
    samples: int
    sites: int
    common: float = 0.01  # the fraction of sites with a frequency from 5% to 50%
    missing: float = 0.0
    seed: int = 31

    @property
    def names(self) -> list[str]:
        """Out of order, as in a biobank's files."""
        return [f"S{n}" for n in np.random.default_rng(self.seed).permutation(self.samples)]

    @property
    def table(self) -> pd.DataFrame:
        positions = SPACING * np.arange(1, self.sites + 1)
        return pd.DataFrame({"chrom": "chr1", "pos": positions, "ref": "A", "alt": "C"})

    def counts(self) -> Iterator[np.ndarray]:
        """Each site's ALT counts, negative where missing."""
        rng, n = np.random.default_rng(self.seed), self.samples
        for count in allele_counts(rng, self.sites, n):
            if rng.random() < self.common:
                copies = rng.integers(0, 256, (2, n), np.uint8) < rng.integers(13, 128)
                counts = copies.sum(axis=0, dtype=np.int8)
            else:
                counts = np.zeros(n, np.int8)
                np.add.at(counts, rng.choice(2 * n, count, replace=False) // 2, 1)
            counts[rng.integers(0, n, rng.binomial(n, self.missing))] = -9
            yield counts


def write_cohort(folder: Path, call_format: str, shape: Shape) -> Path:
    """Returns the config. A BCF file is made from the VCF file of the same folder."""
    folder.mkdir(parents=True, exist_ok=True)
    path, length = folder / f"calls.{SUFFIXES[call_format]}", SPACING * (shape.sites + 1)
    globals()[f"_write_{call_format}"](path, shape)
    (folder / "genome.fa").write_text(">chr1\n" + f"{'GT' * 19}GA\n" * (shape.sites + 1))
    exon = f'chr1\t.\t{{}}\t1\t{length}\t.\t+\t.\tgene_id "G"; gene_type "protein_coding";\n'
    (folder / "genes.gtf").write_text(exon.format("gene") + exon.format("exon"))
    trait = np.random.default_rng(shape.seed).normal(size=shape.samples)
    pd.DataFrame({"sample": shape.names, "trait": trait}).to_parquet(folder / "traits.parquet")
    config = {
        "output": "results",
        "genotypes": {call_format.replace("bcf", "vcf"): path.name},
        "reference": {"fasta": "genome.fa", "genes": "genes.gtf"},
        "phenotypes": {"tables": ["traits.parquet"]},
        "phenotype_sets": {"simulated": {"traits": ["trait"], "methods": ["burden_skat"]}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def _write_vcf(path: Path, shape: Shape) -> None:
    calls = sparse.vstack([sparse.csr_array(row.clip(0)[None]) for row in shape.counts()], "csr")
    with pysam.BGZFile(str(path), "wb1", None) as file:
        file.write(vcf_header("chr1", SPACING * (shape.sites + 1), shape.names))
        for record in vcf_records(np.random.default_rng(shape.seed), shape.table, calls):
            file.write(record)


def _write_bcf(path: Path, shape: Shape) -> None:
    with path.open("wb") as file:
        command = bcftools_command("view", "-Ob1", path.with_suffix(".vcf.gz"))
        subprocess.run(command, stdout=file, check=True)


def _write_plink(path: Path, shape: Shape) -> None:
    properties = {
        "iid": shape.names,
        "chromosome": shape.table["chrom"],
        "bp_position": shape.table["pos"],
        "allele_1": shape.table["alt"],
        "allele_2": shape.table["ref"],
    }
    with create_bed(path, shape.samples, shape.sites, properties) as writer:
        for counts in shape.counts():
            writer.write(np.where(counts < 0, np.int8(-127), counts))


def _write_pgen(path: Path, shape: Shape) -> None:
    sites = shape.table[["chrom", "pos"]].assign(name=".")
    write_pgen(path.with_suffix(""), shape.names, sites, (row[None] for row in shape.counts()))


def _write_bgen(path: Path, shape: Shape) -> None:
    probabilities = np.vstack([np.eye(3), np.full(3, np.nan)])
    with BgenWriter(path, shape.samples, samples=shape.names) as writer:
        for pos, counts in zip(shape.table["pos"], shape.counts(), strict=True):
            of_site = probabilities.take(np.maximum(counts, -1), axis=0)
            writer.add_variant(f"v{pos}", f"v{pos}", "chr1", pos, ["A", "C"], of_site, bit_depth=8)

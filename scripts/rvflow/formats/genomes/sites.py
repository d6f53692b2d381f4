"""Normalises variants, and writes them as a VCF without genotypes.

bcftools gets the sites alone, so that no genotype is parsed twice.
"""

import csv
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.genomes.fasta import Reference
from rvflow.programs.bcftools import bcftools_command
from rvflow.runtime.errors import InputError


def normalize(sites: pd.DataFrame, reference: Reference | None) -> pd.DataFrame:
    """Return the chrom, pos, ref and alt of each row of `sites` in normal form, under its index.

    With a reference, bcftools trims the alleles and moves indels to the left. Without one, only the
    bases that both alleles end with are trimmed.
    """
    if reference is None:
        trimmed = [
            trim_alleles(*alleles) for alleles in zip(sites["ref"], sites["alt"], strict=True)
        ]
        return sites[VARIANT_KEY[:2]].join(
            pd.DataFrame(trimmed, sites.index, ["ref", "alt"], "str")
        )
    return _left_align(sites, reference)[VARIANT_KEY]


def trim_alleles(ref: str, alt: str) -> tuple[str, str]:
    """Remove the bases that both alleles end with, but leave each allele at least one."""
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return ref, alt


def write_sites(path: Path, sites: pd.DataFrame) -> pd.DataFrame:
    """Write a sorted VCF whose IDs number the rows of `sites`, and return its records unsorted."""
    records = sites[VARIANT_KEY].reset_index(drop=True).assign(qual=".", filter=".", info=".")
    records.insert(2, "id", records.index)
    contigs = "".join(f"##contig=<ID={contig}>\n" for contig in records["chrom"].unique())
    path.write_text(
        f"##fileformat=VCFv4.2\n{contigs}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    )
    ordered = records.sort_values(["chrom", "pos"], kind="stable")
    ordered.to_csv(path, sep="\t", header=False, index=False, mode="a")
    return records


def _left_align(sites: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    if sites.empty:
        return sites
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "given.vcf"), Path(folder, "result.vcf")
        records = write_sites(given, sites)
        arguments = ["norm", "--fasta-ref", reference.path, "--no-version", "-o", result, given]
        done = subprocess.run(bcftools_command(*arguments), capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"bcftools norm failed: {done.stderr.strip()}")
        with result.open() as file:
            next(line for line in file if line.startswith("#CHROM"))
            types = dict.fromkeys(records, "str") | {"pos": "int64", "id": "int64"}
            answers = pd.read_csv(
                file,
                sep="\t",
                names=list(records),
                dtype=types,
                na_filter=False,
                quoting=csv.QUOTE_NONE,
            )
    return answers.set_index("id").loc[records.index].set_axis(sites.index)

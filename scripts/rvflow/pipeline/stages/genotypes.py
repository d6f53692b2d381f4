"""The stage from the user's call files, or a finished store, to the genotype store."""

import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rvflow.formats.bgzf import bgzipped_start
from rvflow.formats.call_formats import CALL_FORMATS, with_companions
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage, without
from rvflow.runtime.files import STORE

DEEPRVAT_FILES = [
    "genotypes.h5",
    "variants.parquet",
    "annotations.parquet",
    "protein_coding_genes.parquet",
]
BYTES_PER_GENE_BLOCK = 200_000_000
MOST_DEFAULT_BLOCKS = 64
MOST_GENE_BLOCKS = 512  # for costly methods or many traits
VCF_BLOCK_FACTOR = 10  # times `block_mb`, so that each of a biobank's pVCF files stays one job


class CallBlock(NamedTuple):
    """The variants that one QC job reads."""

    files: list[Path]  # the call file, and those beside it
    part: tuple[int, int]  # such as the third of eight parts of that file


class Genotypes(Stage):
    """QC of each block of calls, and the join of the blocks."""

    name = "genotypes"
    REFERENCE = Output("reference")
    WITHDRAWAL = Output("qc/withdrawal.json")
    BLOCK = Output("per_person/blocks/{block}")
    STORE = Output(STORE)
    VARIANT_QC = Output("qc/variants.parquet")
    SAMPLE_QC = Output("per_person/sample_qc.tsv")
    SUMMARY = Output("qc/summary.tsv")
    DISTRIBUTIONS = Output("qc/distributions.tsv")

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        yield "genotypes", self.deeprvat_files or self.genotype_files
        yield "reference", [path for _, path in self.config.reference or []]
        yield "withdrawn", [self.config.withdrawn] if self.config.withdrawn else []

    def targets(self) -> dict[str, list[str]]:
        return {"qc": [self.STORE], WHOLE_RUN: [self.STORE]}

    def report_files(self, name: str) -> dict[str, Any]:
        files = {"qc_summary": self.SUMMARY, "qc_distributions": self.DISTRIBUTIONS}
        return files if self.blocks else {}

    @cached_property
    def call_files(self) -> list[list[Path]]:
        """Each call file, with those that belong beside it."""
        genotypes = self.config.genotypes
        if (call_format := genotypes.call_format) is None:
            return []
        return [with_companions(path, call_format) for path in getattr(genotypes, call_format)]

    @cached_property
    def blocks(self) -> dict[str, CallBlock]:
        """The blocks by name. A name depends on the file's name, and on its folder if names repeat.

        Adding a file of another name, or moving the study, therefore reruns no block.
        """
        blocks, namesakes = {}, defaultdict(list)
        for files in self.call_files:
            namesakes[files[0].name].append(files[0].parent)
        common_folder = {name: os.path.commonpath(paths) for name, paths in namesakes.items()}
        for files in self.call_files:
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", files[0].name.partition(".")[0])[:60]
            distinct = files[0].relative_to(common_folder[files[0].name])
            name = f"{stem}-{hashlib.sha256(bytes(distinct)).hexdigest()[:8]}"
            n_parts = self._n_parts(files[0])
            for part in range(1, n_parts + 1):
                blocks[name + f"-{part}" * (n_parts > 1)] = CallBlock(files, (part, n_parts))
        return blocks

    def _n_parts(self, path: Path) -> int:
        """Return how many jobs split a call file. A VCF can be split only if it is bgzipped."""
        genotypes = self.config.genotypes
        n_parts = path.stat().st_size / (genotypes.block_mb * 1e6)
        if not CALL_FORMATS[str(genotypes.call_format)].seekable:
            n_parts /= VCF_BLOCK_FACTOR
            if n_parts > 1 and bgzipped_start(path) != b"##":
                return 1
        return math.ceil(n_parts) or 1

    @property
    def deeprvat_files(self) -> list[Path]:
        """The files of upstream DeepRVAT's data folder, if the genotypes come from one."""
        folder = self.config.genotypes.deeprvat
        return [folder / name for name in DEEPRVAT_FILES] if folder else []

    @property
    def genotype_files(self) -> list[Path]:
        """The user's files that hold the genotypes, in whichever form."""
        store = self.config.genotypes.store
        calls = [path for files in self.call_files for path in files]
        return [store] if store else calls or self.deeprvat_files[:2]

    @cached_property
    def genotype_mb(self) -> float:
        return sum(path.stat().st_size for path in self.genotype_files) / 1e6

    @property
    def reference(self) -> str | list[str]:
        """The indexed FASTA, as a rule's input. A config may have none."""
        return self.REFERENCE if self.config.reference else []

    @property
    def withdrawal(self) -> dict[str, Any]:
        """The inputs that make a job wait until the files about withdrawn people are erased."""
        withdrawn = self.config.withdrawn
        return {"withdrawn": withdrawn or [], "erased": self.WITHDRAWAL if withdrawn else []}

    def n_gene_blocks(self, cost: float, most: int = MOST_GENE_BLOCKS) -> int:
        """Return how many jobs split the genes, for work of this relative cost per stored byte."""
        call_format = self.config.genotypes.call_format
        bulk = CALL_FORMATS[call_format].bulk if call_format else 1
        by_size = min(self.genotype_mb * 1e6 / bulk / BYTES_PER_GENE_BLOCK, MOST_DEFAULT_BLOCKS)
        return self.config.gene_blocks or min(math.ceil(cost * by_size) or 1, most)

    def block_settings(self) -> dict[str, Any]:
        """Return the QC settings that apply within a block."""
        return without(asdict(self.config.qc), "max_sample_missing", "preset")

    def qc_seconds(self, mb: Sizes) -> float:
        per_mb = 1 if self.config.genotypes.call_format == "pgen" else 0.2  # PGEN is the densest
        return 10 + per_mb * mb.calls / self.blocks[mb.wildcards.block].part[1]

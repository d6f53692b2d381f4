"""From a pVCF to the store with all QC, beside bcftools, and the memory that a wide block takes."""

import shutil
from pathlib import Path

from measure import RVFLOW, cpu_seconds, run_program
from rvflow.config.settings.qc import QcSettings
from rvflow.formats.calls import open_calls
from rvflow.formats.genomes.fasta import Reference
from rvflow.qc.block import filter_block
from rvflow.qc.join import QcFiles, join_blocks


def _run_qc(folder: Path, n_samples: int, n_genes: int):
    log = folder.with_suffix(".log")
    sizes = ["--samples", n_samples, "--genes", n_genes, "--variants-per-gene", 100]
    run_program([*RVFLOW, "simulate", folder, *sizes, "--causal-genes", 0], log)
    return run_program([*RVFLOW, "run", folder / "config.yaml", "qc"], log)


def ingest_seconds(folder: Path) -> tuple[float, float, float | None]:
    """For 20,000 samples x 1,500 sites: the library, the workflow, and `bcftools view -Ou`."""
    workflow = _run_qc(folder, 20_000, 15)
    vcf, settings = folder / "calls/chr1.vcf.gz", QcSettings()

    def ingest() -> None:
        reference = Reference(folder / "results/reference")
        filter_block(open_calls("vcf", [vcf]), reference, folder / "block.h5", settings)
        outputs = QcFiles.beside(folder / "store.h5")
        join_blocks({folder / "block.h5": vcf}, outputs, settings.max_sample_missing)

    view = ["bcftools", "view", "-Ou", "-o", "/dev/null", vcf]
    peer = None
    if shutil.which("bcftools"):
        peer = sorted(run_program(view, folder / "bcftools.log").seconds for _ in range(3))[1]
    return cpu_seconds(ingest, 3)[0], workflow.seconds, peer


def wide_block_gb(folder: Path) -> float:
    return _run_qc(folder, 500_000, 3).peak_gb

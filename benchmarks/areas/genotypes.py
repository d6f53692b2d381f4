"""Each genotype format to the store and back out, and stores of awkward shapes."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from call_files import SUFFIXES, Shape, write_cohort
from interfaces import Timing, jobs_of, run_until, simulate
from measure import RVFLOW, cpu_seconds, run_program
from rvflow.config.settings.qc import QcSettings
from rvflow.formats.call_formats import with_companions
from rvflow.qc.block import filter_to_folder
from rvflow.qc.export import export_calls, export_deeprvat, export_vcf
from rvflow.qc.import_deeprvat import import_genotypes
from rvflow.qc.join import QcFiles, join_blocks
from rvflow.runtime.files import STORE
from rvflow.store.genotypes import Store
from rvflow.units.frequencies import write_frequencies

NAMES = {"vcf": "VCF", "bcf": "BCF", "plink": "PLINK 1", "pgen": "PGEN", "bgen": "BGEN"}
SMALL = Shape(3000, 400)
LARGE = {
    "vcf": Shape(60_000, 600),
    "bcf": Shape(60_000, 600),
    "plink": Shape(150_000, 12_000),
    "pgen": Shape(300_000, 30_000),
    "bgen": Shape(150_000, 1500),
}
AWKWARD = {
    "90% common": Shape(300_000, 500, common=0.9),
    "0.2% missing": Shape(500_000, 30_000, common=0, missing=0.002),
}


def _size(shape: Shape) -> str:
    return f"{shape.samples:,} x {shape.sites:,} sites"


def _steps(config: Path, call_format: str) -> dict[str, Callable[[], None]]:
    """The library's functions behind three rules."""
    folder, key = config.parent / "python", call_format.replace("bcf", "vcf")
    files = with_companions(config.with_name(f"calls.{SUFFIXES[call_format]}"), key)
    reference, block, store = config.parent / "results/reference", folder / "block", folder / "s.h5"

    def join() -> None:
        join_blocks(dict.fromkeys(block.iterdir(), files[0]), QcFiles.beside(store), 0.1)

    def count() -> None:
        with Store(store) as opened:
            write_frequencies(store, np.ones(opened.n_samples, bool), folder / "f.parquet")

    return {
        "filter_block": partial(filter_to_folder, key, files, reference, block, QcSettings()),
        "join_blocks": join,
        "count_alleles": count,
    }


def first_run(name: str, given: str, config: Path, steps: dict[str, Callable[[], None]]) -> Timing:
    """These rules compile nothing, so one run tells their cost."""
    whole = run_until(config, list(steps)[-1:], "--cores", 1)
    jobs = jobs_of(config.parent / "results").loc[list(steps)]
    python = sum(cpu_seconds(step)[0] for step in steps.values())
    peak_gb = jobs["peak_mb"].max() / 1000
    return Timing(name, given, python, jobs["seconds"].sum(), whole.seconds, peak_gb)


def _peer(folder: Path, call_format: str, given: str) -> Iterator[Timing]:
    """Neither applies any QC."""
    path = folder / f"calls.{SUFFIXES[call_format]}"
    plink2 = ["plink2", "--make-pgen", "--threads", 1, "--memory", 2000, "--out", folder / "peer"]
    command = {
        "plink": [*plink2, "--bfile", folder / "calls"],
        "pgen": [*plink2, "--pfile", folder / "calls"],
        "bgen": [*plink2, "--bgen", path, "ref-first"],
    }.get(call_format, ["bcftools", "view", "-Ou", "-o", os.devnull, path])
    if shutil.which(command[0]):
        name = f"{NAMES[call_format]}, peer: `{command[0]} {command[1]}`"
        yield Timing(
            name, given, None, None, run_program(command, folder / "peer.log").seconds, None
        )


def _formats(folder: Path) -> Iterator[Timing]:
    for call_format, large in LARGE.items():
        for shape in (SMALL, large):
            cohort_folder = folder / f"{shape.samples}x{shape.sites}"
            shutil.rmtree(cohort_folder / "results", ignore_errors=True)
            config = write_cohort(cohort_folder, call_format, shape)
            steps = _steps(config, call_format)
            del steps["count_alleles"]
            yield first_run(f"{NAMES[call_format]} to the store", _size(shape), config, steps)
        yield from _peer(cohort_folder, call_format, _size(large))


def _awkward(folder: Path) -> Iterator[Timing]:
    for name, shape in AWKWARD.items():
        config = write_cohort(folder / name.split()[1], "pgen", shape)
        run_until(config, ["count_alleles"], "--cores", 1)
        jobs, path = jobs_of(config.parent / "results"), config.parent / "results" / STORE
        with Store(path) as store:
            n_calls = sum(calls.nnz for _, calls in store.blocks())
            genes = np.array_split(np.arange(store.n_variants), store.n_variants // 360)
            reading = cpu_seconds(lambda: [store.read(rows).nnz for rows in genes])[0]  # noqa: B023
        given = f"{_size(shape)}, {name}"
        for rule, step in _steps(config, "pgen").items():
            seconds, peak_mb = jobs.loc[rule, ["seconds", "peak_mb"]]
            yield Timing(f"`{rule}`", given, cpu_seconds(step)[0], seconds, None, peak_mb / 1000)
        stored = f"{n_calls / 1e6:.0f} million calls of {path.stat().st_size / n_calls:.2f} bytes"
        yield Timing("Reading every gene", f"{name}: {stored}", reading, None, None, None)


def _exports(folder: Path, samples: int, genes: int) -> Iterator[Timing]:
    config = simulate(
        folder,
        samples=samples,
        genes=genes,
        causal_genes=0,
        quantitative_traits=1,
        covariates=2,
        seed=31,
    )
    run_until(config, ["annotate_variants"])
    results, given = folder / "results", f"{samples:,} x {genes} genes"
    annotated = results / "annotations", results / "genes.parquet"
    with Path(os.devnull).open("w") as nowhere:
        exports = {
            "calls": partial(export_calls, results / STORE, nowhere),
            "vcf": partial(export_vcf, results / STORE, nowhere),
            "deeprvat": partial(export_deeprvat, results / STORE, *annotated, folder / "python"),
        }
        for form, export in exports.items():
            target = [folder / "upstream"] * (form == "deeprvat")
            cost = run_program([*RVFLOW, "export", form, results, *target], Path(os.devnull))
            yield Timing(
                f"`export {form}`", given, cpu_seconds(export)[0], None, cost.seconds, None
            )
    config = folder / "upstream/config.yaml"
    config.write_text(yaml.safe_dump({"output": "results", "genotypes": {"deeprvat": "."}}))
    step = partial(import_genotypes, config.parent, folder / "imported.h5")
    yield first_run("Upstream DeepRVAT's to the store", given, config, {"import_deeprvat": step})


def interfaces(folder: Path) -> Iterator[Timing]:
    yield from _formats(folder)
    yield from _exports(folder / "small", 3000, 5)
    yield from _exports(folder / "large", 150_000, 120)
    yield from _awkward(folder)

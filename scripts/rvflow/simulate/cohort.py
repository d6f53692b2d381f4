"""A simulated cohort as the files that a user would bring, with its config and its truth."""

import textwrap
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pysam
import yaml

from rvflow import __version__
from rvflow.config.load import load_config
from rvflow.formats.columns import (
    CADD_PHRED,
    DEEPRIPE,
    MISSENSE,
    MODEL_TERMS,
    PLOF,
    STORE_ROW,
    VARIANT_KEY,
    consequence,
)
from rvflow.formats.tables.result_tables import write_table
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import STORE, new_folder
from rvflow.runtime.lineage import Lineage
from rvflow.runtime.progress import progress
from rvflow.simulate.annotations import simulate_annotations
from rvflow.simulate.common import simulate_common
from rvflow.simulate.follow_up import (
    ONE_ANCESTRY,
    one_ancestry_set,
    prediction_section,
    write_conditions,
    write_context,
)
from rvflow.simulate.genome import gene_sizes, simulate_chromosome
from rvflow.simulate.genotypes import (
    MAX_FREQUENCY,
    allele_counts,
    vcf_header,
    vcf_records,
)
from rvflow.simulate.population import Population
from rvflow.simulate.scenario import Scenario
from rvflow.simulate.traits import Traits
from rvflow.store.annotations import load_annotations
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import Store
from rvflow.units.genes import genes_of_block

GENES_PER_CHROMOSOME, MOST_CHROMOSOMES = 30, 22
LEAST_LOAD = 5  # a real gene can be causal if its carriers add up to this many fully impaired
PAPER_SIZED = 50_000  # smaller cohorts get wider thresholds


class _Effects:
    """Writes the hidden impairments and their annotations, a contig at a time."""

    def __init__(
        self, rng: np.random.Generator, scenario: Scenario, folder: Path, closing: ExitStack
    ) -> None:
        self._rng, self._scenario, self._folder, self._closing = rng, scenario, folder, closing
        self._writers: dict[str, pq.ParquetWriter] = {}
        self.names: list[str] = []

    def draw(self, rows: pd.DataFrame) -> np.ndarray:
        """Draw and write these variants' annotations and impairments, and return the latter."""
        flags = rows[PLOF].to_numpy(bool), rows[MISSENSE].to_numpy(bool)
        impairment, annotations = simulate_annotations(
            self._rng, *flags, rows["MAF"].to_numpy(), self._scenario
        )
        keys = rows[[*VARIANT_KEY, "gene_id"]].reset_index(drop=True)
        self._append("annotations.parquet", keys.join(annotations))
        self._append("true_impairment.parquet", keys.assign(impairment=impairment))
        self.names = list(annotations)
        return impairment

    def _append(self, name: str, rows: pd.DataFrame) -> None:
        table = pa.Table.from_pandas(rows, preserve_index=False)
        if name not in self._writers:
            writer = pq.ParquetWriter(self._folder / name, table.schema)
            self._writers[name] = self._closing.enter_context(writer)
        self._writers[name].write_table(table)


def simulate_cohort(folder: Path, scenario: Scenario) -> Path:
    """Write a cohort, its truth and its config into a new folder, and return the config's path.

    A seed gives the same cohort as VCF files and as a store.
    """
    rng, depth_rng = np.random.default_rng(scenario.seed).spawn(2)
    n = scenario.samples
    samples = [f"S{number:0{len(str(n))}d}" for number in range(1, n + 1)]
    sizes = gene_sizes(rng, scenario.genes, scenario.variants_per_gene)
    numbers = np.arange(1, scenario.genes + 1)
    traits = Traits(rng, scenario, [f"SIMG{number:06d}" for number in numbers], samples)
    n_chromosomes = min(-(-scenario.genes // GENES_PER_CHROMOSOME), MOST_CHROMOSOMES)
    as_store, population = scenario.genotypes == "store", Population(scenario)
    with new_folder(folder) as draft, ExitStack() as closing:
        fasta = closing.enter_context((draft / "reference.fa").open("w"))
        gtf = closing.enter_context((draft / "genes.gtf").open("w"))
        store = (
            closing.enter_context(create_store(draft / "genotypes.h5", samples))
            if as_store
            else None
        )
        effects, sites = _Effects(rng, scenario, draft, closing), []
        for index, gene_numbers in enumerate(
            progress(np.array_split(numbers, n_chromosomes), "chromosomes")
        ):
            chromosome = simulate_chromosome(
                rng, f"chr{index + 1}", gene_numbers, sizes[gene_numbers - 1]
            )
            name, sequence, variants = chromosome.name, chromosome.sequence, chromosome.variants
            lines = (sequence[start : start + 60] for start in range(0, len(sequence), 60))
            fasta.write("\n".join([f">{name}", *lines]) + "\n")
            gtf.writelines(chromosome.gtf)
            sites.append(variants[VARIANT_KEY])
            counts = allele_counts(rng, len(variants), n)
            flags = {
                PLOF: variants["kind"].isin(["stop", "frameshift", "splice"]),
                MISSENSE: variants["kind"] == "missense",
            }
            impairment = effects.draw(variants.assign(**flags, MAF=counts / (2 * n)))
            with ExitStack() as per_chromosome:
                if not store:
                    (draft / "calls").mkdir(exist_ok=True)
                    vcf = pysam.BGZFile(str(draft / "calls" / f"{name}.vcf.gz"), "wb1", None)  # type: ignore[arg-type]
                    per_chromosome.enter_context(vcf).write(
                        vcf_header(name, len(sequence), samples)
                    )
                for gene_id, rows in variants.groupby("gene_id").indices.items():
                    calls = population.rare_calls(rng, counts[rows])
                    traits.add_gene(gene_id, calls, impairment[rows])
                    if store:
                        store.append(calls)
                    else:
                        for record in vcf_records(depth_rng, variants.iloc[rows], calls):
                            vcf.write(record)
        if store:
            store.describe(pd.concat(sites))
        sources = {
            "genotypes": {"store": "genotypes.h5"} if store else {"vcf": ["calls/*.vcf.gz"]},
            "reference": {"fasta": "reference.fa", "genes": "genes.gtf"},
        }
        _finish(draft, scenario, traits, effects, sources, population, samples)
    return folder / "config.yaml"


def simulate_on_results(folder: Path, config_path: Path, scenario: Scenario) -> Path:
    """Simulate annotations and traits for real genotypes, and return the new config's path.

    The run of `config_path` must have reached `annotate`.
    """
    from rvflow.pipeline.stages.annotation import Annotation  # the rest must load on Python 3.12

    config = load_config(config_path)
    annotations = config.output / Annotation.ANNOTATIONS
    gene_table = config.output / Annotation.GENES
    if config.reference is None or config.genotypes.deeprvat:
        raise InputError(f"{config_path} imports its annotations. Give a config with a reference.")
    if scenario.siblings > 1 or scenario.second_ancestry:
        raise InputError(
            "Real genotypes have their own relatives and ancestries. Do not ask for any."
        )
    if not gene_table.exists():
        raise InputError(f"{gene_table} does not exist. First: rvflow run {config_path} annotate")
    Lineage(config.output).check_belongs(annotations.name, gene_table.name)
    store_path = config.output.resolve() / STORE
    genes = genes_of_block(gene_table)
    rng = np.random.default_rng(scenario.seed)
    with Store(store_path) as store, new_folder(folder) as draft, ExitStack() as closing:
        effects, pieces = _Effects(rng, scenario, draft, closing), []
        for _, of_contig in progress(genes.groupby("chrom", sort=False), "contigs"):
            rows = load_annotations(
                annotations, of_contig, [*VARIANT_KEY, STORE_ROW, PLOF, MISSENSE, "AF", "MAF"]
            )
            rows = rows[["gene_id", STORE_ROW, "AF", "MAF"]].assign(impairment=effects.draw(rows))
            pieces.append(rows[rows["MAF"] < MAX_FREQUENCY])
        rare = pd.concat(pieces)
        load = (
            (2 * store.n_samples * rare["MAF"] * rare["impairment"] ** 2)
            .groupby(rare["gene_id"])
            .sum()
        )
        traits = Traits(
            rng, scenario, load.index[load >= LEAST_LOAD].tolist(), store.samples.tolist()
        )
        for gene_id, rows in rare[rare["gene_id"].isin(traits.truth["gene_id"])].groupby("gene_id"):
            calls = store.read_minor(
                rows[STORE_ROW].to_numpy(), rows["AF"].to_numpy() > 0.5, with_missing=False
            )
            traits.add_gene(gene_id, calls, rows["impairment"].to_numpy())
        sources = {
            "genotypes": {"store": str(store_path)},
            "reference": config.reference.model_dump(mode="json"),
        }
        population = Population(replace(scenario, samples=store.n_samples))
        _finish(draft, scenario, traits, effects, sources, population, store.samples.tolist())
    return folder / "config.yaml"


def _finish(
    folder: Path,
    scenario: Scenario,
    traits: Traits,
    effects: _Effects,
    sources: dict[str, Any],
    population: Population,
    samples: list[str],
) -> None:
    """Write the traits, the truth, any further inputs that the scenario needs, and the config."""
    n, polygenic = len(samples), None
    if scenario.common_snps:
        polygenic = simulate_common(folder, scenario, population, samples, traits.names)
    values, covariates = traits.tables(population.ancestry, polygenic)
    write_table(folder / "traits.tsv", values)
    write_table(folder / "covariates.tsv", covariates)
    write_table(folder / "truth.tsv", traits.truth)
    inputs = ["MAF_MB", *map(consequence, MODEL_TERMS), *effects.names]
    analysis: dict[str, Any] = {
        "traits": traits.names,
        "covariates": list(covariates)[1:],
        "methods": ["deeprvat", "burden_skat"],
        "deeprvat": {
            "annotations": [name for name in inputs if name not in (CADD_PHRED, *DEEPRIPE)]
        },
    }
    if n < PAPER_SIZED:
        max_maf = 0.01 if n >= 5000 else MAX_FREQUENCY
        analysis["variants"] = {"max_maf": max_maf}
        analysis["burden_skat"] = {"min_eaf": 5 if n >= 5000 else 1}
        analysis["deeprvat"]["training_max_maf"] = max_maf
    if scenario.siblings > 1:
        pairs = pd.DataFrame(np.array(samples)[population.sibling_pairs()], columns=["ID1", "ID2"])
        write_table(folder / "kinship.tsv", pairs.assign(Kinship=0.25))
        sources = sources | {"kinship": {"table": "kinship.tsv"}}
        if scenario.common_snps:
            analysis["whole_genome"] = {"plink": "common.bed"}
    sets = {"simulated": analysis}
    if scenario.test_share:
        analysis["prediction"] = prediction_section(scenario, traits.names)
    if scenario.replicated_share:
        analysis["context"] = write_context(folder, scenario, traits.truth)
    if scenario.replicated_share and scenario.common_snps:
        analysis["conditional"] = write_conditions(folder, traits.names)
    if scenario.replicated_share and scenario.second_ancestry:
        sets |= one_ancestry_set(folder, analysis, np.array(samples)[population.ancestry == 0])
        analysis["context"]["compare_with"] = [ONE_ANCESTRY]
    config = {
        "output": "results",
        **sources,
        "annotations": {"tables": ["annotations.parquet"]},
        "phenotypes": {"tables": ["traits.tsv", "covariates.tsv"]},
        "phenotype_sets": sets,
    }
    origin = ", ".join(f"{name}={value}" for name, value in asdict(scenario).items())
    lines = textwrap.wrap(f"Simulated by rvflow {__version__}: {origin}", 96)
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
    (folder / "config.yaml").write_text("".join(f"# {line}\n" for line in lines) + text)

"""Wall time to train the benchmark cohort's 30 models, on a GPU if there is one.

It calls the library alone, so it runs without Snakemake.
"""

import tempfile
import time
from pathlib import Path

import torch

from rvflow.annotate.build import annotate_from_gene_model
from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.results import combine_tests, gene_results
from rvflow.config.load import load_config
from rvflow.deeprvat.seed_genes import build_training_data
from rvflow.deeprvat.train import train
from rvflow.deepset.problem import RECIPES, Models
from rvflow.formats.genomes.fasta import index_fasta
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.simulate.cohort import simulate_cohort
from rvflow.simulate.scenario import PRESETS
from rvflow.store.genotypes import Store
from rvflow.units.frequencies import write_frequencies
from rvflow.units.genes import GeneSource, genes_of_block

SEEDS_PER_TRAIT = 20


def seeded_training_data(source, results, cohort, settings):
    """The seeds are each quantitative trait's best genes by burden/SKAT."""
    rank = results.groupby("trait")["log_p"].rank(method="first")
    is_binary = results["trait"].map(dict(zip(cohort.traits, cohort.binary, strict=True)))
    results = results.assign(significant=(rank <= SEEDS_PER_TRAIT) & ~is_binary)
    return build_training_data(source, results, cohort, settings.deeprvat)


def train_all(cohort, data, settings, recipe="default", together=False):
    folds, restarts = range(settings.deeprvat.folds), settings.deeprvat.restarts
    parts = [folds] if together else [[fold] for fold in folds]
    return Models.joined(
        [train(cohort, data, part, RECIPES[recipe], restarts, 0) for part in parts]
    )


def simulated(folder, scenario):
    """A cohort up to its burden/SKAT results: settings, cohort, gene source, genes and results."""
    config = load_config(simulate_cohort(folder, scenario))
    settings, store = config.phenotype_sets["simulated"], config.genotypes.store
    annotations, gene_table = config.output / "annotations", config.output / "genes.parquet"
    index_fasta(config.reference.fasta, config.output / "reference")
    sources = config.output / "reference", config.reference.genes, config.annotations.tables
    annotate_from_gene_model(store, *sources, 300, annotations, gene_table)
    with Store(store) as opened:
        cohort = prepare_cohort(
            opened.samples, config.phenotypes.tables, settings.traits, settings.covariates
        )
    write_frequencies(store, cohort.included, folder / "frequencies.parquet")
    source = GeneSource(store, annotations, folder / "frequencies.parquet", settings.variant_filter)
    genes, nulls = genes_of_block(gene_table), cohort.null_models()
    outcomes = combine_tests(
        as_table(run_method(load_method("burden_skat", source, {}), genes, nulls))
    )
    results = gene_results(outcomes, genes, settings.traits, ["burden_skat"], settings.alpha)
    return settings, cohort, source, genes, results


def main(folder):
    settings, cohort, source, _, results = simulated(folder, PRESETS["benchmark"])
    data = seeded_training_data(source, results, cohort, settings)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU"
    for together, how in ((False, "fold by fold"), (True, "all at once")):
        started = time.perf_counter()
        n_epochs = train_all(cohort, data, settings, together=together).validation_loss.shape[1]
        print(
            f"30 models on {device}, {how}: {time.perf_counter() - started:.1f} s, {n_epochs} epochs"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "cohort"))

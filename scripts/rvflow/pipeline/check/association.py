"""Checking, in a small study, which variants each set's methods will take."""

from dataclasses import replace

from rvflow.association.engine import load_method
from rvflow.association.losses import enter_variants
from rvflow.association.quantiles import write_quantiles
from rvflow.config.settings.variants import VariantFilter
from rvflow.pipeline.check.study import SetCheck
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.units.frequencies import write_frequencies
from rvflow.units.genes import GeneSource, genes_of_block


def check_set(check: SetCheck) -> None:
    """Count the set's alleles and load its methods. This gives later stages the set's genes."""
    name, trial, findings = check.name, check.study.trial, check.study.findings
    # After another problem, such as a missing file, the same would only come up again.
    if not trial.annotations.exists() or findings.problems.messages:
        return
    stage, phenotypes = check.study.plan[Association], check.study.plan[Phenotypes]
    chosen = stage.sets[name]
    frequencies, quantiles = trial.folder / "frequencies", trial.folder / "quantiles"
    max_maf = (phenotypes.pruning_settings(name) or {}).get("max_maf", 1.0)
    pruning = check.ancestry, chosen.pruning, max_maf
    write_frequencies(trial.store, check.cohort.included, frequencies, *pruning)
    if ranked := stage.ranked_annotations(name):
        write_quantiles(quantiles, trial.annotations, *ranked)
    variant_filter = VariantFilter(**phenotypes.variant_filter(name))
    source = GeneSource(trial.store, trial.annotations, frequencies, variant_filter, quantiles)
    methods = [load_method(m, source, s) for m, s in stage.all_method_settings(name).items()]
    findings.warnings += [f"{name}: {note}" for method in methods for note in method.notes]
    enter_variants(
        replace(source, variant_filter=VariantFilter(**phenotypes.widest_filter(name))),
        genes_of_block(trial.genes),
        methods if len(methods) == len(chosen.methods) else [],
    )
    check.source = source

"""Checking that a set has seed genes to train on, or that its pretrained model fits the study."""

import pandas as pd

from rvflow.association.engine import load_method, method_table
from rvflow.association.results import combine_tests, gene_results, without_few_carriers
from rvflow.config.settings.deeprvat import MODEL_FILE
from rvflow.deeprvat.folds import check_new_cohort, load_folds
from rvflow.deeprvat.pretrained import load_pretrained
from rvflow.deeprvat.seed_genes import build_training_data, read_seed_genes
from rvflow.deeprvat.training_cohort import check_other_carriers
from rvflow.deepset.problem import Models
from rvflow.pipeline.check.study import SetCheck
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record
from rvflow.units.genes import GeneSource, genes_of_block

MOST_SEED_TESTS = 2000  # gene-trait pairs


def check_set(check: SetCheck) -> None:
    """Check where the set's model will come from, if it needs one."""
    plan = check.study.plan
    if plan.sets[check.name].trains:
        _check_seeds(check)
    elif plan.sets[check.name].is_scored and not plan.config.trainer(check.name):
        _check_pretrained(check)


def _check_pretrained(check: SetCheck) -> None:
    study, name, source = check.study, check.name, check.source
    stage, folder = study.plan[DeepRvat], study.plan.sets[name].pretrained
    assert folder is not None
    if source:
        genes = genes_of_block(study.trial.genes)
        models = load_pretrained(folder, source, genes, stage.muted_inputs(name))
    else:
        study.findings.unread.append(f"{name}: whether the model in {folder} fits the study")
        if not (folder / MODEL_FILE).is_file():
            return
        models = load_record(folder / MODEL_FILE, "model", Models)
    if people := stage.pretrained_files(name)["people"]:
        load_folds(people, check.samples, models.n_folds, models.tag)
    elif source:
        with Store(source.store) as store:
            check_new_cohort(models.cohort, store.samples, store.n_variants)
            check_other_carriers(models.carriers, store)


def _check_seeds(check: SetCheck) -> None:
    """Training stops for want of seed genes, so a study that is small enough looks for them."""
    name, findings, chosen = check.name, check.study.findings, check.study.plan.sets[check.name]
    source = check.source if check.has_all_traits else None
    if source and (results := _seed_results(check, source)) is not None:
        build_training_data(source, results, check.cohort, chosen.deeprvat)
    elif chosen.seed_genes:
        findings.unread.append(f"{name}: the genes of {chosen.seed_genes}")
    else:
        findings.risks.append(
            f"{name} trains DeepRVAT, which needs {chosen.deeprvat.min_seed_genes} or more seed "
            "genes. Only the run can tell how many burden/SKAT finds: see the target `seed_genes`."
        )


def _seed_results(check: SetCheck, source: GeneSource) -> pd.DataFrame | None:
    plan, gene_table = check.study.plan, check.study.trial.genes
    chosen, genes = plan.sets[check.name], load_frame(gene_table, "gene table")
    if chosen.seed_genes:
        return read_seed_genes(chosen.seed_genes, genes, chosen.traits)
    tested = genes_of_block(gene_table)
    if chosen.whole_genome or len(tested) * len(chosen.traits) > MOST_SEED_TESTS:
        return None
    seed_test = plan[Association].method_settings(check.name, "burden_skat")
    outcomes = method_table(load_method("burden_skat", source, seed_test), tested, check.cohort)
    combined = combine_tests(without_few_carriers(outcomes, chosen.min_carriers))
    return gene_results(combined, genes, chosen.traits, ["burden_skat"], chosen.deeprvat.seed_alpha)

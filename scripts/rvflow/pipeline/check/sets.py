"""Checking each phenotype set: its people and traits and, in a small study, its variants."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import pandas as pd

from rvflow.association.engine import load_method, method_table
from rvflow.association.losses import enter_people, enter_variants
from rvflow.association.methods.staar import write_quantiles
from rvflow.association.results import combine_tests, gene_results, without_few_carriers
from rvflow.config.settings import MODEL_FILE, VariantFilter
from rvflow.deeprvat.folds import check_new_cohort, load_folds
from rvflow.deeprvat.pretrained import load_pretrained
from rvflow.deeprvat.seed_genes import build_training_data, read_seed_genes
from rvflow.deeprvat.training_cohort import check_other_carriers
from rvflow.deepset.problem import Models
from rvflow.hits.conditions import check_people, listed_conditions
from rvflow.hits.site_genotypes import SiteGenotypes
from rvflow.phenotypes.ancestry import (
    ancestry_probabilities,
    load_probabilities,
    save_probabilities,
)
from rvflow.phenotypes.cohort import Cohort
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.check import outlook
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.trial import MOST_GENOTYPE_MB, Trial, megabytes
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.deeprvat import ModelPlan
from rvflow.pipeline.stages.whole_genome import WholeGenomePlan
from rvflow.runtime.left_out import collecting
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record
from rvflow.units.frequencies import reference_ancestry, write_frequencies
from rvflow.units.genes import GeneSource, genes_of_block
from rvflow.whole_genome.loco import loco_columns
from rvflow.whole_genome.snps import Panel

TRAIT_VALUES_HELD = 40_000_000  # at a time, which takes 2 GB: this runs on login nodes
MOST_SEED_TESTS = 2000  # gene-trait pairs


def check_sets(plan: Plan, samples: pd.Index, trial: Trial, findings: Findings) -> None:
    """Prepare every set's cohort, as the run will."""
    ancestry_table = trial.folder / "ancestry.tsv" if plan.config.ancestry else None
    if ancestry_table:
        with findings.problems.collect():
            if all(map(Path.is_file, plan.ancestry_files)):
                probabilities = ancestry_probabilities(samples, **plan.ancestry_settings())
                save_probabilities(ancestry_table, samples, probabilities)
        if not ancestry_table.exists():
            return
    for name in plan.sets:
        if all(map(Path.is_file, plan.cohort_files(name))):
            _SetCheck(plan, name, samples, ancestry_table, trial, findings).run()


class _SetCheck:
    def __init__(
        self,
        plan: Plan,
        name: str,
        samples: pd.Index,
        ancestry_table: Path | None,
        trial: Trial,
        findings: Findings,
    ) -> None:
        self.plan, self.name, self.settings = plan, name, plan.sets[name]
        self.samples, self.ancestry_table = samples, ancestry_table
        self.trial, self.findings = trial, findings
        self.fitted: list[str] = []

    def run(self) -> None:
        traits, size = self.settings.traits, max(1, TRAIT_VALUES_HELD // len(self.samples))
        n_problems = len(self.findings.problems.messages)
        for start in range(0, len(traits), size):
            with collecting() as tally, self.findings.problems.collect():
                self._check_traits(traits[start : start + size], is_first=not self.fitted)
            # Each batch reads the same people, but has other traits.
            self.findings.left_out[self.name].add(
                (f"{part}/{start}" if entry.unit == "trait" else part, entry)
                for part, entry in tally.by_part()
            )
        if (
            not self.fitted
            and len(self.findings.problems.messages) == n_problems
            and len(traits) > size
        ):
            self.findings.problems.messages.append(
                f"No trait of the set {self.name} can be analysed. Check a few of them to see why."
            )

    def _check_traits(self, traits: list[str], is_first: bool) -> None:
        name, findings = self.name, self.findings
        settings = self.plan.cohort_settings(name)
        settings |= {"traits": traits, "allow_no_trait": traits != self.settings.traits}
        cohort = prepare_cohort(self.samples, ancestry_table=self.ancestry_table, **settings)
        enter_people(cohort)
        findings.notes += [f"{name}: {line}" for line in cohort.describe()]
        warnings = [*cohort.notes, *outlook.of_cohort(self.settings, cohort)]
        findings.warnings += [f"{name}: {text}" for text in warnings]
        self.fitted += cohort.traits
        if not (is_first and cohort.traits):
            return
        self._check_whole_genome(cohort)
        probabilities = None
        if self.ancestry_table and self.plan.prunes(name):
            probabilities = load_probabilities(self.ancestry_table)
            reference_ancestry(probabilities, cohort.included, self.settings.pruning)
        # Other problems, such as a missing file, would only come up again.
        can_try = self.trial.annotations.exists() and not findings.problems.messages
        source = self._check_variants(cohort, probabilities) if can_try else None
        if self.settings.trains:
            self._check_seeds(source if traits == self.settings.traits else None, cohort)
        elif self.settings.is_scored and not self.plan.trainer(name):
            self._check_pretrained(source)
        if source and self.settings.conditional:
            self._check_conditions(cohort)

    def _check_whole_genome(self, cohort: Cohort) -> None:
        plan, name = WholeGenomePlan(self.plan), self.name
        if name not in plan.sets or not all(map(Path.is_file, plan.files(name))):
            return
        self.findings.unread.append(f"{name}: the calls or predictions under `whole_genome`")
        for path in plan.loco_files(name):
            loco_columns(path, self.samples)
        if plan.sets[name].call_format:
            panel = Panel.of(**plan.panel(name), samples=self.samples, cohort=cohort)
            panel.candidates(plan.sets[name].snps)

    def _check_variants(self, cohort: Cohort, probabilities: pd.DataFrame | None) -> GeneSource:
        plan, name, trial = self.plan, self.name, self.trial
        frequencies, quantiles = trial.folder / "frequencies", trial.folder / "quantiles"
        max_maf = (plan.pruning_settings(name) or {}).get("max_maf", 1.0)
        pruning = probabilities, self.settings.pruning, max_maf
        write_frequencies(trial.store, cohort.included, frequencies, *pruning)
        if "staar" in self.settings.methods:
            ranked = plan.method_settings(name, "staar")["annotations"]
            write_quantiles(quantiles, trial.annotations, ranked)
        variant_filter = VariantFilter(**plan.variant_filter(name))
        source = GeneSource(trial.store, trial.annotations, frequencies, variant_filter, quantiles)
        methods = [load_method(m, source, s) for m, s in plan.all_method_settings(name).items()]
        self.findings.warnings += [f"{name}: {note}" for method in methods for note in method.notes]
        enter_variants(
            replace(source, variant_filter=VariantFilter(**plan.widest_filter(name))),
            genes_of_block(trial.genes),
            methods if len(methods) == len(self.settings.methods) else [],
        )
        return source

    def _check_pretrained(self, source: GeneSource | None) -> None:
        plan, folder = ModelPlan(self.plan), self.settings.pretrained
        assert folder is not None
        if source:
            genes = genes_of_block(self.trial.genes)
            models = load_pretrained(folder, source, genes, plan.muted_inputs(self.name))
        else:
            self.findings.unread.append(
                f"{self.name}: whether the model in {folder} fits the study"
            )
            if not (folder / MODEL_FILE).is_file():
                return
            models = load_record(folder / MODEL_FILE, "model", Models)
        if people := plan.pretrained_files(self.name)["people"]:
            load_folds(people, self.samples, models.n_folds, models.tag)
        elif source:
            with Store(source.store) as store:
                check_new_cohort(models.cohort, store.samples, store.n_variants)
                check_other_carriers(models.carriers, store)

    def _check_conditions(self, cohort: Cohort) -> None:
        settings, calls = self.settings.conditional, self.plan.conditional_calls(self.name)
        if not settings or megabytes(chain(*calls)) > MOST_GENOTYPE_MB:
            return
        with Store(self.trial.store) as store:
            genotypes = SiteGenotypes(store, settings.call_format, calls)
            check_people(genotypes, cohort.included)
            if settings.variants:
                genes = load_frame(self.trial.genes, "gene table")
                no_hits = genes[:0].assign(trait="")
                listed_conditions(
                    settings.variants, no_hits, self.settings.traits, genes, genotypes
                )

    def _check_seeds(self, source: GeneSource | None, cohort: Cohort) -> None:
        """Training stops for want of seed genes, so a study that is small enough looks for them."""
        results = self._seed_results(source, cohort) if source else None
        if source and results is not None:
            build_training_data(source, results, cohort, self.settings.deeprvat)
            return
        if self.settings.seed_genes:
            self.findings.unread.append(f"{self.name}: the genes of {self.settings.seed_genes}")
            return
        self.findings.risks.append(
            f"{self.name} trains DeepRVAT, which needs {self.settings.deeprvat.min_seed_genes} or "
            "more seed genes. Only the run can tell how many burden/SKAT finds: see the target "
            "`seed_genes`."
        )

    def _seed_results(self, source: GeneSource, cohort: Cohort) -> pd.DataFrame | None:
        settings, genes = self.settings, load_frame(self.trial.genes, "gene table")
        if settings.seed_genes:
            return read_seed_genes(settings.seed_genes, genes, settings.traits)
        tested = genes_of_block(self.trial.genes)
        if settings.whole_genome or len(tested) * len(settings.traits) > MOST_SEED_TESTS:
            return None
        seed_test = self.plan.method_settings(self.name, "burden_skat")
        outcomes = method_table(load_method("burden_skat", source, seed_test), tested, cohort)
        combined = combine_tests(without_few_carriers(outcomes, settings.min_carriers))
        alpha = settings.deeprvat.seed_alpha
        return gene_results(combined, genes, settings.traits, ["burden_skat"], alpha)

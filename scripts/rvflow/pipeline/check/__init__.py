"""Finding bad input in seconds, before any job is queued."""

import tempfile
from pathlib import Path

from rvflow.annotate.source import Genome
from rvflow.config.schema import Config
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.pipeline.check.annotations import check_annotations
from rvflow.pipeline.check.findings import Findings
from rvflow.pipeline.check.follow_up import check_follow_up
from rvflow.pipeline.check.genotypes import check_genotypes
from rvflow.pipeline.check.sets import check_sets
from rvflow.pipeline.check.software import check_software
from rvflow.pipeline.check.trial import Trial
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.deeprvat import ModelPlan
from rvflow.pipeline.stages.whole_genome import WholeGenomePlan
from rvflow.runtime.left_out import collecting
from rvflow.runtime.left_out.account import SHARED

GENE_MODEL_LINES_READ = 20_000


def check_inputs(config: Config, profile: Path | None = None) -> Findings:
    """Raise one error that lists every problem, or return what is worth knowing."""
    plan, findings = Plan(config), Findings()
    with (
        tempfile.TemporaryDirectory() as scratch,
        findings.keeping_logged_warnings(),
        findings.counting(SHARED),
    ):
        _check_all(plan, profile, Trial(plan, Path(scratch)), findings)
    findings.problems.raise_any()
    return findings


def _check_all(plan: Plan, profile: Path | None, trial: Trial, findings: Findings) -> None:
    problems, reference, genome, samples = findings.problems, None, None, None
    with problems.collect():
        plan.check_files_exist()
        ModelPlan(plan).check()
        WholeGenomePlan(plan).check()
    has_libraries = check_software(plan, profile, findings)
    with collecting():  # what the start of a file lacks is not the file's count
        if (given := plan.config.reference) and given.fasta.is_file():
            with problems.collect():
                index_fasta(given.fasta, trial.reference)
                reference = Reference(trial.reference)
                if given.genes.is_file():
                    model = read_gene_model(given.genes, reference, GENE_MODEL_LINES_READ)
                    genome = Genome(reference, model.chosen)
        check_annotations(plan, genome, findings)
    if has_libraries:
        samples = check_genotypes(plan, reference, trial, findings)
    if not problems.messages:
        with problems.collect():
            trial.annotate()
    if plan.annotates and not trial.annotations.exists():
        findings.unread.append(
            "the gene model and the annotations past their first lines, and which variants they match"
        )
    if samples is not None:
        check_sets(plan, samples, trial, findings)
    check_follow_up(plan, samples, reference, findings)

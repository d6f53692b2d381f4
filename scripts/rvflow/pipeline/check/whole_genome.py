"""Checking that the inputs of a whole-genome model have the cohort's people and enough SNPs."""

from pathlib import Path

from rvflow.pipeline.check.study import SetCheck
from rvflow.pipeline.stages.whole_genome import WholeGenome
from rvflow.whole_genome.loco import loco_columns
from rvflow.whole_genome.snps import Panel


def check_set(check: SetCheck) -> None:
    """Read the people and variants of the set's SNP files, or the people of its predictions."""
    stage, name = check.study.plan[WholeGenome], check.name
    if name not in stage.models or not all(map(Path.is_file, stage.files(name))):
        return
    check.study.findings.unread.append(f"{name}: the calls or predictions under `whole_genome`")
    for path in stage.loco_files(name):
        loco_columns(path, check.samples)
    if stage.models[name].call_format:
        panel = Panel.of(**stage.panel(name), samples=check.samples, cohort=check.cohort)
        panel.candidates(stage.models[name].snps)

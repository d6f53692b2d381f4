import re

from rvflow.pipeline.stages.whole_genome import WholeGenomePlan

whole_genome = WholeGenomePlan(plan)
try:
    whole_genome.check()
except InputError as error:
    raise WorkflowError(str(error)) from None
ADJUSTED_SETS = "|".join(map(re.escape, whole_genome.sets)) or "(?!)"
UNADJUSTED = "{set}/per_person/step1/cohort.h5"


def panel_files(wildcards):
    """What a job reads common SNPs from."""
    cohort = UNADJUSTED.format(set=wildcards.set)
    return {"store": STORE, "cohort": cohort, "given": whole_genome.files(wildcards.set)}


def level0_mb(mb):
    """A block's genotypes and predictions. The cohort's size tells the number of people."""
    own = plan.sets[mb.wildcards.set]
    million_people = mb.cohort / (24 * n_traits(mb) + 8 * len(own.covariates) + 24)
    grown_blocks = 1500 * (million_people < 0.05)
    return (
        600
        + grown_blocks
        + million_people * (4 * own.whole_genome.ridge.block_size + 110 * n_traits(mb) + 300)
    )


# In a set with a whole-genome model, the null models are fitted first and get their offsets after.
use rule fit_null_models as fit_covariates with:
    output:
        cohort=UNADJUSTED,
        people="{set}/per_person/step1/people.tsv",
    log:
        "logs/{set}/fit_covariates.log",


rule select_snps:
    input:
        unpack(panel_files),
    output:
        snps="{set}/work/snps/{block}.parquet",
    log:
        "logs/{set}/select_snps/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 1.5 * mb.cohort),
        runtime=minutes(lambda mb: 30 + 0.02 * mb.given * mb.share),
    params:
        panel=lambda wildcards: whole_genome.panel(wildcards.set),
        selection=lambda wildcards: whole_genome.selection(wildcards.set),
    script:
        "../scripts/steps/select_snps.py"


rule predict_blocks:
    input:
        unpack(panel_files),
        snps=lambda wildcards: whole_genome.snp_tables(wildcards.set),
    output:
        predictions=temp("{set}/per_person/step1/blocks/{block}.h5"),
    log:
        "logs/{set}/predict_blocks/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(level0_mb),
        runtime=minutes(lambda mb: 30 + 0.2 * mb.given * mb.share),
    params:
        panel=lambda wildcards: whole_genome.panel(wildcards.set),
        ridge=lambda wildcards: whole_genome.ridge(wildcards.set),
    script:
        "../scripts/steps/predict_blocks.py"


rule stack_blocks:
    input:
        cohort=UNADJUSTED,
        blocks=lambda wildcards: whole_genome.block_predictions(wildcards.set),
    output:
        predictions="{set}/per_person/step1/stacked/{block}.h5",
    log:
        "logs/{set}/stack_blocks/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 2 * mb.cohort + 1.1 * mb.blocks / n_traits(mb)),
        runtime=minutes(lambda mb: 30 + 0.2 * mb.blocks * mb.share),
    params:
        ridge=lambda wildcards: whole_genome.ridge(wildcards.set),
    script:
        "../scripts/steps/stack_blocks.py"


rule adopt_predictions:
    input:
        store=STORE,
        given=lambda wildcards: whole_genome.files(wildcards.set),
    output:
        predictions="{set}/per_person/step1/given.h5",
    log:
        "logs/{set}/adopt_predictions.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 4 * mb.largest("given")),
        runtime=minutes(lambda mb: 0.2 * mb.given),
    params:
        loco=lambda wildcards: list(map(str, whole_genome.loco_files(wildcards.set))),
    script:
        "../scripts/steps/adopt_predictions.py"


rule add_offsets:
    input:
        store=STORE,
        cohort=UNADJUSTED,
        predictions=lambda wildcards: whole_genome.predictions(wildcards.set),
    output:
        cohort="{set}/per_person/cohort.h5",
        people="{set}/per_person/people.tsv",
        summary="{set}/whole_genome.tsv",
    log:
        "logs/{set}/add_offsets.log",
    wildcard_constraints:
        set=ADJUSTED_SETS,
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 700 + 3 * mb.cohort),
        runtime=minutes(lambda mb: 0.05 * mb.predictions),
    script:
        "../scripts/steps/add_offsets.py"


ruleorder: add_offsets > fit_null_models


rule export_loco:
    input:
        store=STORE,
        cohort="{set}/per_person/cohort.h5",
    output:
        loco=directory("{set}/per_person/loco"),
    log:
        "logs/{set}/export_loco.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 700 + 0.5 * mb.cohort),
        runtime=minutes(lambda mb: 0.1 * mb.cohort),
    script:
        "../scripts/steps/export_loco.py"

from rvflow.pipeline.resources import memory, minutes
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.whole_genome import WholeGenome
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
phenotypes = plan[Phenotypes]
whole_genome = plan[WholeGenome]


# In a set with a whole-genome model, the null models are fitted first and get their offsets after.
use rule fit_null_models as fit_covariates with:
    output:
        cohort=phenotypes.UNADJUSTED,
        people=phenotypes.UNADJUSTED_PEOPLE,
    log:
        "logs/{set}/fit_covariates.log",


rule select_snps:
    input:
        unpack(per_set(whole_genome.panel_files)),
    output:
        snps=whole_genome.SNPS,
    log:
        "logs/{set}/select_snps/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 1.5 * mb.cohort),
        runtime=minutes(lambda mb: 30 + 0.02 * mb.given * mb.fraction),
    params:
        panel=per_set(whole_genome.panel),
        selection=per_set(whole_genome.selection),
    script:
        "../scripts/steps/select_snps.py"


rule predict_blocks:
    input:
        unpack(per_set(whole_genome.panel_files)),
        snps=per_set(whole_genome.snp_tables),
    output:
        predictions=temp(whole_genome.BLOCK_PREDICTIONS),
    log:
        "logs/{set}/predict_blocks/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(whole_genome.level0_mb),
        runtime=minutes(lambda mb: 30 + 0.2 * mb.given * mb.fraction),
    params:
        panel=per_set(whole_genome.panel),
        ridge=per_set(whole_genome.ridge),
    script:
        "../scripts/steps/predict_blocks.py"


rule stack_blocks:
    input:
        cohort=phenotypes.UNADJUSTED,
        blocks=per_set(whole_genome.block_predictions),
    output:
        predictions=whole_genome.STACKED,
    log:
        "logs/{set}/stack_blocks/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 2 * mb.cohort + 1.1 * mb.blocks / phenotypes.n_traits(mb)),
        runtime=minutes(lambda mb: 30 + 0.2 * mb.blocks * mb.fraction),
    params:
        ridge=per_set(whole_genome.ridge),
    script:
        "../scripts/steps/stack_blocks.py"


rule adopt_predictions:
    input:
        store=genotypes.STORE,
        given=per_set(whole_genome.files),
    output:
        predictions=whole_genome.GIVEN,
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
        store=genotypes.STORE,
        cohort=phenotypes.UNADJUSTED,
        predictions=per_set(whole_genome.predictions),
    output:
        cohort=phenotypes.COHORT,
        people=phenotypes.PEOPLE,
        summary=whole_genome.SUMMARY,
    log:
        "logs/{set}/add_offsets.log",
    wildcard_constraints:
        set=whole_genome.set_pattern,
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
        store=genotypes.STORE,
        cohort=phenotypes.COHORT,
    output:
        loco=directory(whole_genome.LOCO),
    log:
        "logs/{set}/export_loco.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 700 + 0.5 * mb.cohort),
        runtime=minutes(lambda mb: 0.1 * mb.cohort),
    script:
        "../scripts/steps/export_loco.py"

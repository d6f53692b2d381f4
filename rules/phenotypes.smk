from rvflow.pipeline.resources import memory, minutes, variants_in, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
phenotypes = plan[Phenotypes]


if plan.config.ancestry:

    rule assign_ancestry:
        input:
            store=genotypes.STORE,
            tables=phenotypes.ancestry_files,
        output:
            table=phenotypes.ANCESTRY,
        log:
            "logs/assign_ancestry.log",
        conda:
            "../envs/ancestry.yaml"
        resources:
            mem_mb=memory(lambda mb: 500 + 6 * mb.tables),
            runtime=minutes(lambda mb: 30 + mb.tables / 5),
        params:
            settings=phenotypes.ancestry_settings(),
        script:
            "../scripts/steps/assign_ancestry.py"


rule fit_null_models:
    input:
        store=genotypes.STORE,
        tables=per_set(phenotypes.cohort_files),
        ancestry=phenotypes.ANCESTRY if plan.config.ancestry else [],
    output:
        cohort=phenotypes.COHORT,
        people=phenotypes.PEOPLE,
    log:
        "logs/{set}/fit_null_models.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + min(20 * mb.tables, 2000 + 30 * phenotypes.n_traits(mb))),
        runtime=minutes(lambda mb: 30 + mb.tables / 3),
    params:
        settings=per_set(phenotypes.cohort_settings),
    script:
        "../scripts/steps/fit_null_models.py"


rule count_alleles:
    input:
        store=genotypes.STORE,
        cohort=phenotypes.COHORT,
        ancestry=lambda wildcards: phenotypes.ANCESTRY if phenotypes.prunes(wildcards.set) else [],
    output:
        frequencies=phenotypes.FREQUENCIES,
    log:
        "logs/{set}/count_alleles.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + phenotypes.cohort_mb(mb) + 60 * variants_in(mb.store)),
        runtime=minutes(lambda mb: mb.store / 50),
    params:
        pruning=per_set(phenotypes.pruning_settings),
    script:
        "../scripts/steps/count_alleles.py"

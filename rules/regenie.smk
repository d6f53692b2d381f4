from rvflow.config.methods import REGENIE_SCORES, REGENIE_SETS
from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.regenie import Regenie
from rvflow.pipeline.stages.whole_genome import WholeGenome
from rvflow.pipeline.workflow import plan_of
from rvflow.programs.commands import call_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
whole_genome = plan[WholeGenome]
association = plan[Association]
deeprvat = plan[DeepRvat]
regenie = plan[Regenie]


rule prepare_pruning:
    input:
        unpack(per_set(whole_genome.panel_files)),
    output:
        given=temp(directory(regenie.PRUNING_GIVEN)),
    log:
        "logs/{set}/prepare_pruning.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 1.5 * mb.cohort),
        runtime=minutes(lambda mb: 0.05 * mb.given),
    params:
        panel=per_set(whole_genome.panel),
        selection=per_set(whole_genome.selection),
        pruning=lambda wildcards: plan.sets[wildcards.set].regenie.pruning,
    script:
        "../scripts/steps/prepare_pruning.py"


rule prune_snps:
    input:
        given=regenie.PRUNING_GIVEN,
        panel=per_set(whole_genome.files),
    output:
        answer=directory(regenie.PRUNED),
    log:
        "logs/{set}/prune_snps.log",
    conda:
        "../envs/plink2.yaml"
    threads: workers(lambda mb: 0.05 * mb.panel)
    resources:
        mem_mb=memory(lambda mb: 500 + min(4000, mb.panel)),
        runtime=minutes(lambda mb: 0.1 * mb.panel),
    shell:
        call_of("plink2", "plink2 --threads {threads} --memory 4000")


rule prepare_regenie_step1:
    input:
        store=genotypes.STORE,
        cohort=phenotypes.UNADJUSTED,
        snps=regenie.PRUNED,
    output:
        given=temp(directory(regenie.STEP1_GIVEN)),
    log:
        "logs/{set}/prepare_regenie_step1.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 6 * mb.cohort),
        runtime=minutes(lambda mb: 60 + 0.2 * mb.cohort),
    params:
        ridge=per_set(whole_genome.ridge),
        options=lambda wildcards: plan.sets[wildcards.set].regenie.step1_options,
    script:
        "../scripts/steps/prepare_regenie_step1.py"


rule regenie_step1:
    input:
        given=regenie.STEP1_GIVEN,
        cohort=phenotypes.UNADJUSTED,
        snps=regenie.PRUNED,
    output:
        answer=temp(directory(regenie.STEP1_ANSWER)),
    log:
        "logs/{set}/regenie_step1.log",
    conda:
        "../envs/regenie.yaml"
    threads: workers(lambda mb: mb.snps)
    resources:
        mem_mb=memory(lambda mb: 1000 + min(60 * mb.cohort, 16000 + 8 * mb.cohort)),
        runtime=minutes(lambda mb: 60 + mb.snps / mb.threads),
    shell:
        regenie.CALL


rule read_regenie_step1:
    input:
        answer=regenie.STEP1_ANSWER,
        store=genotypes.STORE,
        cohort=phenotypes.UNADJUSTED,
        snps=regenie.PRUNED,
    output:
        predictions=whole_genome.FROM_REGENIE,
    log:
        "logs/{set}/read_regenie_step1.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 700 + 3 * mb.cohort + 4 * mb.largest("answer")),
        runtime=minutes(lambda mb: 0.2 * mb.answer),
    params:
        ridge=per_set(whole_genome.ridge),
    script:
        "../scripts/steps/read_regenie_step1.py"


# Every block of step 2 shares these tables.
rule prepare_regenie_people:
    input:
        store=genotypes.STORE,
        cohort=phenotypes.COHORT,
    output:
        people=temp(directory(regenie.PEOPLE)),
    log:
        "logs/{set}/prepare_regenie_people.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 6 * phenotypes.cohort_mb(mb)),
        runtime=minutes(lambda mb: 60 + phenotypes.cohort_mb(mb)),
    script:
        "../scripts/steps/prepare_regenie_people.py"


rule prepare_regenie_scores:
    input:
        unpack(per_set(regenie.step2_files)),
        scores=deeprvat.SCORES,
        bgen=deeprvat.BGEN,
        beside=[deeprvat.BGEN_INDEX, deeprvat.BGEN_SAMPLES],
    output:
        given=temp(directory(regenie.SCORES_GIVEN)),
    log:
        "logs/{set}/prepare_regenie_scores/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2 * phenotypes.cohort_mb(mb) + 2 * mb.scores),
        runtime=minutes(60),
    params:
        options=lambda wildcards: regenie.step2_options(wildcards.set, "score_options"),
    script:
        "../scripts/steps/prepare_regenie_scores.py"


rule regenie_scores:
    input:
        unpack(per_set(regenie.step2_files)),
        given=regenie.SCORES_GIVEN,
    output:
        answer=temp(directory(regenie.SCORES_ANSWER)),
    log:
        "logs/{set}/regenie_scores/{block}.log",
    conda:
        "../envs/regenie.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 3 * mb.cohort),
        runtime=minutes(lambda mb: 60 + 2 * mb.cohort),
    shell:
        regenie.CALL


rule read_regenie_scores:
    input:
        answer=regenie.SCORES_ANSWER,
        cohort=phenotypes.COHORT,
        scores=deeprvat.SCORES,
        scale=deeprvat.BGEN_SCALE,
    output:
        outcomes=association.OUTCOMES.of(method=REGENIE_SCORES),
    log:
        "logs/{set}/read_regenie_scores/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2 * phenotypes.cohort_mb(mb) + 2 * mb.scores),
        runtime=minutes(60),
    script:
        "../scripts/steps/read_regenie_scores.py"


rule prepare_regenie_sets:
    input:
        unpack(
            lambda wildcards: phenotypes.gene_files(wildcards.set)
            | regenie.step2_files(wildcards.set)
        ),
        genes=annotation.GENES,
    output:
        given=temp(directory(regenie.SETS_GIVEN)),
    log:
        "logs/{set}/prepare_regenie_sets/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 3 * mb.cohort + 4 * mb.store * mb.fraction),
        runtime=minutes(lambda mb: 60 + mb.cohort),
    params:
        variant_filter=per_set(phenotypes.variant_filter),
        settings=lambda wildcards: association.method_settings(wildcards.set, "burden_skat"),
        options=lambda wildcards: regenie.step2_options(wildcards.set, "gene_options"),
    script:
        "../scripts/steps/prepare_regenie_sets.py"


use rule regenie_scores as regenie_sets with:
    input:
        unpack(per_set(regenie.step2_files)),
        given=regenie.SETS_GIVEN,
    output:
        answer=temp(directory(regenie.SETS_ANSWER)),
    log:
        "logs/{set}/regenie_sets/{block}.log",
    resources:
        mem_mb=memory(lambda mb: 1500 + 3 * mb.cohort + 4 * mb.store * mb.fraction),
        runtime=minutes(lambda mb: 60 + 4 * mb.cohort),


rule read_regenie_sets:
    input:
        given=regenie.SETS_GIVEN,
        answer=regenie.SETS_ANSWER,
    output:
        outcomes=association.OUTCOMES.of(method=REGENIE_SETS),
    log:
        "logs/{set}/read_regenie_sets/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 20 * mb.answer),
        runtime=minutes(lambda mb: 60 + mb.answer),
    params:
        settings=lambda wildcards: association.method_settings(wildcards.set, "burden_skat"),
    script:
        "../scripts/steps/read_regenie_sets.py"

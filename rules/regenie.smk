# One job prepares each call of plink2 or REGENIE, the next is the program alone, and a third reads it.
from rvflow.programs.commands import call_of
from rvflow.config.settings import REGENIE_SCORES, REGENIE_SETS

CALLS = "{set}/per_person/regenie"
PRUNED = "{set}/per_person/step1/pruned"
REGENIE = call_of("REGENIE", "regenie --threads {threads}")


def step2_files(wildcards):
    """What step 2 reads, whatever it tests."""
    return {
        "store": STORE,
        "cohort": f"{wildcards.set}/per_person/cohort.h5",
        "people": CALLS.format(set=wildcards.set) + "/people",
        "loco": whole_genome.loco(wildcards.set),
    }


def step2_options(name, key):
    own = plan.sets[name].regenie
    return {"binary_options": own.binary_options, "options": getattr(own, key)}


rule prepare_pruning:
    input:
        unpack(panel_files),
    output:
        given=temp(directory(CALLS + "/pruning/given")),
    log:
        "logs/{set}/prepare_pruning.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 1.5 * mb.cohort),
        runtime=minutes(lambda mb: 0.05 * mb.given),
    params:
        panel=lambda wildcards: whole_genome.panel(wildcards.set),
        selection=lambda wildcards: whole_genome.selection(wildcards.set),
        pruning=lambda wildcards: plan.sets[wildcards.set].regenie.pruning,
    script:
        "../scripts/steps/prepare_pruning.py"


rule prune_snps:
    input:
        given=CALLS + "/pruning/given",
        panel=lambda wildcards: whole_genome.files(wildcards.set),
    output:
        answer=directory(PRUNED),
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
        store=STORE,
        cohort=UNADJUSTED,
        snps=PRUNED,
    output:
        given=temp(directory(CALLS + "/step1/given")),
    log:
        "logs/{set}/prepare_regenie_step1.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 6 * mb.cohort),
        runtime=minutes(lambda mb: 60 + 0.2 * mb.cohort),
    params:
        ridge=lambda wildcards: whole_genome.ridge(wildcards.set),
        options=lambda wildcards: plan.sets[wildcards.set].regenie.step1_options,
    script:
        "../scripts/steps/prepare_regenie_step1.py"


rule regenie_step1:
    input:
        given=CALLS + "/step1/given",
        cohort=UNADJUSTED,
        snps=PRUNED,
    output:
        answer=temp(directory(CALLS + "/step1/answer")),
    log:
        "logs/{set}/regenie_step1.log",
    conda:
        "../envs/regenie.yaml"
    threads: workers(lambda mb: mb.snps)
    resources:
        mem_mb=memory(lambda mb: 1000 + min(60 * mb.cohort, 16000 + 8 * mb.cohort)),
        runtime=minutes(lambda mb: 60 + mb.snps / mb.threads),
    shell:
        REGENIE


rule read_regenie_step1:
    input:
        answer=CALLS + "/step1/answer",
        store=STORE,
        cohort=UNADJUSTED,
        snps=PRUNED,
    output:
        predictions="{set}/per_person/step1/regenie.h5",
    log:
        "logs/{set}/read_regenie_step1.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 700 + 3 * mb.cohort + 4 * mb.largest("answer")),
        runtime=minutes(lambda mb: 0.2 * mb.answer),
    params:
        ridge=lambda wildcards: whole_genome.ridge(wildcards.set),
    script:
        "../scripts/steps/read_regenie_step1.py"


# Every block of step 2 shares these tables.
rule prepare_regenie_people:
    input:
        store=STORE,
        cohort="{set}/per_person/cohort.h5",
    output:
        people=temp(directory(CALLS + "/people")),
    log:
        "logs/{set}/prepare_regenie_people.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 6 * cohort_mb(mb)),
        runtime=minutes(lambda mb: 60 + cohort_mb(mb)),
    script:
        "../scripts/steps/prepare_regenie_people.py"


rule prepare_regenie_scores:
    input:
        unpack(step2_files),
        scores="{set}/per_person/scores/{block}.h5",
        bgen="{set}/per_person/scores.bgen",
        beside=multiext("{set}/per_person/scores", ".bgen.bgi", ".sample"),
    output:
        given=temp(directory(CALLS + "/scores/{block}/given")),
    log:
        "logs/{set}/prepare_regenie_scores/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2 * cohort_mb(mb) + 2 * mb.scores),
        runtime=minutes(60),
    params:
        options=lambda wildcards: step2_options(wildcards.set, "score_options"),
    script:
        "../scripts/steps/prepare_regenie_scores.py"


rule regenie_scores:
    input:
        unpack(step2_files),
        given=CALLS + "/scores/{block}/given",
    output:
        answer=temp(directory(CALLS + "/scores/{block}/answer")),
    log:
        "logs/{set}/regenie_scores/{block}.log",
    conda:
        "../envs/regenie.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 3 * mb.cohort),
        runtime=minutes(lambda mb: 60 + 2 * mb.cohort),
    shell:
        REGENIE


rule read_regenie_scores:
    input:
        answer=CALLS + "/scores/{block}/answer",
        cohort="{set}/per_person/cohort.h5",
        scores="{set}/per_person/scores/{block}.h5",
        scale="{set}/per_person/scores.scale.json",
    output:
        outcomes=f"{{set}}/per_person/tests/{REGENIE_SCORES}/{{block}}.parquet",
    log:
        "logs/{set}/read_regenie_scores/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2 * cohort_mb(mb) + 2 * mb.scores),
        runtime=minutes(60),
    script:
        "../scripts/steps/read_regenie_scores.py"


rule prepare_regenie_sets:
    input:
        unpack(lambda wildcards: gene_files(wildcards) | step2_files(wildcards)),
        genes="genes.parquet",
    output:
        given=temp(directory(CALLS + "/sets/{block}/given")),
    log:
        "logs/{set}/prepare_regenie_sets/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 3 * mb.cohort + 4 * mb.store * mb.share),
        runtime=minutes(lambda mb: 60 + mb.cohort),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: plan.method_settings(wildcards.set, "burden_skat"),
        options=lambda wildcards: step2_options(wildcards.set, "gene_options"),
    script:
        "../scripts/steps/prepare_regenie_sets.py"


use rule regenie_scores as regenie_sets with:
    input:
        unpack(step2_files),
        given=CALLS + "/sets/{block}/given",
    output:
        answer=temp(directory(CALLS + "/sets/{block}/answer")),
    log:
        "logs/{set}/regenie_sets/{block}.log",
    resources:
        mem_mb=memory(lambda mb: 1500 + 3 * mb.cohort + 4 * mb.store * mb.share),
        runtime=minutes(lambda mb: 60 + 4 * mb.cohort),


rule read_regenie_sets:
    input:
        given=CALLS + "/sets/{block}/given",
        answer=CALLS + "/sets/{block}/answer",
    output:
        outcomes=f"{{set}}/per_person/tests/{REGENIE_SETS}/{{block}}.parquet",
    log:
        "logs/{set}/read_regenie_sets/{block}.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 20 * mb.answer),
        runtime=minutes(lambda mb: 60 + mb.answer),
    params:
        settings=lambda wildcards: plan.method_settings(wildcards.set, "burden_skat"),
    script:
        "../scripts/steps/read_regenie_sets.py"

from rvflow.settings import REGENIE_SCORES, REGENIE_SETS


def step2_files(wildcards):
    cohort = f"{wildcards.set}/per_person/cohort.h5"
    return {"store": STORE, "cohort": cohort, "loco": whole_genome.loco(wildcards.set)}


def step2_options(name, key):
    own = plan.sets[name].regenie
    return {"binary_options": own.binary_options, "options": getattr(own, key)}


rule prune_snps:
    input:
        unpack(panel_files),
    output:
        snps=directory("{set}/per_person/step1/pruned"),
    log:
        "logs/{set}/prune_snps.log",
    conda:
        "../envs/regenie.yaml"
    threads: workers(lambda mb: 0.05 * mb.given)
    resources:
        mem_mb=memory(lambda mb: 1500 + 1.5 * mb.cohort + min(4000, mb.given)),
        runtime=minutes(lambda mb: 0.1 * mb.given),
    params:
        files=lambda wildcards: whole_genome.version(wildcards.set),
        panel=lambda wildcards: whole_genome.panel(wildcards.set),
        selection=lambda wildcards: whole_genome.selection(wildcards.set),
        pruning=lambda wildcards: plan.sets[wildcards.set].regenie.pruning,
    script:
        "../scripts/steps/prune_snps.py"


rule regenie_step1:
    input:
        store=STORE,
        cohort=UNADJUSTED,
        snps="{set}/per_person/step1/pruned",
    output:
        predictions="{set}/per_person/step1/regenie.h5",
    log:
        "logs/{set}/regenie_step1.log",
    conda:
        "../envs/regenie.yaml"
    threads: workers(lambda mb: mb.snps)
    resources:
        mem_mb=memory(lambda mb: 1000 + min(60 * mb.cohort, 16000 + 8 * mb.cohort)),
        runtime=minutes(lambda mb: 60 + mb.snps / mb.threads),
    params:
        ridge=lambda wildcards: whole_genome.ridge(wildcards.set),
        options=lambda wildcards: plan.sets[wildcards.set].regenie.step1_options,
    script:
        "../scripts/steps/regenie_step1.py"


rule regenie_scores:
    input:
        unpack(step2_files),
        scores="{set}/per_person/scores/{block}.h5",
        bgen="{set}/per_person/scores.bgen",
        beside=multiext("{set}/per_person/scores", ".bgen.bgi", ".sample", ".scale.json"),
    output:
        outcomes=f"{{set}}/per_person/tests/{REGENIE_SCORES}/{{block}}.parquet",
    log:
        "logs/{set}/regenie_scores/{block}.log",
    conda:
        "../envs/regenie.yaml"
    resources:
        mem_mb=memory(lambda mb: 1000 + 3 * mb.cohort + 2 * mb.scores),
        runtime=minutes(lambda mb: 60 + 2 * mb.cohort),
    params:
        options=lambda wildcards: step2_options(wildcards.set, "score_options"),
    script:
        "../scripts/steps/regenie_scores.py"


rule regenie_sets:
    input:
        unpack(lambda wildcards: gene_files(wildcards) | step2_files(wildcards)),
        genes="genes.parquet",
    output:
        outcomes=f"{{set}}/per_person/tests/{REGENIE_SETS}/{{block}}.parquet",
    log:
        "logs/{set}/regenie_sets/{block}.log",
    conda:
        "../envs/regenie.yaml"
    resources:
        mem_mb=memory(lambda mb: 1500 + 3 * mb.cohort + 4 * mb.store * mb.share),
        runtime=minutes(lambda mb: 60 + 4 * mb.cohort),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: plan.method_settings(wildcards.set, "burden_skat"),
        options=lambda wildcards: step2_options(wildcards.set, "gene_options"),
    script:
        "../scripts/steps/regenie_sets.py"

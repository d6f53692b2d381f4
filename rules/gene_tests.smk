from rvflow.pipeline.plan import POOLED


rule rank_annotations:
    input:
        annotations="annotations",
    output:
        quantiles="{set}/work/quantiles.parquet",
    log:
        "logs/{set}/rank_annotations.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 400 + mb.annotations / 2),
        runtime=minutes(lambda mb: mb.annotations / 10),
    params:
        annotations=lambda wildcards: plan.method_settings(wildcards.set, "staar")["annotations"],
    script:
        "../scripts/steps/rank_annotations.py"


rule test_genes:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: plan.method_files(wildcards.set, wildcards.method)),
        genes="genes.parquet",
        cohort="{set}/per_person/cohort.h5",
    output:
        outcomes="{set}/per_person/tests/{method}/{block}.parquet",
    log:
        "logs/{set}/test_genes/{method}/{block}.log",
    wildcard_constraints:
        method="|".join(METHOD_SETTINGS),
    conda:
        "../envs/stats.yaml"
    threads: workers(gene_test_seconds, most=4)
    resources:
        mem_mb=memory(gene_test_mb),
        runtime=minutes(lambda mb: gene_test_seconds(mb) / mb.threads),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: plan.method_settings(wildcards.set, wildcards.method),
        code=lambda wildcards: code_version(f"association/methods/{wildcards.method}"),
    script:
        "../scripts/steps/test_genes.py"


rule pool_nulls:
    input:
        outcomes=lambda wildcards: plan.block_outcomes(wildcards.set, "monti"),
    output:
        outcomes=plan.block_outcomes("{set}", POOLED),
    log:
        "logs/{set}/pool_nulls.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(lambda mb: 10 * n_traits(mb))
    resources:
        mem_mb=memory(
            lambda mb: 200 + 200 * mb.threads + 3 * mb.outcomes + 30 * mb.largest("outcomes")
        ),
        runtime=minutes(lambda mb: 30 * n_traits(mb) + mb.outcomes),
    params:
        settings=lambda wildcards: plan.method_settings(wildcards.set, "monti"),
    script:
        "../scripts/steps/pool_nulls.py"


rule choose_seed_genes:
    input:
        unpack(lambda wildcards: plan.seed_files(wildcards.set)),
        genes="genes.parquet",
    output:
        table="{set}/seed_genes.tsv",
        results="{set}/work/seed_genes.parquet",
    log:
        "logs/{set}/choose_seed_genes.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 400 + 15 * mb.largest("outcomes") + 400 * million_pairs(mb)),
        runtime=minutes(lambda mb: 10 + mb.outcomes / 10),
    params:
        traits=lambda wildcards: plan.sets[wildcards.set].traits,
        alpha=lambda wildcards: plan.sets[wildcards.set].deeprvat.seed_alpha,
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
    script:
        "../scripts/steps/choose_seed_genes.py"

rule test_burden_skat:
    input:
        unpack(gene_files),
        genes="genes.parquet",
        cohort="{set}/per_person/cohort.h5",
    output:
        outcomes="{set}/work/burden_skat/{block}.parquet",
    log:
        "logs/{set}/test_burden_skat/{block}.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: asdict(plan.sets[wildcards.set].burden_skat),
        code=code_version("methods/burden_skat", "methods/genes", "stats"),
    script:
        "../scripts/steps/test_burden_skat.py"


rule choose_seed_genes:
    input:
        outcomes=lambda wildcards: plan.outcomes(wildcards.set, "burden_skat"),
        genes="genes.parquet",
    output:
        table="{set}/seed_genes.tsv",
        results="{set}/work/seed_genes.parquet",
    log:
        "logs/{set}/choose_seed_genes.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        traits=lambda wildcards: plan.sets[wildcards.set].traits,
        alpha=lambda wildcards: plan.sets[wildcards.set].deeprvat.seed_alpha,
        code=code_version("methods/seed_genes", "methods/results"),
    script:
        "../scripts/steps/choose_seed_genes.py"

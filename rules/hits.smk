rule follow_up_hits:
    input:
        unpack(gene_files),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
    output:
        variants=["{set}/hit_variants.tsv", "{set}/per_person/hit_variants.tsv"],
        positions=["{set}/hit_positions.tsv", "{set}/per_person/hit_positions.tsv"],
    log:
        "logs/{set}/follow_up_hits.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        variant_filter=lambda wildcards: plan.widest_filter(wildcards.set),
        code=code_version("methods", "stats"),
    script:
        "../scripts/steps/follow_up_hits.py"


rule find_drivers:
    input:
        unpack(scoring_files),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
    output:
        shared="{set}/drivers.tsv",
        whole="{set}/per_person/drivers.tsv",
    log:
        "logs/{set}/find_drivers.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        settings=lambda wildcards: plan.scoring_settings(wildcards.set),
        code=code_version("methods", "stats"),
    script:
        "../scripts/steps/find_drivers.py"


rule choose_conditions:
    input:
        store=STORE,
        genes="genes.parquet",
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        given=lambda wildcards: plan.conditional_files(wildcards.set),
    output:
        table="{set}/work/conditions.parquet",
        calls="{set}/per_person/conditions.h5",
    log:
        "logs/{set}/choose_conditions.log",
    conda:
        "../envs/clump.yaml"
    resources:
        mem_mb=growing(8000),
        runtime=growing(180),
    params:
        files=lambda wildcards: fingerprint(*plan.conditional_files(wildcards.set)),
        settings=lambda wildcards: plan.conditional_settings(wildcards.set),
        code=code_version("methods/conditions", "methods/site_genotypes", "formats"),
    script:
        "../scripts/steps/choose_conditions.py"


rule test_conditionally:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: plan.method_files(wildcards.set)),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        conditions="{set}/work/conditions.parquet",
        calls="{set}/per_person/conditions.h5",
        scores=lambda wildcards: plan.scores(wildcards.set),
    output:
        table="{set}/conditional.tsv",
    log:
        "logs/{set}/test_conditionally.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        methods=lambda wildcards: plan.all_method_settings(wildcards.set),
        code=code_version("methods", "stats"),
    script:
        "../scripts/steps/test_conditionally.py"

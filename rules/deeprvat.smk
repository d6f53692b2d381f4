rule gather_training_data:
    input:
        unpack(gene_files),
        cohort="{set}/per_person/cohort.h5",
        seeds="{set}/work/seed_genes.parquet",
    output:
        data="{set}/per_person/training_data.h5",
    log:
        "logs/{set}/gather_training_data.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: plan.deeprvat_settings(wildcards.set, "restarts"),
        code=code_version("methods/seed_genes", "methods/genes", "model"),
    script:
        "../scripts/steps/gather_training_data.py"


rule train_fold:
    input:
        cohort="{set}/per_person/cohort.h5",
        data="{set}/per_person/training_data.h5",
    output:
        model="{set}/model/fold-{fold}.h5",
    log:
        "logs/{set}/train_fold/{fold}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        settings=lambda wildcards: plan.deeprvat_settings(wildcards.set),
        code=code_version("methods/train", "model"),
    script:
        "../scripts/steps/train_fold.py"


rule score_genes:
    input:
        unpack(gene_files),
        genes="genes.parquet",
        data="{set}/per_person/training_data.h5",
        models=lambda wildcards: plan.models(wildcards.set),
    output:
        scores="{set}/per_person/scores/{block}.h5",
    log:
        "logs/{set}/score_genes/{block}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        code=code_version("methods/scoring", "methods/genes", "model"),
    script:
        "../scripts/steps/score_genes.py"


rule export_bgen:
    input:
        store=STORE,
        genes="genes.parquet",
        scores=lambda wildcards: plan.scores(wildcards.set),
    output:
        bgen="{set}/per_person/scores.bgen",
        bgi="{set}/per_person/scores.bgen.bgi",
        sample="{set}/per_person/scores.sample",
        scale="{set}/per_person/scores.scale.json",
    log:
        "logs/{set}/export_bgen.log",
    conda:
        "../envs/bgen.yaml"
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        code=code_version("methods/export_scores", "formats/bgen"),
    script:
        "../scripts/steps/export_bgen.py"


rule test_scores:
    input:
        cohort="{set}/per_person/cohort.h5",
        scores="{set}/per_person/scores/{block}.h5",
    output:
        outcomes="{set}/work/deeprvat/{block}.parquet",
    log:
        "logs/{set}/test_scores/{block}.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        code=code_version("methods/score_tests", "stats"),
    script:
        "../scripts/steps/test_scores.py"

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
        mem_mb=memory(lambda mb: 500 + 2.5 * cohort_mb(mb)),
        runtime=minutes(lambda mb: 10 + mb.annotations / 50),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: plan.deeprvat_settings(
            wildcards.set, "restarts", "folds_together"
        ),
    script:
        "../scripts/steps/gather_training_data.py"


rule train_folds:
    input:
        cohort="{set}/per_person/cohort.h5",
        data="{set}/per_person/training_data.h5",
    output:
        models="{set}/work/training/{part}.h5",
    log:
        "logs/{set}/train_folds/{part}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(lambda mb: 800 + folds_in(mb) ** 0.6 * (3 * cohort_mb(mb) + 4 * mb.data)),
        runtime=minutes(training_seconds),
    params:
        settings=lambda wildcards: plan.deeprvat_settings(wildcards.set),
    script:
        "../scripts/steps/train_folds.py"


rule gather_model:
    input:
        store=STORE,
        data="{set}/per_person/training_data.h5",
        parts=lambda wildcards: models.parts(wildcards.set),
    output:
        model="{set}/model/model.h5",
        folds="{set}/per_person/folds.tsv",
    log:
        "logs/{set}/gather_model.log",
    localrule: True
    conda:
        "../envs/stats.yaml"
    script:
        "../scripts/steps/gather_model.py"


rule adopt_model:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: models.pretrained_files(wildcards.set)),
        genes="genes.parquet",
    output:
        model="{set}/work/pretrained.h5",
        folds="{set}/per_person/pretrained_folds.tsv",
    log:
        "logs/{set}/adopt_model.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(1500),
        runtime=minutes(60),
    params:
        muted=lambda wildcards: models.muted_inputs(wildcards.set),
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
    script:
        "../scripts/steps/adopt_model.py"


rule score_genes:
    input:
        unpack(scoring_files),
        genes="genes.parquet",
    output:
        scores="{set}/per_person/scores/{block}.h5",
    log:
        "logs/{set}/score_genes/{block}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(lambda mb: 1200 + 6 * mb.store * mb.share),
        runtime=minutes(lambda mb: 10 + 20 * million_variants(mb) * mb.share),
    params:
        settings=lambda wildcards: plan.scoring_settings(wildcards.set),
    script:
        "../scripts/steps/score_genes.py"


rule explain_model:
    input:
        unpack(scoring_files),
        genes="genes.parquet",
    output:
        scores="{set}/variant_scores.tsv.gz",
        importance="{set}/importance.tsv",
        insight="{set}/work/insight.json",
    log:
        "logs/{set}/explain_model.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(1500),
        runtime=minutes(lambda mb: 20 + 30 * million_variants(mb)),
    params:
        settings=lambda wildcards: plan.scoring_settings(wildcards.set),
    script:
        "../scripts/steps/explain_model.py"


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
    threads: workers(lambda mb: 0.04 * mb.scores)
    resources:
        mem_mb=memory(lambda mb: 300 + mb.threads * (200 + 2 * mb.largest("scores"))),
        runtime=minutes(lambda mb: 30 + 0.3 * mb.scores / mb.threads),
    script:
        "../scripts/steps/export_bgen.py"


rule test_scores:
    input:
        cohort="{set}/per_person/cohort.h5",
        scores="{set}/per_person/scores/{block}.h5",
        genes="genes.parquet",
    output:
        outcomes="{set}/per_person/tests/{method}/{block}.parquet",
    log:
        "logs/{set}/test_scores/{method}/{block}.log",
    wildcard_constraints:
        method="|".join(SCORE_METHODS),
    conda:
        "../envs/stats.yaml"
    threads: workers(score_test_seconds, most=4)
    resources:
        mem_mb=memory(score_test_mb),
        runtime=minutes(score_test_seconds),
    script:
        "../scripts/steps/test_scores.py"

if settings.ancestry:

    rule assign_ancestry:
        input:
            store=STORE,
            tables=plan.ancestry_files,
        output:
            table=ANCESTRY,
        log:
            "logs/assign_ancestry.log",
        conda:
            "../envs/ancestry.yaml"
        resources:
            mem_mb=memory(lambda mb: 500 + 6 * mb.tables),
            runtime=minutes(lambda mb: 30 + mb.tables / 5),
        params:
            settings=plan.ancestry_settings(),
        script:
            "../scripts/steps/assign_ancestry.py"


rule fit_null_models:
    input:
        store=STORE,
        tables=lambda wildcards: plan.cohort_files(wildcards.set),
        ancestry=ANCESTRY if settings.ancestry else [],
    output:
        cohort="{set}/per_person/cohort.h5",
        people="{set}/per_person/people.tsv",
    log:
        "logs/{set}/fit_null_models.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(lambda mb: min(mb.tables / 3, 0.4 * n_traits(mb)))
    resources:
        mem_mb=memory(lambda mb: 500 + min(20 * mb.tables, 2000 + 30 * n_traits(mb))),
        runtime=minutes(lambda mb: 30 + mb.tables / 3),
    params:
        settings=lambda wildcards: plan.cohort_settings(wildcards.set),
    script:
        "../scripts/steps/fit_null_models.py"


rule count_alleles:
    input:
        store=STORE,
        cohort="{set}/per_person/cohort.h5",
        ancestry=lambda wildcards: ANCESTRY if plan.prunes(wildcards.set) else [],
    output:
        frequencies="{set}/work/frequencies.parquet",
    log:
        "logs/{set}/count_alleles.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(lambda mb: mb.store / 50)
    resources:
        mem_mb=memory(
            lambda mb: 200 + cohort_mb(mb) + 300 * mb.threads + 60 * variants_in(mb.store)
        ),
        runtime=minutes(lambda mb: mb.store / 50 / mb.threads),
    params:
        pruning=lambda wildcards: plan.pruning_settings(wildcards.set),
    script:
        "../scripts/steps/count_alleles.py"

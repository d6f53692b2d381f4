rule fit_null_models:
    input:
        store=plan.store,
        tables=settings.phenotypes.tables if settings.phenotypes else [],
    output:
        cohort="{set}/per_person/cohort.h5",
    log:
        "logs/{set}/fit_null_models.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        settings=lambda wildcards: plan.cohort_settings(wildcards.set),
        code=code_version("phenotypes", "formats/tables", "stats/null", "stats/ranks"),
    script:
        "../scripts/steps/fit_null_models.py"

rule write_tables:
    input:
        outcomes=lambda wildcards: plan.outcomes(wildcards.set),
        genes="genes.parquet",
    output:
        tests="{set}/tests.tsv.gz",
        genes="{set}/genes.tsv",
        inflation="{set}/inflation.tsv",
        results="{set}/work/genes.parquet",
    log:
        "logs/{set}/write_tables.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 400
            + 50 * mb.largest("outcomes")
            + mb.outcomes
            + 1000 * n_methods(mb) * million_pairs(mb)
        ),
        runtime=minutes(lambda mb: 10 + mb.outcomes),
    params:
        settings=lambda wildcards: plan.result_settings(wildcards.set),
        code=code_version("methods/results", "formats/result_tables"),
    script:
        "../scripts/steps/write_tables.py"


rule record_run:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: models.for_record(wildcards.set)),
        results="{set}/work/genes.parquet",
        cohort="{set}/per_person/cohort.h5",
        coverage=COVERAGE,
        components=lambda wildcards: annotation.model_components(wildcards.set),
    output:
        record="{set}/run.json",
    log:
        "logs/{set}/record_run.log",
    localrule: True
    conda:
        "../envs/stats.yaml"
    params:
        settings=lambda wildcards: plan.record(wildcards.set),
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        methods=lambda wildcards: plan.all_method_settings(wildcards.set),
        notes=lambda wildcards: models.notes(wildcards.set),
        code=code_version("report/record", "report/annotation_coverage"),
    script:
        "../scripts/steps/record_run.py"


# Each takes a set's name, and gives named files for sections of its report. Later stages add theirs.
REPORT_FILES = [models.for_report, whole_genome.for_report]


def report_files(wildcards):
    return {key: path for files in REPORT_FILES for key, path in files(wildcards.set).items()}


rule write_report:
    input:
        unpack(report_files),
        results="{set}/work/genes.parquet",
        record="{set}/run.json",
        qc=["qc/summary.tsv", "qc/distributions.tsv"] if plan.blocks else [],
    output:
        page="{set}/report.html",
        figures=report(
            directory("{set}/figures"),
            patterns=["{figure}.svg"],
            category="{set}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/{set}/write_report.log",
    conda:
        "../envs/report.yaml"
    resources:
        mem_mb=memory(lambda mb: 800 + 15 * mb.results),
        runtime=minutes(lambda mb: 30 + 3 * n_traits(mb) + mb.results),
    params:
        code=code_version("report", "report/sections"),
    script:
        "../scripts/steps/write_report.py"

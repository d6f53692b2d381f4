rule write_tables:
    input:
        outcomes=lambda wildcards: plan.outcomes(wildcards.set),
        genes="genes.parquet",
    output:
        tests="{set}/tests.tsv.gz",
        genes="{set}/genes.tsv",
        inflation="{set}/inflation.tsv",
        withheld="{set}/per_person/withheld_tests.tsv.gz",
        results="{set}/work/genes.parquet",
    log:
        "logs/{set}/write_tables.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(lambda mb: mb.outcomes / 4, most=4)
    resources:
        mem_mb=memory(
            lambda mb: 400
            + 60 * mb.largest("outcomes") * mb.threads
            + mb.outcomes
            + 1000 * n_methods(mb) * million_pairs(mb)
        ),
        runtime=minutes(lambda mb: 10 + mb.outcomes),
    params:
        settings=lambda wildcards: plan.result_settings(wildcards.set),
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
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
        widest_filter=lambda wildcards: plan.widest_filter(wildcards.set),
        methods=lambda wildcards: {
            m: plan.method_settings(wildcards.set, m) for m in METHOD_SETTINGS
        },
        notes=lambda wildcards: models.notes(wildcards.set),
        version=rvflow.__version__,
        code=method_code,
    script:
        "../scripts/steps/record_run.py"


def optional_files(name):
    qc = {"qc_summary": "qc/summary.tsv", "qc_distributions": "qc/distributions.tsv"}
    conditional = {"conditional": f"{name}/conditional.tsv"}
    return (qc if plan.blocks else {}) | (conditional if plan.sets[name].conditional else {})


# Each takes a set's name, and gives named files for sections of its report. Later stages add theirs.
REPORT_FILES = [optional_files, models.for_report, whole_genome.for_report]


def report_files(wildcards):
    return {key: path for files in REPORT_FILES for key, path in files(wildcards.set).items()}


rule write_report:
    input:
        unpack(report_files),
        results="{set}/work/genes.parquet",
        record="{set}/run.json",
        outcomes=lambda wildcards: plan.outcomes(wildcards.set),
        variants="{set}/hit_variants.tsv",
        overlaps="{set}/hit_overlaps.tsv",
        carriers="{set}/hit_carriers.tsv",
        hit_scores="{set}/work/hit_scores.parquet",
    output:
        page=report("{set}/report.html", category="{set}", labels={"figure": "The whole report"}),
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
    threads: workers(lambda mb: 0.2 * n_traits(mb) * n_methods(mb))
    resources:
        mem_mb=memory(lambda mb: 700 + 200 * mb.threads + 15 * mb.results + 15 * mb.variants),
        runtime=minutes(lambda mb: 30 + 4 * n_traits(mb) + mb.results + mb.variants),
    params:
        code=lambda wildcards: code_version("report", "report/sections"),
    script:
        "../scripts/steps/write_report.py"

from rvflow import __version__
from rvflow.config.methods import MASK_METHODS
from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.report import Report
from rvflow.pipeline.workflow import plan_of
from rvflow.runtime.code_versions import code_version

plan = plan_of(workflow)
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
association = plan[Association]
deeprvat = plan[DeepRvat]
reporting = plan[Report]


rule record_run:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(per_set(deeprvat.record_files)),
        results=association.RESULTS,
        cohort=phenotypes.COHORT,
        coverage=annotation.COVERAGE,
        components=per_set(annotation.model_components),
    output:
        record=reporting.RECORD,
    log:
        "logs/{set}/record_run.log",
    localrule: True
    conda:
        "../envs/stats.yaml"
    params:
        settings=per_set(reporting.record),
        variant_filter=per_set(phenotypes.variant_filter),
        widest_filter=per_set(phenotypes.widest_filter),
        methods=lambda wildcards: {
            m: association.method_settings(wildcards.set, m) for m in MASK_METHODS
        },
        notes=per_set(deeprvat.notes),
        version=__version__,
        code=per_set(association.method_code),
    script:
        "../scripts/steps/record_run.py"


rule write_report:
    input:
        unpack(per_set(plan.report_files)),
    output:
        page=report(reporting.PAGE, category="{set}", labels={"figure": "The whole report"}),
        figures=report(
            directory(reporting.FIGURES),
            patterns=["{figure}.svg"],
            category="{set}",
            labels={"figure": "{figure}"},
        ),
    log:
        "logs/{set}/write_report.log",
    conda:
        "../envs/report.yaml"
    threads: workers(lambda mb: 0.2 * phenotypes.n_traits(mb) * association.n_methods(mb))
    resources:
        mem_mb=memory(lambda mb: 700 + 200 * mb.threads + 15 * mb.results + 15 * mb.variants),
        runtime=minutes(lambda mb: 30 + 4 * phenotypes.n_traits(mb) + mb.results + mb.variants),
    params:
        code=lambda wildcards: code_version("report", "report/sections"),
    script:
        "../scripts/steps/write_report.py"

from rvflow.pipeline.stages.context import ContextPlan

context = ContextPlan(plan)
try:
    context.check()
except InputError as error:
    raise WorkflowError(str(error)) from None
REPORT_FILES.append(context.for_report)


rule put_in_context:
    input:
        results="{set}/work/genes.parquet",
        others=lambda wildcards: context.other_results(wildcards.set),
        given=lambda wildcards: context.files(wildcards.set),
    output:
        **context.tables("{set}"),
        record="{set}/work/context.json",
    log:
        "logs/{set}/put_in_context.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 500 + 3 * mb.largest("given") + 15 * (mb.results + mb.largest("others"))
        ),
        runtime=minutes(lambda mb: 30 + 0.1 * mb.given + mb.results + mb.others),
    params:
        settings=lambda wildcards: context.sets[wildcards.set].model_dump(mode="json"),
    script:
        "../scripts/steps/put_in_context.py"

from rvflow.pipeline.resources import memory, minutes
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.context import Context
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
association = plan[Association]
context = plan[Context]


rule put_in_context:
    input:
        results=association.RESULTS,
        others=per_set(context.other_results),
        given=per_set(context.files),
    output:
        **context.tables("{set}"),
        record=context.RECORD,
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
        settings=lambda wildcards: context.wanted[wildcards.set].model_dump(mode="json"),
    script:
        "../scripts/steps/put_in_context.py"

# rvflow: from variant calls to rare-variant gene discoveries. The config decides which stages run.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/setup.smk"


from rvflow.pipeline.stage import WHOLE_RUN
from rvflow.pipeline.workflow import plan_of

# `STAGES` in scripts/rvflow/pipeline/plan.py lists the stages. Each has a file of rules.
for stage in plan_of(workflow).stages:

    include: f"rules/{stage.name}.smk"


include: "rules/upkeep.smk"


for target, target_files in plan_of(workflow).targets().items():

    rule:
        name:
            target
        default_target: target == WHOLE_RUN
        input:
            target_files,

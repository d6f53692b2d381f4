# What holds for every rule, and what happens around a run. It comes after all rules with jobs.
from rvflow.pipeline.upkeep.handlers import Upkeep

upkeep = Upkeep(workflow)


onstart:
    upkeep.start(log)


onsuccess:
    upkeep.report_success()


onerror:
    upkeep.report_failure()

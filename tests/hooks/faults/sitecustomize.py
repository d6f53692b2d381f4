"""With this folder on PYTHONPATH, each rule's jobs meet the faults in FAULTS_PLAN, one an attempt.

FAULTS_PLAN is a JSON file. A fault that strikes leaves a file beside it, which lists the outputs.
"""

import json
import os
import resource
import signal
import sys
from pathlib import Path

PLAN = Path(os.environ["FAULTS_PLAN"])
plan, job, fault = json.loads(PLAN.read_text()), None, None


def mark():
    (PLAN.parent / f"{job.rule}.{fault}").write_text(json.dumps(list(job.output)))


def fill_disk():
    """Half of the job's largest file fits."""
    made = [Path(plan["undisturbed"], name) for name in job.output]
    files = [path for own in made for path in [own, *own.rglob("*")] if path.is_file()]
    room = max(path.stat().st_size for path in files if not path.is_symlink()) // 2
    mark()
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def watch(event, arguments):
    global job, fault
    if job is None and event == "open" and str(arguments[0]).endswith(".log"):
        job = sys.modules["__main__"].snakemake
        due = plan["faults"] if job.rule in plan.get("rules", [job.rule]) else []
        fault = next((f for f in due if not (PLAN.parent / f"{job.rule}.{f}").exists()), None)
        if fault == "full_disk":
            fill_disk()
    elif fault in ("kill", "kill_run") and event == "os.rename":
        absent = [Path(name).absolute() for name in job.output if not Path(name).exists()]
        if absent == [Path(arguments[1]).absolute()]:  # its other outputs are in place
            mark()
            os.kill(0 if fault == "kill_run" else os.getpid(), signal.SIGKILL)


if ".snakemake/scripts" in sys.orig_argv[-1]:
    sys.addaudithook(watch)

"""With this folder on PYTHONPATH, a job can import nothing but rvflow from Snakemake's Python.

Snakemake appends its own search path to a job's, where it would hide a gap in an environment.
"""

import os
import sys
from pathlib import Path

HOST = os.environ["ISOLATE_FROM"]


def from_host(path):
    return str(path).startswith(HOST)


def isolate(event, arguments):
    if event == "import" and arguments[0].startswith("rvflow.") and "rvflow" not in sys.modules:
        import rvflow  # noqa: F401

        sys.path[:] = [path for path in sys.path if not from_host(path)]
        for name, module in list(sys.modules.items()):
            if from_host(getattr(module, "__file__", "")) and not name.startswith("snakemake"):
                del sys.modules[name]
        with Path(os.environ["ISOLATED_JOBS"]).open("a") as file:
            print(sys.modules["__main__"].snakemake.rule, sys.prefix, file=file)


if ".snakemake/scripts" in sys.orig_argv[-1]:
    sys.addaudithook(isolate)

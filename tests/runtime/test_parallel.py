"""Workers: their log lines and errors, and what happens when they or their job are killed."""

import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from rvflow.runtime.errors import InputError
from rvflow.runtime.parallel import in_parallel

ABRUPT_END = """
import os
results = in_parallel(abs, range(-4, 0), 3)
print(next(results), flush=True)
os._exit(1)
"""
KILLED_WORKER = """
import os, types
from rvflow.pipeline.job import running
job = types.SimpleNamespace(rule="rule", wildcards=[], input=[], output=[], log=["/dev/stdout"])
with running({"snakemake": job}):
    list(in_parallel(lambda _: os.kill(os.getpid(), 9), range(2), 2))
"""
INTERRUPTED = """
import os, signal, time
def work(number):
    if number == 0:
        time.sleep(0.5)
        os.killpg(0, signal.SIGINT)
        time.sleep(100)
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(in_parallel(work, range(20), 3))
except KeyboardInterrupt:
    print("interrupted")
"""


def printed_by(code):
    """Its output ends only when the workers have, too."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], "2")  # as Snakemake sets them
    command = sys.executable, "-c", f"from rvflow.runtime.parallel import in_parallel{code}"
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | threads, process_group=0
    ) as job:
        try:
            return job.communicate(timeout=60)[0]
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            raise


def test_workers_end_with_their_job():
    assert printed_by(ABRUPT_END) == "4\n"


def test_a_killed_worker_is_reported_with_the_remedy():
    assert printed_by(KILLED_WORKER).endswith("Check the limit on memory, and run again.\n")


def test_an_interrupt_ends_workers():
    assert printed_by(INTERRUPTED) == "interrupted\n"


def test_a_workers_log_lines_and_input_error_reach_the_job(caplog):
    def refuse(item):
        logging.getLogger("rvflow.test").warning("about item %s", item)
        if item == 1:
            raise InputError(f"item {item}")

    with pytest.raises(InputError, match="item 1"):
        list(in_parallel(refuse, range(2), 2))
    assert caplog.messages == ["about item 0", "about item 1"]


def test_large_arrays_reach_workers_without_a_file():
    assert list(in_parallel(type, [np.zeros(1_000_000)] * 2, 2)) == [np.ndarray] * 2

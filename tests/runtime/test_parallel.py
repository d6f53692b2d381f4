"""Forked workers: with their errors, after PyTorch has run, and when their job ends abruptly."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from rvflow.runtime.errors import InputError
from rvflow.runtime.parallel import in_parallel

AFTER_TORCH = """
import torch
def product(_):
    return (torch.ones(600, 35) @ torch.ones(35, 3000)).mean().item()
print(product(0), *in_parallel(product, range(2), 2))
"""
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
KILLED_WHILE_SENDING = """
import os, struct
from concurrent.futures import BrokenExecutor
from multiprocessing.connection import Connection
def send_half(pipe, message):
    os.write(pipe.fileno(), struct.pack("!i", 2 * len(message)) + bytes(message))
    os.kill(os.getpid(), 9)
def work(_):
    Connection._send_bytes = send_half
try:
    list(in_parallel(work, range(4), 2))
except BrokenExecutor:
    print("broken")
"""
INTERRUPTED = """
import os, signal, time
from rvflow.runtime.parallel import RunningTotals
totals = RunningTotals([0])
def work(number):
    if number == 0:
        time.sleep(0.5)
        os.killpg(0, signal.SIGINT)
        time.sleep(100)
    totals.add(number, [1])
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


def test_workers_can_use_pytorch_after_the_job_has():
    assert printed_by(AFTER_TORCH).split() == ["35.0"] * 3


def test_workers_end_with_their_job():
    assert printed_by(ABRUPT_END) == "4\n"


def test_a_killed_worker_is_reported_with_the_remedy():
    assert printed_by(KILLED_WORKER).endswith("Check the limit on memory, and run again.\n")


def test_a_worker_killed_halfway_through_its_result_is_noticed():
    assert printed_by(KILLED_WHILE_SENDING) == "broken\n"


def test_an_interrupt_ends_workers_that_wait_for_their_turn():
    assert printed_by(INTERRUPTED) == "interrupted\n"


def test_a_workers_input_error_reaches_the_job():
    def refuse(item):
        raise InputError(f"item {item}")

    with pytest.raises(InputError, match="item 0"):
        list(in_parallel(refuse, range(4), 2))

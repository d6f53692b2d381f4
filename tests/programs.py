"""Running an outside program on a prepared folder, with the shell text of the workflow's rules."""

import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from rvflow.pipeline.job import failures
from rvflow.programs.commands import call_of, writing_commands
from rvflow.runtime.errors import InputError


@contextmanager
def calling(program, parent):
    """Yields commands to fill, and runs them. They then have the folders `given` and `answer`."""
    folder = Path(tempfile.mkdtemp(prefix="a $call ", dir=parent))
    with writing_commands(folder / "given") as commands:
        yield commands
    commands.given, commands.answer = folder / "given", folder / "answer"
    shell = call_of(program, program)
    for key, name in {"input.given": "given", "output.answer": "answer", "log": "log"}.items():
        shell = shell.replace(f"{{{key}:q}}", shlex.quote(name))
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", shell], cwd=folder)
    messages = failures([folder / "log"], 0)
    assert bool(messages) == bool(done.returncode)
    if messages:
        raise InputError(messages[0])

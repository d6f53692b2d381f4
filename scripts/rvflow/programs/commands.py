"""Hands calls of an outside program from the job that prepares them to the job that runs them.

The first job fills a folder with the program's inputs and a list of its arguments. The second has
no Python: it runs the program in its output folder, where a link called `given` leads to the first
folder.
"""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rvflow.runtime.files import atomic

GIVEN = "given"
COMMANDS = "commands.sh"
# The log ends as that of any other job does, with "Finished" or with an error.
SHELL = """
given=$PWD/{input.given:q}; log={log:q}; mkdir -p {output.answer:q}
if (cd {output.answer:q} && ln -s "$given" given && bash -ex given/commands.sh PROGRAM && rm given) 2>&1 |
    sed 's/ ERROR / error /' > "$log"
then
    echo Finished >> "$log"
else
    said=$(grep -v -e '^ *$' -e STACK -e '^+ ' "$log" | tail -n 8 || true)
    printf ' ERROR NAME failed. It must be on PATH, or come from --sdm conda. It ended with:\\n%s\\n' "$said" >> "$log"
    exit 1
fi
"""


def call_of(name: str, program: str) -> str:
    """Return the `shell` text of a rule that runs the prepared calls of a program.

    The rule needs the input folder `given`, the output folder `answer` and a log. `program` is the
    start of each call, and `name` is what an error message calls the program.
    """
    return SHELL.replace("PROGRAM", program).replace("NAME", name)


class Commands:
    """A folder that is being filled with a program's input files and calls."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / COMMANDS).touch()

    def add(self, *arguments: object) -> None:
        """Add one call with these arguments, which name this folder's files as `given/NAME`."""
        with (self.folder / COMMANDS).open("a", encoding="utf-8") as file:
            print('"$@"', shlex.join(map(str, arguments)), file=file)

    def link(self, targets: Mapping[str, Path]) -> None:
        """Link files in under plain names, since the programs split paths at spaces and commas."""
        for name, target in targets.items():
            (self.folder / name).symlink_to(target.resolve())


@contextmanager
def writing_commands(folder: Path) -> Iterator[Commands]:
    """Yield a `Commands` to fill. Its folder gets its final name only when it is complete."""
    with atomic(folder) as draft:
        draft.mkdir()
        yield Commands(draft)

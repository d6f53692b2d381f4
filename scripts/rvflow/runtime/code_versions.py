"""Digests of the code that decides a stage's results, so that an upgrade reruns that stage alone.

A digest follows names through imports, and covers the functions, classes and constants that it
reaches. A new setting therefore reruns no QC, although QC's settings stand in the same file.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# Every stage uses these, and they decide no result.
PLUMBING = {
    *[
        "rvflow.__version__",
        "rvflow.runtime.compiled",
        "rvflow.runtime.errors",
        "rvflow.runtime.files.atomic",
    ],
    *[
        "rvflow.runtime.checksums",
        "rvflow.pipeline.job",
        "rvflow.runtime.lineage",
        "rvflow.runtime.progress",
        "rvflow.store.versions",
    ],
}
WHOLE, ON_IMPORT = "*", ""
Name = tuple[Path, str]  # a file, and a name that it defines, or WHOLE or ON_IMPORT


@cache
def code_version(*parts: str) -> str:
    """Of modules or folders of the package, for those that a step imports by a computed name."""
    patterns = [pattern for part in parts for pattern in (f"{part}.*", f"{part}/*.*")]
    return version_of(*(path for pattern in patterns for path in PACKAGE.glob(pattern)))


@cache
def version_of(*files: Path) -> str:
    """Of these files, and of all that they use from the package."""
    definitions = [_definitions(file)[name] for file, name in reached(files)]
    texts = [text for own in definitions for text in own.texts + own.imports]
    texts += [file.read_text(encoding="utf-8") for file in files if file.suffix != ".py"]
    return hashlib.sha256("\n".join(sorted(texts)).encode()).hexdigest()[:12]


def reached(files: Iterable[Path]) -> set[Name]:
    found: set[Name] = set()
    waiting = [(file, WHOLE) for file in files if file.suffix == ".py"]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _uses(*name)
    return found


class _Definition:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.imports: list[str] = []  # dotted


@cache
def _uses(file: Path, name: str) -> list[Name]:
    known = _definitions(file)
    own, text = known[name], "\n".join(known[name].texts)
    names = known if name == WHOLE else known.keys() & set(re.findall(r"\w+", text))
    uses = [(file, other) for other in [ON_IMPORT, *names] if other != WHOLE]
    uses += filter(None, map(_locate, own.imports))
    if 'import_module(f"{__name__}.' in text:
        uses += [(module, WHOLE) for module in file.parent.glob("*.py")]
    return uses


@cache
def _locate(dotted: str) -> Name | None:
    module, _, name = dotted.rpartition(".")
    if not dotted.startswith("rvflow.") or {dotted, module} & PLUMBING:
        return None
    for path, wanted in ((dotted, WHOLE), (module, name)):
        stem = PACKAGE.parent / path.replace(".", "/")
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            if file.is_file():
                return file, wanted
    raise ImportError(f"rvflow has no {dotted}")


@cache
def _definitions(file: Path) -> dict[str, _Definition]:
    source = file.read_text(encoding="utf-8")
    lines, known = source.split("\n"), defaultdict[str, _Definition](_Definition)
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, dotted in _imports(node):
                known[name].imports.append(dotted)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            text = "\n".join(lines[first - 1 : node.end_lineno])
            inner = [dotted for _, dotted in _imports(node)] if "import " in text else []
            for name in _bound_by(node):
                known[name].texts.append(text)
                known[name].imports += inner
    return known


def _imports(statement: ast.stmt) -> Iterator[tuple[str, str]]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield alias.asname or alias.name.partition(".")[0], prefix + alias.name


def _bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.TypeAlias):
        return [node.name.id]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [part.id for t in targets for part in ast.walk(t) if isinstance(part, ast.Name)]
    return [ON_IMPORT]

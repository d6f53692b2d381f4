"""Digests of the code that decides a stage's results, so that an upgrade reruns that stage alone.

A digest follows names through imports, and covers the functions, classes and constants that it
reaches. A new setting therefore reruns no QC, although QC's settings stand in the same file. It is
taken from the syntax tree without docstrings, so rewording and reformatting change nothing.
"""

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

PACKAGE = Path(__file__).resolve().parents[1]
# Every stage uses these, and they decide no result.
PLUMBING = {
    "rvflow.__version__",
    "rvflow.pipeline.job",
    "rvflow.runtime.checksums",
    "rvflow.runtime.compiled",
    "rvflow.runtime.errors",
    "rvflow.runtime.files.atomic",
    "rvflow.runtime.lineage",
    "rvflow.runtime.progress",
    "rvflow.store.versions",
}
# Any other decorator may register its function somewhere, and so counts wherever the file is used.
PLAIN_DECORATORS = {"cache", "compiled", "contextmanager", "dataclass", "lru_cache"}
WHOLE = "*"  # stands for all names of a file
ON_IMPORT = ""  # stands for the statements that act when a file is imported
Name = tuple[Path, str]  # a file, and a name that it defines, or WHOLE or ON_IMPORT


@cache
def code_version(*parts: str) -> str:
    """Return the digest of the package's modules or folders that a step imports by a computed name.

    Each part is a path from the package without an ending, such as `association/methods/staar`.
    """
    files = []
    for part in parts:
        if not (found := [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/[!.]*.*")]):
            raise ImportError(f"rvflow has no {part}")
        files += found
    return version_of(*files)


@cache
def version_of(*files: Path) -> str:
    """Return the digest of these files, and of all that they use from the package."""
    texts = [
        f"{file.name} {file.read_text(encoding='utf-8')}" for file in files if file.suffix != ".py"
    ]
    statements = defaultdict[Path, set[ast.stmt]](set)
    for file, name in reached(files):
        module = _module(file)
        statements[file].update(module.statements.get(name, []))
        texts += [f"{_label(file)} {name} {dotted}" for dotted in module.imports.get(name, [])]
    for file, used in statements.items():
        if used:
            meanings = (_meaning(node).text for node in sorted(used, key=_order))
            texts.append(" ".join([_label(file), *meanings]))
    return digest_of_text("\n".join(sorted(texts)))


def digest_of_text(text: str) -> str:
    """Return a short digest, such as that of a rule's shell command."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def reached(files: Iterable[Path]) -> set[Name]:
    """Return every name that these files define, or use from the package however indirectly."""
    found: set[Name] = set()
    waiting = [(file, WHOLE) for file in files if file.suffix == ".py"]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _uses(*name)
    return found


class _Module(NamedTuple):
    """The top level of a file, by the name that each statement or import defines."""

    statements: dict[str, list[ast.stmt]]
    imports: dict[str, list[str]]  # absolute and dotted


class _Meaning(NamedTuple):
    """A statement without its layout and docstrings."""

    text: str
    words: set[str]  # its names and strings
    imports: list[ast.Import | ast.ImportFrom]  # those inside it


@cache
def _uses(file: Path, name: str) -> list[Name]:
    """Return the names that one name's definition refers to directly."""
    module = _module(file)
    defined = module.statements.keys() | module.imports.keys()
    if name == WHOLE:
        return [(file, other) for other in [ON_IMPORT, *defined]]
    meanings = [_meaning(node) for node in module.statements.get(name, [])]
    words = {word for meaning in meanings for word in meaning.words}
    uses = [(file, other) for other in [ON_IMPORT, *defined & words]]
    imported = [*module.imports.get(name, [])]
    imported += [d for m in meanings for node in m.imports for _, d in _imported_by(node, file)]
    if "import_module" in words:
        # A name such as "rvflow.package.{name}" is left to the rule, which calls `code_version`.
        imported += [word for word in words if re.fullmatch(r"rvflow(\.\w+)+", word)]
        if words & {"__name__", "__package__"}:
            uses += [(other, WHOLE) for other in file.parent.rglob("*.py")]
    if "globals" in words:
        uses.append((file, WHOLE))
    if name == ON_IMPORT:
        # Python also runs the enclosing packages, and imports whose names go unused.
        uses += [(package, ON_IMPORT) for package in _enclosing_packages(file)]
        unused = (dotted for bound in module.imports.values() for dotted in bound)
        uses += [(other, ON_IMPORT) for dotted in unused for other, _ in _locate(dotted)]
    return uses + [found for dotted in imported for found in _locate(dotted)]


@cache
def _locate(dotted: str) -> list[Name]:
    """Return what an import refers to: a module, a whole package, or a name in either."""
    parent, _, name = dotted.rpartition(".")
    if dotted.partition(".")[0] != "rvflow" or {dotted, parent} & PLUMBING:
        return []
    path = PACKAGE.parent.joinpath(*dotted.split("."))
    found = [(file, WHOLE) for file in [path.with_suffix(".py")] if file.is_file()]
    if path.is_dir():
        found += [(file, WHOLE) for file in path.rglob("*.py")]
    holders = [path.parent.with_suffix(".py"), path.parent / "__init__.py"] if parent else []
    found += [(file, name) for file in holders if file.is_file()]
    if not found:
        raise ImportError(f"rvflow has no {dotted}")
    return found


def _enclosing_packages(file: Path) -> list[Path]:
    inits = (folder / "__init__.py" for folder in file.parents if folder.is_relative_to(PACKAGE))
    return list(filter(Path.is_file, inits))


@cache
def _label(file: Path) -> str:
    """Return a name of the file that does not depend on where rvflow is installed."""
    is_inside = file.is_relative_to(PACKAGE)
    return file.relative_to(PACKAGE.parent).as_posix() if is_inside else file.name


@cache
def _module(file: Path) -> _Module:
    module = _Module(defaultdict(list), defaultdict(list))
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, dotted in _imported_by(node, file):
                module.imports[name].append(dotted)
        elif not _does_nothing(node):
            for name in _bound_by(node):
                module.statements[name].append(node)
    return module


def _imported_by(node: ast.Import | ast.ImportFrom, file: Path) -> Iterator[tuple[str, str]]:
    """Yield each name that an import binds, with the absolute dotted name of what it binds."""
    origin = []
    if isinstance(node, ast.ImportFrom):
        origin += _label(file).split("/")[: -node.level] if node.level else []
        origin += [node.module] if node.module else []
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        yield ON_IMPORT if name == WHOLE else name, ".".join([*origin, alias.name])


def _bound_by(node: ast.stmt) -> list[str]:
    """Return the names that a statement defines, or ON_IMPORT if it may do anything else."""
    match node:
        case ast.FunctionDef() | ast.ClassDef() if node.name != "__getattr__":
            decorators = (getattr(call, "func", call) for call in node.decorator_list)
            if {getattr(decorator, "id", None) for decorator in decorators} <= PLAIN_DECORATORS:
                return [node.name]
        case ast.TypeAlias(name=ast.Name(name)) | ast.AnnAssign(target=ast.Name(name)):
            return [name]
        case ast.Assign(targets=[target]):
            targets = getattr(target, "elts", [target])
            if all(isinstance(part, ast.Name) for part in targets):
                return [part.id for part in targets]
    return [ON_IMPORT]


def _does_nothing(node: ast.stmt) -> bool:
    """Return whether a statement is a docstring or a placeholder, or is only for type checkers."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Pass():
            return True
        case ast.If(test=ast.Name("TYPE_CHECKING"), orelse=[]):
            return True
    return False


def _order(node: ast.stmt) -> tuple[str, int, int]:
    """Sort statements as they run. Functions go by name, since moving one changes nothing."""
    return node.name if isinstance(node, ast.FunctionDef) else "", node.lineno, node.col_offset


def _drop_description(call: ast.Call) -> None:
    """Remove a config key's description from its declaration, since only the docs show it."""
    if (function := getattr(call.func, "id", None)) == "setting":
        del call.args[1:2]
    elif function == "Field":
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != "description"]


@cache
def _meaning(statement: ast.stmt) -> _Meaning:
    """Flatten the syntax tree. `ast.dump` takes several times as long, and keeps docstrings."""
    tokens: list[str] = []
    words: set[str] = set()
    imports: list[ast.Import | ast.ImportFrom] = []

    def add(node: Any) -> None:
        if (kind := type(node)) is ast.Name:
            tokens.append(node.id)
            words.add(node.id)
        elif kind is ast.Constant:
            tokens.append(ascii(node.value))
            words.add(str(node.value))
        elif not issubclass(kind, ast.AST):
            tokens.append(str(node))
        elif kind not in (ast.Expr, ast.Pass) or not _does_nothing(node):
            if kind is ast.Attribute:
                words.add(node.attr)
            elif kind is ast.Import or kind is ast.ImportFrom:
                imports.append(node)
            elif kind is ast.Call:
                _drop_description(node)
            tokens.append(f"({kind.__name__}")
            for field in node._fields:
                if (value := getattr(node, field)) and field != "ctx":
                    tokens.append(f".{field}")
                    for part in value if type(value) is list else (value,):
                        add(part)
            tokens.append(")")

    add(statement)
    return _Meaning(" ".join(tokens), words, imports)

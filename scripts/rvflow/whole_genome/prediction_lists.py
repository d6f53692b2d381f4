"""REGENIE's `_pred.list`: a line for each trait, with the path of its `.loco` file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rvflow.runtime.errors import InputError, suggestion
from rvflow.runtime.files import atomic, open_text, reading

LIST_NAME = "step1_pred.list"


def loco_name(trait: int) -> str:
    return f"step1_{trait + 1}.loco"


def listed_name(trait: str) -> str:
    """REGENIE's names cannot hold white space."""
    return "_".join(trait.split())


def write_prediction_list(path: Path, files: Mapping[str, Path]) -> None:
    lines = (f"{listed_name(trait)} {file}\n" for trait, file in files.items())
    with atomic(path) as draft:
        draft.write_text("".join(lines), encoding="utf-8")


def read_prediction_lists(paths: Sequence[Path], traits: Sequence[str]) -> list[Path]:
    """Each trait's file. One that is not at its path is looked for beside its list."""
    found: dict[str, Path] = {}
    for path in paths:
        with reading(path), open_text(path) as file:
            lines = {n: line.split(None, 1) for n, line in enumerate(file, start=1) if line.strip()}
        for number, (trait, *rest) in lines.items():
            if not rest or trait in found:
                fault = "names a trait again" if rest else "is not a trait and a path"
                raise InputError(f"{path}, line {number} {fault}. Give the _pred.list of step 1.")
            named = Path(rest[0].strip())
            places = [path.parent / named, path.parent / named.name]
            options = [Path(f"{place}{suffix}") for place in places for suffix in ("", ".gz")]
            found[trait] = next(filter(Path.is_file, options), options[0])
    for name in (name for name in map(listed_name, traits) if name not in found):
        raise InputError(f"{paths[0]} has no line for trait '{name}'. {suggestion(name, found)}")
    return [found[listed_name(trait)] for trait in traits]

"""Reads a config, and reports every problem at its file and line."""

import dataclasses
import json
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from rvflow.config.schema import Config, PhenotypeSet
from rvflow.runtime.errors import InputError, Problems, suggestion
from rvflow.runtime.files import open_text, read_json, reading

Location = tuple[int | str, ...]
KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type. YAML would make the trait `NO` false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [resolver for resolver in resolvers if resolver[0] in KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def load_config(path: Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read and check a config file. `overrides` replace its top-level keys."""
    return read_config(path, overrides)[0]


def read_config(path: Path, overrides: Mapping[str, Any] | None = None) -> tuple[Config, str]:
    """Return the config, and its content as JSON for `load_copy`.

    Jobs read that copy, so that editing the config during a run does not change them.
    """
    path = path.absolute()
    content, places = read_yaml(path)
    content |= overrides or {}
    problems = Problems()
    if isinstance(sets := content.get("phenotype_sets"), dict):
        for name, source in list(sets.items()):
            if isinstance(source, str):
                del sets[name]
                with problems.collect():
                    sets[name], set_places = read_yaml(path.parent / Path(source).expanduser())
                    places |= {("phenotype_sets", name, *key): at for key, at in set_places.items()}
    copy = json.dumps({"folder": path.parent, "content": content}, default=str)
    try:
        config = Config.model_validate(content, context={"folder": path.parent})
    except ValidationError as error:
        problems.messages += [_explain(fault, places) for fault in error.errors()]
    problems.raise_any()
    return config, copy


def load_copy(path: Path) -> Config:
    """Read a config from the JSON that `read_config` returned."""
    copy = read_json(path)
    return Config.model_validate(copy["content"], context={"folder": Path(copy["folder"])})


def load_set(name: str, content: Mapping[str, Any], origin: str) -> PhenotypeSet:
    """Check a phenotype set that comes from no file. Messages name `origin` as its place."""
    try:
        return PhenotypeSet.model_validate(content)
    except ValidationError as error:
        faults = (
            {**fault, "loc": ("phenotype_sets", name, *fault["loc"])} for fault in error.errors()
        )
        raise InputError("\n".join(_explain(fault, {(): origin}) for fault in faults)) from None


def programs_of_profile(folder: Path) -> list[str]:
    """Return the programs that must be on PATH for the Snakemake profile in this folder."""
    profile, _ = read_yaml(folder / "config.yaml")
    programs = ["sbatch"] if profile.get("executor") == "slurm" else []
    if (
        "conda" in str(profile.get("software-deployment-method"))
        or profile.get("use-conda") == "true"
    ):
        programs.append("conda")
    return programs


def read_yaml(path: Path) -> tuple[dict[str, Any], dict[Location, str]]:
    """Return a file's content, and the file and line of each key by its path of keys."""
    try:
        with reading(path), open_text(path) as file:
            text = file.read()
        root, content = yaml.compose(text, _TextLoader), yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        for number, line in enumerate(text.splitlines(), start=1):
            if re.search(r"(^|:) *\xa0|^```", line):
                raise InputError(
                    f"{path}, line {number} has a no-break space or a code fence, as text copied "
                    "from a web page does. Type a plain space, or remove the fence."
                ) from None
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML "
            f"({getattr(error, 'problem', error)}). Indent with spaces, and quote text that holds "
            "a colon or starts with *."
        ) from None
    if root is None or not isinstance(content, dict):
        raise InputError(f"{path} holds no `key: value` lines. `rvflow init` writes an example.")
    places: dict[Location, str] = {(): str(path)}

    def visit(node: yaml.Node, location: Location, ancestors: list[yaml.Node]) -> None:
        if node in ancestors:
            raise InputError(f"{places[location]}: this alias contains itself. Write it out.")
        for key, value in node.value if isinstance(node, yaml.MappingNode) else []:
            here, place = (*location, key.value), f"{path}, line {key.start_mark.line + 1}"
            if here in places:
                raise InputError(f"{place}: '{key.value}' is set twice. Keep one.")
            places[here] = place
            visit(value, here, [*ancestors, node])

    visit(root, (), [])
    return content, places


def _explain(fault: Any, places: dict[Location, str]) -> str:
    """Turn one of pydantic's errors into a message with its file, line and key."""
    location = tuple(part for part in fault["loc"] if part != "[key]")
    place = next(
        places[location[:n]] for n in range(len(location), -1, -1) if location[:n] in places
    )
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        message = f"unknown key. {suggestion(str(location[-1]), _keys_at(location[:-1]))}"
    elif fault["type"] == "missing":
        message = "this key is required. Add it."
    elif fault["type"] == "value_error":
        message = f"{fault['ctx']['error']}."
    elif fault["type"] in ("model_type", "dataclass_type", "dict_type"):
        message = "needs `key: value` lines, indented below it. Add them, or remove the key."
    elif fault["type"] == "too_long":
        sizes = fault["ctx"]
        message = f"has {len(fault['input']):,} entries, and the limit is {sizes['max_length']:,}."
        message += (
            " Split them among several sets." if location[-1] == "traits" else " Remove some."
        )
    elif fault["input"] is None:
        message = "has no value. Give one, or remove the key."
    else:
        message = f"{fault['msg']}, not {str(fault['input'])[:60]!r}."
    return f"{place}: {'.'.join(map(str, location)) or 'the config'}: {message}"


def section_type(annotation: Any) -> Any:
    """Return the section that a key of this type holds, alone or in a container, or else None."""
    is_class = isinstance(annotation, type)
    if is_class and (issubclass(annotation, BaseModel) or dataclasses.is_dataclass(annotation)):
        return annotation
    return next(filter(None, map(section_type, typing.get_args(annotation))), None)


def section_keys(annotation: Any) -> dict[str, Any]:
    """Return the type of each key of a section, or nothing for a type that is no section."""
    if (section := section_type(annotation)) is None:
        return {}
    if issubclass(section, BaseModel):
        return {name: field.annotation for name, field in section.model_fields.items()}
    return typing.get_type_hints(section)


def _keys_at(location: Location) -> list[str]:
    section: Any = Config
    for key in location:
        is_named_by_user = typing.get_origin(section) is dict
        section = (
            typing.get_args(section)[1] if is_named_by_user else section_keys(section)[str(key)]
        )
    return list(section_keys(section))

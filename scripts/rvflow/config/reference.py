"""docs/config.md, written from the schema by `make docs`."""

import dataclasses
import json
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticUndefined, to_jsonable_python

from rvflow.config.load import section_keys, section_type
from rvflow.config.schema import Config

INTRODUCTION = """\
# Config reference

<!-- Written by `make docs` from the schema. Edit the schema, not this page. -->

Relative paths start at the main config file, also those in a phenotype set's own file. An unknown
key is an error. `NAME` stands for a name of your choice.
"""


def _keys(section: Any) -> Iterator[tuple[str, Any, str]]:
    if issubclass(section, BaseModel):
        for name, info in section.model_fields.items():
            yield name, info.get_default(call_default_factory=True), info.description or ""
    else:
        for field in dataclasses.fields(section):
            factory = field.default_factory
            default = factory() if callable(factory) else field.default
            yield field.name, default, field.metadata["description"]


def _shown(default: Any) -> str:
    if default is PydanticUndefined or default is dataclasses.MISSING:
        return "required"
    value = to_jsonable_python(default)
    return "" if value in (None, [], {}) else "`" + json.dumps(value).replace('"', "") + "`"


def _describe(section: Any, prefix: str, seen: dict[Any, str]) -> Iterator[str]:
    yield f"\n## {f'`{prefix[:-1]}`' if prefix else 'Top level'}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    types, below = section_keys(section), []
    for name, default, description in _keys(section):
        path = prefix + name + ".NAME" * (typing.get_origin(types[name]) is dict)
        if inner := section_type(types[name]):
            if seen.setdefault(inner, path) == path:
                below.append((inner, path + "."))
            anchor = seen[inner].replace(".", "").lower()
            yield f"| [`{name}`](#{anchor}) | {'required' * (default is PydanticUndefined)} | {description} |"
        else:
            yield f"| `{name}` | {_shown(default)} | {description} |"
    for inner, path in below:
        yield from _describe(inner, path, seen)


def config_reference() -> str:
    return INTRODUCTION + "\n".join(_describe(Config, "", {})) + "\n"


if __name__ == "__main__":
    print(config_reference(), end="")

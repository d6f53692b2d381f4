"""Writes docs/config.md from the schema.

A section's docstring is its explanation there, and ends with an indented example in YAML.
"""

import dataclasses
import inspect
import json
import textwrap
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

This page lists every key of the config, which is a YAML file. `rvflow init` writes one to start
from, and `rvflow check` reports each fault in it with its line. An unknown key is an error.

- A heading gives a section's place in the config. For example, `phenotype_sets.NAME.people` is the
  key `people` inside a phenotype set. `NAME` stands for a name of your choice.
- Each example starts at its own section, so indent it under the sections above it.
- A key without a default is optional, unless it is marked as required.
- Relative paths start at the folder of the main config file. That also holds in a phenotype set's
  own file.
- Fractions and frequencies lie between 0 and 1, so write 1% as 0.01.

[The glossary](glossary.md) explains terms such as mask, hit and fold.
"""


def explanation_and_example(section: Any) -> tuple[str, str]:
    """Split a section's docstring into its prose and its YAML, which is empty if it has none."""
    explanation, _, example = inspect.cleandoc(section.__doc__ or "").partition("\n\n    ")
    return explanation, textwrap.dedent(f"    {example}")


def _keys(section: Any) -> Iterator[tuple[str, Any, str]]:
    """Yield the name, default and description of each key."""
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
    """Yield the lines on a section and on those inside it. `seen` has the place at which each was
    first described, so that a section used twice is linked to.
    """
    yield f"\n## {f'`{prefix[:-1]}`' if prefix else 'Top level'}\n"
    explanation, example = explanation_and_example(section)
    yield f"{explanation}\n\n```yaml\n{example}\n```\n" if example else f"{explanation}\n"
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
    """Return the whole page, as Markdown."""
    return INTRODUCTION + "\n".join(_describe(Config, "", {})) + "\n"


if __name__ == "__main__":
    print(config_reference(), end="")

"""The settings that jobs receive, with their defaults, bounds and meanings.

These are plain dataclasses, so that jobs need no validation library. The config nests them.
"""

from dataclasses import field
from typing import Any


def setting(default: Any, description: str, **bounds: float) -> Any:
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def check_distinct(**lists: tuple[Any, ...]) -> None:
    for key, values in lists.items():
        if len(set(values)) < len(values):
            raise ValueError(f"{key} lists a value twice. Keep one")

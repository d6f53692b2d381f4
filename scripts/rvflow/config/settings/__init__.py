"""The settings that jobs receive, with their defaults, bounds and meanings.

These are plain dataclasses, so that jobs need no validation library. The config nests them.
"""

from dataclasses import field
from typing import Any


def setting(default: Any, description: str, **bounds: float) -> Any:
    """Return a dataclass field with its text for the config reference.

    `bounds` are pydantic's, such as `ge=0`, and apply when the config is read.
    """
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def check_distinct(**lists: tuple[Any, ...]) -> None:
    """Raise a ValueError if any of these lists, given by config key, repeats a value."""
    for key, values in lists.items():
        if len(set(values)) < len(values):
            raise ValueError(f"{key} lists a value twice. Keep one")

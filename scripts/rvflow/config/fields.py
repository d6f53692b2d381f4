"""The kinds of value that config keys take."""

import glob
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

COMMON_FORMATS = ["plink", "pgen", "bgen"]


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", Path.cwd()), path.expanduser())


def _input_path(path: Path, info: ValidationInfo) -> Path:
    path = _from_config_folder(path, info)
    if "{" in str(path) or "}" in str(path):
        raise ValueError(f"Snakemake takes the braces in {path} for a wildcard. Rename it")
    return path.parent.resolve() / path.name if path.name != ".." else path.resolve()


def as_list(value: Any) -> Any:
    """Turn a single text into a list of one, so that users can leave out the brackets."""
    return [value] if isinstance(value, str) else value


def _expand_globs(value: Any, info: ValidationInfo) -> Any:
    patterns = as_list(value)
    if not isinstance(patterns, list) or not all(isinstance(item, str) for item in patterns):
        return value
    folder = _from_config_folder(Path(), info)
    matches = []
    for pattern in patterns:
        found = sorted(glob.glob(str(Path(pattern).expanduser()), root_dir=folder))  # noqa: PTH207
        # A pattern without a match stays, to be reported as a missing file.
        matches += [name for name in found if not name.endswith((".tbi", ".csi"))] or [pattern]
    return list(dict.fromkeys(matches))


def distinct(names: list[str]) -> list[str]:
    """Return the names, and refuse any that is repeated, whatever its letter case."""
    if repeated := [name for name, n in Counter(map(str.casefold, names)).items() if n > 1]:
        raise ValueError(f"'{repeated[0]}' is listed twice. Keep one")
    return names


InputPath = Annotated[Path, AfterValidator(_input_path)]
InputPaths = Annotated[list[InputPath], BeforeValidator(_expand_globs)]
Names = Annotated[list[str], BeforeValidator(as_list), AfterValidator(distinct)]
Folder = Annotated[Path, AfterValidator(_from_config_folder)]


class Section(BaseModel):
    """A part of the config. It cannot be changed, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class CommonGenotypes(Section):
    """A section that may name files of common variants, in one format."""

    plink: InputPaths = Field(
        [], description="The genotypes of common variants, as PLINK 1 `.bed` files."
    )
    pgen: InputPaths = Field(
        [], description="The genotypes of common variants, as PLINK 2 `.pgen` files."
    )
    bgen: InputPaths = Field([], description="The genotypes of common variants, as BGEN files.")

    @property
    def call_format(self) -> str | None:
        """The format whose key was given, or None."""
        return next((name for name in COMMON_FORMATS if getattr(self, name)), None)

    @property
    def call_paths(self) -> list[Path]:
        """The files of that format."""
        return getattr(self, self.call_format) if self.call_format else []

    @model_validator(mode="after")
    def _one_format(self) -> Self:
        if sum(bool(getattr(self, name)) for name in COMMON_FORMATS) > 1:
            raise ValueError(f"give at most one of: {', '.join(COMMON_FORMATS)}")
        return self

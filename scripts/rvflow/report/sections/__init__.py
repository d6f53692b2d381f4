"""Each module here is a section of the report.

It has `PLACE`, a number that orders the sections, and `section(run: Run) -> Section | None`.
"""

import importlib
import pkgutil

from rvflow.report.elements import Run, Section


def all_sections(run: Run) -> list[Section]:
    """Return the sections that apply to this set, in their order on the page."""
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    sections = (module.section(run) for module in sorted(modules, key=lambda module: module.PLACE))
    return [section for section in sections if section is not None]

"""A step's digest changes with every edit that could change its result, and with no other."""

import pytest

from rvflow.runtime import code_versions
from rvflow.runtime.code_versions import code_version, version_of

SOURCES = {
    "step.py": """
import rvflow.dotted.module
import rvflow.side_effect
from rvflow import whole_package
from rvflow.a import used
from rvflow.exports import exported, namesake
from rvflow.nested.inner.relative import relative
from rvflow.plugins import by_name, by_full_name
from rvflow.registry import TABLE
from rvflow.starred import through_star

used()
""",
    "rvflow/__init__.py": "print('top package')",
    "rvflow/a.py": '''
"""Constants."""
import os
from math import floor as down, ceil as up
from typing import TYPE_CHECKING
from rvflow.b import LIMIT, OTHER
from rvflow.unused_import import never_used

if TYPE_CHECKING:
    from rvflow.types import Hint

os.environ["THREADS"] = "1"
WIDTH = 10
FIRST = "early"
COPY = FIRST
FIRST = "late"


def unused():
    return OTHER


@cache
def helper():
    from rvflow import lazy


class Settings:
    """The settings."""

    size: int = setting(7, "How large", ge=1)
    depth: int = Field(8, description="How deep")

    def check(self):
        """Check them."""


def used():  # a remark
    """Do the work."""
    if WIDTH:
        helper(LIMIT, 'text')
    return (down(1.0) - up(COPY)), Settings, Hint
''',
    "rvflow/b.py": "LIMIT = 1\nOTHER = 2\nprint('loaded')",
    "rvflow/lazy.py": "SIZE = 3",
    "rvflow/types.py": "Hint = bytes",
    "rvflow/unused_import.py": "seed(11)\ndef never_used():\n    return 12",
    "rvflow/side_effect.py": "seed(13)",
    "rvflow/dotted/__init__.py": "",
    "rvflow/dotted/module.py": "DOTTED = 14",
    "rvflow/whole_package/__init__.py": "",
    "rvflow/whole_package/member.py": "MEMBER = 15",
    "rvflow/exports/__init__.py": "from .source import original as exported\nnamesake = 16",
    "rvflow/exports/source.py": "original = 17\nunexported = 18",
    "rvflow/exports/namesake.py": "",
    "rvflow/nested/__init__.py": "seed(19)",
    "rvflow/nested/uncle.py": "UNCLE = 20\nWIDTH = 30",
    "rvflow/nested/inner/__init__.py": "",
    "rvflow/nested/inner/sibling.py": "SIBLING = 21",
    "rvflow/nested/inner/late.py": "LATE = 22",
    "rvflow/nested/inner/relative.py": """
from . import sibling
from ..uncle import UNCLE, WIDTH
def relative():
    from .late import LATE
    return sibling, UNCLE, WIDTH
""",
    "rvflow/plugins/__init__.py": """
def by_name(name):
    return importlib.import_module(f"{__name__}.{name}")
def by_full_name():
    return import_module("rvflow.named")
""",
    "rvflow/plugins/plugin.py": "PLUGIN = 23",
    "rvflow/named.py": "NAMED = 24",
    "rvflow/registry.py": "TABLE = {}\n@register\ndef entry():\n    return 25",
    "rvflow/starred.py": "from rvflow.star import *\ndef through_star():\n    return STAR",
    "rvflow/star.py": "STAR = 26",
}
REAL_CHANGES = {
    "the step": {"\nused()": "\nused(1)"},
    "a constant": {"LIMIT = 1": "LIMIT = 5"},
    "a number's type": {"1.0": "1"},
    "a string": {"'text'": "'text '"},
    "an operator": {") - up": ") + up"},
    "indentation": {"\n    return (down": "\n        return (down"},
    "a decorator": {"@cache": "@lru_cache"},
    "a default": {"setting(7": "setting(9"},
    "a limit": {"ge=1": "ge=2"},
    "a library's function": {"floor as": "trunc as"},
    "swapped aliases": {"floor as down, ceil as up": "floor as up, ceil as down"},
    "values swapped between files": {"WIDTH = 10": "WIDTH =  30", "WIDTH = 30": "WIDTH = 10"},
    "the order of assignments": {'COPY = FIRST\nFIRST = "late"': 'FIRST = "late"\nCOPY = FIRST'},
    "an assignment into a library": {'"] = "1"': '"] = "2"'},
    "a statement that runs on import": {"loaded": "changed"},
    "an import inside a function": {"SIZE = 3": "SIZE = 4"},
    "the side effect of an unused import": {"seed(11)": "seed(0)"},
    "an import for its side effect": {"seed(13)": "seed(0)"},
    "import a.b": {"DOTTED = 14": "DOTTED = 0"},
    "a module of an imported package": {"MEMBER = 15": "MEMBER = 0"},
    "a name that a module shares": {"namesake = 16": "namesake = 0"},
    "a re-export": {"original = 17": "original = 0"},
    "an enclosing package": {"seed(19)": "seed(0)"},
    "the top package": {"top package": "changed"},
    "from ..a import b": {"UNCLE = 20": "UNCLE = 0"},
    "from . import a": {"SIBLING = 21": "SIBLING = 0"},
    "a relative import inside a function": {"LATE = 22": "LATE = 0"},
    "an import by a computed name": {"PLUGIN = 23": "PLUGIN = 0"},
    "an import by a string": {"NAMED = 24": "NAMED = 0"},
    "a registered function": {"return 25": "return 0"},
    "import *": {"STAR = 26": "STAR = 0"},
}
HARMLESS_CHANGES = {
    "an unused constant": {"OTHER = 2": "OTHER = 5"},
    "an unused function": {"return OTHER": "return 0"},
    "an unused import's function": {"return 12": "return 0"},
    "a name that is not re-exported": {"unexported = 18": "unexported = 0"},
    "an import for type checkers": {"Hint = bytes": "Hint = str"},
    "a module's docstring": {"Constants": "Limits"},
    "a class's docstring": {"The settings.": "All settings."},
    "a docstring that names a function": {"Do the work.": "unused"},
    "a removed docstring": {'    """Do the work."""\n': ""},
    "a docstring in place of a body": {'"""Check them."""': "pass"},
    "a comment that names a function": {"a remark": "unlike unused"},
    "a key's description": {"How large": "The size", "How deep": "The depth"},
    "quotes": {"'text'": '"text"'},
    "line breaks": {"helper(LIMIT, 'text')": "helper(\n LIMIT,\n\n 'text',\n)"},
    "parentheses": {"(down(1.0) - up(COPY))": "down(1.0)-up(COPY)"},
    "the order of imports": {"import LIMIT, OTHER": "import OTHER, LIMIT"},
    "a relative import for an absolute one": {"from rvflow.b import": "from .b import"},
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that writes the sources with some edits, and takes them for rvflow."""

    def forget():
        for function in vars(code_versions).values():
            getattr(function, "cache_clear", lambda: None)()

    def write(name, edits):
        assert all(old in "".join(SOURCES.values()) for old in edits)
        for path, text in SOURCES.items():
            for old, new in edits.items():
                text = text.replace(old, new)
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        monkeypatch.setattr(code_versions, "PACKAGE", tmp_path / name / "rvflow")
        forget()
        return tmp_path / name

    yield write
    forget()


@pytest.mark.parametrize("change", REAL_CHANGES)
def test_a_real_change_gives_a_new_digest(install, change):
    before = version_of(install("old", {}) / "step.py")
    assert version_of(install("new", REAL_CHANGES[change]) / "step.py") != before


@pytest.mark.parametrize("change", HARMLESS_CHANGES)
def test_a_harmless_change_keeps_the_digest(install, change):
    before = version_of(install("old", {}) / "step.py")
    assert version_of(install("new", HARMLESS_CHANGES[change]) / "step.py") == before


def test_a_folders_digest_covers_its_templates_but_no_hidden_file(install):
    def version(name, files):
        folder = install(name, {}) / "rvflow/plugins"
        for file, content in files.items():
            (folder / file).write_bytes(content)
        return code_version("plugins")

    before = version("old", {"page.html": b"one"})
    assert version("edited", {"page.html": b"two"}) != before
    assert version("open in an editor", {"page.html": b"one", ".page.html.swp": b"\xff"}) == before


def test_a_rule_that_names_a_moved_module_is_refused():
    with pytest.raises(ImportError, match="rvflow has no methods/staar"):
        code_version("methods/staar")

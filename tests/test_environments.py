"""What the rules import, against what their environments and the package declare."""

import ast
import re
import sys
import tomllib
from functools import cache

import pytest
import yaml

from helpers import ROOT
from rvflow.code_versions import PACKAGE, reached
from rvflow.settings import METHOD_SETTINGS

DISTRIBUTIONS = {
    "bed_reader": "bed-reader",
    "pydantic_core": "pydantic",
    "pytorch_lightning": "pytorch-lightning",
    "sklearn": "scikit-learn",
    "snakemake_interface_executor_plugins": "snakemake",
    "yaml": "pyyaml",
}
IN_CONDA = {"pytorch": "torch", "matplotlib-base": "matplotlib"}
METHODS = [f"methods/{name}" for name in METHOD_SETTINGS]
NETWORKS = [f"annotate/sources/{name}" for name in ("spliceai_network", "deepripe", "deepsea")]
LOOKUPS = ["cadd", "alphamissense", "primateai", "spliceai", "absplice", "gnomad", "scores"]
VCF_READER = PACKAGE / "formats/calls/vcf.py"  # common variants come in the other formats
IMPORTED_BY_NAME = {
    "filter_block": ["formats/calls/vcf"],
    "look_up_scores": [f"annotate/sources/{name}" for name in [*LOOKUPS, "vep_output"]],
    "run_vep": ["annotate/sources/vep"],
    "run_network": NETWORKS,
    **dict.fromkeys(["test_genes", "test_conditionally", "record_run"], METHODS),
}


def script_rules():
    rules = {}
    for path in sorted(ROOT.glob("rules/*.smk")):
        parts = re.split(r"(?m)^ *(?:use )?rule (\w+)(?: as (\w+) with)?:", path.read_text())
        for base, alias, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            own = dict(re.findall(r'(conda|script):\s+"\.\./(.+)"', body))
            rules[alias or base] = rules.get(base, {}) | own
    return {name: own for name, own in rules.items() if "script" in own}


@cache
def imports_of(file):
    """The package's files and the libraries that importing this file loads at once."""
    files, libraries = set(), set()
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                libraries.add(DISTRIBUTIONS.get(parts[0], parts[0]))
                stems = [PACKAGE.parent.joinpath(*parts[: n + 1]) for n in range(len(parts))]
                files |= {f for s in stems for f in (s.with_suffix(".py"), s / "__init__.py")}
    return {f for f in files if f.is_file()}, libraries - {"rvflow", *sys.stdlib_module_names}


def libraries_of(files):
    waiting, seen = {file for file, _ in reached(files)} - {VCF_READER} | {*files}, set()
    while waiting:
        seen |= waiting
        waiting = {other for file in waiting for other in imports_of(file)[0]} - seen
    return {library for file in seen for library in imports_of(file)[1]}


def listed_in(environment):
    entries = yaml.safe_load(environment.read_text())["dependencies"]
    return [name for e in entries for name in (e["pip"] if isinstance(e, dict) else [e])]


@pytest.mark.parametrize(("rule", "own"), script_rules().items())
def test_a_rules_environment_has_all_that_its_step_imports(rule, own):
    files = [ROOT / own["script"], *(PACKAGE / f"{m}.py" for m in IMPORTED_BY_NAME.get(rule, []))]
    names = {entry.partition("=")[0] for entry in listed_in(ROOT / own["conda"])}
    assert libraries_of(files) <= {IN_CONDA.get(name, name) for name in names}


def test_every_environment_is_used_and_pinned():
    assert {ROOT / own["conda"] for own in script_rules().values()} == set(ROOT.glob("envs/*"))
    for environment in ROOT.glob("envs/*"):
        assert {name for name in listed_in(environment) if "=" not in name} <= {"pip"}


def test_the_package_declares_all_that_it_imports():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    imported = {name for file in ROOT.glob("scripts/**/*.py") for name in imports_of(file)[1]}
    assert imported <= {re.match(r"[\w-]+", entry)[0] for entry in declared}

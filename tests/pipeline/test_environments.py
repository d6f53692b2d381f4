"""What the rules import, against what their environments and the package declare."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache

import pytest
import yaml

from helpers import ROOT
from rvflow.config.methods import MASK_METHODS
from rvflow.runtime.code_versions import PACKAGE, reached

DISTRIBUTIONS = {
    "bed_reader": "bed-reader",
    "pydantic_core": "pydantic",
    "python_calamine": "python-calamine",
    "pytorch_lightning": "pytorch-lightning",
    "sklearn": "scikit-learn",
    "snakemake_interface_executor_plugins": "snakemake",
    "yaml": "pyyaml",
}
PROGRAMS = {"regenie", "plink", "plink2", "ensembl-vep"}
METHODS = [f"association/methods/{name}" for name in MASK_METHODS]
NETWORKS = [f"annotate/sources/{name}" for name in ("spliceai_network", "deepripe", "deepsea")]
LOOKUPS = ["cadd", "alphamissense", "primateai", "spliceai", "absplice", "gnomad", "scores"]
VCF_READER = PACKAGE / "formats/calls/vcf.py"  # common variants come in the other formats
IMPORTED_BY_NAME = {
    "filter_block": ["formats/calls/vcf"],
    "look_up_scores": [f"annotate/sources/{name}" for name in [*LOOKUPS, "vep_output"]],
    "read_vep": ["annotate/sources/vep"],
    "run_network": NETWORKS,
    **dict.fromkeys(["test_genes", "test_conditionally", "record_run"], METHODS),
}


def all_rules():
    rules = {}
    for path in sorted(ROOT.glob("rules/*.smk")):
        parts = re.split(r"(?m)^ *(?:use )?rule (\w+)(?: as (\w+) with)?:", path.read_text())
        for base, alias, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            files = dict(re.findall(r'(conda|script):\s+"\.\./(.+)"', body))
            rules[alias or base] = rules.get(base, {}) | files
    return rules


def script_rules():
    return {name: rule for name, rule in all_rules().items() if "script" in rule}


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


def loaded_by(files):
    waiting, seen = set(files), set()
    while waiting:
        seen |= waiting
        waiting = {other for file in waiting for other in imports_of(file)[0]} - seen
    return seen


def libraries_of(files):
    loaded = loaded_by({file for file, _ in reached(files)} - {VCF_READER} | {*files})
    return {library for file in loaded for library in imports_of(file)[1]}


def listed_in(environment):
    entries = yaml.safe_load(environment.read_text())["dependencies"]
    return [name for e in entries for name in (e["pip"] if isinstance(e, dict) else [e])]


@pytest.mark.parametrize(("rule", "paths"), script_rules().items())
def test_a_rules_environment_has_all_that_its_step_imports(rule, paths):
    files = [ROOT / paths["script"], *(PACKAGE / f"{m}.py" for m in IMPORTED_BY_NAME.get(rule, []))]
    names = {entry.partition("=")[0] for entry in listed_in(ROOT / paths["conda"])}
    assert libraries_of(files) <= names


def test_a_program_is_alone_in_its_environment_and_runs_without_python():
    used = {ROOT / rule["conda"] for rule in all_rules().values() if "conda" in rule}
    assert used == set(ROOT.glob("envs/*"))
    plain = used - {ROOT / rule["conda"] for rule in script_rules().values()}
    programs = [[entry.partition("=") for entry in listed_in(path)] for path in plain]
    assert {name for [(name, _, version)] in programs if version} == PROGRAMS


def test_python_environments_have_the_tested_versions():
    python = (ROOT / ".python-version").read_text().strip()
    tested = {f"python={python}", "pip", *(ROOT / "constraints.txt").read_text().splitlines()}
    for rule in script_rules().values():
        assert {f"python={python}"} <= set(listed_in(ROOT / rule["conda"])) <= tested
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert project["project"]["requires-python"] == f"=={python}.*"
    assert project["tool"]["mypy"]["python_version"] == python
    assert project["tool"]["ruff"]["target-version"] == f"py{python.replace('.', '')}"


def test_training_and_the_networks_load_on_python_3_12_without_snakemake_or_pysam():
    engines = [*PACKAGE.glob("deepset/*.py"), *PACKAGE.glob("annotate/networks/*.py")]
    engines.append(PACKAGE / "deeprvat/train.py")
    libraries = {library for file in loaded_by(engines) for library in imports_of(file)[1]}
    assert "torch" in libraries
    assert libraries.isdisjoint(["snakemake", "pysam"])
    files = loaded_by([*engines, ROOT / "benchmarks/training.py"])
    # Ruff reports newer syntax, and annotations that name what is defined only later.
    options = ["--isolated", "--no-cache", "--target-version", "py312", "--select", "F821"]
    command = [sys.executable, "-m", "ruff", "check", *options, *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_package_declares_all_that_it_imports():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    imported = {name for file in ROOT.glob("scripts/**/*.py") for name in imports_of(file)[1]}
    assert imported <= {re.match(r"[\w-]+", entry)[0] for entry in declared}

"""Small studies that run in under a minute, and comparing two runs."""

import gzip
import re
import shutil

import yaml

from helpers import rvflow, write_config

SMALL = ["--samples", 1500, "--genes", 12, "--variants-per-gene", 40, "--causal-genes", 6]


def small_study(folder):
    rvflow("simulate", folder, *SMALL, "--effect", 2.5, "--quantitative-traits", 2)
    return edited(folder / "config.yaml", "config.yaml", deeprvat={"folds": 2, "restarts": 2})


def edited(config, name, top=None, **changes):
    """Another config beside this one. `changes` apply to each set, whose sections keep other keys."""
    content = yaml.safe_load(config.read_text()) | (top or {})
    for settings in content["phenotype_sets"].values():
        for key, value in changes.items():
            settings[key] = settings.get(key, {}) | value if isinstance(value, dict) else value
    return write_config(config.parent, name, **content)


def on_copy(config, name, top=None, **changes):
    """Like `edited`, with a copy of the finished results as its output."""
    shutil.copytree(config.parent / "results", config.parent / name, symlinks=True)
    return edited(config, f"{name}.yaml", {"output": name, **(top or {})}, **changes)


def numbers(output):
    """Every table and export of a run, by its path."""
    paths = [path for form in ("tsv", "tsv.gz", "bgen") for path in output.rglob(f"*.{form}")]
    names = [path.relative_to(output) for path in paths]
    return {str(name): _content(output / name) for name in names if "outdated" not in name.parts}


def _content(path):
    if path.name in (
        "annotation_coverage.tsv",
        "left_out.tsv",
    ):  # their rows have the inputs' paths
        return re.sub(rb'(?m)(^|\t)"?/[^\t]*', b"", path.read_bytes())
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def assert_same_results(output, expected):
    found, wanted = numbers(output), numbers(expected)
    assert wanted
    assert sorted(found) == sorted(wanted)
    assert [name for name in wanted if found[name] != wanted[name]] == []

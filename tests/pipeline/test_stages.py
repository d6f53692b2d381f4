"""The Stage seam: one list of stages, paths declared once, and rule files that stand alone."""

import io
import re
import shutil
import tokenize
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from helpers import ROOT, run, rvflow
from rvflow.pipeline.paths import Output
from rvflow.pipeline.plan import STAGES

RULE_FILES = {path.stem: path.read_text() for path in sorted(ROOT.glob("rules/*.smk"))}
OUTPUTS = [path for stage in STAGES for path in vars(stage).values() if isinstance(path, Output)]
NEW_STAGE = """
from rvflow.pipeline.paths import Output
from rvflow.pipeline.stage import Stage


class Census(Stage):
    name = "census"
    COUNT = Output("{set}/census.txt")

    def user_files(self):
        yield "census", [self.config.output.with_name("register.txt")]

    def targets(self):
        return {"count": self.COUNT.of_sets(self.sets)}

    def report_files(self, name):
        return {"census": self.COUNT.of(name)}
"""
NEW_RULES = """
from rvflow.pipeline.stages.census import Census
from rvflow.pipeline.workflow import plan_of

census = plan_of(workflow)[Census]

rule take_census:
    input: census.config.output.with_name("register.txt")
    output: census.COUNT
    log: "logs/{set}/take_census.log"
    shell: "wc -l < {input:q} > {output:q}"
"""


def definitions(text):
    """What each of a rule file's global names stands for."""
    found = dict(re.findall(r"(?m)^(?:def )?(\w+)( = .*|\(.*\):)", text))
    found |= {name: name for name in re.findall(r"(?m)^import (\w+)", text)}
    for module, names in re.findall(r"(?m)^from (\S+) import (\([^)]*\)|.*)", text):
        found |= dict.fromkeys(re.findall(r"\w+", names), module)
    return found


def names_used(text):
    """Names other than attributes, keyword arguments and Snakemake's directives."""
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    return {
        token.string
        for (before, token), after in zip(pairwise(tokens), tokens[2:], strict=False)
        if token.type == tokenize.NAME and before.string != "." and after.string not in ("=", ":")
    }


def test_each_stage_has_one_module_and_one_rule_file():
    names = [stage.name for stage in STAGES]
    assert sorted(RULE_FILES) == sorted([*names, "setup", "upkeep"])
    assert [stage.__module__.rpartition(".")[2] for stage in STAGES] == names


@pytest.mark.parametrize("name", RULE_FILES)
def test_a_rule_file_uses_no_global_of_another(name):
    elsewhere = {defined for text in RULE_FILES.values() for defined in definitions(text)}
    body = re.sub(r"(?m)^from \S+ import", "import", RULE_FILES[name])
    borrowed = names_used(body) & elsewhere - definitions(RULE_FILES[name]).keys()
    assert not borrowed


def test_no_rule_file_gives_a_name_another_meaning():
    """Snakemake keeps the names of all rule files together, and calls their lambdas later."""
    meanings = defaultdict(set)
    for text in RULE_FILES.values():
        for name, meaning in definitions(text).items():
            meanings[name].add(meaning)
    assert "plan" in meanings
    assert not {name: found for name, found in meanings.items() if len(found) > 1}


def test_each_output_path_is_spelt_once():
    assert Counter(OUTPUTS).most_common(1)[0][1] == 1
    code = [*ROOT.glob("scripts/rvflow/pipeline/stages/*.py"), *ROOT.glob("rules/*.smk")]
    spelt = Counter(text for path in code for text in re.findall(r'"([^"\n]*)"', path.read_text()))
    assert not [path for path in OUTPUTS if re.search("[./]", path) and spelt[path] > 1]
    assert not [name for name, text in RULE_FILES.items() if re.search(r'"\{set\}/', text)]


def test_a_path_fills_only_the_wildcards_that_it_is_given():
    path = Output("{set}/{method}/{block}.h5")
    assert path.of(method="m") == "{set}/m/{block}.h5"
    assert path.of_blocks("a", 2, method="m") == ["a/m/1-of-2.h5", "a/m/2-of-2.h5"]


@pytest.mark.slow
def test_a_new_stage_is_a_module_a_rule_file_and_its_place_in_the_list(tmp_path, monkeypatch):
    study, copy = tmp_path / "study", tmp_path / "copy"
    options = "--samples 500 --genes 4 --quantitative-traits 1 --causal-genes 1 --genotypes store"
    rvflow("simulate", study, *options.split())
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "demo", "benchmarks", "tests"))
    (copy / "scripts/rvflow/pipeline/stages/census.py").write_text(NEW_STAGE)
    (copy / "rules/census.smk").write_text(NEW_RULES)
    with (copy / "scripts/rvflow/pipeline/plan.py").open("a") as plan:
        plan.write("from rvflow.pipeline.stages.census import Census\nSTAGES.append(Census)\n")
    monkeypatch.setenv("PYTHONPATH", str(copy / "scripts"))

    assert "census: no file matches" in rvflow("check", study, fails=True).text
    (study / "register.txt").write_text("a\nb\n")
    assert "rule take_census" in run(study / "config.yaml", "report", "-n").text
    run(study / "config.yaml", "count")
    assert (study / "results/simulated/census.txt").read_text().strip() == "2"

"""What a new user meets first: the command line, and the warnings of `rvflow check`."""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml

from helpers import run, write_config
from rvflow import cli
from rvflow.cli.arguments import find_profile
from rvflow.config.annotations import Annotations
from rvflow.config.schema import PhenotypeSet
from rvflow.formats.columns import BUILT_IN, DEEPRIPE_PLUS, SOURCE_OF
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.check import outlook, trial
from rvflow.runtime.errors import InputError
from rvflow.units.genes import check_annotations_exist


def command(*words):
    arguments = cli.parse(list(map(str, words)))
    arguments.action(arguments)


def cohort_of(folder, n):
    samples, random = pd.Index([f"s{i}" for i in range(n)]), np.random.default_rng(0)
    traits = {"IID": samples, "ldl": random.normal(size=n), "cad": 1 * (np.arange(n) % 10 == 0)}
    pd.DataFrame(traits).to_csv(folder / "traits.csv", index=False)
    return prepare_cohort(samples, [folder / "traits.csv"], ["ldl", "cad"])


def test_options_may_stand_before_the_config():
    arguments = cli.parse(["run", "-n", "--profile", "slurm", "my.yaml", "qc"])
    assert arguments.config == Path("my.yaml")
    assert arguments.options == ["qc", "-n", "--profile", "slurm"]


def test_a_studys_profile_comes_before_that_of_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["slurm", "study/slurm"]:
        Path(name).mkdir(parents=True)
    config = cli.parse(["run", "--profile", "slurm", "study"]).config
    assert find_profile("slurm", config) == "study/slurm"
    assert find_profile("./slurm", config) == "slurm"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "profile"), [(["-nC", "output=other"], "{}"), (["-n"], "config: [output=other]")]
)
def test_an_output_given_to_snakemake_stands(tmp_path, options, profile):
    (tmp_path / "a.vcf").touch()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text(profile)
    config = write_config(tmp_path, output="results", genotypes={"vcf": ["a.vcf"]})
    run(config, "qc", "--profile", "mine", *options)
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"mine", "other"}


def test_a_folder_stands_for_its_config(tmp_path):
    assert cli.parse(["check", str(tmp_path)]).config == tmp_path / "config.yaml"


def test_help_loads_no_library():
    code = "import sys, rvflow.cli; rvflow.cli.parse(['check', 'x']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rvflow.cli.export" in loaded
    assert {"numpy", "pydantic", "snakemake", "yaml"}.isdisjoint(loaded)


def test_a_studys_snakefile_finds_the_workflow():
    assert "from rvflow.cli import WORKFLOW" in (cli.WORKFLOW / "config/study.smk").read_text()
    assert (cli.WORKFLOW / "Snakefile").is_file()


def test_the_bare_command_lists_the_others(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.parse([])
    assert "validate a config" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("n", "changes", "expected"),
    [
        (500, {}, ["no variant is below", "For ldl, cad, burden/SKAT", "20%", "may lack seeds"]),
        (503, {"burden_skat": {"min_eaf": 0}}, ["only singletons are below a MAF of 0.001"]),
        (5000, {}, ["For cad, burden/SKAT tests only masks that at least 20%", "few genes. Lower"]),
        (5000, {"methods": ["staar"]}, []),
        (500, {"methods": ["burden_skat"], "burden_skat": {"min_eaf": 1, "max_mafs": [0.01]}}, []),
    ],
)
def test_thresholds_that_a_small_cohort_cannot_meet(tmp_path, n, changes, expected):
    chosen = PhenotypeSet(traits=["ldl", "cad"], **changes)
    text = " ".join(outlook.of_cohort(chosen, cohort_of(tmp_path, n)))
    assert bool(text) == bool(expected)
    assert all(words in text for words in expected)


def test_training_without_any_score():
    chosen = PhenotypeSet(traits=["ldl"])
    assert list(outlook.of_annotations(chosen, [*BUILT_IN, "external_MAF"]))
    assert not list(outlook.of_annotations(chosen, [*BUILT_IN, "CADD_raw"]))


def test_the_usual_losses_of_qc_give_no_warning():
    assert not list(outlook.of_qc(Counter(PASS=50, coverage=20)))


@pytest.mark.reference
def test_check_foresees_that_qc_removes_calls_of_low_depth(reference, tmp_path, capsys):
    calls = {"vcf": [str(next(reference("real").glob("gatk_2535samples*.vcf.gz")))]}
    with pytest.raises(InputError, match=r"passes QC.*use_depths: false"):
        command("check", write_config(tmp_path, genotypes=calls))
    with patch.object(trial, "MOST_GENOTYPE_MB", 0):  # as for a file too large to read whole
        command("check", write_config(tmp_path, genotypes=calls))
    text = capsys.readouterr().out
    assert "warning: QC removes" in text and "use_depths: false" in text
    assert "The run may stop: none of the variants that were read passes QC" in text
    assert text.endswith("but read the warnings.\n")
    wider = {"use_depths": False, "min_hwe_p": 0}  # its people are of many ancestries
    command("check", write_config(tmp_path, genotypes=calls, qc=wider))
    assert capsys.readouterr().out.endswith("\nNo problems found.\n")


@pytest.mark.reference
def test_a_converted_study_is_ready_for_a_cluster(reference, tmp_path, capsys):
    configs = list((reference("deeprvat") / "tiny_cohort").glob("*.yaml"))
    assert any(yaml.safe_load(path.read_text()).get("n_repeats") == 30 for path in configs)
    command("convert", *configs, tmp_path / "study")
    assert "n_repeats" not in capsys.readouterr().out
    assert all((tmp_path / "study" / name).is_file() for name in ["Snakefile", "slurm/config.yaml"])


def test_absent_scores_are_listed_by_the_source_that_gives_them():
    with pytest.raises(InputError) as caught:
        check_annotations_exist([*DEEPRIPE_PLUS, "CADD_raw", "is_plf"], BUILT_IN)
    misspelt, deepripe, cadd = str(caught.value).splitlines()
    assert "Did you mean 'is_plof'" in misspelt
    assert "and 6 more. Set `annotations.deepripe`" in deepripe
    assert "Set `annotations.cadd`" in cadd
    assert {key.partition(".")[0] for key in SOURCE_OF.values()} <= set(Annotations.model_fields)


def test_export_names_a_wrong_folder_or_set(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(InputError, match="Give the config's `output` folder"):
        command("export", "vcf", tmp_path)
    for name in ["per_person", "lipids/per_person"]:
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "per_person/genotypes.h5").touch()
    with pytest.raises(InputError, match="Did you mean 'lipids'"):
        command("export", "scores", tmp_path, "lipid")

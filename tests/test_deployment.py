"""The demo as it is deployed: from a wheel or a git URL, through Slurm, and in conda environments.

Each needs more than the test environment, and so has a make target.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, planned_jobs, read_tsv, run, rvflow
from pipeline.test_environments import IMPORTED_BY_NAME, script_rules
from runs import assert_same_results, edited, numbers, small_study

pytestmark = pytest.mark.deployment
HOST_PACKAGES = sysconfig.get_path("purelib")


def call(*command, cwd=None, fails=False):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert bool(done.returncode) == fails, (done.stdout + done.stderr)[-5000:]
    return done.stdout + done.stderr * fails


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """With the results of a local run from the checkout."""
    folder = tmp_path_factory.mktemp("deployed") / 'Ann\'s "new" $tudy'
    rvflow("simulate", folder, "--preset", "tour")
    run(folder / "config.yaml")
    return folder


@pytest.fixture
def clone(tmp_path):
    """Of the working tree, so that uncommitted changes are tested."""
    origin = tmp_path / "origin"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name) and not name.startswith("tests/"):
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name, follow_symlinks=False)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        call("git", *command, cwd=origin)
    call("git", "clone", origin, folder := tmp_path / 'a "new" $clone')
    return folder


def environment(folder):
    """A Python with the test environment's libraries, but not its editable rvflow."""
    venv.create(folder)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "host.pth").write_text(HOST_PACKAGES)
    return folder / "bin/python", packages


def fill_in(profile, **values):
    text = profile.read_text()
    for key, value in values.items():
        text = re.sub(rf'(?m)^  {key}: ".*?"', f'  {key}: "{value}"', text)
    # A cluster's manners would make the test take a quarter of an hour.
    text = re.sub(r"(status-checks): \d+", r"\1: 1", text) + "seconds-between-status-checks: 1\n"
    profile.write_text(text)


@pytest.fixture
def submitted():
    """Gives the jobs that Slurm has taken since the test began."""
    if "RVFLOW_TEST_CLUSTER" not in os.environ:
        pytest.skip("make test-slurm runs this")

    def listed():
        lines = call("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = pd.DataFrame(
            [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if "JobId" in line],
            columns=[
                "JobId",
                "Comment",
                "Account",
                "Partition",
                "JobState",
                "MinMemoryNode",
                "TimeLimit",
                "TresPerJob",
            ],
        )
        rules = [re.sub("^rule_|_wildcards_.*", "", comment) for comment in jobs["Comment"]]
        return jobs.assign(rule=rules)

    earlier = listed()["JobId"]
    return lambda: listed().query("JobId not in @earlier", local_dict={"earlier": earlier})


def test_slurm_runs_the_demo_from_a_wheel_in_a_folder_made_by_init(
    submitted, demo, clone, tmp_path
):
    python, packages = environment(tmp_path / "installed")
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone)
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--ignore-installed",
        *tmp_path.glob("*.whl"),
    )
    shutil.rmtree(clone)

    def installed():
        return {path: path.stat().st_mtime_ns for path in packages.rglob("*")}

    before, study = installed(), tmp_path / demo.name
    call(python.with_name("rvflow"), "init", study)
    for path in demo.iterdir():
        if path.name not in ("results", "config.yaml", ".snakemake"):
            (study / path.name).symlink_to(path)
    shutil.copy(demo / "config.yaml", study)
    fill_in(study / "slurm/config.yaml", account="007", partition="all", gpu_partition="gpu-1")
    planned = planned_jobs(study / "config.yaml")

    call(python, "-m", "snakemake", "--profile", "slurm", cwd=study)

    assert_same_results(study / "results", demo / "results")
    assert installed() == before
    jobs = submitted()
    assert set(jobs["JobState"]) == {"COMPLETED"} and set(jobs["Account"]) == {"007"}
    assert (
        {"filter_block", "test_genes", "train_folds", "score_genes"} <= set(jobs["rule"]) <= planned
    )
    trains = jobs["rule"] == "train_folds"
    assert (jobs["Partition"] == np.where(trains, "gpu-1", "all")).all()
    assert (jobs["TresPerJob"].notna() == trains).all()
    assert "Nothing to be done" in call(
        python.with_name("rvflow"), "run", "config.yaml", "-n", cwd=study
    )


def test_slurm_from_a_clone_retries_with_more_and_keeps_to_the_first_config(
    submitted, clone, tmp_path, monkeypatch
):
    python, _ = environment(tmp_path / "bare")
    shutil.rmtree(clone / "config")
    config = small_study(clone / "config")
    run(edited(config, "local.yaml", {"output": "local"}), "qc")
    fill_in(clone / "slurm/config.yaml", account="", partition="all")
    (tmp_path / "plan").write_text('{"faults": ["kill"], "rules": ["filter_block"]}')
    monkeypatch.setenv("FAULTS_PLAN", str(tmp_path / "plan"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/hooks/faults"))

    with subprocess.Popen(
        [python, "-m", "snakemake", "qc", "--profile", "slurm"], cwd=clone
    ) as main:
        while main.poll() is None and submitted().empty:
            time.sleep(0.5)
        edited(config, config.name, {"qc": {"min_depth_snp": 30}})
    assert main.returncode == 0

    assert_same_results(clone / "config/results", clone / "config/local")
    first, second = submitted().query("rule == 'filter_block'").itertuples()
    assert (first.JobState, second.JobState) == ("FAILED", "COMPLETED")
    assert megabytes(second.MinMemoryNode) == 2 * megabytes(first.MinMemoryNode)
    assert pd.Timedelta(second.TimeLimit) == 2 * pd.Timedelta(first.TimeLimit)


def megabytes(text):
    return int(text[:-1]) * {"M": 1, "G": 1024}[text[-1]]


def test_slurm_of_the_tests_refuses_a_machine_that_has_its_own(submitted):
    message = call(ROOT / "tests/slurm/cluster.sh", "true", fails=True)
    assert "/etc/slurm/slurm.conf configures Slurm on this machine" in message


def test_git_url_installs_all_that_the_demo_needs(demo, clone, tmp_path):
    venv.create(tmp_path / "fresh", with_pip=True)
    programs = tmp_path / "fresh/bin"
    pinned = ["--constraint", ROOT / "constraints.txt"]
    call(programs / "pip", "install", *pinned, f"git+{(tmp_path / 'origin').as_uri()}")
    call(programs / "rvflow", "simulate", "demo", "--preset", "tour", cwd=tmp_path)
    call(programs / "rvflow", "run", "demo/config.yaml", cwd=tmp_path)
    assert_same_results(tmp_path / "demo/results", demo / "results")


def test_conda_environments_run_the_demo_without_the_hosts_packages(demo, tmp_path, monkeypatch):
    config = edited(
        demo / "config.yaml", "conda.yaml", {"output": tmp_path.joinpath("results").as_posix()}
    )
    rules = planned_jobs(config)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/hooks/isolation"))
    monkeypatch.setenv("ISOLATE_FROM", HOST_PACKAGES)
    monkeypatch.setenv("ISOLATED_JOBS", str(tmp_path / "jobs"))
    run(config, "--sdm", "conda", "--conda-not-block-search-path-envvars")

    jobs = [line.split(" ", 1) for line in (tmp_path / "jobs").read_text().splitlines()]
    assert {rule for rule, _ in jobs} == rules
    assert all(Path(prefix, "conda-meta").is_dir() for _, prefix in jobs)
    assert sorted(numbers(tmp_path / "results")) == sorted(numbers(demo / "results"))
    # The libraries' versions differ, so training takes a slightly different course.
    found, expected = (read_tsv(f / "results/simulated/genes.tsv") for f in (tmp_path, demo))
    both = found.merge(expected, on=["trait", "gene_id", "method"]).dropna(subset="p_y")
    exact = both.query("method == 'burden_skat'")
    assert np.allclose(exact["p_x"], exact["p_y"], rtol=1e-6, atol=0)
    assert both["neg_log10_p_x"].corr(both["neg_log10_p_y"]) > 0.999


def test_conda_creates_every_environment_of_conda_forge_and_its_steps_load_there(tmp_path):
    rules = []
    for rule, files in script_rules().items():
        if "bioconda" not in (ROOT / files["conda"]).read_text():
            modules = re.findall(r"(?m)^from (rvflow\S*)", (ROOT / files["script"]).read_text())
            modules += [f"rvflow.{m}".replace("/", ".") for m in IMPORTED_BY_NAME.get(rule, [])]
            command = (
                f"cd {shlex.quote(str(ROOT / 'scripts'))}; python -c 'import {','.join(modules)}'"
            )
            rules.append(
                (rule, f"    conda: {str(ROOT / files['conda'])!r}\n    shell: {command!r}\n")
            )
    (tmp_path / "Snakefile").write_text("".join(f"rule {name}:\n{body}" for name, body in rules))
    options = ["--sdm", "conda", "--cores", 2, "--keep-going"]
    call(sys.executable, "-m", "snakemake", *dict(rules), *options, cwd=tmp_path)

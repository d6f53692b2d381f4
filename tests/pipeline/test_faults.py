"""Killed jobs, full disks, damaged files and changed settings, on a small study."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import h5py
import pytest
import yaml

from helpers import ROOT, planned_jobs, read_tsv, run
from runs import assert_same_results, edited, numbers, on_copy, small_study

pytestmark = pytest.mark.slow
STORE = "per_person/genotypes.h5"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    config = small_study(tmp_path_factory.mktemp("faults") / 'Ann\'s "new" $tudy [1]')
    run(config)
    return config


@pytest.fixture(scope="module")
def from_rule(config):
    """Gives some rules, and all that follow them in the rule graph."""
    graph = run(config, "--rulegraph", "dot").stdout
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = [(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)]

    @cache
    def following(*rules):
        return set(rules).union(*(following(b) for a, b in edges if a in rules)) - {"all"}

    return following


@pytest.fixture
def faults(config, tmp_path, monkeypatch):
    def plan(*faults, **more):
        content = {"faults": faults, "undisturbed": str(config.parent / "results"), **more}
        (tmp_path / "plan").write_text(json.dumps(content))
        monkeypatch.setenv("FAULTS_PLAN", str(tmp_path / "plan"))
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/hooks/faults"))
        return tmp_path

    return plan


def attempt(config, *options, before=()):
    """A run that may fail, in a process group of its own."""
    command = [*before, sys.executable, "-m", "rvflow", "run", config, *options]
    done = subprocess.run(
        command, cwd=config.parent, capture_output=True, text=True, start_new_session=True
    )
    return done.returncode, done.stdout + done.stderr


def test_every_kind_of_job_survives_a_kill_and_a_full_disk(config, faults):
    marks, output = faults("kill", "full_disk"), config.parent / "disturbed"
    disturbed, seen = edited(config, "disturbed.yaml", {"output": output.name}), set()
    rules = planned_jobs(disturbed)
    while True:
        status, text = attempt(disturbed, "--cores", "1")
        struck = set(marks.glob("*.*")) - seen
        assert bool(status) == bool(struck), text[-3000:]
        if not struck:
            break
        seen |= struck
        for mark in struck:
            said = "it was killed" if mark.suffix == ".kill" else f"[{mark.stem}"
            assert said in text, text[-3000:]
            assert not any((output / name).exists() for name in json.loads(mark.read_text())), mark
        n_full = sum(mark.suffix == ".full_disk" for mark in struck)
        assert text.count("ERROR File too large while writing") == n_full, (struck, text[-3000:])
    assert {mark.name for mark in seen} == {
        f"{r}.{f}" for r in rules for f in ("kill", "full_disk")
    }
    assert_same_results(output, config.parent / "results")
    assert not list(output.rglob(".draft-*"))


def test_a_run_that_is_killed_with_its_jobs_goes_on_after_an_unlock(config, faults, from_rule):
    faults("kill_run", rules=["write_tables"])
    killed = on_copy(config, "killed")
    assert attempt(killed, "--forcerun", "write_tables")[0] == -9
    assert "--unlock" in run(killed, fails=True).text
    run(killed, "--unlock")
    assert planned_jobs(killed) == from_rule("write_tables")
    run(killed)
    assert_same_results(config.parent / "killed", config.parent / "results")


def test_a_real_full_disk_is_named_and_the_run_goes_on_once_there_is_room(config):
    disk = config.parent / "disk"
    disk.mkdir()
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    script = """
        mount -t tmpfs -o size=2m none disk
        "$@" --until index_reference
        fallocate -l $(($(df --output=avail disk | tail -1) - 48))K disk/filler
        ! "$@" 2>full.txt && rm disk/filler && "$@" && cp -r disk/results survivor
    """
    on_disk = edited(config, "disk.yaml", {"output": "disk/results"})
    status, text = attempt(on_disk, "qc", before=[*private, "bash", "-ec", script, "-"])
    assert status == 0, text[-3000:]
    assert "error: No space left on device" in (config.parent / "full.txt").read_text()
    found = numbers(config.parent / "survivor")
    assert "qc/summary.tsv" in found
    assert found.pop("left_out.tsv")  # it covers QC alone
    assert found.items() <= numbers(config.parent / "results").items()


def test_damaged_intermediates_are_named_and_made_again(config):
    damaged, output = on_copy(config, "damaged"), config.parent / "damaged"
    for name, damage, reader in [
        ("simulated/per_person/scores/1-of-1.h5", flip_a_bit, "export_bgen"),
        ("simulated/per_person/folds.tsv", drop_last_lines, "explain_model"),
        ("simulated/per_person/tests/burden_skat/1-of-1.parquet", flip_a_bit, "choose_seed_genes"),
    ]:
        damage(output / name)
        text = run(damaged, "--forcerun", reader, "--until", reader, fails=True).text
        assert f"error: {name} is damaged" in text
        assert f"Delete {output / name} and run again" in text
        (output / name).unlink()
    run(damaged)
    assert_same_results(output, config.parent / "results")


def flip_a_bit(path):
    """As a failing disk does, without a new date."""
    content, written = bytearray(path.read_bytes()), path.stat().st_mtime_ns
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(written, written))


def drop_last_lines(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-50]))


@pytest.mark.parametrize(
    ("top", "of_set", "reader"),
    [
        ({"qc": {"min_depth_snp": 12}}, {}, "filter_block"),
        ({}, {"variants": {"max_maf": 0.01}}, "test_genes"),
        ({}, {"covariates": ["age", "sex"]}, "fit_null_models"),
    ],
)
def test_a_changed_setting_reruns_exactly_what_depends_on_it(
    config, from_rule, top, of_set, reader
):
    assert planned_jobs(edited(config, "changed.yaml", top, **of_set)) == from_rule(reader)


@pytest.mark.parametrize(
    ("name", "reader"), [("covariates.tsv", "fit_null_models"), ("genes.gtf", "assign_genes")]
)
def test_an_edited_input_reruns_exactly_what_depends_on_it(config, from_rule, name, reader):
    path = config.parent / name
    original = path.rename(config.parent / "original")
    try:
        path.write_bytes(original.read_bytes().replace(b"7", b"8", 1))
        assert planned_jobs(config) == from_rule(reader)
    finally:
        original.replace(path)


def test_an_upgrade_reruns_exactly_the_stages_whose_code_changed(
    config, from_rule, tmp_path, monkeypatch
):
    for name in ("rules", "scripts", "envs", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name, copy_function=shutil.copy)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "scripts"))

    def upgraded(module, line):
        with (tmp_path / f"scripts/rvflow/{module}.py").open("a") as file:
            print(line, file=file)
        return planned_jobs(config)

    assert upgraded("config/settings/qc", "A_NEW_SETTING = 1") == set()
    assert upgraded("qc/filters", '"""A docstring."""  # and a comment') == set()
    assert upgraded("__init__", "__version__ = '99.0'") == from_rule("record_run")
    assert upgraded("deepset/training", "torch.manual_seed(1)") == from_rule("train_folds")
    assert upgraded("stats/ranks", "rank_normalize = rank_normalize") == from_rule(
        "fit_null_models"
    )


def test_nothing_of_withdrawn_people_or_of_a_dropped_method_survives(config):
    gone = read_tsv(config.parent / "traits.tsv").iloc[::50, 0]
    gone.to_csv(config.parent / "withdrawn.txt", index=False, header=False)
    output = config.parent / "reduced"
    reduced = on_copy(config, output.name, methods=["burden_skat"])
    (output / "simulated/notes.txt").write_text("a user's file")
    assert "no longer asks for" in run(reduced, "associate").text
    assert (output / "outdated/simulated/model/model.h5").exists()
    assert not (output / "simulated/model").exists()
    assert (output / "simulated/report.html").exists()
    (output / "simulated/notes.txt").unlink()

    reduced = edited(reduced, reduced.name, {"withdrawn": "withdrawn.txt"})
    run(reduced)
    run(edited(reduced, "fresh.yaml", {"output": "fresh"}))
    assert_same_results(output, config.parent / "fresh")
    assert not list(output.glob("outdated/**/per_person/*"))
    for path in filter(lambda path: path.is_file(), output.rglob("*")):
        assert gone.iloc[3].encode() not in path.read_bytes(), path

    def made(folder):
        return {path.relative_to(folder) for path in folder.glob("simulated/**/*")}

    assert made(output) == made(config.parent / "fresh")


def test_sets_run_at_once_on_one_store_and_one_empty_cache(config, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    shared = on_copy(config, "shared", methods=["burden_skat"], traits=["trait1"])
    chosen = yaml.safe_load(shared.read_text())["phenotype_sets"]["simulated"]
    configs = [edited(shared, f"{name}.yaml", {"phenotype_sets": {name: chosen}}) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: run(each, f"{each.stem}/genes.tsv"), configs))
    together = read_tsv(config.parent / "results/simulated/genes.tsv")
    expected = together.query("trait == 'trait1' and method == 'burden_skat'")["p"].tolist()
    for name in "ab":
        assert read_tsv(config.parent / "shared" / name / "genes.tsv")["p"].tolist() == expected
    assert list(tmp_path.glob("rvflow/rvflow.stats.*"))
    assert_same_results(config.parent / "shared/simulated", config.parent / "results/simulated")


def test_a_store_of_a_newer_format_is_refused_by_name(config):
    newer = shutil.copy(config.parent / "results" / STORE, config.parent / "newer.h5")
    with h5py.File(newer, "r+") as file:
        file.attrs.update(rvflow_format_version="99", rvflow_version="7.1")
    top = {"output": "newer", "genotypes": {"store": "newer.h5"}}
    text = run(edited(config, "newer.yaml", top), "qc", fails=True).text
    assert f"error: {newer} is a genotype store of format version 99, written by rvflow 7.1" in text


def test_results_without_their_records_are_refused(config):
    bare = on_copy(config, "bare", alpha=0.01)
    shutil.rmtree(config.parent / "bare/.snakemake")
    assert "which settings made them" in run(bare, fails=True).text

"""Whole runs beside the user's files, after a copy, after a withdrawal, and two at once."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import yaml

from helpers import planned_jobs, read_tsv, run, rvflow, write_config
from rvflow import api
from rvflow.runtime.files import STORE, files_at

pytestmark = pytest.mark.slow
COHORT = "per_person/cohort.h5"


def changed(config, name, **keys):
    return write_config(config.parent, name, **yaml.safe_load(config.read_text()) | keys)


def one_set(name):
    return {name: {"traits": ["trait1"], "methods": ["burden_skat"]}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study whose set `second` was started and finished while the run of `first` went on."""
    folder = tmp_path_factory.mktemp("files") / "study"
    rvflow("simulate", folder, "--samples", 300, "--genes", 3, "--causal-genes", 1)
    [packed] = folder.glob("calls/*.vcf.gz")
    (folder / "calls.vcf").write_bytes(gzip.decompress(packed.read_bytes()))
    calls = {"vcf": "calls.vcf"}
    config = changed(
        folder / "config.yaml", "config.yaml", genotypes=calls, phenotype_sets=one_set("first")
    )
    command = [sys.executable, "-m", "rvflow", "run", config, "first/run.json", "--cores", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "Finished" in line and "annotate_variants" in line)
        first.send_signal(signal.SIGSTOP)
        try:
            run(
                changed(config, "second.yaml", phenotype_sets=one_set("second")), f"second/{COHORT}"
            )
            refused = run(config, "first/run.json", fails=True)
        finally:
            first.send_signal(signal.SIGCONT)
        text = first.stderr.read()
    assert first.returncode == 0, text
    assert "cannot be locked" in refused.text
    return folder


@pytest.fixture
def config(finished, tmp_path):
    """Of a copy of the study, with new dates in no particular order."""
    copy = shutil.copytree(finished, tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    return copy / "config.yaml"


def test_qc_runs_again_for_other_content_but_not_for_a_copy(config):
    calls = config.parent / "calls.vcf"
    assert calls.stat().st_size > 1_000_000
    calls.chmod(0o600)
    time.sleep(2)  # until its digest is remembered
    assert planned_jobs(config, "qc") == set()
    written = calls.stat().st_mtime_ns
    calls.write_bytes(calls.read_bytes().replace(b"\t0/1", b"\t1/1", 1))
    os.utime(calls, ns=(written, written))
    assert {"filter_block", "join_blocks"} <= planned_jobs(config, "qc")


def test_no_command_removes_a_users_file_or_an_input(config):
    output = config.parent / "results"
    (output / "annotations/mine.tsv").write_text("mine")
    before = files_at(output / "annotations"), (output / STORE).read_bytes()
    assert "annotations/mine.tsv" in run(config, "annotate", "--forceall", fails=True).text
    reference = {"fasta": "results/reference/genome.fa", "genes": "genes.gtf"}
    in_place = changed(config, "in_place.yaml", reference=reference)
    assert "the run would replace" in run(in_place, "qc", fails=True).text
    assert (files_at(output / "annotations"), (output / STORE).read_bytes()) == before
    assert "mine.tsv" in run(config, "annotate", "--delete-all-output", fails=True).text
    assert files_at(output / "annotations") == before[0]

    (config.parent / "reference").mkdir()
    (config.parent / "reference/panel.tsv").write_text("mine")
    here = changed(config, "here.yaml", output=".")
    assert "reference/panel.tsv" in run(here, "qc", fails=True).text
    assert (config.parent / "reference/panel.tsv").exists()


def test_a_withdrawal_leaves_no_id_and_old_results_are_refused(config):
    folder, output = config.parent, config.parent / "results"
    opened = api.open_results(output)["first"]
    gene = opened.table("genes")["gene_id"].iloc[0]
    assert len(opened.phenotypes()) == 300
    traits = read_tsv(folder / "traits.tsv", dtype=str)
    person = traits.iloc[7, 0]
    traits.iloc[[*range(300), 7]].to_csv(folder / "twice.tsv", sep="\t", index=False)
    twice = {"phenotypes": {"tables": ["twice.tsv"]}, "phenotype_sets": one_set("failed")}
    failing = changed(config, "twice.yaml", **twice)
    assert person in run(failing, f"failed/{COHORT}", "--show-failed-logs", fails=True).text

    assert (output / "reference/genome.fa").resolve() == folder / "reference.fa"

    (output / "per_person/my_folds.tsv").write_text("mine")
    (folder / "withdrawn.txt").write_text(person)
    text = run(changed(config, "fewer.yaml", withdrawn="withdrawn.txt"), "qc").text
    assert "not erased" in text and "per_person/my_folds.tsv" in text
    assert (output / "per_person/my_folds.tsv").exists()
    assert [path for path in files_at(output) if person.encode() in path.read_bytes()] == []
    assert not files_at(output / "second/per_person")

    results = api.open_results(output)
    assert len(results.store.samples) == 299
    for read in (
        lambda: results.genotypes(gene),
        lambda: results["first"].table("genes"),
        lambda: results["first"].genotypes(gene),
        lambda: opened.genotypes(gene),
    ):
        with pytest.raises(api.InputError, match=r"mix two runs|has changed"):
            read()
    assert "mix two runs" in rvflow("export", "deeprvat", output, folder / "x", fails=True).text

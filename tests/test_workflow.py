"""From a simulated VCF to the report, as a user runs it."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from bgen import BgenReader
from scipy import stats

import dense
from helpers import ROOT, planned_jobs, read_tsv, run, rvflow, write_config
from rvflow.store.genotypes import Store
from rvflow.store.scores import load_scores

PAIR = ["trait", "gene_id"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workflow") / "a user's cohort"
    rvflow("simulate", folder)
    (folder / "first_plan.json").write_text(
        json.dumps(sorted(planned_jobs(folder / "config.yaml")))
    )
    run(folder / "config.yaml")
    return folder


@pytest.fixture(scope="module")
def scores(demo):
    with Store(demo / "results/per_person/genotypes.h5") as store:
        table = pd.DataFrame(index=store.samples)
    for gene in load_scores(demo / "results/simulated/per_person/scores/1-of-1.h5"):
        table[gene.gene_id] = pd.Series(gene.values, table.index[gene.samples], float)
    return table.fillna(0.0)


def edited(demo, name, edit):
    content = yaml.safe_load((demo / "config.yaml").read_text())
    edit(content, content["phenotype_sets"]["simulated"])
    return write_config(demo, name, **content)


def test_deeprvat_finds_planted_genes_that_burden_skat_misses(demo):
    genes = read_tsv(demo / "results/simulated/genes.tsv")
    planted = set(read_tsv(demo / "truth.tsv").set_index(PAIR).index)
    found = {
        m: set(hits.set_index(PAIR).index)
        for m, hits in genes[genes["significant"]].groupby("method")
    }
    assert len((found["deeprvat"] - found["burden_skat"]) & planted) >= 8
    assert len(found["burden_skat"] - found["deeprvat"]) <= 2
    assert len((found["deeprvat"] | found["burden_skat"]) - planted) <= 2
    null = genes[(genes["method"] == "deeprvat") & ~genes.set_index(PAIR).index.isin(planted)]
    assert stats.kstest(null["p"], "uniform").pvalue > 0.01


def test_effects_have_the_planted_sign_and_size(demo):
    tests = read_tsv(demo / "results/simulated/tests.tsv.gz").query("method == 'deeprvat'")
    both = tests.merge(read_tsv(demo / "truth.tsv"), on=PAIR).query("trait != 'disease1'")
    assert np.corrcoef(both["beta"], both["effect"])[0, 1] > 0.9
    # A trait's SD is about 1.2 noise SDs, and a typical pLoF impairs by 0.9.
    assert 0.55 < np.polyfit(both["effect"], both["beta"], 1)[0] < 0.95


def test_result_tables_keep_the_contract(demo):
    tests = read_tsv(demo / "results/simulated/tests.tsv.gz")
    genes = read_tsv(demo / "results/simulated/genes.tsv")
    assert " ".join(tests) == (
        "trait gene_id gene_name chrom pos method mask test n n_variants n_carriers beta se p neg_log10_p role"
    )
    assert (
        " ".join(genes)
        == "trait gene_id gene_name method p neg_log10_p p_adjusted significant note"
    )
    assert list(pd.read_parquet(demo / "results/annotations"))[:5] == [
        "chrom",
        "pos",
        "ref",
        "alt",
        "gene_id",
    ]
    assert len(genes) == 5 * 60 * 2
    assert genes.loc[genes["p"].isna(), "note"].notna().all()
    tested = genes.dropna(subset="p").set_index([*PAIR, "method"]).sort_index()
    by_gene = tests.groupby([*PAIR, "method"])["p"]
    assert np.allclose(
        tested["p"], (by_gene.min() * by_gene.size()).clip(upper=1), rtol=1e-8, atol=0
    )
    n_genes = tested.groupby(["trait", "method"])["p"].transform("size")
    assert np.allclose(
        tested["p_adjusted"], (tested["p"] * n_genes).clip(upper=1), rtol=1e-8, atol=0
    )
    assert (tested["significant"] == (tested["p_adjusted"] < 0.05)).all()


def test_score_tests_equal_a_dense_regression_on_the_input_tables(demo, scores):
    people = read_tsv(demo / "traits.tsv", index_col=0)["trait2"].dropna()
    x = read_tsv(demo / "covariates.tsv", index_col=0).loc[people.index].assign(one=1).to_numpy()
    y = stats.norm.ppf((people.rank() - 3 / 8) / (len(people) + 1 / 4))
    tests = read_tsv(demo / "results/simulated/tests.tsv.gz")
    tests = tests.query("method == 'deeprvat' and trait == 'trait2'")
    u, v = dense.u_and_v(x, y, False, scores.loc[people.index, tests["gene_id"]].to_numpy())
    assert np.allclose(tests["p"], stats.chi2.sf(u**2 / v.diagonal(), 1), rtol=1e-7, atol=0)
    assert np.allclose(tests["beta"], u / v.diagonal(), rtol=1e-7)


def test_the_bgen_export_reads_back(demo, scores):
    stem = demo / "results/simulated/per_person/scores"
    scale = json.loads(stem.with_suffix(".scale.json").read_text())
    sample_lines = stem.with_suffix(".sample").read_text().splitlines()
    assert sample_lines == ["ID_1 ID_2 missing", "0 0 0", *(f"{s} {s} 0" for s in scores.index)]
    genes = pd.read_parquet(demo / "results/genes.parquet").set_index("gene_id")
    with BgenReader(stem.with_suffix(".bgen")) as reader:
        assert reader.samples == scores.index.tolist()
        assert [variant.rsid for variant in reader] == list(scores)
        for gene_id in scores:
            [variant] = reader.with_rsid(gene_id)
            assert (variant.chrom, variant.pos) == tuple(genes.loc[gene_id, ["chrom", "pos"]])
            dosage = 2 * variant.probabilities[:, 0] + variant.probabilities[:, 1]
            read = scale["score_at_dosage_0"] + scale["score_per_dosage"] * dosage
            assert np.abs(read - scores[gene_id]).max() < 4 * scale["score_per_dosage"] / 2**16
    index = sqlite3.connect(stem.with_suffix(".bgen.bgi"))
    assert index.execute("SELECT count(*) FROM Variant").fetchone() == (scores.shape[1],)


def test_shared_results_name_no_sample_and_the_report_stands_alone(demo, scores):
    shared = [
        p for p in (demo / "results").rglob("*") if p.is_file() and "per_person" not in p.parts
    ]
    assert len(shared) > 20
    for path in shared:
        assert scores.index[7].encode() not in path.read_bytes(), path
    page = (demo / "results/simulated/report.html").read_text()
    assert page.count('src="data:image/svg+xml') == page.count(" src=") >= 5
    assert "MAF &lt; 0.01; CADD_PHRED &gt; 5" in page


def test_the_examples_of_the_python_page_run(demo, tmp_path, monkeypatch):
    (tmp_path / "demo").symlink_to(demo)
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/python.md").read_text(), {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["again"]["p_gene"].tolist() == pytest.approx([names["best"]["p"]], rel=1e-6, abs=0)
    assert names["burden_result"]["p"].iloc[0] < 1e-4


def test_the_first_dry_run_shows_every_stage_and_a_second_run_does_nothing(demo):
    stages = set(json.loads((demo / "first_plan.json").read_text()))
    assert {
        "filter_block",
        "annotate_variants",
        "train_folds",
        "export_bgen",
        "write_report",
    } <= stages
    assert "Nothing to be done" in rvflow("run", demo / "config.yaml", cwd=demo.parent).text


def test_plain_snakemake_finds_the_profile_and_draws_the_rule_graph(demo):
    def snakemake(*options):
        command = [
            sys.executable,
            "-m",
            "snakemake",
            *options,
            "--configfile",
            demo / "config.yaml",
        ]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout

    assert 'label = "train_folds"' in snakemake("--rulegraph", "dot")
    assert "Nothing to be done" in snakemake("--profile", "slurm", "-n")


def test_a_changed_setting_reruns_only_what_depends_on_it(demo):
    results = {
        "write_tables",
        "record_run",
        "write_report",
        "follow_up_hits",
        "find_drivers",
    }
    training = {
        "train_folds",
        "gather_model",
        "explain_model",
        "score_genes",
        "export_bgen",
        "test_scores",
        *results,
    }
    stricter = edited(demo, "alpha.yaml", lambda _, chosen: chosen.update(alpha=0.01))
    assert planned_jobs(stricter) == results
    fewer = edited(demo, "restarts.yaml", lambda _, chosen: chosen["deeprvat"].update(restarts=2))
    assert planned_jobs(fewer) == training
    samples = edited(demo, "qc.yaml", lambda top, _: top.update(qc={"max_sample_missing": 0.2}))
    assert {"join_blocks", "filter_block"} & planned_jobs(samples) == {"join_blocks"}


def test_a_table_replaced_by_an_older_file_is_noticed(demo):
    table = demo / "traits.tsv"
    original, written = table.read_bytes(), table.stat().st_mtime_ns
    try:
        table.write_bytes(original.replace(b"7", b"8", 1))
        os.utime(table, ns=(0, 0))
        assert "fit_null_models" in planned_jobs(demo / "config.yaml")
    finally:
        table.write_bytes(original)
        os.utime(table, ns=(written, written))


def test_chance_seed_genes_of_many_null_traits_are_not_trained_on(tmp_path):
    sizes = ["--samples", 5000, "--genes", 30, "--quantitative-traits", 100, "--genotypes", "store"]
    rvflow("simulate", tmp_path / "null", *sizes, "--case-shares", "--causal-genes", 0)
    assert "Too few seed genes" in run(tmp_path / "null/config.yaml", fails=True).text
    assert len(read_tsv(tmp_path / "null/results/simulated/seed_genes.tsv")) >= 3


def test_a_new_set_reruns_no_qc_and_a_trait_does_not_depend_on_others_or_on_jobs(demo):
    def add_set(top, chosen):
        top["phenotype_sets"] = {
            "alone": chosen | {"traits": ["disease1", "trait3"], "methods": ["burden_skat"]}
        }
        top["gene_blocks"] = 3

    config = edited(demo, "alone.yaml", add_set)
    expected = {
        "fit_null_models",
        "count_alleles",
        "test_genes",
        "follow_up_hits",
        "write_tables",
        "record_run",
        "write_report",
    }
    assert planned_jobs(config) == expected
    assert f"Open {demo / 'results/alone/report.html'}" in run(config).text
    alone = read_tsv(demo / "results/alone/tests.tsv.gz")
    together = read_tsv(demo / "results/simulated/tests.tsv.gz").query("method == 'burden_skat'")
    for trait, trait_rows in alone.groupby("trait"):
        same = together[together["trait"] == trait]
        pd.testing.assert_frame_equal(
            trait_rows.reset_index(drop=True), same.reset_index(drop=True), check_exact=True
        )


def test_annotations_agree_with_the_simulated_sequence_and_only_hint_at_the_effect(demo):
    rows = pd.read_parquet(demo / "results/annotations").merge(
        pd.read_parquet(demo / "true_impairment.parquet")
    )
    assert (rows["sift_score"].notna() == rows["Consequence_missense_variant"]).all()
    assert 0.035 < rows["is_plof"].mean() < 0.055
    assert rows.loc[rows["is_plof"] == 1, "impairment"].min() > 0.3
    assert np.allclose(rows["MAF_MB"], (rows["MAF"] * (1 - rows["MAF"])) ** -0.5, rtol=1e-3)
    varying = (
        rows.select_dtypes("number").drop(columns="impairment").loc[:, lambda t: t.nunique() > 1]
    )
    assert 0.5 < varying.corrwith(rows["impairment"]).abs().max() < 0.9


def test_init_writes_a_config_that_check_accepts_once_the_files_are_there(demo, tmp_path):
    rvflow("init", tmp_path)
    message = rvflow("check", tmp_path / "config.yaml", fails=True).text
    assert all(
        name in message for name in ["calls/*.vcf.gz", "GRCh38.fa", "gencode.gtf.gz", "traits.tsv"]
    )
    (tmp_path / "calls").symlink_to(demo / "calls")
    shutil.copy(demo / "reference.fa", tmp_path / "GRCh38.fa")
    shutil.copy(demo / "covariates.tsv", tmp_path)
    read_tsv(demo / "genes.gtf", header=None, quoting=3).to_csv(
        tmp_path / "gencode.gtf.gz", sep="\t", header=False, index=False, quoting=3
    )
    traits = read_tsv(demo / "traits.tsv").rename(columns={"trait1": "LDL", "trait2": "HDL"})
    traits.to_csv(tmp_path / "traits.tsv", sep="\t", index=False)
    assert "What was read is valid" in rvflow("check", tmp_path / "config.yaml").text
    assert (
        "slurm_partition=my_partition"
        in run(tmp_path / "config.yaml", "-n", "--profile", "slurm").text
    )
    plain = [sys.executable, "-m", "snakemake", "--profile", "slurm", "-n"]
    assert "rule write_report:" in subprocess.check_output(plain, cwd=tmp_path, text=True)
    assert "exists already" in rvflow("init", tmp_path, fails=True).text

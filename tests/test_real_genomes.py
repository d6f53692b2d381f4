"""The whole workflow on 503 real genomes, with traits simulated on them."""

import pandas as pd
import pytest
import yaml

from helpers import read_tsv, run, rvflow, write_config

pytestmark = pytest.mark.reference


def test_planted_genes_are_recovered(reference, tmp_path):
    real = reference("real")
    sources = {
        "genotypes": {"vcf": [str(next(real.glob("1kg_eur503*.vcf.gz")))]},
        "reference": {
            "fasta": str(next(real.glob("*.fa.gz"))),
            "genes": str(next(real.glob("*windows.gtf.gz"))),
        },
        "qc": {"use_depths": False},
    }
    genomes = write_config(tmp_path, **sources)
    run(genomes, "annotate")
    folder = tmp_path / "traits"
    scenario = ["--quantitative-traits", 10, "--case-shares", "--causal-genes", 1, "--effect", 3]
    rvflow(
        "simulate",
        folder,
        "--on",
        genomes,
        *scenario,
        "--effect-spread",
        0,
        "--missense-impairment",
        0.95,
    )
    # From the VCF again, so that one command runs every stage.
    config = write_config(folder, **yaml.safe_load((folder / "config.yaml").read_text()) | sources)
    run(config)

    genes = read_tsv(folder / "results/simulated/genes.tsv")
    genes = genes.merge(read_tsv(folder / "truth.tsv"), how="left").assign(
        planted=lambda t: t["effect"].notna()
    )
    found = genes[genes["significant"]].groupby(["method", "planted"]).size()
    n_planted = len(read_tsv(folder / "truth.tsv"))
    assert found["deeprvat", True] >= 0.75 * n_planted
    assert found["deeprvat", True] > found["burden_skat", True]
    assert found.get(("deeprvat", False), 0) <= 0.2 * n_planted
    assert (folder / "results/simulated/report.html").exists()
    assert pd.read_parquet(folder / "results/annotations")["MAF"].max() <= 0.5

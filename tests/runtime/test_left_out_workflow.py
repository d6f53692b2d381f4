"""The account of a whole run: it adds up to the inputs, and is the same wherever it is shown."""

import html
import shutil

import numpy as np
import pandas as pd
import pysam
import pytest

from conftest import OWN_COPIES
from helpers import read_tsv, run, write_config
from rvflow.config.load import load_config
from rvflow.config.settings.qc import QcSettings
from rvflow.pipeline.check import check_inputs
from rvflow.qc.block import filter_to_folder
from rvflow.runtime.left_out import collecting
from rvflow.store.genotypes import Store

BASE = OWN_COPIES / "inputs/base"
LINES = (BASE / "cohort.vcf").read_text().splitlines(keepends=True)
HEADER = [line for line in LINES if line.startswith("#")]
RECORDS, PEOPLE = LINES[len(HEADER) :], HEADER[-1].split()[9:]


def record(pos, alt, *calls):
    """On chr1, with reference calls for everyone after the first few."""
    ref = "".join((BASE / "reference.fa").read_text().split(">")[1].splitlines()[1:])[pos - 1]
    alt = {"snv": "C" if ref == "A" else "A"}.get(alt, alt)
    cells = [f"{call}:30:15,15" for call in calls] + ["0/0:30:30,0"] * (len(PEOPLE) - len(calls))
    return "\t".join(["chr1", str(pos), ".", ref, alt, ".", ".", ".", "GT:DP:AD", *cells]) + "\n"


def account_lines(text):
    return [line for line in text.splitlines() if ", because " in line and line[0] == " "]


def test_a_files_parts_add_up_though_they_count_the_same(tmp_path):
    noise = np.random.default_rng(0)  # so that the file has many compressed blocks
    lines = [
        record(5, ".").replace("\t.\t", f"\t{noise.bytes(500).hex()}\t", 1) for _ in range(600)
    ]
    (tmp_path / "a.vcf").write_text("".join(HEADER + lines))
    pysam.tabix_compress(str(tmp_path / "a.vcf"), str(tmp_path / "a.vcf.gz"))
    with collecting() as tally:
        for n in (1, 2, 3):
            files = [tmp_path / "a.vcf.gz"]
            filter_to_folder("vcf", files, None, tmp_path / f"block{n}", QcSettings(), part=(n, 3))
    assert [(entry.unit, entry.number) for entry in tally] == [("line", 600)]


@pytest.mark.slow
def test_the_account_reconciles_with_the_inputs_and_follows_the_config(tmp_path):
    shutil.copytree(BASE, tmp_path, dirs_exist_ok=True)
    further = [
        record(5, "."),
        record(6, "<DEL>", "0/1"),
        record(1600, "snv", "0/1", "./1"),  # between the genes, with a half call
        RECORDS[0],
    ]
    (tmp_path / "further.vcf").write_text("".join(HEADER + further))
    (tmp_path / "withdrawn.txt").write_text("S18\nS99\n")
    (tmp_path / "remove.txt").write_text("S17\n")
    values = np.random.default_rng(0).normal(size=(3, len(PEOPLE)))
    values[1, :2] = values[2, 15] = np.nan
    columns = dict(zip(["whole", "gappy", "age"], values, strict=True))
    pd.DataFrame({"IID": PEOPLE, **columns}).to_csv(tmp_path / "traits.csv", index=False)
    settings = {
        "traits": ["whole", "gappy"],
        "covariates": ["age"],
        "people": {"remove": "remove.txt"},
        "methods": ["burden_skat"],
        "variants": {"max_maf": 0.1},
        "burden_skat": {"min_eaf": 0, "tests": ["burden"]},
        "min_carriers": 1,
    }
    content = {
        "genotypes": {"vcf": ["cohort.vcf", "further.vcf"]},
        "withdrawn": "withdrawn.txt",
        "reference": {"fasta": "reference.fa", "genes": "genes.gtf"},
        "annotations": {"exon_distance": 50},
        "phenotypes": {"tables": ["traits.csv"]},
        "phenotype_sets": {"study": settings},
    }
    config, results = write_config(tmp_path, **content), tmp_path / "results"
    printed = account_lines(run(config).text)
    table = read_tsv(results / "left_out.tsv", keep_default_na=False)

    def total(unit, source="genotypes", reason=""):
        rows = table[(table["unit"] == unit) & table["source"].str.endswith(source)]
        return rows.loc[rows["reason"].str.contains(reason), "number"].sum()

    tests = read_tsv(results / "study/tests.tsv.gz").groupby("trait")
    n_tested = tests["n_variants"].sum()["whole"]  # no variant is in two genes or masks
    assert n_tested > 0
    assert total("line", "further.vcf") + total("variant") + n_tested == len(RECORDS + further)
    for trait, n_analysed in tests["n"].max().items():
        assert total("person") + total("person", f"'{trait}'") + n_analysed == len(PEOPLE)
    assert total("person", "'gappy'") == 2
    assert total("variant", reason="protein-coding exon") == total("call", reason="half") == 1
    assert total("line", "withdrawn.txt") == 1  # though both files' jobs read it
    records = [file.read_text() for file in (results / ".left_out").rglob("*.json")]
    texts = "".join([*records, *table["source"], *table["reason"]]).replace(str(tmp_path), "")
    assert [person for person in PEOPLE if person in texts] == []

    assert len(printed) == len(table)
    page = html.unescape((results / "study/report.html").read_text())
    assert [reason for reason in table["reason"] if reason not in page] == []
    foreseen = account_lines("\n".join(check_inputs(load_config(config)).lines()))
    assert foreseen == [line for line in printed if not line.startswith("  method ")]

    write_config(tmp_path, **content | {"genotypes": {"vcf": ["cohort.vcf"]}})
    printed = account_lines(run(config, "qc").text)
    table = read_tsv(results / "left_out.tsv", keep_default_na=False)
    assert len(printed) == len(table) and set(table["set"]) == {""}
    assert total("line", "further.vcf") == total("call", reason="half") == 0
    with Store(results / "per_person/genotypes.h5") as store:
        assert total("variant") + store.n_variants == len(RECORDS)
        assert total("person") + store.n_samples == len(PEOPLE)

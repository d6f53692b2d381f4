import gzip
import shutil

import pytest

from conftest import OWN_COPIES
from helpers import rvflow, write_config
from rvflow import check
from rvflow.config.load import load_config

BASE = OWN_COPIES / "inputs/base"


def config_with(folder, **changes):
    shutil.copytree(BASE, folder, dirs_exist_ok=True)
    content = {
        "genotypes": {"vcf": ["cohort.vcf"]},
        "reference": {"fasta": "reference.fa", "genes": "genes.gtf"},
        "phenotypes": {"tables": ["phenotypes.tsv", "covariates.tsv"]},
        "phenotype_sets": {"set": {"traits": ["quantitative"], "covariates": ["age"]}},
    }
    return write_config(folder, **content | changes)


def test_every_problem_is_listed_at_once(tmp_path, monkeypatch):
    config = config_with(
        tmp_path,
        genotypes={"vcf": ["cohort.vcf", "cut.vcf.gz", "renamed.vcf", "absent*.vcf"]},
        phenotype_sets={
            "one": {
                "traits": ["quantitativ"],
                "deeprvat": {"annotations": ["is_plof", "CADD_raw"]},
            },
            "two": {"traits": ["bmi"]},
        },
        phenotypes={"tables": ["phenotypes.tsv", "strangers.tsv"]},
    )
    shutil.copy(OWN_COPIES / "inputs/10_truncated/cohort.vcf.gz", tmp_path / "cut.vcf.gz")
    (tmp_path / "renamed.vcf").write_text(
        (BASE / "cohort.vcf").read_text().replace("chr1", "NC_000001")
    )
    (tmp_path / "strangers.tsv").write_text(
        "sample\tbmi\nS01\t20\n" + "".join(f"x{n}\t{n}\n" for n in range(30))
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    message = rvflow("check", config, "--profile", "slurm", fails=True).text
    for words in [
        "no file matches " + str(tmp_path / "absent*.vcf"),
        "cut.vcf.gz is truncated",
        "renamed.vcf has contig 'NC_000001'",
        "Did you mean 'quantitative'?",
        "strangers.tsv shares only 1 of its 31 samples",
        "No annotation is named 'CADD_raw'",
        "line 2: 'my_account' is an example",
        "The program sbatch is not on PATH",
    ]:
        assert words in message


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (
            "genes.gtf",
            lambda text: text.replace(b"chr", b"scaffold"),
            "has contigs scaffold1, scaffold2",
        ),
        (
            "genes.gtf",
            lambda text: (
                text.replace(b"1\t", b"3\t").replace(b"chr3", b"chr1").replace(b"00\t.", b"07\t.")
            ),
            "start with ATG",
        ),
        ("genes.gtf", lambda text: text.replace(b"\t", b" "), "no protein-coding gene"),
        ("reference.fa", gzip.compress, "bgzip (not gzip)"),
        ("cohort.vcf", lambda text: text[:-3], "looks truncated"),
    ],
)
def test_files_that_do_not_fit(tmp_path, name, change, words):
    config = config_with(tmp_path)
    (tmp_path / name).write_bytes(change((BASE / name).read_bytes()))
    assert words in rvflow("check", config, fails=True).text


def test_traits_checked_a_few_at_a_time_give_the_same_notes(tmp_path, monkeypatch):
    sets = {"set": {"traits": ["quantitative", "binary"], "covariates": ["age"]}}
    config = load_config(config_with(tmp_path, phenotype_sets=sets))
    together = check.check_inputs(config)
    monkeypatch.setattr(check, "TRAIT_VALUES_HELD", 1)
    apart = check.check_inputs(config)
    # This one warning lists traits, and so comes once for each batch.
    few_genes = [note for note in apart if "burden/SKAT tests only masks" in note]
    assert [note.split("For ")[1].split(",")[0] for note in few_genes] == ["quantitative", "binary"]
    rest = [note for note in together if "burden/SKAT tests only masks" not in note]
    assert sorted(note for note in apart if note not in few_genes) == sorted(rest)
    assert any("binary: binary" in note for note in rest)

import gzip
import shutil

import pytest

from conftest import OWN_COPIES
from helpers import read_tsv, rvflow, write_config
from rvflow.config.load import load_config
from rvflow.pipeline.check import check_inputs, phenotypes, trial
from rvflow.runtime.errors import InputError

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
        (BASE / "cohort.vcf").read_text().replace("chr1", "scaffold1")
    )
    (tmp_path / "strangers.tsv").write_text(
        "sample\tbmi\nS01\t20\n" + "".join(f"x{n}\t{n}\n" for n in range(30))
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    message = rvflow("check", config, "--profile", "slurm", fails=True).text
    for words in [
        "no file matches " + str(tmp_path / "absent*.vcf"),
        "cut.vcf.gz is truncated",
        "renamed.vcf has contig 'scaffold1'",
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
    config = load_config(study(tmp_path, burden_skat={"min_eaf": 50}))
    together = list(check_inputs(config).lines())
    monkeypatch.setattr(phenotypes, "TRAIT_VALUES_HELD", 1)
    apart = list(check_inputs(config).lines())
    # This one warning lists traits, and so comes once for each batch.
    few_genes = [note for note in apart if "burden/SKAT tests only masks" in note]
    assert [note.split("For ")[1].split(",")[0] for note in few_genes] == ["quantitative", "binary"]
    rest = [note for note in together if "burden/SKAT tests only masks" not in note]
    assert sorted(note for note in apart if note not in few_genes) == sorted(rest)
    assert any("binary: binary" in note for note in rest)


def study(folder, top=None, **changes):
    """The base cohort, with thresholds that it can meet."""
    settings = {
        "traits": ["quantitative", "binary"],
        "covariates": ["age"],
        "methods": ["burden_skat"],
        "variants": {"max_maf": 0.1},
        "burden_skat": {"min_eaf": 0},
    }
    return config_with(folder, phenotype_sets={"set": settings | changes}, **top or {})


def checked(config):
    return list(check_inputs(load_config(config)).lines())


def test_only_a_study_that_was_read_whole_has_no_problems(tmp_path, monkeypatch):
    config = study(tmp_path)
    whole = checked(config)
    assert whole[-1].startswith("No problems found")
    assert "Before QC, phenotypes.tsv has a row for 20 of 20 genotyped people" in whole
    assert not any(line.startswith("Not read") for line in whole)
    monkeypatch.setattr(trial, "MOST_CALLS", 10 * trial.RECORD_COST)
    text = "\n".join(checked(config))
    assert "No problems found" not in text
    assert "the call files past their first 34 variants" in text
    assert "the first 34 variants: 3 variants, because no carrier has enough reads" in text
    assert "The run may stop: set trains" in "\n".join(
        checked(study(tmp_path, methods=["deeprvat"]))
    )


@pytest.mark.parametrize(
    ("top", "changes", "words"),
    [
        ({"qc": {"coverage_depth": 1000}}, {}, "passes QC. Removed"),
        ({"genotypes": {"vcf": ["late_fault.vcf"]}}, {}, "names an allele that ALT lacks"),
        ({"annotations": {"tables": ["twice.tsv"]}}, {}, "several rows with different values"),
        ({"annotations": {"scores": {"score": {"files": "twice.tsv"}}}}, {}, "several values"),
        ({}, {"methods": ["deeprvat"]}, "Too few seed genes"),
        ({}, {"methods": ["deeprvat"], "seed_genes": "seeds.tsv"}, "NOPE.* no protein-coding gene"),
        ({}, {"conditional": {"variants": "absent.tsv"}}, "is not in the genotypes"),
    ],
)
def test_faults_that_jobs_would_meet_late(tmp_path, top, changes, words):
    config, vcf = study(tmp_path, top, **changes), (BASE / "cohort.vcf").read_text()
    last = vcf.splitlines(keepends=True)[-1]
    (tmp_path / "late_fault.vcf").write_text(vcf + 300 * last + last.replace("0/0", "0/7"))
    calls = read_tsv(BASE / "expected_calls.tsv")[["chrom", "pos", "ref", "alt"]]
    calls.assign(score=range(len(calls))).to_csv(tmp_path / "twice.tsv", sep="\t", index=False)
    absent = calls[calls["ref"].str.len() == 1][:1].assign(alt="ACGTACGT")
    absent.to_csv(tmp_path / "absent.tsv", sep="\t", index=False)
    (tmp_path / "seeds.tsv").write_text("trait\tgene\nbinary\tNOPE\n")
    with pytest.raises(InputError, match=words):
        checked(config)


def test_a_mask_of_too_few_carriers_gives_no_seed_gene(tmp_path):
    """The run's search leaves such masks out, so the check's must."""
    with pytest.raises(InputError, match=r"Too few seed genes.* could test 0 of 6 "):
        checked(study(tmp_path, methods=["deeprvat"], min_carriers=20))

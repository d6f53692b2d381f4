"""A clean cohort and its awkward versions, through the workflow."""

import pandas as pd
import pytest

from conftest import reference_folder
from helpers import exported_calls, read_tsv, run, rvflow, sorted_calls, write_config
from rvflow.store.genotypes import Store

pytestmark = pytest.mark.reference
CASES = {path.name: path for path in sorted(reference_folder("inputs").iterdir()) if path.is_dir()}
ERRORS = {
    "wrong_build": r"REF alleles .* disagree with the FASTA: at \w+:\d+",
    "truncated": "truncated",
}
SOUND = [name for name in CASES if not name.endswith(tuple(ERRORS))]


def case_named(ending):
    return next(path for name, path in CASES.items() if name.endswith(ending))


def config_of(case, folder, **changes):
    covariates = read_tsv(case / "covariates.tsv").columns[1:].tolist()
    content = {
        "genotypes": {"plink": str(case / "cohort")}
        if "plink" in case.name
        else {"vcf": [str(case / "*.vcf*")]},
        "reference": {"fasta": str(case / "reference.fa"), "genes": str(case / "genes.gtf")},
        "qc": {"use_depths": "no_depth" not in case.name},
        "phenotypes": {"tables": [str(case / "phenotypes.tsv"), str(case / "covariates.tsv")]},
        "phenotype_sets": {
            "tiny": {
                "traits": ["quantitative", "binary"],
                "covariates": covariates,
                "methods": ["burden_skat"],
                "variants": {"max_maf": 0.5},
                "burden_skat": {"min_eaf": 0, "collapse_mac": 1},
            }
        },
    }
    return write_config(folder, **content | changes)


@pytest.fixture(scope="module")
def results_of(tmp_path_factory):
    done = {}

    def results(case):
        if case not in done:
            folder = tmp_path_factory.mktemp(case.name)
            target = (
                "qc"
                if case.name != "base" and (case / "expected_calls.tsv").exists()
                else "associate"
            )
            (folder / "terminal.txt").write_text(run(config_of(case, folder), target).text)
            done[case] = folder / "results"
        return done[case]

    return results


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.slow
def test_calls_and_results(name, results_of):
    case, results = CASES[name], results_of(CASES[name])
    has_own_answer = (case / "expected_calls.tsv").exists()
    answers = case if has_own_answer else CASES["base"]
    assert exported_calls(results) == sorted_calls(answers / "expected_calls.tsv")

    key = ["chrom", "pos", "ref", "alt"]
    expected = read_tsv(answers / "expected_variants.tsv").set_index(key).sort_index()
    variants = pd.read_parquet(results / "qc/variants.parquet").set_index(key).sort_index()
    assert variants["filter"].to_dict() == expected["filter"].to_dict()
    assert variants["n_masked"].to_dict() == expected["n_missing"].to_dict()
    assert variants["hwe_p"].to_numpy() == pytest.approx(expected["hwe_p"].to_numpy(), rel=1e-3)
    samples = sorted_calls(results / "per_person/sample_qc.tsv")
    assert samples == sorted_calls(answers / "expected_samples.tsv")

    if not has_own_answer:
        base = read_tsv(results_of(CASES["base"]) / "tiny/tests.tsv.gz")
        assert base["p"].notna().sum() > 10
        pd.testing.assert_frame_equal(read_tsv(results / "tiny/tests.tsv.gz"), base, rtol=1e-8)


@pytest.mark.parametrize("ending", ERRORS)
def test_faulty_calls_stop_the_run_and_the_check(ending, tmp_path):
    config = config_of(case_named(ending), tmp_path)
    for done in run(config, "qc", fails=True), rvflow("check", config, fails=True):
        assert pd.Series([done.text]).str.contains(f"error: .*{ERRORS[ending]}").all(), done.text
        assert "cohort.vcf" in done.text
    assert not list(tmp_path.rglob("*.h5"))


def test_calls_without_depths_name_the_remedy(tmp_path):
    config = config_of(case_named("no_depth_fields"), tmp_path, qc={})
    message = run(config, "qc", fails=True).text
    assert "DP and AD" in message
    assert "use_depths: false" in message


@pytest.mark.slow
def test_withdrawn_people_leave_every_output(tmp_path):
    base = CASES["base"]
    run(config_of(base, tmp_path))
    (tmp_path / "results/tiny").rename(tmp_path / "results/a_set_since_dropped")
    person = read_tsv(base / "expected_calls.tsv", dtype=str)["sample"][0]
    (tmp_path / "withdrawn.csv").write_text(f"{person}\nnever_genotyped\n")
    run(config_of(base, tmp_path, withdrawn="withdrawn.csv"))
    results = tmp_path / "results"
    assert not list((results / "a_set_since_dropped/per_person").iterdir())
    for path in [*results.glob("per_person/**/*.h5")]:
        with Store(path) as store:
            assert person not in store.samples
    assert not [path for path in results.rglob("*.tsv") if f"{person}\t" in path.read_text()]
    assert read_tsv(results / "qc/summary.tsv", index_col=0).loc["withdrawn", "removed"] == 1


def test_half_calls_are_counted(results_of):
    summary = read_tsv(results_of(case_named("half_calls")) / "qc/summary.tsv", index_col="filter")
    assert summary.loc["half_call", "removed"] == 2


@pytest.mark.parametrize(
    ("ending", "words"),
    [("binary_coded_1_2", "'binary' is coded 1/2"), ("redundant_covariates", "batch, birth_year")],
)
def test_what_was_changed_is_said(ending, words, results_of):
    results = results_of(case_named(ending))
    assert words in (results.parent / "terminal.txt").read_text()
    assert words in (results / "tiny/run.json").read_text()


def test_a_gene_without_variants_has_a_row_and_a_reason(results_of):
    genes = read_tsv(results_of(case_named("gene_without_variants")) / "tiny/genes.tsv")
    lone = genes[genes["gene_id"] == "GENE_D"]
    assert lone["note"].tolist() == ["no variant in the gene"] * 2
    assert lone["p"].isna().all()
    base = read_tsv(results_of(CASES["base"]) / "tiny/genes.tsv")
    pd.testing.assert_frame_equal(
        genes.drop(lone.index).reset_index(drop=True), base, check_dtype=False
    )


def test_too_few_seed_genes_stop_training(tmp_path):
    sets = {"tiny": {"traits": ["quantitative"], "covariates": ["age"]}}
    message = run(config_of(CASES["base"], tmp_path, phenotype_sets=sets), fails=True).text
    assert "error: Too few seed genes to train DeepRVAT: burden/SKAT found 0" in message
    assert "methods: [burden_skat]" in message
    assert not (tmp_path / "results/tiny/model").exists()

from collections import defaultdict

import pytest
from pydantic import create_model

from helpers import ROOT
from rvflow.config.fields import Section
from rvflow.config.load import load_config, read_yaml, section_keys, section_type
from rvflow.config.reference import config_reference, explanation_and_example
from rvflow.config.schema import Config
from rvflow.runtime.errors import InputError

MINIMAL = """\
genotypes:
  vcf: [calls/*.vcf.gz]
reference: {fasta: ref.fa, genes: genes.gtf}
phenotypes:
  tables: traits.tsv
phenotype_sets:
  lipids:
    traits: [ldl, NO, 30690, 007]
"""


def load(folder, text):
    (folder / "config.yaml").write_text(text)
    return load_config(folder / "config.yaml")


def test_paths_start_at_the_config_and_names_stay_text(tmp_path):
    folder = tmp_path / "run [1]"
    (folder / "calls").mkdir(parents=True)
    for name in ["b.vcf.gz", "a.vcf.gz"]:
        (folder / "calls" / name).touch()
    config = load(
        folder, "\ufeff" + MINIMAL.replace("\n", "\r\n") + "    variants: {max_maf: 1e-2}"
    )
    assert config.genotypes.vcf == [folder / "calls/a.vcf.gz", folder / "calls/b.vcf.gz"]
    assert config.output == folder / "results"
    assert config.phenotype_sets["lipids"].traits == ["ldl", "NO", "30690", "007"]
    assert config.phenotype_sets["lipids"].variants.max_maf == 0.01


def test_every_problem_is_listed_with_its_file_and_line(tmp_path):
    (tmp_path / "blood.yaml").write_text("traits: [mcv]\ndeeprvat:\n  fold: 3\n  restarts: 0\n")
    with pytest.raises(InputError) as caught:
        load(tmp_path, MINIMAL + "    Covariates: [age]\n  blood: blood.yaml\nqc: {min_hwe: 0}\n")
    assert sorted(str(caught.value).replace(f"{tmp_path}/", "").splitlines()) == [
        "blood.yaml, line 3: phenotype_sets.blood.deeprvat.fold: unknown key. Did you mean 'folds'?",
        "blood.yaml, line 4: phenotype_sets.blood.deeprvat.restarts: Input should be greater than or equal to 1, not '0'.",
        "config.yaml, line 11: qc.min_hwe: unknown key. Did you mean 'min_hwe_p'?",
        "config.yaml, line 9: phenotype_sets.lipids.Covariates: unknown key. Did you mean 'covariates'?",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007]", "007]\n    traits: [hdl]", "line 9: 'traits' is set twice"),
        ("007]", "007]\n    covariates: [LDL]", "'ldl' is both a trait and a covariate"),
        ("007]", "LDL]", "'ldl' is listed twice"),
        ("007]", "007]\n    methods: [skat]", "methods.0: Input should be 'deeprvat'"),
        ("lipids", "../lipids", "a set's name becomes a folder"),
        ("lipids", "annotations", "keeps the folder 'annotations'"),
        ("  vcf:", "  store: s.h5\n  vcf:", "give exactly one of"),
        ("reference: {fasta: ref.fa, genes: genes.gtf}\n", "", "add `reference"),
        ("  tables", "\ttables", "line 5: not valid YAML"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, MINIMAL.replace(old, new))


@pytest.mark.parametrize(
    ("inputs", "min_cadd"), [("null", 5), ("[CADD_raw]", 5), ("[MAF_MB]", None)]
)
def test_the_cadd_filter_follows_the_inputs(tmp_path, inputs, min_cadd):
    config = load(tmp_path, MINIMAL + f"    deeprvat: {{annotations: {inputs}}}")
    assert config.phenotype_sets["lipids"].variant_filter.min_cadd == min_cadd


def test_the_config_reference_is_current():
    assert (ROOT / "docs/config.md").read_text() == config_reference(), "run: make docs"


def sections_in(parent):
    """Yield each key at any depth that holds a section, with its type and the section."""
    for key, annotation in section_keys(parent).items():
        if section := section_type(annotation):
            yield key, annotation, section
            yield from sections_in(section)


def test_every_section_has_an_example_that_is_valid(tmp_path):
    assert load(tmp_path, explanation_and_example(Config)[1]).phenotype_sets
    places = defaultdict(dict)
    for key, annotation, section in sections_in(Config):
        places[section][key] = annotation
    for section, types in places.items():
        (tmp_path / "example.yaml").write_text(explanation_and_example(section)[1])
        [(key, content)] = read_yaml(tmp_path / "example.yaml")[0].items()
        # As in a config, an unknown key is refused in a plain dataclass too.
        parent = create_model("Parent", __base__=Section, value=(types[key], ...))
        assert parent(value=content).value

"""Upstream's published models and configs, through the workflow."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from bgen import BgenReader

from helpers import planned_jobs, read_tsv, run, rvflow, write_config
from rvflow.cli.convert import convert
from rvflow.config.load import load_config
from rvflow.deeprvat.seed_genes import upstream_scaling
from rvflow.deeprvat.upstream_models import read_input_names, read_parameters
from rvflow.deepset.network import DeepSets, layer_shapes
from rvflow.runtime.errors import InputError

pytestmark = [pytest.mark.reference, pytest.mark.slow]


@pytest.fixture(scope="module")
def upstream(reference):
    return reference("deeprvat")


@pytest.fixture(scope="module")
def converted(upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted") / "study"
    rvflow("convert", *(upstream / "tiny_cohort").glob("*.yaml"), folder)
    content = yaml.safe_load((folder / "config.yaml").read_text())
    sets = content["phenotype_sets"]
    sets["original"] = sets["tested"] | {
        "methods": ["deeprvat"],
        "deeprvat": {"original_scores": True},
    }
    config = write_config(folder, **content)
    assert "No problems found" in rvflow("check", config).text
    assert "train_folds" not in planned_jobs(config)
    run(config, "tested/report.html", "original/per_person/scores.bgen")
    return folder / "results"


def exported_scores(results, name):
    return read_tsv(
        io.StringIO(rvflow("export", "scores", results, name).stdout), dtype={"sample": str}
    )


def test_every_published_model_gives_upstreams_scores(upstream):
    variants = read_tsv(upstream / "scoring/variants.tsv", index_col=0)
    sets = read_tsv(upstream / "scoring/sets.tsv")["variants"]
    members = [
        [] if listed == "." else variants.index.get_indexer(list(map(int, listed.split(",")))) + 1
        for listed in sets
    ]
    names = read_input_names(upstream / "pretrained")
    network = DeepSets.stored(
        read_parameters(upstream / "pretrained", layer_shapes(len(names))), len(names)
    )
    inputs = torch.from_numpy(upstream_scaling(names).transform(variants[names].to_numpy()))
    sizes = torch.tensor([len(carried) for carried in members])
    scores = network(inputs, torch.tensor(np.concatenate(members)).long(), sizes)[:, -len(sets) :]
    expected = read_tsv(upstream / "scoring/scores_padded.tsv", index_col=0)
    repeats = sorted(expected, key=lambda name: name.rpartition("_")[2].lstrip("0") or "0")
    assert np.allclose(scores.T, expected[repeats], rtol=0, atol=1e-5)


def test_the_original_scale_equals_upstreams_plain_mean(upstream, converted):
    genes = pd.read_parquet(upstream / "tiny_cohort/protein_coding_genes.parquet").set_index("id")[
        "gene"
    ]
    expected = read_tsv(
        upstream / "tiny_cohort/expected/scores_plain_mean_padded.tsv.gz", index_col=0
    )
    expected = expected.rename(columns=lambda number: genes[int(number)], index=str)
    scores = exported_scores(converted, "original")
    whole = scores.pivot(index="sample", columns="gene_id", values="score").reindex_like(expected)
    assert np.allclose(whole.fillna(scores["score_of_others"][0]), expected, rtol=0, atol=1e-5)
    with BgenReader(converted / "original/per_person/scores.bgen") as reader:
        for gene in expected:
            stored = pd.Series(reader.with_rsid(gene)[0].probabilities[:, 0], reader.samples)
            assert np.allclose(stored[expected.index], expected[gene], rtol=0, atol=2e-5)


def test_by_default_the_scores_are_rescaled_and_find_the_planted_genes(upstream, converted):
    both = exported_scores(converted, "tested").merge(
        exported_scores(converted, "original"), on=["gene_id", "sample"]
    )
    assert set(both["score_of_others_x"]) == {0} and both["score_x"].corr(both["score_y"]) > 0.99
    theirs = read_tsv(upstream / "tiny_cohort/expected/deeprvat_results.tsv").query("pval < 1e-4")
    genes = pd.read_parquet(upstream / "tiny_cohort/protein_coding_genes.parquet").set_index("id")[
        "gene"
    ]
    ours = (
        read_tsv(converted / "tested/genes.tsv")
        .query("method == 'deeprvat'")
        .set_index(["trait", "gene_id"])
    )
    assert (
        len(theirs)
        and ours.loc[
            list(
                zip(theirs["phenotype"].str.replace(" ", "_"), genes[theirs["gene"]], strict=True)
            ),
            "significant",
        ].all()
    )
    assert "taken as new to the pretrained model" in (converted / "tested/report.html").read_text()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_that_holds_code_is_refused_unrun(upstream, tmp_path):
    shutil.copy(upstream / "pretrained/model_config.yaml", tmp_path)
    (tmp_path / "repeat_0/best").mkdir(parents=True)
    torch.save({"state_dict": Trap(tmp_path / "ran")}, tmp_path / "repeat_0/best/bag_0.ckpt")
    with pytest.raises(InputError, match="holds more than weights"):
        read_parameters(tmp_path, layer_shapes(34))
    assert not (tmp_path / "ran").exists()


def test_a_training_config_becomes_a_set_that_trains_and_one_that_it_scores(upstream, tmp_path):
    [path] = (upstream / "tiny_cohort").glob("deeprvat_input*.yaml")
    content = yaml.safe_load(path.read_text())
    content |= {
        key: str(path.parent / name) for key, name in content.items() if key.endswith("filename")
    }
    content |= {
        "use_pretrained_models": False,
        "phenotypes_for_training": content["phenotypes_for_association_testing"][:1],
        "rare_variant_annotations": ["MAF_MB", "CADD_raw"],
        "training_data_thresholds": {"MAF": "< 2e-2"},
        "evaluation": {"correction_method": "FDR", "alpha": 0.1},
        "sample_files": {"training": "train.pkl"},
    }
    notes = convert([write_config(tmp_path, **content)], tmp_path / "study")
    assert any("sample_files" in note for note in notes)
    assert any(note.startswith("Training gets the CADD filter") for note in notes)
    trained, tested = load_config(tmp_path / "study/config.yaml").phenotype_sets.values()
    assert (trained.deeprvat.recipe, trained.deeprvat.training_max_maf) == ("paper", 0.02)
    assert (tested.correction, tested.alpha, tested.variants.max_maf) == ("fdr", 0.1, 0.01)
    assert {"train_folds", "adopt_model"} <= planned_jobs(
        tmp_path / "study/config.yaml", "tested/genes.tsv"
    )
    content["regenie_options"] = {"regenie_exp": True, "step_1": {"bgen": "a.bgen", "bsize": 500}}
    convert([write_config(tmp_path, **content)], tmp_path / "related")
    related = load_config(tmp_path / "related/config.yaml").phenotype_sets["tested"]
    assert (related.methods, related.whole_genome.bgen) == (
        ["regenie_deeprvat"],
        [tmp_path / "a.bgen"],
    )
    assert (related.whole_genome.program, related.whole_genome.ridge.block_size) == ("regenie", 500)
    content["training_data_thresholds"]["is_plof"] = "> 0"
    with pytest.raises(InputError, match="not by is_plof > 0"):
        convert([write_config(tmp_path, **content)], tmp_path / "other")

"""A model that moves between sets and cohorts, the omnibus, and the explanations."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import dense
from helpers import read_tsv, run, rvflow, write_config
from rvflow.association.score_tests import OMNIBUS_WEIGHTS
from rvflow.deeprvat.folds import load_folds, save_folds
from rvflow.deeprvat.seed_genes import read_seed_genes
from rvflow.deepset.ensemble import Ensemble
from rvflow.deepset.problem import Models
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store
from rvflow.store.records import load_record

SITE = ["chrom", "pos", "ref", "alt"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """`first` trains on most people, from listed seeds. `second` has everyone, and a new trait."""
    folder = tmp_path_factory.mktemp("learned") / "cohort"
    sizes = ["--samples", 8000, "--genes", 20, "--causal-genes", 8, "--quantitative-traits", 2]
    rvflow("simulate", folder, *sizes, "--two-way-share", 0.25, "--genotypes", "store")
    run(folder / "config.yaml", "annotate")
    read_tsv(folder / "truth.tsv").query("not two_way").to_csv(folder / "seeds.csv", index=False)
    traits = read_tsv(folder / "traits.tsv")
    traits["sample"][:6000].to_csv(folder / "some.txt", index=False)
    plofs = pd.read_parquet(folder / "results/annotations").query("is_plof == 1 and MAF < 0.01")
    lone = plofs.loc[plofs["MAF"].idxmax()]
    with Store(folder / "genotypes.h5") as store:
        carries = store.read(np.array([lone["variant"]])).toarray()[0]
    traits["one_variant"] = 2 * carries + np.random.default_rng(0).normal(size=8000)
    traits.to_csv(folder / "traits.tsv", sep="\t", index=False)
    content = yaml.safe_load((folder / "config.yaml").read_text())
    settings = content["phenotype_sets"].pop("simulated") | {"methods": ["deeprvat", "omnibus"]}
    settings["deeprvat"] |= {"folds": 3, "restarts": 2, "folds_together": True}
    content["phenotype_sets"] = {
        "first": settings | {"seed_genes": "seeds.csv", "people": {"keep": "some.txt"}},
        "second": settings
        | {"pretrained": "results/first/model", "rank_normalize": False, "correct_tails": False},
    }
    content["phenotype_sets"]["second"]["traits"] = ["trait1", "trait2", "one_variant"]
    run(write_config(folder, **content), "second/report.html")
    return folder, lone


@pytest.fixture(scope="module")
def by_fold(study):
    """The tested variants, with each fold's score and then the mean, and everyone's genotypes."""
    results = study[0] / "results"
    models = load_record(results / "first/model/model.h5", "model", Models)
    rows = pd.read_parquet(results / "annotations").query("MAF < 0.01 and CADD_PHRED > 5")
    scores = Ensemble(models, np.empty(0)).score_variants(
        rows[models.scaling.names].to_numpy(float)
    )
    with Store(study[0] / "genotypes.h5") as store:
        genotypes = store.read(rows["variant"].to_numpy()).toarray().T
        folds = read_tsv(results / "first/per_person/folds.tsv", index_col=0)["fold"]
        folds = folds.reindex(store.samples, fill_value=0) - 1
    return rows.reset_index(drop=True), scores, genotypes, folds


def test_trained_people_keep_their_fold_and_new_people_get_all_models(study, by_fold):
    rows, scores, genotypes, folds = by_fold
    assert folds.value_counts().to_dict() == {-1: 2000, 0: 2000, 1: 2000, 2: 2000}
    exported = read_tsv(
        io.StringIO(rvflow("export", "scores", study[0] / "results", "second").stdout)
    )
    for gene_id, in_gene in rows.groupby("gene_id").indices.items():
        people = np.flatnonzero((genotypes[:, in_gene] > 0).sum(axis=1) == 1)
        expected = scores[folds.iloc[people], in_gene[genotypes[people][:, in_gene].argmax(axis=1)]]
        found = exported[exported["gene_id"] == gene_id].set_index("sample")["score"]
        assert np.allclose(found[folds.index[people]], expected, atol=1e-5)
    assert not list((study[0] / "results/first/per_person/tests").glob("burden_skat/*"))


def test_a_shared_model_holds_no_ids_and_needs_its_inputs(study, tmp_path):
    shutil.copytree(study[0] / "results/first/model", tmp_path / "model")
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["model.h5"]
    assert b"S0007" not in (tmp_path / "model/model.h5").read_bytes()
    content = yaml.safe_load((study[0] / "config.yaml").read_text())
    second = content["phenotype_sets"]["second"] | {"pretrained": str(tmp_path / "model")}
    content |= {
        "output": str(tmp_path / "results"),
        "phenotype_sets": {"second": second | {"deeprvat": {}}},
    }
    bare = write_config(study[0], "bare.yaml", **content | {"annotations": {}})
    assert "No annotation is named 'CADD_raw'" in rvflow("check", bare, fails=True).text
    second["trained_people"] = "results/first/per_person/folds.tsv"
    content["phenotype_sets"]["second"] = second
    run(write_config(study[0], "moved.yaml", **content), "second/per_person/scores/1-of-1.h5")
    moved, in_place = (
        rvflow("export", "scores", f / "results", "second").stdout for f in (tmp_path, study[0])
    )
    assert moved == in_place


@pytest.mark.parametrize(
    ("samples", "model", "message"),
    [
        (["1", "2"], "m1", "'001' differs from a genotyped sample"),
        (["001"], "m2", "'m1' is another model"),
    ],
)
def test_folds_of_another_model_or_with_respelt_ids_are_refused(tmp_path, samples, model, message):
    save_folds(tmp_path / "folds.tsv", pd.Index(["001", "002"]), np.array([0, 1]), "m1")
    assert load_folds(tmp_path / "folds.tsv", pd.Index(["002", "x"]), 2, "m1").tolist() == [1, -1]
    with pytest.raises(InputError, match=message):
        load_folds(tmp_path / "folds.tsv", pd.Index(samples), 2, model)


def regression_inputs(folder, trait):
    has = (y := read_tsv(folder / "traits.tsv")[trait].to_numpy()) == y
    return has, read_tsv(folder / "covariates.tsv").assign(sample=1).to_numpy(float)[has], y[has]


def test_the_omnibus_combines_the_score_with_kernels_of_out_of_fold_weights(study, by_fold):
    rows, scores, genotypes, folds = by_fold
    tests = read_tsv(study[0] / "results/second/tests.tsv.gz").query("trait == 'trait1'")
    p = tests.pivot(index="gene_id", columns=["method", "test"], values="p")
    assert (p["omnibus", "score"] == p["deeprvat", "score"]).all()
    turned = stats.cauchy.isf(p["omnibus"][list(OMNIBUS_WEIGHTS)]) @ list(OMNIBUS_WEIGHTS.values())
    assert np.allclose(p["omnibus", "omnibus"], stats.cauchy.sf(turned), rtol=1e-6, atol=0)
    has, x, y = regression_inputs(study[0], "trait1")
    for gene_id, in_gene in list(rows.groupby("gene_id").indices.items())[:4]:
        z = genotypes[:, in_gene] * scores[:, in_gene][folds]
        z = z * (np.abs(z) >= 0.05)
        for test, power in (("kernel", 0), ("rare_kernel", -0.25)):
            u, v = dense.u_and_v(
                x, y, False, (z * np.maximum((z != 0).sum(axis=0), 1.0) ** power)[has]
            )
            expected = dense.imhof(u @ u, np.linalg.eigvalsh(v))
            assert p.loc[gene_id, ("omnibus", test)] == pytest.approx(expected, rel=1e-4, abs=1e-8)


def test_the_omnibus_gains_in_two_way_genes_and_loses_little_in_others(study):
    genes = read_tsv(study[0] / "results/second/genes.tsv").merge(read_tsv(study[0] / "truth.tsv"))
    evidence = genes.pivot(
        index=["two_way", "trait", "gene_id"], columns="method", values="neg_log10_p"
    )
    gain = evidence["omnibus"] - evidence["deeprvat"]
    assert gain[True].median() > 5
    assert gain[False].min() > np.log10(0.7)


def test_every_variant_has_a_score_and_every_input_an_importance(study, by_fold):
    rows, scores, *_ = by_fold
    table = read_tsv(study[0] / "results/second/variant_scores.tsv.gz")
    assert len(table) == len(pd.read_parquet(study[0] / "results/annotations"))
    tested = table[table["tested"]]
    assert (tested[SITE].to_numpy() == rows[SITE].to_numpy()).all()
    assert np.allclose(tested["score"], scores[-1], atol=1e-5)
    assert np.allclose(tested["sd_of_folds"], scores[:-1].std(axis=0), atol=1e-5)
    assert len(read_tsv(study[0] / "results/second/importance.tsv")) == 34


def test_a_hit_of_one_variant_is_flagged_with_its_p_value_without_it(study, by_fold):
    folder, lone = study
    drivers = read_tsv(folder / "results/second/drivers.tsv")
    flagged = drivers.query("trait == 'one_variant' and carries_the_hit")
    assert flagged[["method", "pos"]].to_numpy().tolist() == [
        [m, lone["pos"]] for m in ("deeprvat", "omnibus")
    ]
    assert not (drivers["n_carriers"] < 5).any()
    assert drivers.query("trait != 'one_variant'")["carries_the_hit"].mean() < 0.15
    rows, _, genotypes, folds = by_fold
    others = rows[(rows["gene_id"] == lone["gene_id"]) & (rows["variant"] != lone["variant"])]
    models = load_record(folder / "results/first/model/model.h5", "model", Models)
    inputs, column = (
        models.scaling.transform(others[models.scaling.names].to_numpy(float)).T,
        np.zeros(8000),
    )
    layers = [dense.layers_of(parameters, len(inputs[0])) for parameters in models.parameters]
    for person in np.flatnonzero(genotypes[:, others.index].any(axis=1)):
        carried = inputs[[0, *(1 + np.flatnonzero(genotypes[person, others.index]))]]
        rises = [
            dense.deep_set_score(network, carried) - dense.deep_set_score(network, inputs[:1])
            for network in layers
        ]
        fold = folds.iloc[person]
        column[person] = (rises / models.unit)[(models.fold == fold) | (fold < 0)].mean()
    has, x, y = regression_inputs(folder, "one_variant")
    u, v = dense.u_and_v(x, y, False, column[has, None])
    whole = read_tsv(folder / "results/second/per_person/drivers.tsv")
    assert whole.merge(flagged[["trait", "method", "pos"]])["p_without"][0] == pytest.approx(
        stats.chi2.sf(u[0] ** 2 / v[0, 0], 1), rel=1e-3
    )
    assert "Hits that one variant carries" in (folder / "results/second/report.html").read_text()


GENES = pd.DataFrame(
    {"gene_id": ["ENSG01.4", "ENSG02.1", "ENSG03.1"], "gene_name": ["APOB", "TWIN", "TWIN"]}
)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "LDL;apob\nldl;ENSG01\nhdl;ENSG03.9\nheight;XYZ",
            [["ldl", "ENSG01.4"], ["hdl", "ENSG03.1"]],
        ),
        ("ldl;APOB\nldl;1-Mar", "line 3, column 'Gene': '1-Mar' is no protein-coding gene"),
        ("ldl;TWIN", "'TWIN' names several genes"),
        ("height;APOB", "names none of the traits"),
    ],
)
def test_a_list_of_seed_genes(tmp_path, rows, expected):
    (path := tmp_path / "seeds.csv").write_text(f"Trait;Gene\n{rows}\n")
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_seed_genes(path, GENES, ["ldl", "hdl"])
    else:
        assert (
            read_seed_genes(path, GENES, ["ldl", "hdl"])[["trait", "gene_id"]].to_numpy().tolist()
            == expected
        )

"""Who is analysed: lists, relatives, ancestry, and the frequencies that follow from them."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from helpers import read_tsv, run, rvflow, write_config, write_store
from rvflow.config.settings.cohort import PruningSettings
from rvflow.formats.tables.id_lists import read_id_list
from rvflow.phenotypes.ancestry import ancestry_probabilities
from rvflow.phenotypes.relatives import assign_folds, families, most_unrelated, read_related_pairs
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store
from rvflow.units.frequencies import write_frequencies

SAMPLES = pd.Index(["007", "1", "2", "3", "a b"])


@pytest.mark.parametrize(
    "text",
    [
        "007\n2\n",
        "\ufeff007\r\n\r\n2\r\n99\r\n",
        "f 007\n2 2\n",
        "007 # by letter\n2,2021-02-01\n",
        "007\n\ufeff2\n",
        "Participant ID,reason\n007,1\n2,3\n",
        "#FID\tIID\n1\t007\n3\t2\n",
        'Withdrawn in 2024\neid,wave\n"007",1\n"2",3\n',
        "007;2024-01-01\n2;2024-02-01\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    assert SAMPLES[read_id_list(tmp_path / "list.txt", SAMPLES)].tolist() == ["007", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "line 1 names several people"),
        ("007\n2 1\n", "line 2 names several people"),
        ("1\n2e+06\n", r"line 2: '2e\+06' differs"),
    ],
)
def test_an_ambiguous_list_is_refused(tmp_path, text, message):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_id_list(tmp_path / "list.txt", SAMPLES)


def test_a_list_that_lost_its_zeros_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("2\n7\n")
    with pytest.raises(InputError, match="line 2: '7' differs from a genotyped sample"):
        read_id_list(tmp_path / "list.txt", SAMPLES)


@pytest.mark.parametrize(
    "text",
    [
        "ID1 ID2 HetHet IBS0 Kinship\n1 2 0.1 0 0.25\n007 3 0.1 0 0.04\n-1 3 0.1 0 0.5\n",
        "FID1\tID1\tFID2\tID2\tKinship\nf\t2\tf\t1\t0.25\nf\t3\tg\t007\t-0.2\n",
        "#FID1\tIID1\tFID2\tIID2\tNSNP\tKINSHIP\n0\t1\t0\t2\t9\t0.0442\n0\t1\t0\t3\t9\t-inf\n",
    ],
)
def test_kinship_tables(tmp_path, text):
    (tmp_path / "kin.txt").write_text(text)
    assert read_related_pairs(tmp_path / "kin.txt", SAMPLES, 0.0442).tolist() == [[1, 2]]


@given(st.integers(0, 2**32 - 1), st.floats(0, 0.6))
def test_as_many_people_as_possible_are_kept(seed, density):
    rng, n = np.random.default_rng(seed), 12
    pairs = np.argwhere(np.triu(rng.random((n, n)) < density, 1))
    candidates = rng.random(n) < 0.9
    kept = most_unrelated(pairs, candidates)
    subsets = np.array(list(itertools.product([False, True], repeat=n))) & candidates
    assert kept.sum() == subsets[~subsets[:, pairs].all(axis=2).any(axis=1)].sum(axis=1).max()
    assert not kept[pairs].all(axis=1).any()
    assert not (kept & ~candidates).any()


def test_relatives_share_a_fold_even_with_one_who_is_not_analysed():
    samples, pairs = pd.Index([f"s{n}" for n in range(200)]), np.arange(120).reshape(-1, 2)
    included = ~np.isin(np.arange(200), [0, 199])
    folds = assign_folds(samples, included, families(pairs, 200), 5, seed=0)
    assert (folds[pairs[:, 0]] == folds[pairs[:, 1]]).all()
    assert folds[0] >= 0
    assert folds[199] == -1
    assert np.ptp(np.bincount(folds[included])) <= 1


def pcs_of(rng, labels):
    centres = pd.DataFrame(
        [[0, 0, 0], [0.05, 0, 0], [0.01, 0.03, 0]], ["EUR", "AFR", "EAS"], ["PC1", "PC2", "PC3"]
    )
    return centres.loc[labels].reset_index(drop=True) + rng.normal(0, 0.002, (len(labels), 3))


def test_ancestry_is_learnt_from_labelled_pcs_on_the_same_axes(tmp_path):
    rng = np.random.default_rng(0)
    known, hidden = np.repeat(["EUR", "AFR", "EAS"], 40), rng.choice(["EUR", "AFR", "EAS"], 200)
    pcs_of(rng, known).assign(pop=known).to_csv(tmp_path / "reference.csv", index=False)
    samples = pd.Index([f"s{n}" for n in range(201)])

    def probabilities(cohort_pcs):
        cohort_pcs.assign(sample=samples[:-1]).to_csv(tmp_path / "own.csv", index=False)
        return ancestry_probabilities(
            samples, None, tmp_path / "reference.csv", "pop", None, [tmp_path / "own.csv"], None
        )

    found = probabilities(pcs_of(rng, hidden))
    assert (found[:-1].idxmax(axis=1) == hidden).all()
    assert found[:-1].max(axis=1).median() > 0.995
    assert found.iloc[-1].isna().all()
    with pytest.raises(InputError, match="cannot be on the same axes"):
        probabilities(pcs_of(rng, hidden) * 100 + 1)
    european = pcs_of(rng, ["EUR"] * 200)
    with pytest.raises(InputError, match="cannot be on the same axes"):
        probabilities(european - european.mean())


def test_pruning_and_frequencies_follow_the_people_analysed(tmp_path):
    is_minority, included = np.arange(5000) < 200, np.arange(5000) < 4900
    genotypes = np.zeros((5000, 6))
    genotypes[:8, 0] = 1  # private to the minority
    genotypes[:2, 1] = 1  # too rare to tell
    genotypes[::100, 2] = 1  # the same everywhere
    genotypes[300, 3], genotypes[:60, 3] = 1, np.nan  # often missing in the minority
    genotypes[4900:, 4] = 2  # carried only by people who are left out
    genotypes[:, 5], genotypes[999, 5] = 2, 1
    probabilities = pd.DataFrame({"AFR": 0.9 * is_minority + 0.05, "EUR": 0.95 - 0.9 * is_minority})
    store = write_store(tmp_path / "store.h5", genotypes)
    write_frequencies(
        store, included, tmp_path / "out.parquet", probabilities, PruningSettings(), 0.01
    )
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert table["pruned"].tolist() == ["frequency", "", "", "missingness", "", ""]
    frequency = np.nanmean(genotypes[included], axis=0) / 2
    assert np.allclose(table["MAF"], np.minimum(frequency, 1 - frequency))
    assert table["ref_is_minor"].tolist() == [False] * 5 + [True]
    with pytest.raises(InputError, match="only 200 of the 4,900 people analysed are afr"):
        write_frequencies(
            store, included, tmp_path / "x", probabilities, PruningSettings(against="afr")
        )


@pytest.mark.parametrize(("contig", "verdict"), [("1", "frequency"), ("chrX", "")])
def test_pruning_counts_a_hemizygous_carrier_once(tmp_path, contig, verdict):
    is_minority, genotypes = np.arange(20_000) < 40, 2.0 * (np.arange(20_000) == 0)[:, None]
    variants = pd.DataFrame({"chrom": [contig], "pos": 1, "ref": "A", "alt": "C"})
    store = write_store(tmp_path / "store.h5", genotypes, variants=variants)
    probabilities = pd.DataFrame({"AFR": 1.0 * is_minority, "EUR": 1.0 - is_minority})
    write_frequencies(store, np.ones(20_000, bool), tmp_path / "out.parquet", probabilities)
    assert pd.read_parquet(tmp_path / "out.parquet")["pruned"].tolist() == [verdict]


@pytest.mark.slow
def test_choosing_people_through_the_workflow(tmp_path):
    """A set that chooses people gives what a store of only those people gives."""
    folder, rng = tmp_path / "cohort", np.random.default_rng(0)
    rvflow("simulate", folder, "--samples", 5000, "--genes", 12, "--genotypes", "store")
    covariates = read_tsv(folder / "covariates.tsv")
    samples = covariates["sample"]
    with Store(folder / "genotypes.h5") as store:
        counts = store.variants()["alt_count"]
        marker = store.read(counts.index[counts.between(20, 60)][:1].to_numpy()).indices
    labels = np.where(rng.random(5000) < 0.1, "AFR", "EUR")
    labels[marker] = "AFR"
    covariates.assign(**pcs_of(rng, labels)).to_csv(
        folder / "covariates.tsv", sep="\t", index=False
    )
    known = np.repeat(["EUR", "AFR", "EAS"], 30)
    pcs_of(rng, known).assign(ancestry=known).to_csv(folder / "labelled.csv", index=False)
    european = samples[labels == "EUR"].tolist()
    trios = np.reshape(european[:30], (10, 3))
    kinship = [f"{child} {parent} 0.25\n" for child, *parents in trios for parent in parents]
    (folder / "kinship.txt").write_text("ID1 ID2 Kinship\n" + "".join(kinship))
    (folder / "keep.txt").write_text("\n".join(samples[:4500]))
    (folder / "remove.txt").write_text("\n".join(european[100:150]))
    chosen = (set(european) & set(samples[:4500])) - set(european[100:150]) - set(trios[:, 0])
    (folder / "others.txt").write_text("\n".join(set(samples) - chosen))

    content = yaml.safe_load((folder / "config.yaml").read_text())
    content["phenotypes"]["derived"] = {"age2": {"square": "age"}}
    analysis = content["phenotype_sets"]["simulated"] | {
        "methods": ["burden_skat"],
        "covariates": ["age", "age2"],
    }
    people = {"keep": "keep.txt", "remove": "remove.txt", "ancestry": "eur"}
    sets = {
        "one": analysis | {"people": people},
        "all": analysis | {"covariates": ["ancestry_AFR"]},
    }
    extra = {"kinship": {"table": "kinship.txt"}, "ancestry": {"reference": "labelled.csv"}}
    config = write_config(folder, **content | extra | {"phenotype_sets": sets})
    assert "10 people, because they are related to someone analysed" in rvflow("check", config).text
    run(config)
    alone = {"output": "alone", "withdrawn": "others.txt", "phenotype_sets": {"one": analysis}}
    run(write_config(folder, "alone.yaml", **content | alone), "associate")

    status = read_tsv(folder / "results/one/per_person/people.tsv")
    assert set(status.loc[status["status"] == "analysed", "sample"]) == chosen
    tests = [read_tsv(folder / output / "one/tests.tsv.gz") for output in ("results", "alone")]
    pd.testing.assert_frame_equal(*tests, rtol=1e-7)
    records = {name: json.loads((folder / f"results/{name}/run.json").read_text()) for name in sets}
    assert [record["pruned_variants"] for record in records.values()] == [{}, {"frequency": 1}]
    assert "Pruned by ancestry" in (folder / "results/all/report.html").read_text()

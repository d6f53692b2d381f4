"""No shared result describes one to four people, by itself or after a subtraction."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from helpers import genes_on_disk, read_tsv
from rvflow.association import disclosure, mask_disclosure, results
from rvflow.association.engine import load_method, method_table
from rvflow.association.outcomes import COUNTS, FOLLOW_UP, PART, TOO_LIKE, Outcome, save_outcomes
from rvflow.formats.columns import (
    MISSENSE,
    PLOF,
    POLYPHEN,
    PROTEIN_POSITION,
    SIFT,
    STORE_ROW,
    VARIANT_KEY,
)
from rvflow.formats.tables.result_tables import write_table
from rvflow.hits.carrier_groups import EVERYONE_ELSE, carrier_groups
from rvflow.hits.conditional import COLUMNS, write_shared_conditional
from rvflow.hits.disclosure import SharedTests, clusters_of, shareable_rows
from rvflow.hits.overlaps import overlapping_hits
from rvflow.phenotypes.cohort import fit_cohort
from rvflow.predict.metrics import enrichment_by_cutoff
from rvflow.stats.design import single_column
from rvflow.store.annotations import load_annotations, save_annotations
from rvflow.store.frames import save_frame
from rvflow.store.scores import GeneScores
from subtraction import isolated_groups

N = 300
seeds = st.integers(0, 2**32 - 1)


def carried_by(*people):
    return np.column_stack([np.bincount(group, minlength=N) for group in people]) * 1.0


def random_counts(rng, n_variants, n_carriers=22):
    """Few carriers, so that variants often overlap, and now and then a homozygote."""
    sizes = rng.choice([1, 1, 2, 4, 5, 5, 6, 9], n_variants)
    counts = carried_by(*(rng.choice(n_carriers, size, replace=False) for size in sizes))
    return counts * rng.choice([1, 2], counts.shape, p=[0.96, 0.04])


def admitted(shared, candidates):
    chosen = disclosure.Disclosure([sparse.csc_array(shared)]).admit(sparse.csc_array(candidates))
    return chosen.tolist()


def test_the_audit_finds_a_known_subtraction():
    counts = carried_by(range(6), range(6, 13), [13, 14])
    assert (13, 14) in isolated_groups(np.column_stack([counts @ [3, 2, 1], counts[:, :2]]))
    assert not isolated_groups(np.column_stack([counts @ [3, 2, 1], counts[:, :1]]))


@pytest.mark.parametrize(
    ("variants", "expected"),
    [
        ([range(9), range(9, 15), [20]], [True, False, False]),
        ([range(9), range(9, 15), [20, 21, 22], [23, 24]], [True, True, False, False]),
        ([range(9), range(9, 15)], [True, True]),
        ([range(9), range(8), range(30, 34), range(34, 38)], [True, False, False, False]),
        ([[0, 0, 1, 2, 3, 4], range(30, 34), range(34, 38)], [True, False, False]),
    ],
    ids=["a singleton", "five unlisted", "none unlisted", "linked", "a homozygote"],
)
def test_only_the_rarest_variant_that_completes_a_subtraction_is_withheld(variants, expected):
    counts = carried_by(*variants)
    assert admitted(counts.sum(axis=1, keepdims=True), counts) == expected


@settings(max_examples=40, derandomize=True)
@given(seeds)
def test_no_combination_of_admitted_columns_isolates_a_few_people(seed):
    rng = np.random.default_rng(seed)
    counts = random_counts(rng, 6)
    masks = counts @ (rng.integers(0, 2, (6, 2)) * rng.uniform(0.5, 1, (6, 1)))
    candidates = np.column_stack([counts, counts @ (rng.random((6, 3)) < 0.3)])
    shared = np.column_stack([masks, candidates[:, admitted(masks, candidates)]])
    assert not isolated_groups(shared, masks)


def study(folder, counts, **annotations):
    """One gene of pLoF variants and one trait, unless `annotations` say otherwise."""
    defaults = {"gene_id": "g", PLOF: 1, MISSENSE: 0, SIFT: 0.1, POLYPHEN: 0.9, PROTEIN_POSITION: 1}
    rows = pd.DataFrame(defaults | annotations, range(counts.shape[1]))
    source, genes = genes_on_disk(folder, counts, rows.assign(chrom="1", ref="A", alt="C"))
    rng = np.random.default_rng(0)
    trait, age = rng.normal(size=N) + counts.sum(axis=1), pd.DataFrame({"age": rng.random(N)})
    trait[3] = np.nan
    genes = genes.assign(gene_name=genes["gene_id"], pos=1)
    return source, genes, fit_cohort({"t": (trait, False)}, age, False)


def shared_rows(source, genes, cohort, found, methods, scores=None):
    hits = genes[genes["gene_id"].isin(found)].assign(trait="t", method="deeprvat")
    tests = SharedTests([load_method(name, source, s) for name, s in methods.items()], scores or {})
    return hits, shareable_rows(source, hits, clusters_of(source, genes, hits), cohort, tests, {})


@settings(max_examples=20, derandomize=True)
@given(seeds)
def test_a_hits_tests_groups_variants_and_positions_isolate_no_one(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    counts = random_counts(rng, 7)
    is_plof, places = rng.random(7) < 0.5, rng.integers(0, 3, 7)
    kinds = {PLOF: 1 * is_plof, MISSENSE: 1 * ~is_plof, PROTEIN_POSITION: places}
    source, genes, cohort = study(tmp_path_factory.mktemp("hit"), counts, **kinds)
    masks = {"plof": PLOF, "missense": MISSENSE, "all": "MAF > 0"}
    chosen = {"masks": masks, "min_eaf": 0, "tests": ["burden"]}
    tests = method_table(load_method("burden_skat", source, chosen), genes, cohort)
    _, rows = shared_rows(source, genes, cohort, ["g"], {"burden_skat": chosen})

    counts[3] = 0
    weighted = counts * stats.beta.pdf(counts.sum(axis=0) / (2 * (N - 1)), 1, 25)
    members = {"plof": is_plof, "pLoF": is_plof, "missense": ~is_plof, "all": np.ones(7, bool)}
    shown = results.without_few_carriers(tests, 5).query("note == ''")
    strongest = weighted @ members[shown["mask"][shown["log_p"].idxmin()]]
    columns = [
        *(weighted @ members[mask] for mask in shown["mask"]),
        *(1.0 * counts[:, members[group]].any(axis=1) for group in rows["groups"]["group"]),
        *(counts[:, variant] for variant in rows["variants"][STORE_ROW]),
        *(counts @ (~is_plof & (places == n)) for n in rows["positions"][PROTEIN_POSITION]),
    ]
    assert not isolated_groups(np.column_stack(columns), strongest[:, None])
    assert shown["log_p"].min() == tests.query("n_carriers >= 5")["log_p"].min()


@pytest.mark.parametrize("tests", [["burden", "skat"], ["skat"]])
def test_of_two_masks_a_person_apart_only_the_stronger_is_shared(tmp_path, tests):
    counts = carried_by(range(10, 18), range(20, 28), [40])
    source, genes, cohort = study(tmp_path, counts, strict=[1, 1, 0])
    chosen = {"masks": {"wide": PLOF, "strict": "strict"}, "min_eaf": 0, "tests": tests}
    outcomes = method_table(load_method("burden_skat", source, chosen), genes, cohort)
    best = outcomes.loc[outcomes["log_p"].idxmin()]
    save_outcomes(tmp_path / "outcomes.parquet", outcomes)
    save_frame(tmp_path / "genes.parquet", "gene table", genes)
    paths = [tmp_path / f"{name}.tsv" for name in ("tests", "inflation", "withheld")]
    files = [tmp_path / "outcomes.parquet"]

    results.write_tests(files, tmp_path / "genes.parquet", *paths, 5)
    assert read_tsv(paths[0])["mask"].tolist() == [best["mask"]] * len(tests)
    assert read_tsv(paths[2])["note"].tolist() == [TOO_LIKE] * len(tests)
    [gene] = results.combine_files(files, 5).itertuples()
    assert gene.log_p == pytest.approx(best["log_p"] + np.log(2 * len(tests)))
    assert TOO_LIKE in gene.note

    results.write_tests(files, tmp_path / "genes.parquet", *paths, 1)
    assert len(read_tsv(paths[0])) == 2 * len(tests) and read_tsv(paths[2]).empty


def test_a_sum_and_a_maximum_do_not_single_out_who_carries_two_variants(tmp_path):
    source, genes, cohort = study(tmp_path, carried_by(range(10, 20), range(19, 29)))
    chosen = {"min_eaf": 0, "tests": ["burden", "burden_max"]}
    outcomes = method_table(load_method("burden_skat", source, chosen), genes, cohort)
    assert outcomes.sort_values("log_p")["note"].tolist() == ["", TOO_LIKE]


@pytest.mark.parametrize(
    ("method", "chosen", "pair"),
    [
        ("staar", {"annotations": [], "masks": {"plof": PLOF}}, ["burden_1_1", "acatv_1_1"]),
        (
            "burden_skat",
            {"min_eaf": 0, "beta": (1, 1), "tests": ["burden", "burden_max", "skat"]},
            ["burden_max", "skat"],
        ),
    ],
)
def test_a_test_that_reduces_to_a_withheld_burden_is_withheld_too(tmp_path, method, chosen, pair):
    counts = carried_by(range(10, 20), range(19, 28), [40])
    source, genes, cohort = study(tmp_path, counts)
    outcomes = method_table(load_method(method, source, chosen), genes, cohort).set_index("test")
    burden, same = outcomes.loc[pair, "log_p"]
    assert same == pytest.approx(burden)
    assert outcomes.loc[pair, "note"].tolist() == [TOO_LIKE, TOO_LIKE]
    assert outcomes.query("role == @COUNTS").nsmallest(1, "log_p")["note"].tolist() == [""]


def marked(*masks):
    """Each mask is a list of tests, as (name, role, log p, carriers). Return those withheld."""

    def tested(name, role, log_p, people):
        outcome = Outcome("t", "g", "m", "", name, N, 1, len(people), log_p, role=role)
        return mask_disclosure.Tested(
            outcome, single_column(np.array(people), np.ones(len(people)))
        )

    carriers = mask_disclosure.GeneCarriers(single_column(np.arange(N), np.ones(N)))
    tests = [[tested(*test) for test in mask] for mask in masks]
    tests = mask_disclosure.with_likes_marked(tests, carriers, np.ones(N, bool))
    return [test.outcome.test for mask in tests for test in mask if test.outcome.note]


def test_a_mask_whose_p_value_is_made_later_from_its_parts_can_be_the_strongest():
    assert marked([("plof", COUNTS, -1, range(9))], [("splice", PART, -8, range(10))]) == ["plof"]


def test_a_further_test_of_a_stronger_mask_gives_way_to_a_whole_mask():
    missense = [("missense", PART, -8, range(9)), ("both", FOLLOW_UP, -9, range(20))]
    assert marked([("plof", COUNTS, -3, range(8, 20))], missense) == ["both"]


@settings(max_examples=25, derandomize=True)
@given(seeds)
def test_exposures_equal_those_of_the_dense_hat_matrix(seed):
    rng = np.random.default_rng(seed)
    counts = random_counts(rng, 6, n_carriers=40)
    weights = np.column_stack([counts @ rng.uniform(0.5, 1, 6), counts[:, :4]])
    people = np.flatnonzero(weights.any(axis=1))
    hat = weights[people] @ np.linalg.pinv(weights[people])
    roots = np.sqrt(hat.diagonal())
    expected = np.sort(np.abs(hat) * roots / roots[:, None])[:, :-5:-1].cumsum(axis=1)
    found = dict(disclosure._Span(sparse.csc_array(weights), 1).exposures())
    assert set(people[(expected > disclosure.LIMITS + 1e-9).any(axis=1)]) <= set(found)
    for person, exposure in found.items():
        assert exposure.at_most == pytest.approx(expected[people.searchsorted(person)])


def test_a_group_that_differs_from_its_mask_by_a_homozygote_joins_everyone_else(tmp_path):
    source, genes, cohort = study(tmp_path, carried_by([10, *range(10, 30)]))
    hits, rows = shared_rows(source, genes, cohort, ["g"], {"burden_skat": {"min_eaf": 0}})
    shared, whole = carrier_groups(source, hits, cohort, {}, rows["groups"])
    assert shared["group"].tolist() == ["pLoF", EVERYONE_ELSE]
    assert shared["mean"].isna().tolist() == [True, False]
    assert shared["n_people"].tolist() == [20, N - 1]
    assert whole["mean"][0] == pytest.approx(cohort.residuals[0, 10:30].mean())


@pytest.mark.parametrize("found", [["a", "b"], ["b"]])
def test_a_gene_does_not_list_what_completes_its_neighbours_subtraction(tmp_path, found):
    counts = carried_by([5], range(10, 20), range(20, 24), range(24, 28))
    source, genes, cohort = study(tmp_path, counts, gene_id=["a", "a", "b", "b"])
    rows = load_annotations(
        source.annotations, genes, [STORE_ROW, "MAF", *VARIANT_KEY, *source.available]
    )
    both = pd.concat([rows, rows[1:2].assign(gene_id="b")]).sort_values(["gene_id", STORE_ROW])
    save_annotations(source.annotations, "1", both)
    methods = {"burden_skat": {"min_eaf": 0}}
    assert shared_rows(source, genes, cohort, found, methods)[1]["variants"].empty
    assert len(shared_rows(source, genes[1:], cohort, ["b"], methods)[1]["variants"]) == 1


@pytest.mark.parametrize(("n_others", "is_shared"), [(2, False), (8, True)])
def test_a_score_without_its_driver_must_rest_on_enough_people(tmp_path, n_others, is_shared):
    counts = carried_by(range(10, 20), *([person] for person in range(20, 20 + n_others)))
    source, genes, cohort = study(tmp_path, counts)
    people, variants = counts.nonzero()
    ones = np.ones(len(people))
    scores = GeneScores("g", counts.shape[1], 0, people, ones, ones.astype(int), variants, ones)
    _, rows = shared_rows(source, genes, cohort, ["g"], {}, {"g": scores})
    assert rows["drivers"]["number"].tolist() == rows["variants"][STORE_ROW].tolist()
    assert len(rows["drivers"]) == is_shared


def test_an_overlap_does_not_say_that_a_singleton_is_the_best_variant():
    variants = pd.DataFrame(
        {"gene_id": [*"aabb"], "pos": [1, 2, 2, 3], "neg_log10_p": [2, 9, 9, 1]}
    )
    variants = variants.assign(trait="t", gene_name="G", chrom="1", ref="A", alt="C")
    assert overlapping_hits(variants.assign(n_carriers=5))["best_is_shared"].all()
    assert not overlapping_hits(variants.assign(n_carriers=[5, 1, 1, 5]))["best_is_shared"].any()


def test_a_p_value_given_a_withheld_or_very_rare_variant_is_not_shared(tmp_path):
    hits = pd.DataFrame({"trait": "t", "gene_id": [*"abc"]})
    variants = hits.assign(chrom="chr1", pos=[1, 2, 3], ref="A", alt="C")
    paths = [tmp_path / name for name in ("given.parquet", "listed.tsv", "all.tsv")]
    given_sites = hits.assign(name=["1:1:A:C", "1:2:A:C", "1:9:A:C"], row=[0, 1, 2])
    save_frame(paths[0], "condition table", given_sites)
    write_table(paths[1], variants[:1])
    write_table(paths[2], variants)
    whole = hits.reindex(columns=COLUMNS, fill_value=0.5).assign(
        note="", log_p_conditional=-1.0, given_few=[False, False, True]
    )
    write_shared_conditional(tmp_path / "shared.tsv", whole, *paths)
    shared = read_tsv(tmp_path / "shared.tsv")
    assert shared["p_conditional"].notna().tolist() == [True, False, False]
    assert shared["neg_log10_p_conditional"].isna().equals(shared["note"].notna())


@settings(max_examples=30, derandomize=True)
@given(seeds, st.integers(20, 3000))
def test_rows_of_the_enrichment_differ_by_no_small_group(seed, n_people):
    observed, predicted = np.random.default_rng(seed).normal(size=(2, n_people))
    sizes = np.append(enrichment_by_cutoff(observed, predicted, 0.01)["n"], 0)
    assert len(sizes) > 1 and not np.isin(np.subtract.outer(sizes, sizes), range(1, 5)).any()


def test_a_trait_without_any_test_is_not_said_to_lack_variants():
    genes = pd.DataFrame({"gene_id": ["a", "b"], "n_variants": 1})
    rows = pd.MultiIndex.from_tuples([("t", "a", "m")])
    combined = pd.DataFrame({"log_p": -1.0, "note": ""}, rows)
    notes = results.gene_results(combined, genes, ["t", "u"], ["m"], 0.05)["note"].tolist()
    assert notes[:2] == ["", "no qualifying variant"]
    assert notes[2:] == ["the trait was not analysed: see the warnings"] * 2


def test_the_shared_parts_of_staar_do_not_complete_its_combination(tmp_path):
    source, genes, cohort = study(tmp_path, carried_by(range(10, 25), range(24, 38), [40]))
    method = load_method("staar", source, {"annotations": [], "masks": {"plof": PLOF}})
    outcomes = method_table(method, genes, cohort).set_index("test")
    assert outcomes.loc["burden_1_1", "note"] == TOO_LIKE
    assert outcomes.loc["skat_1_1", "log_p"] != pytest.approx(outcomes.loc["burden_1_1", "log_p"])
    assert outcomes.index[outcomes["note"] == ""].tolist() == ["staar_o", "burden_1_25"]

"""Every method on awkward genes, and what must not change its results."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dense
from cohorts import annotations_for, cohort, nulls_of
from helpers import genes_on_disk, null_of, outcomes_of
from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.results import combine_tests, gene_results
from rvflow.formats.columns import (
    DEEPRIPE,
    DEEPRIPE_PLUS,
    MISSENSE,
    PLOF,
    POLYPHEN,
    SIFT,
    SPLICEAI,
)
from rvflow.formats.formulas import names_in
from rvflow.runtime.errors import InputError
from rvflow.units.masks import evaluate

seeds = st.integers(0, 2**32 - 1)
ALL_TESTS = ["burden", "burden_max", "skat", "skato", "acatv", "acato"]
METHODS = {
    "burden_skat": {"tests": ALL_TESTS, "min_eaf": 0, "collapse_mac": 3},
    "staar": {"annotations": [SIFT, SPLICEAI]},
    "monti": {"threshold": 0.5, "null_draws": 20_000},
}
KEY = ["trait", "gene_id", "mask", "test"]


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=3)
@given(seeds, st.floats(-9, 9))
def test_results_ignore_units_order_other_traits_and_jobs(
    tmp_path_factory, method, seed, log_scale
):
    genotypes, annotations, covariates, traits = cohort(seed)
    source, genes = genes_on_disk(tmp_path_factory.mktemp("a"), genotypes, annotations)
    before = outcomes_of(method, source, genes, nulls_of(covariates, traits), **METHODS[method])
    order = np.random.default_rng(seed).permutation(len(traits))
    traits[["normal", "skewed"]] = (traits[["normal", "skewed"]] + 10) * 10**log_scale
    source, genes = genes_on_disk(tmp_path_factory.mktemp("b"), genotypes[order], annotations)
    loaded, after = load_method(method, source, METHODS[method]), []
    for trait, null in nulls_of(covariates[order], traits.iloc[order]).items():
        jobs = [
            as_table(run_method(loaded, block, {trait: null})) for block in (genes[2:], genes[:2])
        ]
        after.append(loaded.finish(pd.concat(jobs, ignore_index=True)))
    before, after = (t.set_index(KEY).sort_index() for t in (before, pd.concat(after)))
    assert before.index.equals(after.index)
    assert before["log_p"].count() > 25
    assert np.allclose(before["log_p"], after["log_p"], rtol=1e-4, atol=1e-6, equal_nan=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_degenerate_genes_get_a_result_or_a_reason(tmp_path, method):
    _, _, covariates, traits = cohort(0)
    people = np.arange(len(traits))
    traits[:5], (covariate := people % 40 == 0)[:5] = np.nan, False
    carried = traits["normal"].rank(ascending=False).le(12).to_numpy()
    columns = {
        "one singleton": [people == traits["normal"].idxmax()],
        "one variant": [carried],
        "identical variants": [carried] * 3,
        "no carrier has the trait": [people == 0, people < 5],
        "a covariate": [covariate],
        "only missing calls and one stranger": [np.where(carried, np.nan, people == 1)],
    }
    genes = [name for name, of_gene in columns.items() for _ in of_gene]
    both = {MISSENSE: 1, SIFT: 0.0, POLYPHEN: 1.0, SPLICEAI: 0.5, PLOF: 0, "pos": 1}
    annotations = annotations_for(np.random.default_rng(0), genes)
    annotations = annotations.assign(**both, **dict.fromkeys(DEEPRIPE, 0.3))
    genotypes = np.column_stack([column for group in columns.values() for column in group]) * 1.0
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    nulls = nulls_of(np.column_stack([covariates, covariate]), traits)
    outcomes = outcomes_of(method, source, genes, nulls, **METHODS[method])
    assert (outcomes["log_p"].isna() == (outcomes["note"] != "")).all()
    genes.loc[len(genes)] = "no variant", 0, "1"
    results = gene_results(combine_tests(outcomes), genes, list(traits), [method], 0.05)
    for gene, rows in results.groupby("gene_id"):
        reason = {"a covariate": "covariates explain", "no variant": "no variant"}.get(gene)
        if reason := reason or ("no carrier" if "carrier" in gene or "stranger" in gene else None):
            assert rows["log_p"].isna().all() and rows["note"].str.contains(reason).all(), gene
        else:
            assert np.isfinite(rows["log_p"]).all() and len(rows) == 3, gene
    kernels = outcomes[(outcomes["mask"] == "missense") & outcomes["test"].str.match("skat|kernel")]
    by_gene = kernels.pivot(index=["trait", "test"], columns="gene_id", values="log_p")
    assert np.allclose(by_gene["identical variants"], by_gene["one variant"], rtol=1e-6)


def test_masks_weights_and_cut_offs_from_the_config(tmp_path):
    genotypes, annotations, covariates, traits = cohort(1, n_genes=1, m=30)
    annotations.loc[::4, SPLICEAI] = np.nan
    source, genes = genes_on_disk(tmp_path, genotypes, annotations, max_maf=1e-9)
    settings = {
        "masks": {"m": f"{PLOF} or {MISSENSE} and {SIFT} < 0.1"},
        "weights": {"m": f"sqrt({SPLICEAI})"},
        "max_mafs": [0.005, 0.02],
        "beta": [0.5, 0.5],
        "tests": ["burden", "burden_max"],
    }
    nulls = nulls_of(covariates, traits[["normal"]])
    found = outcomes_of("burden_skat", source, genes, nulls, min_eaf=0, **settings).set_index(
        ["mask", "test"]
    )
    has = traits["normal"].notna().to_numpy()
    x, y = np.column_stack([has, covariates])[has], traits["normal"][has].to_numpy()
    in_mask = annotations[PLOF].eq(1) | annotations[MISSENSE].eq(1) & annotations[SIFT].lt(0.1)
    for cut in settings["max_mafs"]:
        chosen = in_mask & (np.nanmean(genotypes, axis=0) / 2 < cut)
        g, roots = genotypes[has][:, chosen], np.sqrt(annotations[SPLICEAI][chosen])
        f = np.nanmean(g, axis=0) / 2
        weights = roots.fillna(roots.mean()).to_numpy() * stats.beta.pdf(f, 0.5, 0.5)
        sums, largest = (
            np.where(np.isnan(g), 2 * f, g) @ weights,
            (np.nan_to_num(g) * weights).max(axis=1),
        )
        u, v = dense.u_and_v(x, y, False, np.column_stack([sums, largest]))
        assert found.loc[f"m_maf{cut}", "beta"].tolist() == pytest.approx(
            u / v.diagonal(), rel=1e-8
        )


def test_staar_ranks_annotations_across_the_genome(tmp_path):
    genotypes, annotations, covariates, traits = cohort(2)
    annotations.loc[::5, SIFT] = np.nan
    annotations[DEEPRIPE_PLUS] = annotations[DEEPRIPE]
    keys = {
        SIFT: annotations[SIFT],
        SPLICEAI: -annotations[SPLICEAI],
        DEEPRIPE_PLUS[0]: -annotations[DEEPRIPE_PLUS[0]].abs(),
    }
    for number, key in enumerate(keys.values()):
        annotations[f"phred{number}"] = -10 * np.log10(key.rank() / (key.count() + 1))
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    ranked, given = (
        outcomes_of("staar", source, genes, nulls_of(covariates, traits), annotations=names)
        for names in (list(keys), ["phred0", "phred1", "phred2"])
    )
    assert ranked["mask"].nunique() == 5
    assert np.allclose(ranked["log_p"], given["log_p"], rtol=1e-6, equal_nan=True)


def test_a_default_mask_without_its_annotations_is_named_and_a_chosen_one_is_an_error(tmp_path):
    genotypes, annotations, covariates, traits = cohort(3)
    source, genes = genes_on_disk(tmp_path, genotypes, annotations.drop(columns=SPLICEAI))
    assert load_method("monti", source, {}).notes == [
        f"monti leaves out its mask splice, as no annotation is named {SPLICEAI}."
    ]
    with pytest.raises(InputError, match=f"No annotation is named '{SPLICEAI}'"):
        outcomes_of("monti", source, genes, nulls_of(covariates, traits), masks=["splice"])


def test_a_mask_that_lacks_sift_says_where_it_comes_from(tmp_path):
    genotypes, annotations, _, _ = cohort(3)
    source, _ = genes_on_disk(tmp_path, genotypes, annotations.drop(columns=SIFT))
    [note] = load_method("monti", source, {}).notes
    assert f"missense, as no annotation is named {SIFT}." in note and "`annotations.vep`" in note


def test_the_slrt_follows_up_promising_masks_and_combines_them(tmp_path):
    genotypes, annotations, covariates, traits = cohort(4, n_genes=12, effect=0.1)
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    found = outcomes_of("monti", source, genes, nulls_of(covariates, traits), null_draws=20_000)
    assert not found.query("trait != 'normal'")["test"].str.contains("rlrt").any()
    found = found.query("trait == 'normal' and mask != 'plof' and log_p.notna()")
    p = np.exp(found.pivot(index=["mask", "gene_id"], columns="test", values="log_p"))
    promising = p[["collapse_score", "kernel_score"]].min(axis=1) <= 0.1
    assert 3 < promising.sum() < len(p) - 3
    assert (p["kernel_rlrt"].notna() == promising).all()
    for form in ("collapse", "kernel"):
        alone, joint = p[f"{form}_rlrt"].fillna(p[f"{form}_score"]), p[f"{form}_plof_rlrt"]
        turned = [stats.cauchy.isf(part.replace(1, 0.5)) for part in (alone, joint)]
        expected = alone.mask(joint.notna() & (alone * joint < 1), stats.cauchy.sf(sum(turned) / 2))
        expected = p["kernel_no_plof_rlrt"].fillna(expected) if form == "kernel" else expected
        assert np.allclose(p[form].dropna(), expected[p[form].notna()], rtol=1e-9)


@pytest.mark.parametrize("own_null_below", [0, 1])
def test_rlrt_p_values_of_a_small_run_follow_simulated_traits(tmp_path, own_null_below):
    genotypes, annotations, covariates, _ = cohort(5, n=300, n_genes=2, m=8)
    annotations = annotations.assign(**{SPLICEAI: 1.0, PLOF: 0})
    source, genes = genes_on_disk(tmp_path, np.nan_to_num(genotypes), annotations)
    x, designs = (
        np.column_stack([np.ones(300), covariates]),
        np.split(np.nan_to_num(genotypes), 2, 1),
    )
    null_traits = np.random.default_rng(0).normal(size=(300, 30_000))
    statistics = np.array([dense.rlrt(x, z, null_traits) for z in designs])
    chosen = statistics.min(axis=0).argmax()  # the trait that is most extreme for both genes
    nulls = {"t": null_of(covariates, null_traits[:, chosen], False)}
    settings = {"masks": ["splice"], "threshold": 1, "own_null_below": own_null_below}
    found = outcomes_of("monti", source, genes, nulls, **settings).query("test == 'kernel_rlrt'")
    assert found["statistic"].tolist() == pytest.approx(statistics[:, chosen], abs=1e-3)
    simulated = (statistics >= statistics[:, [chosen]]).mean(axis=1)
    assert np.exp(found["log_p"]).tolist() == pytest.approx(simulated, rel=0.3)


@given(st.lists(st.floats(1e-9, 1) | st.just(np.nan) | st.just(0.01), min_size=2))
def test_fdr_is_benjamini_and_hochbergs(p):
    genes = pd.DataFrame({"gene_id": map(str, range(len(p))), "n_variants": 1})
    rows = pd.MultiIndex.from_product([["t"], genes["gene_id"], ["m"]])
    combined = pd.DataFrame({"log_p": np.log(p), "note": ""}, rows)
    results = gene_results(combined, genes, ["t"], ["m"], 0.0501, "fdr").dropna(subset="log_p")
    expected = stats.false_discovery_control(np.exp(results["log_p"]))
    assert np.allclose(np.exp(results["log_p_adjusted"]), expected)
    assert (results["significant"] == (results["log_p"] < results["log_threshold"])).all()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a", [0, 0.1, np.nan]),
        ("a >= 0.1", [0, 1, 0]),
        ("a > 0.1 or a != 0.1", [1, 0, 0]),
        ("not a > 0", [1, 0, 1]),
        ("'b++' > 1 or a and 'b++' < 0", [1, 1, 0]),
        ("-1 < -a <= 0", [1, 1, 0]),
        ("max(a, abs('b++') / 4)", [0.5, 0.25, 0]),
        ("1 / a", [np.nan, 10, np.nan]),
    ],
)
def test_formulas(formula, expected):
    columns = {"MAF": np.zeros(3), "a": np.float32([0, 0.1, np.nan]), "b++": np.array([2, -1, 0])}
    assert np.allclose(evaluate(formula, columns), expected, equal_nan=True)
    assert set(names_in(formula)) <= {"a", "b++"}


@pytest.mark.parametrize(
    "text", ["a.b", "open('x')", "a = 1", "a[0]", "max(a)", "a & b", "", "True"]
)
def test_other_python_is_no_formula(text):
    with pytest.raises(ValueError, match="is no formula"):
        names_in(text)


def test_the_rbp_kernel_ignores_which_allele_is_ref(tmp_path):
    genotypes, annotations, covariates, traits = cohort(9, n_genes=1)
    annotations[DEEPRIPE] += 0.3
    found = []
    for name in ("given", "swapped"):
        source, genes = genes_on_disk(tmp_path / name, genotypes, annotations)
        nulls = nulls_of(covariates, traits[["normal"]])
        found.append(outcomes_of("monti", source, genes, nulls, masks=["rbp"], rlrt=False)["log_p"])
        genotypes[:, ::2], annotations.loc[::2, DEEPRIPE] = (
            2 - genotypes[:, ::2],
            -annotations[DEEPRIPE][::2],
        )
    assert np.allclose(*found, rtol=1e-9)

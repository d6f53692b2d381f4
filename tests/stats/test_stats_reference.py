"""The engine against exact answers and those of established packages."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from helpers import design_of, genes_on_disk, null_of, outcomes_of, read_tsv
from rvflow.association.engine import Carriers, load_method
from rvflow.association.methods.burden_skat import skat_design
from rvflow.association.methods.monti import kernel_design
from rvflow.formats.columns import (
    DEEPRIPE,
    MISSENSE,
    PLOF,
    POLYPHEN,
    PROTEIN_POSITION,
    SIFT,
    SPLICEAI,
)
from rvflow.stats import skato
from rvflow.stats.association import column_test, kernel_test, skato_test
from rvflow.stats.design import weighted_sum
from rvflow.stats.rlrt import NullMixture, null_draws, rlrt
from rvflow.stats.score import score
from rvflow.stats.tails import log_chi2_tail, log_mixture_tail
from rvflow.units.masks import beta_weights

EVERY_VARIANT = {"all": "1"}
pytestmark = pytest.mark.reference


def close(expected, rel):
    return pytest.approx(expected, rel=rel, abs=0)


class Problem:
    def __init__(self, folder):
        self.folder = folder
        self.samples = read_tsv(folder / "inputs/samples.tsv", index_col="sample")
        self.variants = read_tsv(folder / "inputs/variants.tsv", index_col="variant")
        calls = read_tsv(folder / "inputs/genotypes.tsv")
        self.genotypes = np.zeros((len(self.samples), len(self.variants)))
        people = self.samples.index.get_indexer(calls["sample"])
        self.genotypes[people, self.variants.index.get_indexer(calls["variant"])] = calls["count"]
        covariates = self.samples[["age", "sex", "pc1", "pc2"]].to_numpy(float)
        self.nulls = {
            trait: null_of(
                covariates, self.samples[trait].to_numpy(float), self.samples[trait].nunique() == 2
            )
            for trait in self.expected("null_models")["trait"]
        }

    @cache  # noqa: B019 - there is one problem
    def expected(self, name):
        return read_tsv(self.folder / f"expected/{name}.tsv")

    def designs(self, row):
        null = self.nulls[row.trait]
        genotypes = design_of(self.genotypes[:, self.variants["gene"] == row.gene])
        carriers = Carriers(genotypes, null)
        burden = weighted_sum(
            genotypes, beta_weights(carriers.frequency, (1, 25)), 2 * carriers.frequency
        )
        return (
            null,
            carriers,
            burden,
            skat_design(carriers, np.ones(genotypes.n_columns), (1, 25), 0),
        )

    def write(self, folder):
        names = {"gene": "gene_id", "aa_pos": PROTEIN_POSITION, "sift": SIFT, "polyphen": POLYPHEN}
        names |= {"spliceai_max": SPLICEAI} | {
            f"rbp{n}": track for n, track in enumerate(DEEPRIPE, 1)
        }
        rows = self.variants.rename(columns=names)
        kinds = rows.pop("consequence")
        rows = rows.assign(**{PLOF: 1 * (kinds == "plof"), MISSENSE: 1 * (kinds == "missense")})
        self.source, self.genes = genes_on_disk(folder, self.genotypes, rows)
        # The tables hold large-sample p-values.
        self.plain = {t: replace(null, corrected=not null.binary) for t, null in self.nulls.items()}
        return self

    def outcomes(self, method, **settings):
        found = outcomes_of(method, self.source, self.genes, self.plain, **settings)
        return found.assign(p=np.exp(found["log_p"])).set_index(["gene_id", "trait"]).sort_index()

    def monti_designs(self):
        """By gene, trait and the tables' name of the test."""
        by_root = load_method("monti", self.source, {"collapse_by_root": True})
        by_score, designs = load_method("monti", self.source, {}), {}
        for gene in self.source.read(self.genes, by_root.columns, by_root.wants):
            for first, (trait, null) in product(by_root.masks(gene), self.plain.items()):
                kernel = {"missense": "_local", "splice": "_linear"}.get(first.name, "")
                second = "rbp_no_plof" if first.name == "rbp" else f"{first.name}_plof"
                for name, mask in (first.name, first), (second, getattr(first, "follow_up", None)):
                    if mask:
                        carriers = Carriers(mask.genotypes, null)
                        builds = {"_collapse": by_root.collapsed, "_collapse_w": by_score.collapsed}
                        for form, build in (
                            builds | ({} if name == "plof" else {kernel: kernel_design})
                        ).items():
                            designs[gene.gene_id, trait, name + form] = (
                                carriers,
                                build(mask, carriers),
                            )
        return designs


@pytest.fixture(scope="module")
def problem(reference, tmp_path_factory):
    return Problem(reference("stats")).write(tmp_path_factory.mktemp("problem"))


@pytest.fixture(scope="module")
def monti_designs(problem):
    return problem.monti_designs()


def rbp_tolerance(problem, row, otherwise):
    """The tables' authors added a jitter to a singular similarity matrix. Ours has none."""
    jittered = problem.expected("kernel_score").query("jitter == 1")["gene"]
    return 1e-4 if row.test.startswith("rbp") and row.gene in set(jittered) else otherwise


def test_null_models(problem):
    for row in problem.expected("null_models").itertuples():
        null, people = problem.nulls[row.trait], problem.samples.dropna(subset=row.trait)
        linear = row.intercept + sum(
            getattr(row, c) * people[c] for c in ["age", "sex", "pc1", "pc2"]
        )
        fitted = 1 / (1 + np.exp(-linear)) if null.binary else linear
        assert (null.n, null.dispersion) == (row.n, close(row.dispersion, 1e-8))
        assert np.allclose(
            null.residuals[null.analysed], people[row.trait] - fitted, rtol=0, atol=1e-8
        )


def test_tail_probabilities(problem):
    spectra = read_tsv(problem.folder / "inputs/tail_spectra.tsv")
    for row in problem.expected("tail_probabilities").itertuples():
        spectrum = spectra[spectra["spectrum"] == row.spectrum]
        eigenvalues = np.repeat(spectrum["eigenvalue"].to_numpy(float), spectrum["multiplicity"])
        assert np.exp(log_mixture_tail(row.q, eigenvalues)) == close(row.p_true, 1e-8), row


def test_burden_and_skat_statistics(problem):
    for row in problem.expected("burden_skat_exact").itertuples():
        null, counts, burden, skat = problem.designs(row)
        assert np.count_nonzero(counts.allele_count) == row.n_variants
        if row.n_variants == 0:
            continue
        assert counts.allele_count.sum() == row.mac
        summed, kernel = score(null, burden), score(null, skat)
        eigenvalues, statistic = np.linalg.eigvalsh(kernel.v), kernel.u @ kernel.u
        assert summed.u[0] == close(row.burden_u, 1e-8), row
        assert summed.v[0, 0] == close(row.burden_var, 1e-8), row
        assert np.exp(log_chi2_tail(summed.u[0] ** 2 / summed.v[0, 0])) == close(row.burden_p, 1e-8)
        assert statistic == close(row.skat_stat, 1e-8), row
        assert eigenvalues.sum() == close(row.skat_lambda_sum, 1e-8), row
        assert eigenvalues.max() == close(row.skat_lambda_max, 1e-8), row
        assert np.exp(log_mixture_tail(statistic, eigenvalues)) == close(row.skat_p, 1e-6), row


def test_burden_and_skat_from_a_store(problem):
    outcomes = problem.outcomes("burden_skat", masks=EVERY_VARIANT, collapse_mac=0, min_eaf=0)
    outcomes = outcomes.set_index("test", append=True).sort_index()
    for row in problem.expected("burden_skat_exact").itertuples():
        of_gene = outcomes.loc[row.gene, row.trait]
        if row.n_variants == 0:
            assert of_gene["note"].tolist() == ["no carrier has the trait"]
            continue
        assert np.exp(of_gene.loc["burden", "log_p"]) == close(row.burden_p, 1e-8)
        assert np.exp(of_gene.loc["skat", "log_p"]) == close(row.skat_p, 1e-6)
        if not problem.nulls[row.trait].binary:
            assert of_gene.loc["burden", "beta"] == close(row.ols_beta, 1e-8)
            assert of_gene.loc["burden", "se"] == close(row.ols_se, 1e-8)


def test_saddlepoint_burden_agrees_with_spatest(problem):
    for row in problem.expected("skat_binary").dropna().itertuples():
        null, _, burden, _ = problem.designs(row)
        # SPAtest stops its root search at a tolerance of 1e-4.
        assert np.exp(column_test(null, burden).log_p) == close(row.spa_burden_p, 1e-3), row


def test_r_skat_agrees_where_it_is_sound(problem):
    for row in problem.expected("skat").dropna(subset="burden_q").itertuples():
        null, carriers, burden, skat = problem.designs(row)
        if carriers.n_variants:
            null = problem.plain[row.trait]
            assert np.exp(column_test(null, burden).log_p) == close(row.burden_p, 1e-5), row
            if row.skat_p > 1e-3 and row.skat_converged:
                assert np.exp(kernel_test(null, skat).log_p) == close(row.skat_p, 2e-3), row


def test_skato(problem):
    for row in problem.expected("burden_skat_exact").dropna(subset="skato_min_p").itertuples():
        null, design = problem.plain[row.trait], problem.designs(row)[3]
        u, v, *_ = score(null, design)
        least = skato.least_log_p(u, {rho: skato.spectrum(v, rho) for rho in skato.RHOS})
        assert np.exp(least) == close(row.skato_min_p, 1e-6), row
        log_p = skato_test(null, design).log_p
        assert least <= log_p <= least + np.log(7), row
        if (simulated := row.skato_p_simulated) > 0:
            error = np.sqrt(simulated * (1 - simulated) / 100_000)
            assert np.exp(log_p) == pytest.approx(simulated, abs=4 * error + 1e-5), row


def test_staar_and_each_of_its_parts(problem):
    annotations = [name for name in problem.variants if name.startswith("phred")]
    found = problem.outcomes("staar", masks=EVERY_VARIANT, annotations=annotations, every_part=True)
    table = problem.expected("staar").dropna()
    for row in table.to_dict("records"):
        by_test = found.loc[row["gene"], row["trait"]].set_index("test")["p"]
        assert by_test["staar_o"] == close(row["staar_o_exact"], 1e-6), row
        assert by_test["acat_o"] == close(row["acat_o_exact"], 1e-6), row
        assert set(by_test.index) == set(list(table)[3:-2])
        for name, p in by_test.items():
            # STAAR's own p-values are approximate, and 1 - 1e-15 is as near to 1 as it can get.
            assert p == close(row[name], 0.2) or max(p, row[name]) < 1e-14, (name, row)


def test_acat_o_of_burden_skat(problem):
    settings = {"masks": EVERY_VARIANT, "collapse_mac": 0, "min_eaf": 0, "tests": ["acato"]}
    found = problem.outcomes("burden_skat", **settings)["p"]
    # STAAR takes a missing call for a reference call, where burden_skat takes the mean.
    with_gaps = set(problem.variants["gene"][np.isnan(problem.genotypes).any(axis=0)])
    for row in problem.expected("staar").dropna().itertuples():
        if row.gene not in with_gaps:
            assert found[row.gene, row.trait] == close(row.acat_o_exact, 1e-6), row


def test_the_score_tests_of_monti_et_al(problem, monti_designs):
    for row in problem.expected("kernel_score").itertuples():
        carriers, design = monti_designs[row.gene, row.trait, row.test]
        u = score(carriers.null, design).u
        assert carriers.n_variants == row.n_variants, row
        assert u @ u == close(row.stat, rbp_tolerance(problem, row, 1e-8)), row
        p = np.exp(kernel_test(carriers.null, design).log_p)
        assert p == close(row.p_exact, rbp_tolerance(problem, row, 1e-6)), row


def test_the_score_only_form_runs_exactly_the_listed_tests(problem):
    found = problem.outcomes("monti", rlrt=False, threshold=1, collapse_by_root=True).reset_index()
    found = found[found["test"].str.endswith("_score") | (found["mask"] == "plof")].dropna(
        subset="p"
    )
    kernels = found["mask"].map({"missense": "_local", "splice": "_linear"}).fillna("")
    names = found["mask"] + found["test"].str.extract("((?:_no)?_plof)", expand=False).fillna("")
    names += kernels.where(found["test"].str.startswith("kernel"), "_collapse")
    ours = found.assign(gene=found["gene_id"], test=names).set_index(["gene", "trait", "test"])["p"]
    listed = problem.expected("kernel_score").query("test != 'missense_collapse_w'")
    listed = listed.set_index(["gene", "trait", "test"])["p_exact"]
    assert set(ours.index) == set(listed.index)
    assert np.allclose(ours[listed.index], listed, rtol=1e-4, atol=0)


def test_the_rlrt_statistic(problem, monti_designs):
    for row in problem.expected("rlrt").itertuples():
        carriers, design = monti_designs[row.gene, row.trait, row.test]
        relative = rbp_tolerance(problem, row, 0)
        expected = pytest.approx(row.rlrt_exact, abs=1e-6, rel=relative)
        assert rlrt(carriers.null, design).statistic == expected, row


def test_the_rlrt_null_draws(problem, monti_designs):
    table = problem.expected("rlrt_null_quantiles").query("source == 'global_max'")
    for row in table.itertuples():
        carriers, design = monti_designs[row.gene, "q1", row.test]
        _, dof, spectrum, _ = rlrt(carriers.null, design)
        draws = null_draws(spectrum, dof, 200_000, np.random.default_rng(0))
        assert np.mean(draws == 0) == pytest.approx(row.share_zero, abs=0.006), row
        quantiles = np.quantile(draws, [0.75, 0.9, 0.95, 0.99, 0.999])
        assert quantiles[:4] == pytest.approx([row.q75, row.q90, row.q95, row.q99], abs=0.15), row
        assert quantiles[4] == pytest.approx(row.q999, abs=0.6), row


def test_the_null_mixture_fit(problem):
    fit = NullMixture.fit(
        read_tsv(problem.folder / "inputs/rlrt_null_draws.tsv")["rlrt"].to_numpy()
    )
    for row in problem.expected("rlrt_mixture_fit").itertuples():
        assert fit == close((row.share_nonzero, row.scale, row.dof), 1e-6)
        p = np.exp(fit.log_p(np.array([5.0, 30, 100])))
        assert p == close([row.p_at_5, row.p_at_30, row.p_at_100], 1e-4)

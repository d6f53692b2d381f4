"""The engine against exact answers and those of established packages."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from helpers import design_of, gene_source, null_of, read_tsv, write_store
from rvflow.columns import MISSENSE, PLOF, STORE_ROW
from rvflow.methods.burden_skat import burden_design, burden_skat_outcomes, frequencies, skat_design
from rvflow.settings import BurdenSkatSettings
from rvflow.stats.association import column_test
from rvflow.stats.design import tally
from rvflow.stats.score import score
from rvflow.stats.tails import log_chi2_tail, log_mixture_tail
from rvflow.store.annotations import save_annotations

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

    def expected(self, name):
        return read_tsv(self.folder / f"expected/{name}.tsv")

    def designs(self, row):
        null = self.nulls[row.trait]
        genotypes = design_of(self.genotypes[:, self.variants["gene"] == row.gene])
        counts = tally(genotypes, null.analysed)
        burden = burden_design(genotypes, frequencies(counts, null.n))
        return null, counts, burden, skat_design(genotypes, counts, null, collapse_mac=0)


@pytest.fixture(scope="module")
def problem(reference):
    return Problem(reference("stats"))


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
        own = spectra[spectra["spectrum"] == row.spectrum]
        eigenvalues = np.repeat(own["eigenvalue"].to_numpy(float), own["multiplicity"])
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


def test_burden_and_skat_from_a_store(problem, tmp_path):
    store = write_store(tmp_path / "store.h5", problem.genotypes)
    rows = pd.DataFrame(
        {"gene_id": problem.variants["gene"].to_numpy(), "MAF": 0.001, PLOF: 0, MISSENSE: 1}
    )
    save_annotations(tmp_path, "1", rows.assign(**{STORE_ROW: rows.index}))
    genes = rows.groupby("gene_id").size().reset_index(name="n_variants").assign(chrom="1")
    nulls = {t: replace(null, corrected=not null.binary) for t, null in problem.nulls.items()}
    source = gene_source(store, tmp_path, tmp_path, max_maf=0.5)
    settings = BurdenSkatSettings(collapse_mac=0, min_eaf=0)
    outcomes = pd.DataFrame(burden_skat_outcomes(source, genes, nulls, settings))
    outcomes = outcomes.set_index(["gene_id", "trait", "test"]).sort_index()
    for row in problem.expected("burden_skat_exact").itertuples():
        own = outcomes.loc[row.gene, row.trait]
        if row.n_variants == 0:
            assert own["note"].tolist() == ["no carrier has the trait"]
            continue
        assert np.exp(own.loc["burden", "log_p"]) == close(row.burden_p, 1e-8)
        assert np.exp(own.loc["skat", "log_p"]) == close(row.skat_p, 1e-6)
        if not nulls[row.trait].binary:
            assert own.loc["burden", "beta"] == close(row.ols_beta, 1e-8)
            assert own.loc["burden", "se"] == close(row.ols_se, 1e-8)


def test_saddlepoint_burden_agrees_with_spatest(problem):
    for row in problem.expected("skat_binary").dropna().itertuples():
        null, _, burden, _ = problem.designs(row)
        # SPAtest stops its root search at a tolerance of 1e-4.
        assert np.exp(column_test(null, burden).log_p) == close(row.spa_burden_p, 1e-3), row

"""What the report withholds, when it warns, and how it stays small."""

import base64
import json
import re
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from statsmodels.stats.proportion import proportion_confint

from helpers import null_of, write_store
from made_up_results import write_results
from rvflow import api
from rvflow.formats.tables.result_tables import write_table
from rvflow.hits.carrier_groups import EVERYONE_ELSE, TOO_LIKE, group_rows
from rvflow.report import hits, page
from rvflow.report.elements import Run
from rvflow.report.gene_tests import Series, load_gene_tests
from rvflow.store.frames import load_frame

N = 400


def groups_of(counts, groups, trait, shown, binary=False):
    null = null_of(np.empty((N, 0)), trait, binary)
    rows = group_rows(sparse.csc_array(counts), np.array(groups), trait, null, shown)
    return {row["group"]: SimpleNamespace(**row) for row in rows}


def carried_by(*people):
    return np.column_stack([np.bincount(carriers, minlength=N) for carriers in people]) * 1.0


def test_a_withheld_group_has_its_reason_and_joins_everyone_else():
    trait = np.random.default_rng(0).normal(size=N)
    counts = carried_by(range(6), [6], [7, 8], range(10, 20))
    rows = groups_of(counts, ["pLoF", "pLoF", "missense", "other"], trait, ["pLoF"])
    assert (rows["pLoF"].n_people, rows["pLoF"].n_variants) == (7, 2)
    assert rows["pLoF"].mean == pytest.approx(trait[:7].mean() - trait.mean())
    assert vars(rows["missense"]) == {"group": "missense", "note": "under 5 people"}
    assert rows["other"].note == TOO_LIKE and not hasattr(rows["other"], "mean")
    assert rows[EVERYONE_ELSE].n_people == N - 7


def test_a_fraction_of_cases_needs_five_cases_and_five_controls():
    trait = (
        np.isin(np.arange(N), [*range(7), *range(20, 24), *range(40, 49), *range(100, 150)]) * 1.0
    )
    counts = carried_by(range(20), range(20, 40), range(40, 50))
    rows = groups_of(counts, ["pLoF", "missense", "other"], trait, ["pLoF"], binary=True)
    plof = rows["pLoF"]
    assert (plof.mean, plof.expected) == pytest.approx((7 / 20, trait.mean()))
    assert (plof.low, plof.high) == pytest.approx(proportion_confint(7, 20, method="wilson"))
    assert rows["missense"].note == rows["other"].note == "under 5 cases or controls"
    assert not hasattr(rows["missense"], "mean") and not hasattr(rows["other"], "mean")
    assert rows[EVERYONE_ELSE].n_people == N - 20


@pytest.mark.parametrize("n_genes", [60, 19_000])
def test_neither_chance_nor_discoveries_count_as_inflation(n_genes):
    rng, is_hit = np.random.default_rng(0), np.arange(n_genes) < n_genes / 4
    draws = (np.log(rng.random(n_genes)) - 20 * is_hit for _ in range(100))
    assert sum(Series("", log_p, is_hit).is_inflated for log_p in draws) <= 1


def report_of(folder, *sizes, **options):
    files = write_results(folder, *sizes, **options)
    page.write_report("biobank", files, folder / "report.html", folder / "figures")
    return (folder / "report.html").read_text()


def test_a_page_without_hits_warns_of_inflation_and_shows_any_method(tmp_path):
    text = report_of(
        tmp_path,
        3000,
        ["fine", "bad"],
        ["regenie_burden_skat"],
        0,
        inflation={"bad": 1.25},
        whole_genome={"plink": "array"},
    )
    assert "<h1>No association" in text and "Mbatchou et al. 2021." in text
    [warning] = re.findall(r"Burden/SKAT in REGENIE is inflated for (.*)", text)
    assert "bad&#39; (lambda GC 1.2" in warning and "fine" not in warning


def test_what_would_make_the_page_too_large_is_left_to_the_files(tmp_path, monkeypatch):
    monkeypatch.setattr(hits, "MOST_BYTES_OF_VIEWS", 40_000)
    monkeypatch.setattr(page, "MOST_BYTES_OF_PLOTS", 0)
    text = report_of(tmp_path, 100, ["one"], ["deeprvat"], 20)
    packed = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1])["views"]
    views = [json.loads(zlib.decompress(base64.b64decode(view)))[0][1] for view in packed]
    assert sum(map(len, packed)) <= 40_000 and all(view["groups"] for view in views)
    assert views[0]["variants"] and not views[-1]["variants"]
    assert "only in the folder figures" in text and (tmp_path / "figures/deeprvat_one.svg").exists()


def test_hits_are_flagged_by_what_the_follow_up_found(tmp_path):
    files = write_results(tmp_path, 100, ["one"], ["deeprvat"], 10)
    results = load_frame(files["results"], "gene results")
    some = results.nsmallest(3, "log_p")[["trait", "gene_id", "method"]]
    tables = {
        "overlaps": some.assign(best_is_shared=[True, False, False]),
        "drivers": some.assign(carries_the_hit=[False, True, False]),
        "conditional": some.assign(significant_conditional=[None, True, False]),
    }
    for name, table in tables.items():
        write_table(files.setdefault(name, tmp_path / f"{name}.tsv"), table)
    tests = load_gene_tests(files["outcomes"], results, 5).of_hits
    flagged = hits.Hits(Run("biobank", {}, files, results), tests).flagged
    flags = [hits.OVERLAPS, hits.ONE_VARIANT, hits.NOT_INDEPENDENT]
    assert [flagged[flag] for flag in flags] == [{("one", gene)} for gene in some["gene_id"]]


def test_the_api_gives_a_stores_calls_in_any_order_with_missing_ones_apart(tmp_path):
    calls = np.random.default_rng(0).choice([0, 1, 2, np.nan], (300, 6))
    store = api.open_store(write_store(tmp_path / "store.h5", calls))
    region = store.region("chr1", 2, 4)
    assert (region.counts.toarray() == np.nan_to_num(calls[:, 1:4])).all()
    assert (region.missing.toarray() == np.isnan(calls[:, 1:4])).all()
    assert region.counts.nnz == np.count_nonzero(region.counts.toarray())
    assert (region.counts.T @ region.counts)[0, 0] == np.nansum(calls[:, 1] ** 2) > 127
    rows = store.variants.iloc[[5, 0, 5]].assign(ref_is_minor=[False, True, False])
    expected = np.column_stack([calls[:, 5], 2 - calls[:, 0], calls[:, 5]])
    assert (store.genotypes(rows).counts.toarray() == np.nan_to_num(expected)).all()
    assert store.region(1, 50, 60).counts.shape == (300, 0)
    write_store(tmp_path / "store.h5", calls[:10])
    with pytest.raises(api.InputError, match="has changed"):
        store.region("1", 2, 4)

"""The report in a browser, and the Python API, on one study whose names are all awkward."""

import base64
import json
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect
from scipy import stats

import browser
import dense
from browser import cells
from helpers import read_tsv, run, rvflow, write_config
from rvflow import api
from rvflow.formats.tables.result_tables import read_table
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.scores import load_scores

pytestmark = pytest.mark.slow
MARKUP, FORMULA, BINARY = '<b>LDL</b> "direct" & $x^$', "=1+1", "</script><!-- ../{it's}"
TRAITS = {"trait1": MARKUP, "trait2": FORMULA, "disease1": BINARY}
ONE_PERSON = "__proto__"
GENES = ["<img src=x onerror=alert(1)>", "=SUM(A1)", "NA", "it's $a$ & b", "@ two  spaces", "007"]
METHODS = {"deeprvat": "DeepRVAT", "burden_skat": "Burden/SKAT", "staar": "STAAR"}
PAIR = ["trait", "gene_id"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "cohort"
    sizes = ["--samples", 6000, "--genes", 12, "--causal-genes", 7, "--quantitative-traits", 2]
    rvflow("simulate", folder, *sizes, "--effect", 2, "--common-snps", 200, "--genotypes", "store")
    model = (folder / "genes.gtf").read_text()
    truth = read_tsv(folder / "truth.tsv")
    strongest = truth.query("trait == 'trait1'").sort_values("effect", key=abs, ascending=False)
    for gene_id, name in zip(strongest["gene_id"], GENES, strict=False):
        model = re.sub(f'(?<="{gene_id}"; gene_name ")[^"]+', name, model)
    (folder / "genes.gtf").write_text(model)
    traits = read_tsv(folder / "traits.tsv").rename(columns=TRAITS)
    # One person's extreme value, at a variant that no one else carries.
    store = api.open_store(folder / "genotypes.h5")
    singleton = store.variants.query("alt_count == 1 and ref.str.len() != alt.str.len()").iloc[[0]]
    carries = store.genotypes(singleton).counts.toarray()[:, 0]
    traits[ONE_PERSON] = 77.7 * carries + np.random.default_rng(0).normal(size=len(traits))
    traits.to_csv(folder / "traits.tsv", sep="\t", index=False)
    common = store.variants.nlargest(1, "alt_count")
    common[["chrom", "pos", "ref", "alt"]].to_csv(folder / "given.tsv", sep="\t", index=False)
    truth.assign(trait=truth["trait"].map(TRAITS)).to_csv(folder / "seeds.csv", index=False)
    content = yaml.safe_load((folder / "config.yaml").read_text())
    chosen = content["phenotype_sets"]["simulated"]
    chosen |= {
        "traits": [*TRAITS.values(), ONE_PERSON],
        "methods": list(METHODS),
        "seed_genes": "seeds.csv",
        "rank_normalize": False,
        "correct_tails": False,
        "export_bgen": False,
        "min_carriers": 1,
        "variants": {"max_maf": 0.01, "min_cadd": None},
        "staar": {"annotations": ["CADD_raw"]},
        "whole_genome": {"plink": "common", "export": False},
        "conditional": {"variants": "given.tsv"},
    }
    chosen["deeprvat"] |= {"folds": 2, "restarts": 1, "folds_together": True}
    run(write_config(folder, **content))
    return folder


@pytest.fixture(scope="module")
def output(study):
    return study / "results/simulated"


@pytest.fixture(scope="module")
def genes(output):
    return read_table(output / "genes.tsv")


@pytest.fixture(scope="module")
def hits(genes):
    """Each pair's best row, best first."""
    found = genes[genes["significant"]].sort_values("neg_log10_p", ascending=False)
    return found.drop_duplicates(PAIR)


@pytest.fixture(scope="module")
def chromium():
    if not browser.CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with browser.chromium() as started:
        yield started


@pytest.fixture
def page(chromium, output):
    with browser.opened(chromium, output / "report.html") as opened:
        yield opened


@pytest.fixture(scope="module")
def analysis(study):
    return api.open_results(study / "results")["simulated"]


def offset_of(analysis, trait, gene):
    """The whole-genome model's prediction from the other chromosomes."""
    row = int(analysis.genotypes(gene).variants["chrom"][0].removeprefix("chr")) - 1
    return load_cohort(analysis.folder / "per_person/cohort.h5").offsets(trait, row)


def listed(page):
    """The table of hits, through all its pages."""
    table = page.locator("#hit-table")
    rows, on = cells(table), table.get_by_role("button", name="Next")
    while on.count() and on.is_enabled():
        on.click()
        rows += cells(table)
    return rows


def open_hit(page, hit):
    page.select_option("#trait", label=hit["trait"])
    page.locator(f"#hit-table a[title='{hit['gene_id']}']").click()
    dialog = page.locator("#hit")
    expect(dialog).to_be_visible()
    return dialog


def test_the_page_opens_with_the_discoveries_and_the_warnings(page, genes, hits):
    expect(page.locator("h1")).to_contain_text(f"{len(hits)} associations")
    found = genes.groupby(["trait", "method"])["significant"].sum()
    rows = cells(page.locator("#traits"))
    assert [row[0] for row in rows] == [*TRAITS.values(), ONE_PERSON]
    for row in rows:
        assert row[3::3] == [str(found[row[0], method]) for method in METHODS]
        p = genes[(genes["trait"] == row[0]) & (genes["method"] == "deeprvat")]["p"]
        assert row[5] == f"{np.median(stats.chi2.isf(p, 1)) / stats.chi2.isf(0.5, 1):.2f}"
    finders = genes[genes["significant"]].groupby(PAIR)["method"].agg(" ".join)
    alone = page.locator(".cards span").all_text_contents()
    assert [int(text.split()[0]) for text in alone] == [(finders == m).sum() for m in METHODS]
    expect(page.locator(".warnings")).to_contain_text("`correct_tails` is off")


def test_the_hits_can_be_searched_filtered_and_sorted(page, genes, hits):
    rows = listed(page)
    assert sorted(row[:2] for row in rows) == sorted(
        hits[["gene_name", "trait"]].to_numpy().tolist()
    )
    p = genes.set_index(["gene_name", "trait", "method"])["p"].to_dict()
    for row in rows:
        shown = [float(cell or "nan") for cell in row[3:6]]
        assert shown == pytest.approx(
            [p[*row[:2], m] for m in METHODS], rel=0.06, abs=0, nan_ok=True
        )
    for sign in (1, -1):
        page.locator("#hit-table").get_by_role("button", name="Burden/SKAT").click()
        column = [sign * float(row[4]) for row in listed(page) if row[4]]
        assert column == sorted(column) and len(set(column)) > 5
    page.fill("#search", "<B>ldl ONERROR=")
    assert [row[:2] for row in listed(page)] == [[GENES[0], MARKUP]]
    page.fill("#search", "no such gene")
    assert listed(page) == [["Nothing matches."]]
    page.fill("#search", "")
    page.select_option("#finder", label="Found by STAAR")
    assert len(listed(page)) == genes.query("method == 'staar'")["significant"].sum()


def test_a_hits_view_has_its_tests_groups_and_variants(page, chromium, output, hits):
    hit = hits[hits["trait"] == FORMULA].iloc[0]

    def rows_of_hit(name):
        table = read_table(output / name, ["variants"])
        return table[(table["trait"] == hit["trait"]) & (table["gene_id"] == hit["gene_id"])]

    dialog = open_hit(page, hit)
    assert dialog.locator("h2").text_content() == f"{hit['gene_name']} and {FORMULA}"
    by_method = {row[0]: row for row in cells(dialog.locator("table").first)}
    assert list(by_method) == list(METHODS.values())
    conditional = rows_of_hit("conditional.tsv")
    assert len(conditional)
    for row in conditional.itertuples():
        _, p, _, p_conditional, given, _ = by_method[METHODS[row.method]]
        assert [float(p), float(p_conditional)] == pytest.approx(
            [row.p, row.p_conditional], rel=0.06, abs=0
        )
        assert given == row.variants
    for mean in rows_of_hit("hit_carriers.tsv")["mean"].dropna()[:1]:
        assert f"{float(f'{mean:.3g}'):g} (" in dialog.locator("svg").first.text_content()
    variants = rows_of_hit("hit_variants.tsv").merge(
        read_table(output / "variant_scores.tsv.gz").drop(columns="MAF")
    )
    assert dialog.locator("svg").last.locator("circle > title").count() == 2 * len(variants) > 0
    best, first = (
        variants.nlargest(1, "neg_log10_p").iloc[0],
        cells(dialog.locator("table").last)[0],
    )
    assert first[0] == f"{best['chrom']}:{best['pos']} {best['ref']}>{best['alt']}"
    assert first[3:5] == [str(best["n_carriers"]), f"{best['score']:.2f}"]
    assert float(first[5].split()[0]) == pytest.approx(best["beta"], rel=0.05)
    with page.expect_download() as saved:
        dialog.get_by_role("button", name="Save as SVG").last.click()
    assert "DeepRVAT score" in ElementTree.parse(saved.value.path()).getroot().itertext()
    with browser.opened(
        chromium, output / "report.html", "#" + page.url.partition("#")[2]
    ) as other:
        expect(other.locator("#hit h2")).to_contain_text(FORMULA)
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    expect(page).to_have_url(re.compile("#hits$"))
    open_hit(page, hit)


def test_every_hit_opens_and_names_stay_text_on_the_page(page, hits):
    page.locator("#hit-table tbody a").first.click()
    for number, hit in enumerate(hits.itertuples()):
        if number:
            page.get_by_role("button", name="Next hit").click()
        expect(page.locator("#hit h2")).to_have_text(f"{hit.gene_name} and {hit.trait}")
        assert not re.search(r"NaN|undefined|null|\[object", page.locator("#hit").inner_html())
    assert set(GENES) <= set(hits["gene_name"])
    assert page.locator("b:text-is('LDL'), img[src='x']").count() == 0


def test_the_figures_are_saved_under_safe_names_and_show_names_as_text(page, output, hits):
    files = sorted(output.glob("figures/[!.]*"))
    assert all(re.fullmatch(r"[A-Za-z0-9][\w-]*\.svg", path.name) for path in files)
    assert len(files) == page.locator("img").count() >= 4 * len(METHODS) + 3
    texts = {text for path in files for text in ElementTree.parse(path).getroot().itertext()}
    assert {f"DeepRVAT: {trait}" for trait in TRAITS.values()} | set(GENES[1:4]) <= texts
    page.locator("#traits a").nth(2).click()
    image = page.locator("#genome ~ .choice img:visible").first
    expect(image).to_have_attribute("alt", f"deeprvat {BINARY}")
    expect(image).to_have_attribute("src", re.compile("^data:"))
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    with page.expect_download() as saved:
        page.locator("#genome ~ .choice .save:visible").first.click()
    assert (
        saved.value.path().read_bytes()
        == (output / "figures" / saved.value.suggested_filename).read_bytes()
    )


def test_no_table_has_a_cell_that_a_spreadsheet_would_run(study, genes):
    paths = list((study / "results").rglob("*.tsv*"))
    assert len(paths) > 10 and set(GENES) <= set(genes["gene_name"])
    for path in paths:
        table = read_tsv(path, dtype=str, header=None, keep_default_na=False).stack()
        risky = table[table.str.match(r"\s*[=+\-@]")]
        assert pd.to_numeric(risky, errors="coerce").notna().all(), path


def test_the_page_holds_no_individuals_data(output, analysis):
    text = (output / "report.html").read_text()
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text, re.DOTALL)[1])
    views = [json.loads(zlib.decompress(base64.b64decode(view))) for view in data["views"]]
    figures = [
        base64.b64decode(encoded).decode() for encoded in re.findall(r'base64,([^"]+)"', text)
    ]
    for encoded in re.findall(r'data-packed="([^"]+)"', text):
        figures.append(zlib.decompress(base64.b64decode(encoded)).decode())
    assert len(figures) == len(list(output.glob("figures/*.svg")))
    everything = " ".join([text, json.dumps(views), *figures])
    assert not any(sample in everything for sample in analysis.phenotypes().index[::7])
    private = analysis.table("per_person/hit_variants")
    extreme = private[private["trait"] == ONE_PERSON].nlargest(1, "beta").iloc[0]
    assert extreme["n_carriers"] == 1 and extreme["beta"] > 70
    ids, shown = list(dict.fromkeys(data["hits"]["gene_id"])), set()
    for gene_id, view in zip(ids, views, strict=True):
        for trait, tables in view:
            variants, groups, tests = (
                pd.DataFrame(tables[key]) for key in ("variants", "groups", "tests")
            )
            shown |= {
                (trait, gene_id, *site) for site in variants[["pos", "ref", "alt"]].to_numpy()
            }
            assert (groups["n_people"][groups["mean"].notna()] >= 5).all()
            assert (tests["n_carriers"][tests["beta"].notna()] >= 5).all()
    common = analysis.table("hit_variants")
    assert common["n_carriers"].min() >= 5
    assert shown == set(map(tuple, common[[*PAIR, "pos", "ref", "alt"]].to_numpy()))
    assert f"{extreme['chrom']}:{extreme['pos']} " not in everything


def test_the_methods_paragraph_follows_the_settings(page):
    text = page.locator(".prose").text_content()
    for said in [
        "3 untransformed quantitative traits",
        "1 network in each of 2 folds",
        "no correction of their tails",
        "conditional on the variants of a given list",
    ]:
        assert said in text
    cited = set(re.findall(r"\w+ et al\. \d{4}", text))
    assert cited == {
        line.partition(". 2")[0] + ". 2" + line.partition(". 2")[2][:3]
        for line in page.locator(".references li").all_text_contents()
    }
    assert "Li et al. 2020" in cited and "Monti et al. 2022" not in cited


def test_snakemakes_own_report_lists_every_figure(study, output):
    run(study / "config.yaml", "--report", study / "workflow.zip")
    packed = {
        name.rpartition("/")[2] for name in zipfile.ZipFile(study / "workflow.zip").namelist()
    }
    assert {path.name for path in output.glob("figures/*.svg")} <= packed


def test_carrier_groups_are_the_mean_residuals_of_their_carriers(study, analysis):
    groups = analysis.table("hit_carriers").query("group == 'pLoF' and note == ''")
    x, n_checked = read_tsv(study / "covariates.tsv").assign(sample=1).to_numpy(float), 0
    for row in groups[groups["trait"].isin([MARKUP, BINARY])].itertuples():
        gene_calls, y = (
            analysis.genotypes(row.gene_id),
            read_tsv(study / "traits.tsv")[row.trait].to_numpy(),
        )
        y = y - offset_of(analysis, MARKUP, row.gene_id) * (row.trait == MARKUP)
        has = ~np.isnan(y)
        carries = gene_calls.counts.toarray()[has][:, gene_calls.variants["is_plof"] > 0].any(
            axis=1
        )
        values = y[has] - (x[has] @ np.linalg.lstsq(x[has], y[has])[0]) * (row.trait == MARKUP)
        assert (row.n_people, row.mean) == (
            carries.sum(),
            pytest.approx(values[carries].mean(), rel=1e-4),
        )
        n_checked += 1
    assert n_checked >= 3


def test_the_api_gives_the_stores_calls(study, analysis):
    results = api.open_results(study / "results")
    everything, qualifying = results.genotypes("NA"), analysis.genotypes("NA")
    lines = rvflow("export", "calls", study / "results").stdout.splitlines()[1:]
    sites = [
        "\t".join(map(str, row))
        for row in everything.variants[["chrom", "pos", "ref", "alt"]].to_numpy()
    ]
    people, columns = everything.counts.nonzero()
    calls = {
        f"{sites[v]}\t{everything.samples[p]}\t{everything.counts[p, v]}"
        for p, v in zip(people, columns, strict=True)
    }
    assert calls == {line for line in lines if line.rsplit("\t", 2)[0] in sites}
    rare = everything.variants["variant"].isin(qualifying.variants["variant"]).to_numpy()
    assert (rare == (everything.variants["MAF"] < 0.01)).all()
    assert (everything.counts[:, rare] != qualifying.counts).nnz == 0


@pytest.mark.parametrize("method", METHODS)
def test_the_api_repeats_the_workflows_tests(analysis, genes, method):
    key = [*PAIR, "mask", "test"]
    again = analysis.test(genes["gene_id"], method)
    stored = analysis.table("tests").query("method == @method").set_index(key).sort_index()
    tested = again.dropna(subset="p").set_index(key).sort_index()
    columns = ["n", "n_carriers", "beta", "neg_log10_p"]
    pd.testing.assert_frame_equal(tested[columns], stored[columns], check_dtype=False, rtol=1e-6)
    by_gene = genes[genes["method"] == method].set_index(PAIR)["p"].sort_index()
    assert np.allclose(
        again.groupby(PAIR)["p_gene"].first(), by_gene, rtol=1e-6, atol=0, equal_nan=True
    )


def test_the_api_scores_as_the_workflow_does_and_guards_a_model_without_its_folds(
    analysis, output, tmp_path
):
    model, stored = (
        api.load_model(output / "model"),
        next(load_scores(output / "per_person/scores/1-of-1.h5")),
    )
    scores = analysis.scores(stored.gene_id, model)
    assert np.allclose(scores.iloc[stored.samples], stored.values, atol=1e-6)
    assert not scores.drop(scores.index[stored.samples]).any()
    variants = analysis.genotypes(stored.gene_id).variants
    expected = variants.drop(columns="MAF").merge(analysis.table("variant_scores"))["score"]
    assert np.allclose(model.score_variants(variants), expected, atol=1e-5)
    of_scores = analysis.test_scores(scores[::-1] + 3, stored.gene_id)
    assert np.allclose(
        of_scores["neg_log10_p"], analysis.test(stored.gene_id, "deeprvat")["neg_log10_p"]
    )
    moved = api.load_model(shutil.copytree(output / "model", tmp_path / "model"))
    with pytest.raises(api.InputError, match="trained on these very genotypes"):
        analysis.scores(stored.gene_id, moved)
    with pytest.warns(UserWarning, match="taken as new"):
        assert set(moved.ensemble_for(pd.Index(["another", "cohort"]), 1).fold_of_sample) == {-1}


def test_the_api_runs_tests_that_the_set_did_not(study, analysis):
    settings = {"tests": ["burden"], "masks": {"all": "MAF > 0"}, "beta": [1, 1]}
    [row] = analysis.test("007", "burden_skat", FORMULA, **settings).itertuples()
    y, x = (
        analysis.phenotypes()[FORMULA].to_numpy(),
        read_tsv(study / "covariates.tsv").assign(sample=1).to_numpy(float),
    )
    y = y - offset_of(analysis, FORMULA, "007")
    has, burden = ~np.isnan(y), analysis.genotypes("007").counts.sum(axis=1)
    u, v = dense.u_and_v(x[has], y[has], False, burden[has, None])
    assert row.p == pytest.approx(stats.chi2.sf(u[0] ** 2 / v[0, 0], 1), rel=1e-6, abs=0)
    for method, changes in [
        ("omnibus", {}),
        ("monti", {"null_draws": 20_000}),
        ("staar", {"annotations": ["sift_score"]}),
    ]:
        assert analysis.test(GENES[0], method, MARKUP, **changes)["p_gene"].iloc[0] < 0.01
    for method in ("burden_skat", "staar"):
        nothing = analysis.test("007", method, masks={"none": "MAF > 1"})
        assert nothing["note"].tolist() == ["no qualifying variant"] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda analysis: analysis.test("0007", "deeprvat"), "Did you mean '007'"),
        (lambda analysis: analysis.test("NA", "skat"), "no method 'skat'"),
        (lambda analysis: analysis.test("NA", "staar", "ldl"), "no trait 'ldl'"),
        (lambda analysis: analysis.test("NA", "burden_skat", mask={}), "Did you mean 'masks'"),
        (
            lambda analysis: analysis.test("NA", "burden_skat", min_eaf=-1),
            "greater than or equal to 0",
        ),
        (lambda analysis: analysis.test("NA", "deeprvat", folds=2), "takes no `folds`"),
        (lambda analysis: analysis.test_scores(pd.Series([1.0]), "NA"), "sample IDs"),
        (lambda analysis: analysis.table("gene"), "Did you mean 'genes'"),
        (
            lambda analysis: analysis.model.score_variants(pd.DataFrame()),
            "lacks the model's inputs",
        ),
        (lambda analysis: api.load_model(analysis.folder), "has no model.h5"),
        (lambda analysis: api.open_results(analysis.folder.parent)["simulate"], "Did you mean"),
    ],
)
def test_the_api_explains_bad_input(analysis, call, message):
    with pytest.raises(api.InputError, match=message):
        call(analysis)


def test_importing_rvflow_is_light_and_the_api_leaves_torch_for_scoring():
    code = (
        "import sys, rvflow; assert 'numpy' not in sys.modules; from rvflow import api; "
        "assert not {'torch', 'snakemake', 'pysam', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

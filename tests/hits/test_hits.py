"""Every method, its follow-up tables and conditional tests, through the workflow."""

import shutil

import numpy as np
import pandas as pd
import pysam
import pytest
import yaml
from bed_reader import to_bed
from bgen import BgenReader, BgenWriter
from scipy import stats

import dense
from helpers import planned_jobs, read_tsv, run, rvflow, write_config, write_store
from programs import calling
from rvflow.association.outcomes import TOO_LIKE
from rvflow.config.settings.conditional import ConditioningSettings
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.tables.variant_tables import VariantTable
from rvflow.hits.conditions import check_people, find_signals, gwas_conditions, listed_conditions
from rvflow.hits.site_genotypes import SiteGenotypes
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store

METHODS = ["burden_skat", "staar", "monti"]
SITE = ["chrom", "pos", "ref", "alt"]


def write_plink(stem, counts, positions, samples, contig="1"):
    sites = {"bp_position": positions, "chromosome": [contig] * len(positions)}
    alleles = {"allele_1": ["C"] * len(positions), "allele_2": ["A"] * len(positions)}
    to_bed(f"{stem}.bed", counts.copy(), {"iid": list(samples), **sites, **alleles})
    return [stem.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")]


def write_imputed(path, dosages, positions, samples):
    """Returns the dosages as the file holds them."""
    het, hom = np.round(255 * np.array([1 - abs(dosages - 1), np.maximum(dosages - 1, 0)])) / 255
    with BgenWriter(path, len(samples), list(samples)) as writer:
        for n, position in enumerate(positions):
            probabilities = np.column_stack([1 - het[:, n] - hom[:, n], het[:, n], hom[:, n]]).clip(
                0
            )
            writer.add_variant(
                f"v{n}", f"v{n}", "1", position, ["A", "C"], probabilities, bit_depth=8
            )
    with BgenReader(path) as reader:
        held = np.column_stack([variant.alt_dosage for variant in reader]).astype(float)
    assert np.allclose(held, dosages, atol=0.01)
    return held


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """`shadow` is caused by a common variant, on whose haplotype lie the pLoFs of one gene."""
    folder, rng = tmp_path_factory.mktemp("hits") / "cohort", np.random.default_rng(0)
    sizes = ["--samples", 6000, "--genes", 10, "--causal-genes", 3, "--quantitative-traits", 1]
    rvflow("simulate", folder, *sizes, "--effect", 2, "--genotypes", "store")
    run(folder / "config.yaml", "annotate")
    rows = pd.read_parquet(folder / "results/annotations").query("is_plof == 1 and MAF < 0.01")
    rows = rows[rows["gene_id"] == rows.groupby("gene_id")["MAF"].sum().idxmax()]
    with Store(folder / "genotypes.h5") as store:
        carries, samples = (
            store.read(rows["variant"].to_numpy()).toarray().any(axis=0),
            store.samples,
        )
    common = rng.binomial(2, 0.03, (6000, 2)) * 1.0
    common[carries, 0] = 1
    traits = read_tsv(folder / "traits.tsv").assign(shadow=3 * common[:, 0] + rng.normal(size=6000))
    traits.to_csv(folder / "traits.tsv", sep="\t", index=False)
    # Both variants are A>C, so they lie where the reference has an A.
    with pysam.FastaFile(str(folder / "results/reference/genome.fa")) as fasta:
        bases = fasta.fetch(rows["chrom"].iloc[0]).upper()
    positions = [bases.index("A", rows["pos"].min()) + 1, bases.rindex("A") + 1]
    # In another order than the store's, and without its last ten people.
    common += 0.2 * rng.random((6000, 2)) * (1 - common)  # as if imputed
    common = write_imputed(folder / "common.bgen", common[-11::-1], positions, samples[-11::-1])[
        ::-1
    ]
    gwas = {"CHR": 1, "BP": positions, "A1": "A", "A2": "C", "P": [1e-300, 1e-200]}
    pd.DataFrame(gwas).to_csv(folder / "gwas.tsv.gz", sep="\t", index=False)
    content = yaml.safe_load((folder / "config.yaml").read_text())
    content["phenotype_sets"]["simulated"] |= {
        "traits": ["trait1", "disease1", "shadow"],
        "methods": METHODS,
        "rank_normalize": False,
        "correct_tails": False,
        "correction": "fdr",
        "burden_skat": {
            "tests": ["burden"],
            "masks": {"lof": "is_plof"},
            "beta": [1, 1],
            "min_eaf": 0,
        },
        "staar": {"annotations": ["CADD_raw"]},
        "monti": {"null_draws": 20_000},
        "conditional": {
            "summary_statistics": dict.fromkeys(["shadow", "disease1"], "gwas.tsv.gz"),
            "bgen": "common.bgen",
            "select": {"choose": "best"},
        },
    }
    run(write_config(folder, **content | {"gene_blocks": 2}))
    return folder, rows, common[:, 0]


def inputs_of(folder, trait, variants):
    with Store(folder / "genotypes.h5") as store:
        g = store.read(np.asarray(variants)).toarray().T * 1.0
    x = read_tsv(folder / "covariates.tsv").assign(sample=1).to_numpy(float)
    return x, read_tsv(folder / "traits.tsv")[trait].to_numpy(), g


def test_each_method_finds_planted_genes_by_the_papers_rule(study):
    results = study[0] / "results/simulated"
    genes, tests = read_tsv(results / "genes.tsv"), read_tsv(results / "tests.tsv.gz")
    assert tests["n_carriers"].min() == 5
    withheld = read_tsv(results / "per_person/withheld_tests.tsv.gz")
    tests = pd.concat([tests, withheld[withheld["note"] == TOO_LIKE]])
    planted = genes.merge(read_tsv(study[0] / "truth.tsv"))
    assert (planted.groupby("method")["significant"].sum()[METHODS] >= 2).all()
    counted = tests.query("role == 'counts'")
    assert counted.groupby("method")["test"].agg(set).to_dict() == {
        "burden_skat": {"burden"},
        "staar": {"staar_o"},
        "monti": {"collapse", "kernel"},
    }
    by_gene = counted.groupby(["trait", "gene_id", "method"])["p"]
    tested = genes.dropna(subset="p").set_index(["trait", "gene_id", "method"]).sort_index()
    assert np.allclose(
        tested["p"], (by_gene.min() * by_gene.size()).clip(upper=1), rtol=1e-8, atol=0
    )
    assert genes["note"].str.contains("under 5 carriers").any()
    kinds = ["trait", "method", "mask", "test"]
    tests = tests.assign(chi2=stats.chi2.isf(tests["p"], 1))
    medians = tests.query("role != 'follow_up'").groupby(kinds)["chi2"].median()
    inflation = read_tsv(results / "inflation.tsv").set_index(kinds)["lambda_gc"]
    assert np.allclose(inflation, medians / stats.chi2.isf(0.5, 1), rtol=1e-7)
    assert "Monti et al. finds" in (results / "report.html").read_text()


def test_a_hit_that_a_common_variant_explains_goes_away(study):
    folder, rows, common = study
    table = read_tsv(folder / "results/simulated/conditional.tsv")
    assert len(table) == read_tsv(folder / "results/simulated/genes.tsv")["significant"].sum()
    explained = table[(table["trait"] == "shadow") & (table["gene_id"] == rows["gene_id"].iloc[0])]
    assert explained["method"].tolist() == METHODS
    assert (explained["p"] < 1e-10).all() and not explained["significant_conditional"].any()
    position = read_tsv(folder / "gwas.tsv.gz")["BP"][0]
    assert set(explained["variants"]) == {f"1:{position}:A:C"} and set(explained["n"]) == {5990}
    x, y, g = inputs_of(folder, "shadow", rows.query("CADD_PHRED > 5")["variant"])
    u, v = dense.u_and_v(
        np.column_stack([x[:-10], common]), y[:-10], False, g[:-10].sum(axis=1, keepdims=True)
    )
    assert explained["p_conditional"].iloc[0] == pytest.approx(
        stats.chi2.sf(u[0] ** 2 / v[0, 0], 1), rel=1e-7
    )
    unstudied = table.query("trait == 'trait1'")
    assert set(unstudied["note"]) == {"no summary statistics"}
    assert unstudied[["p_conditional", "significant_conditional"]].isna().all(axis=None)
    independent = table.query("trait == 'disease1' and p < 1e-8")
    assert len(independent) and independent["significant_conditional"].all()


def test_people_without_the_genotypes_to_condition_on_are_counted_once(study):
    account = read_tsv(study[0] / "results/left_out.tsv")
    assert account.loc[account["reason"].str.contains("to condition on"), "number"].tolist() == [10]


def test_follow_up_tables_equal_dense_tests_and_share_no_small_group(study):
    folder, results = study[0], study[0] / "results/simulated"
    annotations = pd.read_parquet(folder / "results/annotations").query(
        "MAF < 0.01 and CADD_PHRED > 5"
    )
    variants = read_tsv(results / "per_person/hit_variants.tsv").query("trait == 'shadow'")
    variants = variants.merge(annotations[[*SITE, "variant"]]).sort_values("variant")
    assert len(variants) == annotations["gene_id"].isin(variants["gene_id"]).sum()
    u, v = dense.u_and_v(
        *(given := inputs_of(folder, "shadow", variants["variant"]))[:2], False, given[2]
    )
    assert np.allclose(variants["beta"], u / v.diagonal(), rtol=1e-7)
    places = read_tsv(results / "per_person/hit_positions.tsv").query("trait == 'shadow'")
    place = places.sort_values("n_variants").iloc[-1]
    at_place = annotations.merge(places.loc[[place.name], ["gene_id", "protein_position"]]).dropna(
        subset="sift_score"
    )
    x, y, g = inputs_of(folder, "shadow", at_place["variant"])
    weights = np.sqrt((1 - at_place["sift_score"] + at_place["polyphen_score"]) / 2).to_numpy()
    u, v = dense.u_and_v(x, y, False, g @ weights[:, None])
    assert (place["n_variants"], place["beta"]) == (
        len(at_place),
        pytest.approx(u[0] / v[0, 0], rel=1e-5),
    )
    for name in ("hit_variants.tsv", "hit_positions.tsv"):
        assert read_tsv(results / name)["n_carriers"].min() >= 5
    assert "best_is_shared" in read_tsv(results / "hit_overlaps.tsv")


def test_a_mask_less_its_listed_variants_leaves_no_small_group(study):
    folder, results = study[0], study[0] / "results/simulated"
    sites = pd.read_parquet(folder / "results/annotations")[["gene_id", *SITE, "variant"]]
    whole, listed = (read_tsv(results / f"{at}hit_variants.tsv") for at in ("per_person/", ""))
    whole = whole.merge(listed[["trait", *SITE]].assign(is_listed=True), how="left").merge(sites)
    tested = read_tsv(results / "tests.tsv.gz").query("mask == 'lof'")[["trait", "gene_id"]]
    in_masks = whole.query("consequence == 'plof'").merge(tested)
    assert in_masks["is_listed"].any() and len(listed) > whole["n_carriers"].ge(5).sum() / 2
    for (trait, _), rows in in_masks.groupby(["trait", "gene_id"]):
        _, y, g = inputs_of(folder, trait, rows["variant"])
        unlisted = g[~np.isnan(y)][:, rows["is_listed"].isna()]
        assert unlisted.any(axis=1).sum() not in range(1, 5)


def test_no_stored_table_outside_per_person_has_a_test_of_few_carriers(study):
    paths = [p for p in (study[0] / "results").rglob("*.parquet") if "per_person" not in p.parts]
    assert len(paths) > 5
    assert not any({"n_carriers", "beta"} & set(pd.read_parquet(path)) for path in paths)


def test_a_methods_setting_reruns_that_method_alone(study):
    content = yaml.safe_load((study[0] / "config.yaml").read_text())
    content["phenotype_sets"]["simulated"]["staar"]["every_part"] = True
    jobs = planned_jobs(write_config(study[0], "parts.yaml", **content))
    assert "test_genes" in jobs and not jobs & {"pool_nulls", "rank_annotations", "count_alleles"}


@pytest.fixture
def locus(tmp_path):
    """A gene on 1,000,000-1,200,000. Sites 0 and 1 are in LD, 3 is rare, and 4 is far away."""
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, [0.3, 0.3, 0.2, 0.004, 0.3, 0.3], (2000, 6)) * 1.0
    counts[:1900, 1], counts[:20, 2] = counts[:1900, 0], np.nan
    sites = pd.DataFrame(
        {"chrom": "chrX", "pos": [900, 950, 1100, 1150, 3000, 1650], "ref": "A", "alt": "C"}
    )
    sites = sites.assign(pos=1000 * sites["pos"], p=[1e-20, 1e-30, 1e-30, 1e-40, 1e-50, 1e-45])
    sites.assign(chrom=23).to_csv(tmp_path / "gwas.csv", index=False)
    order = sites["pos"].argsort()
    with Store(
        write_store(tmp_path / "store.h5", counts[:, order], variants=sites.iloc[order][SITE])
    ) as store:
        yield tmp_path, store, counts, sites


HITS = pd.DataFrame(
    {
        "trait": ["t"],
        "gene_id": "g",
        "gene_name": "G",
        "chrom": "chrX",
        "pos": 1_000_000,
        "end": 1_200_000,
    }
)


def from_gwas(folder, genotypes, included, settings):
    with calling("plink1.9", folder) as commands:
        find_signals(commands, {"t": [folder / "gwas.csv"]}, HITS, genotypes, included, settings)
    clumps = commands.answer if settings.choose == "clumped" else None
    return gwas_conditions(commands.given, clumps, ["t"], HITS, settings)


@pytest.mark.parametrize("from_plink", [False, True])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [950, 1100, 1650]),
        ({"window": None}, [950, 1100, 1650, 3000]),
        ({"choose": "best"}, [950]),  # the nearer of two that tie
        ({"choose": "best", "min_maf": 0}, [1150]),
        ({"max_p": 1e-60}, []),
    ],
)
def test_choosing_variants_from_summary_statistics(locus, from_plink, settings, expected):
    folder, store, counts, sites = locus
    if "choose" not in settings and not shutil.which("plink1.9"):
        pytest.skip("needs plink1.9 on PATH")
    files = write_plink(folder / "common", counts, sites["pos"], store.samples, "23")
    genotypes = SiteGenotypes(store, "plink", [files]) if from_plink else SiteGenotypes(store)
    everyone, settings = np.ones(2000, bool), ConditioningSettings(**settings)
    chosen = from_gwas(folder, genotypes, everyone, settings)
    assert sorted(chosen["pos"] // 1000) == expected
    for row in chosen.itertuples():
        alt_counts = counts[:, sites["pos"] == row.pos][:, 0]
        found = genotypes.dosages(int(row.file), int(row.row), int(row.allele))
        assert np.array_equal(found, alt_counts, equal_nan=True)


def test_haploid_and_multi_allelic_sites_of_a_bgen_file(locus):
    folder, store, *_ = locus
    with BgenWriter(folder / "x.bgen", 3, list(store.samples[:3])) as writer:
        probabilities, ploidy = (
            [[0.2, 0.8, np.nan], [1, 0, np.nan], [0, 0.6, 0.4]],
            np.uint8([1, 1, 2]),
        )
        writer.add_variant("a", "a", "23", 1, ["A", "C"], np.array(probabilities), ploidy=ploidy)
        writer.add_variant("b", "b", "23", 2, ["A", "C", "G"], np.eye(6)[[1, 4, 5]])
    genotypes = SiteGenotypes(store, "bgen", [[folder / "x.bgen"]])
    assert np.allclose(genotypes.dosages(0, 0, 1)[:4], [1.6, 0, 1.4, np.nan], equal_nan=True)
    assert genotypes.dosages(0, 1, 2)[:3].tolist() == [0, 1, 2]


def test_variants_that_are_not_genotyped_never_pass_silently(locus):
    folder, store, counts, sites = locus
    genotypes, everyone, best = (
        SiteGenotypes(store),
        np.ones(2000, bool),
        ConditioningSettings("best"),
    )

    def chosen(table):
        table.to_csv(folder / "gwas.csv", index=False)
        return from_gwas(folder, genotypes, everyone, best)

    stranger = sites[:1].assign(pos=1_000_001, p=1e-99)
    assert chosen(pd.concat([sites, stranger]))["note"].tolist() == [
        "",
        "the strongest variant, at X:1000001, is not genotyped",
    ]
    with pytest.raises(InputError, match=r"None of 30 associated variants .* genome build"):
        chosen(pd.concat(sites.assign(pos=sites["pos"] + shift) for shift in range(1, 6)))
    strangers = write_plink(folder / "few", counts[:900], sites["pos"], store.samples[:900])
    with pytest.raises(InputError, match="has only 900 of the 2,000 people"):
        check_people(SiteGenotypes(store, "plink", [strangers]), everyone)


@pytest.mark.parametrize(
    ("chrom", "pos", "p", "is_covered"),
    [
        (23, 1_400_000, 0.5, True),
        (22, 1_400_000, 1e-9, True),  # only the hits of a study
        (22, 1_400_000, 0.5, False),
        (23, 9_000_000, 0.5, False),
        (23, 1_400_000, np.nan, False),
    ],
)
def test_a_study_that_did_not_look_near_a_gene_shows_no_independence(
    locus, chrom, pos, p, is_covered
):
    folder, store, _, sites = locus
    sites[:1].assign(chrom=chrom, pos=pos, p=p).to_csv(folder / "gwas.csv", index=False)
    chosen = from_gwas(
        folder, SiteGenotypes(store), np.ones(2000, bool), ConditioningSettings("best")
    )
    notes = [] if is_covered else ["the summary statistics have no variant near the gene"]
    assert chosen["note"].tolist() == notes


def test_files_of_another_build_are_refused_where_a_window_needs_the_genes(locus):
    folder, store, counts, sites = locus
    (folder / "genome.fa").write_text(">chrX\n" + "A" * 3_000_000 + "G" * 3_000_000)
    index_fasta(folder / "genome.fa", folder / "reference")
    reference, moved = Reference(folder / "reference"), sites.assign(pos=sites["pos"] + 2_500_000)
    moved.to_csv(folder / "gwas.csv", index=False)
    files = write_plink(folder / "moved", counts, moved["pos"], store.samples, "23")

    def chosen(calls, window):
        genotypes = SiteGenotypes(store, "plink", calls, reference)
        settings = ConditioningSettings("best", window)
        return from_gwas(folder, genotypes, np.ones(2000, bool), settings)

    for calls, window, culprit in [
        ([], 500_000, "gwas.csv"),
        ([], None, "gwas.csv"),
        ([files], 500_000, "moved.bed"),
    ]:
        with pytest.raises(InputError, match=f"{culprit} does not fit .* another genome build"):
            chosen(calls, window)
    assert chosen([files], None)["pos"].tolist() == [5_500_000]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("X;900,000;A;C;;", [900]),
        ("X;900000;c;a;;\nX;3000000;A;C;T;g\nX;950000;A;C;other;", [900, 3000]),
        ("X;900001;A;C;;", "line 2: X:900001:A:C is not in the genotypes after QC"),
        ("X;900000;A;C;others;", "line 2: no trait is named 'others'. Did you mean 'other'"),
    ],
)
def test_a_list_of_variants(locus, rows, expected):
    (path := locus[0] / "list.csv").write_text(f"Chr;Pos;Ref;Alt;Trait;Gene\n{rows}\n")
    given = path, HITS, ["t", "other"], HITS, SiteGenotypes(locus[1])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            listed_conditions(*given)
    else:
        assert (listed_conditions(*given)["pos"] // 1000).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "CHROM GENPOS ALLELE0 ALLELE1 LOG10P\n1 5 A C 400\n1 6 A C 2\n1 7 A C NA\n",
        "chromosome\tbase_pair_location\teffect_allele\tother_allele\tp_value\nchr1\t5\tC\tA\t1e-400\n",
        "#CHROM POS REF ALT TEST P\n1 5 A C ADD 1e-310\n1 6 A C ADD 0.5\n1 6 A C bmi 1e-116\n",
        "A title\n\nchr;pos;ref;alt;pval\r\n1;5;a;c;2,5E-310\r\n1;6;A;C;0,5\r\n",
    ],
)
def test_summary_statistics_as_programs_write_them(tmp_path, text):
    (tmp_path / "gwas.txt").write_text(text)
    [row] = VariantTable(tmp_path / "gwas.txt").summarise(1e-7, None).signals.to_numpy().tolist()
    assert row[:4] == ["1", 5, "A", "C"] and row[4] < -700

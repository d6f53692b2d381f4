"""Precomputed scores in their makers' formats."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pysam
import pytest
from cyvcf2 import VCF
from hypothesis import given
from hypothesis import strategies as st

import genome
from genome import cadd_text, indexed, score, tabbed, vcf_text
from rvflow.annotate.source import open_source
from rvflow.annotate.tabix import Tabix, index_of
from rvflow.config.annotations import Annotations
from rvflow.runtime.errors import InputError

SITES = genome.cohort_sites()


def source(key, small_genome, entry, name=None):
    settings = Annotations.model_validate({key: {name: entry} if name else entry})
    entry = settings.scores[name] if name else getattr(settings, key)
    return open_source(key, small_genome, entry.arguments() | ({"name": name} if name else {}))


def annotated(source, rows):
    values = source.annotate(rows[source.applies_to(rows)])[list(source.columns)]
    return values.reindex(rows.index).astype(float)


def bare_rows(sites, gene_ids="G"):
    rows = pd.DataFrame(sites, columns=["chrom", "pos", "ref", "alt"])
    return rows.assign(gene_id=gene_ids, gene_name="", strand="+", transcript_id="", amino_acids="")


@pytest.fixture(scope="module")
def rows(small_genome):
    return genome.rows_of(SITES, small_genome.reference)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    return {
        key: str(folder / name) for key, name in genome.write_score_files(folder, SITES).items()
    }


@pytest.fixture(scope="module", params=[(8, False), (3000, True), (150_000, False)], ids=str)
def sorted_file(request, tmp_path_factory):
    """Narrow lines, wide ones, and ones longer than a block, with many at some positions."""
    (width, csi), rng, lines = request.param, np.random.default_rng(0), []
    for contig in ("1", "2", "X"):
        n = 600_000 // (width + 10) + 20
        positions = np.cumsum(rng.choice([0, 1, 40, 600_000 // n], n, p=[0.6, 0.2, 0.1, 0.1])) + 1
        lines += [(contig, int(pos), "x" * rng.integers(1, width)) for pos in positions]
    path = indexed(
        tmp_path_factory.mktemp("tabix") / "a.tsv.gz", "#head\n" + tabbed(lines)[:-1], csi=csi
    )
    return Tabix(path, index_of(path)), lines


@given(
    contig=st.sampled_from("12X"), seed=st.integers(0, 1000), n=st.sampled_from([1, 5, 60, 3000])
)
def test_indexed_reads_give_the_lines_that_a_full_scan_does(sorted_file, contig, seed, n):
    (tabix, lines), rng = sorted_file, np.random.default_rng(seed)
    present = [pos for name, pos, _ in lines if name == contig]
    wanted = {
        *(rng.choice(present, n) + rng.integers(-1, 2, n)).tolist(),
        *present[:: len(present) - 1][: seed % 3],
    }
    found = [line for some in tabix.lines_at(contig, sorted(wanted)) for line in some]
    expected = [line for line in lines if line[0] == contig and line[1] in wanted]
    assert found == tabbed(expected).encode().splitlines(keepends=True)


def test_each_gene_gets_its_own_scores(small_genome, rows, files):
    values = pd.concat(
        [annotated(source(key, small_genome, entry), rows) for key, entry in files.items()], axis=1
    )
    expected = []
    for row in rows.itertuples():
        site, gene = (row.chrom, row.pos, row.ref, row.alt), row.gene_id[:-2]
        of_gene, is_snv = score(*site, gene), len(row.ref) == len(row.alt)
        is_inside = gene in dict(genome.genes_at(row.chrom, row.pos))
        is_missense = is_snv and genome.is_missense(
            genome.amino_acids(gene, row.chrom, row.pos, row.alt)
        )
        known = {
            "CADD_raw": (score(*site), len(row.alt) == 1),
            "CADD_PHRED": (40 * score(*site), len(row.alt) == 1),
            "alphamissense": (of_gene, is_missense),
            "PrimateAI_score": (of_gene / 2, is_missense),
            "AbSplice_DNA": (of_gene / 4, is_inside),
            "external_MAF": (score(*site) / 50, site in SITES[::2]),
            "SpliceAI_delta_score": (of_gene, is_inside and is_snv),
        }
        expected.append(
            {name: value if is_known else np.nan for name, (value, is_known) in known.items()}
        )
    pd.testing.assert_frame_equal(values, pd.DataFrame(expected), rtol=1e-6)
    in_two = values.dropna().groupby(rows["variant"]).nunique()
    assert (
        (in_two[["alphamissense", "PrimateAI_score", "AbSplice_DNA", "SpliceAI_delta_score"]] == 2)
        .all(axis=1)
        .any()
    )
    for key, entry in files.items():
        source(key, small_genome, entry).check()


def test_a_file_gives_the_same_without_its_index(small_genome, rows, files, tmp_path):
    for key in ("alphamissense", "spliceai", "gnomad"):
        copy = shutil.copy(files[key], tmp_path)
        with_index, without = (
            annotated(source(key, small_genome, path), rows) for path in (files[key], copy)
        )
        assert with_index.equals(without) and with_index.notna().any().all()


def test_a_record_may_hold_several_alleles_and_genes(small_genome, tmp_path):
    entries = "C|OLD|0.1|0|0|0|1|1|1|1,C|OTHER|0.9|0|0|0|1|1|1|1,CTTT|OLD|0|0|0|0.3|1|1|1|1,CT|OLD|.|.|.|.|.|.|.|."
    info = f"AF=0.25,0.9,.;SpliceAI={entries}"
    records = [
        ("1", 5, ".", "CTT", "C,CTTT,CT", ".", "PASS", info),
        ("1", 9, ".", "A", "G", ".", "RF", "AF=0.3"),
    ]
    path = str(indexed(tmp_path / "a.vcf.gz", vcf_text(records, "AF", "SpliceAI")))
    rows = bare_rows(
        [
            ("chr1", 5, "CTT", "C"),
            ("chr1", 5, "C", "CT"),
            ("chr1", 5, "CT", "C"),
            ("chr1", 9, "A", "G"),
        ],
        "ENSG1.2",
    )
    (tmp_path / "symbols.csv").write_text("symbol,gene_id\nOLD,ENSG1\n")
    for key, entry, expected in [
        ("gnomad", path, [0.25, 0.1, np.nan, np.nan]),
        ("gnomad", {"files": path, "pass_only": False}, [0.25, 0.1, np.nan, 0.3]),
        ("spliceai", path, [np.nan] * 4),
        (
            "spliceai",
            {"files": path, "symbols": tmp_path / "symbols.csv"},
            [0.1, 0.3, np.nan, np.nan],
        ),
    ]:
        values = annotated(source(key, small_genome, entry), rows)
        assert values.iloc[:, 0].tolist() == pytest.approx(expected, nan_ok=True)
    named = annotated(source("scores", small_genome, {"files": path, "column": "AF"}, "mine"), rows)
    assert named["mine"].tolist() == pytest.approx([0.25, 0.9, np.nan, 0.3], nan_ok=True)


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_primateai_prefers_the_strand_of_the_gene(small_genome, tmp_path, name):
    site = {"chr": "1", "pos": 5, "ref": "A", "alt": "C", "refAA": "E", "altAA": "G"}
    table = pd.DataFrame(site | {"strand_1pos_0neg": [1, 0], "primateDL_score": [0.25, 0.75]})
    (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
    rows = bare_rows([("1", 5, "A", "C")] * 2, ["G", "H"])
    rows = rows.assign(strand=["+", "-"], amino_acids="E/G")
    values = source("primateai", small_genome, str(tmp_path / name)).annotate(rows)
    assert values["PrimateAI_score"].tolist() == [0.25, 0.75]


def test_an_info_list_is_read_by_allele_only_if_it_fits(small_genome, tmp_path):
    def values(number, alts, key="scores", text="0.1,0.3", **options):
        vcf = vcf_text([("1", 5, ".", "A", alts, ".", "PASS", f"AF={text}")], "AF")
        (path := tmp_path / "a.vcf").write_text(vcf.replace("Number=A", f"Number={number}"))
        lookup = source(key, small_genome, {"files": str(path)} | options, "AF" * (key == "scores"))
        return annotated(lookup, bare_rows([("1", 5, "A", "C")])).iloc[0, 0]

    assert values(".", "C", if_several="max") == pytest.approx(0.3)
    assert values("2", "C,G", if_several="mean") == pytest.approx(0.2)
    assert values(".", "G,C") == values("R", "C") == pytest.approx(0.3)
    for arguments, message in [
        ((".", "C"), "several values of AF"),
        ((".", "C", "gnomad"), "1:5: AF has several values"),
        (("A", "C"), "does not fit Number=A"),
        (("A", "G,C", "gnomad", "0.1"), "does not fit Number=A"),
    ]:
        with pytest.raises(InputError, match=message):
            values(*arguments)


def test_an_index_of_a_shorter_file_is_refused(tmp_path):
    lines = [("1", pos, "x") for pos in range(1, 20_000)]
    short = indexed(tmp_path / "short.tsv.gz", tabbed(lines[:15_000]))
    with pytest.raises(InputError, match="does not fit"):
        Tabix(indexed(tmp_path / "whole.tsv.gz", tabbed(lines)), index_of(short))


def test_a_named_score_comes_from_any_table(small_genome, tmp_path):
    text = "chr,hg19_pos,grch38_pos,ref,alt,REVEL,symbol\r\n1,3,.,A,C,0.9,X\r\n1,4,7, a,c ,0.2,X\r\n  \r\n,,,,,,\r\n1,4,7,A,C,0.4,Y\r\n"
    (tmp_path / "revel.csv").write_text(text)
    rows = bare_rows([("1", 7, "A", "C")] * 2).assign(gene_name=["X", "Y"])

    def values(**options):
        entry = {"files": str(tmp_path / "revel.csv"), "position_column": "grch38_pos"} | options
        return annotated(source("scores", small_genome, entry, "REVEL"), rows)["REVEL"].tolist()

    assert values(gene_column="symbol") == pytest.approx([0.2, 0.4])
    assert values(if_several="max") == pytest.approx([0.4, 0.4])
    with pytest.raises(InputError, match="several values of REVEL for 1:7 A>C"):
        values()


def test_absplice_2_counts_from_zero(small_genome, tmp_path):
    table = {
        "chrom": "chr1",
        "start": [6, 7],
        "end": [7, 8],
        "ref": "A",
        "alt": "C",
        "gene_id": "ENSG1",
    }
    pd.DataFrame(table | {"AbSplice_DNA_max": [0.25, 0.5]}).to_parquet(tmp_path / "ENSG1.parquet")
    values = annotated(
        source("absplice", small_genome, str(tmp_path)), bare_rows([("1", 7, "A", "C")], "ENSG1.1")
    )
    assert values["AbSplice_DNA"].tolist() == [0.25]


def test_scores_of_another_build_are_refused_though_a_quarter_match(small_genome, rows, tmp_path):
    shifted = {name: bases[37:] for name, bases in genome.SEQUENCES.items()}
    cadd = source(
        "cadd",
        small_genome,
        str(indexed(tmp_path / "cadd.tsv.gz", cadd_text(genome.all_snvs(shifted)))),
    )
    with pytest.raises(InputError, match=r"REF in .*cadd.tsv.gz disagrees with the genotypes"):
        cadd.annotate(rows)
    with pytest.raises(InputError, match=r"disagrees with .*genome.fa .* same genome build"):
        cadd.check()


def _damaged(path):
    path.write_bytes((data := path.read_bytes())[:300] + bytes(50) + data[350:])


@pytest.mark.parametrize(
    ("key", "change", "after", "message"),
    [
        (
            "cadd",
            lambda t: t.replace("PHRED", "PHREDD"),
            None,
            "no column 'PHRED'. Did you mean 'PHREDD'",
        ),
        (
            "cadd",
            lambda t: t.replace("\t0.", "\tabout 0."),
            None,
            r"1:\d+, column 'RawScore': 'about 0.\d+' is not a number",
        ),
        (
            "cadd",
            lambda t: t.replace("\n1\t", "\nNC_1\t").replace("\n2\t", "\nNC_2\t"),
            None,
            "has contigs NC_1, NC_2",
        ),
        ("cadd", lambda t: t.replace("#Chrom", "##"), None, "no header line"),
        ("cadd", str, lambda path: path.write_bytes(path.read_bytes()[:-2000]), "does not fit"),
        ("cadd", str, _damaged, "cannot be read"),
        ("gnomad", str, None, "no INFO field 'AF'"),
        ("spliceai", str, None, "no INFO field 'SpliceAI'"),
        ("alphamissense", str, None, "no column 'am_pathogenicity'"),
    ],
)
def test_check_finds_a_bad_file(small_genome, tmp_path, key, change, after, message):
    text = cadd_text(genome.all_snvs())
    path = indexed(
        tmp_path / "scores.tsv.gz",
        change(text.replace("PHRED", "FILTER") if key == "gnomad" else text),
    )
    if after:
        after(path)
    with pytest.raises(InputError, match=message):
        source(key, small_genome, str(path)).check()


def test_a_truncated_stream_is_an_error(small_genome, rows, tmp_path):
    (tmp_path / "cadd.tsv.gz").write_bytes(
        gzip.compress(cadd_text(genome.all_snvs()).encode())[:-500]
    )
    with pytest.raises(InputError, match=r"cadd\.tsv\.gz cannot be read"):
        source("cadd", small_genome, str(tmp_path / "cadd.tsv.gz")).annotate(rows)


@pytest.mark.reference
def test_real_frequencies_equal_those_that_htslib_reads(reference):
    gnomad = next(reference("annotation").glob("formats/gnomad*.vcf.gz"))
    for path, field in [
        (gnomad, "AF"),
        (gnomad, "AF_nfe"),
        (next(reference("real").glob("*sites.vcf.gz")), "AF"),
    ]:
        expected = {}
        for record in VCF(path):
            frequencies = np.atleast_1d(np.array(record.INFO.get(field, np.nan), float))
            for alt, frequency in zip(record.ALT, frequencies, strict=True):
                if 1 in (len(record.REF), len(alt)):
                    expected["chr" + record.CHROM, record.POS, record.REF, alt] = min(
                        frequency, 1 - frequency
                    )
        entry = {"files": str(path), "field": field, "pass_only": False}
        values = annotated(source("gnomad", None, entry), bare_rows(list(expected)))["external_MAF"]
        assert values.tolist() == pytest.approx(list(expected.values()), abs=1e-6, nan_ok=True)
        assert (values > 0).any()


@pytest.mark.reference
def test_a_real_run_of_absplice_gives_the_largest_over_tissues(reference):
    path = reference("annotation") / "formats/absplice_dna.csv"
    expected = (
        pd.read_csv(path).groupby(["variant", "gene_id"], as_index=False)["AbSplice_DNA"].max()
    )
    sites = [(c, int(pos), ref, alt) for c, pos, ref, alt in expected["variant"].str.split("[:>]")]
    values = annotated(
        source("absplice", None, str(path)), bare_rows(sites, expected["gene_id"] + ".3")
    )
    assert values["AbSplice_DNA"].tolist() == pytest.approx(
        expected["AbSplice_DNA"].tolist(), rel=1e-6
    )


@pytest.mark.reference
def test_scores_equal_those_of_veps_plugins(reference):
    folder = reference("annotation") / "vep"
    records = []
    with pysam.VariantFile(folder / "chr21.madeup_plugins.vcf.gz") as vcf:
        fields = vcf.header.info["CSQ"].description.split("Format: ")[1].split("|")
        for record in vcf:
            site = {
                "chrom": record.chrom,
                "pos": record.pos,
                "ref": record.ref,
                "alt": record.alts[0],
            }
            records += [
                site | dict(zip(fields, entry.split("|"), strict=True))
                for entry in record.info["CSQ"]
            ]
    vep = pd.DataFrame(records).query("BIOTYPE == 'protein_coding'")
    context = {
        "gene_id": "Gene",
        "gene_name": "SYMBOL",
        "transcript_id": "Feature",
        "amino_acids": "Amino_acids",
    }
    rows = vep.assign(
        **{ours: vep[theirs] for ours, theirs in context.items()},
        strand=np.where(vep["STRAND"] == "1", "+", "-"),
        Consequence_missense_variant=vep["Consequence"].str.contains("missense").astype(int),
    )

    def numbers(pattern):
        return vep.filter(regex=pattern).replace("", "nan").astype(float).max(axis=1)

    for key, column, expected in [
        ("cadd", "CADD_raw", numbers("CADD_RAW")),
        ("cadd", "CADD_PHRED", numbers("CADD_PHRED")),
        ("alphamissense", "alphamissense", numbers("am_pathogenicity")),
        ("spliceai", "SpliceAI_delta_score", numbers("SpliceAI_pred_DS")),
        (
            "primateai",
            "PrimateAI_score",
            numbers("PrimateAI").where(rows["Consequence_missense_variant"] == 1),
        ),
    ]:
        values = annotated(source(key, None, str(folder / f"madeup_scores/*{key}*.gz")), rows)[
            column
        ]
        assert expected.notna().sum() > 20
        assert values.tolist() == pytest.approx(expected.tolist(), rel=1e-6, nan_ok=True), key

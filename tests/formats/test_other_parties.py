"""Files that other parties write: summary statistics, gene models, gene IDs and joined files."""

import gzip
import math
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genome
from formats.test_people_ids import write_workbook
from genome import cadd_text, indexed, tabbed, vcf_text
from helpers import write_config
from rvflow.annotate.blocks import annotate_block
from rvflow.annotate.build import join_annotations
from rvflow.annotate.pairs import pairs_from_gene_model
from rvflow.annotate.score_files import open_variant_file
from rvflow.annotate.source import open_source
from rvflow.config.load import load_config
from rvflow.deeprvat.seed_genes import read_seed_genes
from rvflow.formats.genomes.builds import check_fits_fasta, check_fits_variants
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.formats.tables.variant_tables import VariantTable
from rvflow.pipeline.check import check_inputs
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.replication.gene_lists import find_genes, read_gene_list
from rvflow.replication.studies import StudyTable
from rvflow.runtime import left_out
from rvflow.runtime.errors import InputError

SSF = "chromosome base_pair_location effect_allele other_allele beta standard_error p_value\n"
PLINK = "#CHROM POS REF ALT BETA SE P\n"


def signals(folder, text, max_p=5e-8):
    (folder / "gwas.tsv").write_text(text.replace(" ", "\t"))
    return VariantTable(folder / "gwas.tsv").summarise(max_p, None).signals


@given(st.lists(st.tuples(st.integers(100, 999), st.integers(9, 5000)), min_size=1, max_size=20))
def test_p_values_keep_their_written_exponent(tmp_path_factory, parts):
    lines = [f"1 5 A C 1 1 {digits / 100}e-{exponent}\n" for digits, exponent in parts]
    found = signals(tmp_path_factory.mktemp("p"), PLINK + "".join(lines))
    expected = [math.log(digits / 100) - exponent * math.log(10) for digits, exponent in parts]
    assert found["log_p"].tolist() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        PLINK + "1 3 A C 1 0.1 1e-400\n1 1 A C -60 1 0\n1 2 A C 50 1 0.0\n1 4 A C 1 1 1e-300\n",
        PLINK + "1 2 A C 8 1 0\n1 1 A C 9 1 0\n1 3 A C 1 1 4e-1123\n1 4 A C 1 1 8e\u2212697\n",
        "chr pos ref alt beta se LOG10P\n1 2 A C 50 1 Inf\n1 1 A C 60 1 inf\n1 3 A C 1 1 900\n1 4 A C 1 1 9\n",
    ],
)
def test_p_values_of_zero_rank_first_and_by_their_effect(tmp_path, text):
    found = signals(tmp_path, text).sort_values("log_p")
    assert found["pos"].tolist() == [1, 2, 3, 4] and found["log_p"].is_unique


def test_a_p_value_rounded_to_zero_is_no_discovery(tmp_path):
    (path := tmp_path / "study.csv").write_text("trait,gene,p\nldl,A,0.0312\nldl,B,0.0000\n")

    def hits(max_p):
        return StudyTable(path, False, max_p, None, None, None).hits({"ldl": ["ldl"]}, [])["ldl"]

    assert hits(1e-3)["gene"].tolist() == ["B"]
    with pytest.raises(
        InputError, match=r"line 3, .*'0.0000' is rounded, and may be above 2.5e-07"
    ):
        hits(2.5e-7)


def test_gwas_ssf_missing_values_are_counted(tmp_path):
    with left_out.collecting() as entries:
        found = signals(tmp_path, SSF + "1 1500 A G 0.2 0.03 2.6e-12\n1 2500 C T #NA #NA #NA\n")
    assert found["pos"].tolist() == [1500]
    assert [(entry.number, entry.reason) for entry in entries] == [(1, "they have no p-value")]


@pytest.mark.parametrize(
    ("header", "places", "keys"),
    [
        (SSF, ["23 1500", "24 1500", "25 3100"], ["X", "Y", "MT"]),
        (PLINK, ["23 1500", "25 12000", "26 3100"], ["X", "X", "MT"]),
        (SSF, ["25 12000", "26 3100"], ["X", "MT"]),  # PLINK's numbers under new column names
        (SSF, ["25 12000", "25 600000"], ["X", "X"]),
    ],
)
def test_chromosome_25_follows_the_files_format(tmp_path, header, places, keys):
    text = header + "".join(f"{place} A G 1 1 1e-9\n" for place in places)
    assert signals(tmp_path, text)["key"].tolist() == keys


def test_summary_statistics_joined_from_chromosomes(tmp_path):
    text = "".join(f"{PLINK}{chrom} 5 A C 1 1 1e-9\n" for chrom in "123")
    assert signals(tmp_path, text)["key"].tolist() == ["1", "2", "3"]


def snvs(n, shift=0):
    """Variants of the small genome, half of them with ALT first."""
    sites = pd.DataFrame(genome.all_snvs(), columns=["chrom", "pos", "ref", "alt"])
    sites = sites.sample(n, random_state=0, ignore_index=True)
    sites.loc[::2, ["ref", "alt"]] = sites.loc[::2, ["alt", "ref"]].to_numpy()
    return sites.assign(key=sites.pop("chrom").str[3:], pos=sites["pos"] + shift)


@pytest.mark.parametrize(
    ("n", "shift", "message"),
    [
        (1, 600_000, "1 of 1 variants .* another genome build"),
        (30, 37, "another genome build"),
        (3000, 37, "another genome build"),
        (30, -1, "positions start at 0"),
    ],
)
def test_alleles_tell_the_genome_build(small_genome, n, shift, message):
    check_fits_fasta("gwas", snvs(n), small_genome.reference)
    with pytest.raises(InputError, match=message):
        check_fits_fasta("gwas", snvs(n, shift), small_genome.reference)


def test_what_says_nothing_about_the_build_is_not_held_against_a_file(small_genome):
    sites, reference = snvs(30, 37), small_genome.reference
    for harmless in ({"ref": "I", "alt": "D"}, {"key": "22"}, {"pos": 0}):
        check_fits_fasta("gwas", pd.concat([snvs(5), sites.assign(**harmless)]), reference)
    with pytest.raises(InputError, match="does not fit"):
        check_fits_fasta("gwas", pd.concat([snvs(5), sites]), reference)


def test_without_a_fasta_the_cohorts_variants_tell_the_build():
    cohort = pd.DataFrame(genome.cohort_sites(), columns=["chrom", "pos", "ref", "alt"])
    check_fits_variants("gwas", snvs(1000), cohort)
    with pytest.raises(InputError, match="gwas does not fit the genotypes"):
        check_fits_variants("gwas", snvs(1000, 37), cohort)


@pytest.mark.parametrize("shift", [0, 37])
def test_check_refuses_summary_statistics_of_another_build(tmp_path, shift):
    genome.write_genome(tmp_path)
    genome.write_cohort(tmp_path, genome.cohort_sites())
    people = [(f"s{n:04}", n * 37 % 101) for n in range(100)]
    (tmp_path / "traits.tsv").write_text(tabbed([("sample", "t"), *people]))
    gwas = snvs(40, shift).rename(columns={"key": "chrom"}).assign(p=1e-9)
    gwas.to_csv(tmp_path / "gwas.csv", index=False)
    conditional = {"summary_statistics": {"t": "gwas.csv"}, "select": {"choose": "best"}}
    config = write_config(
        tmp_path,
        genotypes={"store": "store.h5"},
        reference={"fasta": "genome.fa", "genes": "genes.gtf"},
        phenotypes={"tables": ["traits.tsv"]},
        phenotype_sets={
            "s": {"traits": ["t"], "methods": ["burden_skat"], "conditional": conditional}
        },
    )
    refusal = pytest.raises(InputError, match=r"gwas.csv does not fit .* another genome build")
    with refusal if shift else nullcontext():
        check_inputs(load_config(config))


@pytest.mark.parametrize("has_index", [False, True])
def test_unused_lines_of_a_score_file_are_counted_also_from_the_cache(
    small_genome, tmp_path, has_index
):
    sites = [site for site in genome.cohort_sites() if len(genome.genes_at(*site[:2])) == 1]
    store, pairs = genome.write_cohort(tmp_path, sites[:20]), tmp_path / "pairs"
    reference = small_genome.reference.path.parent
    pairs_from_gene_model(
        store, reference, reference.parent / "genes.gtf", 300, pairs, tmp_path / "genes"
    )
    lines = [
        (*site, "RENAMED" if n < 3 else genome.genes_at(*site[:2])[0][1], 0.5)
        for n, site in enumerate(sites[:31])
    ]
    path, text = tmp_path / "mine.tsv.gz", "#chrom\tpos\tref\talt\tgene_id\tx\n" + tabbed(lines)
    indexed(path, text) if has_index else path.write_bytes(gzip.compress(text.encode()))
    config = load_config(genome.annotation_config(tmp_path, scores={"x": {"files": path.name}}))
    plan, block = Plan(config)[Annotation], tmp_path / "block.parquet"
    source = open_source("scores", small_genome, plan.sources["scores.x"].arguments)
    for attempt in ("computed", "cached"):
        annotate_block(source, pairs, (1, 1), tmp_path / "cache", [], block)
        sources = [joined | {"blocks": [block]} for joined in plan.joined()]
        with left_out.collecting() as entries:
            join_annotations(pairs, sources, [], tmp_path / attempt, tmp_path / "coverage.tsv")
        assert {entry.unit: entry.number for entry in entries} == {"line": 11, "variant": 3}
        rows = pd.read_parquet(tmp_path / attempt)
        assert rows["x"].count() == 17 and rows.filter(like="__").columns.empty


def refseq_lines(tag, is_gtf):
    """PLUS has its true transcript, a longer one, and a predicted one that is longer still."""
    contig, gene = "NC_000001.11", "gene_biotype=protein_coding"
    first = genome.coding_positions("ENSG01")[0]
    lines = [("gene", 1001, 1700, f"ID=gene-PLUS;Name=PLUS;{gene}", f"gene_id=PLUS;{gene}")]
    for name, end, tags in [("XM_3.1", 600, ""), ("NM_2.1", 300, ""), ("NM_1.4", 90, tag)]:
        ids = f"transcript_id={name};tag={tags or 'basic'}"
        lines += [
            (kind, first, first + end - 1, f"{link};{ids}", f"gene_id=PLUS;{ids}")
            for kind, link in [
                ("mRNA", f"ID=rna-{name};Parent=gene-PLUS"),
                ("exon", f"Parent=rna-{name}"),
                ("CDS", f"Parent=rna-{name}"),
            ]
        ]

    def attributes(gff, gtf):
        return gtf.replace("=", ' "').replace(";", '"; ') + '";' if is_gtf else gff

    return [
        (contig, "BestRefSeq", kind, start, end, ".", "+", 0, attributes(*texts))
        for kind, start, end, *texts in lines
    ]


@pytest.mark.parametrize("is_gtf", [False, True])
@pytest.mark.parametrize(
    ("tag", "chosen"),
    [("MANE Select", "NM_1.4"), ("RefSeq Select", "NM_1.4"), ("MANE Plus Clinical", "NM_2.1")],
)
def test_refseq_gene_models(small_genome, tmp_path, tag, chosen, is_gtf):
    (tmp_path / "genes").write_text(tabbed(refseq_lines(tag, is_gtf)))
    genes = read_gene_model(tmp_path / "genes", small_genome.reference).genes
    found = genes[["gene_id", "gene_name", "chrom", "transcript_id"]].to_numpy().tolist()
    assert found == [["PLUS", "PLUS", "chr1", chosen]]


def test_genes_that_the_model_loses_are_counted(small_genome, tmp_path):
    ids = 'gene_id "ENSG{0}"; transcript_id "ENST{0}"; gene_name "PAR";'
    places = [("chr1", "1.5"), ("chr2", "1.5_PAR_Y"), ("chr9", "2.1")]
    lines = [(chrom, "x", "CDS", 10, 99, ".", "+", 0, ids.format(n)) for chrom, n in places]
    (tmp_path / "genes.gtf").write_text(tabbed(lines))
    model = read_gene_model(tmp_path / "genes.gtf", small_genome.reference)
    assert model.genes[["gene_id", "chrom"]].to_numpy().tolist() == [["ENSG1.5", "chr1"]]
    assert {why: n for why, n in model.left_out.items() if n} == {
        "they lie on contigs that the FASTA lacks": 1
    }


def test_lifted_gene_ids_match_any_version(tmp_path):
    ids = ["ENSG00000900001.7_10", "ENSG00000900002.13_17", "ENSG00000900003.1"]
    genes = pd.DataFrame({"gene_id": ids, "gene_name": ["A", "B", "C"]})
    names = ["ENSG00000900001", "ensg00000900002.14", "ENSG00000900003.1_2"]
    (tmp_path / "list.txt").write_text("\n".join(names))
    assert find_genes(read_gene_list(tmp_path / "list.txt"), genes).tolist() == ids
    (tmp_path / "seeds.tsv").write_text(tabbed([("trait", "gene"), *(("t", n) for n in names)]))
    assert read_seed_genes(tmp_path / "seeds.tsv", genes, ["t"])["gene_id"].tolist() == ids


def test_gene_lists_may_be_workbooks_or_repeat_their_header(tmp_path):
    lines = [["gene", "source"], ["A", "OMIM"], ["gene", "source"], ["B", "a paper"]]
    (tmp_path / "list.tsv").write_text(tabbed(lines))
    write_workbook(tmp_path / "list.xlsx", genes=lines)
    for name in ("list.tsv", "list.xlsx"):
        assert read_gene_list(tmp_path / name)[0].tolist() == ["A", "B"]
    write_workbook(tmp_path / "two.xlsx", genes=lines, more=lines)
    with pytest.raises(InputError, match="has the sheets genes, more"):
        read_gene_list(tmp_path / "two.xlsx")


def test_absplice_may_repeat_its_header(small_genome, tmp_path):
    header = "chrom pos ref alt gene_id AbSplice_DNA_Liver AbSplice_DNA_max\n"
    text = f"{header}chr1 100 A G ENSG01 0.21 0.21\n{header}chr1 200 C T ENSG01 0.03 0.05\n"
    (tmp_path / "ENSG01.tsv.gz").write_bytes(gzip.compress(text.replace(" ", "\t").encode()))
    rows = pd.DataFrame({"chrom": "chr1", "pos": [100, 200], "ref": ["A", "C"], "alt": ["G", "T"]})
    rows = rows.assign(
        gene_id="ENSG01.7_1", gene_name="", strand="", transcript_id="", amino_acids=""
    )
    found = open_source("absplice", small_genome, {"files": [tmp_path]}).annotate(rows)
    assert found["AbSplice_DNA"].tolist() == pytest.approx([0.21, 0.05])


@pytest.mark.parametrize("has_index", [False, True])
def test_score_files_joined_with_their_headers_give_every_line(tmp_path, has_index):
    sites, path = genome.all_snvs(), tmp_path / "cadd.tsv.gz"
    text = "".join(cadd_text(sites[start : start + 7]) for start in range(0, len(sites), 7))
    indexed(path, text) if has_index else path.write_bytes(gzip.compress(text.encode()))
    file = open_variant_file(path)
    assert file.count_lines() == len(sites)
    for step in (1, 997):
        places = pd.DataFrame(
            [(c[3:], pos) for c, pos, *_ in sites[::step]], columns=["chrom", "pos"]
        )
        found = pd.concat(file.rows_at(places, ["Ref", "Alt", "RawScore"]))
        found = found.merge(places.drop_duplicates())
        assert len(found) == 3 * len(places.drop_duplicates())
        expected = [genome.score(f"chr{r.chrom}", r.pos, r.Ref, r.Alt) for r in found.itertuples()]
        assert np.array_equal(found["RawScore"].astype(float), expected)


@pytest.mark.parametrize(
    "text",
    [
        "#chrom\tpos\ta\tb\n1\t5\t0\t1\n#chrom\tpos\tb\ta\n1\t6\t1\t0\n",
        vcf_text([], "AF") + vcf_text([], "AF").replace("Number=A", "Number=R"),
    ],
)
def test_files_joined_with_different_headers_are_refused(tmp_path, text):
    (tmp_path / "scores.tsv").write_text(text)
    with pytest.raises(InputError, match="joined from files with different headers"):
        list(open_variant_file(tmp_path / "scores.tsv").rows([]))

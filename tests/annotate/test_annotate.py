from collections import Counter

import numpy as np
import pandas as pd
import pytest

from helpers import gene_source, write_store
from rvflow.annotate import line_counts
from rvflow.annotate.build import annotate_from_gene_model
from rvflow.annotate.coverage import Coverage
from rvflow.annotate.user_tables import UserTable
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.runtime import left_out
from rvflow.runtime.errors import InputError
from rvflow.units.genes import genes_of_block

# PLUS reads ATG CAA CAA ... TAA on 1001-1060. MINUS overlaps it on the other strand.
SEQUENCE = "C" * 1000 + "ATG" + "CAA" * 18 + "TAA" + "C" * 1000
GENES = [
    ("PLUS", "protein_coding", "+", 1001, 1060),
    ("MINUS", "protein_coding", "-", 1011, 1040),
    ("RNA", "lncRNA", "+", 900, 1100),
]
SITES = [
    (700, "C", "T"),
    (699, "CCC", "C"),
    (701, "C", "T"),
    (1013, "C", "T"),
    (1014, "A", "G"),
    (1360, "C", "T"),
    (1361, "C", "T"),
]


@pytest.fixture
def annotate(tmp_path):
    (tmp_path / "ref.fa").write_text(f">chr1\n{SEQUENCE}\n")
    index_fasta(tmp_path / "ref.fa", tmp_path / "reference")
    lines = [
        f'1\tx\t{feature}\t{start}\t{end}\t.\t{strand}\t0\tgene_id "{gene}"; transcript_id "{gene}1"; gene_biotype "{kind}";\n'
        for gene, kind, strand, start, end in GENES
        for feature in ("exon", "CDS")
    ]
    (tmp_path / "genes.gtf").write_text("".join(lines))
    variants = pd.DataFrame(sorted(SITES), columns=["pos", "ref", "alt"]).assign(chrom="chr1")
    genotypes = np.eye(20, len(SITES))
    genotypes[:, 4] = [1, np.nan, *[2] * 18]
    store = write_store(tmp_path / "store.h5", genotypes, variants=variants)

    def rows(*table_texts):
        tables = [tmp_path / f"table{number}.tsv" for number in range(len(table_texts))]
        for path, text in zip(tables, table_texts, strict=True):
            path.write_text(text)
        sources = tmp_path / "reference", tmp_path / "genes.gtf", tables
        annotate_from_gene_model(
            store, *sources, 300, tmp_path / "annotations", tmp_path / "genes.parquet"
        )
        return pd.read_parquet(tmp_path / "annotations").set_index(["gene_id", "pos"]).sort_index()

    return rows


def test_variants_join_coding_genes_within_300_bases(annotate):
    rows = annotate()
    assert rows.loc["PLUS"].index.tolist() == [699, 701, 1013, 1014, 1360]
    assert rows.loc["MINUS"].index.tolist() == [1013, 1014]
    assert "RNA" not in rows.index


def test_overlapping_genes_each_get_their_own_consequence(annotate):
    rows = annotate()
    assert rows.loc[("PLUS", 1013), ["is_plof", "Consequence_stop_gained"]].tolist() == [1, 1]
    assert rows.loc[("MINUS", 1013), ["is_plof", "Consequence_missense_variant"]].tolist() == [0, 1]
    positions = rows["protein_position"].dropna().to_dict()
    assert positions == {
        ("MINUS", 1013): 10,
        ("MINUS", 1014): 9,
        ("PLUS", 1013): 5,
        ("PLUS", 1014): 5,
    }


def test_frequencies_leave_out_missing_calls_and_genes_count_the_minor_allele(annotate, tmp_path):
    row = annotate().loc[("PLUS", 1014)]
    assert (row["AF"], row["MAF"]) == pytest.approx((37 / 38, 1 / 38))
    assert row["MAF_MB"] == pytest.approx(38 / 37**0.5)
    genes = genes_of_block(tmp_path / "genes.parquet").query("gene_id == 'PLUS'")
    missense = ["Consequence_missense_variant"]
    source = gene_source(tmp_path / "store.h5", tmp_path / "annotations", tmp_path, max_maf=0.1)
    [gene] = source.read(genes, missense, lambda rows: rows[missense[0]] > 0)
    assert gene.genotypes.samples.tolist() == [0, 1]
    assert np.array_equal(gene.genotypes.values, [1, np.nan], equal_nan=True)


def test_user_tables_join_by_variant_or_by_gene(annotate):
    by_variant = "## CADD\n#Chrom\tPos\tRef\tAlt\tcadd_phred\n1\t1013\tc\tt\t30\n1\t1013\tC\tG\t9\n"
    by_gene = "chrom;pos;ref;alt;gene_id;score\n\nchr1;1013;C;T;PLUS;0,5\n"
    rows = annotate(by_variant, by_gene)
    assert rows["CADD_PHRED"].dropna().to_dict() == {("MINUS", 1013): 30, ("PLUS", 1013): 30}
    assert rows["score"].dropna().to_dict() == {("PLUS", 1013): 0.5}


def test_a_table_of_another_build_is_refused_though_some_rows_match(annotate, tmp_path):
    lines = [*(f"1 {pos} G T 1\n" for pos in range(690, 1400)), "1 1013 C T 1\n"]
    with pytest.raises(InputError, match=r"REF in .*table0.tsv disagrees with the genotypes"):
        annotate("chrom pos ref alt x\n" + "".join(lines))
    with pytest.raises(InputError, match=r"disagrees with .*ref.fa"):
        UserTable(tmp_path / "table0.tsv").check(Reference(tmp_path / "reference"))


def test_the_cadd_filter_keeps_what_is_unknown(annotate, tmp_path):
    annotate("chrom pos ref alt CADD_PHRED\n1 701 C T 5\n1 1013 C T 5.1\n")
    genes = genes_of_block(tmp_path / "genes.parquet").query("gene_id == 'PLUS'")
    for min_cadd, positions in [(5, [699, 1013, 1014, 1360]), (None, [699, 701, 1013, 1014, 1360])]:
        files = tmp_path / "store.h5", tmp_path / "annotations", tmp_path
        [gene] = gene_source(*files, max_maf=0.1, min_cadd=min_cadd).read(genes, ["CADD_PHRED"])
        assert len(gene.annotations) == len(positions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chrom pos ref alt x\n1 1012 C T 1\n", "matches 0 of 7 variants"),
        ("chrom pos ref alt x\n1 1013 C T 1\n1 1013 C T 2\n", "several rows .* chr1:1013 C>T"),
        ("chrom pos ref alt x\n1 1013 C T high\n", "line 2, column 'x': 'high' is not a number"),
        ("chrom pos ref alt maf\n1 1013 C T 1\n", "has column maf, which rvflow computes"),
        ("chrom pos x\n1 1013 1\n", "lacks column ref, alt"),
    ],
)
def test_bad_tables_are_refused_and_leave_nothing(annotate, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        annotate(text)
    assert not (tmp_path / "annotations").exists()


def test_every_line_of_a_table_is_used_or_counted(annotate):
    lines = [
        *["1 1,013 C T ENSG 1", "1.0 1,013 C T plus 2", "chr1 701 CA TA,GA PLUS 3"],
        *["1 699 C CCC PLUS 4", "1 702 C T PLUS 5", "1 1014 - A PLUS 6", "2 701 C T PLUS 7"],
    ]
    with left_out.collecting() as entries:
        rows = annotate("chrom pos ref alt gene_id x\n" + "\n".join(lines))
    assert rows["x"].dropna().to_dict() == {("PLUS", 701): 3, ("PLUS", 1013): 2}
    assert {entry.reason: entry.number for entry in entries if entry.unit == "line"} == {
        line_counts.OTHER_GENE: 1,
        line_counts.SWAPPED: 1,
        line_counts.NO_VARIANT: 1,
        line_counts.NOT_BASES: 1,
        line_counts.OTHER_CONTIG: 1,
    }


@pytest.mark.parametrize("kind", ["str", "float64", "category"])
def test_a_parquet_tables_lines_are_counted_too(tmp_path, kind):
    table = pd.DataFrame({"chrom": [23, 23, 2, 2, 2], "pos": range(5, 10), "ref": "A", "alt": "C"})
    table.astype({"chrom": kind}).assign(x=0.5).to_parquet(tmp_path / "x.parquet")
    given = UserTable(tmp_path / "x.parquet")
    assert given.columns_for(table[:1].assign(chrom="chrX"))["x"].tolist() == [0.5]
    assert +given.line_counts().fates == {
        line_counts.USED: 1,
        line_counts.NO_VARIANT: 1,
        line_counts.OTHER_CONTIG: 3,
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("NC_1 1013 C T PLUS", "contig names"),
        ("1 1013 T C PLUS", "REF and ALT swapped"),
        ("1 1012 C T PLUS", "positions that start at 1"),
        ("1 1013 C T 7157", "the gene model's IDs or symbols"),
        ("1 1013 - T PLUS", "anchor base"),
    ],
)
def test_a_table_that_matches_nothing_is_refused_with_the_cause(annotate, line, cause):
    with pytest.raises(InputError, match=f"matches 0 of 7 variants .*{cause}"):
        annotate(f"chrom pos ref alt gene_id x\n{line} 1\n")


@pytest.mark.parametrize(
    ("n_matched", "n_lines", "is_refused"),
    [(8, 10, False), (8, 5000, False), (5000, 10**9, False), (8, 10**6, True), (1, 100, True)],
)
def test_a_short_list_and_a_genome_wide_file_may_match_little(n_matched, n_lines, is_refused):
    rows = pd.DataFrame({"chrom": "1", "gene_id": "G", "pos": range(100_000)})
    coverage = Coverage("mine", True)
    coverage.add(rows, rows[["pos"]].where(rows["pos"] < n_matched), True)
    fates = {line_counts.USED: n_matched, line_counts.NO_VARIANT: n_lines - n_matched}
    coverage.lines = line_counts.LineCounts(Counter(fates))
    if is_refused:
        with pytest.raises(InputError, match="same genome build"):
            coverage.summary()
    else:
        assert coverage.summary()["matched"] == n_matched

import gzip

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF

from helpers import gene_source, write_store
from rvflow.annotate.build import annotate_from_gene_model
from rvflow.annotate.consequences import genes_and_consequences
from rvflow.columns import PLOF_TERMS, STORE_ROW, consequence
from rvflow.errors import InputError
from rvflow.formats.fasta import Reference, index_fasta
from rvflow.formats.gene_model import read_gene_model
from rvflow.methods.genes import genes_of_block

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


@pytest.fixture(scope="module")
def real_reference(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "reference"
    index_fasta(next(reference("real").glob("*.fa.gz")), folder)
    return Reference(folder)


@pytest.mark.reference
def test_every_dialect_gives_the_same_gene_model(reference, real_reference, tmp_path):
    paths = [*reference("real").glob("*.gtf.gz"), *reference("real").glob("*.gff3.gz")]
    for path in list(paths):
        text = gzip.decompress(path.read_bytes()).decode()
        gencode = text.replace("gene_biotype", "gene_type").replace(
            "transcript_biotype", "transcript_type"
        )
        paths.append(tmp_path / path.stem)
        paths[-1].write_text(
            "".join(f"chr{line}" if line[0] != "#" else line for line in gencode.splitlines(True))
        )
    first, *others = (read_gene_model(path, real_reference) for path in paths)
    columns = ["gene_id", "feature", "start", "end", "strand", "phase"]
    for other in others:
        assert other.genes.equals(first.genes)
        assert sorted(other.chosen[columns].to_numpy().tolist()) == sorted(
            first.chosen[columns].to_numpy().tolist()
        )


@pytest.mark.reference
def test_snv_consequences_agree_with_vep(reference, real_reference):
    model = read_gene_model(next(reference("real").glob("*windows.gtf.gz")), real_reference)
    gene_of = dict(zip(model.genes["transcript_id"], model.genes["gene_id"], strict=True))
    for path in reference("annotation").glob("vep/chr20.*.vep.vcf.gz"):
        vcf = VCF(path)
        fields = (
            vcf.get_header_type("CSQ")["Description"].strip('"').split("Format: ")[1].split("|")
        )
        sites, expected = [], set()
        for record in vcf:
            if len(record.REF) == len(record.ALT[0]) == 1:
                for entry in record.INFO["CSQ"].split(","):
                    effect = dict(zip(fields, entry.split("|"), strict=True))
                    if gene := gene_of.get(effect["Feature"]):
                        expected |= {
                            (len(sites), gene, term) for term in effect["Consequence"].split("&")
                        }
                sites.append((record.CHROM, record.POS, record.REF, record.ALT[0]))
        variants = pd.DataFrame(sites, columns=["chrom", "pos", "ref", "alt"]).sort_values("pos")
        rows = genes_and_consequences(variants, model, real_reference, 300)
        assert rows["Consequence_missense_variant"].sum() > 100
        for term in [*PLOF_TERMS, "missense_variant"]:
            ours = rows.loc[rows[consequence(term)] == 1, [STORE_ROW, "gene_id"]]
            assert set(map(tuple, ours.to_numpy())) == {
                call[:2] for call in expected if call[2] == term
            }, term

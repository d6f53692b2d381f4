"""Reading VEP's recorded output, and running the real program where it is on PATH."""

import gzip
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF

import genome
from helpers import read_tsv, run, rvflow
from rvflow.annotate.condel import Condel
from rvflow.annotate.coverage import Coverage
from rvflow.annotate.sources.vep_output import VepOutput
from rvflow.formats.columns import CONSEQUENCES, MISSENSE, TERMS, consequence
from rvflow.runtime.errors import InputError

needs_vep = pytest.mark.skipif(not shutil.which("vep"), reason="needs Ensembl VEP on PATH")
FIELDS = {"sift_score": "SIFT", "polyphen_score": "PolyPhen", "condel_score": "Condel"}


def read(path, rows, condel=None, gnomad_field="gnomADe_AF", **columns):
    return VepOutput(None, [path], condel, gnomad_field, columns).annotate(rows).reindex(rows.index)


def picked_by_vep(table, sites):
    """The rows of a --per_gene table, with what rvflow would know of each."""
    with gzip.open(table, "rt") as file:
        header = next(n for n, line in enumerate(file) if line[:2] != "##")
    rows = read_tsv(table, skiprows=header, na_values="-").query("BIOTYPE == 'protein_coding'")
    known = [
        (record.ID, record.CHROM, record.POS, record.REF, record.ALT[0]) for record in VCF(sites)
    ]
    rows = rows.merge(
        pd.DataFrame(known, columns=["#Uploaded_variation", "chrom", "pos", "ref", "alt"])
    )
    flags = {
        consequence(t): rows["Consequence"].str.split(",").map(lambda terms, t=t: int(t in terms))
        for t in TERMS
    }
    first = (
        rows["Protein_position"].astype("str").str.extract(r"(\d+)[-/]", expand=False).astype(float)
    )
    context = {
        "gene_id": rows["Gene"] + ".5",
        "transcript_id": rows["Feature"],
        "gene_name": "",
        "strand": "+",
    }
    return rows.assign(**flags, **context, amino_acids="", protein_position=first)


def assert_same(values, expected, columns):
    for ours, theirs in columns.items():
        assert values[ours].tolist() == pytest.approx(
            expected[theirs].tolist(), rel=1e-6, nan_ok=True
        ), ours


@pytest.fixture(scope="module")
def recorded(reference):
    return reference("annotation") / "vep"


@pytest.fixture(scope="module")
def chr21(recorded):
    rows = picked_by_vep(recorded / "chr21.per_gene.tsv.gz", recorded / "chr21.input.vcf")
    # This table has bare scores, so only the lack of Condel shows which PolyPhen calls are unknown.
    return rows.assign(PolyPhen=rows["PolyPhen"].mask(rows["SIFT"].notna() & rows["Condel"].isna()))


@pytest.mark.reference
@pytest.mark.parametrize("name", ["per_gene.tsv", "all_transcripts.vcf", "default_format.txt"])
def test_every_layout_gives_what_veps_own_table_shows(recorded, chr21, name):
    # Monti et al.'s layout has no Condel column, so there it comes from the two tables.
    condel = recorded / "condel" if name == "default_format.txt" else None
    values = read(recorded / f"chr21.{name}.gz", chr21, condel)
    assert chr21["Condel"].notna().sum() > 20
    if name == "per_gene.tsv":
        values["polyphen_score"] = values["polyphen_score"].where(chr21["PolyPhen"].notna())
    assert_same(values, chr21, {name: name for name in CONSEQUENCES} | FIELDS)
    if condel is None:
        frequency = chr21["gnomADe_AF"].astype(float)
        assert_same(values, {"maf": np.minimum(frequency, 1 - frequency)}, {"external_MAF": "maf"})


@pytest.mark.reference
def test_without_the_genes_own_transcript_the_choice_is_deeprvats(recorded, chr21):
    values = read(recorded / "chr21.all_transcripts.vcf.gz", chr21.assign(transcript_id="none"))
    assert_same(values, chr21, {name: name for name in CONSEQUENCES} | FIELDS)


@pytest.mark.reference
@pytest.mark.parametrize("name", ["per_gene.tsv", "vcf"])
def test_plugins_become_columns(recorded, name):
    rows = picked_by_vep(
        recorded / "chr21.madeup_plugins.per_gene.tsv.gz", recorded / "chr21.input.vcf"
    )
    parts = rows["SpliceAI_pred"].str.split("|", expand=True)
    rows = rows.assign(
        gene_name=parts[0].fillna(""), splicing=parts[[1, 2, 3, 4]].astype(float).max(axis=1)
    )
    rows["PrimateAI"] = rows["PrimateAI"].where(rows[MISSENSE] == 1)
    values = read(recorded / f"chr21.madeup_plugins.{name}.gz", rows, far="DISTANCE")
    plugins = {
        "CADD_raw": "CADD_RAW",
        "CADD_PHRED": "CADD_PHRED",
        "PrimateAI_score": "PrimateAI",
        "far": "DISTANCE",
    }
    assert_same(
        values,
        rows,
        plugins | {"alphamissense": "am_pathogenicity", "SpliceAI_delta_score": "splicing"},
    )
    assert values.notna().any().all()


@pytest.mark.reference
def test_indels_are_found_in_a_table(reference, recorded):
    table = recorded / "chr20.eur503.per_gene.tsv.gz"
    rows = picked_by_vep(table, recorded / "chr20.real.vep.vcf.gz")
    assert (rows["ref"].str.len() != rows["alt"].str.len()).sum() > 20
    for path in (table, recorded / "chr20.real.vep.vcf.gz"):
        assert_same(read(path, rows), rows, {name: name for name in CONSEQUENCES})


@pytest.mark.reference
def test_output_for_another_build_or_without_a_field_is_refused(recorded, chr21):
    path = recorded / "chr21.per_gene.tsv.gz"
    with pytest.raises(InputError, match=r"agree on only \d+ of \d+ missense"):
        read(path, chr21.assign(**{MISSENSE: np.roll(chr21[MISSENSE], 7)}))
    with pytest.raises(InputError, match=r"no field 'gnomADe_NFE'\. Did you mean 'gnomADe_NFE_AF'"):
        read(path, chr21, gnomad_field="gnomADe_NFE")
    with pytest.raises(InputError, match="no INFO field CSQ"):
        read(recorded / "chr21.input.vcf", chr21)


@pytest.mark.reference
def test_condel_reproduces_its_plugin(recorded):
    grid = read_tsv(recorded / "condel/expected_grid.tsv")
    scores = Condel(recorded / "condel").scores(
        grid["sift"].to_numpy(), grid["polyphen"].to_numpy()
    )
    assert scores.tolist() == grid["condel"].tolist()


def test_records_of_several_alleles_and_unknown_polyphen_scores(tmp_path):
    fields = "Allele|Consequence|Gene|Feature|Protein_position|PolyPhen"
    header = f'##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: {fields}">\n'
    records = [
        (8, "CTT", "C,CTTT", "-|frameshift_variant|G|T|?-4|,TTT|splice_donor_variant|G|T|5-6|"),
        (
            20,
            "G",
            "A,T,GT",
            "A|missense_variant|G|T|9|benign(0.1),T|missense_variant|G|T|9|unknown(0)",
        ),
    ]
    lines = [
        (1, pos, ".", ref, alts, ".", ".", f"CSQ={entries}") for pos, ref, alts, entries in records
    ]
    (tmp_path / "a.vcf").write_text(header + genome.vcf_text(lines))
    sites = [(8, "CTT", "C"), (8, "C", "CT"), (20, "G", "A"), (20, "G", "T"), (20, "G", "GT")]
    rows = pd.DataFrame(sites, columns=["pos", "ref", "alt"]).assign(
        chrom="1", gene_id="G", transcript_id="T"
    )
    values = read(
        tmp_path / "a.vcf", rows.assign(gene_name="", strand="+", amino_acids="", **{MISSENSE: 0})
    )
    # The insertion at 8 is padded in its record, so VEP's call for it is not taken.
    np.testing.assert_array_equal(values["protein_position"], [4, np.nan, 9, 9, np.nan])
    np.testing.assert_allclose(values["polyphen_score"], [np.nan, np.nan, 0.1, np.nan, np.nan])


def read_records(folder, records, field="CADD_RAW", gene="G", **options):
    """Each record is REF, ALT and the value of `field` for each printed allele."""
    fields = f"Allele|Consequence|Gene|Feature|Protein_position|TSL|APPRIS|{field}"
    header = f'##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: {fields}">\n'
    lines = []
    for ref, alt, values in records:
        entries = ",".join(f"{a}|stop_gained|{gene}|T|9|1|P1|{v}" for a, v in values.items())
        lines.append((1, 8, ".", ref, alt, ".", ".", f"CSQ={entries}"))
    (folder / "a.vcf").write_text(header + genome.vcf_text(lines))
    rows = pd.DataFrame([record[:2] for record in records], columns=["ref", "alt"])
    rows = rows.assign(chrom="1", pos=8, gene_id="G", transcript_id="T", gene_name="", strand="+")
    return read(folder / "a.vcf", rows.assign(amino_acids="", **{MISSENSE: 0}), **options)


def test_a_record_split_after_vep_gets_only_its_own_entries(tmp_path):
    both = {"A": 1, "T": 2}
    records = [("G", alt, both) for alt in ("A", "T", "GA", "GT")]
    values = read_records(tmp_path, [*records, ("G", "C", {"T": 2}), ("GC", "G", {"-": 3})])
    np.testing.assert_array_equal(values["CADD_raw"], [1, 2, 1, 2, np.nan, 3])
    for record in [("GT", "G", {"-": 1, "T": 2}), ("G", "GT", {"T": 1, "GT": 2}), ("G", "C", both)]:
        with pytest.raises(InputError, match=r"a\.vcf, 1:8 .* cannot be told"):
            read_records(tmp_path, [record])


def test_another_field_can_stand_for_polyphen(tmp_path):
    values = read_records(tmp_path, [("G", "A", {"A": 0.25})], "HVAR", polyphen_score="HVAR")
    assert values["polyphen_score"].tolist() == [0.25]


def test_an_incomplete_set_of_spliceai_fields_is_refused(tmp_path):
    records, field = [("G", "A", {"A": 0.25})], "SpliceAI_pred_DS_AG"
    with pytest.raises(InputError, match=r"a\.vcf has .*DS_AG but not SpliceAI_pred_SYMBOL"):
        read_records(tmp_path, records, field)
    values = read_records(tmp_path, records, field, SpliceAI_delta_score=field)
    assert values["SpliceAI_delta_score"].tolist() == [0.25]


def test_a_gnomad_frequency_is_never_overlooked(tmp_path):
    records = [("G", "A", {"A": 0.25})]
    assert read_records(tmp_path, records, "gnomAD_AF")["external_MAF"].tolist() == [0.25]
    with pytest.raises(InputError, match=r"gnomADg_AF.*`gnomad_field`"):
        read_records(tmp_path, records, "gnomADg_AF")
    assert "external_MAF" not in read_records(tmp_path, records, "gnomADg_AF", gnomad_field=None)


@pytest.mark.parametrize("field", ["CADD_RAW", "PolyPhen", "SpliceAI_pred"])
def test_a_batch_without_records_of_its_genes_has_no_values(tmp_path, field):
    assert read_records(tmp_path, [("G", "A", {"A": 1})], field, "OTHER").isna().all(axis=None)


def test_an_empty_field_is_reported_though_consequences_are_known():
    rows = pd.DataFrame({"chrom": "1", "gene_id": ["G"] * 200})

    def covered(asked=(), **fields):
        values = pd.DataFrame({MISSENSE: [1] + [0] * 199, **fields})
        coverage = Coverage("VEP", False, asked)
        coverage.add(rows, values, True)
        coverage.add_vep_fields(rows, values)
        return coverage

    assert covered(alphamissense=[0.5] + [np.nan] * 199).summary()["warning"] == ""
    assert "sift_score for 0 of 1 " in covered(sift_score=np.nan).summary()["warning"]
    assert covered(CADD_raw=np.nan).summary([covered(CADD_raw=1)])["warning"] == ""
    for name, asked in [("CADD_raw", []), ("mine", ["mine"]), ("external_MAF", ["external_MAF"])]:
        with pytest.raises(InputError, match=f"{name} for 0 of 200"):
            covered(asked, **{name: np.nan}).summary()


# Calls every site missense in each gene that it is given, and notes how many sites it got.
STAND_IN = """
import gzip, re, sys
option = dict(zip(sys.argv[1:], sys.argv[2:]))
transcripts = re.findall(r"ID=(?:transcript:)?([^;]+);Parent=(?:gene:)?([^;\\n]+)", gzip.open(option["--gff"], "rt").read())
sites = [line.split("\\t") for line in open(option["--input_file"]) if line[0] != "#"]
print(len(sites), file=open(sys.argv[0] + ".calls", "a"))
with open(option["--output_file"], "w") as out:
    print("##fileformat=VCFv4.2", file=out)
    print('##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|Gene|Feature|Protein_position">', file=out)
    print("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", sep="\\t", file=out)
    for site in sites:
        entries = (f"{site[4]}|missense_variant|{gene}|OTHER|1" for _, gene in transcripts)
        print(*site[:7], "CSQ=" + ",".join(entries), sep="\\t", file=out)
"""


@pytest.mark.slow
def test_the_rules_give_a_stand_in_for_vep_only_the_new_sites(tmp_path, monkeypatch):
    (program := tmp_path / "bin/vep").parent.mkdir()
    program.write_text(f"#!{sys.executable}{STAND_IN}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    genome.write_genome(tmp_path)
    snvs, n_annotated = [site for site in genome.cohort_sites() if len(site[2] + site[3]) == 2], []
    for sites in (snvs[::2], snvs):
        genome.write_cohort(tmp_path, sites)
        run(genome.annotation_config(tmp_path, vep={}), "annotate")
        rows = pd.read_parquet(tmp_path / "results/annotations")
        assert (rows[MISSENSE] == 1).all()
        n_annotated.append(rows["variant"].nunique())
    n_asked = list(map(int, program.with_suffix(".calls").read_text().split()))
    assert np.cumsum(n_asked).tolist() == n_annotated


@needs_vep
def test_the_rule_runs_vep_on_the_gene_model_with_a_plugin(small_genome, tmp_path):
    (tmp_path := tmp_path / "my project, $v2; 'x'").mkdir()
    sites = genome.cohort_sites()
    genome.write_genome(tmp_path)
    genome.write_cohort(tmp_path, sites)
    genome.indexed(tmp_path / "my scores.tsv.gz", genome.cadd_text(genome.all_snvs()))
    run(
        genome.annotation_config(tmp_path, vep={"plugins": ["CADD,snv=my scores.tsv.gz"]}),
        "annotate",
    )
    rows = pd.read_parquet(tmp_path / "results/annotations").sort_values(["variant", "gene_id"])
    built_in = genome.rows_of(sites, small_genome.reference).sort_values(["variant", "gene_id"])
    assert_same(rows, built_in, {name: name for name in CONSEQUENCES})
    snvs = rows[rows["ref"].str.len() == rows["alt"].str.len()]
    expected = [
        genome.score(*site) for site in snvs[["chrom", "pos", "ref", "alt"]].to_numpy().tolist()
    ]
    assert snvs["CADD_raw"].tolist() == pytest.approx(expected)
    config = genome.annotation_config(tmp_path, vep={"plugins": ["NoSuchPlugin"]})
    assert "VEP failed" in run(config, "annotate", fails=True).text


@needs_vep
@pytest.mark.skipif(
    "RVFLOW_VEP_TEST_CACHE" not in os.environ,
    reason="needs t/testdata/cache/homo_sapiens/84_GRCh38 of VEP's source",
)
def test_the_rule_runs_vep_on_a_cache(recorded, chr21, tmp_path):
    """The cache has its own sequences, so the FASTA and the genes need only place the variants."""
    sites = sorted({("21", *site) for site in chr21[["pos", "ref", "alt"]].to_numpy().tolist()})
    bases = bytearray(b"N" * (sites[-1][1] + 10_000))
    for _, pos, ref, _ in sites:
        bases[pos - 1 : pos - 1 + len(ref)] = ref.encode()
    lines = (bases[n : n + 10_000].decode() for n in range(0, len(bases), 10_000))
    (tmp_path / "genome.fa").write_text("\n".join([">21", *lines, ""]))
    ids = 'gene_id "{0}"; transcript_id "{0}_T"; tag "cds_start_NF";'.format
    spans = chr21.groupby("Gene")["pos"].agg(["min", "max"])
    (tmp_path / "genes.gtf").write_text(
        genome.tabbed(
            ["21", "x", part, low, high + 9, ".", "+", 0, ids(gene)]
            for gene, low, high in spans.itertuples()
            for part in ("exon", "CDS")
        )
    )
    genome.write_cohort(tmp_path, sites)
    entry = {"cache": os.environ["RVFLOW_VEP_TEST_CACHE"], "condel": str(recorded / "condel")}
    config = genome.annotation_config(tmp_path, vep=entry)
    rvflow("check", config)
    run(config, "annotate")
    rows = pd.read_parquet(tmp_path / "results/annotations")
    rows = chr21[["Gene", "pos", "alt"]].merge(
        rows, "left", left_on=["Gene", "pos", "alt"], right_on=["gene_id", "pos", "alt"]
    )
    assert_same(rows, chr21, {name: name for name in CONSEQUENCES} | FIELDS)
    frequency = chr21["gnomADe_AF"].astype(float)
    assert_same(rows, {"maf": np.minimum(frequency, 1 - frequency)}, {"external_MAF": "maf"})


def test_a_cache_must_be_the_folder_of_one_release(tmp_path):
    genome.write_genome(tmp_path)
    genome.write_cohort(tmp_path, genome.cohort_sites(5))
    message = rvflow("check", genome.annotation_config(tmp_path, vep="."), fails=True).text
    assert "is not a VEP cache" in message

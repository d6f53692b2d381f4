"""The built-in consequences, against real output of Ensembl VEP and against whole proteins."""

import gzip
import re

import pandas as pd
import pytest
from cyvcf2 import VCF
from hypothesis import given
from hypothesis import strategies as st

import genome
from rvflow.annotate.consequences import consequences
from rvflow.annotate.transcript import Transcript, change_of
from rvflow.formats.columns import PLOF_TERMS, TERMS, consequence
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.genomes.gene_model import read_gene_model


@pytest.fixture(scope="module")
def beside_vep(reference, real_reference, tmp_path_factory):
    """Our terms and VEP's, for every variant and coding transcript of the recorded files."""
    lines = gzip.decompress(next(reference("real").glob("*windows.gtf.gz")).read_bytes()).decode()
    # Each transcript becomes a gene. VEP ignores the tags of incomplete CDSs in a GFF.
    for old, new in [("gene_id", "was"), ('transcript_id "', 'gene_id "'), ("cds_start_NF", "")]:
        lines = lines.replace(old, new)
    lines = re.sub(r'gene_id ("\w+");', r"gene_id \1; transcript_id \1;", lines)
    path = tmp_path_factory.mktemp("model") / "transcripts.gtf"
    path.write_text(lines)
    chosen = read_gene_model(path, real_reference).chosen
    rows = []
    for path in reference("annotation").glob("vep/chr20.*.vep.vcf.gz"):
        vcf = VCF(path)
        fields = vcf.get_header_type("CSQ")["Description"].strip('"').split(": ")[1].split("|")
        for record in vcf:
            site = {"pos": record.POS, "ref": record.REF, "alt": record.ALT[0]}
            for entry in record.INFO["CSQ"].split(","):
                rows.append(dict(zip(fields, entry.split("|"), strict=True)) | site)
    rows = (
        pd.DataFrame(rows)
        .rename(columns={"Feature": "gene_id"})
        .query("BIOTYPE == 'protein_coding'")
    )
    rows = rows[rows["gene_id"].isin(chosen["gene_id"])]
    for term in TERMS:
        rows[term] = ("&" + rows["Consequence"] + "&").str.contains(f"&{term}&")
    rows["is_snv"] = (rows["ref"].str.len() == 1) & (rows["alt"].str.len() == 1)
    return rows.join(consequences(rows, chosen, real_reference))


def disagreements(rows, term):
    return rows[rows[term] != (rows[consequence(term)] == 1)]


@pytest.mark.reference
@pytest.mark.parametrize("term", TERMS)
def test_every_term_of_every_snv_agrees_with_vep(beside_vep, term):
    snvs = beside_vep[beside_vep["is_snv"]]
    assert snvs["missense_variant"].sum() > 100
    assert disagreements(snvs, term).empty


@pytest.mark.reference
def test_indels_agree_with_vep(beside_vep):
    indels = beside_vep[~beside_vep["is_snv"]]
    theirs, ours = indels[PLOF_TERMS].any(axis=1), indels[map(consequence, PLOF_TERMS)].any(axis=1)
    assert (theirs & ours).sum() >= 0.99 * (theirs | ours).sum() > 100
    for term in [
        "splice_region_variant",
        "splice_donor_variant",
        "splice_acceptor_variant",
        "frameshift_variant",
    ]:
        assert disagreements(indels, term).empty, term
    for term in ["protein_altering_variant", "inframe_insertion", "inframe_deletion", "start_lost"]:
        assert len(disagreements(indels, term)) <= 0.02 * indels[term].sum(), term
    # VEP 115 misses a stop codon that an insertion puts right after an unchanged amino acid.
    assert disagreements(indels, "stop_gained")["Amino_acids"].str.match(r"(\w)/\1.*\*").all()


@pytest.mark.reference
def test_protein_positions_and_amino_acids_agree_with_vep(beside_vep):
    first = beside_vep["Protein_position"].str.extract(r"^(\d+)", expand=False).astype(float)
    assert (beside_vep["protein_position"] == first)[first.notna()].all()
    outside = beside_vep["is_snv"] & first.isna()
    assert beside_vep.loc[outside, "protein_position"].isna().all()
    missense = beside_vep[beside_vep["missense_variant"]]
    assert (missense["amino_acids"] == missense["Amino_acids"]).all()


def as_gencode(gtf, is_gff3):
    """Ensembl's GTF in GENCODE's dialects, with versions, other keys, and UTR and codon lines."""
    lines = []
    for line in gtf.splitlines():
        if line.startswith("#"):
            continue
        contig, _, feature, start, end, _, strand, phase, text = line.split("\t")
        given = dict(re.findall(r'(\w+) "([^"]*)"', text))
        keys = {
            "gene_id": given["gene_id"] + ".4",
            "gene_type": given["gene_biotype"],
            "gene_name": given["gene_name"],
        }
        links = {"ID": keys["gene_id"]}
        if feature != "gene":
            name = given["transcript_id"] + ".1"
            keys |= {"transcript_id": name, "transcript_type": given["transcript_biotype"]}
            links = {"ID": f"{feature}:{name}", "Parent": name}
            if feature == "transcript":
                links = {"ID": name, "Parent": keys["gene_id"]}
        tags = ["basic", *re.findall(r'tag "([^"]*)"', text)]
        if is_gff3:
            text = ";".join(
                f"{key}={value}" for key, value in (links | keys | {"tag": ",".join(tags)}).items()
            )
        else:
            text = (
                "".join(
                    f'{key} "{value}"; '
                    for key, value in [*keys.items(), *(("tag", tag) for tag in tags)]
                )
                + "level 2;"
            )
        lines.append([f"chr{contig}", "HAVANA", feature, start, end, ".", strand, phase, text])
    return "##description: genes\n" + genome.tabbed(lines)


@pytest.mark.reference
def test_every_dialect_gives_the_same_gene_model(reference, real_reference, tmp_path):
    paths = [*reference("real").glob("*.gtf.gz"), *reference("real").glob("*.gff3.gz")]
    gtf = gzip.decompress(next(reference("real").glob("*windows.gtf.gz")).read_bytes()).decode()
    for name in ("gencode.gtf", "gencode.gff3"):
        paths.append(tmp_path / name)
        paths[-1].write_text(as_gencode(gtf, name.endswith("gff3")))

    def plain(table):
        return sorted(table.replace(r"^(ENS.*)\.\d$", r"\1", regex=True).to_numpy().tolist())

    first, *others = (read_gene_model(path, real_reference) for path in paths)
    assert len(first.genes) > 10
    for other in others:
        assert plain(other.genes) == plain(first.genes)
        assert plain(other.chosen) == plain(first.chosen)


@pytest.fixture(scope="module")
def call(small_genome):
    def terms(gene_id, pos, ref, alt):
        rows = pd.DataFrame([{"gene_id": f"{gene_id}.7", "pos": pos, "ref": ref, "alt": alt}])
        row = consequences(rows, small_genome.transcripts, small_genome.reference).iloc[0]
        return {term for term in TERMS if row[consequence(term)]} - {"splice_region_variant"}, row

    return terms


@given(
    gene_id=st.sampled_from(list(genome.GENES)),
    place=st.integers(3, 10_000),
    alt=st.sampled_from("ACGT"),
)
def test_an_snv_does_what_translating_the_whole_protein_shows(call, gene_id, place, alt):
    positions, contig = genome.coding_positions(gene_id)[3:], genome.GENES[gene_id][1]
    pos = positions[place % len(positions)]
    old, new, residue = genome.amino_acids(gene_id, contig, pos, alt)
    terms, row = call(gene_id, pos, genome.SEQUENCES[contig][pos - 1], alt)
    kinds = {
        (False, False): "missense_variant",
        (False, True): "stop_gained",
        (True, False): "stop_lost",
    }
    expected = {"synonymous_variant"} if old == new else {kinds[old == "*", new == "*"]}
    assert terms == (set() if old == new == "*" else expected)
    assert row["protein_position"] == residue


@given(
    gene_id=st.sampled_from(["ENSG01", "ENSG02"]),
    pos=st.integers(1495, 1570),
    size=st.integers(1, 12),
    inserts=st.booleans(),
)
def test_an_indel_shifts_the_frame_unless_it_has_whole_codons(call, gene_id, pos, size, inserts):
    bases = genome.SEQUENCES["chr1"][pos - 1 : pos + size]
    terms, _ = call(gene_id, pos, *((bases[0], bases) if inserts else (bases, bases[0])))
    assert ("frameshift_variant" in terms) == (size % 3 > 0)
    assert terms


@pytest.mark.parametrize(
    ("contig", "has_start", "change", "terms"),
    [
        ("1", True, (7, "T", "A"), ("missense_variant",)),  # selenocysteine
        ("1", True, (8, "G", "A"), ("stop_gained",)),
        ("1", True, (12, "G", "A"), ("stop_gained",)),
        ("MT", True, (12, "G", "A"), ("synonymous_variant",)),
        ("1", True, (4, "A", "C"), ("start_lost",)),
        ("1", False, (4, "A", "C"), ("missense_variant",)),
    ],
)
def test_unusual_transcripts(tmp_path, contig, has_start, change, terms):
    (tmp_path / "ref.fa").write_text(f">{contig}\nCCCATGTGATGGTAACCC\n")
    index_fasta(tmp_path / "ref.fa", tmp_path / "reference")
    transcript = Transcript(
        Reference(tmp_path / "reference"), contig, True, [(1, 18)], [(4, 15)], 0, has_start
    )
    assert transcript.effect(change_of(*change)).terms == terms

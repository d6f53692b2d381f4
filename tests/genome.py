"""A small genome with overlapping genes on both strands, and score files in their makers' layouts."""

import gzip
from itertools import product

import numpy as np
import pandas as pd
import pysam

from helpers import write_config, write_store
from rvflow.annotate.consequences import genes_and_consequences
from rvflow.annotate.source import Genome
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.formats.genomes.gene_model import read_gene_model

CODONS = ["".join(bases) for bases in product("TCAG", repeat=3)]
CODE = dict(
    zip(CODONS, "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG", strict=True)
)
# MINUS lies within the second exon of PLUS. Each transcript has 30 bases of UTR at both ends.
GENES = {
    "ENSG01": ("PLUS", "chr1", "+", [(1001, 1120), (1401, 1700)]),
    "ENSG02": ("MINUS", "chr1", "-", [(1451, 1630)]),
    "ENSG03": ("FAR", "chr2", "-", [(601, 720), (901, 1020)]),
}
UTR = 30


def reverse_complement(bases):
    return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))


def coding_positions(gene_id):
    """In reading order."""
    _, _, strand, exons = GENES[gene_id]
    positions = [pos for start, end in exons for pos in range(start, end + 1)][UTR:-UTR]
    return positions[:: 1 if strand == "+" else -1]


def protein(gene_id, contig_bases):
    bases = "".join(contig_bases[pos - 1] for pos in sorted(coding_positions(gene_id)))
    bases = bases if GENES[gene_id][2] == "+" else reverse_complement(bases)
    return "".join(CODE[bases[n : n + 3]] for n in range(0, len(bases), 3))


def _sequences():
    rng = np.random.default_rng(5)
    sequences = {contig: rng.choice(list("ACGT"), 2500) for contig in ("chr1", "chr2")}
    while True:
        for gene_id, (_, contig, strand, _) in GENES.items():
            at = np.array(coding_positions(gene_id)) - 1
            ends = "ATGTAA" if strand == "+" else "TACATT"
            sequences[contig][[*at[:3], *at[-3:]]] = list(ends)
        stops = [
            (contig, coding_positions(gene_id)[3 * codon : 3 * codon + 3])
            for gene_id, (_, contig, _, _) in GENES.items()
            if (codon := protein(gene_id, sequences[contig])[:-1].find("*")) >= 0
        ]
        if not stops:
            return {contig: "".join(bases) for contig, bases in sequences.items()}
        for contig, positions in stops:
            sequences[contig][np.array(positions) - 1] = rng.choice(list("ACGT"), 3)


SEQUENCES = _sequences()


def amino_acids(gene_id, chrom, pos, alt):
    """REF's and ALT's residue and its position, from translating the whole protein twice."""
    bases = SEQUENCES[chrom]
    if GENES[gene_id][1] != chrom or pos not in coding_positions(gene_id):
        return None
    codon = coding_positions(gene_id).index(pos) // 3
    changed = bases[: pos - 1] + alt + bases[pos:]
    return protein(gene_id, bases)[codon], protein(gene_id, changed)[codon], codon + 1


def is_missense(change):
    return bool(change) and change[0] != change[1] and "*" not in change and change[2] > 1


def all_snvs(sequences=SEQUENCES):
    return [
        (chrom, pos, ref, alt)
        for chrom, bases in sequences.items()
        for pos, ref in enumerate(bases, start=1)
        for alt in "ACGT"
        if alt != ref
    ]


def cohort_sites(n_snvs=150, seed=0):
    """SNVs in and near the genes, and two indels."""
    near = [
        site
        for site in all_snvs()
        if (990 < site[1] < 1710 if site[0] == "chr1" else 590 < site[1] < 1030)
    ]
    sites = [near[n] for n in np.random.default_rng(seed).choice(len(near), n_snvs, replace=False)]
    bases = SEQUENCES["chr1"]
    deleted = next(pos for pos in range(1500, 1600) if bases[pos - 1] != bases[pos + 1])
    inserted = "C" if bases[1049] != "C" else "G"
    sites += [("chr1", deleted, bases[deleted - 1 : deleted + 2], bases[deleted - 1])]
    return sorted([*sites, ("chr1", 1050, bases[1049], bases[1049] + inserted)])


def write_genome(folder):
    (folder / "genome.fa").write_text(
        "".join(f">{name}\n{bases}\n" for name, bases in SEQUENCES.items())
    )
    lines = []
    for gene_id, (name, contig, strand, exons) in GENES.items():
        coding = coding_positions(gene_id)
        ids = f'gene_id "{gene_id}.7"; transcript_id "{gene_id.replace("G", "T")}.2"; gene_name "{name}";'
        for start, end in exons:
            in_exon = [pos for pos in coding if start <= pos <= end]
            phase = -coding.index(in_exon[0]) % 3
            lines.append([contig, "x", "exon", start, end, ".", strand, ".", ids])
            lines.append([contig, "x", "CDS", min(in_exon), max(in_exon), ".", strand, phase, ids])
    (folder / "genes.gtf").write_text(tabbed(lines))


def load_genome(folder):
    write_genome(folder)
    index_fasta(folder / "genome.fa", folder / "reference")
    reference = Reference(folder / "reference")
    return Genome(reference, read_gene_model(folder / "genes.gtf", reference).chosen)


def rows_of(sites, reference, genes=None):
    """What a source is given: the pairs of a site and a gene."""
    model = read_gene_model(genes or reference.path.parents[1] / "genes.gtf", reference)
    variants = pd.DataFrame(sorted(sites), columns=["chrom", "pos", "ref", "alt"])
    rows = pd.concat(
        genes_and_consequences(of_contig, model, reference, 300)
        for _, of_contig in variants.groupby("chrom")
    )
    context = model.genes[["gene_id", "gene_name", "strand", "transcript_id"]]
    return rows.join(variants, on="variant").merge(context)


def write_cohort(folder, sites, name="store.h5", n_people=100):
    variants = pd.DataFrame(sites, columns=["chrom", "pos", "ref", "alt"])
    genotypes = np.zeros((n_people, len(sites)))
    genotypes[np.arange(len(sites)) % n_people, np.arange(len(sites))] = 1
    return write_store(folder / name, genotypes, [f"s{n:04}" for n in range(n_people)], variants)


def annotation_config(folder, store="store.h5", **annotations):
    reference = {"fasta": "genome.fa", "genes": "genes.gtf"}
    return write_config(
        folder, genotypes={"store": store}, reference=reference, annotations=annotations
    )


def tabbed(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def indexed(path, text, **options):
    """Write `text` to a path that ends in .gz, bgzipped and with an index."""
    path.with_suffix("").write_text(text)
    options = {"seq_col": 0, "start_col": 1, "end_col": 1} | options
    pysam.tabix_index(str(path.with_suffix("")), force=True, **options)
    return path


def score(*key):
    """An arbitrary number from 0 to 1, which a test can work out again."""
    return sum((n + 1) * 7919 * ord(letter) for n, letter in enumerate(str(key))) % 997 / 1000


def genes_at(chrom, pos):
    return [
        (gene_id, name)
        for gene_id, (name, contig, _, exons) in GENES.items()
        if contig == chrom and exons[0][0] <= pos <= exons[-1][1]
    ]


def vcf_text(records, *keys):
    header = [f'##INFO=<ID={key},Number=A,Type=String,Description="">' for key in keys]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
    return "\n".join(["##fileformat=VCFv4.2", *header, ""]) + tabbed([columns, *records])


def cadd_text(sites):
    rows = [(c[3:], *site, score(c, *site), 40 * score(c, *site)) for c, *site in sites]
    return "## CADD\n" + tabbed([["#Chrom", "Pos", "Ref", "Alt", "RawScore", "PHRED"], *rows])


def write_score_files(folder, sites):
    """Returns their config entries. Only `sites` have indel, gnomAD and AbSplice scores."""
    snvs, missense, primate = all_snvs(), [], []
    for chrom, pos, ref, alt in snvs:
        for gene_id, _ in genes_at(chrom, pos):
            if is_missense(change := amino_acids(gene_id, chrom, pos, alt)):
                (old, new, residue), value = change, score(chrom, pos, ref, alt, gene_id)
                site, transcript = (chrom, pos, ref, alt), gene_id.replace("G", "T") + ".9"
                missense.append(
                    (*site, "hg38", "P1", transcript, f"{old}{residue}{new}", value, "ambiguous")
                )
                primate.append(
                    (*site, old, new, int(GENES[gene_id][2] == "+"), "NNN", "uc1", 9, value / 2)
                )
    header = "#CHROM POS REF ALT genome uniprot_id transcript_id protein_variant am_pathogenicity am_class"
    indexed(
        folder / "am.tsv.gz",
        "# Copyright\n#\n# Licensed, under terms\n" + tabbed([header.split(), *missense]),
    )
    header = "chr pos ref alt refAA altAA strand_1pos_0neg trinucleotide_context UCSC_gene ExAC_coverage primateDL_score"
    text = "#PrimateAI, 0.2\n\n#For research\n\n" + tabbed([header.split(), *primate[::-1]])
    (folder / "primateai.tsv.gz").write_bytes(gzip.compress(text.encode()))
    indexed(folder / "cadd_snv.tsv.gz", cadd_text(snvs))
    indexed(folder / "cadd_indel.tsv.gz", cadd_text([s for s in sites if len(s[2]) > 1]))
    splicing = [
        (
            c[3:],
            pos,
            ".",
            ref,
            alt,
            ".",
            ".",
            f"SpliceAI={alt}|{name}|0.00|0.00|{score(c, pos, ref, alt, gene_id)}|0.00|1|-2|3|4",
        )
        for c, pos, ref, alt in snvs
        for gene_id, name in genes_at(c, pos)
    ]
    indexed(folder / "spliceai_scores.raw.snv.vcf.gz", vcf_text(splicing, "SpliceAI"))
    known = [
        (c, pos, ".", ref, alt, ".", "PASS", f"non_AF=0.4;AF={score(c, pos, ref, alt) / 50}")
        for c, pos, ref, alt in sites[::2]
    ]
    indexed(folder / "gnomad.vcf.gz", vcf_text(known, "AF"))
    (folder / "absplice").mkdir()
    for gene_id in GENES:
        of_gene = [
            (*s, gene_id, score(*s, gene_id) / 4, "", *[0] * 20)
            for s in sites
            if gene_id in dict(genes_at(*s[:2]))
        ]
        header = [
            "chrom",
            "pos",
            "ref",
            "alt",
            "gene_id",
            *(f"AbSplice_DNA_{t}" for t in range(22)),
        ]
        (folder / f"absplice/{gene_id}.tsv.gz").write_bytes(
            gzip.compress(tabbed([header, *of_gene]).encode())
        )
    return {
        "cadd": "cadd_*.tsv.gz",
        "alphamissense": "am.tsv.gz",
        "primateai": "primateai.tsv.gz",
        "absplice": "absplice",
        "gnomad": "gnomad.vcf.gz",
        "spliceai": "spliceai_scores.raw.snv.vcf.gz",
    }

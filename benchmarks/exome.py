"""An invented exome, and score files for it with the layouts and densities of the real ones."""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pysam
from isal import isal_zlib
from scipy import sparse

from rvflow.annotate.transcript import STANDARD_CODE
from rvflow.store.genotype_writer import create_store

EXON, FLANK = 150, 50
VARIANTS_PER_EXON = 36  # ten exons give the benchmark cohort's gene
INDEL_FRACTION = 0.07
GENES_PER_CONTIG = 280  # as on the smaller chromosomes
N_PEOPLE, N_TISSUES, REAL_MISSENSE_ROWS = 1000, 49, 71_000_000
GNOMAD_PER_EXON, GNOMAD_FIELDS = 85, 760  # as in the exomes of 2.1.1, at 22 kB a line
N_USER_SCORES, N_TRANSCRIPTS = 30, 6
VEP_FIELDS = (
    "Allele|Consequence|IMPACT|SYMBOL|Gene|Feature_type|Feature|BIOTYPE|EXON|INTRON|cDNA_position|"
    "CDS_position|Protein_position|Amino_acids|Codons|DISTANCE|STRAND|FLAGS|CANONICAL|SIFT|PolyPhen|"
    "gnomADe_AF|CADD_PHRED|CADD_RAW|PrimateAI|am_pathogenicity"
)
BASES = np.array(list("ACGT"))
CODONS = [a + b + c for a in BASES for b in BASES for c in BASES]
RESIDUES = np.array([STANDARD_CODE[codon] for codon in CODONS])
BGZF_TEXT = 0xFF00
VCF_COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def lines_of(*columns: object, separator: str = "\t") -> pa.Array:
    text = [c if isinstance(c, str) else pa.array(c).cast(pa.string()) for c in columns]
    lines = pc.binary_join_element_wise(*text, separator)
    return lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines


def text_of(lines: pa.Array) -> bytes:
    return (
        pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        .as_buffer()
        .to_pybytes()
        + b"\n"
    )


def write_bgzf(path: Path, texts: Iterable[bytes], mode: str = "wb") -> None:
    with path.open(mode) as file:
        pieces = (text[n : n + BGZF_TEXT] for text in texts for n in range(0, len(text), BGZF_TEXT))
        for source in (pieces, [b""]):
            for piece in source:
                packed = isal_zlib.compress(piece, wbits=-15) if piece else b"\3\0"
                file.write(
                    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
                    + struct.pack("<H", len(packed) + 25)
                )
                file.write(packed + struct.pack("<II", zlib.crc32(piece), len(piece)))


class Exome:
    """Genes on the plus strand. `intron` is the median length of log-normal introns."""

    def __init__(
        self,
        folder: Path,
        n_genes: int,
        intron: int,
        spread: float,
        n_exons: int = 10,
        seed: int = 0,
    ) -> None:
        self.folder, self.rng, self.bases, self.exons = folder, np.random.default_rng(seed), {}, {}
        folder.mkdir(parents=True)
        for first in range(0, n_genes, GENES_PER_CONTIG):
            shape = min(GENES_PER_CONTIG, n_genes - first), n_exons
            gaps = (
                self.rng.lognormal(np.log(intron), spread, shape).astype(int).clip(2 * FLANK + 20)
            )
            starts = 6000 + np.cumsum(gaps + EXON).reshape(shape)  # from 0
            bases = self.rng.integers(0, 4, starts.max() + 12_000)
            codons = self.rng.choice(
                np.flatnonzero(RESIDUES != "*"), (shape[0], n_exons * EXON // 3)
            )
            codons[:, 0], codons[:, -1] = CODONS.index("ATG"), CODONS.index("TAA")
            bases[(starts[..., None] + np.arange(EXON)).ravel()] = (
                codons[..., None] >> [4, 2, 0] & 3
            ).ravel()
            contig = str(len(self.bases) + 1)
            self.bases[contig], self.exons[contig] = bases.astype(np.int8), starts
        self._write_genome()
        self.variants = pd.concat(map(self._variants, self.bases), ignore_index=True)
        n = len(self.variants)
        with create_store(folder / "store.h5", [f"s{n:04}" for n in range(N_PEOPLE)]) as store:
            store.append(
                sparse.csr_array(
                    (np.ones(n, np.int8), np.arange(n) % N_PEOPLE, np.arange(n + 1)), (n, N_PEOPLE)
                )
            )
            store.describe(self.variants)

    def config(self, **annotations: object) -> Path:
        inputs = {
            "genotypes": {"store": "store.h5"},
            "reference": {"fasta": "genome.fa", "genes": "genes.gtf"},
        }
        (path := self.folder / "config.yaml").write_text(
            json.dumps(inputs | {"annotations": annotations})
        )
        return path

    def genes(self) -> Iterator[tuple[str, str, np.ndarray]]:
        for contig, starts in self.exons.items():
            for number, exon_starts in enumerate(starts):
                yield f"ENSG{contig}{number:07}", contig, exon_starts

    def _write_genome(self) -> None:
        with (self.folder / "genome.fa").open("w") as fasta:
            for contig, bases in self.bases.items():
                fasta.write(f">{contig}\n{BASES.astype('S1')[bases].tobytes().decode()}\n")
        (self.folder / "genes.gtf").write_text(
            "".join(
                f'{contig}\tx\t{part}\t{start + 1}\t{start + EXON}\t.\t+\t0\tgene_id "{gene}"; transcript_id "{gene}T";\n'
                for gene, contig, starts in self.genes()
                for start in starts
                for part in ("exon", "CDS")
            )
        )

    def _variants(self, contig: str) -> pd.DataFrame:
        starts, bases = self.exons[contig], self.bases[contig]
        n = round(1.03 * VARIANTS_PER_EXON * starts.size)  # some are drawn twice
        at = self.rng.choice(starts.ravel(), n) + self.rng.integers(-FLANK, EXON + FLANK, n)
        ref, alt = (
            BASES[codes].astype(object)
            for codes in (bases[at], (bases[at] + self.rng.integers(1, 4, n)) % 4)
        )
        kind = self.rng.random(n) / INDEL_FRACTION
        alt = np.select([kind < 0.6, kind < 1], [ref, ref + alt], alt)
        ref = np.where(kind < 0.6, ref + BASES[bases[at + 1]], ref)
        variants = pd.DataFrame({"chrom": contig, "pos": at + 1, "ref": ref, "alt": alt})
        return variants.drop_duplicates().sort_values(["pos", "ref", "alt"])

    def _snvs(self, contig: str, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every SNV at some places: its place from 0, REF and ALT."""
        ref = np.repeat(self.bases[contig][at], 3)
        return np.repeat(at, 3), ref, (ref + np.tile([1, 2, 3], len(at))) % 4

    def _numbers(self, n: int, digits: int) -> pa.Array:
        pool = pa.array([f"{value:.{digits}f}" for value in self.rng.random(2000)])
        return pool.take(self.rng.integers(0, len(pool), n))

    def _everywhere(self) -> Iterator[tuple[str, str, np.ndarray, pa.Array, pa.Array]]:
        for gene, contig, starts in self.genes():
            at, ref, alt = self._snvs(
                contig, np.arange(starts[0] - FLANK - 10, starts[-1] + EXON + FLANK + 10)
            )
            yield gene, contig, at + 1, pa.array(BASES).take(ref), pa.array(BASES).take(alt)

    def _missense(self) -> Iterator[tuple]:
        for gene, contig, starts in self.genes():
            at, ref, alt = self._snvs(contig, (starts[:, None] + np.arange(EXON)).ravel())
            frame = np.arange(len(at)) // 3 % 3
            codon = sum(
                self.bases[contig][at - frame + n].astype(int) << 4 - 2 * n for n in range(3)
            )
            old, new = RESIDUES[codon], RESIDUES[codon + (alt - ref << 4 - 2 * frame)]
            is_missense = (old != new) & (new != "*") & (old != "*")
            yield (
                gene,
                f"chr{contig}",
                at[is_missense] + 1,
                BASES[ref[is_missense]],
                BASES[alt[is_missense]],
                old[is_missense],
                new[is_missense],
            )

    def _indexed(self, name: str, header: str, pieces: Iterable[pa.Array]) -> str:
        write_bgzf(
            self.folder / name,
            (text for texts in ([header.encode()], map(text_of, pieces)) for text in texts),
        )
        pysam.tabix_index(str(self.folder / name), True, seq_col=0, start_col=1, end_col=1)
        return name

    def cadd(self) -> str:
        pieces = (
            lines_of(contig, pos, ref, alt, self._numbers(len(pos), 6), self._numbers(len(pos), 3))
            for _, contig, pos, ref, alt in self._everywhere()
        )
        return self._indexed("cadd.tsv.gz", "#Chrom\tPos\tRef\tAlt\tRawScore\tPHRED\n", pieces)

    def spliceai(self) -> str:
        def info(gene: str, alt: pa.Array) -> pa.Array:
            scores = (
                "0.00",
                self._numbers(len(alt), 2),
                "0.00|0.00",
                self.rng.integers(-50, 51, len(alt)),
                "-3|17|2",
            )
            return lines_of("SpliceAI=", lines_of(alt, gene, *scores, separator="|"), separator="")

        pieces = (
            lines_of(contig, pos, ".", ref, alt, ".\t.", info(gene, alt))
            for gene, contig, pos, ref, alt in self._everywhere()
        )
        return self._indexed(
            "spliceai.vcf.gz", "##INFO=<ID=SpliceAI,Number=.>\n" + VCF_COLUMNS, pieces
        )

    def alphamissense(self) -> str:
        header = "#CHROM POS REF ALT genome uniprot_id transcript_id protein_variant am_pathogenicity am_class\n"
        pieces = (
            lines_of(
                *site,
                "hg38\tQ8NH21",
                f"{gene}T",
                lines_of(old, "100", new, separator=""),
                self._numbers(len(old), 4),
                "likely_benign",
            )
            for gene, *site, old, new in self._missense()
        )
        return self._indexed("alphamissense.tsv.gz", header.replace(" ", "\t"), pieces)

    def primateai(self, n_rows: int = REAL_MISSENSE_ROWS) -> str:
        """Without an index, as it is published, and so at its full length."""
        header = "chr pos ref alt refAA altAA strand_1pos_0neg trinucleotide_context UCSC_gene ExAC_coverage primateDL_score\n"
        texts = [
            text_of(
                lines_of(
                    *row,
                    "1\tACG\tuc001aal.1",
                    self._numbers(len(row[-1]), 2),
                    self._numbers(len(row[-1]), 12),
                )
            )
            for _, *row in self._missense()
        ]
        path = self.folder / "primateai.tsv.gz"
        write_bgzf(path, [header.replace(" ", "\t").encode(), *texts])
        for copy in range(1, round(n_rows / sum(text.count(b"\n") for text in texts))):
            write_bgzf(path, (text.replace(b"chr", b"chr%d_" % copy) for text in texts), "ab")
        return path.name

    def absplice(self) -> str:
        (folder := self.folder / "absplice").mkdir()
        header = (
            "\t".join(
                ["chrom\tpos\tref\talt\tgene_id", *(f"AbSplice_DNA_{n}" for n in range(N_TISSUES))]
            )
            + "\n"
        )
        tissues = lines_of(*(self._numbers(5000, 3) for _ in range(N_TISSUES)))
        for gene, contig, starts in self.genes():
            at, ref, alt = self._snvs(
                contig, np.unique(starts[:, None] + np.arange(-100, EXON + 100))
            )
            scores = tissues.take(self.rng.integers(0, len(tissues), len(at)))
            lines = lines_of(f"chr{contig}", at + 1, BASES[ref], BASES[alt], gene, scores)
            write_bgzf(folder / f"{gene}.tsv.gz", [header.encode() + text_of(lines)])
        return folder.name

    def tables(self) -> str:
        scores = {f"score{n}": self._numbers(len(self.variants), 4) for n in range(N_USER_SCORES)}
        lines = lines_of(*(values for _, values in self.variants.items()), *scores.values())
        header = "\t".join([*self.variants, *scores]) + "\n"
        write_bgzf(self.folder / "table.tsv.gz", [header.encode(), text_of(lines)])
        return "table.tsv.gz"

    def vep_output(self) -> str:
        """As a VCF with plugins' scores. Its transcripts are not the gene model's own."""

        def pieces() -> Iterator[pa.Array]:
            for contig, sites in self.variants.groupby("chrom", sort=False):
                number = np.searchsorted(self.exons[contig][:, 0] - FLANK, sites["pos"]) - 1
                gene, n = [f"ENSG{contig}{n:07}" for n in number], len(sites)
                is_snv = sites["ref"].str.len() == sites["alt"].str.len()
                allele = sites["alt"].where(is_snv, sites["alt"].str[1:].replace("", "-"))
                entries = (
                    lines_of(
                        *[
                            allele,
                            "missense_variant|MODERATE",
                            gene,
                            gene,
                            f"Transcript|ENST{rank}",
                        ],
                        f"protein_coding|3/10||1033|991|331|A/T|Gca/Aca||1||{'YES' * (not rank)}",
                        lines_of("tolerated(", self._numbers(n, 2), ")", separator=""),
                        lines_of("benign(", self._numbers(n, 3), ")", separator=""),
                        *(self._numbers(n, 4) for _ in range(5)),
                        separator="|",
                    )
                    for rank in range(N_TRANSCRIPTS)
                )
                info = lines_of("CSQ=", lines_of(*entries, separator=","), separator="")
                yield lines_of(contig, sites["pos"], ".", sites["ref"], sites["alt"], ".\t.", info)

        header = f'##INFO=<ID=CSQ,Number=.,Description="Format: {VEP_FIELDS}">\n'
        return self._indexed("vep.vcf.gz", header + VCF_COLUMNS, pieces())

    def gnomad(self, per_exon: int = GNOMAD_PER_EXON) -> str:
        counts = self.rng.integers(0, 9000, (500, GNOMAD_FIELDS)) * (
            self.rng.random((500, GNOMAD_FIELDS)) < 0.3
        )
        rests = pa.array(
            [
                ";".join(f"non_topmed_nhomalt_pop{n}={count}" for n, count in enumerate(of_site))
                for of_site in counts
            ]
        )

        def pieces() -> Iterator[pa.Array]:
            for _, contig, starts in self.genes():
                at, ref, alt = self._snvs(
                    contig, (starts[:, None] + np.arange(-FLANK, EXON + FLANK)).ravel()
                )
                chosen = np.sort(self.rng.choice(len(at), per_exon * len(starts), replace=False))
                rest = rests.take(self.rng.integers(0, len(rests), len(chosen)))
                info = lines_of(
                    "AC=1;AN=9;AF=", self._numbers(len(chosen), 6), ";", rest, separator=""
                )
                yield lines_of(
                    contig,
                    at[chosen] + 1,
                    ".",
                    BASES[ref[chosen]],
                    BASES[alt[chosen]],
                    "99\tPASS",
                    info,
                )

        return self._indexed("gnomad.vcf.gz", "##INFO=<ID=AF,Number=A>\n" + VCF_COLUMNS, pieces())

"""Reads protein-coding genes from a GTF or GFF3 file, as GENCODE, Ensembl and RefSeq write them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from rvflow.formats.genomes.contigs import natural_order
from rvflow.formats.genomes.fasta import Reference
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text, reading

FIELDS = ["chrom", "source", "feature", "start", "end", "score", "strand", "phase", "attributes"]
PARTS = ["exon", "CDS", "stop_codon"]
CODING = "protein_coding"
# The transcript that stands for a gene is the best by these marks, in order, and then the longest.
PREFERENCES = [
    *["MANE_Select", "canonical", "coding", "curated"],
    *["appris_principal", "CCDS", "complete"],
]
# RefSeq writes its tags with a space, and calls its own choice of a transcript RefSeq Select.
TAGS = {
    "MANE_Select": "MANE(?:_| |%20)Select",
    "canonical": "Ensembl_canonical|RefSeq(?:_| |%20)Select",
    **{tag: tag for tag in ("appris_principal", "CCDS", "cds_start_NF")},
}
MARKS = [*PREFERENCES, "cds_start_NF"]
CHOSEN = [
    "gene_id",
    "transcript_id",
    "chrom",
    "feature",
    "start",
    "end",
    "strand",
    "phase",
    "cds_start_NF",
]


@dataclass(frozen=True)
class GeneModel:
    """The protein-coding genes, with one transcript chosen for each.

    Positions start at 1 and include their end. Contigs are spelt as in the FASTA.
    """

    genes: pd.DataFrame  # gene_id gene_name chrom pos end strand transcript_id, in genome order
    exons: pd.DataFrame  # gene_id chrom start end, of all transcripts
    chosen: pd.DataFrame  # the exons and CDS of the chosen transcripts by position, as in CHOSEN
    left_out: dict[str, int]  # by reason, how many of the file's protein-coding genes are not here


def read_gene_model(
    path: Path, reference: Reference, n_lines: int | None = None, exon_sources: Sequence[str] = ()
) -> GeneModel:
    """Read the protein-coding genes of a GTF or GFF3 file, or of its first `n_lines` lines.

    With `exon_sources`, such as HAVANA, only exons from those sources count, and only genes that
    have one. They do not change which transcript is chosen for a gene.
    """
    parts = _read_parts(path, n_lines)
    contigs, n_coding = parts["chrom"].unique(), _n_genes(parts)
    parts = parts.assign(chrom=reference.respell(parts["chrom"])).dropna(subset="chrom")
    if parts.empty:
        raise InputError(
            f"{path} has contigs {listing(contigs)}, but {reference.name} has "
            f"{listing(reference.contigs)}. Use a gene model of the same genome build."
        )
    order = {contig: rank for rank, contig in enumerate(natural_order(parts["chrom"].unique()))}
    parts["contig_rank"] = parts["chrom"].map(order)
    # Pseudo-autosomal genes may have one ID on X and Y. Their variants are called on X.
    parts["gene_id"] = parts["gene_id"].str.removesuffix("_PAR_Y")
    n_placed = _n_genes(parts)
    parts = parts[parts["contig_rank"] == parts.groupby("gene_id")["contig_rank"].transform("min")]
    wanted = _of_sources(path, parts, exon_sources) if exon_sources else parts
    parts = parts[parts["gene_id"].isin(wanted["gene_id"].unique())]
    genes = parts.groupby("gene_id", as_index=False).agg(
        gene_name=("gene_name", "first"),
        chrom=("chrom", "first"),
        pos=("start", "min"),
        end=("end", "max"),
        strand=("strand", "first"),
        contig_rank=("contig_rank", "first"),
    )
    genes["gene_name"] = genes["gene_name"].fillna(genes["gene_id"])
    genes = genes.merge(_choose_transcripts(parts), how="left", on="gene_id")
    genes = genes.sort_values(["contig_rank", "pos", "gene_id"], ignore_index=True)
    exons = wanted[["gene_id", "chrom", "start", "end"]].drop_duplicates()
    chosen = parts[parts["transcript_id"].isin(genes["transcript_id"])]
    chosen = _with_stop_codons(chosen)
    _check_start_codons(path, chosen, reference)
    left_out = {
        "they lie on contigs that the FASTA lacks": n_coding - n_placed,
        "they have no exon from `exon_sources`": n_placed - len(genes),
    }
    return GeneModel(genes.drop(columns="contig_rank"), exons, chosen[CHOSEN], left_out)


def _n_genes(parts: pd.DataFrame) -> int:
    return parts["gene_id"].drop_duplicates().str.removesuffix("_PAR_Y").nunique()


def _of_sources(path: Path, parts: pd.DataFrame, sources: Sequence[str]) -> pd.DataFrame:
    folded = parts["source"].str.lower()
    if absent := [name for name in sources if not (folded == name.lower()).any()]:
        raise InputError(
            f"annotations.exon_sources: no exon of {path} is from '{absent[0]}'. Choose among "
            f"{listing(parts['source'].unique())}."
        )
    return parts[folded.isin([name.lower() for name in sources])]


def _check_start_codons(path: Path, chosen: pd.DataFrame, reference: Reference) -> None:
    """Refuse a gene model of another build, which would give every variant a wrong consequence."""
    coding = chosen[(chosen["feature"] == "CDS") & chosen["complete"]]
    spans = coding.groupby(["gene_id", "chrom", "strand"], as_index=False).agg(
        {"start": "min", "end": "max"}
    )
    found = [
        reference.has(gene.chrom, gene.start, "ATG")
        if gene.strand == "+"
        else reference.has(gene.chrom, gene.end - 2, "CAT")
        for gene in spans.iloc[:: len(spans) // 200 + 1].itertuples()
    ]
    if len(found) >= 3 and sum(found) < len(found) / 3:
        raise InputError(
            f"Only {sum(found)} of {len(found)} genes checked in {path} start with ATG in "
            f"{reference.name}. Use a gene model and a FASTA of the same genome build."
        )


def write_gff3(path: Path, chosen: pd.DataFrame) -> None:
    """Write rows of `GeneModel.chosen` as GFF3 in Ensembl's dialect, sorted for tabix."""
    parts = chosen.assign(
        **{name: chosen[name].map(quote) for name in ("gene_id", "transcript_id")}
    )
    spans = parts.groupby(["gene_id", "transcript_id", "chrom", "strand"], as_index=False).agg(
        {"start": "min", "end": "max"}
    )
    gene, biotype = "gene:" + spans["gene_id"], f";biotype={CODING}"
    transcript = "ID=transcript:" + spans["transcript_id"] + ";Parent=" + gene
    lines = [
        spans.assign(feature="gene", attributes="ID=" + gene + biotype),
        spans.assign(feature="mRNA", attributes=transcript + biotype),
        parts.assign(attributes="Parent=transcript:" + parts["transcript_id"]),
    ]
    table = pd.concat(lines).reindex(columns=FIELDS).sort_values(["chrom", "start"], kind="stable")
    table.to_csv(path, sep="\t", header=False, index=False, na_rep=".")


def _read_parts(path: Path, n_lines: int | None) -> pd.DataFrame:
    """Read the exons, CDS and stop codons of protein-coding genes, with gene and transcript."""
    with reading(path), open_text(path) as file:
        try:
            chunks = pd.read_csv(
                file,
                sep="\t",
                names=FIELDS,
                dtype="str",
                quoting=csv.QUOTE_NONE,
                nrows=n_lines,
                chunksize=200_000,
            )
            lines = pd.concat([_with_attributes(chunk) for chunk in chunks])
        except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
            raise InputError(f"{path} is not a GTF or GFF3 file: {str(error).strip()}") from None
    parts = lines[lines["feature"].isin(PARTS)]
    if parts["parent"].notna().any():
        parts = _inherit_from_parents(parts, lines[~lines["feature"].isin(PARTS)])
    else:  # RefSeq's GTF gives a gene's type only on the gene's line
        types = lines[lines["feature"] == "gene"].groupby("gene_id")["gene_type"].first()
        of_gene = parts["gene_id"].map(types).astype("str")
        parts = parts.assign(gene_type=parts["gene_type"].fillna(of_gene))
    parts = parts.dropna(subset=["gene_id", "transcript_id"])
    has_cds = parts["gene_id"].isin(parts.loc[parts["feature"] == "CDS", "gene_id"].unique())
    parts = parts[(parts["gene_type"] == CODING) | (parts["gene_type"].isna() & has_cds)]
    if not (parts["feature"] == "CDS").any():
        raise InputError(
            f"{path} has no protein-coding gene with CDS lines. Give a tab-separated GTF or GFF3 "
            "file from GENCODE, Ensembl or RefSeq."
        )
    try:
        return parts.astype({"start": "int64", "end": "int64"})
    except ValueError as error:
        raise InputError(
            f"{path} has a start or end that is not a number ({error}). Download it again."
        ) from None


def _with_attributes(lines: pd.DataFrame) -> pd.DataFrame:
    """Replace the text of the attributes by columns: IDs, names, types and the MARKS."""
    lines = lines[lines["attributes"].notna() & ~lines["chrom"].str.startswith("#")]
    text = ";" + lines["attributes"]

    def value(key: str) -> pd.Series:
        return text.str.extract(rf';\s*(?:{key})(?:=|\s+"?)([^";]+)', expand=False)

    keys = {
        "id": "ID",
        "parent": "Parent",
        "gene_id": "gene_id",
        "transcript_id": "transcript_id",
        "gene_name": "gene_name|Name",
        "gene_type": "gene_type|gene_biotype|biotype",
    }
    marks = {mark: text.str.contains(pattern) for mark, pattern in TAGS.items()}
    marks["coding"] = value("transcript_type|transcript_biotype|biotype") == CODING
    marks["complete"] = ~text.str.contains('cds_start_NF|cds_end_NF|partial[= "]+true')
    values = {name: value(key) for name, key in keys.items()}
    marks["curated"] = ~values["transcript_id"].str.startswith("XM_")  # RefSeq's predictions
    return lines.drop(columns=["score", "attributes"]).assign(**values, **marks)


def _inherit_from_parents(parts: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Add transcripts and genes to GFF3's exons and CDS, which name only their parents."""
    others = others.dropna(subset="id").drop_duplicates("id")
    bare_id = others["id"].str.replace("^(gene:|transcript:|gene-|rna-)", "", regex=True)
    genes = others[["gene_type"]].assign(
        parent=others["id"],
        gene_id=others["gene_id"].fillna(bare_id),
        gene_name=others["gene_name"].map(unquote, na_action="ignore"),
    )
    transcripts = others[["id", "parent", *MARKS]].assign(transcript_id=bare_id)
    transcripts = transcripts.merge(genes, on="parent").drop(columns="parent")
    parts = parts[["chrom", "source", "feature", "start", "end", "strand", "phase"]].assign(
        id=parts["parent"].str.split(",")
    )
    return parts.explode("id").astype({"id": "str"}).merge(transcripts, on="id")


def _choose_transcripts(parts: pd.DataFrame) -> pd.DataFrame:
    """Return each gene's best transcript, as `gene_id` and `transcript_id`."""
    coding = _with_stop_codons(parts).query("feature == 'CDS'")
    transcripts = coding.assign(length=coding["end"] - coding["start"] + 1).groupby(
        ["gene_id", "transcript_id"], as_index=False
    )
    ranked = transcripts.agg(dict.fromkeys(PREFERENCES, "max") | {"length": "sum"}).sort_values(
        [*PREFERENCES, "length"], ascending=False, kind="stable"
    )
    return ranked.drop_duplicates("gene_id")[["gene_id", "transcript_id"]]


def _with_stop_codons(parts: pd.DataFrame) -> pd.DataFrame:
    """Join the stop codon to the CDS. GFF3 has it there already, but GTF lists it apart."""
    coding = parts[parts["feature"] != "exon"].sort_values(["transcript_id", "start", "feature"])
    reached = (
        coding.groupby("transcript_id")["end"].cummax().groupby(coding["transcript_id"]).shift()
    )
    piece = (~(coding["start"] <= reached + 1)).cumsum()
    pieces = coding.groupby(piece)
    # The phase belongs to a piece's first base in reading order, and a true CDS line knows it.
    merged = coding.assign(
        start=pieces["start"].transform("min"), end=pieces["end"].transform("max")
    )
    from_start = np.where(coding["strand"] == "-", -coding["end"], coding["start"])
    merged = merged.assign(piece=piece, from_start=from_start)
    merged = merged.sort_values(["feature", "from_start"], kind="stable").drop_duplicates("piece")
    cds = merged.drop(columns=["piece", "from_start"]).assign(feature="CDS")
    return pd.concat([parts[parts["feature"] == "exon"], cds]).sort_values(["chrom", "start"])

"""Which genes a variant belongs to, and what it does to each."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.columns import PROTEIN_POSITION, STORE_ROW, TERMS, consequence
from rvflow.formats.bcftools import call_consequences
from rvflow.formats.fasta import Reference
from rvflow.formats.gene_model import GeneModel, write_for_csq

# terms|gene|transcript|biotype|strand|amino-acid change, which starts with its position
CSQ_FIELDS = r"^\*?(?P<terms>[^|]*)\|(?P<gene>\d+)\|(?:(?:[^|]*\|){3}(?P<position>\d+))?"


def genes_and_consequences(
    variants: pd.DataFrame, model: GeneModel, reference: Reference, exon_distance: int
) -> pd.DataFrame:
    """A row per variant and gene, for variants of one contig in order of position."""
    contig = variants["chrom"].iloc[0]
    rows = _near_exons(variants, model.exons[model.exons["chrom"] == contig], exon_distance)
    chosen = model.chosen[model.chosen["chrom"] == contig]
    sites = variants.loc[rows[STORE_ROW].unique() if len(chosen) else []]
    with tempfile.TemporaryDirectory() as folder:
        gff3 = Path(folder, "transcripts.gff3")
        gene_ids = write_for_csq(gff3, chosen)
        effects = call_consequences(sites, reference, gff3).str.split(",").explode().astype("str")
    effects = effects.str.extract(CSQ_FIELDS).dropna(subset="gene")
    terms = "&" + effects["terms"] + "&"
    flags = pd.DataFrame(
        {
            consequence(term): terms.str.contains(f"&{term.removesuffix('_variant')}&", regex=False)
            for term in TERMS
        }
    )
    keys = [effects.index.rename(STORE_ROW), pd.Index(gene_ids[effects["gene"].astype(int)])]
    positions = effects["position"].astype(np.float32).groupby(keys).min()
    flags = flags.astype(np.int8).groupby(keys).max()
    pairs = pd.MultiIndex.from_frame(rows[[STORE_ROW, "gene_id"]])
    flags = flags.reindex(pairs, fill_value=0)
    return flags.assign(**{PROTEIN_POSITION: positions.reindex(pairs)}).reset_index()


def _near_exons(variants: pd.DataFrame, exons: pd.DataFrame, distance: int) -> pd.DataFrame:
    """Pairs of a variant and a gene with an exon at most `distance` bases from its REF allele."""
    starts = variants["pos"].to_numpy()
    ends = starts + variants["ref"].str.len().to_numpy() - 1
    low, high = exons["start"].to_numpy() - distance, exons["end"].to_numpy() + distance
    first = np.searchsorted(np.maximum.accumulate(ends), low)
    sizes = np.maximum(np.searchsorted(starts, high, side="right") - first, 0)
    exon = np.repeat(np.arange(len(exons)), sizes)
    variant = np.repeat(first - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
    near = ends[variant] >= low[exon]
    pairs = {
        STORE_ROW: variants.index[variant[near]],
        "gene_id": exons["gene_id"].array[exon[near]],
    }
    return pd.DataFrame(pairs).drop_duplicates()

"""Reads and writes upstream DeepRVAT's data folder: genotypes, variants, genes and annotations."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.formats.genomes.contigs import in_genome_order
from rvflow.formats.sample_limit import check_sample_count
from rvflow.formats.tables.reader import Table
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import reading

GENOTYPES = "genotypes.h5"
VARIANTS = "variants.parquet"
ANNOTATIONS = "annotations.parquet"
GENES = "protein_coding_genes.parquet"
CELLS_PER_READ = 8_000_000
FILL_VALUES = {"MAF_MB": 10_000, "sift_score": 1}  # upstream fills every other gap with 0


def _table(path: Path, required: list[str]) -> Table:
    table = Table(path, required)
    if absent := [name for name in required if name not in table.columns]:
        raise InputError(
            f"{path} lacks column {listing(absent)}. Give the file as DeepRVAT wrote it."
        )
    return table


def read_variants(folder: Path) -> pd.DataFrame:
    """Return the chrom, pos, ref, alt and upstream's `id` of every variant, in genome order."""
    table = _table(folder / VARIANTS, [*VARIANT_KEY, "id"])
    variants = table.read([*VARIANT_KEY, "id"]).astype({"chrom": "str", "ref": "str", "alt": "str"})
    table.reject(variants["id"], variants["id"].duplicated(), "occurs twice. IDs must be unique.")
    return in_genome_order(variants)


def read_genes(folder: Path) -> pd.DataFrame:
    """Return a row for each gene, with upstream's number as `id`, `gene_id` and `gene_name`."""
    genes = _table(folder / GENES, ["id", "gene", "gene_name"]).read(["id", "gene", "gene_name"])
    return genes.rename(columns={"gene": "gene_id"})


def annotation_table(folder: Path) -> Table:
    """Open the table of annotations, without reading its rows."""
    return _table(folder / ANNOTATIONS, ["id", "gene_id"])


def read_annotations(folder: Path, variants: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """Return the numeric annotations of some variants, with a row for each variant and gene.

    `variants` has upstream's `id` and is indexed by store row. `genes` comes from `read_genes`. The
    result names its rows by STORE_ROW and `gene_id`.
    """
    table = annotation_table(folder)
    span = [("id", ">=", variants["id"].min()), ("id", "<=", variants["id"].max())]
    wanted = [
        name for name in table.columns if name not in VARIANT_KEY and not name.startswith("__")
    ]
    rows = table.read(wanted, span).explode("gene_id")  # an older layout lists a variant's genes
    rows["gene_id"] = rows["gene_id"].astype("float64").map(genes.set_index("id")["gene_id"])
    rows[STORE_ROW] = rows.pop("id").map(pd.Series(variants.index, variants["id"]))
    rows = rows.dropna(subset=["gene_id", STORE_ROW]).drop_duplicates(["gene_id", STORE_ROW])
    numeric = rows.select_dtypes(["number", "bool"]).astype({STORE_ROW: "int64"})
    return numeric.assign(gene_id=rows["gene_id"].astype("str")).reset_index(drop=True)


def _open_genotypes(folder: Path) -> h5py.File:
    path = folder / GENOTYPES
    with reading(path):
        file = h5py.File(path, "r", locking=False)
    if absent := {"samples", "variant_matrix", "genotype_matrix"} - set(file):
        raise InputError(f"{path} lacks {listing(absent)}. Give the file as DeepRVAT wrote it.")
    return file


def read_samples(folder: Path) -> pd.Index:
    """Return the sample IDs, in the order of the genotype file's rows."""
    with _open_genotypes(folder) as file:
        check_sample_count(folder / GENOTYPES, len(file["samples"]))
        samples = pd.Index(file["samples"].asstr("utf-8")[:], dtype="str")
    if samples.has_duplicates:
        repeated = listing(samples[samples.duplicated()])
        raise InputError(f"{folder / GENOTYPES} has sample {repeated} twice. Keep one of each.")
    return samples


def read_calls(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the calls with an ALT allele, for a batch of samples at a time.

    The three arrays have one value for each call: its sample's number, its variant's `id`, and its
    ALT count of 1 or 2.
    """
    with _open_genotypes(folder) as file:
        n_samples, width = file["variant_matrix"].shape
        step = max(1, CELLS_PER_READ // max(1, width))
        for start in range(0, n_samples, step):
            ids = file["variant_matrix"][start : start + step]
            counts = file["genotype_matrix"][start : start + step]
            samples, slots = np.nonzero(ids >= 0)
            if not np.isin(counts[samples, slots], (1, 2)).all():
                raise InputError(
                    f"{folder / GENOTYPES} has an ALT count other than 1 or 2. Give the file as "
                    "DeepRVAT wrote it."
                )
            yield start + samples, ids[samples, slots], counts[samples, slots]


def write_genotypes(
    folder: Path, samples: pd.Index, width: int, batches: Iterable[sparse.csr_array]
) -> None:
    """Write the genotype file, which lists each sample's variants and ALT counts.

    Each of `batches` is samples x variants, and together they follow the order of `samples`.
    `width` is the most variants that anyone carries, and shorter rows are padded with -1.
    """
    with h5py.File(folder / GENOTYPES, "w") as file:
        file.create_dataset("samples", data=samples.tolist(), dtype=h5py.string_dtype())
        ids = file.create_dataset("variant_matrix", (len(samples), width), np.int32)
        counts = file.create_dataset("genotype_matrix", (len(samples), width), np.int8)
        start = 0
        for batch in batches:
            filled = np.arange(width) < np.diff(batch.indptr)[:, None]
            for dataset, values in ((ids, batch.indices), (counts, batch.data)):
                padded = np.full(filled.shape, -1, dataset.dtype)
                padded[filled] = values
                dataset[start : start + len(padded)] = padded
            start += len(filled)


def write_tables(
    folder: Path, variants: pd.DataFrame, genes: pd.DataFrame, annotations: Iterable[pd.DataFrame]
) -> None:
    """Write the tables of variants, genes and annotations, with gaps filled as upstream fills them.

    The indexes of `variants` and `genes` become upstream's IDs. `annotations` are pieces of the
    annotation table, which has a row for each variant and gene.
    """
    contigs = "chr" + variants["chrom"].str.removeprefix("chr")
    variants.assign(chrom=contigs, id=variants.index).to_parquet(folder / VARIANTS)
    named = {"id": genes.index, "gene": genes["gene_id"], "gene_type": "protein_coding"}
    pd.DataFrame(named | {"gene_name": genes["gene_name"]}).to_parquet(folder / GENES)
    number_of_gene = pd.Series(genes.index, genes["gene_id"], float)
    in_a_gene = np.zeros(len(variants), bool)
    with ExitStack() as closing:
        writer = None

        def write(rows: pd.DataFrame) -> None:
            nonlocal writer
            fill = {name: FILL_VALUES.get(name, 0) for name in rows if name != "gene_id"}
            table = pa.Table.from_pandas(rows.fillna(fill), preserve_index=False)
            writer = writer or closing.enter_context(
                pq.ParquetWriter(folder / ANNOTATIONS, table.schema)
            )
            writer.write_table(table.cast(writer.schema))

        for rows in annotations:
            in_a_gene[rows[STORE_ROW]] = True
            rows = rows.drop(columns=VARIANT_KEY).rename(columns={STORE_ROW: "id"})
            write(rows.assign(gene_id=rows["gene_id"].map(number_of_gene)))
        # Upstream wants a row for every variant, even one outside all genes.
        write(pd.DataFrame({"id": np.flatnonzero(~in_a_gene)}).reindex(columns=rows.columns))

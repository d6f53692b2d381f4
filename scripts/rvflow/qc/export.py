"""The store in other forms: a list of calls, VCF, and upstream DeepRVAT's files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rvflow.formats import deeprvat
from rvflow.formats.columns import VARIANT_KEY
from rvflow.qc.transpose import count_by, pack_calls, regroup_by
from rvflow.runtime.files import new_folder
from rvflow.store.annotations import annotation_files
from rvflow.store.frames import load_frame
from rvflow.store.genotypes import Store

VCF_CALLS = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."]).view(np.uint32)
LINES_PER_WRITE = 50_000


def _calls(store: Store) -> Iterator[np.ndarray]:
    for rows, block in store.blocks(with_missing=False):
        calls = block.tocoo()
        yield pack_calls(rows.start + calls.row, calls.col, calls.data)


def _lines(table: pd.DataFrame) -> pa.Array:
    text = table.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    return pa.array(text.split("\n")[:-1], pa.large_string())


def export_calls(store_path: Path, output: TextIO) -> None:
    """Write a tab-separated line for each call with an ALT allele. Missing calls are omitted."""
    with Store(store_path) as store:
        variants, samples = store.variants(VARIANT_KEY), _lines(store.samples.to_frame())
        tab, *endings = pa.array(["\t", "1\n", "2\n"], pa.large_string())
        output.write("\t".join([*VARIANT_KEY, "sample", "alt_count"]) + "\n")
        for rows, block in store.blocks(with_missing=False):
            sites, calls = _lines(variants.iloc[rows]), block.tocoo()
            for start in range(0, calls.nnz, LINES_PER_WRITE):
                batch = slice(start, start + LINES_PER_WRITE)
                counts = pc.if_else(calls.data[batch] == 1, *endings)
                cells = sites.take(calls.row[batch]), samples.take(calls.col[batch]), counts
                lines = pa.LargeListArray.from_arrays(
                    [0, len(counts)], pc.binary_join_element_wise(*cells, tab)
                )
                output.write(pc.binary_join(lines, pa.scalar("", pa.large_string()))[0].as_py())


def export_vcf(store_path: Path, output: TextIO) -> None:
    """Write the store as a VCF with unphased genotypes and no other field."""
    with Store(store_path) as store:
        variants = store.variants()[VARIANT_KEY]
        fixed = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
        output.write("##fileformat=VCFv4.2\n")
        output.writelines(f"##contig=<ID={contig}>\n" for contig in variants["chrom"].unique())
        output.write('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        output.write("\t".join([*fixed, *store.samples]) + "\n")
        for rows, block in store.blocks():
            for row, (chrom, pos, ref, alt) in enumerate(variants.iloc[rows].to_numpy()):
                entries = slice(block.indptr[row], block.indptr[row + 1])
                calls = np.full(store.n_samples, VCF_CALLS[0])
                calls[block.indices[entries]] = VCF_CALLS.take(block.data[entries])
                fields = f"{chrom}\t{pos}\t.\t{ref}\t{alt}\t.\tPASS\t.\tGT"
                output.writelines([fields, str(calls.data, "ascii"), "\n"])


def export_deeprvat(store_path: Path, annotations: Path, gene_table: Path, folder: Path) -> None:
    """Write the store, annotations and genes into a new folder, as upstream DeepRVAT's files."""
    with Store(store_path) as store, new_folder(folder) as draft:
        sizes = count_by("sample", store.n_samples, _calls(store))
        width = int(sizes.max())

        def by_sample() -> Iterator[sparse.csr_array]:
            for run, calls in regroup_by(
                "sample", np.full(len(sizes), width), _calls(store), draft
            ):
                places = calls["sample"] - run.start, calls["variant"]
                yield sparse.csr_array(
                    (calls["count"], places), (run.stop - run.start, store.n_variants)
                )

        deeprvat.write_genotypes(draft, store.samples, width, by_sample())
        tables = (load_frame(path, "annotation table") for path in annotation_files(annotations))
        variants: pd.DataFrame = store.variants()[VARIANT_KEY]
        deeprvat.write_tables(draft, variants, load_frame(gene_table, "gene table"), tables)

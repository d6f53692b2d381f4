"""The store's calls as text."""

from pathlib import Path
from typing import TextIO

from rvflow.columns import VARIANT_KEY
from rvflow.store.genotypes import MISSING, Store


def export_calls(store_path: Path, output: TextIO) -> None:
    """A line for each non-reference call."""
    with Store(store_path) as store:
        variants = store.variants()[VARIANT_KEY]
        output.write("\t".join([*VARIANT_KEY, "sample", "alt_count"]) + "\n")
        for rows, block in store.blocks():
            calls = block.tocoo()
            called = calls.data != MISSING
            lines = variants.iloc[rows.start + calls.row[called]].assign(
                sample=store.samples[calls.col[called]], alt_count=calls.data[called]
            )
            lines.to_csv(output, sep="\t", header=False, index=False)

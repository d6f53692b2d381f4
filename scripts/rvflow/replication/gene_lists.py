"""Reading lists of genes, and finding the genes that a file names in the gene model."""

import csv
import re
from pathlib import Path

import pandas as pd

from rvflow.formats.genomes.gene_ids import plain_names
from rvflow.formats.tables.workbooks import is_workbook, read_sheets
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import open_text, reading
from rvflow.runtime.left_out import leave_out

# The names of columns, as Genebass, OMIM, HGNC and BioMart write them.
GENE_IDS = ["gene_id", "gene id", "ensembl gene id", "ensembl_gene_id", "gene stable id"]
GENE_NAMES = [
    *["gene_symbol", "gene symbol", "approved gene symbol", "approved symbol", "symbol"],
    *["gene", "gene_name", "gene name"],
]
LINES_SEARCHED_FOR_HEADER = 50


def find_genes(given: pd.DataFrame, genes: pd.DataFrame) -> pd.Series:
    """Return the `gene_id` that each row of `given` names, indexed like `given`.

    `given` has an ID or a symbol in each column, and the first that `genes` knows decides. A row
    that names no gene is absent from the result, and a name that several genes share gives them
    all.
    """
    known = pd.concat(
        pd.DataFrame({"name": plain_names(genes[key]), "gene_id": genes["gene_id"]})
        for key in ("gene_id", "gene_name")
    )
    known, found = known[known["name"] > ""].drop_duplicates(), []
    for column in given:
        names = plain_names(given[column]).rename("name").rename_axis("row").reset_index()
        found.append(names.merge(known).set_index("row")["gene_id"])
        given = given[~given.index.isin(found[-1].index)]
    return pd.concat(found)


def find_genes_noting_unknown(
    source: str, origin: Path | str, given: pd.DataFrame, genes: pd.DataFrame, notes: list[str]
) -> pd.Series:
    """Do as `find_genes`, but count and note the unknown genes, and refuse a file of only those.

    Messages call the file `source`, and the account of what was left out calls it `origin`.
    """
    found = find_genes(given, genes)
    unknown = given[~given.index.isin(found.index)].drop_duplicates()
    n_given = len(given.drop_duplicates())
    examples = listing(next(filter(None, row), "") for row in unknown.fillna("").to_numpy())
    if n_given and found.empty:
        raise InputError(
            f"{source} names no gene of the gene model. It has {examples}, and the model has "
            f"{listing(genes[['gene_id', 'gene_name']].iloc[0])}. Use such IDs or symbols."
        )
    leave_out(origin, "gene", len(unknown), "the gene model lacks them")
    if len(unknown):
        notes.append(
            f"{source} names {n_given:,} genes, of which the gene model lacks {len(unknown):,}: "
            f"{examples}. Correct any that are misspelt."
        )
    return found


def read_gene_list(path: Path) -> pd.DataFrame:
    """Return a row for each listed gene, with a column for each of its IDs and symbols.

    The file is a table, a workbook or a plain list. A table with OMIM's column `Phenotypes` gives
    only the genes that have one.
    """
    lines = [line for line in _text_of(path).splitlines() if line.strip(" \t,;")]
    for number, line in enumerate(lines[:LINES_SEARCHED_FOR_HEADER]):
        for separator in "\t,;| ":
            header = [name.lstrip("# ").lower() for name in _cells(line, separator)]
            places = [header.index(name) for name in [*GENE_IDS, *GENE_NAMES] if name in header]
            # A title or comment may well hold the word gene.
            if places and (separator == "\t" or _has_width(lines[number:], separator)):
                below = (text for text in lines[number:] if text[0] != "#" and text != line)
                rows = [_cells(text, separator) for text in below]
                table = pd.DataFrame(rows, dtype="str").reindex(columns=range(len(header)))
                table = table.fillna("").astype("str")
                if "phenotypes" in header:
                    has_none = table[header.index("phenotypes")] == ""
                    leave_out(path, "line", has_none.sum(), "they give no phenotype")
                    table = table[~has_none]
                return _filled(path, table[places])
    rows = [re.split(r"[\s,;|]+", line.partition("#")[0].strip()) for line in lines]
    if len(rows) == 1:  # a list that was pasted into one line
        rows = [[name] for name in rows[0]]
    table = pd.DataFrame([row[:2] for row in rows], dtype="str").fillna("")
    return _filled(path, table.map(lambda name: name.strip("\"'")))


def _text_of(path: Path) -> str:
    if not is_workbook(path):
        with reading(path), open_text(path) as file:
            return file.read()
    if len(sheets := read_sheets(path)) > 1:
        raise InputError(f"{path} has the sheets {listing(sheets)}. Keep only the sheet of genes.")
    return "".join(sheets.values())


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _has_width(lines: list[str], separator: str) -> bool:
    """Tell whether the first line has as many cells as the next two."""
    return len({len(_cells(line, separator)) for line in lines[:3]}) == 1


def _filled(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    table = table[(table != "").any(axis=1)].drop_duplicates()
    if table.empty:
        raise InputError(f"{path} names no gene. Give an ID or a symbol on each line.")
    return table

"""Joins the pairs of variant and gene with every source's values, to make the annotation table."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.annotate.blocks import load_blocks
from rvflow.annotate.coverage import Coverage, write_coverage
from rvflow.annotate.lookup import LINES
from rvflow.annotate.pairs import is_plof, load_pairs, pairs_from_gene_model
from rvflow.annotate.score_files import KEY_SPELLINGS, ScoreFile
from rvflow.annotate.source import APPLIES
from rvflow.annotate.user_tables import UserTable, check_names_are_new
from rvflow.formats.columns import (
    CONSEQUENCES,
    EXTERNAL_MAF,
    GENE_CONTEXT,
    IDENTIFIERS,
    PLOF,
    STORE_ROW,
    VARIANT_KEY,
)
from rvflow.runtime.files import atomic
from rvflow.runtime.progress import progress
from rvflow.stats.frequency import maf_transform
from rvflow.store.annotations import save_annotations

LEADING = [*VARIANT_KEY, "gene_id", "AF", "MAF", "MAF_MB", PLOF]


def join_annotations(
    pairs: Path,
    sources: Sequence[Mapping[str, Any]],
    table_paths: Sequence[Path],
    folder: Path,
    coverage_table: Path,
) -> None:
    """Write the annotation table to `folder`, and what each source matched to `coverage_table`.

    `pairs` is the folder of the pairs, and `table_paths` are the user's tables. Each source has a
    `name`, the files of its values as `blocks`, the `unused` columns to drop, and the flags
    `fills_gaps` and `is_users_own`. VEP may also have columns that the config `asked` for, and a
    user's score has `files` with a `position_column`.

    A later source's column replaces an earlier one's, so that a score file can replace a VEP
    plugin. A source that `fills_gaps` replaces only missing values.
    """
    tables = [UserTable(path) for path in table_paths]
    built_in = Coverage("built in", False)
    of_sources = [
        Coverage(source["name"], source["is_users_own"], source.get("asked", ()))
        for source in sources
    ]
    of_tables = [Coverage(str(path), True) for path in table_paths]
    with atomic(folder) as draft:
        for rows in progress(load_pairs(pairs), "contigs"):
            pairs_of_contig, rows = rows, rows.drop(columns=GENE_CONTEXT, errors="ignore")
            built_in.add(rows, rows.drop(columns=IDENTIFIERS), True)
            for source, coverage in zip(sources, of_sources, strict=True):
                values = load_blocks([Path(path) for path in source["blocks"]], rows.index)
                values = values.drop(columns=source["unused"], errors="ignore")
                applies = values.pop(APPLIES)
                if LINES in values:
                    n_lines = values.pop(LINES)
                    coverage.add_listed(rows, values, n_lines)
                coverage.add(rows, values, applies)
                if source["is_users_own"]:
                    check_names_are_new(source["name"], list(values), list(rows))
                elif CONSEQUENCES[0] in values:
                    coverage.add_vep_fields(rows, values)
                rows = _joined(rows, values, source["fills_gaps"])
            for table, coverage in zip(tables, of_tables, strict=True):
                check_names_are_new(table.path, table.names, list(rows))
                values = table.columns_for(pairs_of_contig)
                coverage.add(rows, values, True)
                rows = _joined(rows, values, False)
            rest = [name for name in rows if name not in [*LEADING, STORE_ROW]]
            save_annotations(draft, rows["chrom"].iloc[0], rows[[*LEADING, *rest, STORE_ROW]])
        for table, coverage in zip(tables, of_tables, strict=True):
            coverage.lines = table.line_counts()
        for source, coverage in zip(sources, of_sources, strict=True):
            if paths := source.get("files"):
                landmarks = (
                    [source["position_column"]]
                    if source["position_column"]
                    else KEY_SPELLINGS["pos"]
                )
                coverage.set_total_lines(
                    sum(ScoreFile(Path(path), landmarks).count_lines() for path in paths)
                )
        write_coverage(coverage_table, built_in, [*of_sources, *of_tables])


def annotate_from_gene_model(
    store: Path,
    reference_folder: Path,
    gene_model: Path,
    tables: Sequence[Path],
    exon_distance: int,
    folder: Path,
    gene_table: Path,
) -> None:
    """Make the pairs and join the user's tables to them, for a caller outside the workflow."""
    with tempfile.TemporaryDirectory() as scratch:
        pairs = Path(scratch, "pairs")
        pairs_from_gene_model(store, reference_folder, gene_model, exon_distance, pairs, gene_table)
        join_annotations(pairs, [], tables, folder, Path(scratch, "coverage.tsv"))


def _joined(rows: pd.DataFrame, values: pd.DataFrame, fills_gaps: bool) -> pd.DataFrame:
    """Add a source's columns to the rows, and update the MAF and pLoF columns to fit them."""
    if EXTERNAL_MAF in values:
        values = values.assign(
            **{EXTERNAL_MAF: np.fmax(values[EXTERNAL_MAF], rows.get(EXTERNAL_MAF, np.nan))}
        )
        # Where the cohort's frequency stands, so does an imported MAF_MB.
        is_commoner = values[EXTERNAL_MAF] > rows["MAF"]
        maf = rows["MAF"].mask(is_commoner, values[EXTERNAL_MAF])
        rows = rows.assign(MAF=maf, MAF_MB=rows["MAF_MB"].mask(is_commoner, maf_transform(maf)))
    if CONSEQUENCES[0] in values:
        # VEP's consequences replace the built-in ones, in the rows for which it has any.
        is_known = values[CONSEQUENCES[0]].notna()
        called = rows[CONSEQUENCES].mask(is_known, values[CONSEQUENCES], axis=0)
        values = values.assign(
            **called.astype(rows[CONSEQUENCES].dtypes), **{PLOF: is_plof(called).astype(np.int8)}
        )
    if fills_gaps:
        values = rows.reindex(columns=values.columns).astype(np.float32).fillna(values)
    return rows.assign(**values)

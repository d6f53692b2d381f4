"""Writing the tables that put a set's hits in context."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rvflow.association.results import KEY
from rvflow.formats.columns import PAIR
from rvflow.formats.tables.result_tables import write_table
from rvflow.replication.enrichment import enrichment_in_list
from rvflow.replication.known import mark_known
from rvflow.replication.replicated import read_study, replicate
from rvflow.runtime.errors import Problems
from rvflow.runtime.files import write_json
from rvflow.store.frames import load_frame

log = logging.getLogger(__name__)
GENE = [*PAIR, "gene_name"]
COLUMNS = {
    "replication": ["study", "method", "n_traits", "n_in_study", "n_discoveries", "n_replicated"],
    "replication_by_rank": [
        *["study", "method", "rank", *GENE],
        *["neg_log10_p", "significant", "replicated", "n_replicated"],
    ],
    "known": [
        *[*GENE, "status", "n_associations", "evidence"],
        *["term", "snp", "catalog_neg_log10_p", "pubmed_id"],
    ],
    "gene_lists": [
        *["gene_list", "method", "n_tested", "n_listed", "n_hits", "n_listed_hits"],
        *["odds_ratio", "p"],
    ],
    "other_sets": [
        *["other_set", *GENE, "method"],
        *["neg_log10_p", "significant", "other_neg_log10_p", "other_significant"],
    ],
}


def write_context(
    outputs: Mapping[str, Any],
    gene_results: Path,
    other_sets: Mapping[str, Path],
    studies: Mapping[str, Mapping[str, Any]],
    gwas_catalog: Mapping[str, Any] | None,
    gene_lists: Mapping[str, str],
) -> None:
    """Compare the set's gene results with each source, and write the tables and their record.

    `outputs` has a path for each key of COLUMNS, and for `record`. A table that the config does not
    call for is written without rows.
    """
    results = _load(gene_results)
    genes, traits = results.drop_duplicates("gene_id"), results["trait"].unique().tolist()
    hits = results[results["significant"]].sort_values("log_p").drop_duplicates(PAIR)
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    problems, found, notes = Problems(), {}, list[str]()
    for name, settings in studies.items():
        with problems.collect():
            found[name] = read_study(name, settings, traits, genes, notes)
    if gwas_catalog:
        with problems.collect():
            tables["known"].append(mark_known(hits, genes, notes, **gwas_catalog))
    for name, path in gene_lists.items():
        with problems.collect():
            rows = enrichment_in_list(name, Path(path), results, genes, notes)
            tables["gene_lists"].append(pd.DataFrame(rows, columns=COLUMNS["gene_lists"]))
    problems.raise_any()
    for counts, ranking in replicate(results, found):
        tables["replication"].append(pd.DataFrame([counts]))
        tables["replication_by_rank"].append(ranking)
    for name, other in other_sets.items():
        tables["other_sets"].append(side_by_side(results, _load(other)).assign(other_set=name))
    for name, columns in COLUMNS.items():
        whole = pd.concat(tables[name] or [pd.DataFrame(columns=columns)])
        write_table(Path(outputs[name]), whole[columns])
    for note in notes:
        log.warning(note)
    covered = {name: sorted(study.traits) for name, study in found.items()}
    write_json(Path(outputs["record"]), {"traits_of_study": covered, "warnings": notes})


def _load(path: Path) -> pd.DataFrame:
    results = load_frame(path, "gene results", [*GENE, "method", "log_p", "significant"])
    return results.assign(neg_log10_p=results["log_p"].abs() / math.log(10))


def side_by_side(results: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `results` that are hits in either set, with the other set's result.

    Only the traits, genes and methods that both sets have are compared.
    """
    theirs = other.set_index(KEY)[["neg_log10_p", "significant"]].add_prefix("other_")
    both = results.join(theirs, on=KEY, how="inner")
    return both[both["significant"] | both["other_significant"]].sort_values("log_p")

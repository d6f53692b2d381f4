"""Kinship: related pairs, a largest set of unrelated people, and folds that keep families whole."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

from rvflow.formats.tables.reader import Table, as_text
from rvflow.formats.tables.sample_ids import RESPELT, as_in_samples, match_ids
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.left_out import leave_out

MOST_SEARCH_NODES = 1000


def read_related_pairs(path: Path, samples: pd.Index, threshold: float) -> np.ndarray:
    """Return pairs x 2 sample numbers of the people whose kinship is `threshold` or more.

    The table is as KING, PLINK 2 or UK Biobank writes it. Each pair is returned once.
    """
    table = Table(path, ["Kinship"])
    one, other, kinship = (
        table.find("IID1", "ID1"),
        table.find("IID2", "ID2"),
        table.find("Kinship"),
    )
    if not (one and other and kinship):
        raise InputError(
            f"{path} has the columns {listing(table.columns, 10)}. A kinship table needs ID1, ID2 "
            "and Kinship, as KING writes it."
        )
    # KING's table of pairs within families has one FID for both.
    fids = table.find("FID1", "FID"), table.find("FID2", "FID")
    rows = table.read([one, other, kinship, *filter(None, fids)])
    coefficients = table.numbers(rows[kinship], ["-inf"])  # for a pair with no heterozygous call
    why = "is no kinship coefficient, which is 0.5 for twins. Give KING's scale."
    table.reject(rows[kinship], pd.Series(coefficients >= 0.6, rows.index), why)
    is_blank = (rows[kinship] == "") | np.isnan(coefficients).all()
    table.reject(rows[kinship], is_blank, "is no kinship coefficient. Give one, or remove the row.")
    people = []
    for column, family in zip((one, other), fids, strict=True):
        fid = as_text(rows[family]).fillna("") if family else None
        ids = as_in_samples(fid, as_text(rows[column]), samples)
        places, respelt = match_ids(ids, samples)
        table.reject(ids, respelt, RESPELT)
        people.append(places)
    pairs = np.column_stack(people)
    if len(pairs) and (pairs < 0).all():
        raise InputError(
            f"{path} shares no sample with the genotypes. It has {listing(rows[one], 3)}; the "
            f"genotypes have {listing(samples, 3)}. Use the same IDs."
        )
    is_genotyped = (pairs >= 0).all(axis=1)
    leave_out(path, "line", int((~is_genotyped).sum()), "they name a person without genotypes")
    is_unknown = is_genotyped & np.isnan(coefficients)
    leave_out(path, "line", int(is_unknown.sum()), "they give no kinship coefficient")
    related = is_genotyped & (pairs[:, 0] != pairs[:, 1]) & (coefficients >= threshold)
    return np.unique(np.sort(pairs[related], axis=1), axis=0)


def families(pairs: np.ndarray, n_samples: int) -> np.ndarray:
    """Return a family number for each sample. People joined by a chain of `pairs` share one."""
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n_samples, n_samples))
    return connected_components(graph, directed=False)[1]


def most_unrelated(pairs: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Mark a largest set of the `candidates` in which no two are related.

    `pairs` is related pairs x 2 sample numbers, and `candidates` has a flag for each sample. In a
    family too tangled for MOST_SEARCH_NODES, the set is the largest that the search found.
    """
    relatives: dict[int, set[int]] = {}
    for one, other in pairs[candidates[pairs].all(axis=1)].tolist():
        relatives.setdefault(one, set()).add(other)
        relatives.setdefault(other, set()).add(one)
    kept = candidates.copy()
    # Someone whose relatives are all related to each other belongs to some largest set.
    waiting = sorted(relatives, reverse=True)
    while waiting:
        kin = relatives.get(waiting.pop(), set())
        if all(kin - {relative} <= relatives[relative] for relative in kin):
            for relative in sorted(kin):
                kept[relative] = False
                for further in sorted(relatives.pop(relative)):
                    relatives[further].discard(relative)
                    waiting.append(further)
    tangled = np.array(
        [(a, b) for a in sorted(relatives) for b in sorted(relatives[a]) if a < b], int
    )
    if len(tangled):
        family = families(tangled, len(kept))[tangled[:, 0]]
        for rows in pd.Series(family).groupby(family).indices.values():
            people, ends = np.unique(tangled[rows], return_inverse=True)
            kept[people] = _solve_family(ends, len(people))
    return kept


def _solve_family(pairs: np.ndarray, n_people: int) -> np.ndarray:
    """Mark the most people of one family who form none of `pairs`, by integer programming."""
    incidence = sparse.csr_array(
        (np.ones(pairs.size), pairs.ravel(), np.arange(0, pairs.size + 1, 2))
    )
    best = milp(
        -np.ones(n_people),
        constraints=LinearConstraint(incidence, ub=1),
        integrality=np.ones(n_people),
        bounds=Bounds(0, 1),
        options={"node_limit": MOST_SEARCH_NODES, "mip_rel_gap": 0},
    )
    return best.x > 0.5


def assign_folds(
    samples: pd.Index, included: np.ndarray, family: np.ndarray, n_folds: int, seed: int
) -> np.ndarray:
    """Return each sample's fold, or -1 if no one in their family is `included`.

    The folds are of nearly equal size, and depend on the people's IDs and not on their order. A
    family shares a fold, so that no model trains on a relative of someone whom it scores.
    """
    keys = [
        hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).hexdigest()
        for name in samples[included]
    ]
    groups = pd.Series(keys).groupby(family[included]).agg(["min", "size"])
    groups = groups.sort_values(["size", "min"], ascending=[False, True])
    fold_of_family, sizes = np.full(family.max() + 1, -1), [0] * n_folds
    for number, size in groups["size"].items():
        fold_of_family[number] = fold = sizes.index(min(sizes))
        sizes[fold] += size
    return fold_of_family[family]

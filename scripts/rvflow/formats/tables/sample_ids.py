"""Matches the sample IDs in users' files to the genotyped samples."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ID_NAMES = ["IID", "sample", "sample_id", "sampleid", "eid", "f.eid", "participant_id", "id", "s"]
FAMILY_NAMES = ["FID", "family_id"]
WITH_THOUSANDS_MARKS = r"^\d{1,3}([,.' ]\d{3})+$"
RESPELT = (
    "differs from a genotyped sample only in leading zeros, letter case or the form of a "
    "number. Spell IDs exactly as the genotypes do, and keep them as text in a spreadsheet."
)


def match_ids(ids: pd.Series, samples: pd.Index) -> tuple[np.ndarray, pd.Series]:
    """Return each ID's place among the samples (-1 if none), and whether the ID is respelt.

    A respelt ID matches no sample, but differs from one only in leading zeros, letter case or the
    form of a number. Callers refuse these: a spreadsheet strips zeros from some IDs only, which
    would silently lose those people.
    """

    def loosely(names: pa.Array) -> pa.Array:
        names = pc.utf8_lower(pc.utf8_normalize(names, "NFKC"))
        is_grouped = pc.match_substring_regex(names, WITH_THOUSANDS_MARKS)
        if pc.any(is_grouped).as_py():
            names = pc.if_else(is_grouped, pc.replace_substring_regex(names, r"\D", ""), names)
        names = pc.replace_substring_regex(names, r"\.0+$", "")
        return pc.utf8_ltrim(pc.replace_substring_regex(names, r"([^0-9.])0+", r"\1"), "0")

    # Arrow's look-ups take a tenth of the time of pandas', which first make Python strings.
    given, known = (pa.array(names, pa.large_string()) for names in (ids, samples))
    people = np.array(pc.index_in(given, known).fill_null(-1), np.intp)
    is_respelt = people < 0
    if is_respelt.any():
        others = given.filter(is_respelt)
        left_over = known.filter(np.bincount(people + 1, minlength=len(known) + 1)[1:] == 0)
        has_exponent = pc.match_substring_regex(others, r"^\d(\.\d+[eE]\+?|[eE]\+)\d+$")
        found = pc.or_(pc.is_in(loosely(others), loosely(left_over)), has_exponent)
        is_respelt[people < 0] = np.array(found.fill_null(False))
    return people, pd.Series(is_respelt, ids.index)


def with_family(fids: pd.Series, iids: pd.Series) -> pd.Series:
    """Return `FID_IID`, as PLINK and REGENIE join the two."""
    return (fids + "_" + iids).rename(iids.name)


def as_in_samples(fids: pd.Series | None, iids: pd.Series, samples: pd.Index) -> pd.Series:
    """Return the IIDs or, if more of the samples are named that way, `FID_IID`."""
    if fids is None:
        return iids
    return max(iids, with_family(fids, iids), key=lambda ids: count_shared(ids, samples))


def count_shared(ids: pd.Series, samples: pd.Index) -> int:
    """Count the samples that are among the IDs."""
    known, given = (pa.array(names, pa.large_string()) for names in (samples, ids))
    return pc.sum(pc.is_in(known, given), min_count=0).as_py()

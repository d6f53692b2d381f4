"""Puts gene and transcript IDs into a form in which those of two files can be compared."""

import pandas as pd

# GENCODE's files that are lifted to GRCh37 add a second number, as in ENSG00000141510.18_12.
VERSIONED = r"^(ENS[A-Z]*[GT]\d+|[NX][MR]_\d+)\.\d+(_\d+)?"


def unversioned(ids: pd.Series) -> pd.Series:
    """Remove the version from Ensembl's and RefSeq's IDs. Any other name stays whole."""
    return ids.str.replace(VERSIONED, r"\1", regex=True)


def plain_names(names: pd.Series) -> pd.Series:
    """Put IDs or symbols that people typed in upper case, and remove their versions."""
    return unversioned(names.str.upper())

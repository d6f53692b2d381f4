"""Detects lists that spell IDs in another form than the genotypes, such as 1001 for UKB1001."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.runtime.errors import InputError, listing

DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([T ][\d:.]+Z?)?")
NUMBER_IN_PROSE = re.compile(r"\W?\d{1,4}\W?")  # as in "wave 2" or "March 2024"
REMEDY = "Spell IDs exactly as the genotypes do. If a line names no one, start it with #."
Parts = tuple[str, ...]


def refuse_other_forms(
    path: Path, unknown: Mapping[int, Sequence[str]], samples: pd.Index, is_named: np.ndarray
) -> None:
    """Refuse lines that seem to name strangers only because their IDs have another form.

    `unknown` has the texts that may be the ID, for each line that names no sample: its ID, its
    FID_IID and IID, or its cells and then the whole line. `is_named` marks the samples named.
    """
    ids = {line: name for line, cells in unknown.items() if (name := _likeliest_id(cells))}
    if not ids:
        return
    usual = _forms(samples.to_series()).unique()
    given = pd.Series(ids, dtype="str")
    joined = pd.Series({line: _with_family(unknown[line]) for line in ids}, dtype="str")
    foreign = given[~(_forms(given).isin(usual) | _forms(joined).isin(usual))]
    if foreign.empty:
        return
    _refuse_nested(path, foreign, samples[~is_named])
    # IDs that are random strings have no form to compare with, other than their length.
    if len(usual) > max(len(samples) / 2, 1):
        has_usual_form = foreign.str.len().isin(samples.str.len()).any()
    else:
        cells = pd.Series([cell for line in ids for cell in unknown[line]], dtype="str")
        has_usual_form = _forms(cells).isin(usual).any()
    if len(foreign) == len(given) and not has_usual_form and not is_named.any():
        raise InputError(
            f"{path} names no genotyped person, and its IDs have another form: line "
            f"{foreign.index[0]} has '{foreign.iloc[0]}', and the genotypes have "
            f"{listing(samples[:2])}. {REMEDY}"
        )


def _likeliest_id(cells: Sequence[str]) -> str:
    """Return the longest word with a digit that is not a date, or a small number in a note."""
    words = [
        cell
        for cell in (cells[1:] if _is_joined(cells) else cells)
        if re.fullmatch(r"[^\s,;|]*\d[^\s,;|]*", cell)
        and not DATE.fullmatch(cell)
        and not (NUMBER_IN_PROSE.fullmatch(cell) and f" {cell}" in cells[-1] and cell != cells[0])
    ]
    return max(words, key=len, default="")


def _is_joined(cells: Sequence[str]) -> bool:
    """Whether the cells are a `FID_IID` and its IID."""
    return len(cells) == 2 and cells[0].endswith(f"_{cells[1]}")


def _with_family(cells: Sequence[str]) -> str:
    return cells[0] if _is_joined(cells) else "_".join(cells[:2])


def _forms(ids: pd.Series) -> pd.Series:
    """Replace each run of digits by 0, so that UKB17 and UKB2051 have the same form."""
    return ids.astype("str").str.replace("[0-9]+", "0", regex=True)


def _refuse_nested(path: Path, ids: pd.Series, samples: pd.Index) -> None:
    """Refuse an ID that is a sample's with parts added or removed, or with other punctuation."""
    wholes = {_parts(name): line for line, name in ids.items()}
    pieces = {piece: line for whole, line in wholes.items() for piece in _pieces(whole)}
    for sample in samples.tolist():
        parts = _parts(sample)
        if line := pieces.get(parts) or next(filter(None, map(wholes.get, _pieces(parts))), None):
            raise InputError(
                f"{path}, line {line}: '{ids[line]}' may be another form of the genotyped sample "
                f"'{sample}'. {REMEDY}"
            )


def _parts(name: str) -> Parts:
    """Return the words and numbers of an ID, such as ('ukb', '7') for UKB-007."""
    return tuple(part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", name.casefold()))


def _pieces(parts: Parts) -> Iterator[Parts]:
    """Yield every run of consecutive parts."""
    return (
        parts[start:end] for start in range(len(parts)) for end in range(start + 1, len(parts) + 1)
    )

"""REGENIE's `.loco` files: a trait's predictions from all autosomes but one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rvflow.formats.genomes.contigs import N_CHROMOSOMES
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import atomic, open_text, reading

HEADER, UNKNOWN = "FID_IID", "NA"
DECIMALS = 6


def write_loco(path: Path, samples: Sequence[str], predictions: np.ndarray) -> None:
    """`predictions` has N_CHROMOSOMES rows. Each person's FID is their IID."""
    with atomic(path) as draft, draft.open("w", encoding="utf-8") as file:
        print(HEADER, " ".join(f"{name}_{name}" for name in samples), "", file=file)
        for number, row in enumerate(predictions.round(DECIMALS).astype(np.float32), start=1):
            cells = pa.array(row, from_pandas=True).cast(pa.string()).fill_null(UNKNOWN)
            line = pc.binary_join(pa.ListArray.from_arrays([0, len(row)], cells), " ")
            print(number, line[0].as_py(), "", file=file)


def loco_columns(path: Path, samples: pd.Index) -> np.ndarray:
    """For each column of values, its person's place among the samples, or -1."""
    with reading(path), open_text(path) as file:
        header, *names = file.readline().split() or [""]
    if header.upper() != HEADER:
        raise InputError(f"{path} does not start with {HEADER}. Give a .loco file of step 1.")
    place_of = {name: place for place, name in enumerate(samples)}
    people = np.full(len(names), -1)
    for column, name in enumerate(names):
        # Either part may hold underscores itself.
        half = name[: len(name) // 2]
        tails = [name[n + 1 :] for n, letter in enumerate(name) if letter == "_"]
        is_doubled = name == f"{half}_{half}"
        known = [iid for iid in ([half] if is_doubled else tails) if iid in place_of]
        if name in place_of and not (is_doubled and known):  # IIDs repeat, so samples are FID_IID
            known.append(name)
        if len(known) > 1:
            raise InputError(
                f"{path}: '{name}' could be sample {' or '.join(known)}. Run step 1 with each FID "
                "equal to its IID."
            )
        people[column] = place_of[known[0]] if known else -1
    if not (people >= 0).any():
        raise InputError(
            f"{path} has none of the sequenced people. Its names look like {listing(names[:2])}, "
            f"and their IDs like {listing(samples[:2])}. Use the same IIDs."
        )
    if (counts := np.bincount(people[people >= 0])).max() > 1:
        raise InputError(
            f"{path} has two columns for sample '{samples[counts.argmax()]}'. Run step 1 with "
            "IIDs that differ, and each FID equal to its IID."
        )
    return people


def read_loco(path: Path, samples: pd.Index) -> np.ndarray:
    """N_CHROMOSOMES x samples, with NaN for people without a prediction."""
    people, rows = loco_columns(path, samples), {}
    with reading(path), open_text(path) as file:
        for number, line in enumerate(file, start=1):
            if number > 1 and line.strip():
                try:
                    chromosome, *values = np.array(line.replace(UNKNOWN, "nan").split(), float)
                except ValueError as error:
                    raise InputError(f"{path}, line {number}: {error}. Copy it again.") from None
                if len(values) != len(people) or np.isinf(values).any():
                    raise InputError(
                        f"{path}, line {number} does not have a finite number or NA for each of "
                        f"the {len(people):,} names. Copy the file again."
                    )
                rows[chromosome] = np.array(values, np.float32)[people >= 0]
    if absent := [number for number in range(1, N_CHROMOSOMES + 1) if number not in rows]:
        raise InputError(f"{path} has no line for chromosome {absent[0]}. Copy the file again.")
    predictions = np.full((N_CHROMOSOMES, len(samples)), np.nan, np.float32)
    predictions[:, people[people >= 0]] = [rows[number] for number in range(1, N_CHROMOSOMES + 1)]
    return predictions

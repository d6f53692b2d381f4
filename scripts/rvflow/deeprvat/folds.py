"""The table of which fold left each person out.

It names people, so it is kept apart from the model, which can then be shared.
"""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text
from rvflow.formats.tables.result_tables import write_table
from rvflow.formats.tables.sample_ids import RESPELT, match_ids
from rvflow.runtime.errors import InputError

COLUMNS = ["sample", "fold", "model"]


def save_folds(path: Path, samples: pd.Index, fold_of_sample: np.ndarray, model: str) -> None:
    """Write the fold of each person in training, counted from 1, beside the tag of the `model`."""
    table = pd.DataFrame({"sample": samples, "fold": fold_of_sample + 1, "model": model})
    write_table(path, table[fold_of_sample >= 0], for_reading_back=True)


def cohort_tag(samples: pd.Index, n_variants: int) -> str:
    """Return a digest that recognises a genotype store, and gives away none of its IDs."""
    return hashlib.sha256("\n".join([*samples, str(n_variants)]).encode()).hexdigest()[:16]


def check_new_cohort(trained_on: str, samples: pd.Index, n_variants: int) -> None:
    """Refuse a model without its folds if `trained_on` is the tag of this very store."""
    if trained_on == cohort_tag(samples, n_variants):
        raise InputError(
            "The pretrained model was trained on these very genotypes, so without its folds the tests "
            "would be inflated. Give per_person/folds.tsv of the set that made it as `trained_people`."
        )


def load_folds(path: Path, samples: pd.Index, n_folds: int, model: str) -> np.ndarray:
    """Return each sample's fold, counted from 0, or -1 for a person whom the table lacks.

    `model` is the tag of the model that the table must belong to.
    """
    table = Table(path, ["fold"])
    remedy = "Give the folds.tsv that was made with the model, as `trained_people`."
    columns = [column for name in COLUMNS if (column := table.find(name))]
    if len(columns) < len(COLUMNS):
        raise InputError(f"{path} lacks the columns sample, fold and model. {remedy}")
    ids, given, tags = (as_text(values) for _, values in table.read(columns).items())
    table.reject(tags, tags != model, f"is another model than {model}. {remedy}")
    folds = pd.Series(table.numbers(given) - 1, given.index)
    table.reject(given, ~folds.isin(range(n_folds)), f"is not one of its {n_folds} folds. {remedy}")
    table.reject(ids, ids.duplicated(), "occurs twice. Keep one row per person.")
    table.reject(ids, match_ids(ids, samples)[1], RESPELT)
    return folds.set_axis(ids).reindex(samples, fill_value=-1).to_numpy(int)

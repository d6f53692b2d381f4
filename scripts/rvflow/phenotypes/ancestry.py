"""Each person's ancestry probabilities: given in a table, or learnt from labelled PCs."""

import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.tables.reader import Table, as_text, words
from rvflow.formats.tables.result_tables import write_table
from rvflow.formats.tables.sample_ids import FAMILY_NAMES, ID_NAMES
from rvflow.phenotypes import pc_axes
from rvflow.phenotypes.coding import numeric
from rvflow.phenotypes.id_columns import find_id_column, is_unnamed
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.left_out import leave_out

log = logging.getLogger(__name__)
PREFIX = "ancestry_"
N_TUNING_FOLDS = 5
LEAST_AGREEING = 0.8


def ancestry_probabilities(
    samples: pd.Index,
    probabilities: Path | None,
    reference: Path | None,
    label: str,
    pcs: Sequence[str] | None,
    tables: Sequence[Path],
    id_column: str | None,
    missing_values: Sequence[str] = (),
    check_signs: bool = True,
) -> pd.DataFrame:
    """Return samples x ancestries of probabilities, with NaN for people who lack the data.

    They are read from the table `probabilities` if there is one. Otherwise they are predicted from
    the cohort's PCs in `tables`, by a model of the `label` column of the `reference` samples.
    """
    if probabilities:
        return _given(Path(probabilities), samples, id_column)
    assert reference is not None
    return _predicted(
        Path(reference), label, pcs, Sheets(tables, samples, id_column, missing_values), check_signs
    )


def _given(path: Path, samples: pd.Index, id_column: str | None) -> pd.DataFrame:
    table = Table(path, [id_column or "", *ID_NAMES])
    declared = table.find(id_column or "")
    keys = find_id_column(table, samples, declared, []), table.find(*FAMILY_NAMES)
    names = [name for name in table.columns if name not in keys and not is_unnamed(name)]
    columns = Sheets([path], samples, declared).read(names)
    # A column without a single number holds remarks, or each person's likeliest ancestry.
    names = [name for name in names if columns[name].words.str.contains(r"\d").any()]
    probabilities = pd.DataFrame({name: numeric(columns[name]) for name in names})
    wrong = (probabilities < 0).any(axis=1) | (probabilities.sum(axis=1) > 1.02)
    if len(names) < 2 or wrong.any():
        raise InputError(
            f"{path}: the columns {listing(names, 10)} are not ancestry probabilities. Besides the "
            "sample ID, give only one column per ancestry, with values from 0 to 1 that sum to 1."
        )
    return probabilities


def _predicted(
    reference: Path, label: str, pcs: Sequence[str] | None, sheets: Sheets, check_signs: bool
) -> pd.DataFrame:
    """Predict ancestries by a multinomial elastic net, cross-validated on the reference samples."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegressionCV

    known, labels, columns = _read_pcs(reference, label, pcs, sheets)
    cohort = np.column_stack(list(columns.values()))
    complete = ~np.isnan(cohort).any(axis=1)
    if check_signs and complete.any():
        pc_axes.check_signs(reference, list(columns), known, labels, cohort[complete])
    pc_axes.check_one_space(reference, known, labels, cohort[complete])
    # One scale for all PCs keeps the leading ones, which carry ancestry, in the lead.
    centre, scale = known.mean(axis=0), known.std(axis=0).max()
    model = LogisticRegressionCV(
        alphas=np.logspace(1, -3, 5),
        l1_ratios=(0.1, 0.5, 0.9),
        cv=N_TUNING_FOLDS,
        solver="saga",
        scoring="neg_log_loss",
        max_iter=300,
        tol=1e-3,
        random_state=0,
    )
    with warnings.catch_warnings():
        # Well-separated groups make the weakest penalties run long, to no effect on the choice.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit((known - centre) / scale, labels)
    agreeing = np.mean(model.predict((known - centre) / scale) == labels)
    agreement = f"The PCs give {agreeing:.1%} of the samples of {reference} their own label"
    log.info(agreement)
    if agreeing < LEAST_AGREEING:
        raise InputError(
            f"{agreement}, so they cannot tell its groups apart. Give more `pcs`, or broader groups "
            "such as EUR in place of GBR and CEU."
        )
    probabilities = np.full((len(cohort), len(model.classes_)), np.nan)
    probabilities[complete] = model.predict_proba((cohort[complete] - centre) / scale)
    return pd.DataFrame(probabilities, columns=model.classes_)


def _read_pcs(
    reference: Path, label: str, pcs: Sequence[str] | None, sheets: Sheets
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the reference samples x PCs, their labels, and the cohort's PCs by name."""
    table = Table(reference, [label])
    pcs = pcs or [name for name in table.columns if re.fullmatch(r"PC_?\d+", name, re.IGNORECASE)]
    spellings = []
    for name in [label, *(pcs or ["PC1"])]:
        if (spelling := table.find(name)) is None:
            raise InputError(
                f"{reference} has no column '{name}'. {suggestion(name, table.columns)}"
            )
        spellings.append(spelling)
    rows = table.read(spellings)
    known = np.column_stack([table.numbers(rows[name]) for name in spellings[1:]])
    usable = words(rows[spellings[0]]).notna().to_numpy() & ~np.isnan(known).any(axis=1)
    leave_out(reference, "line", int((~usable).sum()), "they lack a label or a PC")
    labels = as_text(rows[spellings[0]])[usable].str.normalize("NFKC").str.strip(" .").str.upper()
    known = known[usable]
    sizes = labels.value_counts()
    if len(sizes) < 2 or sizes.min() < N_TUNING_FOLDS:
        raise InputError(
            f"{reference}, column '{label}': at least two groups of {N_TUNING_FOLDS} samples each "
            f"are needed, and it has {listing(f'{name} {n}' for name, n in sizes[::-1].items()) or 'none'}. "
            "Remove or merge the small groups."
        )
    cohort = {name: numeric(column) for name, column in sheets.read(pcs).items()}
    return known, labels.to_numpy(), cohort


def group_sizes(probabilities: pd.DataFrame) -> str:
    """List, for a message, how many people have a probability above 0.5 for each ancestry."""
    return listing((f"{name} {n:,}" for name, n in (probabilities > 0.5).sum().items()), 30)


def save_probabilities(path: Path, samples: pd.Index, probabilities: pd.DataFrame) -> None:
    """Write the probabilities as a phenotype table, so that they can serve as covariates."""
    log.info(f"People with a probability above 0.5 for each ancestry: {group_sizes(probabilities)}")
    table = probabilities.add_prefix(PREFIX)
    table.insert(0, "sample", samples)
    write_table(path, table, for_reading_back=True)


def load_probabilities(path: Path) -> pd.DataFrame:
    """Read what `save_probabilities` wrote, as samples x ancestries."""
    table = pd.read_csv(path, sep="\t", usecols=lambda name: name != "sample")
    return table.rename(columns=lambda name: name.removeprefix(PREFIX))

"""A trained DeepRVAT model."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rvflow.api.paths import PathLike, absolute
from rvflow.config.settings.deeprvat import MODEL_FILE
from rvflow.deeprvat.folds import check_new_cohort, load_folds
from rvflow.deeprvat.training_cohort import check_other_carriers
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.runtime.errors import InputError, listing
from rvflow.store.genotypes import Store

if TYPE_CHECKING:
    from rvflow.deepset.ensemble import Ensemble


class Model:
    """An ensemble of networks. `inputs` lists the annotations that it reads."""

    def __init__(self, path: Path, folds: Path | None, original_scores: bool = False) -> None:
        from rvflow.deeprvat.scoring import load_models

        self._models, self._folds = load_models(path, original_scores), folds
        self.original_scores, self.inputs = original_scores, list(self._models.scaling.names)

    def __repr__(self) -> str:
        return f"<Model of {len(self._models.fold)} networks on {len(self.inputs)} annotations>"

    def score_variants(self, annotations: pd.DataFrame) -> pd.Series:
        """Return the score of someone who carries only that variant, for each row of the table.

        A score of 0 means harmless, and about 1 is that of a typical pLoF variant.
        """
        if absent := [name for name in self.inputs if name not in annotations]:
            raise InputError(
                f"The table lacks the model's inputs {listing(absent)}. Add them, with NaN where unknown."
            )
        values = annotations[self.inputs].to_numpy(np.float64, na_value=np.nan)
        scores = self._for_variants.baseline + self._for_variants.score_variants(values)[-1]
        return pd.Series(scores.astype(float), annotations.index, name="score")

    def ensemble_for(
        self, samples: pd.Index, n_variants: int, store: Path | None = None
    ) -> Ensemble:
        """Return a scorer that scores each of these people with the networks that did not train on them."""
        if self._folds is None:
            check_new_cohort(self._models.cohort, samples, n_variants)
            if store:
                with Store(store) as opened:
                    check_other_carriers(self._models.carriers, opened)
            warnings.warn(
                "Everyone is taken as new to the model. If some trained it, tests of its training "
                "traits are inflated: give load_model its folds.tsv as `trained_people`.",
                stacklevel=3,
            )
            return self._ensemble(np.full(len(samples), -1))
        return self._ensemble(
            load_folds(self._folds, samples, self._models.n_folds, self._models.tag)
        )

    @cached_property
    def _for_variants(self) -> Ensemble:
        return self._ensemble(np.empty(0, int))

    def _ensemble(self, fold_of_sample: np.ndarray) -> Ensemble:
        from rvflow.deepset.ensemble import Ensemble

        return Ensemble(self._models, fold_of_sample, rescaled=not self.original_scores)


def load_model(folder: PathLike, trained_people: PathLike | None = None) -> Model:
    """Load a set's `model` folder. Give its folds.tsv as `trained_people` if the folder has moved."""
    folder = absolute(folder)
    if not (folder / MODEL_FILE).is_file():
        raise InputError(
            f"{folder} has no {MODEL_FILE}. Give a set's `model` folder. For upstream's weights, "
            "run a set with them as `pretrained`, and take that set's `.model`."
        )
    beside = DeepRvat.folds_beside(folder.resolve())
    folds = absolute(trained_people) if trained_people else beside if beside.is_file() else None
    return Model(folder / MODEL_FILE, folds)

"""Training curves, the annotations' importance, and the agreement between folds."""

from typing import Any

import numpy as np

from rvflow.model.problem import Models
from rvflow.report.plots import figure_url, styled_figure

ANNOTATIONS_SHOWN = 15


def model_figure(models: Models, insight: dict[str, Any]) -> str:
    has_folds, has_curves = models.n_folds > 1, models.validation_loss.size > 0
    with styled_figure(3.6) as figure:
        figure.set_layout_engine("constrained")
        bars, *others = figure.subplots(1, 1 + has_curves + has_folds, squeeze=False)[0]
        names = list(insight["importance"])[:ANNOTATIONS_SHOWN][::-1]
        labels = [name.removeprefix("Consequence_") for name in names]
        bars.barh(range(len(names)), [insight["importance"][n] for n in names], tick_label=labels)
        bars.set(xlabel="Change of scores when shuffled, in SDs", title="Importance")
        if has_curves:
            curves, removed = others[0], 100 * (1 - models.validation_loss)
            for fold, own in zip(models.fold, removed, strict=True):
                curves.plot(np.arange(len(own)) + 1, own, color=f"C{fold % 10}", linewidth=0.7)
            best = max(np.nanmax(removed), 1e-3)
            curves.set(
                xlabel="Epoch", ylabel="Validation loss removed, %", ylim=(-0.2 * best, 1.1 * best)
            )
            curves.set_title("Training, coloured by fold")
        if has_folds:
            agreement, edges = np.array(insight["agreement"]), np.arange(models.n_folds + 1) + 0.5
            cells = others[-1].pcolormesh(
                edges, edges, agreement, vmin=min(agreement.min(), 0.8), vmax=1
            )
            others[-1].set(xlabel="Fold", ylabel="Fold", title="Correlation of variant scores")
            others[-1].locator_params(integer=True)
            figure.colorbar(cells)
        return figure_url(figure)

"""What a model has learnt: variant scores, annotation importances and the folds' agreement."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.deepset.ensemble import Ensemble
from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.tables.result_tables import write_in_pieces, write_table
from rvflow.runtime.files import write_json
from rvflow.runtime.progress import progress
from rvflow.units.genes import GeneSource

VARIANTS_SAMPLED = 20_000


def explain_model(
    source: GeneSource,
    genes: pd.DataFrame,
    ensemble: Ensemble,
    scores_tsv: Path,
    importance_tsv: Path,
    summary: Path,
) -> None:
    """Write the score of every variant in `genes`, and the importance of each annotation.

    `summary` gets the importances too, and the correlations between the folds' scores. Both come
    from an evenly spaced sample of the qualifying variants.
    """
    names, sampled = ensemble.scaling.names, []
    step = -(-int(genes["n_variants"].sum()) // VARIANTS_SAMPLED)

    def pieces() -> Iterator[pd.DataFrame]:
        for rows in progress(source.rows(genes, [*names, *VARIANT_KEY]), "runs of genes"):
            annotations = rows[names].to_numpy(np.float64)
            *by_fold, mean = ensemble.score_variants(annotations).astype(float)
            # Picked by number, as a slice would keep the whole run in memory.
            sampled.append(annotations[np.flatnonzero(rows["qualifies"])[::step]])
            yield rows[[*VARIANT_KEY, "gene_id", "MAF"]].assign(
                score=(ensemble.baseline + mean).round(6),
                sd_of_folds=np.std(by_fold, axis=0).round(6) if len(by_fold) > 1 else np.nan,
                tested=rows["qualifies"] & rows["present"],
            )

    write_in_pieces(scores_tsv, pieces())
    annotations = np.concatenate(sampled)
    importance = pd.DataFrame(
        {"annotation": names, "importance": importances(ensemble, annotations)}
    )
    importance = importance.sort_values("importance", ascending=False, kind="stable")
    write_table(importance_tsv, importance)
    agreement = pd.DataFrame(ensemble.score_variants(annotations)[:-1].T).corr().fillna(0)
    ranked = dict(importance.to_numpy().tolist())
    write_json(summary, {"importance": ranked, "agreement": agreement.to_numpy().tolist()})


def importances(ensemble: Ensemble, annotations: np.ndarray) -> np.ndarray:
    """Return the importance of each column of `annotations`, which is variants x annotations.

    It is the root mean square change of the variants' scores when that column is shuffled, divided
    by the scores' standard deviation.
    """
    scores = ensemble.score_variants(annotations)[-1]
    order, changes = np.random.default_rng(0).permutation(len(annotations)), []
    for column in range(annotations.shape[1]):
        shuffled = annotations.copy()
        shuffled[:, column] = annotations[order, column]
        changes.append(np.linalg.norm(ensemble.score_variants(shuffled)[-1] - scores))
    spread = np.linalg.norm(scores - scores.sum() / max(len(scores), 1))
    return np.array(changes, float) / (spread or 1)

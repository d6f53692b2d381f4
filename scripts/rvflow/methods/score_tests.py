"""The DeepRVAT test: a score test of each gene's impairment score."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from rvflow.methods.outcomes import EXPLAINED, NO_CARRIER, Outcome
from rvflow.progress import progress
from rvflow.stats.association import column_test
from rvflow.stats.design import single_column
from rvflow.stats.null import NullModel
from rvflow.store.scores import GeneScores

METHOD = "deeprvat"


def score_outcomes(
    scores: Iterable[GeneScores], nulls: Mapping[str, NullModel]
) -> Iterator[Outcome]:
    for gene in progress(scores, "genes"):
        column = single_column(gene.samples, gene.values)
        for trait, null in nulls.items():
            label = Outcome(trait, gene.gene_id, METHOD, "rare", "score")
            n_carriers = int(np.count_nonzero(null.analysed[column.samples]))
            if n_carriers == 0:
                yield label._replace(note=NO_CARRIER)
            elif result := column_test(null, column):
                yield Outcome(*label[:5], null.n, gene.n_variants, n_carriers, *result)
            else:
                yield label._replace(
                    note=EXPLAINED if gene.values.any() else "every carrier scores 0"
                )

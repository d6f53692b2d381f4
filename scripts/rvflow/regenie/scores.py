"""REGENIE's step 2 on the exported gene scores."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.files import read_json
from rvflow.formats.bgen import ALLELES
from rvflow.methods.outcomes import NO_CARRIER, Outcome
from rvflow.regenie.program import NO_RESULT, Regenie
from rvflow.settings import REGENIE_SCORES
from rvflow.store.scores import GeneScores


def regenie_score_outcomes(
    regenie: Regenie,
    genes: Sequence[GeneScores],
    bgen: Path,
    binary_options: str,
    options: str,
) -> Iterator[Outcome]:
    names = ["scores.bgen", "scores.bgen.bgi", "scores.sample"]
    regenie.link({name: bgen.with_name(name) for name in names})
    score_per_dosage = read_json(bgen.with_name("scores.scale.json"))["score_per_dosage"]
    listed = "".join(f"{gene.gene_id}\n" for gene in genes)
    (regenie.folder / "genes.txt").write_text(listed, encoding="utf-8")
    given = ["--bgen", "scores.bgen", "--sample", "scores.sample", "--extract", "genes.txt"]
    for traits, people in regenie.groups() if genes else []:
        results = regenie.step2(traits, people, binary_options, *given, *shlex.split(options))
        for trait, own in results.items():
            analysed = ~np.isnan(regenie.cohort.values[trait])
            yield from as_outcomes(
                own, genes, regenie.cohort.traits[trait], analysed, score_per_dosage
            )


def as_outcomes(
    results: pd.DataFrame,
    genes: Sequence[GeneScores],
    trait: str,
    analysed: np.ndarray,
    score_per_dosage: float,
) -> Iterator[Outcome]:
    """One for every gene, since REGENIE drops genes without naming them."""
    rows, n = dict(zip(results.index, results.itertuples(), strict=True)), int(analysed.sum())
    for gene in genes:
        label = Outcome(trait, gene.gene_id, REGENIE_SCORES, "rare", "")
        n_carriers, row = int(analysed[gene.samples].sum()), rows.get((gene.gene_id, "ADD"))
        if not gene.values[analysed[gene.samples]].any():
            yield label._replace(note="every carrier scores 0" if n_carriers else NO_CARRIER)
        elif row is None or row.note:
            yield label._replace(note=row.note if row else NO_RESULT)
        else:
            sign = 1 if ALLELES[0] == row.ALLELE1 else -1
            effect = sign * row.BETA / score_per_dosage, row.SE / score_per_dosage
            yield Outcome(*label[:4], "score", n, gene.n_variants, n_carriers, row.log_p, *effect)

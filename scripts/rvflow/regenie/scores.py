"""REGENIE's step 2 on the exported gene scores."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.association.outcomes import NO_CARRIER, Outcome
from rvflow.config.methods import REGENIE_SCORES
from rvflow.deeprvat.bgen_writer import ALLELES
from rvflow.phenotypes.cohort import Cohort
from rvflow.programs.commands import GIVEN, Commands
from rvflow.regenie.program import NO_RESULT, Regenie, step2_results
from rvflow.runtime.files import read_json
from rvflow.store.scores import GeneScores


def ask_for_score_tests(
    commands: Commands,
    regenie: Regenie,
    genes: Sequence[GeneScores],
    bgen: Path,
    binary_options: str,
    options: str,
) -> None:
    """Write down the calls that test these genes of the exported BGEN file."""
    names = ["scores.bgen", "scores.bgen.bgi", "scores.sample"]
    commands.link({name: bgen.with_name(name) for name in names})
    listed = "".join(f"{gene.gene_id}\n" for gene in genes)
    (commands.folder / "genes.txt").write_text(listed, encoding="utf-8")
    given = ["--bgen", f"{GIVEN}/scores.bgen", "--sample", f"{GIVEN}/scores.sample"]
    given += ["--extract", f"{GIVEN}/genes.txt", *shlex.split(options)]
    for group in regenie.groups() if genes else []:
        regenie.step2(commands, group, binary_options, *given)


def regenie_score_outcomes(
    answer: Path, cohort: Cohort, genes: Sequence[GeneScores], scale: Path
) -> Iterator[Outcome]:
    """Yield an outcome for each trait and gene, from the calls of `ask_for_score_tests`.

    `scale` is the file in which the export recorded the score that one unit of dosage stands for.
    """
    score_per_dosage = read_json(scale)["score_per_dosage"]
    for number, trait in enumerate(cohort.traits) if genes else []:
        analysed = ~np.isnan(cohort.values[number])
        results = step2_results(answer, number)
        yield from as_outcomes(results, genes, trait, analysed, score_per_dosage)


def as_outcomes(
    results: pd.DataFrame,
    genes: Sequence[GeneScores],
    trait: str,
    analysed: np.ndarray,
    score_per_dosage: float,
) -> Iterator[Outcome]:
    """Turn one trait's results into an outcome for every gene, with effects per unit of score.

    REGENIE drops genes without naming them, so a gene without a result gets a note.
    """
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

"""Small random cohorts with every annotation that the methods read."""

import numpy as np
import pandas as pd

from helpers import null_of
from rvflow.formats.columns import (
    DEEPRIPE,
    PLOF,
    POLYPHEN,
    PROTEIN_POSITION,
    SIFT,
    SPLICEAI,
    TERMS,
    consequence,
)


def annotations_for(rng, genes):
    m, kinds = (
        len(genes),
        rng.choice(["stop_gained", *["missense_variant"] * 3, "synonymous_variant"], len(genes)),
    )
    rows = pd.DataFrame({"gene_id": genes, **{consequence(t): 1 * (kinds == t) for t in TERMS}})
    scores = {
        SIFT: rng.beta(0.2, 1, m),
        POLYPHEN: rng.beta(1, 0.2, m),
        SPLICEAI: rng.beta(0.3, 1, m),
    }
    scores |= {name: rng.normal(0, 0.15, m) for name in DEEPRIPE}
    places = {PROTEIN_POSITION: np.arange(m) // 3, "pos": 10 * np.arange(m) + 1}
    return rows.assign(**scores, **places, **{PLOF: rows[consequence("stop_gained")]})


def cohort(seed, n=1200, n_genes=3, m=14, effect=0.4):
    rng = np.random.default_rng(seed)
    genotypes = rng.binomial(2, rng.uniform(0.001, 0.012, n_genes * m), (n, n_genes * m)) * 1.0
    covariates = rng.normal(size=(n, 2))
    risk = covariates[:, 0] + effect * genotypes.sum(axis=1) + rng.normal(size=n)
    traits = pd.DataFrame({"normal": risk, "skewed": np.exp(risk), "binary": 1.0 * (risk > 2)})
    genotypes[rng.random(genotypes.shape) < 0.01] = np.nan
    annotations = annotations_for(rng, np.repeat([f"g{number}" for number in range(n_genes)], m))
    return genotypes, annotations, covariates, traits.mask(rng.random(traits.shape) < 0.05)


def nulls_of(covariates, traits):
    return {
        name: null_of(covariates, values.to_numpy(), name == "binary")
        for name, values in traits.items()
    }

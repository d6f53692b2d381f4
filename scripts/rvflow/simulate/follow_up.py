"""What a simulated config needs for prediction and context: made-up earlier findings."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rvflow.formats.tables.result_tables import write_table
from rvflow.simulate.scenario import Scenario

ONE_ANCESTRY = "one_ancestry"
LEAD_SNPS = 2
CATALOGUED_FRACTION, LISTED_FRACTION = 0.5, 0.6


def prediction_section(scenario: Scenario, traits: list[str]) -> dict[str, Any]:
    """Return the config's `prediction` section, with polygenic scores if there are common SNPs."""
    section: dict[str, Any] = {"test_share": scenario.test_share}
    if scenario.common_snps:
        files = {trait: f"polygenic_scores/{trait}.txt" for trait in traits}
        section["polygenic_scores"] = {"scoring_files": files, "plink": "common.bed"}
    return section


def write_context(folder: Path, scenario: Scenario, truth: pd.DataFrame) -> dict[str, Any]:
    """Write an earlier study, a GWAS catalog and a gene list, and return the `context` section.

    Each of them lists some of the planted effects in `truth`.
    """
    rng = np.random.default_rng([scenario.seed, 4])
    study = truth.sample(frac=scenario.replicated_share, random_state=rng).sort_index()
    write_table(folder / "earlier_study.tsv", study[["trait", "gene_id"]])
    terms = {trait: f"SIM_{n:07d}" for n, trait in enumerate(truth["trait"].unique(), 1)}
    known = truth.groupby("trait").sample(frac=CATALOGUED_FRACTION, random_state=rng)
    catalog = {
        "MAPPED_GENE": known["gene_id"],
        "PVALUE_MLOG": rng.uniform(8, 30, len(known)).round(1),
        "MAPPED_TRAIT_URI": known["trait"].map(terms),
    }
    write_table(folder / "gwas_catalog.tsv", pd.DataFrame(catalog))
    strong = truth[truth["effect"].abs() >= truth["effect"].abs().quantile(1 - LISTED_FRACTION)]
    write_table(folder / "disease_genes.tsv", strong[["gene_id"]].drop_duplicates())
    return {
        "studies": {"Simulated study": {"table": "earlier_study.tsv"}},
        "gwas_catalog": {"table": "gwas_catalog.tsv", "traits": terms},
        "gene_lists": {"Simulated disease genes": "disease_genes.tsv"},
    }


def write_conditions(folder: Path, traits: list[str]) -> dict[str, Any]:
    """Write each trait's common SNPs of largest weight, and return the `conditional` section."""
    names = {
        "chr_name": "chrom",
        "chr_position": "pos",
        "other_allele": "ref",
        "effect_allele": "alt",
    }
    leads = []
    for trait in traits:
        snps = pd.read_csv(folder / f"polygenic_scores/{trait}.txt", sep="\t", comment="#")
        heaviest = snps.loc[snps["effect_weight"].abs().nlargest(LEAD_SNPS).index]
        leads.append(heaviest[list(names)].rename(columns=names).assign(trait=trait))
    write_table(folder / "lead_snps.tsv", pd.concat(leads))
    return {"variants": "lead_snps.tsv", "plink": "common.bed"}


def one_ancestry_set(folder: Path, analysis: dict[str, Any], people: np.ndarray) -> dict[str, Any]:
    """Write the list of `people`, and return a phenotype set of them alone, keyed by its name.

    It runs only the burden and SKAT tests, which cost little.
    """
    write_table(folder / "first_ancestry.tsv", pd.DataFrame({"sample": people}))
    inherited = ["traits", "covariates", "variants", "burden_skat"]
    settings = copy.deepcopy({key: analysis[key] for key in inherited if key in analysis})
    settings |= {"methods": ["burden_skat"], "people": {"keep": "first_ancestry.tsv"}}
    return {ONE_ANCESTRY: settings}

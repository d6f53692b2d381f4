"""The inputs of a report, of any size, with drawn p-values in place of a cohort."""

import numpy as np
import pandas as pd
from scipy import stats

from rvflow.association.outcomes import COUNTS, save_outcomes
from rvflow.association.results import combine_tests, gene_results, with_printed_p
from rvflow.config.schema import Config
from rvflow.formats.tables.result_tables import write_table
from rvflow.hits import follow_up
from rvflow.hits.carrier_groups import EVERYONE_ELSE, GROUPS, SCORE_COLUMNS
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.report import Report
from rvflow.runtime.files import write_json
from rvflow.store.frames import save_frame

N_PEOPLE = 470_000
MEDIAN_LISTED_VARIANTS = 150  # of a gene, with five carriers or more
TESTS = {
    "burden_skat": [(mask, test) for mask in ("plof", "missense") for test in ("burden", "skat")],
    "staar": [
        (mask, "staar_o") for mask in ("plof", "missense", "disruptive", "either", "synonymous")
    ],
    "monti": [
        (mask, test) for mask in ("missense", "splice", "rbp") for test in ("collapse", "kernel")
    ],
}


def write_results(folder, n_genes, traits, methods, hits_per_trait, inflation=None, **settings):
    """Returns the named inputs of `write_report`. `inflation` has lambda GC for some traits."""
    rng, genes = np.random.default_rng(0), made_up_genes(n_genes)
    files = {key: folder / f"{key}.parquet" for key in ("results", "hit_scores")}
    files |= {key: folder / f"{key}.tsv" for key in ("variants", "carriers")}
    files |= {"record": folder / "run.json", "outcomes": []}
    combined = []
    for number, trait in enumerate(traits):
        signal = np.zeros(n_genes)
        signal[rng.choice(n_genes, hits_per_trait, replace=False)] = 5 + 2 * rng.pareto(
            2, hits_per_trait
        )
        spread = np.sqrt((inflation or {}).get(trait, 1))
        outcomes = pd.concat(
            _outcomes(rng, genes, signal, spread).assign(
                trait=trait, method=method, mask=mask, test=test
            )
            for method in methods
            for mask, test in TESTS.get(method, [("rare", "score")])
        )
        files["outcomes"].append(folder / f"outcomes/{number}.parquet")
        save_outcomes(files["outcomes"][-1], outcomes)
        combined.append(combine_tests(outcomes.reset_index(drop=True)))
    results = gene_results(pd.concat(combined), genes, traits, methods, 0.05)
    save_frame(files["results"], "gene results", results)
    hits = results[results["significant"]].drop_duplicates(["trait", "gene_id"])[follow_up.HIT]
    variants = _variants(rng, genes[genes["gene_id"].isin(hits["gene_id"])])
    save_frame(files["hit_scores"], "variant scores", variants[SCORE_COLUMNS])
    tested = hits.merge(variants)
    z, se = rng.normal(size=len(tested)) + 2 * tested["score"], tested["n_carriers"] ** -0.5
    tested = tested.assign(n=N_PEOPLE, beta=z * se, se=se, log_p=_log_p(z))
    write_table(files["variants"], with_printed_p(tested)[follow_up.COLUMNS["variants"]])
    groups = hits.merge(pd.DataFrame({"group": [*GROUPS[:4], EVERYONE_ELSE]}), how="cross")
    mean, n = rng.normal(0, 0.3, len(groups)), rng.integers(20, 3000, len(groups))
    interval = {"mean": mean, "low": mean - 2 / n**0.5, "high": mean + 2 / n**0.5}
    write_table(
        files["carriers"],
        groups.assign(n_variants=n // 9, n_people=n, **interval, expected=np.nan, note=""),
    )
    write_json(files["record"], _record(traits, methods, settings))
    return files


def _log_p(z):
    return np.log(2) + stats.norm.logsf(np.abs(z))


def made_up_genes(n):
    rng, lengths = np.random.default_rng(1), np.linspace(5, 1, 22)
    chrom = np.sort(rng.choice(22, n, p=lengths / lengths.sum()))
    return pd.DataFrame(
        {
            "gene_id": [f"ENSG{number:011}" for number in range(n)],
            "gene_name": [f"GENE{number}" for number in range(n)],
            "chrom": [f"chr{number + 1}" for number in chrom],
            "pos": (rng.random(n) * 5e7 * lengths[chrom]).astype(int),
            "n_variants": 500,
        }
    )


def _outcomes(rng, genes, signal, spread):
    z = spread * rng.normal(size=len(genes)) + signal
    n_carriers = rng.integers(50, 5000, len(genes))
    se = n_carriers**-0.5
    return genes[["gene_id", "n_variants"]].assign(
        n=N_PEOPLE, n_carriers=n_carriers, log_p=_log_p(z), beta=z * se, se=se, note="", role=COUNTS
    )


def _variants(rng, genes):
    sizes = np.ceil(MEDIAN_LISTED_VARIANTS * rng.lognormal(0, 0.7, len(genes))).astype(int)
    rows = genes.loc[genes.index.repeat(sizes), ["gene_id", "chrom", "pos"]].reset_index(drop=True)
    n, by_gene = len(rows), rows["gene_id"]
    steps = pd.Series(rng.integers(1, 20, n))
    n_carriers = np.minimum(5 * (1 + rng.pareto(0.7, n)), 900).astype(int)
    return rows.assign(
        pos=rows["pos"] + (steps + 4000 * (rng.random(n) < 0.06)).groupby(by_gene).cumsum(),
        ref=rng.choice(["A", "C"], n),
        alt=rng.choice(["G", "T"], n),
        consequence=rng.choice(["plof", "missense", "other"], n, p=[0.05, 0.45, 0.5]),
        protein_position=steps.groupby(by_gene).cumsum() // 3 + 1,
        MAF=n_carriers / N_PEOPLE / 2,
        n_carriers=n_carriers,
        score=rng.beta(0.5, 2, n),
    )


def _record(traits, methods, settings):
    set_settings = {"traits": traits, "methods": methods, "covariates": ["age", "sex"], **settings}
    config = Config(
        genotypes={"vcf": "calls.vcf"},
        reference={"fasta": "genome.fa", "genes": "genes.gtf"},
        phenotypes={"tables": "traits.tsv"},
        phenotype_sets={"biobank": set_settings},
    )
    source = {"source": "built in", "columns": "MAF", "genes_without_value": 0}
    return {
        "rvflow_version": "0",
        "n_people": N_PEOPLE,
        "tested_variants": "MAF < 0.001",
        "pruned_variants": {},
        "people_left_out": {},
        "covariates": set_settings["covariates"],
        "traits": {trait: {"n": N_PEOPLE, "n_cases": None} for trait in traits},
        "warnings": [],
        "masks": {},
        "annotation_coverage": [source | {"matched": 1, "eligible": 1, "genes": 1}],
        "settings": Plan(config)[Report].record("biobank"),
    }

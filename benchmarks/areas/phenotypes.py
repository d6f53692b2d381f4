"""Phenotypes and null models, relatives, ancestries, and the variants that mark an ancestry."""

from collections.abc import Callable, Iterator
from pathlib import Path

from areas.genotypes import first_run
from biobank_tables import Biobank
from interfaces import Timing, run_until
from rvflow.config.load import load_config
from rvflow.phenotypes.ancestry import (
    ancestry_probabilities,
    load_probabilities,
    save_probabilities,
)
from rvflow.phenotypes.cohort import load_cohort, save_cohort
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.store.genotypes import Store
from rvflow.units.frequencies import write_frequencies

PEOPLE = 500_000


def steps(config: Path) -> dict[str, Callable[[], None]]:
    """The library's functions behind three rules."""
    plan, folder = Plan(load_config(config)), config.parent
    store = folder.parent / "store.h5"
    with Store(store) as opened:
        samples = opened.samples

    def fit() -> None:
        cohort = prepare_cohort(samples, **plan[Phenotypes].cohort_settings("a"))
        save_cohort(folder / "cohort.h5", folder / "people.tsv", samples, cohort)

    def assign() -> None:
        probabilities = ancestry_probabilities(samples, **plan[Phenotypes].ancestry_settings())
        save_probabilities(folder / "ancestry.tsv", samples, probabilities)

    def prune() -> None:
        included = load_cohort(folder / "results/a/per_person/cohort.h5").included
        probabilities = load_probabilities(folder / "results" / Phenotypes.ANCESTRY)
        write_frequencies(store, included, folder / "frequencies.parquet", probabilities)

    return {"fit_null_models": fit, "assign_ancestry": assign, "count_alleles": prune}


def _row(feature: str, given: str, config: Path, rule: str = "fit_null_models") -> Timing:
    return first_run(feature, given, config, {rule: steps(config)[rule]})


def _derived(biobank: Biobank, table: str) -> Path:
    records = {"table": f"../{biobank.diagnoses(8)}", "columns": ["icd10"]}
    derived = {
        f"disease{n}": {
            "cases": records | {"codes": [f"E{n}*", f"I{n}0*"]},
            "exclude_controls": records | {"codes": [f"K{n}0*"]},
        }
        for n in range(10)
    } | {
        "ratio": {"ratio": ["t1", "height"]},
        "residual": {"residual": "t2", "adjust_for": ["weight", "age"]},
        "by_sex": {"rank_normalize": "t3", "within": "sex"},
        "treated": {"divide": "t4", "by": 0.7, "where": records | {"codes": ["C1*"]}},
    }
    return biobank.config("derived", table, list(derived), derived)


def _with_ancestry(biobank: Biobank) -> Path:
    ancestry = {"reference": f"../{biobank.reference()}"}
    return biobank.config("ancestry", *biobank.traits(1), ancestry=ancestry)


def interfaces(folder: Path) -> Iterator[Timing]:
    fit = "Phenotypes and null models"
    small, large = Biobank(folder / "small", 3000), Biobank(folder / "large", PEOPLE, 1_000_000)
    middle, five = Biobank(folder / "middle", 60_000), large.traits(5)
    wide = middle.wide(3000), [f"{n}-0.0" for n in range(0, 3000, 600)]
    kinship = {"table": f"../{large.kinship()}"}
    configs = {
        "3,000 x 5 traits": small.config("plain", *small.traits(5)),
        "500,000 x 35 traits": large.config("plain", *large.traits(35)),
        "60,000 x 500 traits": middle.config("many", *middle.traits(500)),
        "60,000 x 5 of 3,000 columns": middle.config("wide", *wide),
        "500,000 x 5 traits, 90% missing": large.config("gaps", *large.traits(5, 0.9)),
        "500,000 x 14 derived traits, 4 million diagnoses": _derived(large, five[0]),
        "500,000 x 5 traits, relatives removed": large.config("kin", *five, kinship=kinship),
    }
    for given, config in configs.items():
        yield _row(fit, given, config)
    for biobank in (small, large):
        config = _with_ancestry(biobank)
        yield _row("Ancestry from 20 PCs", f"{biobank.n:,}", config, "assign_ancestry")
    run_until(config, ["fit_null_models"], "--cores", 1)
    yield _row("Pruning by six ancestries", "500,000 x 1,000,000 sites", config, "count_alleles")

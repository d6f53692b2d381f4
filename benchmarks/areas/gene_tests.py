"""Each method's tests of genes, what follows a hit, and the whole-genome model."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml
from scipy import sparse

from interfaces import Timing, change_set, simulate, timed
from rvflow import api
from rvflow.association.engine import load_method, method_table
from rvflow.association.results import load_hits
from rvflow.association.score_tests import score_table
from rvflow.association.slrt import finish_blocks
from rvflow.config.load import load_config
from rvflow.formats.columns import VARIANT_KEY
from rvflow.hits.conditional import retest_by, retest_scores, write_conditional
from rvflow.hits.drivers import find_drivers
from rvflow.hits.follow_up import follow_up_tables
from rvflow.phenotypes.cohort import load_cohort
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import MISSING, Store
from rvflow.store.scores import load_scores
from rvflow.units.genes import GeneSource, genes_of_block

NAMES = {"burden_skat": "Burden/SKAT", "staar": "STAAR, 3 annotations", "monti": "Monti et al."}
THREE_TRAITS = {"quantitative_traits": 2, "case_shares": (0.1,)}
WITH_CONDITIONS = {"common_snps": 100, "replicated_share": 0.5, "effect": 0.4}
SMALL = {"samples": 9000, "genes": 25, "causal_genes": 6, **THREE_TRAITS}
LARGE = {"samples": 300_000, "genes": 70, "causal_genes": 8, "case_shares": (0.05,)}
AWKWARD = {
    "one gene of 20,000 variants": {
        **{"samples": 120_000, "genes": 1, "variants_per_gene": 20_000, "causal_genes": 1},
        **THREE_TRAITS,
    },
    "40,000 x 20 genes x 500 traits": {
        **{"samples": 40_000, "genes": 20, "causal_genes": 2},
        **{"quantitative_traits": 460, "case_shares": (0.1,) * 40},
    },
    "300,000 x 70 x 9, traits 90% missing": {**LARGE, "missing_share": 0.9},
}
MISSING_CALLS = 0.002
VARIANTS_PER_WRITE = 200


def _cohort(folder: Path, options: dict, common_fraction: float = 0) -> Path:
    """Some people and some variants lack many more calls than others, as in real exomes."""
    config, rng = simulate(folder, seed=71, **options), np.random.default_rng(71)
    complete = (folder / "genotypes.h5").rename(folder / "complete.h5")
    with Store(complete) as store, create_store(folder / "genotypes.h5", store.samples) as writer:
        n = store.n_samples
        people = np.repeat(np.arange(n), rng.geometric(0.3, n))
        for start in range(0, store.n_variants, VARIANTS_PER_WRITE):
            calls = store.read(np.arange(start, min(start + VARIANTS_PER_WRITE, store.n_variants)))
            n_variants = calls.shape[0]

            def drawn(counts: np.ndarray, shape: tuple = calls.shape) -> sparse.csr_array:
                places = np.repeat(np.arange(len(counts)), counts), rng.choice(people, counts.sum())
                return sparse.csr_array((np.ones(counts.sum(), bool), places), shape)

            common = drawn((rng.random(n_variants) < common_fraction) * (n // 4))
            calls = calls.maximum(common.astype(np.int8))
            missing = drawn(rng.geometric(1 / (MISSING_CALLS * n), n_variants)) > calls
            writer.append(calls + missing.astype(np.int8) * np.int8(MISSING))
        writer.describe(store.variants(VARIANT_KEY))
    analysis = yaml.safe_load(config.read_text())["phenotype_sets"]["simulated"]
    return change_set(
        config,
        seed_genes="truth.tsv",
        deeprvat=analysis["deeprvat"] | {"folds": 2, "restarts": 1},
        staar={"annotations": analysis["deeprvat"]["annotations"][-3:]},
    )


def _in_python(config: Path, task: str) -> Callable[[], object]:
    """The library's call behind a rule, with the reading of its inputs."""

    def run() -> object:
        settings = load_config(config).phenotype_sets["simulated"]
        results = config.with_name("results")
        work, private = results / "simulated/work", results / "simulated/per_person"
        files = (
            config.with_name("genotypes.h5"),
            results / "annotations",
            work / "frequencies.parquet",
        )
        source = GeneSource(*files, settings.variant_filter, work / "quantiles.parquet")
        genes, cohort = (
            genes_of_block(results / "genes.parquet"),
            load_cohort(private / "cohort.h5"),
        )
        score_files = sorted(private.glob("scores/*.h5"))
        if task in NAMES:
            method = load_method(task, source, asdict(getattr(settings, task)))
            return method_table(method, genes, cohort)
        if task == "pool_nulls":
            blocks = sorted(private.glob("tests/monti/*.parquet"))
            return finish_blocks(
                blocks, [results.with_name(b.name) for b in blocks], settings.monti
            )
        if task in ("deeprvat", "omnibus"):
            scores = [gene for path in score_files for gene in load_scores(path)]
            return score_table(scores, genes, cohort, task)
        hits = load_hits(work / "genes.parquet")
        if task == "follow_up_hits":
            return follow_up_tables(source, hits, cohort)
        if task == "find_drivers":
            with Store(source.store) as store:
                model = api.load_model(results / "simulated/model")
                ensemble = model.ensemble_for(store.samples, store.n_variants)
            return find_drivers(source, hits, ensemble, cohort)
        method = load_method("burden_skat", source, asdict(settings.burden_skat))
        retests = {"burden_skat": retest_by(method), **retest_scores(score_files, hits)}
        conditions = work / "conditions.parquet", private / "conditions.h5"
        return write_conditional(config.with_name("c.tsv"), hits, *conditions, cohort, retests, 5)

    return run


def _method(name: str, given: str, config: Path) -> Timing:
    change_set(config, methods=[name])
    return timed(NAMES[name], given, config, ["test_genes"], _in_python(config, name))


def _sized(folder: Path) -> Iterator[tuple[str, Path]]:
    yield "9,000 x 25 genes x 3 traits", _cohort(folder / "small", SMALL | WITH_CONDITIONS)
    yield "300,000 x 70 x 9", _cohort(folder / "large", LARGE | WITH_CONDITIONS)


def interfaces(folder: Path) -> Iterator[Timing]:
    for given, config in _sized(folder):
        yield from (_method(name, given, config) for name in NAMES)
        yield timed(
            "Pooling their nulls", given, config, ["pool_nulls"], _in_python(config, "pool_nulls")
        )
        for name, feature in (("omnibus", "The omnibus"), ("deeprvat", "DeepRVAT's test")):
            change_set(config, methods=[name])
            yield timed(feature, given, config, ["test_scores"], _in_python(config, name))
        change_set(config, methods=["deeprvat", "burden_skat"])
        for rule, feature in (
            ("follow_up_hits", "Variants of hits"),
            ("find_drivers", "Drivers of hits"),
            ("test_conditionally", "Conditional tests"),
        ):
            timing = timed(feature, given, config, [rule], _in_python(config, rule))
            hits = load_hits(config.with_name("results") / "simulated/work/genes.parquet")
            yield timing._replace(given=f"{given.split()[0]} people, {len(hits)} hits")
    for number, (given, options) in enumerate(AWKWARD.items()):
        config = _cohort(folder / f"awkward{number}", options)
        yield from (_method(n, given, config) for n in (NAMES if number == 0 else ["burden_skat"]))
    config = _cohort(
        folder / "common", LARGE | {"samples": 50_000, "genes": 10, "causal_genes": 2}, 0.9
    )
    yield _method("burden_skat", "50,000 x 10 x 9, 90% common", config)

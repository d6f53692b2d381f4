"""Warnings that valid inputs will give few results, which a run would show only hours later."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rvflow.config.schema import PhenotypeSet
from rvflow.formats.columns import BUILT_IN, NOT_SCORES
from rvflow.phenotypes.cohort import Cohort
from rvflow.qc.filters import PASS
from rvflow.qc.summary import depth_advice
from rvflow.runtime.errors import listing

FEWEST_SITES = 10
RARELY_CARRIED = 0.05  # the rare variants of few genes have a larger share of people as carriers


def of_qc(verdicts: Counter[str]) -> Iterator[str]:
    """`verdicts` counts some sites by the filter that removes them."""
    n_sites, n_passed = verdicts.total(), verdicts[PASS]
    if n_sites >= FEWEST_SITES and n_passed < n_sites / 2:
        removed = listing(f"{name} {n:,}" for name, n in verdicts.most_common() if name != PASS)
        yield (
            f"QC removes {n_sites - n_passed:,} of the {n_sites:,} variants at the start of the call "
            f"files ({removed}). If those are typical, change the thresholds under `qc`."
            + depth_advice(verdicts, n_sites)
        )


def of_cohort(own: PhenotypeSet, cohort: Cohort) -> Iterator[str]:
    n_people, max_maf = int(cohort.included.sum()), own.variants.max_maf
    has_own_mafs = own.methods == ["burden_skat"] and own.burden_skat.max_mafs
    if max_maf * 2 * n_people <= 2 and not has_own_mafs:
        which = "only singletons are" if max_maf * 2 * n_people > 1 else "no variant is"
        yield (
            f"Among {n_people:,} people, {which} below a MAF of {max_maf:g}. Raise "
            "`variants: {max_maf: ...}`."
        )
    finds_seeds = own.trains and not own.seed_genes
    if not (finds_seeds or "burden_skat" in own.methods):
        return
    least, nulls = own.burden_skat.min_eaf, cohort.null_models()
    # A mask's summed frequency is about half the share of people who carry it.
    needed = {trait: 2 * least / (null.n_cases or null.n) for trait, null in nulls.items()}
    if short := [trait for trait, share in needed.items() if share > RARELY_CARRIED]:
        share = min(1, *(needed[trait] for trait in short))
        no_seeds = finds_seeds and len(short) == len(nulls)
        yield (
            f"For {listing(short)}, burden/SKAT tests only masks that about {share:.0%} of people or "
            f"more carry, so it will test few genes{', and DeepRVAT may lack seeds' * no_seeds}. "
            f"Lower `burden_skat: {{min_eaf: ...}}` from {least:g}; 0 tests every mask."
        )


def of_annotations(own: PhenotypeSet, available: Sequence[str]) -> Iterator[str]:
    has_scores = bool(set(available) - {*BUILT_IN, *NOT_SCORES})
    if own.trains and own.deeprvat.annotations is None and not has_scores:
        yield (
            "DeepRVAT has only consequences and frequencies to learn from, so it cannot tell harmful "
            "missense variants from others. Add scores such as CADD under `annotations`."
        )

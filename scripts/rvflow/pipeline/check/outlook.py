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
RARELY_CARRIED = 0.05  # the rare variants of few genes have a larger fraction of people as carriers


def of_qc(verdicts: Counter[str]) -> Iterator[str]:
    """Warn if QC removes most sites. `verdicts` counts some sites by the filter that decides."""
    n_sites, n_passed = verdicts.total(), verdicts[PASS]
    if n_sites >= FEWEST_SITES and n_passed < n_sites / 2:
        removed = listing(f"{name} {n:,}" for name, n in verdicts.most_common() if name != PASS)
        yield (
            f"QC removes {n_sites - n_passed:,} of the {n_sites:,} variants at the start of the call "
            f"files ({removed}). If those are typical, change the thresholds under `qc`."
            + depth_advice(verdicts, n_sites)
        )


def of_cohort(chosen: PhenotypeSet, cohort: Cohort) -> Iterator[str]:
    """Warn of limits on frequency and allele counts that a cohort of this size cannot meet."""
    n_people, max_maf = int(cohort.included.sum()), chosen.variants.max_maf
    has_own_mafs = chosen.methods == ["burden_skat"] and chosen.burden_skat.max_mafs
    if max_maf * 2 * n_people <= 2 and not has_own_mafs:
        which = "only singletons are" if max_maf * 2 * n_people > 1 else "no variant is"
        yield (
            f"Among {n_people:,} people, {which} below a MAF of {max_maf:g}. Raise "
            "`variants: {max_maf: ...}`."
        )
    finds_seeds = chosen.trains and not chosen.seed_genes
    if not (finds_seeds or "burden_skat" in chosen.methods):
        return
    least, nulls = chosen.burden_skat.min_eaf, cohort.null_models()
    # A mask's summed frequency is about half the fraction of people who carry it.
    needed = {trait: 2 * least / (null.n_cases or null.n) for trait, null in nulls.items()}
    if short := [trait for trait, fraction in needed.items() if fraction > RARELY_CARRIED]:
        fraction = min(1, *(needed[trait] for trait in short))
        no_seeds = finds_seeds and len(short) == len(nulls)
        yield (
            f"For {listing(short)}, burden/SKAT tests only masks that at least {fraction:.0%} of people "
            f"carry, so it will test few genes{', and DeepRVAT may lack seeds' * no_seeds}. "
            f"Lower `burden_skat: {{min_eaf: ...}}` from {least:g}; 0 tests every mask."
        )


def of_annotations(chosen: PhenotypeSet, available: Sequence[str]) -> Iterator[str]:
    """Warn if DeepRVAT would train without any score of harmfulness."""
    has_scores = bool(set(available) - {*BUILT_IN, *NOT_SCORES})
    if chosen.trains and chosen.deeprvat.annotations is None and not has_scores:
        yield (
            "DeepRVAT has only consequences and frequencies to learn from, so it cannot tell harmful "
            "missense variants from others. Add scores such as CADD under `annotations`."
        )

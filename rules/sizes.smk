# What the rules' requests follow. The constants come from the runs in docs/sizing.md.
from rvflow.pipeline.resources import megabytes, memory, minutes, variants_in, workers

SCORE_TEST_SECONDS = {"deeprvat": 0.005, "omnibus": 0.1}  # for each megabyte of scores and trait


def n_traits(mb):
    return len(plan.sets[mb.wildcards.set].traits)


def n_methods(mb):
    return len(plan.sets[mb.wildcards.set].methods)


def million_variants(mb):
    return mb.frequencies / 7


def million_pairs(mb):
    """Of a gene and a trait."""
    return n_traits(mb) * mb.genes / 29


def cohort_mb(mb):
    """In memory, where a whole-genome model's offsets are only for one chromosome at a time."""
    name = mb.wildcards.set
    return 1.6 * megabytes(UNADJUSTED.format(set=name)) if name in whole_genome.sets else mb.cohort


def workers_mb(mb):
    """Under a whole-genome model, each worker fits null models of its own."""
    refits = mb.wildcards.set in whole_genome.sets
    return 300 * mb.threads + refits * 0.6 * cohort_mb(mb) * (mb.threads - 1)


def n_tests(mb):
    """For one gene and trait."""
    own = plan.sets[mb.wildcards.set]
    masks = len(own.burden_skat.masks) * max(len(own.burden_skat.max_mafs), 1)
    return {
        "burden_skat": masks * len(own.burden_skat.tests),
        "staar": 1000 if own.staar.every_part else 70,
    }.get(mb.wildcards.method, 7)


def gene_test_mb(mb):
    largest_gene = min(mb.store / 20, 2000)
    outcomes = 400 * n_tests(mb) * million_pairs(mb) * mb.share
    return 400 + 1.1 * cohort_mb(mb) + workers_mb(mb) + largest_gene + outcomes


def gene_test_seconds(mb):
    """Only the store's size tells of missing calls."""
    per_trait = 1.5 * n_tests(mb) * million_variants(mb) + 0.02 * mb.store
    return 20 + n_traits(mb) * per_trait * mb.share


def score_test_mb(mb):
    outcomes = 1500 * million_pairs(mb) * mb.share
    return 200 + 1.1 * cohort_mb(mb) + workers_mb(mb) + mb.scores + outcomes


def score_test_seconds(mb):
    return 10 + SCORE_TEST_SECONDS[mb.wildcards.method] * mb.scores * n_traits(mb)


def hit_seconds(mb):
    return 30 + 5 * n_traits(mb)


def hit_mb(mb):
    return 500 + 2 * cohort_mb(mb) + workers_mb(mb)


def folds_in(mb):
    return plan.sets[mb.wildcards.set].deeprvat.folds if mb.wildcards.part == "all" else 1


def training_seconds(mb):
    own = plan.sets[mb.wildcards.set].deeprvat
    per_model = (cohort_mb(mb) + 3 * mb.data) / 30 * (30 if own.recipe == "paper" else 1)
    return 30 + folds_in(mb) * own.restarts * per_model


def qc_seconds(mb):
    per_mb = 1 if settings.genotypes.call_format == "pgen" else 0.2  # PGEN is the densest
    return 10 + per_mb * mb.calls / plan.blocks[mb.wildcards.block].part[1]

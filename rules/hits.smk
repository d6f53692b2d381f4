from rvflow.programs.commands import call_of
from rvflow.config.settings import REGENIE_SETS

SIGNALS = "{set}/per_person/clumping/given"
CLUMPS = "{set}/per_person/clumping/answer"


def shared_methods(wildcards):
    """By method, the settings behind the masks whose results the set shares."""
    name, chosen = wildcards.set, plan.sets[wildcards.set]
    methods, masks = plan.all_method_settings(name), plan.method_settings(name, "burden_skat")
    if chosen.trains and not chosen.seed_genes:
        methods["burden_skat"] = masks
    if REGENIE_SETS in chosen.methods:
        methods[REGENIE_SETS] = masks
    return methods


rule follow_up_hits:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: plan.method_files(wildcards.set)),
        genes="genes.parquet",
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        scores=lambda wildcards: plan.scores(wildcards.set),
        variant_scores=lambda wildcards: (
            f"{wildcards.set}/variant_scores.tsv.gz" if wildcards.set in models.scored else []
        ),
    output:
        variants=["{set}/hit_variants.tsv", "{set}/per_person/hit_variants.tsv"],
        positions=["{set}/hit_positions.tsv", "{set}/per_person/hit_positions.tsv"],
        groups=["{set}/hit_carriers.tsv", "{set}/per_person/hit_carriers.tsv"],
        overlaps="{set}/hit_overlaps.tsv",
        scores="{set}/work/hit_scores.parquet",
        drivers="{set}/per_person/shared_drivers.tsv",
    log:
        "logs/{set}/follow_up_hits.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(hit_seconds, most=4)
    resources:
        mem_mb=memory(
            lambda mb: 400 * mb.threads + hit_mb(mb) + 2 * mb.largest("scores") + mb.variant_scores
        ),
        runtime=minutes(lambda mb: 3 * hit_seconds(mb) + 0.5 * mb.variant_scores),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        widest_filter=lambda wildcards: plan.widest_filter(wildcards.set),
        methods=shared_methods,
        code=lambda wildcards: [method_code(wildcards), code_version("association/methods/burden_skat")],
    script:
        "../scripts/steps/follow_up_hits.py"


rule find_drivers:
    input:
        unpack(scoring_files),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        shareable="{set}/per_person/shared_drivers.tsv",
    output:
        shared="{set}/drivers.tsv",
        whole="{set}/per_person/drivers.tsv",
    log:
        "logs/{set}/find_drivers.log",
    conda:
        "../envs/model.yaml"
    threads: workers(hit_seconds, most=4)
    resources:
        mem_mb=memory(lambda mb: 400 + hit_mb(mb)),
        runtime=minutes(hit_seconds),
    params:
        settings=lambda wildcards: plan.scoring_settings(wildcards.set),
    script:
        "../scripts/steps/find_drivers.py"


def condition_files(wildcards):
    """What a job finds the variants to condition on in."""
    return {
        "store": STORE,
        "cohort": f"{wildcards.set}/per_person/cohort.h5",
        "results": f"{wildcards.set}/work/genes.parquet",
        "files": plan.conditional_files(wildcards.set),
    }


def signal_folders(wildcards):
    """A list of variants needs neither folder, and the best variant needs no clumps."""
    conditional = plan.sets[wildcards.set].conditional
    return {
        "signals": [] if conditional.variants else SIGNALS.format(set=wildcards.set),
        "clumps": CLUMPS.format(set=wildcards.set) if conditional.clumps else [],
    }


rule find_signals:
    input:
        unpack(condition_files),
        reference="reference" if settings.reference else [],
    output:
        given=temp(directory(SIGNALS)),
    log:
        "logs/{set}/find_signals.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 2000 + cohort_mb(mb) + 100 * variants_in(mb.store)),
        runtime=minutes(lambda mb: 300 + 60 * n_traits(mb) + mb.files / 100),
    params:
        settings=lambda wildcards: plan.conditional_settings(wildcards.set),
    script:
        "../scripts/steps/find_signals.py"


rule clump_signals:
    input:
        given=SIGNALS,
    output:
        answer=temp(directory(CLUMPS)),
    log:
        "logs/{set}/clump_signals.log",
    conda:
        "../envs/plink.yaml"
    resources:
        mem_mb=memory(2000),
        runtime=minutes(lambda mb: 60 * n_traits(mb)),
    shell:
        # On Debian, `plink` is another program.
        call_of("PLINK 1.9", '"$(command -v plink1.9 || echo plink)" --threads 1 --memory 2000')


rule choose_conditions:
    input:
        unpack(condition_files),
        unpack(signal_folders),
        genes="genes.parquet",
    output:
        table="{set}/work/conditions.parquet",
        calls="{set}/per_person/conditions.h5",
    log:
        "logs/{set}/choose_conditions.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 2000 + cohort_mb(mb) + 100 * variants_in(mb.store)),
        runtime=minutes(lambda mb: 300 + 60 * n_traits(mb) + mb.files / 100),
    params:
        settings=lambda wildcards: plan.conditional_settings(wildcards.set),
    script:
        "../scripts/steps/choose_conditions.py"


rule test_conditionally:
    input:
        unpack(gene_files),
        unpack(lambda wildcards: plan.method_files(wildcards.set)),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        conditions="{set}/work/conditions.parquet",
        calls="{set}/per_person/conditions.h5",
        scores=lambda wildcards: plan.scores(wildcards.set),
        variants=["{set}/hit_variants.tsv", "{set}/per_person/hit_variants.tsv"],
    output:
        table="{set}/conditional.tsv",
        whole="{set}/per_person/conditional.tsv",
    log:
        "logs/{set}/test_conditionally.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(cohort_mb, most=2)  # each holds a matrix of covariates
    resources:
        mem_mb=memory(
            lambda mb: hit_mb(mb)
            + 2 * mb.largest("scores")
            + min(500 * mb.calls, 4000) * mb.threads
        ),
        runtime=minutes(lambda mb: 60 + 3 * cohort_mb(mb)),
    params:
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        methods=lambda wildcards: plan.all_method_settings(wildcards.set),
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
        code=method_code,
    script:
        "../scripts/steps/test_conditionally.py"

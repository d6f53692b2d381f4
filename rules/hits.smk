from rvflow.programs.commands import call_of

SIGNALS = "{set}/per_person/clumping/given"
CLUMPS = "{set}/per_person/clumping/answer"


rule follow_up_hits:
    input:
        unpack(gene_files),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
    output:
        variants=["{set}/hit_variants.tsv", "{set}/per_person/hit_variants.tsv"],
        positions=["{set}/hit_positions.tsv", "{set}/per_person/hit_positions.tsv"],
        overlaps="{set}/hit_overlaps.tsv",
    log:
        "logs/{set}/follow_up_hits.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(hit_seconds, most=4)
    resources:
        mem_mb=memory(hit_mb),
        runtime=minutes(hit_seconds),
    params:
        variant_filter=lambda wildcards: plan.widest_filter(wildcards.set),
    script:
        "../scripts/steps/follow_up_hits.py"


rule find_drivers:
    input:
        unpack(scoring_files),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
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
        files=lambda wildcards: fingerprint(*plan.conditional_files(wildcards.set)),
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
        files=lambda wildcards: fingerprint(*plan.conditional_files(wildcards.set)),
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
    output:
        table="{set}/conditional.tsv",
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

rule index_reference:
    input:
        fasta=settings.reference.fasta if settings.reference else [],
    output:
        folder=directory("reference"),
    log:
        "logs/index_reference.log",
    localrule: True
    conda:
        "../envs/genome.yaml"
    script:
        "../scripts/steps/index_reference.py"


WITHDRAWN = {"withdrawn": [], "erased": []}

if settings.withdrawn:
    WITHDRAWN = {"withdrawn": settings.withdrawn, "erased": "qc/withdrawal.json"}

    rule erase_withdrawn:
        input:
            withdrawn=settings.withdrawn,
        output:
            record=WITHDRAWN["erased"],
        log:
            "logs/erase_withdrawn.log",
        localrule: True
        conda:
            "../envs/genome.yaml"
        script:
            "../scripts/steps/erase_withdrawn.py"


if settings.genotypes.store:

    rule adopt_store:
        input:
            **WITHDRAWN,
            store=settings.genotypes.store,
        output:
            store=STORE,
        log:
            "logs/adopt_store.log",
        localrule: not settings.withdrawn  # it then only makes a link
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 700 + 200 * variants_in(mb.store)),
            runtime=minutes(lambda mb: mb.store / 10),
        params:
            linked=str(settings.genotypes.store.resolve()),
        script:
            "../scripts/steps/adopt_store.py"

elif settings.genotypes.deeprvat:

    rule import_deeprvat:
        input:
            **WITHDRAWN,
            upstream=plan.genotype_files,
        output:
            store=STORE,
        log:
            "logs/import_deeprvat.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 1500 + 200 * variants_in(mb.upstream / 3)),
            runtime=minutes(lambda mb: mb.upstream / 10),
        script:
            "../scripts/steps/import_deeprvat.py"

else:

    rule filter_block:
        input:
            **WITHDRAWN,
            calls=lambda wildcards: plan.blocks[wildcards.block].files,
            reference="reference" if settings.reference else [],
        output:
            block=directory("per_person/blocks/{block}"),
        log:
            "logs/filter_block/{block}.log",
        conda:
            "../envs/genome.yaml"
        # Many blocks keep the cores busy without threads.
        threads: workers(lambda mb: qc_seconds(mb) / len(plan.blocks))
        resources:
            mem_mb=memory(lambda mb: mb.threads * min(600 + 5 * mb.calls, 2000)),
            runtime=minutes(qc_seconds),
        params:
            call_format=settings.genotypes.call_format,
            part=lambda wildcards: plan.blocks[wildcards.block].part,
            settings=plan.block_settings(),
        script:
            "../scripts/steps/filter_block.py"

    rule join_blocks:
        input:
            blocks=expand("per_person/blocks/{block}", block=plan.blocks),
        output:
            store=STORE,
            variants="qc/variants.parquet",
            samples="per_person/sample_qc.tsv",
            summary="qc/summary.tsv",
            distributions="qc/distributions.tsv",
        log:
            "logs/join_blocks.log",
        conda:
            "../envs/genome.yaml"
        threads: workers(lambda mb: mb.blocks / 30)
        resources:
            mem_mb=memory(
                lambda mb: 500 + 200 * mb.threads + 200 * variants_in(mb.largest("blocks"))
            ),
            runtime=minutes(lambda mb: 10 + mb.blocks / 20),
        params:
            # For messages. Snakemake reruns nothing for a param that takes `input`.
            sources=lambda wildcards, input: [str(b.files[0]) for b in plan.blocks.values()],
            max_sample_missing=settings.qc.max_sample_missing,
        script:
            "../scripts/steps/join_blocks.py"

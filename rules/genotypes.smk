from rvflow.pipeline.resources import memory, minutes, variants_in, workers
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]


rule index_reference:
    input:
        fasta=plan.config.reference.fasta if plan.config.reference else [],
    output:
        folder=directory(genotypes.REFERENCE),
    log:
        "logs/index_reference.log",
    localrule: True
    conda:
        "../envs/genome.yaml"
    script:
        "../scripts/steps/index_reference.py"


if plan.config.withdrawn:

    rule erase_withdrawn:
        input:
            withdrawn=plan.config.withdrawn,
        output:
            record=genotypes.WITHDRAWAL,
        log:
            "logs/erase_withdrawn.log",
        localrule: True
        conda:
            "../envs/genome.yaml"
        script:
            "../scripts/steps/erase_withdrawn.py"


if plan.config.genotypes.store:

    rule adopt_store:
        input:
            **genotypes.withdrawal,
            store=plan.config.genotypes.store,
        output:
            store=genotypes.STORE,
        log:
            "logs/adopt_store.log",
        localrule: not plan.config.withdrawn  # it then only makes a link
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 700 + 200 * variants_in(mb.store)),
            runtime=minutes(lambda mb: mb.store / 10),
        params:
            linked=str(plan.config.genotypes.store.resolve()),
        script:
            "../scripts/steps/adopt_store.py"

elif plan.config.genotypes.deeprvat:

    rule import_deeprvat:
        input:
            **genotypes.withdrawal,
            upstream=genotypes.genotype_files,
        output:
            store=genotypes.STORE,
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
            **genotypes.withdrawal,
            calls=lambda wildcards: genotypes.blocks[wildcards.block].files,
            reference=genotypes.reference,
        output:
            block=directory(genotypes.BLOCK),
        log:
            "logs/filter_block/{block}.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: min(600 + 5 * mb.calls, 2000)),
            runtime=minutes(genotypes.qc_seconds),
        params:
            call_format=plan.config.genotypes.call_format,
            part=lambda wildcards: genotypes.blocks[wildcards.block].part,
            settings=genotypes.block_settings(),
        script:
            "../scripts/steps/filter_block.py"

    rule join_blocks:
        input:
            blocks=[genotypes.BLOCK.of(block=block) for block in genotypes.blocks],
        output:
            store=genotypes.STORE,
            variants=genotypes.VARIANT_QC,
            samples=genotypes.SAMPLE_QC,
            summary=genotypes.SUMMARY,
            distributions=genotypes.DISTRIBUTIONS,
        log:
            "logs/join_blocks.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 700 + 200 * variants_in(mb.largest("blocks"))),
            runtime=minutes(lambda mb: 10 + mb.blocks / 20),
        params:
            # For messages. Snakemake reruns nothing for a param that takes `input`.
            sources=lambda wildcards, input: [str(b.files[0]) for b in genotypes.blocks.values()],
            max_sample_missing=plan.config.qc.max_sample_missing,
        script:
            "../scripts/steps/join_blocks.py"

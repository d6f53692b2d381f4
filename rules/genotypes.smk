rule index_reference:
    input:
        fasta=settings.reference.fasta if settings.reference else [],
    output:
        folder=directory("reference"),
    log:
        "logs/index_reference.log",
    conda:
        "../envs/genome.yaml"
    resources:
        mem_mb=growing(1000),
        runtime=growing(15),
    params:
        files=fingerprint(settings.reference and settings.reference.fasta),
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
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(1000),
            runtime=growing(15),
        params:
            files=fingerprint(settings.withdrawn),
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
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(4000),
            runtime=growing(30 + plan.genotype_mb / 200),
        params:
            files=fingerprint(*plan.genotype_files),
            code=code_version("qc/withdrawal"),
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
            mem_mb=growing(8000),
            runtime=growing(30 + plan.genotype_mb / 500),
        params:
            files=fingerprint(*plan.genotype_files),
            folder=str(settings.genotypes.deeprvat),
            code=code_version("qc/import_deeprvat", "formats/deeprvat"),
        script:
            "../scripts/steps/import_deeprvat.py"

else:

    rule filter_block:
        input:
            **WITHDRAWN,
            calls=lambda wildcards: plan.blocks[wildcards.block].files,
            reference="reference" if settings.reference else [],
        output:
            block="per_person/blocks/{block}.h5",
        log:
            "logs/filter_block/{block}.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(2000),
            runtime=growing(30 + plan.genotype_mb / len(plan.blocks) / 100),
        params:
            files=lambda wildcards: fingerprint(*plan.blocks[wildcards.block].files),
            call_format=settings.genotypes.call_format,
            part=lambda wildcards: plan.blocks[wildcards.block].part,
            settings=plan.block_settings(),
            code=code_version("qc/block", "qc/filters", "formats/calls", "stats/exact_tests"),
        script:
            "../scripts/steps/filter_block.py"

    rule join_blocks:
        input:
            blocks=expand("per_person/blocks/{block}.h5", block=plan.blocks),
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
        resources:
            mem_mb=growing(4000 + 16 * len(plan.blocks)),
            runtime=growing(30 + len(plan.blocks) / 2),
        params:
            sources=[str(block.files[0]) for block in plan.blocks.values()],
            max_sample_missing=settings.qc.max_sample_missing,
            code=code_version("qc/join", "qc/summary"),
        script:
            "../scripts/steps/join_blocks.py"

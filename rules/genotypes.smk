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
    script:
        "../scripts/steps/index_reference.py"


if settings.genotypes.deeprvat:

    rule import_deeprvat:
        input:
            plan.genotype_files,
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
            folder=str(settings.genotypes.deeprvat),
            code=code_version("qc/import_deeprvat", "formats/deeprvat"),
        script:
            "../scripts/steps/import_deeprvat.py"

elif plan.call_files:

    rule filter_block:
        input:
            calls=lambda wildcards: plan.call_files[wildcards.block],
            reference="reference",
        output:
            block="per_person/blocks/{block}.h5",
        log:
            "logs/filter_block/{block}.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(2000),
            runtime=growing(30 + plan.genotype_mb / len(plan.call_files) / 100),
        params:
            settings=plan.block_settings(),
            code=code_version("qc/block", "qc/filters", "formats/vcf", "stats/hwe"),
        script:
            "../scripts/steps/filter_block.py"

    rule join_blocks:
        input:
            blocks=expand("per_person/blocks/{block}.h5", block=plan.call_files),
        output:
            store=STORE,
            variants="qc/variants.parquet",
            samples="per_person/sample_qc.tsv",
            summary="qc/summary.tsv",
        log:
            "logs/join_blocks.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(4000 + 16 * len(plan.call_files)),
            runtime=growing(30 + len(plan.call_files) / 2),
        params:
            sources=[str(path) for path in plan.call_files.values()],
            max_sample_missing=settings.qc.max_sample_missing,
            code=code_version("qc/join"),
        script:
            "../scripts/steps/join_blocks.py"

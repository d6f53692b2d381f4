if plan.annotates:

    rule annotate_variants:
        input:
            store=STORE,
            tables=settings.annotations.tables,
            upstream=plan.deeprvat_files,
            reference=[] if plan.deeprvat_files else "reference",
            gene_model=[] if plan.deeprvat_files else settings.reference.genes,
        output:
            folder=directory("annotations"),
            genes="genes.parquet",
        log:
            "logs/annotate_variants.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=growing(8000),
            runtime=growing(120),
        params:
            files=fingerprint(
                *settings.annotations.tables, *(plan.deeprvat_files or [settings.reference.genes])
            ),
            exon_distance=settings.annotations.exon_distance,
            code=code_version(
                "annotate", "formats/gene_model", "formats/tables", "formats/deeprvat"
            ),
        script:
            "../scripts/steps/annotate_variants.py"

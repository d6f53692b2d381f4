from rvflow.pipeline.resources import memory, minutes, variants_in, workers
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.workflow import plan_of
from rvflow.programs.commands import call_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
annotation = plan[Annotation]


if annotation.is_wanted:

    rule assign_genes:
        input:
            store=genotypes.STORE,
            upstream=genotypes.deeprvat_files,
            reference=[] if genotypes.deeprvat_files else genotypes.REFERENCE,
            gene_model=[] if genotypes.deeprvat_files else plan.config.reference.genes,
        output:
            pairs=directory(annotation.PAIRS),
            genes=annotation.GENES,
        log:
            "logs/assign_genes.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 600 + 100 * variants_in(mb.store) + min(mb.upstream, 4000)),
            runtime=minutes(lambda mb: 60 + 6 * variants_in(mb.store)),
        params:
            exon_distance=plan.config.annotations.exon_distance,
            exon_sources=plan.config.annotations.exon_sources,
        script:
            "../scripts/steps/assign_genes.py"

    rule look_up_scores:
        input:
            unpack(lambda wildcards: annotation.vep_folders(wildcards.source, wildcards.block)),
            pairs=annotation.PAIRS,
            reference=genotypes.REFERENCE,
            files=lambda wildcards: annotation.sources[wildcards.source].paths,
            earlier=lambda wildcards: annotation.earlier_blocks(wildcards.source),
            components=lambda wildcards: annotation.components(wildcards.source),
        output:
            block=annotation.SOURCE_BLOCK,
        log:
            "logs/annotate/{source}/{block}.log",
        wildcard_constraints:
            source=annotation.names_for("look_up_scores"),
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 1200 + 15 * mb.largest("pairs") + 30 * mb.pairs * mb.fraction),
            runtime=minutes(lambda mb: 120 + annotation.source_seconds(mb)),
        params:
            module=lambda wildcards: annotation.sources[wildcards.source].module,
            arguments=lambda wildcards: annotation.sources[wildcards.source].as_json,
            cache=lambda wildcards: annotation.cache(wildcards.source),
        script:
            "../scripts/steps/annotate_block.py"

    rule prepare_vep:
        input:
            pairs=annotation.PAIRS,
            reference=genotypes.REFERENCE,
            files=lambda wildcards: annotation.sources[wildcards.source].paths,
            earlier=lambda wildcards: annotation.earlier_blocks(wildcards.source),
        output:
            given=temp(directory(annotation.VEP_GIVEN)),
        log:
            "logs/annotate/{source}/prepare/{block}.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 700 + 15 * mb.largest("pairs") + 30 * mb.pairs * mb.fraction),
            runtime=minutes(lambda mb: 120 + 5 * mb.pairs * mb.fraction),
        params:
            arguments=lambda wildcards: annotation.sources[wildcards.source].as_json,
            cache=lambda wildcards: annotation.cache(wildcards.source),
        script:
            "../scripts/steps/prepare_vep.py"

    rule run_vep:
        input:
            given=annotation.VEP_GIVEN,
            pairs=annotation.PAIRS,
        output:
            answer=temp(directory(annotation.VEP_ANSWER)),
        log:
            "logs/annotate/{source}/run/{block}.log",
        conda:
            "../envs/vep.yaml"
        resources:
            mem_mb=memory(4000),
            runtime=minutes(lambda mb: 300 + annotation.source_seconds(mb)),
        shell:
            call_of("VEP", "vep")

    use rule look_up_scores as read_vep with:
        wildcard_constraints:
            source=annotation.names_for("run_vep"),
        resources:
            runtime=minutes(lambda mb: 120 + 5 * mb.pairs * mb.fraction),

    use rule look_up_scores as run_network with:
        wildcard_constraints:
            source=annotation.names_for("run_network"),
        conda:
            "../envs/networks.yaml"
        resources:
            mem_mb=memory(lambda mb: 2000 + 15 * mb.largest("pairs")),
            runtime=minutes(lambda mb: 60 + annotation.source_seconds(mb)),

    if annotation.components():

        rule fit_deepsea_components:
            input:
                reference=genotypes.REFERENCE,
                gene_model=plan.config.reference.genes,
                files=annotation.sources["deepsea"].paths,
            output:
                components=annotation.COMPONENTS,
            log:
                "logs/fit_deepsea_components.log",
            conda:
                "../envs/networks.yaml"
            resources:
                mem_mb=memory(4000),
                runtime=minutes(lambda mb: 600 + mb.files / 5),
            params:
                arguments=lambda wildcards: annotation.sources["deepsea"].as_json,
                cache=lambda wildcards: annotation.cache("deepsea"),
            script:
                "../scripts/steps/fit_deepsea_components.py"

        rule save_deepsea_components:
            input:
                components=annotation.COMPONENTS,
            output:
                components=annotation.MODEL_COMPONENTS,
            log:
                "logs/{set}/save_deepsea_components.log",
            localrule: True
            conda:
                "../envs/genome.yaml"
            script:
                "../scripts/steps/save_deepsea_components.py"

    rule annotate_variants:
        input:
            pairs=annotation.PAIRS,
            blocks=[annotation.blocks(name) for name in annotation.sources],
            tables=plan.config.annotations.tables,
            scores=[path for source in annotation.joined() for path in source["files"]],
        output:
            folder=directory(annotation.ANNOTATIONS),
            coverage=annotation.COVERAGE,
        log:
            "logs/annotate_variants.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 400 + 60 * mb.largest("pairs") + 3 * mb.tables),
            runtime=minutes(lambda mb: mb.pairs / 5 + (mb.blocks + mb.tables + mb.scores) / 20),
        params:
            sources=annotation.joined(),
            purged_caches=[annotation.CACHES] if plan.config.withdrawn else [],
        script:
            "../scripts/steps/annotate_variants.py"

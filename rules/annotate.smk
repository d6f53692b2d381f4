from rvflow.pipeline.stages.annotation import COMPONENTS, COVERAGE, PAIRS, VEP_CALL, WORK, AnnotationPlan
from rvflow.programs.commands import call_of

annotation = AnnotationPlan(plan)
try:
    annotation.check()
except InputError as error:
    raise WorkflowError(str(error)) from None

# For each megabyte of pairs, which is about 60,000 of them.
SOURCE_SECONDS = {"spliceai_network": 4000, "deepsea": 500, "deepripe": 100, "vep": 600}


def source_seconds(mb):
    is_lookup = annotation.sources[mb.wildcards.source].entry.rule == "look_up_scores"
    per_mb = 5 if is_lookup else SOURCE_SECONDS.get(mb.wildcards.source, 4000)
    return per_mb * mb.pairs * mb.share


if plan.annotates:

    rule assign_genes:
        input:
            store=STORE,
            upstream=plan.deeprvat_files,
            reference=[] if plan.deeprvat_files else "reference",
            gene_model=[] if plan.deeprvat_files else settings.reference.genes,
        output:
            pairs=directory(PAIRS),
            genes="genes.parquet",
        log:
            "logs/assign_genes.log",
        conda:
            "../envs/genome.yaml"
        threads: workers(lambda mb: 6 * variants_in(mb.store))
        resources:
            mem_mb=memory(
                lambda mb: 600
                + (50 + 50 * mb.threads) * variants_in(mb.store)
                + min(mb.upstream, 4000)
            ),
            runtime=minutes(lambda mb: 60 + 6 * variants_in(mb.store)),
        params:
            exon_distance=settings.annotations.exon_distance,
            exon_sources=settings.annotations.exon_sources,
        script:
            "../scripts/steps/assign_genes.py"

    rule look_up_scores:
        input:
            unpack(lambda wildcards: annotation.vep_folders(wildcards.source, wildcards.block)),
            pairs=PAIRS,
            reference="reference",
            files=lambda wildcards: annotation.sources[wildcards.source].paths,
            earlier=lambda wildcards: annotation.earlier_blocks(wildcards.source),
            components=lambda wildcards: annotation.components(wildcards.source),
        output:
            block=WORK + "/blocks/{source}/{block}.parquet",
        log:
            "logs/annotate/{source}/{block}.log",
        wildcard_constraints:
            source=annotation.names_for("look_up_scores"),
        conda:
            "../envs/genome.yaml"
        threads: workers(source_seconds)
        resources:
            mem_mb=memory(
                lambda mb: 700
                + 500 * mb.threads
                + 15 * mb.largest("pairs")
                + 30 * mb.pairs * mb.share
            ),
            runtime=minutes(lambda mb: 120 + source_seconds(mb)),
        params:
            module=lambda wildcards: annotation.sources[wildcards.source].module,
            arguments=lambda wildcards: annotation.sources[wildcards.source].as_json,
            cache=lambda wildcards: annotation.cache(wildcards.source),
        script:
            "../scripts/steps/annotate_block.py"

    rule prepare_vep:
        input:
            pairs=PAIRS,
            reference="reference",
            files=lambda wildcards: annotation.sources[wildcards.source].paths,
            earlier=lambda wildcards: annotation.earlier_blocks(wildcards.source),
        output:
            given=temp(directory(VEP_CALL + "/given")),
        log:
            "logs/annotate/{source}/prepare/{block}.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 700 + 15 * mb.largest("pairs") + 30 * mb.pairs * mb.share),
            runtime=minutes(lambda mb: 120 + 5 * mb.pairs * mb.share),
        params:
            arguments=lambda wildcards: annotation.sources[wildcards.source].as_json,
            cache=lambda wildcards: annotation.cache(wildcards.source),
        script:
            "../scripts/steps/prepare_vep.py"

    rule run_vep:
        input:
            given=VEP_CALL + "/given",
            pairs=PAIRS,
        output:
            answer=temp(directory(VEP_CALL + "/answer")),
        log:
            "logs/annotate/{source}/run/{block}.log",
        conda:
            "../envs/vep.yaml"
        resources:
            mem_mb=memory(4000),
            runtime=minutes(lambda mb: 300 + source_seconds(mb)),
        shell:
            call_of("VEP", "vep")

    use rule look_up_scores as read_vep with:
        wildcard_constraints:
            source=annotation.names_for("run_vep"),
        threads: 1
        resources:
            runtime=minutes(lambda mb: 120 + 5 * mb.pairs * mb.share),

    use rule look_up_scores as run_network with:
        wildcard_constraints:
            source=annotation.names_for("run_network"),
        conda:
            "../envs/networks.yaml"
        resources:
            mem_mb=memory(lambda mb: 1400 + 600 * mb.threads + 15 * mb.largest("pairs")),
            runtime=minutes(lambda mb: 60 + source_seconds(mb)),

    if annotation.components():

        rule fit_deepsea_components:
            input:
                reference="reference",
                gene_model=settings.reference.genes,
                files=annotation.sources["deepsea"].paths,
            output:
                components=COMPONENTS,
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
                components=COMPONENTS,
            output:
                components="{set}/model/deepsea_components.h5",
            log:
                "logs/{set}/save_deepsea_components.log",
            localrule: True
            conda:
                "../envs/genome.yaml"
            script:
                "../scripts/steps/save_deepsea_components.py"

    rule annotate_variants:
        input:
            pairs=PAIRS,
            blocks=[annotation.blocks(name) for name in annotation.sources],
            tables=settings.annotations.tables,
            scores=[path for source in annotation.joined() for path in source["files"]],
        output:
            folder=directory("annotations"),
            coverage=COVERAGE,
        log:
            "logs/annotate_variants.log",
        conda:
            "../envs/genome.yaml"
        resources:
            mem_mb=memory(lambda mb: 400 + 60 * mb.largest("pairs") + 3 * mb.tables),
            runtime=minutes(lambda mb: mb.pairs / 5 + (mb.blocks + mb.tables + mb.scores) / 20),
        params:
            sources=annotation.joined(),
            purged_caches=[WORK + "/cache"] if settings.withdrawn else [],
        script:
            "../scripts/steps/annotate_variants.py"

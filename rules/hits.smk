from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.hits import Hits
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.workflow import plan_of
from rvflow.runtime.code_versions import code_version

plan = plan_of(workflow)
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
association = plan[Association]
deeprvat = plan[DeepRvat]
hits = plan[Hits]


rule follow_up_hits:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(per_set(association.method_files)),
        genes=annotation.GENES,
        cohort=phenotypes.COHORT,
        results=association.RESULTS,
        scores=per_set(deeprvat.scores),
        variant_scores=per_set(hits.variant_scores),
    output:
        variants=[hits.VARIANTS, hits.ALL_VARIANTS],
        positions=[hits.POSITIONS, hits.ALL_POSITIONS],
        groups=[hits.CARRIERS, hits.ALL_CARRIERS],
        overlaps=hits.OVERLAPS,
        scores=hits.SCORES,
        drivers=hits.SHAREABLE_DRIVERS,
    log:
        "logs/{set}/follow_up_hits.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 400 + hits.hit_mb(mb) + 2 * mb.largest("scores") + mb.variant_scores
        ),
        runtime=minutes(lambda mb: 3 * hits.hit_seconds(mb) + 0.5 * mb.variant_scores),
    params:
        variant_filter=per_set(phenotypes.variant_filter),
        widest_filter=per_set(phenotypes.widest_filter),
        methods=per_set(hits.shared_methods),
        code=lambda wildcards: [
            association.method_code(wildcards.set),
            code_version("association/methods/burden_skat"),
        ],
    script:
        "../scripts/steps/follow_up_hits.py"


rule find_drivers:
    input:
        unpack(per_set(deeprvat.scoring_files)),
        cohort=phenotypes.COHORT,
        results=association.RESULTS,
        shareable=hits.SHAREABLE_DRIVERS,
    output:
        shared=hits.DRIVERS,
        whole=hits.ALL_DRIVERS,
    log:
        "logs/{set}/find_drivers.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(lambda mb: 400 + hits.hit_mb(mb)),
        runtime=minutes(hits.hit_seconds),
    params:
        settings=per_set(deeprvat.scoring_settings),
    script:
        "../scripts/steps/find_drivers.py"

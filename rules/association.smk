from rvflow.config.methods import MASK_METHODS, SCORE_METHODS
from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.workflow import plan_of
from rvflow.runtime.code_versions import code_version

plan = plan_of(workflow)
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
association = plan[Association]
deeprvat = plan[DeepRvat]


rule rank_annotations:
    input:
        annotations=annotation.ANNOTATIONS,
    output:
        quantiles=association.QUANTILES,
    log:
        "logs/{set}/rank_annotations.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 400 + mb.annotations / 2),
        runtime=minutes(lambda mb: mb.annotations / 10),
    params:
        annotations=per_set(association.ranked_annotations),
    script:
        "../scripts/steps/rank_annotations.py"


rule test_genes:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(lambda wildcards: association.method_files(wildcards.set, wildcards.method)),
        genes=annotation.GENES,
        cohort=phenotypes.COHORT,
    output:
        outcomes=association.OUTCOMES,
    log:
        "logs/{set}/test_genes/{method}/{block}.log",
    wildcard_constraints:
        method="|".join(MASK_METHODS),
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(association.gene_test_mb),
        runtime=minutes(association.gene_test_seconds),
    params:
        variant_filter=per_set(phenotypes.variant_filter),
        settings=lambda wildcards: association.method_settings(wildcards.set, wildcards.method),
        code=lambda wildcards: code_version(f"association/methods/{wildcards.method}"),
    script:
        "../scripts/steps/test_genes.py"


rule pool_nulls:
    input:
        outcomes=lambda wildcards: association.block_outcomes(wildcards.set, wildcards.method),
    output:
        outcomes=association.pooled_outcomes("{set}", "{method}"),
    log:
        "logs/{set}/pool_nulls/{method}.log",
    wildcard_constraints:
        method="|".join(MASK_METHODS),
    conda:
        "../envs/stats.yaml"
    threads: workers(lambda mb: 10 * phenotypes.n_traits(mb))
    resources:
        mem_mb=memory(
            lambda mb: 200 + 200 * mb.threads + 3 * mb.outcomes + 30 * mb.largest("outcomes")
        ),
        runtime=minutes(lambda mb: 30 * phenotypes.n_traits(mb) + mb.outcomes),
    params:
        settings=lambda wildcards: association.method_settings(wildcards.set, wildcards.method),
        code=lambda wildcards: code_version(f"association/methods/{wildcards.method}"),
    script:
        "../scripts/steps/pool_nulls.py"


rule test_scores:
    input:
        cohort=phenotypes.COHORT,
        scores=deeprvat.SCORES,
        genes=annotation.GENES,
    output:
        outcomes=association.OUTCOMES,
    log:
        "logs/{set}/test_scores/{method}/{block}.log",
    wildcard_constraints:
        method="|".join(SCORE_METHODS),
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(association.score_test_mb),
        runtime=minutes(association.score_test_seconds),
    script:
        "../scripts/steps/test_scores.py"


rule write_tables:
    input:
        outcomes=per_set(association.outcomes),
        genes=annotation.GENES,
    output:
        tests=association.TESTS,
        genes=association.GENE_TABLE,
        inflation=association.INFLATION,
        withheld=association.WITHHELD,
        results=association.RESULTS,
    log:
        "logs/{set}/write_tables.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 400
            + 60 * mb.largest("outcomes")
            + mb.outcomes
            + 1000 * association.n_methods(mb) * phenotypes.million_pairs(mb)
        ),
        runtime=minutes(lambda mb: 10 + mb.outcomes),
    params:
        settings=per_set(association.result_settings),
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
    script:
        "../scripts/steps/write_tables.py"

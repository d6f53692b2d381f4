from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.prediction import Prediction
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
phenotypes = plan[Phenotypes]
association = plan[Association]
prediction = plan[Prediction]


rule match_polygenic:
    input:
        unpack(per_set(prediction.polygenic_files)),
    output:
        weights=prediction.WEIGHTS,
        counts=prediction.MATCHING,
    log:
        "logs/{set}/match_polygenic.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 500
            + 80 * mb.largest("scoring_files")
            + 6 * mb.scoring_files
            + prediction.listing_mb(mb)
        ),
        runtime=minutes(lambda mb: 30 + 0.7 * mb.scoring_files + min(0.005 * mb.calls, 3600)),
    params:
        call_files=lambda wildcards: [list(map(str, f)) for f in prediction.calls(wildcards.set)],
        settings=per_set(prediction.matching_settings),
    script:
        "../scripts/steps/match_polygenic.py"


rule score_polygenic:
    input:
        store=genotypes.STORE,
        weights=prediction.WEIGHTS,
        calls=lambda wildcards: prediction.calls(wildcards.set)[int(wildcards.file)],
    output:
        scores=prediction.PARTIAL_SCORES,
    log:
        "logs/{set}/score_polygenic/{file}.log",
    wildcard_constraints:
        file=r"\d+",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 5 * mb.weights + prediction.listing_mb(mb)),
        runtime=minutes(lambda mb: 30 + 0.06 * mb.calls),
    params:
        call_format=lambda wildcards: prediction.wanted[wildcards.set].polygenic_scores.call_format,
        traits=lambda wildcards: list(prediction.scoring_files(wildcards.set)),
    script:
        "../scripts/steps/score_polygenic.py"


rule predict_traits:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(per_set(prediction.learned_scores)),
        cohort=phenotypes.COHORT,
        results=association.RESULTS,
        tables=phenotypes.tables,
        ancestry=[phenotypes.ANCESTRY] if plan.config.ancestry else [],
        score_tables=per_set(prediction.score_tables),
        polygenic=per_set(prediction.partial_scores),
    output:
        **prediction.tables("{set}"),
        record=prediction.RECORD,
        predictions=prediction.PREDICTIONS,
    log:
        "logs/{set}/predict_traits.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(prediction.prediction_seconds)
    resources:
        mem_mb=memory(prediction.prediction_mb),
        runtime=minutes(lambda mb: 30 + prediction.prediction_seconds(mb) / mb.threads),
    params:
        reading=per_set(prediction.reading_settings),
        coding=per_set(prediction.coding_settings),
        columns=per_set(prediction.score_columns),
        burdens=lambda wildcards: prediction.wanted[wildcards.set].burdens,
        variant_filter=per_set(phenotypes.variant_filter),
        settings=per_set(prediction.settings),
    script:
        "../scripts/steps/predict_traits.py"

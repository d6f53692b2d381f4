from rvflow.pipeline.stages.prediction import PredictionPlan

prediction = PredictionPlan(plan)
try:
    prediction.check()
except InputError as error:
    raise WorkflowError(str(error)) from None
REPORT_FILES.append(prediction.for_report)


def polygenic_files(wildcards):
    scoring_files = list(prediction.scoring_files(wildcards.set).values())
    return {"scoring_files": scoring_files, "calls": prediction.genotype_files(wildcards.set)}


def polygenic_calls(wildcards):
    return prediction.calls(wildcards.set)[int(wildcards.file)]


def listing_mb(mb):
    """One file's variants, and a block of its dosages."""
    return min(mb.largest("calls"), 4000)


def prediction_seconds(mb):
    return n_traits(mb) * min(0.15 * cohort_mb(mb), 20)


def prediction_mb(mb):
    shared = 600 + 4 * cohort_mb(mb) + mb.polygenic + 3 * mb.largest("scores")
    return shared + (mb.threads - 1) * min(200 + 4 * cohort_mb(mb), 1000)


def learned_scores(wildcards):
    if "deeprvat" not in plan.sets[wildcards.set].methods:
        return {"scores": []}
    return {"scores": plan.scores(wildcards.set), "folds": models.files(wildcards.set)["folds"]}


rule match_polygenic:
    input:
        unpack(polygenic_files),
    output:
        weights="{set}/work/polygenic_weights.parquet",
        counts="{set}/prediction/polygenic_variants.tsv",
    log:
        "logs/{set}/match_polygenic.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 500
            + 80 * mb.largest("scoring_files")
            + 6 * mb.scoring_files
            + listing_mb(mb)
        ),
        runtime=minutes(lambda mb: 30 + 0.7 * mb.scoring_files + min(0.005 * mb.calls, 3600)),
    params:
        call_files=lambda wildcards: [list(map(str, f)) for f in prediction.calls(wildcards.set)],
        settings=lambda wildcards: prediction.matching_settings(wildcards.set),
    script:
        "../scripts/steps/match_polygenic.py"


rule score_polygenic:
    input:
        store=STORE,
        weights="{set}/work/polygenic_weights.parquet",
        calls=polygenic_calls,
    output:
        scores="{set}/per_person/polygenic/{file}.h5",
    log:
        "logs/{set}/score_polygenic/{file}.log",
    wildcard_constraints:
        file=r"\d+",
    conda:
        "../envs/whole_genome.yaml"
    threads: workers(lambda mb: 0.01 * mb.calls)
    resources:
        mem_mb=memory(lambda mb: 500 + 5 * mb.weights + mb.threads * listing_mb(mb)),
        runtime=minutes(lambda mb: 30 + 0.06 * mb.calls / mb.threads),
    params:
        call_format=lambda wildcards: prediction.sets[wildcards.set].polygenic_scores.call_format,
        traits=lambda wildcards: list(prediction.scoring_files(wildcards.set)),
    script:
        "../scripts/steps/score_polygenic.py"


rule predict_traits:
    input:
        unpack(gene_files),
        unpack(learned_scores),
        cohort="{set}/per_person/cohort.h5",
        results="{set}/work/genes.parquet",
        tables=settings.phenotypes.tables if settings.phenotypes else [],
        ancestry=[ANCESTRY] if settings.ancestry else [],
        score_tables=lambda wildcards: prediction.score_tables(wildcards.set),
        polygenic=lambda wildcards: prediction.partial_scores(wildcards.set),
    output:
        **prediction.tables("{set}"),
        record="{set}/work/prediction.json",
        predictions="{set}/per_person/predictions.parquet",
    log:
        "logs/{set}/predict_traits.log",
    conda:
        "../envs/stats.yaml"
    threads: workers(prediction_seconds)
    resources:
        mem_mb=memory(prediction_mb),
        runtime=minutes(lambda mb: 30 + prediction_seconds(mb) / mb.threads),
    params:
        reading=lambda wildcards: prediction.reading_settings(wildcards.set),
        coding=lambda wildcards: prediction.coding_settings(wildcards.set),
        columns=lambda wildcards: prediction.score_columns(wildcards.set),
        burdens=lambda wildcards: prediction.sets[wildcards.set].burdens,
        variant_filter=lambda wildcards: plan.variant_filter(wildcards.set),
        settings=lambda wildcards: prediction.settings(wildcards.set),
    script:
        "../scripts/steps/predict_traits.py"

from rvflow.pipeline.resources import memory, minutes, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.workflow import plan_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
deeprvat = plan[DeepRvat]


rule choose_seed_genes:
    input:
        unpack(per_set(deeprvat.seed_files)),
        genes=annotation.GENES,
    output:
        table=deeprvat.SEED_TABLE,
        results=deeprvat.SEED_RESULTS,
    log:
        "logs/{set}/choose_seed_genes.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 400 + 15 * mb.largest("outcomes") + 400 * phenotypes.million_pairs(mb)
        ),
        runtime=minutes(lambda mb: 10 + mb.outcomes / 10),
    params:
        traits=lambda wildcards: plan.sets[wildcards.set].traits,
        alpha=lambda wildcards: plan.sets[wildcards.set].deeprvat.seed_alpha,
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
    script:
        "../scripts/steps/choose_seed_genes.py"


rule gather_training_data:
    input:
        unpack(per_set(phenotypes.gene_files)),
        cohort=phenotypes.COHORT,
        seeds=deeprvat.SEED_RESULTS,
    output:
        data=deeprvat.TRAINING_DATA,
    log:
        "logs/{set}/gather_training_data.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2.5 * phenotypes.cohort_mb(mb)),
        runtime=minutes(lambda mb: 10 + mb.annotations / 50),
    params:
        variant_filter=per_set(phenotypes.variant_filter),
        settings=lambda wildcards: deeprvat.training_settings(
            wildcards.set, "restarts", "folds_together"
        ),
    script:
        "../scripts/steps/gather_training_data.py"


rule train_folds:
    input:
        cohort=phenotypes.COHORT,
        data=deeprvat.TRAINING_DATA,
    output:
        models=deeprvat.TRAINED_PART,
    log:
        "logs/{set}/train_folds/{part}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(
            lambda mb: 800
            + deeprvat.folds_in(mb) ** 0.6 * (3 * phenotypes.cohort_mb(mb) + 4 * mb.data)
        ),
        runtime=minutes(deeprvat.training_seconds),
    params:
        settings=per_set(deeprvat.training_settings),
    script:
        "../scripts/steps/train_folds.py"


rule gather_model:
    input:
        store=genotypes.STORE,
        data=deeprvat.TRAINING_DATA,
        parts=per_set(deeprvat.parts),
    output:
        model=deeprvat.MODEL,
        folds=deeprvat.FOLDS,
    log:
        "logs/{set}/gather_model.log",
    localrule: True
    conda:
        "../envs/stats.yaml"
    script:
        "../scripts/steps/gather_model.py"


rule adopt_model:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(per_set(deeprvat.pretrained_files)),
        genes=annotation.GENES,
    output:
        model=deeprvat.PRETRAINED,
        folds=deeprvat.PRETRAINED_FOLDS,
    log:
        "logs/{set}/adopt_model.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(1500),
        runtime=minutes(60),
    params:
        muted=per_set(deeprvat.muted_inputs),
        variant_filter=per_set(phenotypes.variant_filter),
    script:
        "../scripts/steps/adopt_model.py"


rule score_genes:
    input:
        unpack(per_set(deeprvat.scoring_files)),
        genes=annotation.GENES,
    output:
        scores=deeprvat.SCORES,
    log:
        "logs/{set}/score_genes/{block}.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(lambda mb: 1200 + 6 * mb.store * mb.fraction),
        runtime=minutes(lambda mb: 10 + 20 * phenotypes.million_variants(mb) * mb.fraction),
    params:
        settings=per_set(deeprvat.scoring_settings),
    script:
        "../scripts/steps/score_genes.py"


rule explain_model:
    input:
        unpack(per_set(deeprvat.scoring_files)),
        genes=annotation.GENES,
    output:
        scores=deeprvat.VARIANT_SCORES,
        importance=deeprvat.IMPORTANCE,
        insight=deeprvat.INSIGHT,
    log:
        "logs/{set}/explain_model.log",
    conda:
        "../envs/model.yaml"
    resources:
        mem_mb=memory(1500),
        runtime=minutes(lambda mb: 20 + 30 * phenotypes.million_variants(mb)),
    params:
        settings=per_set(deeprvat.scoring_settings),
    script:
        "../scripts/steps/explain_model.py"


rule export_bgen:
    input:
        store=genotypes.STORE,
        genes=annotation.GENES,
        scores=per_set(deeprvat.scores),
    output:
        bgen=deeprvat.BGEN,
        bgi=deeprvat.BGEN_INDEX,
        sample=deeprvat.BGEN_SAMPLES,
        scale=deeprvat.BGEN_SCALE,
    log:
        "logs/{set}/export_bgen.log",
    conda:
        "../envs/bgen.yaml"
    resources:
        mem_mb=memory(lambda mb: 500 + 2 * mb.largest("scores")),
        runtime=minutes(lambda mb: 30 + 0.3 * mb.scores),
    script:
        "../scripts/steps/export_bgen.py"

from rvflow.pipeline.resources import memory, minutes, variants_in, workers
from rvflow.pipeline.stage import per_set
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.conditional import Conditional
from rvflow.pipeline.stages.deeprvat import DeepRvat
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.hits import Hits
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.workflow import plan_of
from rvflow.programs.commands import call_of

plan = plan_of(workflow)
genotypes = plan[Genotypes]
annotation = plan[Annotation]
phenotypes = plan[Phenotypes]
association = plan[Association]
deeprvat = plan[DeepRvat]
hits = plan[Hits]
conditional = plan[Conditional]


rule find_signals:
    input:
        unpack(per_set(conditional.condition_files)),
        reference=genotypes.reference,
    output:
        given=temp(directory(conditional.SIGNALS)),
    log:
        "logs/{set}/find_signals.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 2000 + phenotypes.cohort_mb(mb) + 100 * variants_in(mb.store)),
        runtime=minutes(lambda mb: 300 + 60 * phenotypes.n_traits(mb) + mb.files / 100),
    params:
        settings=per_set(conditional.settings),
    script:
        "../scripts/steps/find_signals.py"


rule clump_signals:
    input:
        given=conditional.SIGNALS,
    output:
        answer=temp(directory(conditional.CLUMPS)),
    log:
        "logs/{set}/clump_signals.log",
    conda:
        "../envs/plink.yaml"
    resources:
        mem_mb=memory(2000),
        runtime=minutes(lambda mb: 60 * phenotypes.n_traits(mb)),
    shell:
        # On Debian, `plink` is another program.
        call_of("PLINK 1.9", '"$(command -v plink1.9 || echo plink)" --threads 1 --memory 2000')


rule choose_conditions:
    input:
        unpack(per_set(conditional.condition_files)),
        unpack(per_set(conditional.signal_folders)),
        genes=annotation.GENES,
    output:
        table=conditional.CONDITIONS,
        calls=conditional.DOSAGES,
    log:
        "logs/{set}/choose_conditions.log",
    conda:
        "../envs/whole_genome.yaml"
    resources:
        mem_mb=memory(lambda mb: 2000 + phenotypes.cohort_mb(mb) + 100 * variants_in(mb.store)),
        runtime=minutes(lambda mb: 300 + 60 * phenotypes.n_traits(mb) + mb.files / 100),
    params:
        settings=per_set(conditional.settings),
    script:
        "../scripts/steps/choose_conditions.py"


rule test_conditionally:
    input:
        unpack(per_set(phenotypes.gene_files)),
        unpack(per_set(association.method_files)),
        cohort=phenotypes.COHORT,
        results=association.RESULTS,
        conditions=conditional.CONDITIONS,
        calls=conditional.DOSAGES,
        scores=per_set(deeprvat.scores),
        variants=[hits.VARIANTS, hits.ALL_VARIANTS],
    output:
        table=conditional.TABLE,
        whole=conditional.WHOLE_TABLE,
    log:
        "logs/{set}/test_conditionally.log",
    conda:
        "../envs/stats.yaml"
    resources:
        mem_mb=memory(
            lambda mb: hits.hit_mb(mb) + 2 * mb.largest("scores") + min(500 * mb.calls, 4000)
        ),
        runtime=minutes(lambda mb: 60 + 3 * phenotypes.cohort_mb(mb)),
    params:
        variant_filter=per_set(phenotypes.variant_filter),
        methods=per_set(association.all_method_settings),
        min_carriers=lambda wildcards: plan.sets[wildcards.set].min_carriers,
        code=per_set(association.method_code),
    script:
        "../scripts/steps/test_conditionally.py"

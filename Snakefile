# rvflow: from variant calls to rare-variant gene discoveries. The config decides which stages run.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/setup.smk"
include: "rules/sizes.smk"
include: "rules/genotypes.smk"
include: "rules/annotate.smk"
include: "rules/phenotypes.smk"
include: "rules/whole_genome.smk"
include: "rules/gene_tests.smk"
include: "rules/deeprvat.smk"
include: "rules/regenie.smk"
include: "rules/results.smk"
include: "rules/hits.smk"
include: "rules/prediction.smk"
include: "rules/context.smk"
include: "rules/upkeep.smk"


rule qc:
    input:
        STORE,


rule annotate:
    input:
        "annotations",


rule seed_genes:
    input:
        expand("{set}/seed_genes.tsv", set=plan.sets),


rule train:
    input:
        [models.files(name)["model"] for name in models.trained],
        [annotation.model_components(name) for name in plan.sets],


rule scores:
    input:
        [plan.scores(name) for name in models.scored],
        expand("{set}/variant_scores.tsv.gz", set=models.scored),
        plan.exports(),


rule whole_genome:
    input:
        expand("{set}/whole_genome.tsv", set=whole_genome.sets),
        whole_genome.exports(),


rule associate:
    input:
        expand("{set}/{file}", set=plan.sets, file=["genes.tsv", "hit_carriers.tsv", "run.json"]),
        plan.hit_tables(),
        expand("{set}/drivers.tsv", set=models.scored),


rule predict:
    input:
        expand("{set}/prediction/metrics.tsv", set=prediction.sets),


rule compare:
    input:
        expand("{set}/context/replication.tsv", set=context.sets),


rule report:
    input:
        expand("{set}/report.html", set=plan.sets),


rule all:
    default_target: True
    input:
        STORE,
        "annotations" if plan.annotates else [],
        rules.associate.input,
        rules.report.input,
        plan.exports(),
        whole_genome.exports(),

# Runs the installed rvflow on config.yaml in this folder: snakemake --profile slurm
from rvflow.cli import WORKFLOW


include: WORKFLOW / "Snakefile"


rule study:
    default_target: True
    input:
        rules.all.input,

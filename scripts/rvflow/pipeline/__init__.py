"""All that knows Snakemake: the stages, their files and jobs, and the upkeep of the output folder."""

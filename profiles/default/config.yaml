# Snakemake applies this profile to every run of the workflow.
# Each rule has a digest of its code among its params, so `code` would add only false alarms.
rerun-triggers: [mtime, params, input, software-env]
rerun-incomplete: true
# The default starts a solver whenever a job ends, for no gain here.
scheduler: greedy

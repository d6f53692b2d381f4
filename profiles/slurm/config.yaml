__variables__:
  account: "my_account" # edit; "" if your cluster has no accounts
  partition: "my_partition" # edit
  gpu_partition: "" # name one to train and to run the annotation networks on GPUs

executor: slurm
jobs: 200
latency-wait: 60
keep-going: true
# A retry asks for more memory and time.
retries: 2
slurm-init-seconds-before-status-checks: 15
# Otherwise the shell expands a $ in a path.
slurm-pass-command-as-script: true

# A value that starts with ? is Python. Snakemake evaluates resources once more, hence the repr.
__use_yte__: true
__definitions__:
  - from subprocess import getoutput

default-resources:
  slurm_partition: ?repr(str(partition))
  ?if account:
    slurm_account: ?repr(str(account))

?if gpu_partition:
  set-resources:
    ?for rule in ["train_folds", "run_network", "fit_deepsea_components"]:
      ?rule:
        slurm_partition: ?repr(str(gpu_partition))
        gpu: 1

# Without accounting, sacct never learns that a job has ended.
?if "accounting_storage/slurmdbd" not in getoutput("scontrol show config"):
  slurm-status-command: squeue

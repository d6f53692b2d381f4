executor: slurm
jobs: 200
latency-wait: 60
keep-going: true
# A retry asks for more memory and time.
retries: 2

default-resources:
  slurm_account: my_account # edit
  slurm_partition: my_partition # edit

# To train and annotate on GPUs, remove the comment marks and name the partition.
# set-resources:
#   train_folds:
#     slurm_partition: my_gpu_partition
#     gpu: 1
#   run_network:
#     slurm_partition: my_gpu_partition
#     gpu: 1

# On a cluster without accounting, where sacct does not work:
# slurm-status-command: squeue

# Needs snakemake-executor-plugin-slurm, and a checkout that the nodes can read.
executor: slurm
jobs: 50
latency-wait: 60
rerun-incomplete: true
# default-resources:
#   slurm_account: your-account
#   slurm_partition: your-partition

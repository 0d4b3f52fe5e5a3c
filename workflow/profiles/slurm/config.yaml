# Each job asks for the memory, time and threads that its data need, and for twice the memory and time on a retry.
# Name your account and partition with: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 200
cores: 1                  # at most, for one cluster job. One fits any node; --cores 4 gives long jobs threads.
local-cores: 1            # for the few seconds of work that stay on the login node
retries: 2
keep-going: true
latency-wait: 60          # a shared file system may be slow to show another node's files
scheduler: greedy
slurm-pass-command-as-script: true   # so that no shell on the way reads the paths
slurm-init-seconds-before-status-checks: 10

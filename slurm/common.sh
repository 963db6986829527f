# shellcheck shell=bash
# What the job scripts beside this file share. docs/clusters.md lists the variables.
set -euo pipefail

home=${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}
fedbench=${FEDBENCH:-$home/build/fedbench}
# shellcheck source=launchers.sh
source "$home/slurm/launchers.sh"
# shellcheck source=requeue.sh
source "$home/slurm/requeue.sh"

records=${FEDBENCH_RECORDS:-results/$SLURM_JOB_NAME-${job%_*}}
# A job that has GPUs must not go on without them.
gpus=${SLURM_GPUS_ON_NODE:-${SLURM_JOB_GPUS:-}}
device=${gpus:+cuda}
device=${FEDBENCH_DEVICE:-${device:-cpu}}

# study RANKS NAME SUITE [OPTION...]
# Starts or continues $records/NAME.h5. A complete record is left as it is.
study() {
  run_to_the_end "$1" "$records/$2.h5" "${@:3}" --device="$device" --resume
}

# The powers of two below the job's ranks, and then all of them.
rank_counts() {
  local ranks
  for ((ranks = 1; ranks < all_ranks; ranks *= 2)); do echo "$ranks"; done
  echo "$all_ranks"
}

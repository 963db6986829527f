#!/bin/bash
# sbatch slurm/nsight-compute.sbatch SUITE [OPTION...]
# The counters of 200 kernel launches on one GPU. The site must allow access to the counters.
#SBATCH --job-name=fedbench-nsight-compute
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=0:30:00
#SBATCH --no-requeue
#SBATCH --output=%x-%j.out
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

mkdir -p "$records"
# A run's first launches are its check of the kernels. Each one that is measured is replayed many
# times, so the record's times mean nothing.
launch 1 ncu --set full --target-processes all --export "${records//%/%%}/kernels" \
  --launch-skip "${FEDBENCH_SKIPPED_LAUNCHES:-5000}" --launch-count 200 \
  "$fedbench" run "$@" --set=cuda_graphs=false --device="$device" --out="$records/run.h5"

#!/bin/bash
# sbatch slurm/nsight-systems.sbatch SUITE [OPTION...]
# A timeline of each rank's kernels, copies and MPI calls. Keep the study short: reports grow fast.
#SBATCH --job-name=fedbench-nsight-systems
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=0:30:00
#SBATCH --no-requeue
#SBATCH --output=%x-%j.out
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

mkdir -p "$records"
rank_variable=SLURM_PROCID
[[ $launcher != mpirun ]] || rank_variable=OMPI_COMM_WORLD_RANK
# nsys replaces %q{NAME} with that variable, and %% with a percent sign.
launch "$all_ranks" nsys profile --trace=cuda,mpi,osrt --cuda-graph-trace=node \
  --output="${records//%/%%}/rank-%q{$rank_variable}" \
  "$fedbench" run "$@" --device="$device" --out="$records/run.h5"

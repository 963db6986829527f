#!/bin/bash
# sbatch slurm/nsight-systems.sbatch SUITE [OPTION...]
# A timeline of each rank's kernels, copies and MPI calls. Keep the study short: reports grow fast.
#SBATCH --job-name=fedbench-nsight-systems
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=0:30:00
#SBATCH --no-requeue
#SBATCH --output=%x-%j.out
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

mkdir -p "$records"
choose_launcher "$all_ranks" || exit 3
case $chosen in
  'mpirun --bind-to none') rank_variable=OMPI_COMM_WORLD_RANK ;;
  mpi*) rank_variable=PMI_RANK ;;
  *) rank_variable=SLURM_PROCID ;;
esac
# nsys replaces %q{NAME} with that variable, and %% with a percent sign.
launch "$all_ranks" nsys profile --trace=cuda,mpi,osrt --cuda-graph-trace=node \
  --output="${records//%/%%}/rank-%q{$rank_variable}" \
  "$fedbench" run "$@" --device="$device" --out="$records/run.h5"

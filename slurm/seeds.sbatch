#!/bin/bash
# sbatch slurm/seeds.sbatch SUITE [OPTION...]
# One study for each seed. The array's indices are the seeds.
#SBATCH --job-name=fedbench-seeds
#SBATCH --array=0-4
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%A_%a.out
#SBATCH --open-mode=append
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

study "$all_ranks" "seed-$SLURM_ARRAY_TASK_ID" "$@" --seed="$SLURM_ARRAY_TASK_ID"

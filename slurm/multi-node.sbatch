#!/bin/bash
# sbatch slurm/multi-node.sbatch SUITE [OPTION...]
# One study on several nodes, with a rank for each GPU. They must all see the records' folder.
#SBATCH --job-name=fedbench-multi-node
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

study "$all_ranks" run "$@"

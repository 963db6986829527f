#!/bin/bash
# sbatch slurm/cpu.sbatch SUITE [OPTION...]
# One study on the CPUs of one node.
#SBATCH --job-name=fedbench-cpu
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

study "$all_ranks" run "$@"

#!/bin/bash
# sbatch slurm/weak-scaling.sbatch [OPTION...]
# One federation of the symptoms study on 1, 2, 4... ranks, with the same clients for each rank.
#SBATCH --job-name=fedbench-weak-scaling
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=16
#SBATCH --cpus-per-task=1
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

for ranks in $(rank_counts); do
  study "$ranks" "ranks-$ranks" symptoms --preset=paper --set=simulations=IV --set=noise=0.5 \
    --set='epsilons=[]' --set=simulation.IV.clients=$((ranks * ${FEDBENCH_CLIENTS_PER_RANK:-50000})) \
    "$@" --threads="${SLURM_CPUS_PER_TASK:-1}"
  # The clients differ, so the results do too, which is exit code 1.
  ((ranks == 1)) || "$fedbench" compare "$records/ranks-1.h5" "$records/ranks-$ranks.h5" || (($? == 1))
done

#!/bin/bash
# sbatch slurm/weak-scaling.sbatch [SUITE] [OPTION...]
# A suite's scale preset on 1, 2, 4... ranks, with the same work for each rank.
#SBATCH --job-name=fedbench-weak-scaling
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=16
#SBATCH --cpus-per-task=1
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
# shellcheck source=common.sh
source "${FEDBENCH_HOME:-$SLURM_SUBMIT_DIR}/slurm/common.sh" || exit 2

[[ ${1:--} != -* ]] || set -- symptoms "$@"
scale=(--preset=scale --weak --set=scale.size=1)
if [[ $1 == symptoms && -n ${FEDBENCH_CLIENTS_PER_RANK:-} ]]; then
  scale+=(--set=simulation.IV.clients="$FEDBENCH_CLIENTS_PER_RANK")
fi

for ranks in $(rank_counts); do
  study "$ranks" "ranks-$ranks" "${scale[@]}" "$@" --threads="${SLURM_CPUS_PER_TASK:-1}"
  # The work differs, so the results do too, which is exit code 1.
  ((ranks == 1)) || "$fedbench" compare "$records/ranks-1.h5" "$records/ranks-$ranks.h5" || (($? == 1))
done

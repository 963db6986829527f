#!/bin/bash
# sbatch slurm/strong-scaling.sbatch SUITE [OPTION...]
# One study on 1, 2, 4... ranks. The job fails if a digest differs from that of one rank.
# Unless a preset is given, it is the scale preset, with a scale.size of the job's ranks.
#SBATCH --job-name=fedbench-strong-scaling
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

scale=(--preset=scale --set=scale.size="$all_ranks")
for word; do [[ $word != --preset && $word != --preset=* ]] || scale=(); done

for ranks in $(rank_counts); do
  study "$ranks" "ranks-$ranks" "${scale[@]}" "$@" --threads="${SLURM_CPUS_PER_TASK:-1}"
  ((ranks == 1)) || "$fedbench" compare "$records/ranks-1.h5" "$records/ranks-$ranks.h5"
done

# shellcheck shell=bash
# Finds a launcher that the MPI library of $fedbench can talk to. The library's name does not tell,
# since each can be built for PMI-2, PMIx or neither, so the launchers are tried.

fedbench=${fedbench:?}
launcher=${FEDBENCH_LAUNCHER:-${launcher:-srun}}
all_ranks=${SLURM_NTASKS:-$((${SLURM_JOB_NUM_NODES:?submit this script with sbatch} * ${SLURM_NTASKS_PER_NODE:-1}))}
chosen='' tried_on=0
# With these, OpenMP binds the program's first thread to one core, and all its workers inherit that.
unset OMP_PROC_BIND OMP_PLACES GOMP_CPU_AFFINITY

# srun with the site's default plugin, and then with each that it has.
srun_launchers() {
  local plugins plugin
  echo srun
  plugins=$(srun --mpi=list 2>&1 | grep -owE 'pmix(_v[0-9]+)?|pmi2|cray_shasta') || true
  for plugin in pmix pmi2 cray_shasta; do
    ! grep -qx "$plugin" <<<"$plugins" || echo "srun --mpi=$plugin"
  done
  sed -n 's/^pmix_v/srun --mpi=&/p' <<<"$plugins"
}

# Open MPI's mpirun would bind each of two ranks to one core. Intel's is a shell script around
# mpiexec.hydra, and dies of the signal that it should pass on.
library_launchers() {
  local version
  version=$(mpirun --version 2>&1) || true
  [[ ! $version =~ Open\ MPI|OpenRTE|open-mpi ]] || echo "mpirun --bind-to none"
  ! command -v mpiexec.hydra >/dev/null || echo mpiexec.hydra
  [[ $version =~ Open\ MPI|OpenRTE|open-mpi|Intel ]] || ! command -v mpirun >/dev/null || echo mpirun
}

# launcher_words LAUNCHER RANKS
# Sets the array `words` to the command that starts so many ranks. The launcher `env` is none.
launcher_words() {
  local per_node=$(((all_ranks + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
  read -ra words <<<"$1"
  case $1 in
    srun*)
      words+=(--ntasks="$2" --nodes=$((($2 + per_node - 1) / per_node))
        ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
      ;;
    mpi*) words+=(-n "$2") ;;
  esac
}

# joins_ranks LAUNCHER RANKS
# Whether its ranks find each other, in a dry run. If they do not, it prints what they said.
joins_ranks() {
  local words said
  launcher_words "$1" "$2"
  [[ $1 != srun* ]] || words+=(--kill-on-bad-exit=1)
  # A library may hang under a plugin that it does not know.
  said=$(timeout --kill-after=5 "${FEDBENCH_LAUNCH_SECONDS:-120}" "${words[@]}" "$fedbench" \
    run symptoms --preset=smoke --device=cpu --dry-run 2>&1 </dev/null) || true
  [[ $said != *"Planned for $2 rank"* ]] || return 0
  printf '%s:\n%s\n' "$1" "$(head -n 8 <<<"${said:-no answer}" | sed 's/^/  /')"
  return 1
}

# choose_launcher RANKS
# Sets `chosen`, or says why none will do and fails. What joins two ranks is taken for any number.
choose_launcher() {
  local ranks=$(($1 > 1 ? 2 : 1)) launchers failures=''
  if [[ $launcher != mpirun && -n ${FEDBENCH_SRUN_MPI:-} ]]; then
    chosen="srun --mpi=$FEDBENCH_SRUN_MPI"
    return 0
  fi
  ((ranks > tried_on)) || return 0
  launchers=$(
    [[ $launcher == mpirun ]] || srun_launchers
    library_launchers
    ((ranks > 1)) || echo env
  )
  while read -r chosen && [[ -n $chosen ]]; do
    if failures+=$'\n'$(joins_ranks "$chosen" "$ranks"); then
      echo "The launcher is ${chosen/#env/none, for one rank}." >&2
      tried_on=$ranks
      return 0
    fi
  done <<<"$launchers"
  echo "No launcher could start $fedbench. Load the module of the MPI library that its --version" \
    "names, or build it with the site's.$failures" >&2
  return 1
}

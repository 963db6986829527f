# shellcheck shell=bash
# Carries a run past the time limit: on Slurm's warning it saves, and the job queues again.

# As in the job's --signal=B:USR1@SECONDS.
warning_seconds=${warning_seconds:-120}
launcher=${FEDBENCH_LAUNCHER:-${launcher:-srun}}
most_restarts=${FEDBENCH_MOST_RESTARTS:-100}
restarts=${SLURM_RESTART_COUNT:-0}
# For one task of an array, SLURM_JOB_ID would name them all.
job=${SLURM_ARRAY_JOB_ID:-${SLURM_JOB_ID:?submit this script with sbatch}}
job+=${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
all_ranks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * ${SLURM_NTASKS_PER_NODE:-1}))}

results=$(mktemp)
trap 'rm -f "$results"' EXIT
warned='' ending='' child=''
trap 'warned=yes; [[ -z $child ]] || kill -USR1 "$child" 2>/dev/null || true' USR1
# scancel and preemption signal the ranks too. The shell only waits for them to save.
trap 'ending=yes' TERM

# Slurm may send its warning a minute early, and a job that is warned as it starts gets nowhere.
check_time_limit() {
  local limit
  limit=$(squeue --noheader --jobs="$job" --format=%l) || return 0
  [[ $limit =~ ^(([0-9]+):)?([0-9]+):([0-9]+)$ ]] || return 0 # Days, or no limit.
  local hours=${BASH_REMATCH[2]:-0} minutes=${BASH_REMATCH[3]}
  (((10#$hours * 60 + 10#$minutes) * 60 <= warning_seconds + 60)) || return 0
  echo "The time limit, $limit, must be more than $((warning_seconds + 60)) seconds." >&2
  exit 2
}

# launch RANKS COMMAND...
# Returns the command's status. It runs in the background, or no trap would run until its end.
launch() {
  local ranks=$1 status=0
  shift
  if [[ $launcher == mpirun ]]; then
    mpirun -n "$ranks" --bind-to none "$@" &
  else
    local per_node=$(((all_ranks + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
    # Every rank ends with 75 after a save. --wait ends those that a crashed rank leaves waiting.
    srun --mpi="${FEDBENCH_SRUN_MPI:-pmix}" --kill-on-bad-exit=0 --wait=60 \
      --ntasks="$ranks" --nodes=$(((ranks + per_node - 1) / per_node)) \
      ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "$@" &
  fi
  child=$!
  # A signal cuts a wait short.
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
  wait "$child" || status=$?
  child=''
  return "$status"
}

requeue() {
  local state
  state=$(squeue --noheader --jobs="$job" --format=%T) || state=RUNNING
  # scontrol would also bring back a job that was cancelled.
  if [[ -n $ending || $state != RUNNING ]]; then
    echo "Job $job was stopped from outside, and does not requeue itself." >&2
  elif ((restarts >= most_restarts)); then
    echo "Job $job has restarted $restarts times, and stops: see FEDBENCH_MOST_RESTARTS." >&2
  else
    echo "Job $job queues again, to resume." >&2
    scontrol requeue "$job"
  fi
  exit 75
}

# run_to_the_end RANKS FEDBENCH run ARGUMENT...
# Returns once the run is complete. Otherwise the job ends, to start again if that can help.
run_to_the_end() {
  local status=0
  check_time_limit
  [[ -z $warned$ending ]] || requeue
  launch "$@" >"$results" || status=$?
  cat "$results"
  if ((status == 0)); then
    # srun can end with 0 although it could not start the tasks.
    grep -q '^digest: ' "$results" && return
    echo "The launcher ended without running the program." >&2
    exit 3
  fi
  # 138 is death by the warning, before the program was ready for it.
  [[ $status == 75 || $status$warned == 138yes ]] || exit "$status"
  requeue
}

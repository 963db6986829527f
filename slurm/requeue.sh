# shellcheck shell=bash
# Carries a run past the time limit and past a lost rank: the job queues again, and the run resumes.
# It follows launchers.sh.
# shellcheck disable=SC2154

# As in the job's --signal=B:USR1@SECONDS.
warning_seconds=${warning_seconds:-120}
most_restarts=${FEDBENCH_MOST_RESTARTS:-100}
most_faults=${FEDBENCH_MOST_FAULTS:-3}
restarts=${SLURM_RESTART_COUNT:-0}
# For one task of an array, SLURM_JOB_ID would name them all.
job=${SLURM_ARRAY_JOB_ID:-${SLURM_JOB_ID:?submit this script with sbatch}}
job+=${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# A user's filters, such as SQUEUE_STATES, would hide this job from squeue.
unset "${!SQUEUE_@}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
warned='' ending='' child='' lost=''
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

# Copies the launcher's errors, from stdin to the log, until it ends. Once a rank reports a lost one
# the launcher is ended, since it may wait for ever for a host that is cut off.
watch_launcher() {
  # A launcher may put the rank's number before each line.
  local report='^( *[0-9]+: |\[[^ ]* ?)?fedbench: no heartbeat from ' line='' part status
  while [[ -z $lost ]] || ((SECONDS < lost + 10)); do
    status=0 part=''
    IFS= read -r -t 1 part || status=$?
    line+=$part
    if ((status == 0)); then
      printf '%s\n' "$line" >&2
      if [[ -z $lost && $line =~ $report ]]; then
        lost=$SECONDS
        kill -TERM "$child" 2>/dev/null || true
      fi
      line=''
    elif ((status <= 128)) || ! kill -0 "$child" 2>/dev/null; then
      break # The stream has closed, or only ranks that the launcher left behind hold it open.
    fi
  done
  printf '%s' "$line" >&2
  [[ -z $lost ]] || kill -KILL "$child" 2>/dev/null || true
}

# launch RANKS COMMAND...
# Returns the command's status. It runs in the background, or no trap would run until its end.
launch() {
  local status=0 words
  choose_launcher "$1" || exit 3
  launcher_words "$chosen" "$1"
  # Every rank ends with 75 after a save. --wait ends those that a crashed rank leaves waiting.
  [[ $chosen != srun* ]] || words+=(--kill-on-bad-exit=0 --wait=60)
  rm -f "$work/errors"
  mkfifo "$work/errors"
  "${words[@]}" "${@:2}" 2>"$work/errors" &
  child=$!
  watch_launcher <"$work/errors"
  # A signal cuts a wait short.
  while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
  wait "$child" || status=$?
  child=''
  return "$status"
}

# requeue [FAULTS]
# Given the number of faults so far, it holds the other restarts to their limit.
requeue() {
  local state
  state=$(squeue --noheader --jobs="$job" --format=%T) || state=RUNNING
  # scontrol would also bring back a job that was cancelled.
  if [[ -n $ending || $state != RUNNING ]]; then
    echo "Job $job was stopped from outside, and does not requeue itself." >&2
  elif (($# > 0)) && ((restarts - $1 >= most_restarts)); then
    echo "Job $job has restarted $restarts times, and stops: see FEDBENCH_MOST_RESTARTS." >&2
  else
    echo "Job $job queues again, to resume." >&2
    scontrol requeue "$job"
  fi
  exit 75
}

# requeue_for_fault FAULTS FILE
requeue_for_fault() {
  if (($1 < most_faults)) && mkdir -p -- "$(dirname -- "$2")" && echo $(($1 + 1)) >"$2"; then
    echo "Job $job lost a rank: fault $(($1 + 1)), of the $most_faults that it may survive." >&2
    requeue
  fi
  rm -f -- "$2"
  echo "Job $job lost a rank after $1 earlier faults, and stops: see FEDBENCH_MOST_FAULTS." >&2
  exit 69
}

# run_to_the_end RANKS RECORD ARGUMENT...
# Returns once `fedbench run` is complete. Otherwise the job ends, to start again if that can help.
run_to_the_end() {
  # Slurm counts all restarts as one, and only the record's folder is sure to outlast a turn.
  local status=0 faults=0 faults_file=$2.faults-$job
  ((restarts == 0)) || [[ ! -s $faults_file ]] || read -r faults <"$faults_file"
  check_time_limit
  [[ -n $warned$ending ]] || choose_launcher "$1" || [[ -n $warned$ending ]] || exit 3
  [[ -z $warned$ending ]] || requeue "$faults"
  launch "$1" "$fedbench" run "${@:3}" --out="$2" >"$work/results" || status=$?
  cat "$work/results"
  [[ -z $lost && $status != 69 ]] || requeue_for_fault "$faults" "$faults_file"
  if ((status == 0)) && grep -q '^digest: ' "$work/results"; then
    rm -f -- "$faults_file"
    return
  fi
  # 138, or 10 from mpiexec.hydra, is death by the warning, before the program was ready for it.
  # MPICH's mpiexec.hydra ends with 0 once it has passed on a signal, whatever the ranks end with.
  [[ $status != 75 && ! $status$warned =~ ^(138|10|0)yes$ ]] || requeue "$faults"
  rm -f -- "$faults_file"
  ((status == 0)) || exit "$status"
  # srun can end with 0 although it could not start the tasks.
  echo "The launcher ended without running the program." >&2
  exit 3
}

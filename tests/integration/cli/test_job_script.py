"""What `slurm` prints and refuses. ../slurm submits its scripts."""

import os
import random
import re
import subprocess

import pytest

SLURM = ["slurm", "surveillance", "--preset=smoke"]
# It passes the script's trial, and then prints its folder and its arguments.
LAUNCHER = r"""[[ $* != *--dry-run ]] || exec echo Planned for 1 rank, Planned for 2 ranks
printf "%s\0" "$PWD" "$@"; printf "\ndigest: 0\n"
"""
PIECES = [*" '\"\\\n\r\t$`;&|*?~#!%{}é:-", "$(touch hit)", "%j", "\n#SBATCH --nodes=9\n", "\udcff"]


def directives(script):
    return [
        line.removeprefix("#SBATCH ") for line in script.split("\n") if line.startswith("#SBATCH")
    ]


def stand_ins(folder, **bodies):
    """Writes those programs, and returns a PATH that finds them."""
    for name, body in bodies.items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def turn(script, folder, programs, **variables):
    """One turn of the job, with stand-ins for Slurm and for those programs."""
    slurm = {"squeue": "echo RUNNING", "scontrol": 'echo "scontrol $*"', "srun": LAUNCHER}
    (folder / "job").write_bytes(os.fsencode(script))
    job = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "1", "SLURM_JOB_NUM_NODES": "1"}
    env = job | variables | {"PATH": stand_ins(folder, **slurm | programs)}
    done = subprocess.run(["bash", "job"], cwd=folder, env=env, capture_output=True, timeout=60)
    return done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr)


def launched(script, folder, programs=None, **variables):
    """The launcher's folder and its arguments."""
    code, out, errors = turn(script, folder, programs or {}, **variables)
    assert code == 0, errors
    return out.split("\0")[:-1]


def memory(script):
    (option,) = [line for line in directives(script) if line.startswith("--mem")]
    return int(option.removeprefix("--mem=").removesuffix("M"))


@pytest.mark.parametrize("seed", range(6))
def test_any_text_reaches_the_program_as_it_was_typed(fedbench, tmp_path, seed):
    chance = random.Random(seed)
    # Half of the seeds have no control character, which changes the kind of quotes.
    pieces = [piece for piece in PIECES if seed % 2 or not set(piece) & set("\n\r\t")]
    folder, out, config, scratch = ("".join(chance.sample(pieces, len(pieces))) for _ in range(4))
    (tmp_path / folder).mkdir()
    (tmp_path / folder / config).touch()
    typed = [f"--out={out}", f"--config={config}", f"--scratch={scratch}", "--set=clients=[2, 4]"]
    script = os.fsdecode(fedbench(*SLURM, *typed, cwd=tmp_path / folder, errors=None).stdout)
    assert directives(script) == directives(fedbench(*SLURM).stdout)
    words = launched(script, tmp_path)
    assert words[0] == str(tmp_path / folder)
    assert set(typed) <= set(words)
    assert not list(tmp_path.rglob("hit"))


def test_the_plan_goes_to_stderr_and_nothing_is_written(fedbench):
    result = fedbench(*SLURM, "--nodes", "3", "--ranks-per-node", "2")
    assert "6 ranks" in result.stderr
    assert result.stdout.startswith("#!/bin/bash\n")
    assert not list(fedbench.folder.iterdir())


def test_data_that_only_the_nodes_see_needs_no_dry_run(fedbench, tmp_path):
    script = fedbench(*SLURM, "--data", "absent.csv", "--no-dry-run").stdout
    assert "--data=absent.csv" in launched(script, tmp_path)


def test_only_the_first_start_replaces_a_record(fedbench, tmp_path):
    script = fedbench(*SLURM, "--out", "run.h5", "--force").stdout
    assert launched(script, tmp_path)[-2] == "--force"
    assert launched(script, tmp_path, SLURM_RESTART_COUNT="1")[-2] == "--resume"


def test_a_turn_that_ended_before_replacing_a_record_does_not_resume_it(fedbench, tmp_path):
    record = tmp_path / "old.h5"
    record.touch()
    script = fedbench(*SLURM, "--out", str(record), "--force").stdout
    unfinished = script[: script.rindex("rm -f")]
    launched(unfinished, tmp_path)
    assert launched(unfinished, tmp_path, SLURM_RESTART_COUNT="1")[-2] == "--force"
    os.utime(record, (0, record.stat().st_mtime + 5))
    assert launched(script, tmp_path, SLURM_RESTART_COUNT="2")[-2] == "--resume"
    assert list(tmp_path.glob("old.h5*")) == [record]


def test_weak_scaling_and_a_profile_reach_the_run(fedbench, tmp_path):
    script = fedbench(*SLURM, "--nodes", "2", "--weak", "--profile", "trace.json").stdout
    assert {"--set=scale.ranks=2", "--profile=trace.json"} <= set(launched(script, tmp_path))


def test_a_gpu_job_has_a_rank_for_each_gpu_and_insists_on_them(fedbench, tmp_path):
    script = fedbench(*SLURM, "--nodes", "2", "--gpus", "4").stdout
    assert {"--nodes=2", "--ntasks-per-node=4", "--gpus-per-node=4"} <= set(directives(script))
    words = launched(script, tmp_path, SLURM_NTASKS="8", SLURM_JOB_NUM_NODES="2")
    assert {"--ntasks=8", "--nodes=2", "--device=cuda", "--resume"} <= set(words)
    assert "--out=results/surveillance-smoke-7.h5" in words


def test_a_job_asks_for_the_memory_of_its_nodes_ranks(fedbench, tmp_path):
    def job(*options, sinfo="exit 1"):
        return fedbench(*options, env={"PATH": stand_ins(tmp_path, sinfo=sinfo)})

    large = ["slurm", "ensemble", "--preset=smoke", "--threads=2", "--set=models=vgg16"]
    large += ["--set=model.width=1", "--set=model.size=224", "--ranks-per-node=2", "--nodes=2"]
    done = job(*large)
    rank = float(re.search(r"Host memory of a rank\n.*?all +([\d.]+) GiB", done.stderr, re.S)[1])
    assert 2 * rank < memory(done.stdout) / 1024 < 2 * rank * 1.25 + 2

    assert memory(job(*SLURM, "--no-dry-run").stdout) == 0  # A whole node has all of its memory.
    unplanned = [*SLURM, "--no-dry-run", "--gpus=2"]
    assert memory(job(*unplanned).stdout) == 32 * 1024
    nodes = r"printf 'small* 1\nlarge 20000\nlarge 64000\n'"
    assert memory(job(*unplanned, "--partition=small,large", sinfo=nodes).stdout) == 32 * 1024
    done = job(*unplanned, sinfo=nodes)
    assert (memory(done.stdout), "Slurm counts at most 1," in done.stderr) == (0, True)


@pytest.fixture(scope="module")
def script(fedbench):
    return fedbench(*SLURM, "--no-dry-run").stdout


@pytest.mark.parametrize(
    ("fits", "expected"),
    [("--*", "--ntasks=2"), ("--mpi=pmi*", "--mpi=pmi2"), ("--mpi=pmix_v3", "--mpi=pmix_v3")],
)
def test_the_first_of_slurms_plugins_that_fits_is_taken(script, tmp_path, fits, expected):
    srun = f"""[[ $1 != --mpi=list ]] || exec printf 'srun: %s\\n' none pmix_v3 pmi2 >&2
        [[ $1 == {fits} ]] || exit 2
        {LAUNCHER}"""
    assert launched(script, tmp_path, {"srun": srun}, SLURM_NTASKS="2")[1] == expected


def test_a_named_plugin_is_taken_untried(script, tmp_path):
    srun = f"echo >>calls\n{LAUNCHER}".replace("calls", str(tmp_path / "calls"))
    assert launched(script, tmp_path, {"srun": srun}, FEDBENCH_SRUN_MPI="own")[1] == "--mpi=own"
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_launcher_that_hangs_is_passed_over(script, tmp_path):
    programs = {"srun": "[[ $1 == --mpi=list ]] || exec sleep 60", "mpirun": "exit 1"}
    variables = {"SLURM_NTASKS": "2", "FEDBENCH_LAUNCH_SECONDS": "1"}
    words = launched(script, tmp_path, programs | {"mpiexec.hydra": LAUNCHER}, **variables)
    assert words[1:3] == ["-n", "2"]


def test_one_rank_runs_where_no_launcher_does(fedbench, tmp_path):
    script = fedbench(*SLURM, "--no-dry-run", f"--out={tmp_path}/run.h5").stdout
    broken = dict.fromkeys(["srun", "mpirun", "mpiexec.hydra"], "echo broken; exit 1")
    code, _, errors = turn(script, tmp_path, broken, SLURM_NTASKS="2")
    assert (code, "srun:\n  broken\n" in errors) == (3, True)
    assert turn(script, tmp_path, broken)[0] == 0
    assert fedbench.shown(tmp_path / "run.h5")["status"] == "complete"


@pytest.mark.parametrize("status", [75, 0])
def test_a_warning_goes_around_intels_mpirun_to_the_program_behind_it(script, tmp_path, status):
    mpirun = '[[ $1 != --version ]] || exec echo "Intel(R) MPI Library"; mpiexec.hydra "$@"; exit'
    hydra = f"""[[ $* == *--dry-run ]] || {{
          trap 'exit {status}' USR1
          kill -USR1 "$(<{tmp_path}/shell)"
          for _ in {{1..100}}; do sleep 0.05; done
        }}
        {LAUNCHER}"""
    script = script.replace("\nset -e", f"\necho $$ >{tmp_path}/shell\nset -e", 1)
    programs = {"mpirun": mpirun, "mpiexec.hydra": hydra}
    code, out, errors = turn(script, tmp_path, programs, FEDBENCH_LAUNCHER="mpirun")
    assert (code, out) == (75, "scontrol requeue 7\n")
    assert "The launcher is mpiexec.hydra" in errors


@pytest.mark.parametrize(
    "ending",
    [
        "exit 69",
        "echo 'fedbench: no heartbeat from rank 1' >&2; exit 137",
        "echo ' 0: fedbench: no heartbeat from rank 1' >&2; exec sleep 100",
    ],
)
def test_faults_have_a_small_limit_apart_from_restarts(fedbench, tmp_path, ending):
    script = fedbench(*SLURM, "--no-dry-run", f"--out={tmp_path}/new/run.h5").stdout
    limits = {"FEDBENCH_SRUN_MPI": "pmix", "FEDBENCH_MOST_RESTARTS": "1"}
    outcomes = [
        turn(script, tmp_path, {"srun": srun}, SLURM_RESTART_COUNT=str(count), **limits)[:2]
        for count, srun in enumerate([ending, ending, "exit 75", ending, ending])
    ]
    assert outcomes == [(75, "scontrol requeue 7\n")] * 4 + [(69, "")]
    assert not list((tmp_path / "new").iterdir())


def test_a_name_is_not_taken_for_a_lost_rank(script, tmp_path):
    errors = "record: fedbench: no heartbeat from me.h5\nno newline"
    srun = f"printf '{errors}' >&2\n{LAUNCHER}"
    assert turn(script, tmp_path, {"srun": srun}, FEDBENCH_SRUN_MPI="pmix")[::2] == (0, errors)


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("2", 30),
        ("1:01", 30),
        ("4:00", 60),
        ("0:06:00", 90),
        ("0-0:3", 45),
        ("0-0:3:1", 60),
        ("2-0", 120),
    ],
)
def test_a_short_limit_gets_a_short_warning(fedbench, time, seconds):
    assert f"--signal=B:USR1@{seconds}" in directives(fedbench(*SLURM, "--time", time).stdout)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--set", "round=2"], 'did you mean "rounds"'),
        (["--set", "rounds=0"], "rounds = 0"),
        (["--set", "precision=bf16"], "bf16"),
        (["--data", "absent.csv"], "--no-dry-run"),
        (["--out", "."], "needs the name of a file"),
        (["--set", "round=2", "--no-dry-run"], 'did you mean "rounds"'),
        (["--nodes", "100000", "--gpus", "2"], "past the limit"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--device", "cuda"], "--gpus 0"),
        (["--nodes", "0"], "--nodes"),
        (["--launcher", "ssh"], "--launcher"),
        (["--account", "a\n#SBATCH --nodes=9"], "control character"),
        (["--time", "1"], "leaves none to work"),
        (["--time", "0"], "leaves none to work"),
        (["--time", "10", "--warning-seconds", "540"], "leaves none to work"),
        (["--time", "400-0"], "over a year"),
        *((["--time", time], "--time takes") for time in ["2h", "", "1:", "1:2:3:4", "9" * 30]),
    ],
)
def test_what_would_fail_in_the_queue_is_refused_now(fedbench, arguments, complaint):
    result = fedbench(*SLURM, *arguments, code=2)
    assert complaint in result.stderr
    assert not result.stdout

"""What `slurm` prints and refuses. ../slurm submits its scripts."""

import os
import random
import subprocess

import pytest

SLURM = ["slurm", "surveillance", "--preset=smoke"]
PIECES = [*" '\"\\\n\r\t$`;&|*?~#!%{}é:-", "$(touch hit)", "%j", "\n#SBATCH --nodes=9\n", "\udcff"]


def directives(script):
    return [
        line.removeprefix("#SBATCH ") for line in script.split("\n") if line.startswith("#SBATCH")
    ]


def launched(script, folder, **variables):
    """Runs the script with an srun that prints its folder and its arguments."""
    stubs = {"srun": 'printf "%s\\0" "$PWD" "$@"; printf "\\ndigest: 0"', "squeue": "echo 1:00:00"}
    for name, body in stubs.items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "job").write_bytes(os.fsencode(script))
    job = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "1", "SLURM_JOB_NUM_NODES": "1"}
    env = job | variables | {"PATH": f"{folder}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "job"], cwd=folder, env=env, capture_output=True, check=True)
    return os.fsdecode(done.stdout).split("\0")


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

"""Copies that a foreign launcher started. ../slurm has the same under a real srun."""

import pytest
from program import mpirun

RUN = ["run", "ensemble", "--device", "cpu", "--out", "run.h5"]
JOB = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
HYDRA = {"MPI_LOCALNRANKS": "2", "PMI_SIZE": "2"}


def test_one_copy_gives_the_cure_and_none_touches_the_record(scripted):
    errors = [scripted(*RUN, env=HYDRA | {"PMI_RANK": rank}, code=2).stderr for rank in "01"]
    assert "mpiexec started 2 separate copies" in errors[0]
    assert "own mpirun" in errors[0]
    assert not errors[1]
    assert not list(scripted.folder.iterdir())


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"])
def test_default_threads_obey_a_limit_that_the_option_overrides(scripted, variable):
    assert "of 1 thread," in scripted(*RUN, "--dry-run", env={variable: "1"}).stdout
    assert "of 3 threads" in scripted(*RUN, "--dry-run", "--threads=3", env={variable: "1"}).stdout


@pytest.mark.parametrize(
    ("env", "under"),
    [
        (JOB, []),
        (JOB | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}, []),
        ({"SLURM_STEP_NUM_TASKS": "4"}, mpirun(1)),
        (HYDRA | {"PMI_SIZE": "1", "PMI_RANK": "0"}, []),
    ],
    ids=["job script", "interactive shell", "own mpirun in a step", "one copy"],
)
def test_one_rank_that_was_meant_to_be_alone_runs(scripted, env, under):
    assert "1 rank" in scripted(*RUN, env=env, under=under).stdout

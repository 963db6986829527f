"""The program that ./build makes, under MPICH's launcher, against the one built with Open MPI."""

import os
import signal
import time
from pathlib import Path

import pytest
from program import Program, mpirun
from ranks import rank_process

MPICH = Path(os.environ["MPICH_BUILD"])
LIBRARIES = {"LD_LIBRARY_PATH": str(MPICH / "lib")}
RUN = ["--preset=smoke", "--device=cpu", "--threads=1", "--out=run.h5", "--resume"]
SETTINGS = ["rounds=30", "simulations=IV", "noise=0.5", "epsilons=[]"]
STUDY = ["run", "symptoms", *RUN, *(f"--set={setting}" for setting in SETTINGS)]

pytestmark = pytest.mark.skipif(not (MPICH / "fedbench").exists(), reason="apt has no MPICH")


class WithMpich(Program):
    path = MPICH / "fedbench"


def hydra(ranks):
    return {"under": [MPICH / "packages/usr/bin/mpiexec.hydra", "-n", ranks], "env": LIBRARIES}


def digest_of(done):
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("digest: ")]
    return line


def wait_for_record(process, folder):
    while not (folder / "run.h5").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.fixture
def mpich(tmp_path):
    return WithMpich(folder=tmp_path)


@pytest.fixture(scope="module")
def digest(tmp_path_factory):
    return digest_of(Program(folder=tmp_path_factory.mktemp("open-mpi"))(*STUDY))


def test_models_that_move_between_ranks_give_open_mpis_digest(mpich, tmp_path_factory):
    study = ["run", "strategies", *RUN, "--set=rounds=2", "--set=methods=fedavg,scaffold"]
    digest = digest_of(Program(folder=tmp_path_factory.mktemp("open-mpi"))(*study, ranks=2))
    assert digest_of(mpich(*study, **hydra(3))) == digest
    record = mpich.shown()
    facts = {row["key"]: row["value"] for row in record["tables"]["provenance"]}
    assert (record["ranks"], facts["launcher"], facts["library.MPI"][:5]) == (3, "mpiexec", "MPICH")


def test_a_warning_saves_and_one_rank_resumes(mpich, digest):
    with mpich.start(*STUDY, **hydra(2)) as launcher:
        wait_for_record(launcher, mpich.folder)
        launcher.send_signal(signal.SIGUSR1)
        _, errors = launcher.communicate(timeout=60)
    assert mpich.shown()["status"] == "interrupted", errors
    assert launcher.returncode in (0, 75)  # MPICH 4.0 drops the ranks' code after a signal.
    assert digest_of(mpich(*STUDY)) == digest


def test_a_frozen_rank_is_named_and_the_run_resumes(mpich, digest):
    with mpich.start(*STUDY, "--set=run.heartbeat_seconds=2", **hydra(3)) as launcher:
        wait_for_record(launcher, mpich.folder)
        os.kill(rank_process(mpich.folder, 2), signal.SIGSTOP)
        _, errors = launcher.communicate(timeout=60)
    assert "fedbench: no heartbeat from rank 2 on " in errors
    assert launcher.returncode == 69
    assert digest_of(mpich(*STUDY, **hydra(2))) == digest


def test_bad_input_is_reported_once(mpich):
    assert mpich(*STUDY, "--data=absent", code=2, **hydra(2)).stderr.count("fedbench: ") == 1


def test_each_library_refuses_the_others_launcher(mpich):
    assert "mpirun started 2 separate copies" in mpich(*STUDY, under=mpirun(2), code=2).stderr
    errors = Program(folder=mpich.folder)(*STUDY, code=2, **hydra(2)).stderr
    assert "mpiexec started 2 separate copies" in errors

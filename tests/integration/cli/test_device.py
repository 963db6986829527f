"""`--device auto` beside a driver that is too old for any build."""

import os

import pytest

RUN = ["run", "symptoms", "--set", "rounds=1", "--force", "--out", "run.h5"]


def old_driver(status):
    folders = [os.environ["OLD_DRIVER_FOLDER"], os.environ.get("LD_LIBRARY_PATH", "")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders)), "CU_INIT_STATUS": str(status)}


@pytest.mark.parametrize("status", [0, 803])
def test_a_gpu_that_cannot_be_used_stops_the_run_with_the_cure(fedbench, status):
    errors = fedbench(*RUN, env=old_driver(status), ranks=2, code=2).stderr
    assert errors.count("this machine has a GPU") == 1
    assert "--device cpu" in errors
    built = fedbench.path.with_name("libfedbench_cuda.so").exists()
    assert ("the driver is for CUDA 11.4" if built else "no CUDA module") in errors


def test_the_cpu_and_the_descriptions_still_work_beside_it(fedbench):
    assert "device: cpu" in fedbench(*RUN, "--device", "cpu", env=old_driver(0)).stderr
    for command in ("list", "--version"):
        assert "this machine has a GPU" in fedbench(command, env=old_driver(0)).stdout


@pytest.mark.parametrize("status", [100, 34])
def test_a_driver_with_no_gpu_takes_the_cpu(fedbench, status):
    assert "device: cpu" in fedbench(*RUN, env=old_driver(status)).stderr

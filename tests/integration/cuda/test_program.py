"""The whole program on the stand-in."""

import json
import shutil

import h5py
import numpy as np
import pytest
from program import fedbench, set_options

# SGD, because Adam turns the rounding in a gradient near zero into a whole step.
SETTINGS = {
    "models": '["vgg16", "xception"]',
    "clients": 2,
    "baselines": "false",
    "max_rounds": 2,
    "model.size": 32,
    "model.width": 0.01,
    "data.synthetic_train": 28,
    "data.synthetic_test": 8,
    "train.optimiser": "sgd",
    "train.learning_rate": 1e-4,
    "train.epochs": 1,
    "train.batch": 4,
    "train.augment": "affine,jitter,pad_crop,flip",
    "train.class_weights": "balanced",
    "train.precise_bn": 1,
    "precision": "fp32",
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    def run(device, ranks, gpus, fault="", code=0, **settings):
        file = tmp_path_factory.mktemp("run") / "record.h5"
        words = ["run", "ensemble", "--device", device, "--out", file]
        env = {"CUDA_HOST_GPUS": str(gpus), "CUDA_HOST_FAULT": fault}
        done = fedbench(*words, *set_options(SETTINGS | settings), ranks=ranks, code=code, env=env)
        if code != 0:
            return done.stderr
        with h5py.File(file) as record:
            rounds = record["rounds"]
            # These rows come before any model is selected.
            local = (rounds["method"].asstr()[:] == "local") & (rounds["round"][:] == 1)
            return record.attrs["digest"], rounds["loss"][:][local], done.stdout + done.stderr

    return run


@pytest.mark.parametrize("merge", ["vote", "average"])
def test_two_gpus_and_one_shared_gpu_agree_with_the_cpu(study, merge):
    _, cpu_losses, _ = study("cpu", ranks=1, gpus=0, merge=merge)
    nccl_digest, losses, nccl_output = study("cuda", ranks=2, gpus=2, merge=merge)
    shared_digest, _, shared_output = study("cuda", ranks=2, gpus=1, merge=merge)
    assert len(losses) == 8
    np.testing.assert_allclose(losses, cpu_losses, rtol=1e-3)
    assert nccl_digest == shared_digest
    assert "NCCL" in nccl_output
    assert "ranks share a GPU" in shared_output


TINY = {"models": "vgg16", "max_rounds": 1, "merge": "average", "run.deadline_seconds": 6}


@pytest.fixture(scope="module")
def healthy(study):
    digest, _, output = study("auto", ranks=2, gpus=2, precision="auto", **TINY)
    assert "Collectives: NCCL" in output
    assert "2 ranks, tf32" in output
    return digest


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("mig", "MIG slices of one card"),
        ("nccl_has_no_id", "no socket interface found"),
        ("nccl_fails_on_rank_1", "ncclCommInitRankConfig"),
        ("nccl_connection_hangs", "first connection did not end within its deadline"),
    ],
)
def test_mpi_takes_over_where_nccl_cannot_start(study, healthy, fault, cause):
    digest, _, output = study("auto", ranks=2, gpus=2, fault=fault, precision="auto", **TINY)
    assert digest == healthy
    assert "Collectives: MPI" in output and cause in output


def test_nccl_that_was_asked_for_has_no_fallback(study):
    insist = TINY | {"run.collectives": "nccl"}
    errors = study("auto", ranks=2, gpus=2, fault="nccl_has_no_id", code=2, **insist)
    assert "NCCL's last error: no socket interface found" in errors


def test_a_missing_nccl_does_not_cost_the_gpu(study, healthy, tmp_path, monkeypatch):
    for name in ("fedbench", "libfedbench_cuda.so"):
        shutil.copy(fedbench.path.with_name(name), tmp_path)
    monkeypatch.setenv("FEDBENCH", str(tmp_path / "fedbench"))
    digest, _, output = study("auto", ranks=2, gpus=2, precision="auto", **TINY)
    assert digest == healthy
    assert "Collectives: MPI" in output and "no NCCL module" in output


def test_a_gpu_that_is_too_old_stops_the_run(study):
    errors = study("auto", ranks=1, gpus=1, fault="volta", code=2)
    assert "compute capability 7.0" in errors and "--device cpu" in errors
    assert "device: cpu" in study("cpu", ranks=1, gpus=1, fault="volta", **TINY)[2]


def verify(*options, gpus=1, code=0):
    env = {"CUDA_HOST_GPUS": str(gpus)}
    return fedbench("verify", "--device", "cuda", *options, code=code, env=env)


def test_verify_names_the_stand_in_and_passes():
    done = verify("--precision", "bf16", "--json")
    shown = json.loads(done.stdout)
    assert (shown["model"], shown["failed"]) == ("host stand-in", 0)
    assert shown["cases"] == sum(op["cases"] for op in shown["ops"])
    assert len(shown["ops"]) > 20
    assert all(op["worst_error"] <= op["tolerance"] and not op["failures"] for op in shown["ops"])


def test_a_driver_without_a_gpu_is_bad_input():
    assert "needs a GPU" in verify(gpus=0, code=2).stderr

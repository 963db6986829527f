"""GPUs in `verify` and `bench` on several ranks, with the CUDA stand-in and a mock NVML."""

import json
import socket
from ctypes.util import find_library

import pytest
from bench_programs import BRIEF
from program import fedbench, mpirun
from provenance import mock_nvml

VERIFY = ("verify", "--op", "sgd", "--precision", "fp32")
TWO_GPUS = {"CUDA_HOST_GPUS": "2"}
READINGS = ["joules", "power_limit_watts", "max_sm_clock_mhz", "least_sm_clock_mhz"]
READINGS += ["mean_sm_clock_mhz", "mean_memory_clock_mhz", "throttling"]


def gpu(env):
    (only,) = json.loads(fedbench(*VERIFY, "--json", env=env).stdout)["provenance"]["gpus"]
    return only


@pytest.mark.parametrize(
    "command", [(*VERIFY, "--json"), ("bench", *BRIEF, "--benchmark_filter=broadcast/1KiB/nccl")]
)
def test_each_rank_reads_its_own_gpu_and_leaves_out_idle_samples(command):
    done = fedbench(*command, "--device", "cuda", ranks=2, env=TWO_GPUS | mock_nvml())
    provenance = json.loads(done.stdout)["provenance"]
    capped, hot = provenance["gpus"]
    assert [capped[key] for key in READINGS] == [
        1.5,
        700,
        1980,
        1755,
        1755,
        2619,
        {"sw_power_cap": 1},
    ]
    assert (hot["rank"], hot["least_sm_clock_mhz"], hot["driver"]) == (1, 990, "580.mock")
    assert hot["throttling"] == {"hw_slowdown": 1, "hw_thermal_slowdown": 1}
    assert (hot["model"], hot["uuid"][:2]) == ("host stand-in", "02")
    assert provenance["libraries"]["NCCL"] == "2.28.9"
    assert {"CUDA driver", "cuDNN", "cuBLAS"} < set(provenance["libraries"])


def test_an_old_driver_gives_its_throttling_under_the_old_name():
    assert gpu(mock_nvml("old_driver"))["throttling"] == {"sw_power_cap": 1}


def test_what_a_gpu_does_not_report_is_null():
    readings = gpu(mock_nvml("unsupported"))
    assert {readings[key] for key in READINGS} == {None}


@pytest.mark.parametrize(
    ("fault", "reason"), [("no_driver", "its error 9"), ("no_such_gpu", "no GPU at 0000:00:00.0")]
)
def test_an_nvml_that_fails_is_no_error(fault, reason):
    assert reason in gpu(mock_nvml(fault))["no_readings"]


@pytest.mark.skipif(find_library("nvidia-ml") is not None, reason="this machine has NVML")
def test_no_nvml_is_no_error():
    assert "libnvidia-ml.so.1" in gpu({})["no_readings"]


def test_the_verdict_counts_the_gpus_that_it_covers():
    assert "passed (ranks 3, hosts 1, GPUs 2)." in fedbench(*VERIFY, ranks=3, env=TWO_GPUS).stdout


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_rank_that_has_lost_its_gpu_is_named(device):
    words = (*VERIFY, "--device", device)
    second = (":", "-n", 1, "env", "CUDA_HOST_GPUS=0", fedbench.path, *words)
    done = fedbench(*words, *second, under=mpirun(1), code=2)
    assert done.stderr.count(f"rank 1 on {socket.gethostname()}") == 1
    assert done.stdout == ""

"""`score` on the CUDA stand-in, on a small workload."""

from provenance import mock_nvml
from scoring import PARTS, report, score

TWO_GPUS = {"device": "cuda", "ranks": 2, "env": {"CUDA_HOST_GPUS": "2"} | mock_nvml()}


def test_two_gpus_are_valid_over_nccl():
    result = report(**TWO_GPUS)
    assert result["valid"] is True
    assert (result["device"], result["collectives"], result["copies"]) == ("cuda", "NCCL", 2)
    assert list(result["parts"]) == PARTS
    assert result["links"]["within_host"]["count"] == 1
    assert [gpu["mean_sm_clock_mhz"] for gpu in result["provenance"]["gpus"]] == [1755, 990]


def test_a_hot_gpu_is_named_and_one_at_its_power_cap_is_not():
    named = [line for line in score(**TWO_GPUS).stdout.splitlines() if "Throttled" in line]
    assert [line.split(": ")[-1].split()[0] for line in named] == [
        "hw_slowdown",
        "hw_thermal_slowdown",
    ]
    assert all(line.startswith("Throttled: rank 1 on ") for line in named)

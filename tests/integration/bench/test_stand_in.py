"""The CUDA path of `bench`, on the host stand-in. Its times mean nothing."""

import pytest
from bench_programs import report
from program import fedbench

ADAM = ("--device", "cuda", "--op", "adam")
GRID_STRIDE = ("--set", "kernel.adam=grid_stride")


def test_the_variant_passes_in_each_precision_and_past_the_end_of_its_grid():
    assert fedbench("verify", *ADAM, *GRID_STRIDE).stdout.count(" ok\n") == 3
    longer = ("--precision", "fp32", "--shape", 1056 * 256 * 4 + 8)
    assert "All 1 cases" in fedbench("verify", *ADAM, *GRID_STRIDE, *longer).stdout


def test_against_finds_the_device_that_has_the_variant():
    options = ("--op", "adam", "--shape", 2048, "--precision", "bf16", "--turns", 3)
    options += ("--benchmark_min_time=0.01",)
    done = fedbench("bench", *options, "--against", "grid_stride")
    assert done.stdout.endswith(" op/adam/2048/cuda/bf16\n")


def test_once_profiles_one_launch_and_nothing_else(tmp_path):
    log = tmp_path / "log"
    options = ("--shape", 2048, "--precision", "fp32", "--once")
    fedbench("bench", *ADAM, *options, env={"CUDA_HOST_PROFILE": str(log)})
    assert log.read_text().splitlines() == [
        "start",
        "push op/adam/2048/cuda",
        "work",
        "pop",
        "stop",
    ]


def test_two_gpus_time_ops_with_events_and_collectives_over_both_transports():
    wanted = "--benchmark_filter=^(collective/.*/4KiB/.*|layer/.*/loss/.*_train)/cuda/real"
    place = {"ranks": 2, "env": {"CUDA_HOST_GPUS": "2"}}
    context, (loss, *collectives) = report("--device", "cuda", wanted, **place)
    assert context["cuda"] == "host stand-in" and float(context["cuda/peak_bytes_per_second"]) > 0
    assert loss["real_time"] > 0
    assert loss["working_set_bytes"] == pytest.approx(2 * float(context["cuda/cache_bytes"]))
    assert [row["name"].split("/")[3] for row in collectives] == 5 * ["mpi"] + 5 * ["nccl"]
    assert all(row["busbw"] > 0 for row in collectives)

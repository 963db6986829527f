"""The reported numbers follow from their definitions in docs/bench.md."""

import csv
import json
import re

import pytest
from bench_programs import BRIEF, report, seconds
from program import ROOT, fedbench, mpirun
from provenance import assert_describes_this_machine

MANUAL = (ROOT / "docs/bench.md").read_text()


def undefined(row):
    """Google Benchmark writes our counters after its own fields."""
    keys = list(row)
    return [key for key in keys[keys.index("time_unit") + 1 :] if f"`{key}`" not in MANUAL]


def test_an_ops_rates_and_share_follow_from_its_shape_and_the_ceilings(tmp_path):
    file = tmp_path / "out.json"
    shape = ("--op", "convolution", "--shape", "8x32x32x64_to_16_1x1")
    context, (row,) = report("--device", "cpu", *shape, f"--benchmark_out={file}")
    flops, moved = 2 * 8 * 32 * 32 * 64 * 16, 4 * (8 * 32 * 32 * (64 + 16) + 64 * 16)
    assert row["name"].endswith("/cpu/real_time")
    assert row["flops_per_second"] * seconds(row) == pytest.approx(flops)
    assert row["bytes_per_second"] * seconds(row) == pytest.approx(moved)
    least = max(
        flops / float(context["cpu/fp32/peak_flops_per_second"]),
        moved / float(context["cpu/peak_bytes_per_second"]),
    )
    assert row["roofline_percent"] == pytest.approx(100 * least / seconds(row), rel=1e-3)
    assert row["working_set_bytes"] >= 2 * max(cache["size"] for cache in context["caches"])
    assert json.loads(file.read_text())["benchmarks"] == [row]
    assert undefined(row) == []


def test_inference_is_a_third_of_training(tmp_path):
    small = ("--device", "cpu", "--model", "mobilenetv2", "--batch", 2)
    file = tmp_path / "out.csv"
    as_csv = (f"--benchmark_out={file}", "--benchmark_out_format=csv")
    _, (train, infer, _) = report(*small, *as_csv, "--benchmark_filter=_step/|/global_pool/")
    # Sandler et al. count 300 million multiply-adds an image.
    assert infer["flops_per_second"] * seconds(infer) == pytest.approx(2 * 2 * 300e6, rel=0.1)
    assert train["flops_per_second"] * seconds(train) == pytest.approx(6 * 2 * 300e6, rel=0.15)
    # The last row has a counter that the first lacks.
    step, _, op = csv.DictReader(file.read_text().splitlines()[-4:])
    assert step["working_set_bytes"] == "nan" and float(op["working_set_bytes"]) > 0


def test_three_ranks_give_one_report_with_nccl_tests_bandwidths():
    limited = [*mpirun(3), "prlimit", f"--as={6 << 30}"]
    wanted = "--benchmark_filter=^collective/.*/(64KiB|1GiB)/"
    done = fedbench("bench", "--device", "cpu", *BRIEF, wanted, under=limited)
    rows = json.loads(done.stdout)["benchmarks"]
    factors = {"all_reduce_exact": 4 / 3, "all_reduce_float": 4 / 3, "broadcast": 1}
    factors |= {"all_gather": 2 / 3, "send_receive": 1}
    assert [row["name"].split("/")[1] for row in rows] == list(factors)
    for row, factor in zip(rows, factors.values(), strict=True):
        assert row["algbw"] == pytest.approx(65536 / 1e9 / seconds(row), rel=1e-4)
        assert row["busbw"] == pytest.approx(factor * row["algbw"])
        assert undefined(row) == []
    assert len(re.findall(r"skipped .*1GiB.* and 4 more: it may need 4096 MiB", done.stderr)) == 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_aggregation_counts_each_model_once_and_the_servers_state_twice(ranks):
    wanted = "--benchmark_filter=^aggregate/.*/8x250000/"
    _, rows = report("--device", "cpu", wanted, ranks=ranks)
    spans = {"fedavg": 8 // ranks + 2, "fedyogi": 8 // ranks + 6}
    names = [row["name"].split("/")[1:3] for row in rows]
    assert names == [[rule, way] for rule in spans for way in ("held", "streamed")]
    for row, (rule, _) in zip(rows, names, strict=True):
        assert row["bytes_per_second"] * seconds(row) == pytest.approx(spans[rule] * 4 * 250_000)


def test_a_console_gets_nccl_tests_tables_of_the_times_in_the_json(tmp_path):
    file = tmp_path / "out.json"
    flags = ("--benchmark_filter=^collective/.*/[14]KiB/", f"--benchmark_out={file}", BRIEF[0])
    done = fedbench("bench", "--device", "cpu", *flags, ranks=3)
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [" ".join(line) for line in lines[1:4]] == [
        "# all_reduce_exact on 3 ranks, over mpi/cpu",
        "# size count type redop root time algbw busbw",
        "# (B) (elements) (us) (GB/s) (GB/s)",
    ]
    assert lines.count(lines[2]) == 5
    printed = [line for line in lines if line[0] != "#"]
    assert [" ".join(line[:5]) for line in printed[::2]] == [
        "1024 128 int64 sum -1",
        "1024 256 float sum -1",
        "1024 1024 uint8 none 0",
        "1026 342 uint8 none -1",
        "1024 1024 uint8 none -1",
    ]
    whole = json.loads(file.read_text())
    for line, row in zip(printed, whole["benchmarks"], strict=True):
        assert line[5:] == [f"{row['real_time']:.2f}", f"{row['algbw']:.4f}", f"{row['busbw']:.4f}"]
    assert_describes_this_machine(whole["provenance"], ranks=3)
    if whole["provenance"]["build_type"] != "Debug":
        assert "DEBUG" not in done.stderr
        assert whole["context"]["library_build_type"] == "release"

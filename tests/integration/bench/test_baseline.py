"""`bench --baseline`, against times that no machine meets or that any does."""

import json

import pytest
from bench_programs import BRIEF, seconds
from program import fedbench

SUM = "collective/all_reduce_exact/{}KiB/mpi/cpu/real_time"
TWO_SUMS = ("bench", "--device", "cpu", "--benchmark_filter=exact/[14]KiB", *BRIEF)
ADAM = ("bench", "--device", "cpu", "--op", "adam", "--shape", 8)
ROW = {"run_name": "op/adam/8/cpu/real_time", "real_time": 1, "time_unit": "s"}


def baseline(folder, content):
    file = folder / "baseline.json"
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return f"--baseline={file}"


def test_its_own_json_is_a_baseline_and_the_medians_are_compared(tmp_path):
    repeated = (*TWO_SUMS, "--benchmark_repetitions=3")
    earlier = json.loads(fedbench(*repeated, ranks=2).stdout)
    for row in earlier["benchmarks"]:
        row["real_time"] = 1e-6 if row["name"] == SUM.format(4) + "_median" else 1e9
    done = fedbench(*repeated, baseline(tmp_path, earlier), ranks=2, code=1)
    result = json.loads(done.stdout)
    (median,) = (row for row in result["benchmarks"] if row["name"] == SUM.format(4) + "_median")
    (slower,) = result["baseline"]["regressions"]
    wanted = {"name": SUM.format(4), "seconds": seconds(median), "baseline_seconds": 1e-12}
    assert slower == pytest.approx(wanted, rel=1e-9, abs=0)
    assert result["baseline"]["met"] is False
    assert done.stderr.count(f"Slower: {SUM.format(4)} ") == 1
    assert "FALLS SHORT: 1 of 2 benchmarks" in done.stderr


def test_the_tolerance_lowers_what_is_needed_and_the_unmatched_are_counted(tmp_path):
    rows = [
        {"run_name": SUM.format(size), "real_time": 1e-3, "time_unit": "ns"} for size in (1, 16)
    ]
    option = baseline(tmp_path, {"benchmarks": rows})
    done = fedbench(*TWO_SUMS, option, "--tolerance=0.99999999999999", ranks=2)
    assert "Meets the baseline: 0 of 1 benchmarks" in done.stderr
    assert "1 timed only here, and 1 only in the baseline" in done.stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("{", "not a JSON object"),
        ({"score": 7}, 'no "benchmarks"'),
        ('{"benchmarks": ' + "[" * 500_000 + "]" * 500_000 + "}", 'lacks "run_name"'),
        ({"benchmarks": [ROW | {"real_time": 0}]}, '"real_time" above 0'),
        ({"benchmarks": [ROW | {"time_unit": "days"}]}, '"time_unit"'),
        ({"benchmarks": [ROW | {"error_message": "wrong"}]}, "none of the selected"),
        ({"benchmarks": [ROW], "context": {"ranks": "4"}}, "ranks: 4, and this run has 1"),
        ({"benchmarks": [ROW], "context": {"images": "2 of 64 px"}}, "has 16 of 224 px"),
    ],
    ids=range(8),
)
def test_a_bad_baseline_is_refused_before_the_work(tmp_path, content, complaint):
    done = fedbench(*ADAM, baseline(tmp_path, content), code=2)
    assert complaint in done.stderr
    assert done.stdout == ""


def test_a_mode_that_reports_no_time_takes_no_baseline():
    assert "excludes" in fedbench(*ADAM, "--once", "--baseline=b.json", code=2).stderr


def test_the_output_does_not_replace_the_baseline(tmp_path):
    file = tmp_path / "base.json"
    fedbench(*ADAM, f"--benchmark_out={file}")
    before = file.read_text()
    done = fedbench(*ADAM, f"--baseline={file}", f"--benchmark_out={file}", code=2)
    assert "would replace the baseline" in done.stderr and file.read_text() == before

import json

import pytest
from fedbench_report import InputError
from fedbench_report.benchmarks import Benchmarks
from fedbench_report.compose import compose
from fedbench_report.style import drawing
from program import fedbench
from reports import lines, report


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    file = tmp_path_factory.mktemp("bench") / "bench.json"
    timing = ["--benchmark_min_time=0.001", "--benchmark_repetitions=3", f"--benchmark_out={file}"]
    fedbench("bench", "--device=cpu", "--op=matrix_product", "--shape=256x128x64", *timing)
    return file


def test_a_product_stands_at_its_intensity_under_the_measured_ceilings(measured):
    whole = json.loads(measured.read_text())
    (median,) = (row for row in whole["benchmarks"] if row.get("aggregate_name") == "median")
    with drawing():
        (section,) = compose([Benchmarks(measured)])
    drawn = lines(section.charts[0].axes[0])
    intensity = 2 * 256 * 128 * 64 / (4 * (256 * 128 + 256 * 64 + 128 * 64))
    (point,) = drawn["convolution or product"]
    assert point == pytest.approx([intensity, median["flops_per_second"] / 1e9])
    flops = float(whole["context"]["cpu/fp32/peak_flops_per_second"])
    bandwidth = float(whole["context"]["cpu/peak_bytes_per_second"])
    left, ridge, right = drawn["ceiling"]
    assert left[1] == pytest.approx(left[0] * bandwidth / 1e9)
    assert ridge == pytest.approx([flops / bandwidth, right[1]]) and right[1] == flops / 1e9


def test_two_files_give_speed_ups_and_a_failure_is_named(measured, tmp_path):
    whole = json.loads(measured.read_text())
    for row in whole["benchmarks"]:
        row["real_time"] /= 4
    whole["benchmarks"].append({"name": "op/vote/cpu/real_time", "error_message": "a <wrong> sum"})
    (tmp_path / "faster.json").write_text(json.dumps(whole))
    page = report(tmp_path / "a.html", measured, tmp_path / "faster.json")
    assert page.rows[2][0].startswith("op/matrix_product/") and page.rows[2][-1] == "4.00"
    assert ["op/vote/cpu", "a <wrong> sum"] in page.rows
    assert ["commit", whole["provenance"]["commit"]] in page.rows
    assert page.values("figure", "id") == ["1-bench-roofline", "2-bench-roofline"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"context": {}}', '{"context": {}, "benchmarks": []}', '{"benchmarks": [{']
)
def test_other_json_is_named(text, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match="other.json"):
        Benchmarks(tmp_path / "other.json")

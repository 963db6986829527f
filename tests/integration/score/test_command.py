"""`score` on a small workload."""

import json
import socket

import numpy as np
import pytest
from provenance import assert_describes_this_machine
from scoring import PARTS, report, score, score_on_two_ranks

ONE = "--threads=1"


@pytest.fixture(scope="module")
def two_ranks():
    return report("--threads=2", ranks=2)


def baseline(folder, content):
    file = folder / "baseline.json"
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return f"--baseline={file}"


def test_the_figures_follow_from_the_times(two_ranks):
    assert (two_ranks["valid"], two_ranks["ranks"], two_ranks["copies"]) == (True, 2, 2)
    assert list(two_ranks["parts"]) == PARTS
    works = [part["work"] for part in two_ranks["parts"].values()]
    assert works == [
        2 * 2 * 8,
        2 * 2 * 8 * 20_000,
        2 * 8 * 20_000,
        2 * 32 * 2 * 2,
        2 * 2 * 2 * 96**3,
    ]

    def assert_describes(figure, name, values):
        median = np.median(values)
        wanted = [median, values.min(), values.max(), np.ptp(values) / median]
        assert [figure[key] for key in (name, "least", "most", "spread")] == pytest.approx(wanted)

    round_seconds = 0
    for part, in_a_round in zip(
        two_ranks["parts"].values(), [128, 1e10, 2**28, 3e7, 0], strict=True
    ):
        assert np.shape(part["seconds"]) == (2, 5)
        rates = part["work"] / np.max(part["seconds"], axis=0)
        assert_describes(part, "rate", rates)
        round_seconds += in_a_round / rates
    assert_describes(two_ranks, "score", 2 * 3600 / round_seconds)


def test_the_json_says_when_where_and_with_what(two_ranks):
    provenance = two_ranks["provenance"]
    assert_describes_this_machine(provenance, ranks=2)
    assert (provenance["commit"], provenance["gpus"]) == (two_ranks["commit"], [])


def easy(result, **rates):
    """A baseline that any machine meets, but for the parts in `rates`."""
    parts = {name: {"rate": rates.get(name, 1e-9)} for name in result["parts"]}
    return result | {"score": 1e-9, "parts": parts}


def test_one_part_that_falls_short_fails_though_the_score_is_met(two_ranks, tmp_path):
    option = baseline(tmp_path, easy(two_ranks, collective=1e18))
    result = report(ONE, option, ranks=2, code=1)
    held = result["baseline"]["parts"]
    assert result["baseline"]["met"] is False
    assert [name for name in PARTS if not held[name]["met"]] == ["collective"]
    assert held["collective"]["share"] == pytest.approx(
        result["parts"]["collective"]["most"] / 1e18, rel=1e-6, abs=0
    )


def test_a_baseline_of_the_version_before_holds_the_parts_that_it_has(two_ranks, tmp_path):
    earlier = easy(two_ranks, cnn=1e18) | {"version": "earlier test"}
    del earlier["parts"]["tensor"]
    lines = score(ONE, baseline(tmp_path, earlier), code=1).stdout.splitlines()
    assert "FALLS SHORT of the baseline in: cnn." in lines
    assert "  tensor is not compared: the baseline lacks it." in lines


def test_a_machine_that_meets_its_baseline(two_ranks, tmp_path):
    text = score(ONE, baseline(tmp_path, easy(two_ranks, collective=1e18))).stdout
    assert "collective is not compared: the baseline had other ranks" in text
    lines = text.splitlines()
    assert [line.split()[0] for line in lines if line.endswith("%")] == [*PARTS, "score"]
    assert "VALID" in lines
    assert "Meets the baseline" in text
    assert "another layout: device cpu, ranks 2, copies on each 2" in text


def test_a_machine_that_falls_short_exits_1(tmp_path):
    text = score(ONE, baseline(tmp_path, {"score": 1e15}), ranks=2, code=1).stdout
    assert text.count("FALLS SHORT") == 1
    assert "90% is needed" in text


def test_the_tolerance_lowers_what_is_needed(tmp_path):
    result = report(ONE, baseline(tmp_path, {"score": 1e9}), "--tolerance=0.999999999999")
    assert result["score"] < 0.9e9
    assert result["baseline"] == {"score": 1e9, "tolerance": 0.999999999999, "met": True}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "not a JSON object"),
        ("[1]", "not a JSON object"),
        ('{"score": NaN}', "not a JSON object"),
        ('{"score": 1e999}', "not a JSON object"),
        ('{"score": ' + "[" * 500_000 + "]" * 500_000 + "}", 'no "score"'),
        ({"valid": True}, 'no "score"'),
        ({"score": "7"}, 'no "score"'),
        ({"score": 0}, 'no "score"'),
        ({"score": 7, "valid": False}, "not of a VALID run"),
        ({"score": 7, "valid": True, "version": "1"}, "another workload than version test"),
        ({"score": 7, "ranks": 0}, '"ranks" that is not'),
        ({"score": 7, "parts": [1]}, '"parts" that is not'),
        ({"score": 7, "parts": {"cnn": 3}}, 'part "cnn" with no "rate"'),
    ],
    ids=range(13),
)
def test_a_bad_baseline_is_refused_before_the_work(tmp_path, content, complaint):
    done = score(baseline(tmp_path, content), code=2)
    assert complaint in done.stderr
    assert "warming up" not in done.stderr


@pytest.mark.parametrize(
    ("options", "ranks", "complaint"),
    [
        (["--baseline=missing.json"], 2, "missing.json cannot be read"),
        (["--baseline=."], 1, ". cannot be read"),
        (["--baseline=/dev/zero"], 1, "too large"),
        (["--baseline=b.json", "--tolerance=10"], 2, "below 1"),
        (["--tolerance=0.2"], 1, "requires --baseline"),
        (["--set=rounds=1"], 1, "takes only kernel.OP=NAME"),
        (["--set=kernel.adam=absent"], 1, "absent"),
    ],
)
def test_all_ranks_refuse_with_one_message(options, ranks, complaint):
    done = score(*options, ranks=ranks, code=2)
    assert done.stderr.count("fedbench: ") == 1
    assert complaint in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("kernel", "parts"),
    [
        ("normalise=broken", {"kernels", "cnn"}),
        ("encode_update=broken", {"kernels", "aggregation"}),
        ("convolution=wrong_when_large", {"cnn", "tensor"}),
        ("convolution=idle", {"tensor"}),
        ("convolution=flaky", {"tensor"}),
        ("convolution_input_gradient=wrong_when_large", {"cnn"}),
        ("convolution_weight_gradient=wrong_when_large", {"cnn"}),
        ("train_mlps=hasty", {"tiny_clients"}),
        ("train_mlps=flaky", {"tiny_clients"}),
    ],
)
def test_a_broken_kernel_makes_it_invalid(kernel, parts):
    result = report(ONE, f"--set=kernel.{kernel}", code=1)
    assert result["valid"] is False
    assert {failure["part"] for failure in result["failures"]} == parts


def test_one_faulty_rank_is_named_and_meets_no_baseline(tmp_path):
    option = baseline(tmp_path, {"score": 1e-9})
    text = score_on_two_ranks(ONE, option, second_env=["FEDBENCH_BREAK=adam"], code=1).stdout
    assert "INVALID" in text.splitlines()
    assert f"rank 1 on {socket.gethostname()}" in text.split("INVALID")[1].splitlines()[1]
    assert "Meets" not in text


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_slow_rank_is_named(form):
    """Rank 0 may be named too, for another part: these take only milliseconds."""
    text = score_on_two_ranks(ONE, *form, second_options=["--set=kernel.apply_update=slow"]).stdout
    host = socket.gethostname()
    if form:
        named = [each for each in json.loads(text)["slow_ranks"] if each["part"] == "aggregation"]
        assert [(each["rank"], each["host"]) for each in named] == [(1, host)]
    else:
        (line,) = (line for line in text.splitlines() if "pass of aggregation" in line)
        assert line.startswith(f"Slow: rank 1 on {host}, ")


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_slow_link_is_named_first(form):
    """Another may be named after it: the healthy ones take only microseconds."""
    text = score(ONE, *form, ranks=3, env={"SLOW_LINK": "1"}).stdout
    host = socket.gethostname()
    if form:
        result = json.loads(text)
        slowest, links = result["slow_links"][0], result["links"]["within_host"]
        assert (slowest["ranks"], slowest["hosts"]) == ([0, 2], [host, host])
        assert (
            slowest["rate"] == links["least"] == pytest.approx(links["usual"] / slowest["factor"])
        )
        assert (list(result["links"]), links["count"]) == (["within_host"], 3)
    else:
        named = text.split("Slow link: ")[1]
        assert named.startswith(f"rank 0 on {host} and rank 2 on {host}: ")

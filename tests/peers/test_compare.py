"""compare.py at tiny sizes: every row runs, and rows from separate commands share one table."""

import json
import os
import subprocess
import sys

import compare
import pytest
from comparison_table import cells
from measuring import Figure, Peer, compared


def run_compare(folder, *options):
    program = ["--fedbench", os.environ["FEDBENCH"], "--out", folder]
    return subprocess.run(
        [sys.executable, "-B", compare.__file__, *program, *options],
        env=os.environ | {"FEDBENCH_PEER_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("row", compare.ROWS)
def test_a_row_gives_ratios_and_names_no_folder(row, tmp_path):
    done = run_compare(tmp_path, "--quick", "--only", row)
    assert done.returncode == 0, done.stderr
    text = (tmp_path / f"{row}.json").read_text()
    figures = json.loads(text)["figures"]
    assert any(figure["headline"] for figure in figures)
    for figure in figures:
        assert figure["ratio"] > 0
        assert f"| {figure['work']} | {figure['against']} |" in done.stdout
    assert done.stdout == (tmp_path / "table.md").read_text()
    assert "their figures mean nothing" in done.stdout
    assert str(compare.ROOT) not in text and str(tmp_path) not in text


def test_rows_merge_and_a_failure_loses_none(tmp_path):
    run_compare(tmp_path, "--quick", "--only", "symptoms")
    first = (tmp_path / "symptoms.json").read_bytes()
    both = run_compare(tmp_path, "--quick", "--only", "symptoms", "aggregation")
    assert "symptoms: kept" in both.stderr
    assert both.stdout.index("## aggregation") < both.stdout.index("## symptoms")

    # Without --quick the row is measured again, here by a program that fails.
    failed = run_compare(tmp_path, "--only", "aggregation", "--fedbench", "/bin/false")
    assert (failed.returncode, failed.stdout) == (1, both.stdout)
    assert "failed: aggregation" in failed.stderr
    assert (tmp_path / "symptoms.json").read_bytes() == first


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--only", "nothing"], "invalid choice"),
        (["--repeats", "0"], "at least 1"),
        (["--cores", "0", "0"], "distinct"),
        (["--cores", "0", "--only", "ranks"], "need two cores: ranks"),
        (["--fedbench", "absent"], "is no program"),
        (["--patients", "absent.csv"], "no file absent.csv"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, complaint, tmp_path):
    done = run_compare(tmp_path / "out", *options)
    assert done.returncode == 2 and complaint in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_peer_keeps_its_fastest_way_and_is_not_charged_its_warm_up():
    peer = Peer({"slow": iter([1, 4]).__next__, "fast": iter([9, 2, 3]).__next__})
    peer.take_turn()
    peer.take_turn()
    assert (peer.seconds, peer.note) == ([2, 3], "fast; slow took 2.00×")


def test_a_ratio_is_of_medians_and_a_miss_is_marked():
    slower = compared("work", "peer", [1, 2, 9], [3, 2.5, 1], least=1.3)
    assert cells(slower)[2:] == ["2.00 s", "2.50 s", "1.25×", "≥ 1.3×: **missed**"]
    assert cells(Figure("work", "peer", 0.6, most=0.6))[-1] == "≤ 0.6×: met"
    assert "missed" in cells(Figure("work", "peer", float("nan"), least=1))[-1]

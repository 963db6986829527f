"""The guides' code, built as an outside project against an installed fedbench, and run."""

import os
import re

import pytest
from installed import BUILD, SOURCE, cached, call
from program import mpirun
from tutorials import follow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The kernel's tutorial builds them."""
    home = tmp_path_factory.mktemp("home")
    call(cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", home / ".local")
    follow("kernel", home, os.environ | {"CXX": cached("CMAKE_CXX_COMPILER"), "HOME": str(home)})
    return home / "mine/build"


@pytest.fixture
def mine(built, tmp_path):
    def run(words, launcher=()):
        return call(*launcher, built / "my_fedbench", *words.split(), cwd=tmp_path)

    return run


def digest(output):
    return re.search(r"digest: (\w+)", output)[1]


def test_the_suite_learns_with_one_digest_and_the_strategy_bounds_its_updates(mine):
    words = "run disc --device cpu --set methods=fedavg,bounded --set bounded.bound="
    loose, tight = mine(words + "1e9"), mine(words + "1e-4")
    assert digest(mine(words + "1e-4", [*mpirun(3), "--allow-run-as-root"])) == digest(tight)

    def accuracy(output, method):
        return float(re.search(rf"{method}: accuracy (\S+)", output)[1])

    assert accuracy(loose, "bounded") == accuracy(loose, "fedavg") > 0.85
    assert accuracy(tight, "bounded") < 0.7
    assert len((SOURCE / "examples/suite.cpp").read_text().splitlines()) < 150


@pytest.mark.parametrize("suite", ["surveillance", "strategies --set model.name=resnet34"])
def test_the_strategy_and_the_model_run_in_the_shipped_suites(mine, suite):
    assert "bounded" in mine(f"run {suite} --device cpu --set methods=bounded --out run.h5")
    assert "SAME" in mine("rerun run.h5 --device cpu --out again.h5")


def test_a_study_run_by_the_library_is_the_commands(built, mine, tmp_path):
    swept = call(built / "sweep", tmp_path / "swept")
    assert f"fedprox {digest(mine('run surveillance --set methods=fedprox'))}" in swept

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import fedbench
import numpy as np
import pytest
from own_strategies import ALL, STUDY, Failing, FedAvgM
from program import LOCAL_MPI, Program, mpirun
from studies import Run

SCRIPT = Path(__file__).with_name("own_strategies.py")


@pytest.fixture
def run(tmp_path):
    def once(strategy, settings=None, suite="experiment", **how):
        strategies = strategy if isinstance(strategy, dict) else {"mine": strategy}
        settings = (STUDY if suite == "experiment" else {}) | (settings or {})
        how = {
            "out": tmp_path / "run.h5",
            "force": "resume" not in how,
            "progress": False,
            "device": "cpu",
        } | how
        return fedbench.run(suite, settings=settings, strategies=strategies, **how)

    return once


def weights_of(record, method):
    rows = record.rows("weights", method=method)
    tensors = [Run(record.path, "", "").tensors(sha256) for sha256 in rows["sha256"]]
    return np.concatenate([tensor.ravel() for model in tensors for tensor in model.values()])


@pytest.mark.parametrize("cohort", [1, 3])
def test_each_agrees_with_the_built_in_one(run, cohort):
    built_in = [name.removeprefix("my_") for name in ALL]
    record = run(ALL, {"methods": [*ALL, *built_in, "fedavg"], "train.cohort": cohort})
    plain = weights_of(record, "fedavg")
    for name in built_in:
        theirs = weights_of(record, name)
        np.testing.assert_allclose(weights_of(record, f"my_{name}"), theirs, rtol=0, atol=1e-6)
        assert len(theirs) != len(plain) or np.abs(theirs - plain).max() > 1e-5, name


def test_running_statistics_are_averaged_for_a_hook_that_takes_no_average(run):
    class ByHand(fedbench.Strategy):
        every_model = True

        def aggregate(self, server):
            server.weights = np.average(server.models(), 0, server.reports["examples"])

    settings = {"data.synthetic": "xrays", "data.synthetic_samples": 40, "clients": 2, "rounds": 1}
    settings |= {"model.name": "resnet18", "model.width": 0.1, "methods": ["mine", "fedavg"]}
    record = run(ByHand, settings)
    np.testing.assert_allclose(weights_of(record, "mine"), weights_of(record, "fedavg"), atol=1e-6)


def test_the_batched_trainer_gives_hooks_whole_cohorts(run):
    rows = []

    class Counting(ALL["my_scaffold"]):
        def after_training(self, clients):
            rows.append(len(clients.weights))
            super().after_training(clients)

    settings = {"simulations": "IV", "noise": [0], "epsilons": [], "rounds": 2}
    settings |= {"simulation.IV.clients": 40, "train.optimiser": "sgd", "train.momentum": 0}
    record = run(Counting, settings | {"methods": ["mine", "scaffold"]}, "symptoms", threads=1)
    mine, built_in = (
        record.rows("symptoms", method=name)["score"] for name in ("mine", "scaffold")
    )
    np.testing.assert_allclose(mine, built_in, atol=1e-5)
    assert min(rows) > 1 and sum(rows) == 80


def test_arrays_are_the_runs_memory_by_either_protocol_and_outlive_it(run):
    kept = []

    class Keeping(fedbench.Strategy):
        def aggregate(self, server):
            server.average()
            exported = np.from_dlpack(server._call.array("global", 0, -1))
            assert (
                np.shares_memory(exported, server.weights)
                and exported.shape == server.weights.shape
            )
            kept.append((server.weights, server.weights.copy(), server))

    run(Keeping)
    run(FedAvgM)
    view, copy, server = kept[-1]
    np.testing.assert_array_equal(view, copy)
    with pytest.raises(RuntimeError, match="has returned"):
        server.models()


def test_mistakes_are_raised_and_the_next_run_works(run):
    class Undeclared(fedbench.Strategy):
        def aggregate(self, server):
            self.velocity = server.mean_update()

    class LikeFlower(fedbench.Strategy):
        def aggregate(self, server):
            return server.weights + server.mean_update()

    class Writing(fedbench.Strategy):
        def after_training(self, clients):
            clients.global_weights[:] = 0

    class Idle(fedbench.Strategy):
        def aggregate_fit(self, server):
            server.average()

    class Misspelt(FedAvgM):
        def after_train(self, clients):
            clients.weights[:] = 0

    class Hoarding(fedbench.Strategy):
        def __init__(self):
            self.kept = {}

        def aggregate(self, server):
            self.kept["update"] = server.mean_update()

    class Hasty(fedbench.Strategy):
        def aggregate(self, server):
            server.weights *= 0.9
            server.average()

    for strategy, error, words in [
        (Misspelt, fedbench.InputError, "nothing calls mine.after_train"),
        (Hoarding, AttributeError, "has changed during the run"),
        (Hasty, RuntimeError, "before you change the model"),
        (Failing, ZeroDivisionError, "at one client"),
        (Undeclared, AttributeError, "declare it in server_state"),
        (LikeFlower, TypeError, "returned a value"),
        (Writing, ValueError, "read-only"),
        (Idle, fedbench.InputError, "none of the hooks"),
        ({"fedavg": FedAvgM}, fedbench.InputError, "built-in"),
    ]:
        with pytest.raises(error, match=words):
            run(strategy)
    assert run(FedAvgM).status == "complete"


def test_the_source_and_attributes_are_in_the_fingerprint(run):
    def resumed_with(strategy):
        run(FedAvgM)
        return " ".join(run(strategy, {"rounds": 4}, resume=True).notes)

    class Edited(FedAvgM):
        def aggregate(self, server):
            server.weights += server.mean_update()

    assert "fingerprint" not in resumed_with(FedAvgM(0.9))
    assert "strategy.mine was" in resumed_with(FedAvgM(0.5))
    assert "strategy.mine was" in resumed_with(Edited)


def test_the_program_shows_such_a_record_but_cannot_repeat_it(run, tmp_path):
    run(FedAvgM)
    program = Program(folder=tmp_path)
    assert "mine" in program("show", "run.h5").stdout
    program("export", "run.h5", "--models", "models")
    assert "written in Python" in program("rerun", "run.h5", "--out", "b.h5", code=2).stderr


def start(out, ranks=1, **settings):
    words = [
        *(mpirun(ranks) if ranks > 1 else []),
        sys.executable,
        SCRIPT,
        out,
        json.dumps(settings),
    ]
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(words, env=os.environ | LOCAL_MPI, **how)


def digests_of(process):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0, output
    return re.findall(r"^digest (\w+)", output, re.MULTILINE), output


def at_a_checkpoint(out, **settings):
    process = start(out, checkpoint_seconds=0, **settings)
    while process.poll() is None:
        with contextlib.suppress(fedbench.InputError):
            if "checkpoint" in fedbench.load(out):
                return process
        time.sleep(0.01)
    pytest.fail(process.communicate()[0])


def test_one_digest_on_any_ranks_beside_mpi4py_and_across_a_kill_or_ctrl_c(run, tmp_path):
    long = {"rounds": 30}
    digest = run(ALL, long).attrs["digest"]
    killed = at_a_checkpoint(tmp_path / "killed.h5", **long)
    killed.kill()
    killed.communicate()
    assert fedbench.load(tmp_path / "killed.h5").status == "running"
    has_mpi4py = "/usr/" in sys.executable  # Debian's is built for the MPI that the program has.
    assert (
        digests_of(start(tmp_path / "killed.h5", 3, mpi4py=has_mpi4py, **long))[0] == [digest] * 3
    )

    stopped = at_a_checkpoint(tmp_path / "stopped.h5", **long)
    stopped.send_signal(signal.SIGINT)
    digests, output = digests_of(stopped)
    assert digests == [digest] and "go on with resume=True" in output


def test_an_exception_on_one_rank_ends_all_with_its_traceback(tmp_path):
    process = start(tmp_path / "run.h5", 2, failing=True)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 3
    assert "in after_training" in output and "ZeroDivisionError: at one client alone" in output
    assert fedbench.load(tmp_path / "run.h5").status == "failed"

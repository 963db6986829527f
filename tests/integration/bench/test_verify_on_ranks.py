"""`verify` under a launcher gives one verdict."""

import json
import socket

from program import Program, fedbench, mpirun
from provenance import assert_describes_this_machine

ADAM = ("verify", "--device", "cpu", "--op", "adam")
HOST = socket.gethostname()


def broken_but_on_rank_0(*options):
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || export FEDBENCH_BREAK=adam; exec "$@"'
    ranks = [*mpirun(3), "sh", "-c", script, "sh"]
    return Program("fedbench_broken")(*ADAM, *options, under=ranks, code=1)


def test_healthy_ranks_print_one_table_and_one_verdict():
    text = fedbench(*ADAM, ranks=2).stdout
    assert text.count(" ok\n") == text.count("passed") == 1
    assert text.endswith("cases passed (ranks 2, hosts 1).\n")


def test_the_ranks_that_fail_are_named_with_their_host():
    done = broken_but_on_rank_0()
    assert done.stdout.count("FAILED") == done.stderr.count("cases failed") == 1
    assert f": rank 1 on {HOST} and 1 more: " in done.stdout
    assert [f"on rank {rank} on {HOST}" in done.stderr for rank in range(3)] == [False, True, True]


def test_the_json_has_the_worst_of_all_ranks():
    result = json.loads(broken_but_on_rank_0("--json").stdout)
    (op,) = result["ops"]
    assert op["worst_error"] > op["tolerance"]
    assert 0 < result["failed"] == len(op["failures"]) <= result["cases"]
    named = [(each["rank"], each["host"], each["failed"]) for each in result["failed_ranks"]]
    assert named == [(1, HOST, result["failed"]), (2, HOST, result["failed"])]
    assert_describes_this_machine(result["provenance"], ranks=3)


def test_all_ranks_refuse_with_one_message():
    assert fedbench(*ADAM, "--batch", 0, ranks=2, code=2).stderr.count("fedbench: ") == 1


def test_separate_copies_are_pointed_out_and_each_checks_its_own_node():
    done = fedbench(*ADAM, env={"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"})
    assert "2 separate copies" in done.stderr
    assert done.stdout.endswith("cases passed.\n")

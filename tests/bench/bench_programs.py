"""Runs the three builds of the program."""

import json
import os
import subprocess

BRIEF = ["--benchmark_min_time=0.001", "--benchmark_format=json"]


def launcher(ranks):
    return ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", str(ranks)]


def fedbench(*arguments, program="FEDBENCH", code=0, before=(), **variables):
    command = [*before, os.environ[program], *map(str, arguments)]
    environment = os.environ | {"OMPI_MCA_pml": "ob1"} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=2000)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def names(*arguments, **options):
    listed = fedbench("bench", "--device", "cpu", "--benchmark_list_tests", *arguments, **options)
    return [name.removesuffix("/cpu/real_time") for name in listed.stdout.split()]


def report(*arguments, **options):
    whole = json.loads(fedbench("bench", *BRIEF, *arguments, **options).stdout)
    return whole["context"], whole["benchmarks"]


def seconds(row):
    return row["real_time"] * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[row["time_unit"]]

"""Runs the three builds of the program."""

import json
import os
import subprocess
from collections.abc import Sequence
from typing import Any

BRIEF = ["--benchmark_min_time=0.001", "--benchmark_format=json"]


def launcher(ranks: int) -> list[str]:
    return ["mpirun", "--oversubscribe", "--allow-run-as-root", "-n", str(ranks)]


def fedbench(
    *arguments: object,
    program: str = "FEDBENCH",
    code: int = 0,
    before: Sequence[str] = (),
    **variables: str,
) -> subprocess.CompletedProcess[str]:
    command = [*before, os.environ[program], *map(str, arguments)]
    environment = os.environ | {"OMPI_MCA_pml": "ob1"} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=2000)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def names(*arguments: object) -> list[str]:
    listed = fedbench("bench", "--device", "cpu", "--benchmark_list_tests", *arguments)
    return [name.removesuffix("/cpu/real_time") for name in listed.stdout.split()]


def report(*arguments: object, **options: Any) -> tuple[Any, Any]:
    whole = json.loads(fedbench("bench", *BRIEF, *arguments, **options).stdout)
    return whole["context"], whole["benchmarks"]


def seconds(row: dict[str, Any]) -> float:
    return float(row["real_time"]) * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[row["time_unit"]]

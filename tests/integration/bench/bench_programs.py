"""Reads what `bench` prints."""

import json
from typing import Any

from program import Program, fedbench

BRIEF = ["--benchmark_min_time=0.001", "--benchmark_format=json"]


def names(*arguments: object) -> list[str]:
    listed = fedbench("bench", "--device", "cpu", "--benchmark_list_tests", *arguments)
    return [name.removesuffix("/cpu/real_time") for name in listed.stdout.split()]


def report(*arguments: object, program: Program = fedbench, **options: Any) -> tuple[Any, Any]:
    whole = json.loads(program("bench", *BRIEF, *arguments, **options).stdout)
    return whole["context"], whole["benchmarks"]


def seconds(row: dict[str, Any]) -> float:
    return float(row["real_time"]) * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[row["time_unit"]]

"""The Google Benchmark JSON of `fedbench bench`. docs/bench.md defines its numbers."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_COUNTERS = ["flops_per_second", "bytes_per_second", "roofline_percent", "busbw"]
_MOST_BYTES = 256 << 20
_ADVICE = "a record, or the JSON of `fedbench bench --benchmark_format=json`"


def _name(row: dict[str, Any]) -> str:
    return str(row.get("run_name", row["name"])).removesuffix("/real_time")


def _timed(row: dict[str, Any]) -> dict[str, Any]:
    name = _name(row)
    return {
        "name": name,
        "seconds": float(row["real_time"]) * _SECONDS[row["time_unit"]],
        **{counter: float(row.get(counter, math.nan)) for counter in _COUNTERS},
    }


def _place(name: str) -> tuple[str, str]:
    """The device and the precision, with which a name ends."""
    *_, before, last = ["", *name.split("/")]
    return (before, last) if last in ("tf32", "bf16") else (last, "fp32")


class Benchmarks:
    """`timed` has a row for each name, with the median of its repetitions; `errors` the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > _MOST_BYTES:
                raise InputError(f"{path} is not {_ADVICE}: it has over {_MOST_BYTES >> 20} MiB")
            self._take(json.loads(path.read_bytes()))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"{path} is not {_ADVICE}: it lacks {error}") from error
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is not {_ADVICE}: {error}") from error

    def _take(self, content: dict[str, Any]) -> None:
        rows = content["benchmarks"]
        self.context = {
            key: str(value) for key, value in content["context"].items() if key != "caches"
        }
        if provenance := content.get("provenance"):
            self.context["commit"] = str(provenance["commit"])
            for name, key in (("hosts", "name"), ("processors", "cpu")):
                values = {str(host[key]) for host in provenance["hosts"]}
                self.context[name] = ", ".join(sorted(values))
        self.peaks = {key: float(value) for key, value in self.context.items() if "/peak_" in key}
        self.errors = {
            _name(row): str(row["error_message"]) for row in rows if "error_message" in row
        }
        # A median among the repetitions that it is the median of leaves their median as it was.
        timed = [
            _timed(row)
            for row in rows
            if _name(row) not in self.errors and row.get("aggregate_name", "median") == "median"
        ]
        if not timed and not self.errors:
            raise InputError(f"{self.path} has no benchmarks")
        frame = pd.DataFrame(timed, columns=["name", "seconds", *_COUNTERS]).set_index("name")
        self.timed = frame.astype(float).groupby("name", sort=False).median()
        names = self.timed.index
        self.timed["family"] = [name.partition("/")[0] for name in names]
        self.timed["device"] = [_place(name)[0] for name in names]
        self.timed["precision"] = [_place(name)[1] for name in names]

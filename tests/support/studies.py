"""Runs a suite through $FEDBENCH, and reads its record with h5py."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from program import fedbench, set_options


def where(rows, **wanted):
    for key, value in wanted.items():
        rows = rows[rows[key] == value]
    return rows


def real_data(name):
    """A file or folder of the real data, without which the calling test is skipped."""
    if "FEDBENCH_TEST_DATA" not in os.environ:
        pytest.skip("FEDBENCH_TEST_DATA is not set")
    return Path(os.environ["FEDBENCH_TEST_DATA"]) / name


@dataclass
class Run:
    file: Path
    stdout: str
    stderr: str

    @property
    def digest(self):
        with h5py.File(self.file) as record:
            return record.attrs["digest"]

    def table(self, name, **wanted):
        """A record array of the rows that hold every wanted value."""
        with h5py.File(self.file) as record:
            columns = {
                key: column.asstr()[:].astype(str) if column.dtype.kind in "OS" else column[:]
                for key, column in record[name].items()
            }
        types = [(key, column.dtype) for key, column in columns.items()]
        return where(np.rec.fromarrays(list(columns.values()), dtype=types), **wanted)

    def rows(self, table, **wanted):
        rows = self.table(table, **wanted)
        return [dict(zip(rows.dtype.names, row, strict=True)) for row in rows.tolist()]

    def row(self, table, **wanted):
        (only,) = self.rows(table, **wanted)
        return only

    def tensors(self, sha256):
        """The float32 tensors of one of the record's weight files, by name."""
        data = Path(f"{self.file}.d/{sha256}.safetensors").read_bytes()
        end = 8 + int.from_bytes(data[:8], "little")
        return {
            name: np.frombuffer(data[end:][slice(*at["data_offsets"])], "<f4").reshape(at["shape"])
            for name, at in json.loads(data[8:end]).items()
            if at.get("dtype") == "F32"
        }

    def bytes_in(self, activity):
        return self.table("timing_detail", activity=activity)["bytes"].sum()


def study_runner(suite, tmp_path_factory, usual_settings=None, result=Run):
    """The value of a `study` fixture. `gpus` is how many the CUDA stand-in shows."""

    def run(settings=None, *options, ranks=1, code=0, base=usual_settings, device="cpu", gpus=0):
        file = tmp_path_factory.mktemp("run") / "record.h5"
        words = ["run", suite, "--device", device, "--out", file]
        words += [] if "--preset" in options else ["--preset", "smoke"]
        words += set_options((base or {}) | (settings or {}))
        done = fedbench(*words, *options, ranks=ranks, code=None, env={"CUDA_HOST_GPUS": str(gpus)})
        # A test's own settings may leave one of the usual ones with nothing to do.
        idle = re.search(r"fedbench: (\S+) = .* would have no effect", done.stderr)
        if idle and idle[1] in (base or {}) and idle[1] not in (settings or {}):
            rest = {key: value for key, value in base.items() if key != idle[1]}
            how = {"ranks": ranks, "code": code, "device": device, "gpus": gpus}
            return run(settings, *options, base=rest, **how)
        assert done.returncode == code, done.stderr
        return result(file, done.stdout, done.stderr)

    return run

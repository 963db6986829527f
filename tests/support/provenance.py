"""What the tests of `score`, `bench` and `verify` share about the key "provenance"."""

import os
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from program import fedbench


def mock_nvml(fault: str = "") -> dict[str, str]:
    """The variables under which a program beside the CUDA stand-in loads the mock NVML."""
    folders = [str(fedbench.path.with_name("nvml")), os.environ.get("LD_LIBRARY_PATH", "")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders)), "MOCK_NVML_FAULT": fault}


def assert_describes_this_machine(provenance: dict[str, Any], ranks: int) -> None:
    assert abs(datetime.now(UTC) - datetime.fromisoformat(provenance["date"])) < timedelta(hours=1)
    version = fedbench("--version").stdout
    assert f"commit {provenance['commit']}\n" in version
    assert provenance["libraries"]["MPI"] in version
    (host,) = provenance["hosts"]
    assert host["name"] == socket.gethostname()
    assert f": {host['cpu']}\n" in Path("/proc/cpuinfo").read_text() + f": {os.uname().machine}\n"
    named = [(each["rank"], each["host"]) for each in provenance["ranks"]]
    assert named == [(rank, host["name"]) for rank in range(ranks)]

"""What each rank sends in a FedAvg round: by the cost model, and as Open MPI counts it."""

import json
import math
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PIECE_BYTES = 4 << 20
AGREEMENTS = 4  # In a round: on errors, on the end of the jobs, on divergence and on a checkpoint.


@dataclass
class Traffic:
    bytes: float
    messages: float


def modelled(sum_bytes: float, ranks: int) -> Traffic:
    """The mean rank's. Batch norm's statistics are summed apart from the weights."""
    steps, share = math.ceil(math.log2(ranks)), (ranks - 1) / ranks
    pieces = math.ceil(sum_bytes / PIECE_BYTES) + 1
    results, timing = 2 * steps, 2 * share
    messages = pieces * 2 * steps + results + timing + AGREEMENTS * 2 * share
    return Traffic(2 * share * sum_bytes, messages)


def output_of(*command: object, ranks: int = 1, launcher_options: Sequence[str] = ()) -> str:
    launcher = ["mpirun", "--oversubscribe", *launcher_options, "-n", ranks] if ranks > 1 else []
    words = [str(word) for word in (*launcher, *command)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def run_fedavg(
    program: Path, clients: int, images: int, settings: Mapping[str, object], **how: Any
) -> list[dict[str, Any]]:
    """Rank 0's timing, for clients of so many images."""
    synthetic = images * clients * 5 // 4  # A fifth are the external test set.
    sizes = {"scale.size": 1, "clients": clients, "data.synthetic_images": synthetic}
    options = [f"--set={key}={value}" for key, value in {**sizes, **settings}.items()]
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "run.h5"
        run = [program, "run", "strategies", "--preset=scale", "--set=train.epochs=1", *options]
        output_of(*run, "--device=cpu", "--threads=1", "--out", record, **how)
        timing = json.loads(output_of(program, "show", record, "--json"))["tables"]["timing"]
    return [row for row in timing if row["rank"] == 0]


def counted(program: Path, ranks: int, width: float) -> tuple[float, list[Traffic]]:
    """The bytes of a ResNet-50's sum, and each rank's traffic: a long run's less a short one's."""
    totals = {}
    for rounds in (1, 3):
        with tempfile.TemporaryDirectory() as folder:
            monitor = {"enable": 1, "enable_output": 3, "filename": f"{folder}/sent"}
            options = ["--mca", "pml", "ob1,monitoring"]
            for key, value in monitor.items():
                options += ["--mca", f"pml_monitoring_{key}", str(value)]
            settings = {"rounds": rounds, "model.width": width, "model.size": 32}
            timing = run_fedavg(program, ranks, 4, settings, ranks=ranks, launcher_options=options)
            totals[rounds] = [sent_in(Path(folder, f"sent.{rank}.prof")) for rank in range(ranks)]
    row = next(row for row in timing if row["round"] == 2 and row["phase"] == "communicate")
    return row["bytes"], [
        Traffic((long.bytes - short.bytes) / 2, (long.messages - short.messages) / 2)
        for short, long in zip(totals[1], totals[3], strict=True)
    ]


def sent_in(profile: Path) -> Traffic:
    lines = re.findall(r"^[EI]\t\d+\t\d+\t(\d+) bytes\t(\d+) msgs", profile.read_text(), re.M)
    return Traffic(*(sum(int(line[column]) for line in lines) for column in (0, 1)))

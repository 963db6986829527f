"""Checks the cost model of a FedAvg round against runs, and projects it. See docs/performance.md.

cost_model.py build/fedbench [--ranks 2] [--latency 5e-6 --bandwidth 12e9]
"""

import argparse
import collections
import json
import math
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SMALL_COLLECTIVES = 10  # In a round: agreeing on errors, pauses and divergence; results; timing.
ROUNDS = 8
# The images of a client, and the other settings.
WORKLOADS: dict[str, tuple[int, dict[str, object]]] = {
    "compute": (32, {"model.width": 0.5, "model.size": 96, "train.epochs": 1}),
    "traffic": (4, {"model.width": 1, "model.size": 32, "train.epochs": 1}),
}


@dataclass
class Network:
    latency: float
    bandwidth: float


@dataclass
class Workload:
    client_seconds: float
    server_seconds: float
    sum_bytes: float

    def round_seconds(self, clients: int, ranks: int, network: Network) -> float:
        compute = math.ceil(clients / ranks) * self.client_seconds + self.server_seconds
        latency = SMALL_COLLECTIVES * math.ceil(math.log2(ranks)) * network.latency
        return compute + latency + 2 * (ranks - 1) / ranks * self.sum_bytes / network.bandwidth


def output_of(*command: object, ranks: int = 1) -> str:
    launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
    words = [*launcher, *map(str, command)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def measure_network(program: Path, ranks: int) -> Network:
    def all_reduce(size: str) -> Any:
        chosen = f"--benchmark_filter=^collective/all_reduce_exact/{size}/mpi/cpu"
        report = output_of(program, "bench", chosen, "--benchmark_format=json", ranks=ranks)
        return json.loads(report)["benchmarks"][0]

    small = all_reduce("1KiB")
    seconds = small["real_time"] * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[small["time_unit"]]
    return Network(seconds / math.ceil(math.log2(ranks)), all_reduce("64MiB")["busbw"] * 1e9)


def middle_rounds(program: Path, name: str, clients: int, ranks: int) -> list[dict[str, Any]]:
    """Rank 0's timing, without the first round's set-up and the last one's scoring."""
    images, settings = WORKLOADS[name]
    settings = settings | {
        "scale.size": 1,
        "rounds": ROUNDS,
        "clients": clients,
        "data.synthetic_images": images * clients * 5 // 4,  # A fifth are outsiders.
    }
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "run.h5"
        command = [program, "run", "strategies", "--preset", "scale", "--device", "cpu"]
        command += [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        output_of(*command, "--threads", 1, "--out", record, ranks=ranks)
        timing = json.loads(output_of(program, "show", record, "--json"))["tables"]["timing"]
    return [row for row in timing if row["rank"] == 0 and 1 < row["round"] < ROUNDS]


def median_round(rows: list[dict[str, Any]], *phases: str, column: str = "seconds") -> float:
    totals: dict[int, float] = collections.defaultdict(float)
    for row in rows:
        totals[row["round"]] += row[column] if row["phase"] in phases else 0
    return statistics.median(totals.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--ranks", type=int, default=2, help="the most that have a core each")
    parser.add_argument("--latency", type=float, default=5e-6, help="seconds, for the projection")
    parser.add_argument("--bandwidth", type=float, default=12e9, help="bytes/s, for the projection")
    given = parser.parse_args()
    network = measure_network(given.program, given.ranks)
    print(f"Latency {network.latency * 1e6:.1f} us, bandwidth {network.bandwidth / 1e9:.2f} GB/s.")

    most = given.ranks
    cases = [(3 * most, 1), (most, most), (most + 1, most), (4 * most, most)]
    for name in WORKLOADS:
        # In turns, so that a machine whose speed drifts does not pass for a wrong model.
        small, measured = [], []
        for clients, ranks in cases:
            small.append(middle_rounds(given.program, name, clients=2, ranks=1))
            rows = middle_rounds(given.program, name, clients, ranks)
            measured.append(median_round(rows, "load", "train", "communicate", "wait"))
        workload = Workload(
            statistics.median(median_round(rows, "train") / 2 for rows in small),
            statistics.median(median_round(rows, "load", "communicate") for rows in small),
            median_round(small[0], "communicate", column="bytes"),
        )
        print(f"\n{name}: a client takes {workload.client_seconds:.3f} s.")
        print(f"The server takes {workload.server_seconds:.3f} s.")
        print(f"The sum has {workload.sum_bytes / 1e6:.0f} MB.\n")
        print("| Clients | Ranks | Model (s) | Measured (s) | Error |\n|--:|--:|--:|--:|--:|")
        for (clients, ranks), seconds in zip(cases, measured, strict=True):
            model = workload.round_seconds(clients, ranks, network)
            error = model / seconds - 1
            print(f"| {clients} | {ranks} | {model:.3f} | {seconds:.3f} | {error:+.0%} |")
        cluster = Network(given.latency, given.bandwidth)
        alone = workload.round_seconds(4096, 1, cluster)
        shares = [
            f"{alone / ranks / workload.round_seconds(4096, ranks, cluster):.0%} on {ranks}"
            for ranks in (64, 512, 4096)
        ]
        print(f"\nProjected, not measured: 4,096 clients' efficiency is {', '.join(shares)} ranks.")


if __name__ == "__main__":
    main()

"""Checks the cost model of a FedAvg round against runs, and projects it. See docs/clusters.md.

cost_model.py build/fedbench [--ranks 2] [--latency 5e-6 --bandwidth 12e9]
"""

import argparse
import collections
import json
import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpi_traffic import counted, modelled, output_of, run_fedavg

ROUNDS = 8
# The images of a client, and the other settings.
WORKLOADS: dict[str, tuple[int, dict[str, object]]] = {
    "compute": (32, {"model.width": 0.5, "model.size": 96}),
    "traffic": (4, {"model.width": 1, "model.size": 32}),
}


@dataclass
class Network:
    latency: float
    bandwidth: float

    def seconds(self, sum_bytes: float, ranks: int) -> float:
        sent = modelled(sum_bytes, ranks)
        return sent.messages * self.latency + sent.bytes / self.bandwidth


def measure_network(program: Path, ranks: int) -> Network:
    def all_reduce(size: str) -> Any:
        chosen = f"--benchmark_filter=^collective/all_reduce_exact/{size}/mpi/cpu"
        report = output_of(program, "bench", chosen, "--benchmark_format=json", ranks=ranks)
        return json.loads(report)["benchmarks"][0]

    small = all_reduce("1KiB")
    seconds = small["real_time"] * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}[small["time_unit"]]
    return Network(seconds / 2 / math.ceil(math.log2(ranks)), all_reduce("64MiB")["busbw"] * 1e9)


def middle_rounds(program: Path, name: str, clients: int, ranks: int) -> list[dict[str, Any]]:
    """Rank 0's timing, without the first round's set-up and the last one's scoring."""
    images, settings = WORKLOADS[name]
    timing = run_fedavg(program, clients, images, settings | {"rounds": ROUNDS}, ranks=ranks)
    return [row for row in timing if 1 < row["round"] < ROUNDS]


def median_round(rows: list[dict[str, Any]], *phases: str, column: str = "seconds") -> float:
    totals: dict[int, float] = collections.defaultdict(float)
    for row in rows:
        totals[row["round"]] += row[column] if row["phase"] in phases else 0
    return statistics.median(totals.values())


def print_counts(program: Path) -> None:
    print("| Ranks | Model (MB) | Counted | Busiest rank | Model (messages) | Counted |")
    print("|--:|--:|--:|--:|--:|--:|")
    for ranks in (2, 8, 32):
        sum_bytes, sent = counted(program, ranks, width=0.25)
        model, sizes = modelled(sum_bytes, ranks), [one.bytes / 1e6 for one in sent]
        messages = statistics.mean(one.messages for one in sent)
        print(
            f"| {ranks} | {model.bytes / 1e6:.2f} | {statistics.mean(sizes):.2f} | {max(sizes):.2f}"
            f" | {model.messages:.1f} | {messages:.1f} |"
        )
    print(f"\nThe sum has {sum_bytes / 1e6:.2f} MB.")


def print_times(program: Path, name: str, most: int, network: Network) -> float:
    """Returns the bytes of the workload's sum."""
    cases = [(3 * most, 1), (most, most), (most + 1, most), (4 * most, most)]
    # In turns, so that a machine whose speed drifts does not pass for a wrong model.
    small, measured = [], []
    for clients, ranks in cases:
        small.append(middle_rounds(program, name, clients=2, ranks=1))
        rows = middle_rounds(program, name, clients, ranks)
        measured.append(median_round(rows, "load", "train", "communicate", "wait"))
    client = statistics.median(median_round(rows, "train") / 2 for rows in small)
    server = statistics.median(median_round(rows, "load", "communicate") for rows in small)
    sum_bytes = median_round(small[0], "communicate", column="bytes")
    print(f"\n{name}: a client takes {client:.3f} s, and the server {server:.3f} s.")
    print(f"The sum has {sum_bytes / 1e6:.0f} MB.\n")
    print("| Clients | Ranks | Model (s) | Measured (s) | Error |\n|--:|--:|--:|--:|--:|")
    for (clients, ranks), seconds in zip(cases, measured, strict=True):
        model = math.ceil(clients / ranks) * client + server + network.seconds(sum_bytes, ranks)
        print(f"| {clients} | {ranks} | {model:.3f} | {seconds:.3f} | {model / seconds - 1:+.0%} |")
    return sum_bytes


def print_projection(sum_bytes: float, network: Network) -> None:
    print("\nProjected, not measured: the efficiency on 512 ranks, by a rank's work in a round.")
    sent, seconds = modelled(sum_bytes, 512), network.seconds(sum_bytes, 512)
    shares = [f"{work / (work + seconds):.0%} at {work:g} s" for work in (0.01, 0.1, 1, 10)]
    print(f"A rank sends {sent.bytes / 1e6:.0f} MB in {sent.messages:.0f} messages,", end=" ")
    print(f"which take {seconds * 1e3:.1f} ms: {', '.join(shares)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--ranks", type=int, default=2, help="the most that have a core each")
    parser.add_argument("--latency", type=float, default=5e-6, help="seconds, for the projection")
    parser.add_argument("--bandwidth", type=float, default=12e9, help="bytes/s, for the projection")
    given = parser.parse_args()
    print_counts(given.program)
    network = measure_network(given.program, given.ranks)
    print(f"Latency {network.latency * 1e6:.1f} us, bandwidth {network.bandwidth / 1e9:.2f} GB/s.")
    for name in WORKLOADS:
        sum_bytes = print_times(given.program, name, given.ranks, network)
        print_projection(sum_bytes, Network(given.latency, given.bandwidth))


if __name__ == "__main__":
    main()

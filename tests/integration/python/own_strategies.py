"""Strategies that the program also has, or that need every hook; and a script that runs them.

own_strategies.py OUT [JSON of settings] resumes OUT, and prints the digest on each rank.
"""

import json
import sys

import fedbench
import numpy as np

STUDY = {"data.synthetic": "patients", "data.synthetic_samples": 300, "model.name": "mlp"}
STUDY |= {"repeats": 1, "rounds": 3, "clients": 5, "train.steps": 3, "select.round": "last"}
STUDY |= {"partition": "quantity", "train.optimiser": "sgd", "train.momentum": 0}


class FedAvgM(fedbench.Strategy):
    server_state = ("velocity",)

    def __init__(self, beta=0.9):
        self.beta = beta

    def aggregate(self, server):
        server.state["velocity"] = self.beta * server.state["velocity"] + server.mean_update()
        server.weights += server.state["velocity"]


class FedProx(fedbench.Strategy):
    def before_training(self, clients):
        clients.correct_steps(proximal=0.01)


class Scaffold(fedbench.Strategy):
    server_state = client_state = ("control",)
    payloads = ("change",)

    def before_training(self, clients):
        drift = clients.server_state["control"] - clients.state["control"]
        clients.payloads["change"] = -clients.learning_rate * drift
        clients.correct_steps(shift="change")

    def after_training(self, clients):
        lengths = clients.reports["steps"][:, None] * clients.learning_rate
        change = (clients.global_weights - clients.weights) / lengths - clients.server_state[
            "control"
        ]
        clients.payloads["change"] = change
        clients.state["control"] += change

    def aggregate(self, server):
        server.average()
        server.add_payloads("change", to="control")


class Median(fedbench.Strategy):
    every_model = True

    def aggregate(self, server):
        server.weights = np.median(server.models(), axis=0)


class FedPer(fedbench.Strategy):
    client_state = ("model",)

    def personalise(self, clients):
        for name in ("fc.weight", "fc.bias"):
            where = clients.tensors[name]
            clients.weights[:, where] = clients.state["model"][:, where]

    def after_training(self, clients):
        clients.state["model"] = clients.weights


class Failing(fedbench.Strategy):
    def after_training(self, clients):
        if 1 in clients.reports["client"]:
            raise ZeroDivisionError("at one client alone")


ALL = {
    "my_fedavgm": FedAvgM,
    "my_fedprox": FedProx,
    "my_scaffold": Scaffold,
    "my_median": Median,
    "my_fedper": FedPer,
}

if __name__ == "__main__":
    more = json.loads(sys.argv[2]) if len(sys.argv) > 2 else {}
    if with_mpi4py := more.pop("mpi4py", False):
        from mpi4py import MPI

        pending = MPI.COMM_WORLD.irecv()  # No message of the run may meet it.
    chosen = {"failing": Failing} if more.pop("failing", False) else ALL
    how = {"settings": STUDY | more, "strategies": chosen, "out": sys.argv[1], "device": "cpu"}
    try:
        record = fedbench.run("experiment", resume=True, **how)
    except KeyboardInterrupt as interruption:
        print(interruption, flush=True)
        record = fedbench.run("experiment", resume=True, **how)
    if with_mpi4py:
        MPI.COMM_WORLD.send("ours", (MPI.COMM_WORLD.rank + 1) % MPI.COMM_WORLD.size)
        assert pending.wait() == "ours"
    print(f"digest {record.attrs['digest']}\n", end="")

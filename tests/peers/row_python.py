"""The row `python`: imported models against PyTorch, and what Python costs beside the built-ins."""

import gc
from functools import partial

import fedbench
import numpy as np
import torch
from gpu_peer import Record
from measuring import Figure, Peer, Session, compared, serve
from train_step_peer import FAMILIES, LAYOUTS, Case, create_model, make_step, seconds_per_step


class FedAvgM(fedbench.Strategy):
    server_state = ("velocity",)

    def aggregate(self, server: fedbench.Server) -> None:
        server.state["velocity"] = 0.9 * server.state["velocity"] + server.mean_update()
        server.weights += server.state["velocity"]


def compare_steps(session: Session, model: str) -> list[Figure]:
    example = torch.empty(1, 3, session.size, session.size)
    file = str(fedbench.export_model(create_model(model), example, f"{model}.safetensors"))
    cases = [
        Case("cpu", "eager", "fp32", each, model, session.batch, session.size) for each in LAYOUTS
    ]
    torch_step = Peer(
        {case.layout: partial(seconds_per_step, make_step(case), 1) for case in cases}
    )
    built_in = [Peer({"": session.our_step("train_step", model)})] if model == "resnet50" else []
    ours = session.in_turns(session.our_step("train_step", file), torch_step, *built_in)
    work = f"Training step of an imported `{model}`"
    return [
        compared(work, "PyTorch eager", ours, torch_step.seconds, least=1, note=torch_step.note),
        *(
            compared(
                work,
                "the built-in",
                ours,
                peer.seconds,
                ours_over_theirs=True,
                most=1.05,
                headline=True,
            )
            for peer in built_in
        ),
    ]


def second_round(session: Session, method: str) -> float:
    clients = 40 if session.quick else 1000
    settings = {"methods": method, "rounds": 2, "clients": clients, "sampling": 0.05}
    settings |= {
        "data.synthetic_images": 50 * clients + 10,
        "data.outsider_fraction": 0.2 / clients,
    }
    own = {method: FedAvgM} if method == "own" else {}
    fedbench.run(
        "strategies",
        preset="cross-device",
        settings=settings,
        strategies=own,
        device="cpu",
        threads=1,
        out=f"{method}.h5",
        force=True,
        progress=False,
    )
    return Record(f"{method}.h5").round_seconds(2)


def compare_strategies(session: Session) -> Figure:
    built_in = Peer({"": partial(second_round, session, "fedavgm")})
    own = session.in_turns(partial(second_round, session, "own"), built_in)
    losses = [fedbench.load(f"{name}.h5")["rounds"].loss.dropna() for name in ("own", "fedavgm")]
    session.check(
        "Both end with one loss", float(np.abs(np.subtract(*map(list, losses))).max()), 1e-6
    )
    work = "A `cross-device` round under FedAvgM in Python"
    return compared(
        work, "the built-in", own, built_in.seconds, ours_over_theirs=True, most=1.1, headline=True
    )


def measure(session: Session) -> list[Figure]:
    figures = []
    for model in FAMILIES[:2] if session.quick else FAMILIES:
        figures += compare_steps(session, model)
        gc.collect()
    return [*figures, compare_strategies(session)]


if __name__ == "__main__":
    serve(measure, ["torch", "timm"])

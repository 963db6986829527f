"""The symptoms study's published values, beside a run's."""

from collections.abc import Iterator

import pandas as pd

from ..page import Block, Table
from ..record import Record, where
from ..words import score
from .paper import Paper, differences, ours
from .symptoms import latest, noise_sweep

# Table 2: accuracy by noise level, after ROUND rounds.
FOUND = {0.0: 1.0, 0.25: 0.75, 0.5: 0.75, 0.75: 0.6875, 1.0: 0.5625}
ROUND = 4

PAPER = Paper(
    "FedPandemic: a cross-device federated learning approach towards elementary prognosis of "
    "diseases during a pandemic",
    {
        "simulation.I.clients": 20,
        "simulation.I.people": [60000, 60000],
        "simulation.II.clients": 80,
        "simulation.II.people": [10000, 20000],
        "simulation.III.clients": 900,
        "simulation.III.people": [500, 2000],
        "simulation.IV.clients": 100000,
        "simulation.IV.people": [2, 12],
        "data.prevalence": "",
        "rounds": 5,
        "model.hidden": [32, 16, 8],
        "train.learning_rate": 1e-3,
        "train.batch": 32,
        "train.epochs": 5,
    },
    lambda record: tuple(
        f"simulation.{name}."
        for name in ("I", "II", "III", "IV")
        if name not in record.config["simulations"]
    ),
)


def data(record: Record) -> Iterator[str]:
    yield (
        "The paper simulates its people from the prevalence of 16 symptoms, with word vectors of "
        "50 dimensions and a corpus that it does not publish."
    )
    corpus = record.rows("corpus")
    if not corpus.empty:
        phrases = record.config["data.corpus"] or "the built-in list, which is synthetic"
        yield (
            f"This run's people are simulated too. It has {(corpus['prevalence'] > 0).sum()} true "
            f"symptoms among {len(corpus):,} phrases, the others from {phrases}, and a "
            f"{record.config['draw']} draw. Its vectors: {record.attrs['data']}."
        )


def blocks(record: Record) -> Iterator[Block]:
    yield from differences(record, PAPER, data(record))
    cells = {
        ("", "Noise"): [f"{noise:.0%}" for noise in FOUND],
        ("Paper", f"round {ROUND}"): [score(found) for found in FOUND.values()],
    }
    rounds = where(noise_sweep(record, record.rows("rounds")), method="fedavg")
    if rounds.empty:
        yield "Its Table 2 is of fedavg, for which this run has no results."
        return
    for simulation, own in latest(rounds[rounds["round"] <= ROUND]).groupby(
        "simulation", sort=False
    ):
        number = own["round"].max()
        own = own[(own["round"] == number) | (own["status"] != "ok")].set_index("noise")
        name = f"{simulation}, round {number}"
        for heading, values in {
            name: own["found"],
            f"{name}: others": 1 - own["specificity"],
        }.items():
            texts = values.map(score).where(own["status"] == "ok", own["status"])
            cells[f"{ours(record)}, fedavg", heading] = list(texts.reindex(list(FOUND)))
    caption = (
        "We read its accuracy as the share of true symptoms that score above 0.5. The paper does "
        "not say which simulation the table is of. Others is the share of all other phrases that "
        "score above 0.5 too: a model that accepts everything finds every symptom."
    )
    yield Table("Its Table 2: accuracy against noise", pd.DataFrame(cells), caption)

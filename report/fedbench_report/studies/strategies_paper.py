"""The strategies study's published values, beside a run's."""

import math
from collections.abc import Iterator

import pandas as pd

from ..page import Block, Table
from ..record import SERVER, Record, where
from ..words import counted, score
from .paper import Paper, differences, ours
from .strategies import EXTERNAL, named, outcomes

# Table 3, by method and filter: accuracy at clients 1, 2, 3 and on the external test set,
# under HD and then QD.
ACCURACY = {
    ("initial", "none"): (0.368, 0.522, 0.530, 0.468, 0.368, 0.472, 0.407, 0.459),
    ("local", "none"): (0.825, 0.752, 0.738, 0.776, 0.827, 0.817, 0.850, 0.754),
    ("local", "reject"): (0.820, 0.738, 0.760, 0.783, 0.822, 0.813, 0.822, 0.728),
    ("central", "none"): (0.842, 0.777, 0.803, 0.839, 0.873, 0.832, 0.870, 0.779),
    ("central", "reject"): (0.832, 0.760, 0.803, 0.837, 0.868, 0.842, 0.873, 0.771),
    ("fedavg", "none"): (0.827, 0.762, 0.772, 0.810, 0.868, 0.827, 0.860, 0.761),
    ("fedavg", "reject"): (0.815, 0.748, 0.762, 0.809, 0.884, 0.820, 0.863, 0.759),
    ("fedsgd", "none"): (0.825, 0.762, 0.788, 0.817, 0.860, 0.830, 0.860, 0.763),
    ("fedsgd", "reject"): (0.827, 0.748, 0.765, 0.817, 0.848, 0.825, 0.863, 0.764),
    ("fedbn", "none"): (0.820, 0.762, 0.772, 0.810, 0.868, 0.830, 0.868, 0.760),
    ("fedbn", "reject"): (0.820, 0.750, 0.760, 0.810, 0.845, 0.817, 0.863, 0.760),
    ("fedprox", "none"): (0.827, 0.772, 0.777, 0.817, 0.873, 0.827, 0.863, 0.764),
    ("fedprox", "reject"): (0.817, 0.755, 0.767, 0.807, 0.850, 0.825, 0.863, 0.758),
    ("fedyogi", "none"): (0.705, 0.613, 0.485, 0.580, 0.772, 0.740, 0.752, 0.534),
    ("fedyogi", "reject"): (0.700, 0.610, 0.468, 0.569, 0.767, 0.735, 0.740, 0.528),
}
_PLACES = {"Client 0": 0, "Client 1": 1, "Client 2": 2, EXTERNAL: SERVER}


def _unused(record: Record) -> tuple[str, ...]:
    keys = [f"{name}." for name in ("fedprox", "fedyogi") if name not in record.config["methods"]]
    return (
        *keys,
        *["distributions", "distributor."] * (record.config["partition"] != "distributor"),
    )


PAPER = Paper(
    "Federated Learning for Computer-Aided Diagnosis of Glaucoma Using Retinal Fundus Images",
    {
        "clients": 3,
        "partition": "distributor",
        "distributions": ["hd", "qd"],
        "distributor.size": [2000],
        "distributor.hd": [0.2, 0.5, 0.8],
        "distributor.qd": [0.2],
        "validation_fraction": 0.2,
        "test_fraction": 0.2,
        "rounds": 5,
        "sampling": 1,
        "dropout": 0,
        "train.optimiser": "adam",
        "train.learning_rate": 2.5e-5,
        "train.epochs": 25,
        "fedprox.mu": [1, 0.1, 0.01],
        "fedyogi.eta": [0.01, 0.001],
        "faults.flip": [],
        "faults.scaled": [],
    },
    _unused,
)


def data(record: Record) -> Iterator[str]:
    yield (
        "The paper has 3 clients of 2,000 fundus photographs from REFUGE, ORIGA, GAMMA, Drishti "
        "and AIROGS, and fine-tunes a fundus model of its own, which fedbench lacks."
    )
    images = record.rows("clients")
    if not images.empty:
        first = where(
            images, distribution=images["distribution"].iloc[0], repeat=images["repeat"].iloc[0]
        )
        held = first[first["client"] != SERVER]
        yield (
            f"This run has {counted(held['client'].nunique(), 'client')} with {held['n'].sum():,} "
            f"images in all, and an external test set of {first['n'].sum() - held['n'].sum():,}, "
            f"from {record.attrs['data']}."
        )
    config = record.config
    start = "scratch" if config["model.weights"] == "none" else config["model.weights"]
    yield (
        f"Its model is {config['model.name']} at width {config['model.width']:g} and "
        f"{config['model.size']} pixels, started from {start}."
    )


def _own_accuracy(record: Record, distribution: str) -> pd.Series:
    """By method, filter and client: the best of the method's variants, as in the paper."""
    rows = where(named(record, "final"), distribution=distribution, split="test")
    external = where(outcomes(record), distribution=distribution)
    parts = [external.assign(client=SERVER)]
    if not rows.empty:
        parts.append(rows[rows["client"] != SERVER])
    keys = ["method", "filter", "client"]
    columns = [*keys, "variant", "accuracy"]
    every = pd.concat([part[columns] for part in parts])
    return every.groupby([*keys, "variant"])["accuracy"].mean().groupby(keys).max()


def blocks(record: Record) -> Iterator[Block]:
    yield from differences(record, PAPER, data(record))
    runs = outcomes(record)
    for own in [] if runs.empty else runs["distribution"].unique():
        # A partition has no counterpart in the paper, and stands beside its first distribution.
        published = own if own in ("hd", "qd") else "hd"
        accuracy = _own_accuracy(record, own)
        rows = {key: row for key, row in ACCURACY.items() if (*key, SERVER) in accuracy.index}
        if not rows:
            continue
        cells = {
            ("", "Method"): [method for method, _ in rows],
            ("", "Filter"): [how for _, how in rows],
        }
        for place, (name, client) in enumerate(_PLACES.items(), 4 * (published == "qd")):
            cells[name, "Paper"] = [score(row[place]) for row in rows.values()]
            cells[name, ours(record)] = [
                score(accuracy.get((*key, client), math.nan)) for key in rows
            ]
        caption = (
            "Our client 0 is its client 1. Of a method's values of μ or η, both show the best "
            "in each cell, which flatters it."
        )
        if own != published:
            caption += f" This run's partition is {own}, so its clients are not like the paper's."
        yield Table(
            f"Its Table 3: test accuracy under {published.upper()}",
            pd.DataFrame(cells),
            caption,
            names=2,
        )

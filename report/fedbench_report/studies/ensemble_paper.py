"""The ensemble study's published values, beside a run's."""

import statistics
from collections.abc import Iterator

import pandas as pd

from ..page import Block, Table
from ..record import Record, where
from ..words import listed, score
from .ensemble import whole_test
from .paper import Paper, differences, ours

# Table 2: support-weighted precision and F1, and accuracy.
CENTRAL = {
    "densenet169": (0.9027, 0.9011, 0.9022),
    "mobilenetv2": (0.9033, 0.9026, 0.9022),
    "xception": (0.7971, 0.7713, 0.7676),
    "inceptionv3": (0.9097, 0.9054, 0.9071),
    "resnet50": (0.9430, 0.9418, 0.9423),
    "vgg16": (0.9126, 0.9087, 0.9103),
    "densenet121": (0.9502, 0.9502, 0.9503),
    "resnet152v2": (0.9102, 0.9073, 0.9087),
    "central, best two": (0.9310, 0.9311, 0.9311),
    "central, all": (0.9294, 0.9291, 0.9295),
}
# Table 3: accuracy at each of the five hospitals.
LOCAL = {
    "densenet169": (0.8387, 0.8710, 0.8306, 0.8790, 0.8790),
    "mobilenetv2": (0.9032, 0.8790, 0.7984, 0.9032, 0.8387),
    "xception": (0.7339, 0.7742, 0.8145, 0.7500, 0.7500),
    "inceptionv3": (0.8387, 0.8790, 0.8952, 0.8871, 0.8468),
    "resnet50": (0.6048, 0.6290, 0.6452, 0.5806, 0.6694),
    "vgg16": (0.6129, 0.7500, 0.6452, 0.4194, 0.7500),
    "densenet121": (0.9274, 0.9032, 0.9113, 0.9194, 0.9435),
    "resnet152v2": (0.8145, 0.8952, 0.8790, 0.8145, 0.8548),
}
# Table 5: the global ensemble's accuracy in each round.
GLOBAL_BY_ROUND = (0.9455, 0.9327, 0.9391, 0.9647, 0.9551, 0.9663)

PAPER = Paper(
    "Ensemble Federated Learning: an approach for collaborative pneumonia diagnosis",
    {
        "clients": 5,
        "partition": "iid",
        "selection": "test",
        "models": list(LOCAL),
        "merge": "vote",
        "model.size": 224,
        "model.width": 1,
        "train.optimiser": "adam",
        "train.learning_rate": 1e-5,
        "train.batch": 16,
        "train.epochs": 20,
    },
)


def data(record: Record) -> Iterator[str]:
    yield (
        "The paper has 5,232 training and 624 test chest X-rays in two classes, and starts every "
        "model from ImageNet weights."
    )
    images = record.rows("clients")
    if not images.empty:
        test = where(images, split="test")["n"].sum()
        yield (
            f"This run has {images['n'].sum() - test:,} training and {test:,} test images in "
            f"{images['label'].nunique()} classes, from {record.attrs['data']}."
        )
    scratch = record.rows("architectures", start="scratch")
    if not scratch.empty:
        yield f"It starts from scratch: {listed(scratch['model'])}."
    limit = record.config["max_members"]
    yield (
        f"It stops by round {record.config['max_rounds']}"
        + (f" and keeps at most {limit} networks" if limit else "")
        + "; the paper has no limit, and stops in round 7."
    )
    if record.config["selection"] != "test":
        yield "The paper selects models on the images that it reports, which flatters its scores."


def _beside(
    record: Record, paper: pd.Series, own: pd.Series | None, name: str
) -> dict[tuple[str, str], pd.Series]:
    own = pd.Series(index=paper.index, dtype=float) if own is None else own.reindex(paper.index)
    return {(name, "Paper"): paper.map(score), (name, ours(record)): own.map(score)}


def blocks(record: Record) -> Iterator[Block]:
    yield from differences(record, PAPER, data(record))
    rounds = record.rows("rounds", method="global_ensemble", split="test")
    own = {} if rounds.empty else dict(zip(rounds["round"], rounds["accuracy"], strict=True))
    by_round = pd.DataFrame(
        {"Paper": dict(enumerate(GLOBAL_BY_ROUND, 1)), ours(record): own}, dtype=float
    )
    cells = by_round.sort_index().apply(lambda column: column.map(score)).T
    yield Table(
        "Its Table 5: the global ensemble's accuracy", cells.rename_axis("Round").reset_index()
    )

    central = pd.DataFrame(CENTRAL, index=["weighted_precision", "weighted_f1", "accuracy"]).T
    scores = whole_test(record)
    columns = {("", "Model"): central.index.to_series()}
    for column, name in {
        "accuracy": "accuracy",
        "weighted_precision": "precision",
        "weighted_f1": "F1",
    }.items():
        columns |= _beside(record, central[column], scores.get(column), f"Central {name}")
    local = record.rows("rounds", method="local", split="test")
    means = pd.Series({model: statistics.mean(each) for model, each in LOCAL.items()})
    own_means = None if local.empty else local.groupby("model")["accuracy"].mean()
    columns |= _beside(record, means.reindex(central.index), own_means, "A hospital's accuracy")
    yield Table(
        "Its Tables 2 and 3: each model, trained centrally and at one hospital",
        pd.DataFrame(columns),
        "Precision and F1 are weighted by support. A hospital's accuracy is the mean of "
        "all the hospitals.",
    )

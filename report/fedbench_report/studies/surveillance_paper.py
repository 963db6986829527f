"""The surveillance study's published values, beside a run's."""

from collections.abc import Iterator

import pandas as pd

from ..page import Block, Table
from ..record import SERVER, Record, where
from ..words import UNDEFINED, spread
from .paper import Paper, differences, ours
from .surveillance import youden_texts

METHODS = ("fedavg", "fedadam", "fedyogi", "central")
ALL = "all"
# Youden's index of METHODS, as (mean, deviation), by clients, partition and patients per client.
# Table 3 is the IID rows, whose last have 1,410, 705 and 470 patients per client; Table 4 the rest.
YOUDEN: dict[tuple[int, str, int | str], tuple[tuple[float, float], ...]] = {
    (2, "iid", 100): ((0.2120, 0.16), (0.4844, 0.06), (0.5198, 0.07), (0.3104, 0.12)),
    (2, "iid", 400): ((0.4712, 0.05), (0.5418, 0.05), (0.6155, 0.04), (0.6219, 0.04)),
    (2, "iid", 700): ((0.5999, 0.04), (0.546, 0.06), (0.6179, 0.05), (0.6418, 0.02)),
    (2, "iid", 1000): ((0.6474, 0.03), (0.5819, 0.04), (0.6413, 0.03), (0.6465, 0.02)),
    (2, "iid", 1300): ((0.6691, 0.02), (0.4374, 0.1), (0.6479, 0.07), (0.6651, 0.05)),
    (2, "iid", ALL): ((0.6525, 0.02), (0.4649, 0.07), (0.6799, 0.04), (0.7471, 0.01)),
    (4, "iid", 100): ((0.2085, 0.11), (0.6228, 0.05), (0.6219, 0.02), (0.5383, 0.05)),
    (4, "iid", 300): ((0.4142, 0.17), (0.6696, 0.04), (0.7043, 0.04), (0.6781, 0.02)),
    (4, "iid", 500): ((0.5432, 0.05), (0.4773, 0.24), (0.6526, 0.05), (0.6138, 0.04)),
    (4, "iid", ALL): ((0.6045, 0.04), (0.4408, 0.1), (0.6592, 0.03), (0.7372, 0.02)),
    (6, "iid", 100): ((0.1452, 0.2), (0.6612, 0.03), (0.5617, 0.21), (0.5988, 0.09)),
    (6, "iid", 200): ((0.2014, 0.2), (0.5163, 0.06), (0.6156, 0.04), (0.6427, 0.01)),
    (6, "iid", 300): ((0.41, 0.17), (0.5018, 0.06), (0.6545, 0.03), (0.6627, 0.03)),
    (6, "iid", 400): ((0.4949, 0.12), (0.5584, 0.03), (0.7001, 0.01), (0.7326, 0.02)),
    (6, "iid", ALL): ((0.5532, 0.07), (0.5462, 0.07), (0.678, 0.05), (0.7375, 0.01)),
    (2, "0.1", ALL): ((0.6437, 0.02), (0.6537, 0.07), (0.6575, 0.03), (0.7487, 0.01)),
    (2, "0.5", ALL): ((0.6401, 0.03), (0.6823, 0.04), (0.679, 0.03), (0.7311, 0.03)),
    (2, "1", ALL): ((0.7055, 0.01), (0.7464, 0.01), (0.7293, 0.02), (0.7463, 0.01)),
    (2, "10", ALL): ((0.6779, 0.01), (0.4753, 0.06), (0.6314, 0.03), (0.7169, 0.02)),
    (4, "0.1", ALL): ((0.7335, 0.04), (0.7432, 0.01), (0.7577, 0.02), (0.7514, 0.02)),
    (4, "0.5", ALL): ((0.5809, 0.03), (0.6894, 0.07), (0.6216, 0.03), (0.7353, 0.02)),
    (4, "1", ALL): ((0.332, 0.17), (0.5391, 0.04), (0.5156, 0.03), (0.7443, 0.01)),
    (4, "10", ALL): ((0.6385, 0.03), (0.4788, 0.08), (0.6791, 0.02), (0.7465, 0.02)),
    (6, "0.1", ALL): ((0.1335, 0.09), (0.232, 0.3), (0.4808, 0.07), (0.7154, 0.01)),
    (6, "0.5", ALL): ((0.5701, 0.05), (0.6957, 0.05), (0.6979, 0.02), (0.7438, 0.02)),
    (6, "1", ALL): ((0.0095, 0.02), (0.5164, 0.09), (0.0252, 0.03), (0.7336, 0.02)),
    (6, "10", ALL): ((0.5518, 0.08), (0.4067, 0.21), (0.6475, 0.02), (0.7462, 0.01)),
}


def _unused(record: Record) -> tuple[str, ...]:
    by_site = record.config.get("data.site", "") not in ("", "none")
    return ("clients", "partitions") if by_site else ("data.site",)


PAPER = Paper(
    "Enhancing pandemic surveillance and testing: a simulation modeling study utilizing german "
    "multicenter data with federated machine learning",
    {
        "clients": [2, 4, 6],
        "partitions": ["iid", 0.1, 0.5, 1, 10],
        "repeats": 5,
        "rounds": 100,
        "first_patients": 100,
        "step_patients": 100,
        "steps": ["all"],
        "data.site": "",
        "data.test_fraction": 0.2,
        "model.hidden": [10, 5],
        "train.learning_rate": 1e-4,
        "train.batch": 8,
        "train.epochs": 1,
        "tep.antigen.youden": 0.5996,
        "tep.antigen.minutes": 20,
        "tep.antigen.cost": 15,
        "tep.antigen.waste": 20,
        "tep.pcr.youden": 0.8198,
        "tep.pcr.minutes": 300,
        "tep.pcr.cost": 15,
        "tep.pcr.waste": 30,
        "tep.digital.minutes": 60,
        "tep.digital.cost": 2.6,
        "tep.digital.waste": 0,
    },
    _unused,
)


def _cohort(record: Record) -> pd.DataFrame:
    """Each patient once."""
    rows = record.rows("patients")
    return rows if rows.empty else rows.drop_duplicates("patient")


def data(record: Record) -> Iterator[str]:
    yield (
        "The paper has 3,528 patients, 2,581 of them positive, with age and 13 lab values in "
        "grades. Its data is private."
    )
    cohort = _cohort(record)
    if not cohort.empty:
        yield (
            f"This run has {len(cohort):,} patients and {record['scaling']['feature'].nunique()} "
            f"features, from {record.attrs['data']}."
        )
    if record.config.get("threshold") == "auto":
        yield "Each model here chooses its threshold, which the preset paper keeps at 0.5."
    if set(record.rows("youden").get("partition", [])) - {"iid", "site"}:
        yield "Dirichlet shares are random, so with the same α our clients differ from the paper's."


def _own(record: Record) -> dict[tuple[int, str, int | str, str], str]:
    cohort = _cohort(record)
    trained_on = 0 if cohort.empty else len(cohort) - len(where(cohort, client=SERVER))
    return {
        (row["clients"], row["partition"], size, row["method"]): row["text"]
        for row in youden_texts(record).to_dict("records")
        for size in [row["per_client"], *([ALL] if row["patients"] == trained_on else [])]
    }


def blocks(record: Record) -> Iterator[Block]:
    yield from differences(record, PAPER, data(record))
    if not record.synthetic and record.config.get("tep.rivals") != "covid":
        yield "Its tables are of COVID-19, and are left out unless a run has tep.rivals = covid."
        return
    own = _own(record)
    for title, column, is_iid in (
        ("Its Table 3: Youden's index of IID clients", "Patients each", True),
        ("Its Table 4: Youden's index of uneven clients, with all patients", "α", False),
    ):
        ran = [key for key in YOUDEN if any((*key, method) in own for method in METHODS)]
        keys = [key for key in ran if (key[1] == "iid") == is_iid]
        if not keys:
            continue
        cells = {
            ("", "Clients"): [str(key[0]) for key in keys],
            ("", column): [str(key[2] if is_iid else key[1]) for key in keys],
        }
        for place, method in enumerate(METHODS):
            if not any((*key, method) in own for key in keys):
                continue
            cells[method, "Paper"] = [spread(*YOUDEN[key][place]) for key in keys]
            cells[method, ours(record)] = [own.get((*key, method), UNDEFINED) for key in keys]
        caption = "Only what this run has too." + (
            " “all” is 1,410, 705 and 470 patients each in the paper, and this run's whole share."
            * is_iid
        )
        yield Table(title, pd.DataFrame(cells), caption, names=2)

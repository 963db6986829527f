"""`compare`, on copies of one record whose results are replaced through h5py."""

import hashlib
import itertools
import math
import random
import re
import shutil
import struct

import h5py
import numpy as np
import pytest

RUN = ["run", "surveillance", "--device", "cpu", "--set", "rounds=3"]
SCORE = {"status": "ok", "n": 200, "tp": 50, "precision": 0.5, "loss": 0.25, "epochs": 3}
TEXT = h5py.string_dtype("utf-8", 64)
NAMES = (f"forged-{number}.h5" for number in itertools.count())


def encoded(cell):
    if isinstance(cell, str):
        return encoded(len(cell.encode())) + cell.encode()
    return struct.pack("<q" if isinstance(cell, int) else "<d", cell)


def digest_of(tables):
    """As docs/record.md defines it."""
    digest = hashlib.sha256()
    for name, rows in sorted(item for item in tables.items() if item[1]):
        columns = sorted(rows[0])
        digest.update(encoded(name) + encoded(len(rows)) + encoded(len(columns)))
        for column in columns:
            digest.update(
                encoded(column) + {int: b"i", float: b"f", str: b"s"}[type(rows[0][column])]
            )
        digest.update(b"".join(sorted(b"".join(encoded(row[c]) for c in columns) for row in rows)))
    return digest.hexdigest()


def write_table(file, name, rows, kind):
    file.pop(name, None)
    group = file.create_group(name, track_order=True)
    group.attrs["kind"] = kind
    for column in rows[0] if rows else []:
        cells = [row[column] for row in rows]
        group[column] = np.array(cells, TEXT if isinstance(cells[0], str) else None)


@pytest.fixture(scope="module")
def original(fedbench):
    fedbench(*RUN, "--out", "original.h5")
    return "original.h5"


@pytest.fixture(scope="module")
def forge(fedbench, original):
    def make(status="complete", measurements=None, **tables):
        name = next(NAMES)
        shutil.copy(fedbench.folder / original, fedbench.folder / name)
        tables = {"rounds": [], "final": []} | tables
        with h5py.File(fedbench.folder / name, "r+") as file:
            for table in [key for key in file if file[key].attrs.get("kind") == "results"]:
                del file[table]
            for kind, group in [("results", tables), ("measurements", measurements or {})]:
                for table, rows in group.items():
                    write_table(file, table, rows, kind)
            file.attrs.update(digest=digest_of(tables), status=status)
        return name

    return make


def scores(rounds=3, clients=2):
    places = itertools.product(range(1, rounds + 1), range(clients))
    return [{"client": client, "round": round, **SCORE} for round, client in places]


def words(text):
    return [line.split() for line in text.splitlines()]


def test_other_ranks_and_run_settings_give_the_same_and_are_not_blamed(fedbench, original):
    fedbench(*RUN, "--out", "two.h5", "--set", "run.jobs_per_gpu=3", ranks=2)
    text = fedbench("compare", original, "two.h5").stdout
    assert text.splitlines()[-1].startswith("SAME")
    causes, harmless = text.split("bear only on time")
    assert "The settings, the data and the fingerprint are the same" in causes
    assert ["ranks", "1", "2"] in words(harmless)
    assert ["run.jobs_per_gpu", "8", "3"] in words(harmless)


def test_settings_data_and_fingerprint_are_named(fedbench, original):
    changes = ["--set", "data.synthetic_patients=900", "--set", "clients=2"]
    fedbench(*RUN, "--out", "other.h5", *changes, env={"ONEDNN_MAX_CPU_ISA": "SSE41"})
    text = fedbench("compare", original, "other.h5", code=1).stdout
    settings, data, fingerprint = re.split("The (?:data|fingerprint) differs", text)
    assert ["data.synthetic_patients", "3528", "900"] in words(settings)
    assert ["clients", "[2,", "6]", "[2]"] in words(settings)
    assert "checksum" in data
    assert ["env.ONEDNN_MAX_CPU_ISA", "(not", "set)", "SSE41"] in words(fingerprint)


def test_two_suites_differ_whatever_the_tolerance(fedbench, forge):
    first, second = forge(rounds=scores()), forge(rounds=scores())
    with h5py.File(fedbench.folder / second, "r+") as file:
        file.attrs["suite"] = "symptoms"
    assert "two suites" in fedbench("compare", first, second, "--tolerance", "9", code=1).stdout


@pytest.mark.parametrize("seed", range(5))
def test_the_earliest_changed_bit_is_found_in_any_order_of_rows(fedbench, forge, seed):
    chance = random.Random(seed)
    first, second = scores(12, 5), scores(12, 5)
    changed = chance.sample(second, 4)
    for row in changed:
        row["loss"] = math.nextafter(0.25, 1)
    chance.shuffle(second)
    text = fedbench("compare", forge(rounds=first), forge(rounds=second), code=1).stdout
    round, client = min((row["round"], row["client"]) for row in changed)
    assert f"in rounds, at round {round}, client {client}:" in text
    assert ["loss", "0.25", "0.25000000000000006"] in words(text)
    assert ["rounds", "60", "4", "0", "0"] in [line[:5] for line in words(text)]


@pytest.mark.parametrize(
    ("first", "second", "least"),
    [
        ({}, {"loss": 0.375}, 0.125),
        ({"loss": 6.0}, {"loss": 8.0}, 0.25),
        ({}, {"tp": 75}, 0.125),
        ({"loss": math.nan}, {"loss": math.nan, "precision": 0.75}, 0.25),
        ({"loss": 0.0}, {"loss": -0.0}, 0),
        ({}, {"epochs": 9}, 0),
        ({}, {"precision": math.nan}, 0),
        ({}, {"loss": math.nan}, None),
        ({}, {"loss": math.inf}, None),
        ({}, {"tp": -1}, None),
        ({}, {"n": 201}, None),
        ({}, {"status": "diverged"}, None),
        ({}, {"client": 7}, None),
    ],
)
def test_the_least_tolerance_that_passes(fedbench, forge, first, second, least):
    pair = [forge(rounds=[*scores()[:-1], scores()[-1] | cells]) for cells in (first, second)]
    assert "first difference is in rounds" in fedbench("compare", *pair, code=1).stdout
    if least is not None:
        assert "CLOSE" in fedbench("compare", *pair, "--tolerance", str(least)).stdout
    if least != 0:
        too_little = str(least * 0.99 if least else 1e9)
        text = fedbench("compare", *pair, "--tolerance", too_little, code=1).stdout
        assert "beyond the tolerance is in rounds, at round 3" in text


def test_a_study_that_stopped_earlier_is_judged_by_its_final_scores(fedbench, forge):
    def stopped_after(rounds, loss):
        final = [scores(rounds)[-1] | {"loss": loss, "sha256": str(loss)}]
        return forge(rounds=scores(rounds), final=final, kept=[{"slot": rounds}])

    pair = stopped_after(2, 0.25), stopped_after(3, 0.26)
    text = fedbench("compare", *pair, "--tolerance", "0.02").stdout
    assert "not judged by a tolerance: round, sha256" in text
    assert "is in final" in fedbench("compare", *pair, "--tolerance", "0.005", code=1).stdout


def test_no_tolerance_passes_without_scores(fedbench, forge):
    pair = forge(kept=[{"slot": 1}]), forge(kept=[{"slot": 2}])
    assert "DIFFERENT" in fedbench("compare", *pair, "--tolerance", "1", code=1).stdout


def test_a_column_that_one_side_lacks_is_named(fedbench, forge):
    wider = forge(rounds=[row | {"brier": 0.1} for row in scores()])
    assert (
        "do not share them: brier"
        in fedbench("compare", forge(rounds=scores()), wider, code=1).stdout
    )


def test_unfinished_runs_never_agree(fedbench, forge):
    whole, part = forge(rounds=scores(3)), forge("interrupted", rounds=scores(2))
    text = fedbench("compare", whole, part, "--tolerance", "1", code=1).stdout
    assert "B is not complete. Of the rows in both, 0 differ." in text
    assert "A is not" in fedbench("compare", forge("running"), whole, code=1).stdout
    assert "neither" in fedbench("compare", forge("failed"), forge("failed"), code=1).stdout


def test_a_phase_lasts_as_long_as_each_rounds_slowest_rank(fedbench, forge):
    def timed(*times):
        rows = [
            {"round": round, "rank": rank, "phase": "train", "seconds": seconds, "bytes": 0}
            for round, rank, seconds in times
        ]
        return forge(rounds=scores(), measurements={"timing": rows})

    first = timed((1, 0, 1.0), (1, 1, 4.0), (2, 0, 4.0), (2, 1, 2.0))
    text = fedbench("compare", first, timed((1, 0, 2.0))).stdout
    assert ["train", "8.000", "2.000", "0.25"] in words(text)


def test_a_fingerprint_that_changed_on_resuming_is_mentioned_as_plain_text(fedbench, forge):
    sessions = [{"ranks": 3, "changes": ""}, {"ranks": 1, "changes": "commit \x1b[2J"}]
    resumed = forge(rounds=scores(), measurements={"sessions": sessions})
    text = fedbench("compare", forge(rounds=scores()), resumed).stdout
    assert re.findall("resumed with another fingerprint: (.*)", text) == ["commit ?[2J"]
    assert "its times are of 2 sessions, on 3, then 1 ranks" in text


@pytest.mark.parametrize("tolerance", ["-1", "nan", "inf", "", "1%", "0,1", "1e999"])
def test_a_bad_tolerance_is_refused(fedbench, original, tolerance):
    assert (
        "--tolerance"
        in fedbench("compare", original, original, "--tolerance", tolerance, code=2).stderr
    )


def test_a_missing_record_is_bad_input(fedbench, original):
    assert "absent.h5" in fedbench("compare", original, "absent.h5", code=2).stderr

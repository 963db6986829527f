"""`show`, on records that are whole and on files that are not."""

import re

import h5py
import numpy as np
import pytest

TINY = [
    "models=mobilenetv2,resnet50,vgg16",
    "clients=2",
    "data.synthetic_train=120",
    "data.synthetic_test=60",
    "max_rounds=2",
]


@pytest.fixture(scope="module")
def printed(fedbench):
    settings = [word for setting in TINY for word in ["--set", setting]]
    return fedbench("run", "ensemble", "--device", "cpu", "--out", "run.h5", *settings).stdout


@pytest.fixture(scope="module")
def record(fedbench, printed):
    return fedbench.shown()


def rows(record, table, **cells):
    return [row for row in record["tables"][table] if cells.items() <= row.items()]


def test_show_repeats_what_run_printed(fedbench, printed):
    assert fedbench("show", "run.h5").stdout == printed


def test_the_summary_states_its_conditions(printed, record):
    assert record["synthetic"] is True
    assert "The data is synthetic" in printed
    assert printed.count("from scratch: mobilenetv2, resnet50, vgg16") == 1
    assert printed.count('selection = "val"') == 1


def test_json_is_what_h5py_reads(fedbench, record):
    with h5py.File(fedbench.folder / "run.h5") as file:
        assert (file.attrs["format_version"], file.attrs["status"]) == (1, "complete")
        assert dict(file.attrs).items() <= record.items()
        assert {"rounds", "final", "timing"} <= record["tables"].keys()
        for name, table in record["tables"].items():
            for column, values in file[name].items():
                cells = (values.asstr() if values.dtype.kind == "S" else values)[:].tolist()
                wanted = [None if cell != cell else cell for cell in cells]
                assert [row[column] for row in table] == wanted


def test_the_tables_show_the_records_figures(printed, record):
    lines = [line.replace("*", "").split() for line in printed.splitlines()]

    def figures(row, *names):
        return ["-" if row[name] is None else f"{row[name]:.4f}" for name in names]

    for model in ["mobilenetv2", "resnet50", "vgg16"]:
        (row,) = rows(record, "final", method="central", model=model)
        weighted = figures(row, "weighted_precision", "weighted_recall", "weighted_f1")
        assert [model, *weighted, *figures(row, "accuracy", "auc")] in lines
        local = rows(record, "rounds", method="local", model=model, split="test")
        assert ["1", model, *(f"{row['accuracy']:.4f}" for row in local)] in lines
    for row in rows(record, "rounds", method="global_ensemble"):
        rates = figures(row, "precision", "recall", "specificity", "f1", "accuracy", "auc")
        assert [str(row["round"]), str(row["members"]), *rates] in lines
    assert len(re.findall(r"\d\*", printed)) == len(rows(record, "kept", changed=1))


def test_the_gain_is_over_the_best_central_model(printed, record):
    best = max(rows(record, "final", method="central"), key=lambda r: (r["accuracy"], -r["loss"]))
    (ensemble,) = rows(record, "final", method="global_ensemble")
    found = re.search(r"gain over each .*? +(\S+) \[(\S+), (\S+)\] +(\S+)", printed)
    gain, low, high, in_auc = map(float, found.groups())
    best_auc = max(row["auc"] for row in rows(record, "final", method="central"))
    assert in_auc == pytest.approx(ensemble["auc"] - best_auc, abs=1e-4)
    assert gain == pytest.approx(ensemble["accuracy"] - best["accuracy"], abs=1e-4)
    assert low <= gain <= high
    ours, theirs = (row["tp"] + row["tn"] for row in [ensemble, best])
    assert (
        f"gets {ours} right and the most accurate central model, {best['model']}, gets {theirs}"
        in printed
    )


def test_awkward_text_stays_text(scripted):
    assert "a note ?[2J" in scripted("run", "ensemble", "--out", "run.h5").stdout
    record = scripted.shown()
    assert record["tables"]["steps"][0]["name"] == 'a"\ufffd\x1b'


def newer(file):
    file.attrs["format_version"] = 2


def foreign(file):
    del file.attrs["format_version"]


def edited(file):
    file["final/accuracy"][0] += 0.01


def ragged(file):
    file["timing/extra"] = np.arange(1000)


def enormous(file):
    file["timing"].create_dataset("extra", shape=(1 << 40,), dtype="f8", chunks=(8,))


@pytest.fixture
def copy(fedbench, printed):
    path = fedbench.folder / "copy.h5"
    path.write_bytes((fedbench.folder / "run.h5").read_bytes())
    return path


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (newer, "format version 2"),
        (foreign, "not a fedbench record"),
        (edited, "does not match the results"),
        (ragged, '"extra" has 1000 rows'),
        (enormous, "more rows than it holds"),
    ],
)
def test_a_changed_record_is_refused(fedbench, copy, change, complaint):
    with h5py.File(copy, "r+") as file:
        change(file)
    assert complaint in fedbench("show", copy, code=2).stderr


def test_a_users_additions_are_passed_over(fedbench, copy, record):
    with h5py.File(copy, "r+") as file:
        file.attrs["comment"] = "mine"
        file["mine/figure"] = np.eye(3)
    assert fedbench.shown(copy) == record


def test_other_files_are_refused_in_one_line(fedbench, copy):
    whole = copy.read_bytes()
    for content, complaint in [(whole[:9000], "damaged"), (b"a,b\n", "not an HDF5"), (b"", "not")]:
        copy.write_bytes(content)
        (line,) = fedbench("show", copy, code=2).stderr.splitlines()
        assert complaint in line
    assert "No such file" in fedbench("show", "absent.h5", code=2).stderr
    assert "not a file" in fedbench("show", "run.h5.d", code=2).stderr

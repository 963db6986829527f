"""What is written from a record of release 0.1.0 names no file, user or account."""

import hashlib
import sys
from unittest.mock import MagicMock

import h5py
import pytest
from fedbench_report import load
from fedbench_report.cli import main
from program import fedbench
from reports import RELEASED, altered, put, report

JOB = {"USER": "alice", "ACCOUNT": "proj7", "NAME": "alice-xray", "UID": "61234", "ID": "4711"}
PRIVATE = ["alice", "proj7", "61234", "john.doe", "Jane Roe"]


@pytest.fixture
def old(tmp_path):
    def make(error="cannot write /home/john.doe.", config=""):
        file = tmp_path / "old.h5"
        with altered(RELEASED / "ensemble-complete.h5", file) as record:
            record.attrs.update(data="/scratch/proj7/alice/xray", status="failed", error=error)
            text = record["config"][()].decode()
            del record["config"]
            record["config"] = text = f'file = "/home/john.doe/a.csv"\n{config}\n{text}'
            record["config"].attrs["sha256"] = hashlib.sha256(text.encode()).hexdigest()
            put(record, "notes", ["Weights: /work/alice_2/w, /home/john.doe."])
            put(record, "provenance/key", ["env.NCCL_X", *(f"env.SLURM_JOB_{key}" for key in JOB)])
            put(record, "provenance/value", ["/u/alice/topology.xml", *JOB.values()])
            put(record, "sessions/changes", ["/u/alice/old"] * len(record["sessions/host"]))
            put(record, "predictions/name", ["Jane Roe.png"] * len(record["predictions/label"]))
        return file

    return make


@pytest.mark.parametrize("error", ["cannot write /home/john.doe.", "sick/Jane Roe.PNG is damaged"])
def test_a_page_has_no_names_and_load_has_all(old, tmp_path, error):
    file = old(error)
    page = report(tmp_path / "a.html", file, RELEASED / "ensemble-complete.h5")
    assert [name for name in PRIVATE if name in page.text] == []
    assert ["Data", "/scratch/$ACCOUNT/$USER/xray"] in page.rows
    assert ["env.SLURM_JOB_ID", "4711"] in page.rows
    record = load(file)
    assert record.attrs["error"] == error and "alice" in set(record["provenance"]["value"])
    assert record["predictions"]["name"][0] == "Jane Roe.png"


def test_a_csv_export_has_no_names(old, tmp_path):
    """The program checks the digest, so the results keep the release's own file names."""
    file = old()
    with h5py.File(RELEASED / "ensemble-complete.h5") as released, h5py.File(file, "r+") as record:
        del record["predictions"]
        released.copy("predictions", record)
        assert "name" in record["predictions"]
        name = record["predictions/name"].asstr()[0]
    fedbench("export", file, "--csv", tmp_path / "tables")
    text = "".join(file.read_text() for file in (tmp_path / "tables").iterdir())
    assert [private for private in [*PRIVATE, name] if private in text] == []
    assert "/scratch/$ACCOUNT/$USER/xray" in text and "4711" in text


def test_mlflow_gets_no_names(old, monkeypatch):
    mlflow = MagicMock()
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setitem(sys.modules, "mlflow", mlflow)
    monkeypatch.setitem(sys.modules, "mlflow.entities", mlflow.entities)
    assert main(["mlflow", str(old()), "store"]) == 0
    sent = str(mlflow.mock_calls)
    assert "/home/$USER/a.csv" in sent and "/u/$USER/topology.xml" in sent
    assert [name for name in PRIVATE if name in sent] == []


def test_a_record_that_asked_for_names_keeps_them(old, tmp_path):
    page = report(tmp_path / "a.html", old(config="record.names = true"))
    assert ["Data", "/scratch/proj7/alice/xray"] in page.rows

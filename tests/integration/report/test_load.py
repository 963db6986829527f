import h5py
import pandas as pd
import pytest
from fedbench_report import InputError, load
from program import fedbench
from reports import RELEASED, SUITES, altered

RECORD = RELEASED / "symptoms-complete.h5"


@pytest.mark.parametrize("suite", SUITES)
def test_the_frames_are_what_the_program_shows(suite, request):
    file = request.getfixturevalue(suite).file
    shown = fedbench.shown(file)
    record = load(str(file))
    assert record.attrs.items() <= shown.items()
    assert record.config["train.batch"] == shown["config"]["train"]["batch"]
    assert sorted(record) == sorted(shown["tables"])
    for name, frame in record.items():
        assert isinstance(frame, pd.DataFrame)
        cells = frame.astype(object).where(frame.notna(), None)
        assert cells.to_dict("records") == shown["tables"][name], name


@pytest.mark.parametrize("suite", SUITES)
def test_a_running_record_gets_the_programs_digest(suite, request, tmp_path):
    run = request.getfixturevalue(suite)
    with altered(run.file, tmp_path / "a.h5") as record:
        record.attrs.update(status="running", digest="")
    assert load(tmp_path / "a.h5").attrs["digest"] == run.digest


def test_a_group_of_the_users_own_is_not_a_table(tmp_path):
    with altered(RECORD, tmp_path / "a.h5") as record:
        record["mine/matrix"] = [[1, 2], [3, 4]]
    assert list(load(tmp_path / "a.h5")) == list(load(RECORD))
    with pytest.raises(KeyError):
        load(tmp_path / "a.h5")["mine"]


def test_a_record_outlasts_its_file(tmp_path):
    file = tmp_path / "a.h5"
    file.write_bytes(RECORD.read_bytes())
    record = load(file)
    file.write_bytes(b"")
    assert record["symptoms"].equals(load(RECORD)["symptoms"])


def test_other_files_are_named(tmp_path):
    (tmp_path / "empty.h5").touch()
    (tmp_path / "cut.h5").write_bytes(RECORD.read_bytes()[:5000])
    h5py.File(tmp_path / "other.h5", "w").close()
    with altered(RECORD, tmp_path / "newer.h5") as record:
        record.attrs["format_version"] = 2
    for name, cause in {
        "missing": "No such file",
        "empty": "not a fedbench record",
        "cut": "damaged",
        "other": "HDF5, but not a fedbench record",
        "newer": "format version 2",
    }.items():
        with pytest.raises(InputError, match=f"{name}.h5.*{cause}"):
            load(tmp_path / f"{name}.h5")


def test_a_flipped_bit_in_a_column_is_noticed(tmp_path):
    with h5py.File(RECORD) as record:
        chunk = record["symptoms/score"].id.get_chunk_info(0)
    content = bytearray(RECORD.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    (tmp_path / "a.h5").write_bytes(content)
    with pytest.raises(InputError, match="a.h5 is damaged"):
        load(tmp_path / "a.h5")["symptoms"]

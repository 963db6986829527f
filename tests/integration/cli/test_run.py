"""`run` around a study: settings, the record's name, failures and exit codes."""

import os
import pty
import re

import h5py
import pytest

RUN = ["run", "ensemble", "--device", "cpu"]
RUN_TO_FILE = [*RUN, "--out", "run.h5"]


def attributes(program):
    with h5py.File(program.folder / "run.h5") as file:
        return dict(file.attrs)


def files(program):
    return {path: path.read_bytes() for path in program.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "a command is needed"),
        (["shwo"], 'did you mean "show"'),
        (["run"], "suite is required"),
        (["run", "ensembel"], "use ensemble"),
        ([*RUN, "--preset", "tiny"], "paper, scale, small, smoke"),
        ([*RUN, "--set", "max_round=2"], 'did you mean "max_rounds"'),
        ([*RUN, "--set", "precision=fp8"], "fp8"),
        ([*RUN, "--seed", "-1"], "must be at least 0"),
        ([*RUN, "--threads", "0"], "--threads"),
        ([*RUN, "--data", ""], "the path is empty"),
        ([*RUN, "--config", "absent.toml"], "absent.toml: No such file"),
        ([*RUN, "--config", "."], "Is a directory"),
        ([*RUN, "--out", ".", "--force"], "needs the name of a file"),
        (["run", "ensemble", "--device", "tpu"], "auto, cpu or cuda"),
        (["predict", "image.png"], "--run"),
        (["predict", "--run", "a.h5", "--model", "vgg16", "image.png"], "excludes"),
    ],
)
def test_bad_usage_is_named_and_leaves_nothing(scripted, arguments, complaint):
    result = scripted(*arguments, code=2)
    assert complaint in result.stderr
    assert not result.stdout
    assert not files(scripted)


@pytest.mark.parametrize("flag", ["--out", "--scratch"])
def test_an_unusable_folder_is_found_before_the_study(scripted, flag):
    (scripted.folder / "file").touch()
    errors = scripted(*RUN, flag, "file/below", code=2).stderr
    assert flag in errors
    assert "round 1" not in errors


def test_list_names_the_choices(scripted):
    assert {"ensemble", "smoke", "resnet152v2", "fedyogi", "cpu", "cuda"} <= set(
        scripted("list").stdout.split()
    )


def test_settings_layer_and_a_windows_file_reads_the_same(scripted):
    lines = ["\ufeff# mine", "", "seed = 5", "max_rounds = 7", "[train]", "batch = 3", "epochs = 9"]
    (scripted.folder / "my.toml").write_bytes("\r\n".join(lines).encode())
    scripted(*RUN_TO_FILE, "--set", "train.batch=4", "--config", "my.toml", "--seed", "6")
    config = scripted.shown()["config"]
    assert (config["seed"], config["max_rounds"]) == (6, 7)
    assert (config["train"]["batch"], config["train"]["epochs"]) == (4, 9)
    assert config["model"]["size"] == 32


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"seed = 1\nselection = test\n", "my.toml, line 2.*quotes"),
        (b"\n[train]\nepoch = 1\n", 'my.toml, line 3.*"train.epochs"'),
        (b"[train]\nseed = 1\n", 'did you mean "seed"'),
        (b"model.width = 0,5\n", "line 1.*decimal points"),
        (b'max_rounds = "3"\n', "must be a whole number"),
        ("seed = 1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_config_names_its_line_and_cause(scripted, content, complaint):
    (scripted.folder / "my.toml").write_bytes(content)
    assert re.search(complaint, scripted(*RUN, "--config", "my.toml", code=2).stderr, re.DOTALL)


def test_runs_without_a_name_get_their_own(scripted):
    runs = [scripted.start(*RUN) for _ in range(3)]
    names = {re.search("record: (.*)", run.communicate()[0])[1] for run in runs}
    assert len(names) == 3
    assert all(name.startswith("results/") and (scripted.folder / name).exists() for name in names)


def test_only_a_forced_run_that_begins_replaces_a_record(scripted):
    scripted(*RUN_TO_FILE)
    before = files(scripted)
    assert "--force" in scripted(*RUN_TO_FILE, code=2).stderr
    scripted(*RUN_TO_FILE, "--force", env={"FAULT": "input early 0"}, code=2)
    scripted(*RUN_TO_FILE, "--force", env={"FAULT": "crash early 0"}, code=3)
    assert files(scripted) == before
    scripted(*RUN_TO_FILE, "--force", "--seed", "1")
    assert [path.read_text() for path in (scripted.folder / "run.h5.d").iterdir()] == ["1"]


def test_a_running_record_can_be_shown_but_not_taken_until_its_run_is_killed(scripted):
    with scripted.start(*RUN_TO_FILE, env={"FAULT": "stall late 0"}) as first:
        assert "stalled\n" in first.stderr
        assert "partial" in scripted("show", "run.h5").stdout
        assert "another run" in scripted(*RUN_TO_FILE, "--force", code=2).stderr
        first.kill()
    assert attributes(scripted)["status"] == "running"
    scripted(*RUN_TO_FILE, "--force")
    assert attributes(scripted)["status"] == "complete"


@pytest.mark.parametrize(
    ("ranks", "fault", "code", "message"),
    [
        (1, "crash early 0", 3, "scripted fault"),
        (1, "check late 0", 1, "scripted fault"),
        (3, "input late 0 1 2", 2, "scripted fault"),
        (3, "crash late 0", 3, "rank 0: scripted fault"),
        (3, "input late 2", 2, "rank 2: scripted fault"),
        (4, "crash late 1 2 3", 3, "rank [123]: scripted fault"),
    ],
)
def test_a_failure_is_told_once_and_recorded(scripted, ranks, fault, code, message):
    errors = scripted(*RUN_TO_FILE, ranks=ranks, env={"FAULT": fault}, code=code).stderr
    (told,) = re.findall("^fedbench: (.*)", errors, re.MULTILINE)
    assert re.fullmatch(message, told)
    record = scripted.shown()
    assert (record["status"], record["error"]) == ("failed", told)
    assert ("steps" in record["tables"]) == ("late" in fault)
    assert record["data"] == "synthetic"


@pytest.mark.parametrize("mistake", [["--set", "nonsense=1"], ["--nonsense"]])
def test_bad_usage_under_mpirun_is_told_once(scripted, mistake):
    assert scripted(*RUN, *mistake, ranks=3, code=2).stderr.count("nonsense") == 1


def test_a_lone_run_needs_none_of_the_folders_that_open_mpi_shares_between_runs(scripted):
    (scripted.folder / "a_file").touch()
    scripted(*RUN_TO_FILE, env={"OMPI_MCA_orte_tmpdir_base": str(scripted.folder / "a_file")})
    assert attributes(scripted)["status"] == "complete"


def test_provenance_has_transport_settings_and_no_other_variable(scripted):
    env = {"NCCL_ALGO": "Ring", "LOADEDMODULES": "cuda/12:gcc", "MY_TOKEN": "private"}
    result = scripted(*RUN_TO_FILE, "--threads", "3", ranks=2, env=env)
    assert result.stdout.count("digest:") == result.stderr.count("device: cpu") == 1
    tables = scripted.shown()["tables"]
    facts = {row["key"]: row["value"] for row in tables["provenance"]}
    assert (facts["env.NCCL_ALGO"], facts["modules"]) == ("Ring", "cuda/12:gcc")
    assert facts["launcher"] == "mpirun"
    assert "private" not in facts.values()
    assert [(row["rank"], row["threads"]) for row in tables["ranks"]] == [(0, 3), (1, 3)]
    for row in tables["ranks"]:
        assert row["host"] == os.uname().nodename
        assert re.fullmatch(r"\d[-,\d]*", row["affinity"])


def test_a_terminal_gets_a_bar_and_a_log_does_not(scripted):
    screen, terminal = pty.openpty()
    scripted(*RUN, stderr=terminal)
    os.close(terminal)
    assert re.search(rb"round 1: \[#{8}-{8}\] 50%, about \d+ s left", os.read(screen, 4096))
    os.close(screen)
    assert "\x1b" not in scripted(*RUN).stderr


def test_a_records_config_is_a_config_file(scripted):
    scripted(*RUN_TO_FILE, "--seed", "3", "--set", "models=vgg16", "--set", "model.width=0.3")
    first = scripted.shown()["config"]
    with h5py.File(scripted.folder / "run.h5") as file:
        (scripted.folder / "again.toml").write_bytes(file["config"][()])
    scripted(*RUN_TO_FILE, "--force", "--preset", "paper", "--config", "again.toml")
    assert scripted.shown()["config"] == first


def test_output_that_cannot_be_written_is_a_failure_but_spares_the_record(scripted):
    with open("/dev/full", "w") as full:
        assert "No space" in scripted(*RUN_TO_FILE, stdout=full, code=3).stderr
    assert attributes(scripted)["status"] == "complete"


def test_a_record_without_its_weights_is_not_complete(scripted):
    assert "is missing" in scripted(*RUN_TO_FILE, env={"LOSE_WEIGHTS": "1"}, code=3).stderr
    assert attributes(scripted)["status"] == "failed"

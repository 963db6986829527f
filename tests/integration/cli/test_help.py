"""What the program says about itself: --help, --version and `list`."""

import re
import shlex
import tomllib

import h5py
import pytest


def commands_below(fedbench, *words):
    """Each command, with its help."""
    text = fedbench(*words, "--help").stdout
    if words:
        yield " ".join(words), text
    text = text.replace("SUBCOMMANDS:", "Subcommands:")  # As later versions of CLI11 write it.
    listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\w+) ", listed, re.MULTILINE):
        yield from commands_below(fedbench, *words, name)


def test_every_command_has_an_example_of_its_own_options(fedbench):
    helps = dict(commands_below(fedbench))
    assert {"run", "report", "export", "data", "data fetch", "data inspect"} <= helps.keys()
    for command, text in helps.items():
        options, examples = re.split(r"Examples?:", text)
        lines = re.findall(rf"fedbench {command}\b.*", examples)
        assert lines, command
        assert all(line.startswith("  ") for line in examples.strip("\n").splitlines()), command
        for word in shlex.split(" ".join(lines)):
            assert not word.startswith("--") or word.partition("=")[0] in options, command


def test_the_version_names_back_ends_and_libraries(fedbench):
    text = fedbench("--version").stdout
    assert re.match(r"fedbench \d+\.\d+\.\d+\ncommit \w+", text)
    assert re.search(r"Back ends\n  cpu +\S.*\n  cuda +\S", text)
    for library in ["MPI", "HDF5", "oneDNN", "Highway", "libcurl", "libzip", "libpng"]:
        assert re.search(rf"^  {library} .*\d+\.\d+", text, re.MULTILINE), library


@pytest.mark.parametrize("suite", ["ensemble", "strategies", "surveillance", "symptoms"])
def test_a_printed_preset_has_every_setting(fedbench, suite):
    smoke = tomllib.loads(fedbench("list", suite).stdout)
    paper = tomllib.loads(fedbench("list", suite, "--preset", "paper").stdout)
    assert smoke != paper
    assert smoke.keys() == paper.keys() >= {"seed", "train", "privacy"}


def test_a_printed_preset_is_a_config_that_overrides_another(scripted):
    printed = scripted("list", "ensemble", "--preset", "small").stdout
    (scripted.folder / "my.toml").write_text(printed)
    scripted("run", "ensemble", "--config", "my.toml", "--out", "config.h5")
    scripted("run", "ensemble", "--preset", "small", "--out", "preset.h5")
    for name in ["config.h5", "preset.h5"]:
        with h5py.File(scripted.folder / name) as record:
            assert tomllib.loads(record["config"].asstr()[()]) == tomllib.loads(printed)
    assert "use paper, scale" in scripted("list", "ensemble", "--preset", "big", code=2).stderr

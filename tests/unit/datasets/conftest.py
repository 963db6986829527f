"""Runs the readers through the dump_dataset program, whose path is in $DUMP_DATASET."""

import re
import shlex
from collections import namedtuple

import numpy as np
import pytest
from PIL import Image
from program import Program

Catalogue = namedtuple("Catalogue", "checksum channels classes notes samples")
Sample = namedtuple("Sample", "name label split source patient group")
SPLITS = ["train", "val", "test", None]


class Reader:
    def __init__(self, scratch, settings=()):
        self.scratch = scratch
        self.settings = settings

    def given(self, **settings):
        """With settings data.*"""
        return Reader(
            self.scratch, [*self.settings, *(f"data.{k}={v}" for k, v in settings.items())]
        )

    def advised(self, path):
        """With the first line of settings in its refusal, as a shell reads them."""
        line = re.search(r"--set .*", self.refusal(path))[0].split(";")[0]
        return Reader(self.scratch, [*self.settings, *shlex.split(line)[1::2]])

    def run(self, path, *arguments, labelled=True, status=0, launcher=()):
        mode = "labelled" if labelled else "unlabelled"
        env = {"DUMP_SETTINGS": "\n".join(self.settings)}
        done = Program(beside="dump_dataset")(
            mode, path, *arguments, under=launcher, env=env, code=status
        )
        return done.stderr if status else done.stdout

    def scan(self, path, labelled=True):
        checksum, channels, classes, notes, *rows = self.run(path, labelled=labelled).splitlines()
        samples = [
            Sample(name, int(label), SPLITS[int(split)], source, patient, int(group))
            for name, label, split, source, patient, group in (row.split("\t") for row in rows)
        ]
        return Catalogue(checksum, int(channels), classes.split("\t"), notes, samples)

    def pixels(self, path, size, indices=(), labelled=False):
        """[count, size, size], with a last axis of 3 if the data has colour."""
        output = self.run(path, size, self.scratch, *indices, labelled=labelled)
        colour = (3,) if output.splitlines()[1] == "3" else ()
        return np.fromfile(self.scratch, np.uint8).reshape(-1, size, size, *colour)

    def refusal(self, path):
        return self.run(path, status=2)

    def refusal_in_little_memory(self, path):
        """An allocation that 32 MiB cannot hold ends the reader with another status."""
        return self.run(path, labelled=False, status=2, launcher=["prlimit", f"--data={32 << 20}"])


@pytest.fixture
def reader(tmp_path_factory):
    return Reader(tmp_path_factory.mktemp("reader") / "pixels")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def put_images():
    """Saves grey noise under each name. The n-th image of every call is the same."""

    def put(folder, *names):
        for seed, name in enumerate(names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            noise = np.random.default_rng(seed).integers(0, 256, (32, 32), np.uint8)
            Image.fromarray(noise).save(folder / name)
        return folder

    return put

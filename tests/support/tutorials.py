"""Runs a tutorial's commands, and holds the output that it shows to the real one."""

import os
import re
import subprocess

from program import LOCAL_MPI, ROOT, Program


def words_of(line):
    """Figures, units and digests differ between machines."""
    return " ".join(re.findall(r"\b[A-Za-z_]{4,}\b", line))


def follow(name, folder, environment=None):
    """A block marked `sh setup` installs fedbench, which the tests in install/ cover."""
    page = (ROOT / f"docs/tutorial-{name}.md").read_text()
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", page, flags=re.DOTALL | re.MULTILINE)
    environment = (environment or dict(os.environ)) | LOCAL_MPI
    environment["PATH"] = f"{Program().path.parent}:/usr/bin:{environment['PATH']}"
    printed: list[str] = []
    for kind, text in blocks:
        if kind == "text":
            for line in text.splitlines():
                assert any(words_of(line) in real for real in printed), (line, printed)
            continue
        words = ["bash", "-ec", f"exec 2>&1\n{text}"]
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, text + done.stdout
        printed = [words_of(line) for line in done.stdout.splitlines()]
    assert {kind for kind, _ in blocks} == {"sh", "text"}

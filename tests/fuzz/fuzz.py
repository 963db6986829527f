"""Builds the fuzzer and runs one target for $FEDBENCH_FUZZ_SECONDS, or repeats its findings.

Inputs have up to 4 KiB, and the corpus stays in build/fuzz/corpus/. Packaged libraries, such as
libzip and DCMTK, are not instrumented. To repeat a finding:

    /usr/bin/python3 tests/fuzz/fuzz.py build/fuzz npy build/fuzz/npy-crash-*
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import SEEDS, WORDS

COMPILER = "clang++-19"
SKIPPED = 77
# No input of this length needs so large an allocation, unless a header's word is taken for it.
LIMITS = ["-max_len=4096", "-malloc_limit_mb=16", "-timeout=20"]
# A short compressed image may well be of the largest size, and DCMTK takes a length on trust.
IMAGE_LIMITS = ["-malloc_limit_mb=4200", "-rss_limit_mb=4200", "-timeout=60"]


def build(folder: Path) -> None:
    source = Path(__file__).parent / "program"
    configure = ["cmake", f"-S{source}", f"-B{folder}", f"-DCMAKE_CXX_COMPILER={COMPILER}"]
    subprocess.run(configure, check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True)


def run(folder: Path, target: str, *arguments: str | Path) -> tuple[int, int]:
    """How many inputs were accepted, and how many refused. Exits on a finding."""
    command = [f"{folder}/fuzzer", f"--{target}", f"-artifact_prefix={folder}/{target}-", *LIMITS]
    command += IMAGE_LIMITS if target == "image" else []
    # The leak check needs ptrace, which containers often deny.
    environment = {"ASAN_OPTIONS": "detect_leaks=0"} | dict(os.environ)
    # In memory, since some targets write a file for each input.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        done = subprocess.run(
            [*command, *arguments], cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True
        )
    if done.returncode != 0:
        sys.exit(f"{target}: a finding; see above")
    accepted, refused = map(int, re.findall(r"\d+", done.stdout))
    return accepted, refused


def fuzz(folder: Path, target: str) -> None:
    corpus = folder / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = {corpus / f"seed-{number}": seed for number, seed in enumerate(SEEDS[target])}
    for path, seed in seeds.items():
        path.write_bytes(seed)
    if run(folder, target, *seeds)[1] > 0:
        sys.exit(f"{target}: a seed is refused, so the parser's far end may not be reached")

    words = folder / "words.dict"
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))
    seconds = os.environ.get("FEDBENCH_FUZZ_SECONDS", "30")
    # With a mutator of ours, libFuzzer would otherwise not try short inputs first.
    options = [f"-max_total_time={seconds}", f"-dict={words}", "-len_control=100"]
    accepted, refused = run(folder, target, *options, corpus)
    print(f"{target}: {accepted + refused} inputs, {accepted} accepted, no finding")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the build, the corpus and the findings")
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument("findings", type=Path, nargs="*", help="inputs to run once")
    arguments = parser.parse_args()
    if not shutil.which(COMPILER):
        print(f"There is no {COMPILER}; ./run test --full installs it.")
        return SKIPPED
    folder = arguments.folder.resolve()
    build(folder)
    if arguments.findings:
        run(folder, arguments.target, *(path.resolve() for path in arguments.findings))
    else:
        fuzz(folder, arguments.target)
    return 0


if __name__ == "__main__":
    sys.exit(main())

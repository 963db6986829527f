"""Runs clang-tidy on a configured build, with each target's sources joined into one unit.

Most of clang-tidy's time goes on the standard library's headers, so a unit takes little longer than
one file. Sources that do not compile together, say for a private name in common, are taken apart.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Warnings are the compiler's job, and one of Highway's instruction sets stands for them all.
EXTRA_FLAGS = ("-w", "-ferror-limit=0", "-DHWY_COMPILE_ONLY_STATIC")
# clang-tidy refuses to run with no check at all.
PARSE_ONLY = "--checks=-*,misc-unused-alias-decls"

Flags = tuple[str, ...]


def read_targets(build: Path) -> dict[tuple[str, Flags], list[str]]:
    """Each C++ source once, by the target and the flags that it is compiled with."""
    targets = defaultdict(list)
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = entry["file"], shlex.split(entry["command"])
        generated = Path(source).is_relative_to(build) and "/Unity/" not in source
        # clang-tidy 19 cannot parse CUDA 13; tests/support/cuda_host compiles those files as C++.
        if generated or source in seen or "-forward-unknown-to-host-compiler" in words:
            continue
        seen.add(source)
        output = words.index("-o")
        target = Path(words[output + 1].split(".dir/")[0]).name
        targets[target, tuple(words[1:output])].append(source)
    return targets


def run_tidy(sources: list[str], flags: Flags, *options: str) -> str:
    """What clang-tidy has against the sources; empty if nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
        command += [f"--header-filter=^{re.escape(str(ROOT))}/", *options, unit.name]
        done = subprocess.run(
            [*command, "--", *flags, *EXTRA_FLAGS], capture_output=True, text=True, check=False
        )
    return "" if done.returncode == 0 else done.stdout or done.stderr


def findings(sources: list[str], flags: Flags) -> str:
    errors = run_tidy(sources, flags, PARSE_ONLY) if len(sources) > 1 else ""
    if "clang-diagnostic-error" not in errors:
        return run_tidy(sources, flags)
    # A note points at the earlier declaration that a later source ran into.
    clashing = [name for name in sources if re.search(rf"{re.escape(name)}[:\d]+ note", errors)]
    if len(clashing) in (0, len(sources)):
        clashing = sources[len(sources) // 2 :]
    rest = [name for name in sources if name not in clashing]
    return findings(rest, flags) + findings(clashing, flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", help="CMake targets; by default, all")
    arguments = parser.parse_args()
    jobs = [
        (sources, flags)
        for (target, flags), sources in read_targets(arguments.build.resolve()).items()
        if target in arguments.targets or not arguments.targets
    ]
    if not jobs:
        parser.error("there are no such targets")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        report = "".join(pool.map(lambda job: findings(*job), jobs))
    print(report, end="")
    return 1 if report else 0


if __name__ == "__main__":
    sys.exit(main())

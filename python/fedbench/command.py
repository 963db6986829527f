"""The `fedbench` command of a wheel, which becomes the program within the package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("FEDBENCH_PYTHON", sys.executable)
    program = str(Path(__file__).parent / "bin" / "fedbench")
    os.execv(program, [program, *sys.argv[1:]])

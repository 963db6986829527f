"""The one way in which tests start the program, or a driver that is built with it."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/recovery/released"
# Ranks meet in shared memory and on loopback, whatever else the machine has.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
# A child's peak memory starts at its parent's, so a small process stands between pytest and it.
PRINT_PEAK = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)


def mpirun(ranks: int) -> list[str]:
    return ["mpirun", "--oversubscribe", "-n", str(ranks)]


def set_options(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@dataclass(frozen=True)
class Program:
    """$FEDBENCH, or the program named `beside` it. It runs in `folder`."""

    beside: str = ""
    folder: Path | None = None

    @property
    def path(self) -> Path:
        path = Path(os.environ["FEDBENCH"])
        return path.with_name(self.beside) if self.beside else path

    def start(
        self,
        *arguments: object,
        ranks: int = 1,
        under: Sequence[object] = (),
        env: Mapping[str, str] | None = None,
        **popen: Any,
    ) -> "subprocess.Popen[str]":
        """`under` is a command that runs the rest. One rank starts with no launcher.
        The streams are text, or bytes with `errors=None`."""
        words = [*under, *(mpirun(ranks) if ranks > 1 else []), self.path, *arguments]
        usual: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        usual |= {"cwd": self.folder, "errors": "replace"}
        return subprocess.Popen(
            [str(word) for word in words],
            env=os.environ | LOCAL_MPI | dict(env or {}),
            **usual | popen,
        )

    def __call__(
        self, *arguments: object, code: int | None = 0, **how: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Runs to the end, which must be with `code`, unless that is None."""
        with self.start(*arguments, **how) as process:
            try:
                out, err = process.communicate(timeout=2000)
            finally:
                process.terminate()
        assert code in (None, process.returncode), f"{out}\n{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def shown(self, file: object = "run.h5") -> Any:
        return json.loads(self("show", file, "--json").stdout)

    def peak_bytes(self, *arguments: object, **how: Any) -> int:
        """The peak memory of the rank whose peak is highest."""
        return int(self(*arguments, under=[sys.executable, "-S", "-c", PRINT_PEAK], **how).stdout)


fedbench = Program()

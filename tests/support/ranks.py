"""Finds a rank among the machine's processes, for tests that freeze or inspect it."""

import contextlib
from pathlib import Path


def rank_process(folder: Path, rank: int) -> int:
    """The process number of that rank of the one run whose working folder is `folder`."""
    signs = {f"{name}={rank}".encode() for name in ("PMIX_RANK", "PMI_RANK")}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (
                (process / "cwd").readlink() == folder
                and (process / "exe").readlink().name == "fedbench"
                and signs & set((process / "environ").read_bytes().split(b"\0"))
            ):
                return int(process.name)
    raise LookupError(f"no rank {rank} runs in {folder}")

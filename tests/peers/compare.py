#!/usr/bin/env python3
"""Times fedbench and its peers in turns on the same cores. See docs/results.md.

Each row's raw output goes to FOLDER/ROW.json as soon as it is done, and FOLDER/table.md is made
from all such files. The peers are installed in build/peers-venv, unless FEDBENCH_PEER_PYTHON names
a Python that has tests/peers/requirements.txt. It exits with 1 if a row or a check fails, but not
for a missed target. A new row is `measure(session)` in row_NAME.py, and an entry in ROWS.
"""

import argparse
import fcntl
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from comparison_table import markdown
from measuring import PEERS_ALLOCATOR, RESULT_FILE, Request

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


class Row(NamedTuple):
    script: str
    cores: int
    turns: int


ROWS = {
    "training": Row("row_training.py", cores=1, turns=3),
    "compile": Row("row_training.py", cores=1, turns=1),
    "memory": Row("row_memory.py", cores=2, turns=1),
    "inference": Row("row_inference.py", cores=1, turns=3),
    "python": Row("row_python.py", cores=1, turns=3),
    "lenet": Row("row_lenet.py", cores=1, turns=9),
    "niid-bench": Row("row_niid_bench.py", cores=1, turns=2),
    "cross-device": Row("row_cross_device.py", cores=1, turns=3),
    "aggregation": Row("row_aggregation.py", cores=1, turns=5),
    "ranks": Row("row_ranks.py", cores=2, turns=3),
    "surveillance": Row("row_surveillance.py", cores=2, turns=3),
    "client-step": Row("row_client_step.py", cores=1, turns=9),
    "symptoms": Row("row_symptoms.py", cores=2, turns=1),
}
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PFL_PYTORCH_DEVICE": "cpu",
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--fedbench", type=Path, default=ROOT / "build/fedbench", help="default: build/fedbench")
    add("--out", type=Path, help="default: results/peers, or results/peers-quick")
    add("--cores", type=int, nargs="+", help="a row takes the first one or two; default: ours")
    add("--only", nargs="+", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    add("--repeats", type=int, help="the turns of each side; default: the row's, or 1 with --quick")
    add("--quick", action="store_true", help="tiny sizes, to test this command")
    add("--force", action="store_true", help="measure again the rows that the folder has")
    add("--patients", type=Path, metavar="FILE.csv", help="--data for the surveillance study")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of that study")
    options = parser.parse_args()

    options.only = list(dict.fromkeys(options.only or ROWS))
    options.cores = options.cores or sorted(os.sched_getaffinity(0))
    options.out = options.out or ROOT / (
        "results/peers-quick" if options.quick else "results/peers"
    )
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not (options.fedbench.is_file() and os.access(options.fedbench, os.X_OK)):
        parser.error(f"{options.fedbench} is no program: ./run build makes it")
    if options.patients and not options.patients.is_file():
        parser.error(f"--patients: there is no file {options.patients}")
    if len(set(options.cores) & set(range(os.cpu_count() or 1))) < len(options.cores):
        parser.error(f"--cores must be distinct, and from 0 to {(os.cpu_count() or 1) - 1}")
    short = [row for row in options.only if ROWS[row].cores > len(options.cores)]
    if short and not options.quick:
        parser.error(f"these rows need two cores: {', '.join(short)}")
    return options


def peers_python() -> str:
    if python := os.environ.get("FEDBENCH_PEER_PYTHON"):
        return os.path.abspath(shutil.which(python) or python)
    folder = ROOT / "build/peers-venv"
    subprocess.run([ROOT / "scripts/make-venv", folder, HERE / "requirements.txt"], check=True)
    return str(folder / "bin/python")


def hardware(cores: list[int]) -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    details = [f"{key} {cpu[key]}" for key in ("cpu family", "model") if key in cpu]
    flags = cpu.get("flags", "").split()
    details += [flag for flag in ("avx2", "avx512f", "hypervisor") if flag in flags]
    return {
        "cpu": f"{cpu.get('model name', platform.machine())} ({', '.join(details)})",
        "cpus": os.cpu_count(),
        "cores": cores,
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "libc": " ".join(platform.libc_ver()),
        "load_before": os.getloadavg()[0],
    }


def measure(row: str, options: argparse.Namespace, python: str) -> dict[str, Any]:
    """The row's raw output. It names files without their folders."""
    script, wanted, turns = ROWS[row]
    turns = options.repeats or (1 if options.quick else turns)
    cores = (options.cores * wanted)[:wanted]
    program = str(options.fedbench.absolute())
    settings = [f"--set={setting}" for setting in options.set]
    command = ["tests/peers/compare.py", "--only", row, "--cores", *map(str, dict.fromkeys(cores))]
    command += ["--repeats", str(turns), *["--quick"] * options.quick]
    with tempfile.TemporaryDirectory() as folder:
        patients = []
        if options.patients:
            Path(folder, options.patients.name).symlink_to(options.patients.absolute())
            patients = [f"--data=./{options.patients.name}"]
        if row == "surveillance":
            command += [*(["--patients", options.patients.name] if patients else []), *settings]
        request = Request(row, program, cores, turns, options.quick, patients + settings)
        raw = {
            "row": row,
            "command": shlex.join(command),
            "quick": options.quick,
            "fedbench": subprocess.check_output([program, "--version"], text=True).splitlines(),
            "hardware": hardware(cores),
            "environment": ENVIRONMENT | PEERS_ALLOCATOR,
        }
        pinned = ["taskset", "-c", ",".join(map(str, cores)), python, "-B", str(HERE / script)]
        environment = os.environ | ENVIRONMENT | PEERS_ALLOCATOR | {"FEDBENCH": program}
        environment["PYTHONPATH"] = str(Path(program).parent / "share/fedbench/python")
        start = time.perf_counter()
        words = [*pinned, json.dumps(asdict(request))]
        subprocess.run(words, cwd=folder, env=environment, stdout=sys.stderr, check=True)
        raw["seconds"] = round(time.perf_counter() - start)
        return raw | json.loads(Path(folder, RESULT_FILE).read_text())


def write_whole(file: Path, text: str) -> None:
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    partial.write_text(text, encoding="utf-8")
    partial.replace(file)


def write_table(folder: Path) -> str:
    """Under a lock, since another command may be adding a row."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        files = [folder / f"{row}.json" for row in ROWS]
        text = markdown([json.loads(file.read_bytes()) for file in files if file.exists()])
        write_whole(folder / "table.md", text)
        return text
    finally:
        os.close(lock)


def is_kept(file: Path, options: argparse.Namespace) -> bool:
    """Only --force replaces a measurement, but a real one replaces a quick one."""
    if options.force or not file.exists():
        return False
    return bool(options.quick or not json.loads(file.read_bytes())["quick"])


def main() -> int:
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for row in options.only:
        file = options.out / f"{row}.json"
        if is_kept(file, options):
            print(f"{row}: kept; --force measures it again", file=sys.stderr)
            continue
        python = peers_python()
        print(f"{row}: measuring", file=sys.stderr)
        try:
            raw = measure(row, options, python)
        except subprocess.CalledProcessError:
            failed.append(row)
            continue
        write_whole(file, json.dumps(raw, indent=1, ensure_ascii=False) + "\n")
        write_table(options.out)
        print(f"{row}: done in {raw['seconds']} s", file=sys.stderr)
    print(write_table(options.out), end="")
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, json.JSONDecodeError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare.py: {error}")

"""Checks that a layer includes only the layers before it, and vendor headers stay in back ends."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders that may include each vendor's headers.
VENDOR_HOMES = {
    r"(cuda|cudnn|cublas|nccl|nvml)\w*\.h|(cub|cuda|nvtx3)/.*": ("kernels/cuda/", "mpi/nccl/"),
    r"dnnl.*|(oneapi|hwy)/.*": ("kernels/cpu/",),
    r"hdf5\.h|H5.*": ("record/",),
}
# Like the layers, each may include only those before it.
FEDERATION_PARTS = [
    f"federation/{part}/"
    for part in (
        "metrics",
        "aggregation",
        "strategies",
        "clients",
        "simulation",
        "trainers",
        "ensemble",
    )
]
SOURCE_SUFFIXES = {".cpp", ".hpp", ".h", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def read_layers(root: Path) -> list[str]:
    (layers,) = re.findall(r"set\(FEDBENCH_LAYERS (.+)\)", (root / "CMakeLists.txt").read_text())
    return str(layers).split()


def objection(source: str, header: str, quoted: bool, allowed: list[str]) -> str | None:
    if header == "fmt/core.h":
        return "newer versions of it lack fmt::format, so include fmt/format.h"
    for pattern, homes in VENDOR_HOMES.items():
        if re.fullmatch(pattern, header):
            return None if source.startswith(homes) else f"it belongs in {' or '.join(homes)}"
    for depth, part in enumerate(FEDERATION_PARTS, start=1):
        if source.startswith(part) and header.startswith(tuple(FEDERATION_PARTS[depth:])):
            return f"it comes after {part}"
    # A bare name is a generated header, or one from the source's own folder.
    if quoted and "/" in header and (header.split("/")[0] not in allowed or ".." in header):
        return f"this layer may include only {', '.join(allowed)}, by paths from the root"
    return None


def violations(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    for depth, layer in enumerate(layers, start=1):
        for path in sorted((root / layer).rglob("*")):
            if path.suffix not in SOURCE_SUFFIXES:
                continue
            source = path.relative_to(root).as_posix()
            for number, line in enumerate(path.read_text().splitlines(), start=1):
                include = INCLUDE.match(line)
                if not include:
                    continue
                if reason := objection(source, include[2], include[1] == '"', layers[:depth]):
                    yield f"{source}:{number}: {include[2]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)

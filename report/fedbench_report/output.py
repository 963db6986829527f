"""Reads a report's inputs and writes its files. None is left half-written, and no input is lost."""

import os
from collections.abc import Sequence
from pathlib import Path

import h5py

from .benchmarks import Benchmarks
from .compose import compose
from .errors import InputError
from .page import html
from .record import Record
from .shareable import ShareableRecord
from .style import drawing


def _read(path: Path) -> Record | Benchmarks:
    if path.is_dir():
        raise InputError(f"{path} is a folder, and not a record or benchmark JSON")
    is_record = path.suffix == ".h5" or (os.access(path, os.R_OK) and h5py.is_hdf5(path))
    return ShareableRecord(path) if is_record else Benchmarks(path)


def _check_target(target: Path, inputs: Sequence[Path]) -> None:
    if not target.exists():
        return
    if any(target.samefile(path) for path in inputs):
        raise InputError(f"{target} is an input, and would be overwritten")
    if not target.is_file():
        raise InputError(f"{target} exists and is not a file, so it is not replaced")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in the folder {folder}")


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".fedbench-report-{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {target}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def write_report(paths: Sequence[Path], out: Path, figures: Path | None = None) -> int:
    """Returns the number of figures."""
    # As after `--out *.h5`, where the first record is taken for the page.
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} must end in .html; for PDF and PNG, add --figures DIR")
    inputs = [_read(path) for path in paths]
    _check_target(out, paths)
    if figures and figures.resolve() == out.resolve():
        raise InputError(f"--out and --figures are both {out}")
    with drawing():
        sections = compose(inputs)
        for folder in filter(None, [figures, out.parent]):
            _make_folder(folder)
        files = {out: html("fedbench report", sections)}
        charts = {f"{part.name}-{chart.name}": chart for part in sections for chart in part.charts}
        if figures:
            for name, chart in charts.items():
                for kind in ("pdf", "png"):
                    target = figures / f"{name}.{kind}"
                    _check_target(target, paths)
                    files[target] = chart.image(kind)
    for target, content in files.items():
        _replace(target, content)
    return len(charts)

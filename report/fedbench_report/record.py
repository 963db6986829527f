"""A run's HDF5 record as pandas frames. docs/record.md defines the format."""

import io
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from .digest import digest_of
from .errors import InputError

FORMAT_VERSION = 1
SERVER = -1


def _column(dataset: h5py.Dataset) -> Any:
    values = dataset[:]
    if values.dtype.kind != "S":
        return values
    # A million rows hold a few distinct names, and each is decoded once.
    names, places = np.unique(values, return_inverse=True)
    return np.array([name.decode(errors="replace") for name in names], dtype=object)[places]


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Record(Mapping[str, pd.DataFrame]):
    """A record's tables by name, each read when it is first used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._frames: dict[str, pd.DataFrame] = {}
        try:
            is_hdf5 = h5py.is_hdf5(path) if path.stat().st_size else False
            # A copy in memory takes no lock, and stays whole while a run replaces the file.
            content = path.read_bytes() if is_hdf5 else None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from error
        if content is None:
            raise InputError(f"{path} is not a fedbench record")
        with self._noticing_damage():
            self._file = h5py.File(io.BytesIO(content))
            self.attrs: dict[str, Any] = {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in self._file.attrs.items()
            }
            self._check_version()
            self.attrs["digest"] = self.attrs["digest"] or digest_of(self._file)
            self.suite: str = self.attrs["suite"]
            self.status: str = self.attrs["status"]
            self.finished = self.status in ("complete", "diverged", "overflow")
            self.synthetic = bool(self.attrs["synthetic"])
            self._read_config(self._file["config"][()].decode(errors="replace"))
            self.notes: list[str] = list(_column(self._file["notes"]))
            self._names = [name for name, item in self._file.items() if "kind" in item.attrs]

    def _read_config(self, text: str) -> None:
        self.config_text = text
        self.config: dict[str, Any] = dict(_flatten(tomllib.loads(text)))

    def _check_version(self) -> None:
        version = self.attrs.get("format_version")
        if version is None:
            raise InputError(f"{self.path} is HDF5, but not a fedbench record")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads {FORMAT_VERSION}"
            )

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, KeyError, ValueError, RuntimeError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged: {error}") from error

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._names:
            raise KeyError(name)
        if name not in self._frames:
            with self._noticing_damage():
                columns = {key: _column(column) for key, column in self._file[name].items()}
                self._frames[name] = pd.DataFrame(columns)
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{self.status} {self.suite} record {self.path}: {', '.join(self)}>"

    # Mapping's would compare frames, which has no single answer.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def rows(self, table: str, **wanted: object) -> pd.DataFrame:
        """The rows that hold every wanted value. An unfinished run may lack the whole table."""
        return where(self.get(table, pd.DataFrame()), **wanted)


def where(rows: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    for column, value in wanted.items():
        if not rows.empty:  # A table has no columns until it has a row.
            rows = rows[rows[column] == value]
    return rows


def swept_keys(rows: pd.DataFrame, column: str) -> list[str]:
    """The settings that an experiment's `column`, condition or tuned, names. Each is a column."""
    texts = rows[column].unique()
    return [key for key in rows if any(f", {key}=" in f", {text}" for text in texts)]


def privacy(record: Record) -> list[dict[str, float]]:
    """The largest ε, if there is any: methods may differ in their rounds."""
    return sorted(record.rows("privacy").to_dict("records"), key=lambda row: row["epsilon"])[-1:]


@contextmanager
def naming_gaps(records: Iterable[Record]) -> Iterator[None]:
    """Turns the look-up of a column, setting or attribute that is missing into bad input."""
    try:
        yield
    except KeyError as error:
        paths = " or ".join(str(record.path) for record in records)
        raise InputError(f"{paths} lacks {error}, which a record should have") from error


def load(path: str | os.PathLike[str]) -> Record:
    """Opens a record. Raises InputError if the file is missing, damaged or of another kind."""
    return Record(Path(path))

"""The digest of docs/record.md, for a running record, which does not store it."""

import hashlib
import struct

import h5py
import numpy as np


def _text(value: bytes) -> bytes:
    return struct.pack("<q", len(value)) + value


def _cells(column: h5py.Dataset) -> list[bytes]:
    values = column[:]
    if values.dtype.kind == "S":
        return [_text(value) for value in values.tolist()]
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), 0x7FF8_0000_0000_0000, values.view("<i8"))
    return list(values.view("V8").tolist())


def digest_of(file: h5py.File) -> str:
    digest = hashlib.sha256()
    for name, table in sorted(file.items()):
        if table.attrs.get("kind") != "results":
            continue
        columns = sorted(table.items())
        rows = sorted(map(b"".join, zip(*(_cells(column) for _, column in columns), strict=True)))
        if not rows:
            continue
        digest.update(_text(name.encode()) + struct.pack("<qq", len(rows), len(columns)))
        for key, column in columns:
            digest.update(_text(key.encode()) + column.dtype.kind.lower().encode())
        digest.update(b"".join(rows))
    return digest.hexdigest()

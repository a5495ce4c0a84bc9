"""A saved result: a zip file of one JSON manifest and plain NumPy arrays.

The manifest holds the format's version, and describes each table's index and columns. Numbers are
in ``.npy`` members, so they come back to the last bit. Nothing is pickled. Each version only adds
tables, columns and settings, so one reader serves all. `migrations` adds what an older one lacks.
"""

import json
import os
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stability.fitting.store import write_atomically
from stability.results.packing import pack_table, unpack_table

FORMAT = "stability-result"
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
#: What reading a foreign or damaged file can raise: in the zip, and then in its contents.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
)


class Contents(NamedTuple):
    """What a file holds."""

    about: dict[str, Any]
    tables: dict[str, pd.DataFrame]


def write(
    path: str | os.PathLike[str], about: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    """Store JSON-ready facts and some tables."""
    arrays: dict[str, np.ndarray] = {}
    described = {name: pack_table(table, arrays) for name, table in tables.items()}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **about, "tables": described}
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(Path(path).expanduser(), buffer.getvalue())


def read(path: str | os.PathLike[str]) -> Contents:
    """Return what `write` stored."""
    data = Path(path).expanduser().read_bytes()
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            about = json.loads(archive.read(MANIFEST))
            file_format = about["format"]
            version = about["format_version"]
            if file_format == FORMAT and version in range(1, FORMAT_VERSION + 1):
                described = about.pop("tables")
                tables = {name: unpack_table(each, archive) for name, each in described.items()}
                return Contents(about, tables)
    except DAMAGE as error:
        raise ValueError(f"{path} is not a saved result, or is damaged: {error}") from error
    raise ValueError(
        f"{path} has the format {file_format!r}, version {version}. This release reads {FORMAT!r} "
        f"up to version {FORMAT_VERSION}; a later file needs a newer stability-ladder."
    )

"""A saved result: a zip file of one JSON manifest and plain NumPy arrays.

The manifest holds the format's version, and describes each table's index and columns. Numbers are
in ``.npy`` members, so they come back to the last bit. Nothing is pickled. Each version only adds
tables, columns and settings, so one reader serves all. `migrations` adds what an older one lacks.

The user's index may be of any type, so `_pack` and `_unpack` mirror each other, with one branch for
each of pandas's kinds of column.
"""

import datetime
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd

from stability.fitting.store import write_atomically

FORMAT = "stability-result"
FORMAT_VERSION = 4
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


Description = dict[str, Any]


class Scalar(NamedTuple):
    """A type of value that JSON lacks, and how to write and read it."""

    kind: type
    dump: Callable[[Any], Any]
    restore: Callable[[Any], Any]


#: By their names in a file. A subclass comes before its parent.
SCALARS = {
    "float": Scalar(float, repr, float),
    "NA": Scalar(type(pd.NA), str, lambda _: pd.NA),
    "NaT": Scalar(type(pd.NaT), str, lambda _: pd.NaT),
    "timestamp": Scalar(datetime.datetime, str, pd.Timestamp),
    "date": Scalar(datetime.date, str, datetime.date.fromisoformat),
    "time": Scalar(datetime.time, str, datetime.time.fromisoformat),
    "duration": Scalar(datetime.timedelta, lambda value: str(pd.Timedelta(value)), pd.Timedelta),
    "decimal": Scalar(Decimal, str, Decimal),
    "uuid": Scalar(UUID, str, UUID),
    "bytes": Scalar(bytes, bytes.hex, bytes.fromhex),
    "tuple": Scalar(
        tuple, lambda items: list(map(_dump, items)), lambda items: tuple(map(_restore, items))
    ),
}


def write(
    path: str | os.PathLike[str], about: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    """Store JSON-ready facts and some tables."""
    arrays: dict[str, np.ndarray] = {}
    described = {name: _pack_table(table, arrays) for name, table in tables.items()}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **about, "tables": described}
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(Path(path).expanduser(), buffer.getvalue())


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Return the facts and the tables that `write` stored."""
    data = Path(path).expanduser().read_bytes()
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            about = json.loads(archive.read(MANIFEST))
            file_format = about["format"]
            version = about["format_version"]
            if file_format == FORMAT and version in range(1, FORMAT_VERSION + 1):
                described = about.pop("tables")
                tables = {name: _unpack_table(each, archive) for name, each in described.items()}
                return about, tables
    except DAMAGE as error:
        raise ValueError(f"{path} is not a saved result, or is damaged: {error}") from error
    raise ValueError(
        f"{path} has the format {file_format!r}, version {version}. This release reads {FORMAT!r} "
        f"up to version {FORMAT_VERSION}; a later file needs a newer stability-ladder."
    )


def _pack_table(table: pd.DataFrame, arrays: dict[str, np.ndarray]) -> Description:
    """Describe a table. Its numbers are added to ``arrays``, under the names of their files."""
    return {
        "index": _pack(table.index, arrays),
        "columns": [_pack(column, arrays) for _, column in table.items()],
    }


def _unpack_table(described: Description, archive: zipfile.ZipFile) -> pd.DataFrame:
    """Rebuild a table from its description, and the archive that holds its arrays."""
    columns = [_unpack(column, archive) for column in described["columns"]]
    # Without its type, pandas would make text of a column of objects, and NaN of its holes.
    table = pd.DataFrame({column.name: pd.Series(column, dtype=column.dtype) for column in columns})
    return table.set_axis(_unpack(described["index"], archive))


def _pack(values: pd.Index | pd.Series, arrays: dict[str, np.ndarray]) -> Description:
    def pack_parts(parts: list[Any]) -> list[Description]:
        return [_pack(pd.Index(part, dtype=part.dtype), arrays) for part in parts]

    dtype = values.dtype
    described = {"name": _dump(values.name)}
    if isinstance(values, pd.MultiIndex):
        levels = [values.get_level_values(k) for k in range(values.nlevels)]
        described["levels"] = pack_parts(levels)
    elif isinstance(dtype, np.dtype) and dtype.kind != "O":
        file = f"{len(arrays)}.npy"
        arrays[file] = values.to_numpy()
        described["array"] = file
    elif isinstance(dtype, pd.CategoricalDtype):
        described["categorical"] = pack_parts([values.array.codes, dtype.categories])
        described["ordered"] = dtype.ordered
    elif isinstance(dtype, pd.IntervalDtype):
        described["interval"] = pack_parts([values.array.left, values.array.right])
        described["closed"] = values.array.closed
    elif isinstance(dtype, pd.PeriodDtype):
        described["period"] = pack_parts([values.array.asi8])
        described["dtype"] = str(dtype)
    elif isinstance(dtype, pd.DatetimeTZDtype):
        described["instants"] = pack_parts([values.array.tz_convert(None)])
        described["zone"] = _zone_name(dtype.tz)
    else:
        described["items"] = [_dump(value) for value in values]
        described["dtype"] = str(dtype)
    return described


def _unpack(described: Description, archive: zipfile.ZipFile) -> pd.Index:
    def unpack_parts(key: str) -> list[pd.Index]:
        return [_unpack(part, archive) for part in described[key]]

    if "levels" in described:
        return pd.MultiIndex.from_arrays(unpack_parts("levels"))
    if "array" in described:
        # Reading a member whole verifies its checksum before NumPy parses it.
        values = np.load(BytesIO(archive.read(described["array"])), allow_pickle=False)
    elif "categorical" in described:
        codes, categories = unpack_parts("categorical")
        values = pd.Categorical.from_codes(codes, categories, ordered=described["ordered"])
    elif "interval" in described:
        left, right = unpack_parts("interval")
        values = pd.IntervalIndex.from_arrays(left, right, closed=described["closed"])
    elif "period" in described:
        ordinals = unpack_parts("period")[0].to_numpy()
        freq = pd.PeriodDtype(described["dtype"]).freq
        values = pd.PeriodIndex.from_ordinals(ordinals, freq=freq)
    elif "instants" in described:
        values = unpack_parts("instants")[0].tz_localize("UTC").tz_convert(described["zone"])
    else:
        items = [_restore(item) for item in described["items"]]
        values = pd.Index(items, dtype=described["dtype"], tupleize_cols=False)
    name = _restore(described["name"])
    return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)


def _zone_name(zone: datetime.tzinfo) -> str:
    """Name a time zone. One without a standard name keeps its instants, in UTC."""
    # zoneinfo's zones have a key, and pytz's a zone.
    if hasattr(zone, "key") or hasattr(zone, "zone") or isinstance(zone, datetime.timezone):
        return str(zone)
    return "UTC"


def _dump(value: object) -> Any:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    for name, scalar in SCALARS.items():
        if isinstance(value, scalar.kind):
            return {name: scalar.dump(value)}
    raise TypeError(
        f"The index of by_row holds a {type(value).__name__}, which cannot be saved without "
        "pickle. Make it text first: result.by_row.index = result.by_row.index.map(str)"
    )


def _restore(value: object) -> Any:
    if not isinstance(value, dict):
        return value
    (name,) = value
    return SCALARS[name].restore(value[name])

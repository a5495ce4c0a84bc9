"""Atomic, versioned files.

A stored fit is ``<folder>/v1/<first two digits of the key>/<key>.npz``: plain NumPy arrays, no
pickle, each under the zip format's checksum.
"""

import os
import stat
import uuid
import zipfile
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that it is never seen half written, even if the writer is killed.

    A file that is replaced keeps its permissions.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        if path.exists():
            _write_like(path.stat(), temporary, data)
        else:
            temporary.write_bytes(data)
        os.replace(temporary, path)
    except OSError as error:  # which names the temporary file, or none
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _write_like(earlier: os.stat_result, path: Path, data: bytes) -> None:
    """Write a new file in private, and then give it an earlier file's group and mode."""
    mode = stat.S_IMODE(earlier.st_mode)
    with open(path, "xb", opener=partial(os.open, mode=mode & stat.S_IRWXU)) as file:
        file.write(data)
    if path.stat().st_gid != earlier.st_gid:
        try:
            os.chown(path, uid=-1, gid=earlier.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # those rights were meant for another group
    with suppress(PermissionError):  # some file systems have no modes
        path.chmod(mode)


class FitStore:
    """Finished fits, one file each. Anything that cannot be read whole counts as absent."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder) / f"v{FORMAT_VERSION}"
        self.folder.mkdir(parents=True, exist_ok=True)  # fail before any work is done

    def path(self, key: str) -> Path:
        """Return where a key's file lives."""
        return self.folder / key[:2] / f"{key}.npz"

    def read(self, key: str, names: list[str]) -> Arrays | None:
        """Return the named arrays stored under a key, or None if any is missing or damaged."""
        try:
            with zipfile.ZipFile(BytesIO(self.path(key).read_bytes())) as archive:
                # Reading a member whole verifies its checksum before NumPy parses it.
                return {name: np.load(BytesIO(archive.read(f"{name}.npy"))) for name in names}
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None

    def write(self, key: str, arrays: Arrays) -> None:
        """Store arrays under a key."""
        buffer = BytesIO()
        entries: dict[str, Any] = arrays
        np.savez(buffer, allow_pickle=False, **entries)
        try:
            write_atomically(self.path(key), buffer.getvalue())
        except OSError as error:
            error.add_note("A fit could not be stored. Make room, or change cache_dir (--cache).")
            raise

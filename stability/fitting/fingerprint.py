"""Digests of everything that can change a fit's result: data, rows, parameters and code."""

import ast
import hashlib
import pickle
import sys
from collections.abc import Iterator
from functools import cache, partial
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np

from stability.asking.parts import flattened

PACKAGE = Path(__file__).parents[1]
#: The code that can run inside a fit. Editing any other keeps stored fits valid.
FIT_FOLDERS = ("checks", "asking", "fitting", "inference", "questions", "models")
LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "torch")


def digest(*parts: bytes | str) -> str:
    """Hash a sequence of strings, keeping their boundaries apart."""
    total = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        total.update(len(data).to_bytes(8, "little") + data)
    return total.hexdigest()[:32]


def library_versions() -> dict[str, str]:
    """Return the versions of the numerical libraries that are installed."""
    versions = {}
    for name in LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


@cache
def code_version() -> str:
    """Digest the package's fitting code and the libraries under it."""
    files = [path for folder in FIT_FOLDERS for path in (PACKAGE / folder).rglob("*.py")]
    files += [PACKAGE / "metrics.py", PACKAGE / "kinds.py"]
    return digest(repr(library_versions()), code_digest(files))


def code_digest(files: list[Path]) -> str:
    """Digest what some files do. Their comments, docstrings and messages play no part."""
    trees = [ast.parse(path.read_bytes()) for path in sorted(files)]
    for node in chain.from_iterable(map(ast.walk, trees)):
        if isinstance(node, ast.Constant) and len(str(node.value).split()) > 1:
            node.value = "words"
    return digest(*map(ast.dump, trees))


def rows_digest(rows: np.ndarray | None) -> str:
    """Digest row positions, in their order."""
    return "none" if rows is None else digest(np.asarray(rows, dtype=np.int64).tobytes())


def object_digest(thing: object) -> str:
    """Digest an estimator, a function or a container of them: its values and its code."""
    try:
        values = joblib.hash(thing)
    except (pickle.PicklingError, AttributeError):  # lambdas and local classes have no name
        values = digest(cloudpickle.dumps(thing))
    return digest(values, *(_source_digest(code) for code in _code_within(thing)))


def _code_within(thing: object) -> Iterator[Any]:
    """Yield the classes and functions that an object is made of."""
    for item in flattened(thing):
        if isinstance(item, partial):
            yield from _code_within([item.func, item.args, item.keywords])
        elif hasattr(item, "get_params") and not isinstance(item, type):
            yield from type(item).__mro__[:-1]
            yield from _code_within(item.get_params(deep=False))
        elif callable(item):
            yield item if hasattr(item, "__qualname__") else type(item)


def _source_digest(code: Any) -> str:
    """Digest the file that defines a class or function, and its library's version."""
    module_name = getattr(code, "__module__", None) or "builtins"
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None or not Path(file).is_file():
        return digest(cloudpickle.dumps(code))  # defined in a notebook: this holds its bytecode
    library = sys.modules.get(module_name.partition(".")[0])
    return digest(Path(file).read_bytes(), str(getattr(library, "__version__", "")))

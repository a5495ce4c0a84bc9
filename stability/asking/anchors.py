"""A deployed model as an anchor: how to read it, and how to keep it as it is. Pickles name this."""

import io
import pickle
import sys
import sysconfig
from copy import deepcopy
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse

from stability.asking import libraries
from stability.asking.model import AskedModel, is_model
from stability.asking.rules import Rule
from stability.checks.labels import one_hot, positions
from stability.checks.misreadings import CLEARLY, lead_over_chance, require_one_spelling
from stability.checks.tables import column_names
from stability.kinds import Deployed, Table

NAME = "The anchor"
#: A function is stored as bytecode, which another version would misread.
PYTHON = sys.version_info[:2]
#: An array of so many rows is taken for data, and a shorter one for coefficients.
LONG_ARRAY = 100


class Opinion(NamedTuple):
    """What an anchor says of some rows."""

    #: Rows × the classes of y. They are 0 for a class that the anchor does not know.
    scores: np.ndarray
    #: Whether those merely mark its labels, since no probabilities of its own decide them.
    are_labels: bool


def require_anchor(anchor: object, owner: Any, advice: str = "") -> None:
    """Refuse an anchor that cannot be asked."""
    if anchor is owner:
        raise ValueError(f"A model cannot be its own anchor. Fit a new {type(owner).__name__}.")
    if anchor is not None and not is_model(anchor):
        raise TypeError(
            "anchor must be a fitted model or a function from rows to labels or probabilities; "
            f"got {type(anchor).__name__}. {advice}".strip()
        )


def opinion_of(
    anchor: Deployed, X: Table, rows: np.ndarray, y: np.ndarray, classes: np.ndarray, rule: Rule
) -> Opinion:
    """Ask an anchor, and refuse one that has been misread. ``y`` labels the first of the rows."""
    asked = AskedModel(anchor, NAME)
    answer = asked.answer(X, rows, classes).named(classes)
    spoken = answer.labels if answer.classes is None else answer.classes
    if spoken is not None:
        require_one_spelling({"the anchor": pd.unique(spoken), "y": classes})

    if answer.labels is None:
        scores = answer.aligned(classes, rule.positive)
        if lead_over_chance(scores[: len(y)], y) < -CLEARLY:
            raise ValueError(
                "The anchor's scores are clearly worse than chance, so they must be those of other "
                f"classes. Have it return a DataFrame with the columns {classes.tolist()}. For a "
                "single score, AnchoredClassifier also takes positive, to name its class."
            )
        return Opinion(scores, are_labels=False)

    labels = positions(answer.labels, classes)
    if asked.has_probabilities:
        scores = answer.in_order(classes)
        known = labels >= 0
        # A threshold takes the place of any rule of the anchor's own.
        if rule.threshold or not rule.overrules(labels[known], scores[known].T):
            return Opinion(scores, are_labels=False)
    return Opinion(one_hot(labels, classes), are_labels=True)


def kept_copy(anchor: Deployed) -> Any:
    """Return an anchor that its owner's later changes cannot reach."""
    if libraries.is_native_booster(anchor):
        return pickle.loads(pickle.dumps(anchor))  # LightGBM's deepcopy forgets the best iteration
    if hasattr(anchor, "fit") or hasattr(getattr(anchor, "__self__", None), "fit"):
        return deepcopy(anchor)
    if hasattr(anchor, "predict") or isinstance(anchor, KeptFunction):
        return anchor
    return KeptFunction(anchor)


class KeptFunction:
    """A function that is pickled whole, with the globals that it reads, and not by its name.

    A name would be looked up on loading, when it may stand for another model.
    """

    _pickled: bytes
    _python: tuple[int, int]

    def __init__(self, function: Any) -> None:
        self._function = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, X: Table) -> Any:
        """Call the function."""
        if self._function is None:
            if self._python != PYTHON:
                major, minor = self._python
                raise RuntimeError(
                    f"The function {self.__name__} was saved under Python {major}.{minor}, and "
                    "runs only there. Use that version, or pass stored scores as previous."
                )
            self._function = cloudpickle.loads(self._pickled)
        return self._function(X)

    def __getstate__(self) -> dict[str, Any]:
        if "_pickled" in vars(self):  # it was loaded, so nothing that it reads can have changed
            return vars(self) | {"_function": None}
        pickled = _pickled_by_value(self._function)
        return vars(self) | {"_function": None, "_pickled": pickled, "_python": PYTHON}

    def __deepcopy__(self, memo: dict[int, Any]) -> "KeptFunction":
        return self  # as for any function, since no file is written


class TableFinder(cloudpickle.Pickler):
    """Goes through all that an anchor holds or reads, and raises at a table outside a model."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())

    def persistent_id(self, thing: Any) -> str | None:
        """Look at one object. A name for it makes the pickler pass over its insides."""
        is_array = isinstance(thing, np.ndarray | pd.Series | pd.Index) or sparse.issparse(thing)
        if column_names(thing) is not None or (is_array and thing.shape[:1] >= (LONG_ARRAY,)):
            raise pickle.PicklingError(
                f"The anchor would take along a {type(thing).__name__} of {thing.shape[0]:,} "
                "rows, which may be people's records. Give it only what it needs, such as "
                "list(train.columns), or anchor to the model itself."
            )
        return "model" if hasattr(type(thing), "fit") else None


def _pickled_by_value(function: Any) -> bytes:
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in already and _is_the_users(name, module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        TableFinder().dump(function)
        return cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise pickle.PicklingError(
            f"The anchor is a function that reads something which cannot be saved with it. {error}"
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_the_users(name: str, module: Any) -> bool:
    """Say whether a module is neither installed, nor Python's, nor ours."""
    if type(module) is not ModuleType or module.__name__ != name:
        return False
    file = vars(module).get("__file__") or ""
    is_installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return file.endswith(".py") and not is_installed and name.partition(".")[0] != "stability"

"""Which of a file's columns go to which fitted model, and under what names."""

from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from stability.asking.columns import recorded_columns
from stability.asking.model import AskedModel
from stability.cli.limits import folded


def with_their_columns(
    models: dict[str, Any], frame: pd.DataFrame, hidden: list[str]
) -> dict[str, Any]:
    """Return the models by name, and as ``X`` the columns that they need.

    A model that records no columns gets all that are not hidden.
    """
    by_key = {_key(name): name for name in frame}
    hidden_keys = {_key(name) for name in hidden}
    visible = [
        name for name in frame if _key(name) not in hidden_keys and not _is_void(frame[name])
    ]
    X = frame[visible].copy()
    recorded = {side: recorded_columns(model) for side, model in models.items()}
    for names in filter(None, recorded.values()):
        for name in names:
            found = name if name in frame else by_key.get(_key(name))
            if found is not None and str(found).replace(" ", "_") == name:
                name = found  # LightGBM's spelling, which other models would not know
            if found is not None:
                X[name] = frame[found]
    if list(X) != visible:
        models = models | {
            side: _shown_only(visible, models[side], side) for side in models if not recorded[side]
        }
    return models | {"X": X}


def _key(name: Any) -> str:
    return folded(str(name).replace("_", " "))


def _is_void(column: pd.Series) -> bool:
    return str(column.name).startswith("Unnamed: ") and column.isna().all()


def _shown_only(columns: list[str], model: Any, side: str) -> Any:
    if hasattr(model, "__sklearn_tags__"):
        return make_pipeline(FunctionTransformer(lambda X: X[columns]), model)
    return lambda X: AskedModel(model, side).output(X[columns])

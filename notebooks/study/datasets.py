"""The study's five datasets."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.preprocessing import OneHotEncoder

from stability import example

SYNTHETIC: dict[str, dict[str, Any]] = {
    "High Noise": {
        "n_samples": 700,
        "n_features": 15,
        "n_informative": 8,
        "n_redundant": 3,
        "flip_y": 0.15,
        "class_sep": 0.65,
        "random_state": 42,
    },
    "Small Sample": {
        "n_samples": 400,
        "n_features": 12,
        "n_informative": 8,
        "n_redundant": 2,
        "flip_y": 0.05,
        "class_sep": 0.8,
        "random_state": 43,
    },
    "High Dim": {
        "n_samples": 600,
        "n_features": 40,
        "n_informative": 8,
        "n_redundant": 5,
        "flip_y": 0.08,
        "class_sep": 0.7,
        "random_state": 44,
    },
}
DATASETS = ("Adult (3k)", "Breast Cancer", *SYNTHETIC)


def adult_rows() -> pd.DataFrame:
    """Return the 3,000 raw rows of UCI Adult. A README beside them gives their credit."""
    return pd.read_csv(example.ADULT)


@cache
def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a dataset's features and 0/1 labels, read-only."""
    if name in SYNTHETIC:
        X, y = make_classification(**SYNTHETIC[name])
    elif name == "Breast Cancer":
        X, y = load_breast_cancer(return_X_y=True)
    elif name == "Adult (3k)":
        rows = adult_rows()
        y = (rows.pop("class") == ">50K").to_numpy(dtype=int)
        text = rows.select_dtypes(exclude="number").fillna("missing")
        levels = OneHotEncoder(min_frequency=50, sparse_output=False).fit_transform(text)
        X = np.hstack([rows.select_dtypes("number").to_numpy(dtype=float), levels])
    else:
        raise ValueError(f"Unknown dataset {name!r}. Choose from {list(DATASETS)}.")
    X = np.ascontiguousarray(X)
    X.flags.writeable = False
    y.flags.writeable = False
    return X, y

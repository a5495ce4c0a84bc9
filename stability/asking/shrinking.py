"""Which parameter makes each library's classifier simpler, and by how much."""

import math
from collections.abc import Mapping
from numbers import Real

from sklearn.linear_model import LogisticRegression

from stability.kinds import Estimator

N_STEPS = 4
#: Parameters that shrink a model, each with its values from weak to strong. The first that a
#: model has is swept, over the next few values beyond its own.
SHRINKAGE = {
    "C": (100, 10, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001),
    "weight_decay": (3, 10, 20, 30),
    "alpha": (0.01, 0.1, 1, 10, 100, 1000, 10_000),
    "min_samples_leaf": (3, 10, 30, 100, 300),
    "n_neighbors": (10, 20, 40, 80, 160),
    "var_smoothing": (0.001, 0.1, 1, 10),
    "reg_param": (0.1, 0.3, 0.6, 0.9),
}
BOOSTING = {"max_depth": (8, 4, 2, 1)}
#: From version 1.10, scikit-learn's logistic regression takes 1 / C under this name.
INVERSE_OF_C = {"alpha": (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000)}


def stronger_settings(model: Estimator) -> list[tuple[str, float]]:
    """Return a few ever stronger values of the one parameter that shrinks a model."""
    settings = model.get_params(deep=False)
    candidates: Mapping[str, tuple[float, ...]] = SHRINKAGE
    if {"learning_rate", "max_depth"} <= set(settings):
        candidates = BOOSTING
    elif isinstance(model, LogisticRegression) and not isinstance(settings.get("C"), Real):
        candidates = INVERSE_OF_C
    for parameter, values in candidates.items():
        now = settings.get(parameter, "absent")
        if parameter == "max_depth" and now in (None, -1, 0):
            now = math.inf
        if isinstance(now, Real):
            rising = values[0] < values[-1]
            stronger = [v for v in values if (v > float(now) if rising else v < float(now))]
            return [(parameter, value) for value in stronger[:N_STEPS]]
    return []

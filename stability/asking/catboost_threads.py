"""A CatBoost classifier that predicts on as many threads as it trains on. Pickles name this file.

CatBoost takes the threads for a prediction from the call, which no wrapper around it passes on.
"""

from typing import Any

import catboost
from sklearn.metrics import accuracy_score

from stability.kinds import Column, Table


class CatBoostClassifier(catboost.CatBoostClassifier):
    """CatBoost's classifier, with ``thread_count`` applied to its predictions too."""

    def predict(self, *arguments: Any, **keywords: Any) -> Any:
        """Return CatBoost's labels."""
        keywords.setdefault("thread_count", self.get_param("thread_count") or 1)
        return super().predict(*arguments, **keywords)

    def predict_proba(self, *arguments: Any, **keywords: Any) -> Any:
        """Return CatBoost's probabilities."""
        keywords.setdefault("thread_count", self.get_param("thread_count") or 1)
        return super().predict_proba(*arguments, **keywords)

    def score(self, X: Table, y: Column) -> float:
        """Return the accuracy, which CatBoost's own method finds without `predict`."""
        return float(accuracy_score(y, self.predict(X)))


def limit_predictions(model: object) -> None:
    """Turn CatBoost's own classifier into this one, in place."""
    if type(model) is catboost.CatBoostClassifier:
        model.__class__ = CatBoostClassifier

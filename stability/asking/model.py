"""The one way to ask a fitted model about some rows."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from stability.asking import libraries
from stability.asking.columns import table_for
from stability.asking.own_rules import scores_pairs, scoring_method
from stability.asking.parts import comes_from, traits_of
from stability.asking.wrappers import decider
from stability.checks import answers
from stability.checks.answers import Answer
from stability.checks.labels import class_labels, encode
from stability.checks.tables import count_rows, shared_index, take_rows
from stability.kinds import Deployed, Label, Table

#: Probabilities may stray so far outside 0 to 1, by rounding.
ROUNDING_SLACK = 1e-6
RAW_SCORES = (
    "These are raw scores, as a custom objective or binary:logitraw gives. Use an objective that "
    "gives probabilities, or for a fitted model pass a function that turns them into such."
)


def is_model(thing: object) -> bool:
    """Say whether something can be asked about rows."""
    return callable(getattr(thing, "predict", thing))


class AskedModel:
    """A fitted estimator at any depth of wrapping, a native Booster, or a function of rows.

    One that knows its classes is a *classifier*: ``predict`` gives its labels, and another method
    may give its scores. Any other has a single output, which may be labels or scores.

    Each call gives the model a new copy of its own columns, which it may overwrite. ``rows`` are
    positions in ``X``, and by default all of them.
    """

    def __init__(
        self,
        model: object,
        name: str,
        *,
        trained_on: np.ndarray | None = None,
        prepared: bool = False,
    ) -> None:
        """Take a model, and what errors should call it.

        For a model that we fitted, pass its labels as ``trained_on``. Its calls are then timed,
        and its errors are not reworded, since scikit-learn expects a wrapper to pass them on.
        With ``prepared``, each ``X`` is already as `table_for` gives it.
        """
        if isinstance(model, type):
            raise TypeError(f"{name} must be a fitted model, and not the class {model.__name__}.")
        if comes_from(model, "torch"):
            raise TypeError(
                f"{name} is a torch module, which may give logits or probabilities. Wrap it:\n"
                "    def scores(X):\n"
                "        return module.eval()(torch.tensor(np.asarray(X, np.float32)))"
                ".softmax(dim=1).detach()"
            )
        self.model = model
        self.name = name
        #: How long a model of our own fitting took over its last call.
        self.seconds = 0.0
        self._is_ours = trained_on is not None
        self._is_prepared = prepared
        self.classes = getattr(model, "classes_", None)
        if self.classes is not None:
            self.classes = np.asarray(self.classes)
        elif trained_on is not None:
            self.classes = np.unique(trained_on)
        #: The classifier's method that gives scores, if it has one.
        self.scoring_method = None if self.classes is None else scoring_method(model)

    @property
    def has_probabilities(self) -> bool:
        """Whether it is a classifier that gives them."""
        return self.scoring_method == "predict_proba"

    def output(self, X: Table, rows: np.ndarray | None = None) -> Any:
        """Return whatever ``predict``, or the function, gives."""
        return self._call(libraries.predicting_function(self.model), X, rows)

    def labels(self, X: Table, rows: np.ndarray | None = None) -> np.ndarray:
        """Return that output as one label for each row, spelt as the model spells it."""
        labels = np.asarray(self.output(X, rows))
        if labels.shape[1:] not in ((), (1,)):
            raise ValueError(f"{self.name} must give one label per row; got shape {labels.shape}.")
        if self.classes is not None and labels.dtype.kind == "f" and (labels % 1 > 0).any():
            raise ValueError(f"{self.name} gives fractions for labels. {RAW_SCORES}")
        return labels.ravel()

    def decisions(self, X: Table, rows: np.ndarray | None, classes: np.ndarray) -> np.ndarray:
        """Return those labels as positions among some classes."""
        return encode(self.labels(X, rows), classes)

    def scores(
        self, X: Table, rows: np.ndarray | None, classes: np.ndarray, positive: int | None = None
    ) -> Any:
        """Return scores as rows × classes, or None if a classifier has none that rank the rows."""
        if self.classes is None:
            answer = answers.read_scores(self.output(X, rows), self.name)
            return self._with_class_one(answer).aligned(classes, positive)
        own = self._own_scores(X, rows)
        return None if own is None else answers.in_columns_of(classes, own, self.classes)

    def answer(
        self, X: Table, rows: np.ndarray | None, known: np.ndarray | None, **hints: bool
    ) -> Answer:
        """Return all that it says, before the classes are settled.

        The last arguments help `answers.read_predictions` to tell if a function gives scores.
        """
        if self.classes is None:
            output = self.output(X, rows)
            if rows is None:  # a function may return a Series whose rows are in another order
                shared_index(count_rows(X, "X"), "X", X=X, **{self.name: output})
            return self._with_class_one(answers.read_predictions(output, self.name, known, **hints))

        rule = traits_of(decider(self.model)).held_by
        if rule is None:
            labels = class_labels(self.labels(X, rows), f"{self.name}'s predictions")
            return Answer(self.name, labels, self._own_scores(X, rows), self.classes)
        scores = self._own_scores(X, rows)  # a chain is slow, so it is run once
        return Answer(self.name, self.classes[rule.decide(scores.T)], scores, self.classes)

    def _with_class_one(self, answer: Answer) -> Answer:
        # A Booster was trained on 0 and 1, so its score is that of 1, whichever class is positive.
        return answer._replace(scores_class_one=libraries.is_native_booster(self.model))

    def _own_scores(self, X: Table, rows: np.ndarray | None) -> Any:
        if self.scoring_method is None or self.classes is None:
            return None
        if not self.has_probabilities and len(self.classes) > 2 and scores_pairs(self.model):
            return None
        method = getattr(self.model, self.scoring_method)
        scores = np.asarray(self._call(method, X, rows), dtype=float)
        if self.has_probabilities:
            self._require_probabilities(scores)
        elif scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1] != len(self.classes):
            raise ValueError(
                f"{self.name} knows {len(self.classes)} classes, but its {self.scoring_method} "
                f"gave {scores.shape[1]} column(s)."
            )
        return scores

    def _require_probabilities(self, scores: np.ndarray) -> None:
        lowest = scores.min()
        highest = scores.max()
        if not np.isfinite(lowest + highest):
            raise ValueError(f"{self.name}: predict_proba returned NaN or infinite values.")
        if scores.ndim == 1 or lowest < -ROUNDING_SLACK or highest > 1 + ROUNDING_SLACK:
            raise ValueError(
                f"{self.name}: predict_proba gave no probabilities, but values from {lowest:.3g} "
                f"to {highest:.3g}. {RAW_SCORES}"
            )

    def _call(self, method: Callable[[Any], Any], X: Table, rows: np.ndarray | None) -> Any:
        if rows is None:
            rows = np.arange(count_rows(X, "X"))
        table = X if self._is_prepared else table_for(self.model, X, self.name)
        copy = take_rows(table, rows)
        if self._is_ours:
            started = time.perf_counter()
            output = method(copy)
            self.seconds = time.perf_counter() - started
            return output
        try:
            output = method(copy)
            shape = np.asarray(output).shape
        except Exception as error:
            raise ValueError(
                f"{self.name} must be fitted, and take rows like those of X. It raised "
                f"{type(error).__name__}: {error}"
            ) from error
        if shape[:1] != (len(rows),):
            raise ValueError(f"{self.name} gave the shape {shape} for {len(rows):,} rows.")
        return output


def shown_only(columns: list[Label], model: Deployed, name: str) -> Deployed:
    """Wrap a fitted model, so that it gets only some of a table's columns."""
    if hasattr(model, "__sklearn_tags__"):
        return make_pipeline(FunctionTransformer(lambda X: X[columns]), model)
    return lambda X: AskedModel(model, name).output(X[columns])

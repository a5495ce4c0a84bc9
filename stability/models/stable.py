"""The book's recipe for small tables, as a scikit-learn classifier."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_X_y
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from stability.asking.anchors import require_anchor
from stability.asking.parts import Traits
from stability.checks.arguments import seed_from
from stability.checks.labels import require_two
from stability.checks.tables import needs_no_checks
from stability.kinds import Column, Deployed, Table
from stability.models import distilling, panel
from stability.models.encoding import Encoding


class StableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for small tables whose predictions change little on retraining.

    It bounds and weighs the columns, fits 18 shrunken discriminants, linear and kernel, and
    averages them by their leave-one-out scores. The average is one model, linear in the columns
    and in 256 features at most. There is nothing to tune, and no need to scale the columns.

    It was designed and tested on 100 to 1,000 training rows. With many more, a more flexible
    model may be much more accurate. With a rare class and a weak signal, it may predict only the
    common class. `compare` shows both.

    Read more in :doc:`the ladder on real tables </ladder>`.

    Parameters
    ----------
    anchor : fitted classifier or callable, optional
        A deployed model to stay close to: anything with ``predict``, or a function from rows to
        labels or probabilities.
        It is called during `fit` only, on rows like those of ``X``, so it must not expect
        other preprocessing. It is never refitted or changed, even by ``clone``. To try several
        in a grid search, wrap each in ``FrozenEstimator``. After fitting,
        ``set_params(anchor=None)`` keeps it out of a saved model.
    anchor_weight : float, default=0.5
        From 0, which ignores the anchor, to 1, which copies it as well as a smooth model can.
        Anchoring keeps the anchor's mistakes along with its right answers.
    random_state : int, RandomState or None, default=None
        Picks the rows that serve as the kernels' centres, and those shown to the anchor.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    n_features_in_ : int
        The number of features seen by `fit`.
    feature_names_in_ : ndarray
        Their names, if ``X`` had any.

    See Also
    --------
    compare : Tests it against your own model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from stability import StableClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> deployed = StableClassifier(random_state=0).fit(X[::2], y[::2])
    >>> successor = StableClassifier(anchor=deployed, random_state=0).fit(X, y)
    >>> successor.predict(X[[0, -50]])
    array([0, 2])
    """

    _traits = Traits(never_refitted=("anchor",), leaves_rows_out=True)

    def __init__(
        self,
        *,
        anchor: Deployed | None = None,
        anchor_weight: float = 0.5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.anchor = anchor
        self.anchor_weight = anchor_weight
        self.random_state = random_state

    def fit(self, X: Table, y: Column) -> Self:
        """Fit the model, and then pull it toward any anchor.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Dense features. A missing number counts as its column's median. A DataFrame's text
            and categorical columns are one-hot encoded, at most 30 values to a column.
        y : array-like of shape (n_rows,)
            Labels of any type, from at least two classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_anchor()
        rng = np.random.default_rng(seed_from(self.random_state))
        validate_data(self, X, y, skip_check_array=True)
        encoding = Encoding.fit(X)
        numbers, labels = check_X_y(encoding.transform(X), y, ensure_all_finite=False)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        require_two(classes)

        model = panel.fit(numbers, codes, self._recipe(), rng)
        if self.anchor is not None and self.anchor_weight > 0:
            rows = distilling.transfer_rows(X if hasattr(X, "columns") else numbers, rng)
            opinions = distilling.opinions(self.anchor, rows, codes, classes)
            distilling.check_anchor(opinions, model.logits(numbers), codes, classes)
            model = distilling.distil(model, encoding.transform(rows), opinions, self.anchor_weight)
        self.classes_ = classes
        self._encoding = encoding
        self._model = model
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return each class's probability, as rows × classes."""
        return softmax(self._logits(X), axis=1)

    def predict(self, X: Table) -> np.ndarray:
        """Return the most probable label for each row."""
        positions = self._logits(X).argmax(axis=1)
        return self.classes_[positions]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, but not the anchor's own, which bagging would reseed."""
        return super().get_params(deep=False)

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own would replace the anchor with an unfitted copy.
        parameters = self.get_params()
        parameters["random_state"] = copy(self.random_state)
        return type(self)(**parameters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _recipe(self) -> panel.Recipe:
        return panel.Recipe()

    def _logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        if self._encoding.text or not needs_no_checks(self, X):
            if not self._encoding.text and not hasattr(X, "columns"):
                X = self._encoding.transform(X)
            validate_data(self, X, reset=False, skip_check_array=True)
            X = self._encoding.transform(X)
        return self._model.logits(X)

    def _check_anchor(self) -> None:
        weight: Any = self.anchor_weight
        if not isinstance(weight, int | float | np.integer | np.floating) or not 0 <= weight <= 1:
            raise ValueError(f"anchor_weight must be a number from 0 to 1; got {weight!r}.")
        require_anchor(self.anchor, self)

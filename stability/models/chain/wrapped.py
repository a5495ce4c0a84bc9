"""Finding a chain inside a wrapper. Taken for a plain model, it would nest deeper each month."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from stability.asking import own_rules
from stability.asking.traits import traits_of
from stability.asking.wrappers import decider, last_step, receivers


def flat_chain(anchor: Any) -> Any:
    """Return a copy of the chain whose scores an anchor gives, at the anchor's threshold.

    It is None if the anchor is no fitted chain, or if a wrapper changes its rows or its scores.
    """
    chain = _unwrapped(anchor)
    if not _is_chain(chain):
        return None
    flat = chain._alone(chain._history)
    own = own_rules.threshold_in_use(anchor)
    if own is not None and own != own_rules.threshold_in_use(chain):
        rule = own_rules.rule_for(chain, chain.classes_, own.label, own.value, None)
        flat._rule = vars(rule)
    return flat


def require_no_nesting(plain: Any) -> None:
    """Refuse a model that hides a chain, which itself begins with such a model."""
    chain = _hidden_in(plain)
    if chain is not None and chain._history and _hidden_in(chain.versions_.get(0, [None])[0]):
        raise ValueError(
            f"The anchor is a {type(plain).__name__} that changes the rows or the scores of an "
            "AnchoredClassifier, and so was its own anchor. Each must be kept whole, so the model "
            "would grow at every update. Put the preparation or the calibration inside the "
            "AnchoredClassifier, or pass max_history=None to allow the growth."
        )


def _is_chain(model: Any) -> bool:
    return traits_of(model).holds_scores and hasattr(model, "classes_")


def _unwrapped(model: Any) -> Any:
    if isinstance(model, FrozenEstimator):
        return _unwrapped(model.estimator)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return _unwrapped(getattr(model, "estimator_", model.estimator))
    if isinstance(model, Pipeline) and len(model.steps) == 1:
        return _unwrapped(model.steps[0][1])
    return _unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _hidden_in(model: Any) -> Any:
    inside = map(decider, receivers(last_step(model)))
    return next(filter(_is_chain, inside), None)

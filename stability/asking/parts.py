"""What a user's model is made of, and what our own estimators declare about themselves."""

import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from stability.asking.rules import Rule
from stability.checks.privacy import WITHHELD


def comes_from(thing: object, library: str) -> bool:
    """Say whether an object's class, or one that it extends, belongs to a library."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(thing).__mro__)


def is_fitted(estimator: object) -> bool:
    """Say whether a model has been fitted."""
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError, AttributeError):
        return False
    return True


def describe(estimator: Any) -> str:
    """Return a model's ``repr`` on one line, without any parameter that lists the data's values."""
    if any(map(_listed_values, parts_of(estimator))):
        estimator = clone(estimator)
        for part in parts_of(estimator):
            vars(part).update(dict.fromkeys(_listed_values(part), WITHHELD))
    if type(estimator).__repr__ is object.__repr__:  # which would give an address in memory
        return f"{type(estimator).__module__}.{type(estimator).__name__}"
    if "N_CHAR_MAX" in inspect.signature(type(estimator).__repr__).parameters:
        text = estimator.__repr__(N_CHAR_MAX=sys.maxsize)  # or scikit-learn cuts out the middle
    else:
        text = repr(estimator)
    return " ".join(text.split())


def _listed_values(part: object) -> list[str]:
    """Name the parameters in which an encoder has been given a column's values or words."""
    names = ("categories", "vocabulary")
    return [name for name in names if not isinstance(vars(part).get(name, ""), str | None)]


def libraries_of(models: list[Any]) -> list[str]:
    """Name the libraries that some models are built from, with their versions."""
    kinds = {kind for part in [*models, *parts_of(models)] for kind in type(part).__mro__}
    names = sorted({kind.__module__.partition(".")[0] for kind in kinds} - {"__main__"})
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return [f"{name} {version}" for name, version in versions.items() if version]


def parts_of(thing: object) -> Iterator[Any]:
    """Yield the estimators and splitters that a refit makes anew, a search's grid included."""
    return (part for part, _ in parts_with_parameters(thing))


def parts_with_parameters(thing: object) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each of those with its own parameters, which are slow to read twice."""
    for item in flattened(thing):
        if _is_refitted(item):
            parameters = refitted_parameters(item)
            yield from parts_with_parameters(parameters)
            yield item, parameters
        elif hasattr(item, "get_n_splits"):
            yield item, vars(item)


def flattened(thing: object) -> Iterator[Any]:
    """Yield the objects in any depth of lists and dicts, but for plain numbers and text."""
    if isinstance(thing, dict | list | tuple):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from flattened(item)
    elif not isinstance(thing, str | int | float | None):
        yield thing


def refitted_parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's own parameters, less any that holds a deployed model."""
    parameters = dict(estimator.get_params(deep=False))
    for name in traits_of(estimator).never_refitted:
        parameters.pop(name, None)  # a subclass may not take it
    return parameters


def with_parts_replaced(thing: Any, replace: Callable[[Any], Any]) -> Any:
    """Put ``replace(part)`` in the place of each estimator, changing those around it."""
    if isinstance(thing, dict):
        return {key: with_parts_replaced(item, replace) for key, item in thing.items()}
    if type(thing) in (list, tuple):
        return type(thing)(with_parts_replaced(item, replace) for item in thing)
    if not _is_refitted(thing):
        return thing
    for name, value in refitted_parameters(thing).items():
        if any(True for _ in parts_of(value)):
            setattr(thing, name, with_parts_replaced(value, replace))
    return replace(thing)


def _is_refitted(thing: object) -> bool:
    return hasattr(thing, "get_params") and not isinstance(thing, type | FrozenEstimator)


class OwnThreshold(NamedTuple):
    """A threshold on probabilities that a model carries."""

    value: float
    #: The class that it selects. None stands for the second of two.
    label: Any = None


class Traits(NamedTuple):
    """An estimator gives these as ``_traits``. Any other model has the defaults."""

    #: The parameters that hold a deployed model, which a refit leaves alone.
    never_refitted: tuple[str, ...] = ()
    #: It scores itself on rows that it holds out, so copies of a row mislead it.
    leaves_rows_out: bool = False
    #: Its ``fit`` takes ``groups``.
    takes_groups: bool = False
    #: It holds its scores near those of an earlier model.
    holds_scores: bool = False
    #: Once such a model is fitted, the rule that turns those scores into its labels.
    held_by: Rule | None = None
    threshold: OwnThreshold | None = None


NO_TRAITS = Traits()


def traits_of(part: object) -> Traits:
    """Return one estimator's traits. `wrappers.decider` finds the one that a wrapper holds."""
    return getattr(part, "_traits", NO_TRAITS)

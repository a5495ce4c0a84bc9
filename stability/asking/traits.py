"""What our own estimators declare about themselves, for the code that refits or asks them."""

from typing import Any, NamedTuple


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
    threshold: OwnThreshold | None = None


NO_TRAITS = Traits()


def traits_of(part: Any) -> Traits:
    """Return one estimator's traits. `wrappers.decider` finds the one that a wrapper holds."""
    return getattr(part, "_traits", NO_TRAITS)

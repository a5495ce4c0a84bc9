"""An audit's resampling schemes: what changes between its fits, and how to say so."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from stability.asking.refitting import self_validating_parts
from stability.checks.arguments import check_share
from stability.fitting.splits import Fit, Sampler
from stability.kinds import Estimator

#: Under ``refresh``, the smallest reserve, as a share of the rows that are trained on.
MIN_RESERVE = 0.25
#: Which members are compared: all with all, each with its neighbour, or each with the reference.
Pairing = Literal["all", "halves", "reference"]


class Plan(NamedTuple):
    """The members' fits, and the one that they are measured against."""

    members: list[Fit]
    reference: Fit


class Scheme(NamedTuple):
    """One value of ``resampling``. Its sentences may name the fields of an ``AuditRun``."""

    #: Takes the sampler, the number of resamples, and any ``option`` by its name.
    plan: Callable[..., Plan]
    #: The subject of the summary's first sentence.
    compared: str
    #: The report's account of the method.
    method: str
    pairing: Pairing = "all"
    #: The keyword of `audit` that only this scheme reads.
    option: str | None = None
    #: A warning for when every member gives the same predictions.
    if_identical: str | None = None


class ChosenScheme(NamedTuple):
    """The scheme that a model gets."""

    name: str
    #: The scheme's own option, if it has one, by name.
    option: dict[str, Any]
    #: What a result records of the choice.
    settings: dict[str, str]
    warnings: list[str]

    def plan(self, sampler: Sampler, n_resamples: int) -> Plan:
        """Draw its fits."""
        return SCHEMES[self.name].plan(sampler, n_resamples, **self.option)


def choose_scheme(
    resampling: str,
    estimator: Estimator,
    n_rows: int,
    bootstrap_fraction: float = 1.0,
    refresh_share: float = 0.2,
) -> ChosenScheme:
    """Return the scheme named, or for ``"auto"`` the bootstrap, unless it would mislead."""
    names = ["auto", *SCHEMES]
    if resampling not in names:
        raise ValueError(f"resampling must be one of {names}; got {resampling!r}.")
    shares = {
        "bootstrap_fraction": check_share("bootstrap_fraction", bootstrap_fraction),
        "refresh_share": check_share("refresh_share", refresh_share),
    }
    name = "bootstrap" if resampling == "auto" else resampling
    option = {key: share for key, share in shares.items() if key == SCHEMES[name].option}
    chosen = ChosenScheme(name, option, settings={}, warnings=[])
    parts = dict.fromkeys(self_validating_parts(estimator, round(bootstrap_fraction * n_rows)))
    if name != "bootstrap" or not parts:
        return chosen

    leak = (
        f"{' and '.join(parts)} holds out some of its own training rows. A bootstrap sample "
        "repeats rows, so copies leak into that validation and favour overfitting."
    )
    if resampling == "bootstrap":
        advice = 'Leave resampling out, to get random halves, or use resampling="halves".'
        return chosen._replace(warnings=[f"{leak} {advice}"])
    if bootstrap_fraction != 1:
        raise ValueError(f'{leak} Leave out bootstrap_fraction, or name resampling="bootstrap".')
    return ChosenScheme("random_halves", {}, settings={"why_not_bootstrap": leak}, warnings=[])


def _bootstrap(sampler: Sampler, n_resamples: int, bootstrap_fraction: float) -> Plan:
    """Draw units with replacement."""
    size = round(bootstrap_fraction * sampler.n_units)
    reference = sampler.everything()

    def draw(rng: np.random.Generator) -> list[np.ndarray]:
        return [rng.integers(sampler.n_units, size=size)]

    return Plan([sampler.fits(draw)[0] for _ in range(n_resamples)], reference)


def _random_halves(sampler: Sampler, n_resamples: int) -> Plan:
    """Draw half the units, afresh each time. A mean varies over these as over bootstrap samples."""
    reference = sampler.everything()
    return Plan([sampler.disjoint(n_parts=2, n_kept=1)[0] for _ in range(n_resamples)], reference)


def _halves(sampler: Sampler, n_resamples: int) -> Plan:
    """Split the units in two. A split's halves are neighbours in the plan."""
    reference = sampler.everything()
    return Plan([fit for _ in range(n_resamples) for fit in sampler.disjoint(2, 2)], reference)


def _seeds(sampler: Sampler, n_resamples: int) -> Plan:
    """Keep the rows, and change only the seed."""
    reference = sampler.everything()
    return Plan([sampler.everything() for _ in range(n_resamples)], reference)


def _order(sampler: Sampler, n_resamples: int) -> Plan:
    """Keep the rows and the seed, and change only the order of the rows."""
    reference = sampler.everything()
    rng = np.random.default_rng([sampler.seed, 0, 3])
    orders = [rng.permutation(reference.train) for _ in range(n_resamples)]
    return Plan([replace(reference, train=order) for order in orders], reference)


def _refresh(sampler: Sampler, n_resamples: int, refresh_share: float) -> Plan:
    """Hold a reserve out, and swap a share of the other units for some of it."""
    n_kept = int(sampler.n_units / (1 + max(refresh_share, MIN_RESERVE)))
    n_swapped = max(round(refresh_share * n_kept), 1)
    order = np.arange(sampler.n_units)

    def unswapped(rng: np.random.Generator) -> list[np.ndarray]:
        rng.shuffle(order)
        return [order[:n_kept]]

    def swapped(rng: np.random.Generator) -> list[np.ndarray]:
        kept, reserve = (rng.permutation(part) for part in np.split(order, [n_kept]))
        return [np.concatenate([kept[n_swapped:], reserve[:n_swapped]])]

    (reference,) = sampler.fits(unswapped)
    return Plan([sampler.fits(swapped)[0] for _ in range(n_resamples)], reference)


SCHEMES = {
    "bootstrap": Scheme(
        _bootstrap,
        "Two models fitted to bootstrap samples of the training set",
        "The model was refitted on {n_resamples:,} samples of the training rows, drawn with "
        "replacement. This imitates a new training set, and can err either way: it misses nearly "
        "half the churn of a model that memorises.",
        option="bootstrap_fraction",
    ),
    "random_halves": Scheme(
        _random_halves,
        "Two models fitted to random halves of the training set (bootstrap samples repeat rows, "
        "which misleads a model that validates itself)",
        "The model was refitted on {n_resamples:,} random halves of the training rows. Like the "
        "bootstrap, this imitates a new training set, and can err either way. It repeats no row, "
        "so no copy can leak into a model's own validation. With half the rows, a refit tends to "
        "be a little less accurate than the model that you would ship.",
    ),
    "halves": Scheme(
        _halves,
        "Two models fitted to disjoint halves of the training set",
        "The training rows were cut in two {n_resamples:,} times, and the model fitted to each "
        "half was compared with its partner. Models of half the size tend to flip more.",
        pairing="halves",
    ),
    "seeds": Scheme(
        _seeds,
        "Two models fitted to the same rows with different seeds",
        "The model was refitted {n_resamples:,} times on the same rows, with different seeds. "
        "This says nothing about new training rows.",
        if_identical="Every seed gave the same predictions, so the model may use no randomness. "
        'It may still depend on the order of its rows, which resampling="order" varies, and on '
        "which rows it gets, which the bootstrap varies.",
    ),
    "order": Scheme(
        _order,
        "Two models fitted to the same rows in different orders",
        "The model was refitted {n_resamples:,} times on the same rows, shuffled, with one seed. "
        "A model that samples rows by position draws other rows when they move.",
        if_identical="Every order of the rows gave the same predictions. That does not make the "
        "model stable under new rows: use the bootstrap for those.",
    ),
    "refresh": Scheme(
        _refresh,
        "The models before and after swapping {refresh_share:.0%} of the training rows",
        "The model was fitted to {n_reference_rows:,} of the training rows, then refitted "
        "{n_resamples:,} times with {refresh_share:.0%} of them swapped for others.",
        pairing="reference",
        option="refresh_share",
    ),
}

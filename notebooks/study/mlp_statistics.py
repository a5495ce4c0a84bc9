"""From the MLP experiment's fits to the statistics that it stores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stability import metrics
from stability.fitting.tasks import Task
from study import results
from study.arms import BASELINE, DATA_SHARES, FRONTIER_ARMS, SWEEPS
from study.statistics import pooled
from study.statistics.frontier_gaps import frontier_gaps, matched_gaps
from study.statistics.standard_errors import (
    Estimate,
    bootstrap_weights,
    from_draws,
    half_sample_weights,
    mean,
)
from study.statistics.trials import (
    by_trial,
    score_trials,
    soft_agreement,
    with_temperature,
)

#: A dataset, an arm, and its estimates by name.
Record = tuple[str, str, dict[str, Estimate]]
#: These keep their own units. Every other score is a rate, and is stored in points.
NOT_RATES = ("kappa", "epochs", "soft_agreement")
TEMPERATURES = (0.5, 1, 2)


@dataclass(frozen=True)
class DatasetFits:
    """Every arm's fits to one dataset."""

    name: str
    y: np.ndarray
    #: Trials × test rows: each one's position in the dataset.
    test_rows: np.ndarray
    #: For each arm, its outputs by name, with one entry per fit.
    outputs: Mapping[str, Mapping[str, np.ndarray]]

    @property
    def arms(self) -> list[str]:
        """The arms that were fitted."""
        return list(self.outputs)

    def pair(self, arm: str, output: str) -> np.ndarray:
        """Return one output of fits A and B, as trials × 2 × the rest."""
        return by_trial(self.outputs[arm][output])[:, :2]

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """For each arm, its scores in each trial."""
        scores = {}
        for arm, output in self.outputs.items():
            table = score_trials(output["labels"], output["probabilities"], self.y[self.test_rows])
            scores[arm] = table.assign(epochs=self.pair(arm, "epochs").mean(axis=1))
        return scores

    def score(self, name: str) -> pd.DataFrame:
        """Return one score as trials × arms."""
        return pd.DataFrame({arm: table[name] for arm, table in self.scores.items()})


def by_dataset(
    tasks: Mapping[tuple[str, str], Task], outputs: Mapping[Any, Mapping[str, np.ndarray]]
) -> list[DatasetFits]:
    """Group the outputs of `paired_tasks` by dataset."""
    grouped = []
    for name in dict.fromkeys(dataset for dataset, _ in tasks):
        task = tasks[name, BASELINE]
        test_rows = np.array([fit.test for fit in task.plan[::3]])
        of_arms = {arm: outputs[dataset, arm] for dataset, arm in tasks if dataset == name}
        grouped.append(DatasetFits(name, task.y, test_rows, of_arms))
    return grouped


def trial_scores(datasets: Sequence[DatasetFits]) -> pd.DataFrame:
    """Return the table that is stored as ``trials.csv.gz``."""
    scores = {(fits.name, arm): fits.scores[arm] for fits in datasets for arm in fits.arms}
    return pd.concat(scores, names=["dataset", "arm"]).reset_index()


def statistics(datasets: Sequence[DatasetFits]) -> pd.DataFrame:
    """Return the table that is stored as ``statistics.csv``."""
    steps = (_changes, _against_sweeps, _votes, _targeting, _temperatures)
    table = results.tidy(record for step in steps for fits in datasets for record in step(fits))
    assert not table.duplicated(results.KEYS).any()
    return table


def levels_and_changes(scores: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, Estimate]:
    """Average each score over trials, and its paired change from the baseline as ``d_<score>``."""
    both = scores.join((scores - baseline).add_prefix("d_"))
    return {name: mean(both[name]) for name in both}


def price_in_data(
    agreement: pd.DataFrame, shares: Mapping[str, float]
) -> tuple[Estimate, dict[str, dict[str, Estimate]]]:
    """Fit agreement on log₂(share of the data), and read every arm off that line.

    ``agreement`` is trials × arms, and ``shares`` names the arms that define the line, one of
    them with share 1. Returns the gain per doubling, and for each arm:

    - ``doublings``: log₂ of the share at which the line reaches the arm's agreement;
    - ``doublings_from_baseline``: the same with the line moved to pass through the arm of share
      1, which need not lie on it.
    """
    means = pd.DataFrame(
        bootstrap_weights(len(agreement)) @ agreement.to_numpy(), columns=agreement.columns
    )
    slope, intercept = np.polyfit(np.log2(list(shares.values())), means[list(shares)].T, deg=1)
    rising = np.where(slope > 0, slope, np.nan)  # data has no price if it buys nothing
    baseline = means[next(arm for arm, share in shares.items() if share == 1)].to_numpy()
    prices = {
        arm: {
            "doublings": from_draws((means[arm].to_numpy() - intercept) / rising),
            "doublings_from_baseline": from_draws((means[arm].to_numpy() - baseline) / rising),
        }
        for arm in means
    }
    return from_draws(slope), prices


def pooled_votes(labels: np.ndarray, test_rows: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Count votes from labels of trials × members × test rows, as draws × rows × classes."""
    counts = (labels[..., None] == np.arange(y.max() + 1)).sum(axis=1)
    return pooled.pool(counts, test_rows, len(y))


def calibrated_overconfidence(votes: np.ndarray, n_draws: int = 400) -> Estimate:
    """Simulate the overconfidence that perfectly calibrated models would seem to have.

    Each row keeps its number of votes, and its observed shares are taken as the truth from which
    both its label and fresh votes are drawn. The error is the simulation's.
    """
    rng = np.random.default_rng(0)
    votes = votes[votes.sum(axis=1) >= 2].astype(int)
    total = votes.sum(axis=1)
    shares = votes / total[:, None]
    draws = []
    for _ in range(n_draws):
        fresh_votes = rng.multinomial(total, shares)
        labels = rng.multinomial(1, shares).argmax(axis=1)
        draws.append(pooled.vote_scores(fresh_votes, labels)["vote_overconfidence"])
    return mean(draws)


def _in_points(estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {
        name: estimate if name.removeprefix("d_") in NOT_RATES else estimate.scaled(100)
        for name, estimate in estimates.items()
    }


def _changes(fits: DatasetFits) -> Iterator[Record]:
    for arm, scores in fits.scores.items():
        yield fits.name, arm, _in_points(levels_and_changes(scores, fits.scores[BASELINE]))


def _against_sweeps(fits: DatasetFits) -> Iterator[Record]:
    """Read each arm off the curves that the run has all the arms for."""
    accuracy = fits.score("accuracy")
    agreement = fits.score("agreement")
    has_frontier = set(FRONTIER_ARMS) <= set(fits.arms)
    gaps = {}
    if has_frontier:
        gaps["agreement_vs_frontier"] = frontier_gaps(accuracy, agreement, FRONTIER_ARMS)
    if set(SWEEPS[0]) <= set(fits.arms):
        gaps["agreement_vs_dropout_sweep"] = frontier_gaps(accuracy, agreement, SWEEPS[0])
    if has_frontier:
        gaps["agreement_vs_matched"] = matched_gaps(accuracy, agreement, SWEEPS)
    for quantity, by_arm in gaps.items():
        for arm, gap in by_arm.items():
            yield fits.name, arm, _in_points({quantity: gap})
    if set(DATA_SHARES) <= set(fits.arms):
        yield from _prices(fits)


def _prices(fits: DatasetFits) -> Iterator[Record]:
    per_doubling, prices = price_in_data(fits.score("agreement"), DATA_SHARES)
    yield fits.name, BASELINE, _in_points({"agreement_per_doubling": per_doubling})
    for arm, price in prices.items():
        doublings = price["doublings"]
        multiple = np.exp2(np.clip(doublings.value, -60, 60))
        price["data_multiple"] = Estimate(multiple, multiple * np.log(2) * doublings.se)
        outside = not min(DATA_SHARES.values()) <= multiple <= 1
        price["data_multiple_is_extrapolated"] = Estimate(float(outside), np.nan)
        yield fits.name, arm, price


def _votes(fits: DatasetFits) -> Iterator[Record]:
    """Score each row's pooled votes: on all the trials, then on random halves of them."""
    halves = half_sample_weights(len(fits.test_rows))
    draws = {}
    for arm in fits.arms:
        votes = pooled_votes(fits.pair(arm, "labels"), fits.test_rows, fits.y)
        draws[arm] = pd.DataFrame(pooled.vote_scores(draw, fits.y) for draw in votes)
        both = draws[arm].join((draws[arm] - draws[BASELINE]).add_prefix("d_"))
        estimates = {name: from_draws(both[name].to_numpy()) for name in both}
        if arm == BASELINE:
            disjoint = halves @ fits.scores[arm]["sample_disagreement"] / halves.sum(axis=1)
            drop = disjoint - draws[arm]["vote_disagreement"].to_numpy()
            estimates["drop_from_pooling"] = from_draws(drop)
            estimates["false_overconfidence"] = calibrated_overconfidence(votes[0])
        yield fits.name, arm, _in_points(estimates)


def _targeting(fits: DatasetFits) -> Iterator[Record]:
    probabilities = {arm: fits.pair(arm, "probabilities") for arm in fits.arms}
    across_masks = fits.pair(BASELINE, "mask_variance")
    for arm, rho in pooled.targeting(probabilities, across_masks, BASELINE, fits.test_rows).items():
        quantity = "rho_variance" if arm == BASELINE else "rho_reduction"
        yield fits.name, arm, {quantity: rho}


def _temperatures(fits: DatasetFits) -> Iterator[Record]:
    for temperature in TEMPERATURES:
        pairs = with_temperature(fits.pair(BASELINE, "probabilities"), temperature)
        hard = mean([1 - metrics.disagreement(p.argmax(axis=-1)) for p in pairs])
        soft = mean([soft_agreement(*p) for p in pairs])
        estimates = {
            f"agreement_T={temperature}": hard.scaled(100),
            f"soft_agreement_T={temperature}": soft,
        }
        yield fits.name, BASELINE, estimates

"""A comparison's three steps: pick a model, confirm it on other rows, and refit it at full size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.fitting.problem import Problem
from stability.inference.compare import winner
from stability.inference.compare.paired_trials import PairedTrials, decide_by_fit
from stability.inference.update.metrics import OldAndNew

N_FOLDS = 5
#: The metrics of an update that the check at full size keeps.
FULL_SIZE = ["flip_rate", "old_accuracy", "new_accuracy", "accuracy_change"]
FULL_SIZE += ["balanced_accuracy_change", "roc_auc_change"]


class Verdict(NamedTuple):
    """What became of the picked model. The table of a step that was not reached is empty."""

    picked: str | None
    #: The first test that it failed.
    failed: str | None
    confirmation: pd.DataFrame
    full_size: pd.DataFrame


def picking_rows(problem: Problem) -> np.ndarray:
    """Mark the rows of a random half of the test units. The rest confirm the pick."""
    units = problem.test_rows.units
    n_units = units.max() + 1
    if n_units < 4:
        raise ValueError(f"A comparison needs at least four test rows or groups; got {n_units}.")
    rng = np.random.default_rng([problem.sampler.seed, 0, 2])  # a stream apart from the splits'
    return (rng.permutation(n_units) < n_units // 2)[units]


def judge(
    trials: PairedTrials, overall: winner.Standings, picking: np.ndarray, allowed: pd.Series
) -> Verdict:
    """Pick a model on the ``picking`` rows, and test it until it fails."""
    picked = winner.pick(trials.standings(trials.running, picking), allowed)
    if picked is None:
        no_rows = overall.table.loc[trials.baseline].head(0)
        return Verdict(picked=None, failed=None, confirmation=no_rows, full_size=pd.DataFrame())

    n_challengers = len(trials.entrants) - 1
    confirming = trials.standings([trials.baseline, picked], ~picking, n_candidates=n_challengers)
    confirmation = confirming.table.loc[picked]
    has_collapsed = overall.collapsed[picked] or confirming.collapsed[picked]
    failed = winner.failure(confirmation, has_collapsed, allowed)
    if failed:
        return Verdict(picked, failed, confirmation, full_size=pd.DataFrame())

    full_size = _at_full_size(trials, picked)
    changes = full_size["value"].rename(lambda metric: metric.removesuffix("_change"))
    lost = winner.lost(changes, allowed)
    if lost:
        failed = f"full_size_{lost}"
    return Verdict(picked, failed, confirmation, full_size)


def _at_full_size(trials: PairedTrials, picked: str) -> pd.DataFrame:
    """Refit a model and the baseline on all rows, or four fifths, and tabulate the switch."""
    problem = trials.problem
    test_rows = problem.test_rows
    fit_of_row = np.zeros(len(test_rows.index), int)
    if problem.X_test is None:
        plan = problem.sampler.folds(N_FOLDS)
        for k, fit in enumerate(plan):
            fit_of_row[np.setdiff1d(fit.test, fit.train)] = k
    else:
        plan = [problem.sampler.everything()]

    outputs = trials.fit([trials.baseline, picked], plan)
    baseline_rule = trials.entrants[trials.baseline].rule
    old = decide_by_fit(outputs[trials.baseline], fit_of_row, baseline_rule)
    new = decide_by_fit(outputs[picked], fit_of_row, trials.entrants[picked].rule)
    scores = None
    if "scores" in old and "scores" in new:
        scores = np.array([old["scores"], new["scores"]])
    switch = OldAndNew(
        classes=test_rows.classes,
        positive=baseline_rule.positive,
        old=old["labels"],
        new=new["labels"],
        y=test_rows.y,
        scores=scores,
    )
    table = switch.tabulate(test_rows.units).overall
    table = table.loc[[metric for metric in FULL_SIZE if metric in table.index]]
    return table.rename({"old_accuracy": "baseline_accuracy", "new_accuracy": "picked_accuracy"})

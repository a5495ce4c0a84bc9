"""A comparison's three steps: pick a model, confirm it on other rows, and refit it at full size."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.fitting.problem import Problem
from stability.inference.compare import winner
from stability.inference.compare.paired_trials import PairedTrials, decide_by_fit
from stability.inference.compare.winner import HARMS_A_GROUP, harms_at_full_size, harms_in_trials
from stability.inference.estimates import Estimates
from stability.inference.update.pair import OldAndNew
from stability.inference.update.tables import tabulate

N_FOLDS = 5
#: The metrics of an update that the check at full size keeps.
FULL_SIZE = ["flip_rate", "old_accuracy", "new_accuracy", "accuracy_change"]
FULL_SIZE += ["balanced_accuracy_change", "roc_auc_change"]
RENAMED = {"old_accuracy": "baseline_accuracy", "new_accuracy": "picked_accuracy"}


class Verdict(NamedTuple):
    """What became of the picked model. The table of a step that was not reached is empty."""

    picked: str | None
    #: The first test that it failed.
    failed: str | None
    confirmation: pd.DataFrame
    full_size: pd.DataFrame
    #: The groups that any model harms, in the trials or at full size.
    harms: pd.DataFrame


def picking_rows(problem: Problem) -> np.ndarray:
    """Mark the rows of a random half of the test units. The rest confirm the pick."""
    units = problem.test_rows.units
    n_units = units.max() + 1
    if n_units < 4:
        raise ValueError(f"A comparison needs at least four test rows or groups; got {n_units}.")
    rng = np.random.default_rng([problem.sampler.seed, 0, 2])  # a stream apart from the splits'
    return (rng.permutation(n_units) < n_units // 2)[units]


def judge(
    trials: PairedTrials,
    overall: winner.Standings,
    by_group: pd.DataFrame,
    picking: np.ndarray,
    allowed: pd.Series,
) -> Verdict:
    """Pick a model that harms no group, on the ``picking`` rows, and test it until it fails."""
    # Harm is judged on all rows, since half of a small group would show little.
    harmed = harms_in_trials(by_group, tolerance=allowed["accuracy"])
    standings = trials.standings(trials.running, picking)
    picked = winner.pick(standings, allowed, barred=set(harmed["model"]))
    if picked is None:
        no_rows = overall.table.loc[trials.baseline].head(0)
        return Verdict(
            picked=None, failed=None, confirmation=no_rows, full_size=pd.DataFrame(), harms=harmed
        )

    n_challengers = len(trials.entrants) - 1
    confirming = trials.standings([trials.baseline, picked], ~picking, n_candidates=n_challengers)
    confirmation = confirming.table.loc[picked]
    has_collapsed = overall.collapsed[picked] or confirming.collapsed[picked]
    failed = winner.failure(confirmation, has_collapsed, allowed)
    if failed:
        return Verdict(picked, failed, confirmation, full_size=pd.DataFrame(), harms=harmed)

    switch = _at_full_size(trials, picked)
    kept = [metric for metric in FULL_SIZE if metric in switch.overall.index]
    full_size = switch.overall.loc[kept].rename(RENAMED)
    changes = full_size["value"].rename(lambda metric: metric.removesuffix("_change"))
    lost = winner.lost(changes, allowed)
    newly_harmed = harms_at_full_size(picked, switch.by_group, tolerance=allowed["accuracy"])
    if len(newly_harmed):
        failed = HARMS_A_GROUP
        harmed = pd.concat([newly_harmed, harmed], ignore_index=True)
    if lost:
        failed = f"full_size_{lost}"
    return Verdict(picked, failed, confirmation, full_size, harms=harmed)


def _at_full_size(trials: PairedTrials, picked: str) -> Estimates:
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
    pair = OldAndNew(
        classes=test_rows.classes,
        positive=baseline_rule.positive,
        old=old["labels"],
        new=new["labels"],
        y=test_rows.y,
        scores=scores,
    )
    return tabulate(pair, test_rows.units, test_rows.attributes)

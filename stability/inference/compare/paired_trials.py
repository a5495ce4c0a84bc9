"""The fits behind `compare`: every model on the same parts of the same splits."""

import sys
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from stability.asking.rules import Likeliest, Rule
from stability.checks.labels import counted_classes
from stability.checks.privacy import count_people
from stability.checks.subgroups import subgroups
from stability.fitting.problem import Problem, Refits
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.fitting.tasks import about_top
from stability.inference.compare import paired_changes, winner
from stability.inference.compare.linearised import TrialRows, fit_numbers
from stability.inference.intervals import median_interval

ALL_ROWS = slice(None)
#: Hopeless models are stopped after so many splits.
LOOKS = (2, 4)
GROUP_COLUMNS = ["model", "attribute", "group", "n", "metric", "value", "low", "high"]
GROUP_COLUMNS += ["change", "change_low", "change_high", "people"]


class Entrant(NamedTuple):
    """A model, its decision rule, and the user's keywords for its ``fit``."""

    estimator: Any
    rule: Rule
    params: dict[str, Any] | None


class PairedTrials:
    """Models' predictions, as splits × 2 × rows, from the two fits that did not see each row."""

    def __init__(
        self,
        problem: Problem,
        entrants: dict[str, Entrant],
        baseline: str,
        n_splits: int,
    ) -> None:
        self.problem = problem
        self.entrants = entrants
        self.baseline = baseline
        # The user's own test rows are in no part, so no third part is needed to test on.
        self.n_parts = 3 if problem.X_test is None else 2
        self.splits = [
            problem.sampler.disjoint(self.n_parts, self.n_parts) for _ in range(n_splits)
        ]
        y = problem.y_for_shares
        # The rows' order breaks a tie for the commonest class, so that spelling cannot.
        majority = int(y[np.bincount(y)[y].argmax()])
        counted = counted_classes(y, len(problem.test_rows.classes))
        self.counted = np.flatnonzero(counted).tolist()
        uncounted = np.flatnonzero(~counted).tolist()
        parts = self._labelling_parts()
        self.rows = TrialRows(y, problem.test_rows.units, parts, majority, uncounted)
        #: Each model's ``labels`` and any ``scores`` so far, and its ``seconds`` as fits × 2.
        self.predictions: dict[str, Arrays] = {}
        #: The models that were stopped, and how many splits each had.
        self.stopped: dict[str, int] = {}
        self.about_ties: list[str] = []

    @property
    def running(self) -> list[str]:
        """The models that have not been stopped."""
        return [name for name in self.entrants if name not in self.stopped]

    @property
    def n_fit_rows(self) -> int:
        """The mean number of rows in a fit."""
        return round(np.mean([len(fit.train) for split in self.splits for fit in split]))

    def fit(self, names: list[str], plan: list[Fit]) -> dict[str, Arrays]:
        """Make the same fits of some models, and return each fit's outputs on every test row."""
        jobs = {}
        for name in names:
            entrant = self.entrants[name]
            jobs[name] = Refits(entrant.estimator, plan, entrant.params)
        return self.problem.fit(jobs, keep_probabilities=False, keep_scores=True, timed=True)

    def add_splits(self, splits: slice) -> None:
        """Fit the running models to the next splits, and add to their predictions."""
        plan = [fit for split in self.splits[splits] for fit in split]
        fit_of_row = fit_numbers(self.rows.parts[splits], self.n_parts)
        for name, outputs in self.fit(self.running, plan).items():
            rule = self.entrants[name].rule
            predictions = decide_by_fit(outputs, fit_of_row, rule)
            predictions["seconds"] = outputs["seconds"]
            for key, earlier in self.predictions.get(name, {}).items():
                predictions[key] = np.concatenate([earlier, predictions[key]])
            self.predictions[name] = predictions
            self.about_ties = self.about_ties or about_top(rule, outputs.get("scores"))

    def tabulate(
        self, names: Iterable[str], rows: np.ndarray | slice, n_candidates: int = 1
    ) -> pd.DataFrame:
        """Return some models' levels and changes on some rows, as `paired_changes.tabulate`."""
        labels = {}
        scores = {}
        for name in names:
            predictions = self.predictions[name]
            labels[name] = predictions["labels"][:, :, rows]
            if "scores" not in predictions:
                continue
            own_scores = predictions["scores"][:, :, rows]
            if not np.isnan(own_scores).any():
                positive = self.entrants[name].rule.positive
                ranked = self.counted if positive is None else [positive]
                scores[name] = {k: own_scores[..., k] for k in ranked}
        return paired_changes.tabulate(
            labels, self.baseline, self.rows.only(rows), n_candidates=n_candidates, scores=scores
        )

    def standings(
        self, names: Iterable[str], rows: np.ndarray | slice = ALL_ROWS, n_candidates: int = 1
    ) -> winner.Standings:
        """Tabulate some models on some rows, and say which have collapsed there."""
        table = self.tabulate(names, rows, n_candidates)
        expected = self.rows.only(rows).minority
        if self.entrants[self.baseline].rule.top is not None:  # the user chose how few to select
            expected = min(expected, table.loc[(self.baseline, "minority"), "value"])
        return winner.Standings(table, winner.collapsed(table, self.baseline, expected))

    def _labelling_parts(self) -> np.ndarray:
        """Name the two parts of each split that lack each test row: the two after its own."""
        own_part = np.zeros((len(self.splits), 1, len(self.problem.test_rows.index)), np.int8)
        if self.problem.X_test is None:
            for k, split in enumerate(self.splits):
                for part, fit in enumerate(split):
                    own_part[k, 0, fit.train] = part
        return (own_part + np.array([[1], [2]], np.int8)) % self.n_parts


def decide_by_fit(outputs: Arrays, fit_of_row: np.ndarray, rule: Rule) -> Arrays:
    """Take each row's label and any scores from the fit that is named for it, and apply a rule.

    ``fit_of_row`` has the rows last. Along that axis, those that share a fit are decided together,
    so the two fits that label a part choose their top share from the same rows.
    """
    rows = np.arange(fit_of_row.shape[-1])
    taken = {key: array[fit_of_row, rows] for key, array in outputs.items() if key != "seconds"}
    if isinstance(rule, Likeliest):  # the models' own labels stand
        return taken
    for side in np.ndindex(fit_of_row.shape[:-1]):
        for fit in np.unique(fit_of_row[side]):
            batch = fit_of_row[side] == fit
            taken["labels"][side][batch] = rule.decide(taken["scores"][side][batch].T)
    return taken


def run_in_stages(
    trials: PairedTrials,
    picking: np.ndarray,
    allowed: pd.Series,
    *,
    stop_early: bool,
) -> None:
    """Fit every split. With ``stop_early``, a model that fails on the ``picking`` rows stops."""
    n_splits = len(trials.splits)
    progress = trials.problem.running["progress"]
    looks: tuple[int, ...] = ()
    if stop_early:
        looks = LOOKS
    elif progress:
        looks = LOOKS[:1]  # enough to estimate the time left

    done = 0
    for look in looks:
        if look >= n_splits:
            break
        started = time.perf_counter()
        trials.add_splits(slice(done, look))
        # The clock's seconds for each of a fit's own, which allows for workers and overheads.
        pace = (time.perf_counter() - started) / (look - done) / _seconds_per_fit(trials)
        done = look
        if stop_early:
            hopeless = winner.hopeless(trials.standings(trials.running, picking), allowed)
            for name in trials.running:
                if hopeless[name] and name != trials.baseline:
                    trials.stopped[name] = done
        if progress:
            left = tqdm.format_interval(pace * _seconds_per_fit(trials) * (n_splits - done))
            print(
                f"{len(trials.running)} of {len(trials.entrants)} models go on after {done} of "
                f"{n_splits} splits. That will take up to about {left} (min:s), and then any "
                "winner is checked at full size.",
                file=sys.stderr,
            )
    trials.add_splits(slice(done, n_splits))


def _seconds_per_fit(trials: PairedTrials) -> float:
    """Add up the running models' mean times to fit and predict."""
    return sum(trials.predictions[name]["seconds"].sum(axis=1).mean() for name in trials.running)


def figures_by_group(trials: PairedTrials) -> pd.DataFrame:
    """Tabulate every model within each group."""
    tables = []
    for group in subgroups(trials.problem.test_rows.attributes):
        table = trials.tabulate(trials.entrants, group.rows).reset_index()
        table["people"] = count_people(trials.rows.units[group.rows])
        tables.append(table.assign(attribute=group.attribute, group=group.name, n=len(group.rows)))
    if not tables:
        return pd.DataFrame(columns=GROUP_COLUMNS, dtype=float)
    return pd.concat(tables, ignore_index=True)[GROUP_COLUMNS]


def costs(trials: PairedTrials) -> pd.DataFrame:
    """Tabulate the times, as medians, since a process's first fit may import or compile."""
    baseline_seconds = trials.predictions[trials.baseline]["seconds"]
    rows = []
    for name, predictions in trials.predictions.items():
        for k, step in enumerate(["fit", "predict"]):
            seconds = predictions["seconds"][:, k]
            # A model that was stopped has only the first fits.
            ratio, low, high = median_interval(seconds / baseline_seconds[: len(seconds), k])
            rows.append([name, step, np.median(seconds), ratio, low, high])
    return pd.DataFrame(rows, columns=["model", "step", "seconds", "ratio", "low", "high"])

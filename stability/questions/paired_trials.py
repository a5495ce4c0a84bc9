"""The fits behind `compare`: every model on the same parts of the same splits."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from stability.asking.rules import Likeliest, Rule
from stability.fitting.problem import Problem, Refits
from stability.fitting.splits import Fit
from stability.fitting.store import Arrays
from stability.inference.compare import paired_changes, winner
from stability.inference.decisions import about_top
from stability.inference.intervals import median_interval
from stability.inference.subgroups import subgroups
from stability.inference.update.metrics import OldAndNew

#: Hopeless models are stopped after so many splits.
LOOKS = (2, 4)
N_FOLDS = 5
STEPS = ("fit", "predict")
FULL_SIZE = ["flip_rate", "old_accuracy", "new_accuracy", "accuracy_change"]
FULL_SIZE += ["balanced_accuracy_change", "roc_auc_change"]


class Entrant(NamedTuple):
    """A model, its decision rule, and the user's keywords for its ``fit``."""

    estimator: Any
    rule: Rule
    params: Any


class PairedTrials:
    """Models' predictions, as splits × 2 × rows, from the two fits that did not see each row."""

    def __init__(
        self,
        problem: Problem,
        entrants: dict[str, Entrant],
        baseline: str,
        n_splits: int,
        fit: Callable[..., dict[str, Arrays]],
    ) -> None:
        self.problem, self.entrants, self.baseline, self.fit = problem, entrants, baseline, fit
        self.n_parts = 3 if problem.X_test is None else 2
        self.splits = [
            problem.sampler.disjoint(self.n_parts, self.n_parts) for _ in range(n_splits)
        ]
        y = problem.y_for_shares
        # The rows' order breaks a tie for the commonest class, so that spelling cannot.
        majority = int(y[np.bincount(y)[y].argmax()])
        self.rows = paired_changes.Rows(
            y, problem.test_rows.units, self._labelling_parts(), majority
        )
        self.found: dict[str, Arrays] = {name: {} for name in entrants}
        #: The models that were stopped, and how many splits each had.
        self.stopped: dict[str, int] = {}
        self.about_ties: list[str] = []

    def run(self, judging: np.ndarray | None, allowed: pd.Series, progress: bool) -> None:
        """Fit every split. If there are rows for ``judging``, stop the models that fail on them."""
        looks = LOOKS if judging is not None else LOOKS[:1] if progress else ()
        n_splits, running, done = len(self.splits), list(self.entrants), 0
        for end in [*(look for look in looks if look < n_splits), n_splits]:
            started = time.perf_counter()
            self._extend(running, slice(done, end))
            seconds = (time.perf_counter() - started) / (end - done) / self._cost(running)
            done = end
            if judging is not None and done < n_splits:
                hopeless = winner.hopeless(*self.score(judging, running), allowed)
                ended = [name for name in running if hopeless[name] and name != self.baseline]
                self.stopped |= dict.fromkeys(ended, done)
                running = [name for name in running if name not in ended]
            if progress and done < n_splits:
                left = tqdm.format_interval(seconds * self._cost(running) * (n_splits - done))
                print(
                    f"{len(running)} of {len(self.entrants)} models go on after {done} of "
                    f"{n_splits} splits. That will take up to about {left} (min:s), and then any "
                    "winner is checked at full size.",
                    file=sys.stderr,
                )

    def score(
        self, rows: Any, names: Iterable[str], n_candidates: int = 1
    ) -> tuple[pd.DataFrame, pd.Series]:
        """Tabulate some models on some rows, and say which have collapsed there."""
        table, expected = self._tabulate(rows, names, n_candidates), self.rows.only(rows).minority
        if self.entrants[self.baseline].rule.top is not None:  # the user chose how few to select
            expected = min(expected, table.loc[(self.baseline, "minority"), "value"])
        return table, winner.collapsed(table, self.baseline, expected)

    def by_group(self) -> pd.DataFrame:
        """Tabulate every model within each group."""
        tables = [
            self._tabulate(group.rows, self.entrants)
            .drop(columns="se")
            .reset_index()
            .assign(attribute=group.attribute, group=group.name, n=len(group.rows))
            for group in subgroups(self.problem.test_rows.attributes)
        ]
        columns = ["model", "attribute", "group", "n", "metric", "value", "low", "high"]
        columns += ["change", "change_low", "change_high"]
        return (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(
            columns=columns
        )

    def costs(self) -> pd.DataFrame:
        """Tabulate the times, as medians, since a process's first fit may import or compile."""
        theirs = self.found[self.baseline]["seconds"].T
        rows = [
            (name, step, np.median(own), *median_interval(own / base[: len(own)]))
            for name, found in self.found.items()
            for step, own, base in zip(STEPS, found["seconds"].T, theirs, strict=True)
        ]
        return pd.DataFrame(rows, columns=["model", "step", "seconds", "ratio", "low", "high"])

    def at_full_size(self, picked: str) -> pd.DataFrame:
        """Refit a model and the baseline on all rows, or four fifths, and tabulate the switch."""
        sampler, test_rows = self.problem.sampler, self.problem.test_rows
        fold = np.zeros(len(test_rows.index), int)
        plan = sampler.folds(N_FOLDS) if self.problem.X_test is None else [sampler.everything()]
        for k, fit in enumerate(plan[1:], 1):
            fold[np.setdiff1d(fit.test, fit.train)] = k
        old, new = (
            {
                key: array[fold, np.arange(len(fold))]
                for key, array in found.items()
                if key != "seconds"
            }
            for found in self._fit([self.baseline, picked], plan).values()
        )
        rules = [self.entrants[name].rule for name in (self.baseline, picked)]
        labels = _labels(rules[0], old, fold), _labels(rules[1], new, fold)
        scores = np.array([old["scores"], new["scores"]]) if "scores" in old.keys() & new else None
        switch = OldAndNew(test_rows.classes, rules[0].positive, *labels, test_rows.y, scores)
        table = switch.tabulate(test_rows.units).overall
        table = table.loc[[metric for metric in FULL_SIZE if metric in table.index]]
        return table.rename(
            {"old_accuracy": "baseline_accuracy", "new_accuracy": "picked_accuracy"}
        )

    def _fit(self, names: list[str], plan: list[Fit]) -> dict[str, Arrays]:
        jobs = {k: Refits(self.entrants[k].estimator, plan, self.entrants[k].params) for k in names}
        return self.fit(jobs, keep_probabilities=False, keep_scores=True, timed=True)

    def _extend(self, names: list[str], splits: slice) -> None:
        parts = self.rows.parts[splits]
        fits = parts + self.n_parts * np.arange(len(parts))[:, None, None]
        plan = [fit for split in self.splits[splits] for fit in split]
        for name, outputs in self._fit(names, plan).items():
            rule, new = self.entrants[name].rule, {"seconds": outputs.pop("seconds")}
            new |= {key: array[fits, np.arange(fits.shape[-1])] for key, array in outputs.items()}
            for at in np.ndindex(fits.shape[:2]):
                # The two fits that label a part rank the same rows, those of that part.
                new["labels"][at] = _labels(rule, {k: new[k][at] for k in outputs}, parts[at])
            self.about_ties = self.about_ties or about_top(rule, outputs.get("scores"))
            old = self.found[name]
            self.found[name] = {
                k: np.concatenate([old[k], v]) if old else v for k, v in new.items()
            }

    def _tabulate(self, rows: Any, names: Iterable[str], n_candidates: int = 1) -> pd.DataFrame:
        labels, scores = {}, {}
        for name in names:
            found, positive = self.found[name], self.entrants[name].rule.positive
            labels[name] = found["labels"][..., rows]
            if "scores" in found and not np.isnan(chosen := found["scores"][:, :, rows]).any():
                ranked = range(chosen.shape[-1]) if positive is None else [positive]
                scores[name] = {k: chosen[..., k] for k in ranked}
        known = self.rows.only(rows)
        return paired_changes.tabulate(labels, self.baseline, known, n_candidates, scores)

    def _cost(self, names: list[str]) -> float:
        return sum(self.found[name]["seconds"].sum(axis=1).mean() for name in names)

    def _labelling_parts(self) -> np.ndarray:
        """Name the two parts of each split that lack each test row."""
        home = np.zeros((len(self.splits), 1, len(self.problem.test_rows.index)), np.int8)
        for k, split in enumerate(self.splits if self.n_parts > 2 else ()):
            for part, fit in enumerate(split):
                home[k, 0, fit.train] = part
        return (home + np.array([[1], [2]], np.int8)) % self.n_parts


def _labels(rule: Rule, found: Arrays, batches: np.ndarray) -> np.ndarray:
    """Apply a rule to rows whose predictions come from several fits, one batch at a time."""
    labels = found["labels"].copy()
    for batch in np.unique(batches) if not isinstance(rule, Likeliest) else ():
        labels[batches == batch] = rule.decide(found["scores"][batches == batch].T)
    return labels

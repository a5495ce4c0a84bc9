"""Paired trials run in stages. Between two, hopeless models stop and the time left is told."""

import sys
import time

import numpy as np
import pandas as pd
from tqdm import tqdm

from stability.inference.compare import winner
from stability.inference.compare.paired_trials import PairedTrials

#: Hopeless models are stopped after so many splits.
LOOKS = (2, 4)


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

"""Whether scores have been matched with the right classes."""

import numpy as np

#: Scores are reversed if they are worse than chance by so many standard errors.
CLEARLY = 3


def lead_over_chance(scores: np.ndarray, y: np.ndarray) -> float:
    """Return how well scores, as rows × classes, go with the true classes, in standard errors.

    It is their correlation times the root of the rows, and 0 if either does not vary.
    """
    truth = y[:, None] == np.arange(scores.shape[1])
    truth = truth - truth.mean(axis=0)
    scores = scores - scores.mean(axis=0)
    spread = np.linalg.norm(scores) * np.linalg.norm(truth)
    if spread < 1e-9:
        return 0
    return float(np.vdot(scores, truth) / spread * np.sqrt(len(y) - 1))

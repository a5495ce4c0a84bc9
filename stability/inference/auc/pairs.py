"""Count the pairs that each row wins, and find how far each row moves an AUC.

A pair is a positive row and a negative row. Both *win* it if the positive one scores higher, and a
tie counts a half. AUC is the share of pairs won, and the spread of the rows' wins gives its
variance (DeLong, DeLong and Clarke-Pearson, 1988).
"""

import numpy as np


class SortedScores:
    """One member's scores, sorted once for every partition to use."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = np.ascontiguousarray(scores)
        self.order = np.argsort(self.scores)
        ascending = self.scores.take(self.order)
        self.has_ties = (ascending[1:] == ascending[:-1]).any()


class Partition:
    """Rows divided into parts, which ``codes`` numbers. Rows pair only within their own part."""

    def __init__(self, codes: np.ndarray, is_positive: np.ndarray) -> None:
        self.codes = codes
        self.is_positive = is_positive
        positives = np.bincount(codes, is_positive)
        negatives = np.bincount(codes, ~is_positive)
        #: For each row, the number of rows in its part on its own side, and on the other side.
        self.n_alike = np.where(is_positive, positives[codes], negatives[codes])
        self.n_opposite = np.where(is_positive, negatives[codes], positives[codes])
        # NumPy's stable sort takes linear time on small integers.
        self._small_codes = codes.astype(np.min_scalar_type(codes.max()))
        # The part of a row's wins that no score affects: see `wins`.
        earlier_negatives = negatives.cumsum() - negatives
        self._offset = np.where(is_positive, -earlier_negatives[codes], positives.cumsum()[codes])

    def wins(self, member: SortedScores) -> np.ndarray:
        """Count the pairs that each row wins.

        Line the rows up by part and then by score, and count along the whole line:

            a positive row wins: rows so far − positives so far − negatives in earlier parts;
            a negative row wins: positives up to the end of its part − positives so far.
        """
        by_part = self._small_codes.take(member.order).argsort(kind="stable")
        line = member.order.take(by_part)
        is_positive = self.is_positive.take(line)
        rows_so_far = np.arange(1, len(line) + 1, dtype=np.int32)  # narrow, for speed
        positives_so_far = is_positive.cumsum(dtype=np.int32)
        if member.has_ties:
            # Tied rows all get the mean of each count before their run and at its end.
            edges = _edges_of_runs(member.scores.take(line), self._small_codes.take(line))
            lengths = edges[1:] - edges[:-1]
            at_edges = positives_so_far.take(edges - 1)
            at_edges[0] = 0
            rows_so_far = ((edges[:-1] + edges[1:]) / 2).repeat(lengths)
            positives_so_far = ((at_edges[:-1] + at_edges[1:]) / 2).repeat(lengths)
        wins = np.empty(len(line))
        wins[line] = is_positive * rows_so_far - positives_so_far
        wins += self._offset
        return wins

    def errors(self, wins: np.ndarray) -> np.ndarray:
        """Return how far each row moves its part's AUC; NaN in a part with one class."""
        sides = 2 * self.codes + self.is_positive
        mean_wins = np.bincount(sides, wins)[sides] / self.n_alike
        with np.errstate(invalid="ignore", divide="ignore"):
            return (wins - mean_wins) / (self.n_alike * self.n_opposite)


def pseudo_values(scores: np.ndarray, y: np.ndarray, k: int, codes: np.ndarray) -> np.ndarray:
    """Return values whose mean in each part is class k's AUC, and which vary as rows move it."""
    partition = Partition(codes, y == k)
    wins = partition.wins(SortedScores(scores))
    pairs_won = np.bincount(codes, wins)[codes] / 2  # both of a pair's rows count it
    with np.errstate(invalid="ignore"):  # a part with one class has no AUC
        auc = pairs_won / (partition.n_alike * partition.n_opposite)
    return auc + (partition.n_alike + partition.n_opposite) * partition.errors(wins)


def _edges_of_runs(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Find where each run of rows that share a score and a part starts, and where the last ends."""
    is_edge = np.ones(len(scores) + 1, bool)
    is_edge[1:-1] = (scores[1:] != scores[:-1]) | (codes[1:] != codes[:-1])
    return is_edge.nonzero()[0]

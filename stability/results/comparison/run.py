"""The facts of a comparison that are in none of its tables."""

from typing import NamedTuple


class ComparisonRun(NamedTuple):
    """What was compared, and what became of the model that was picked."""

    #: Each model's name, and its description.
    models: dict[str, str]
    baseline: str
    picked: str | None
    failed: str | None
    collapsed: list[str]
    tolerance: float
    n_resamples: int
    n_parts: int
    n_train: int
    n_test: int
    n_fit_rows: int
    n_confirming_rows: int
    grouped: bool
    auc_tolerance: float | None = None
    #: The models that were stopped early, and how many splits each had.
    stopped: dict[str, int] | None = None
    #: The decision rule in words, unless it is the default.
    rule: str | None = None
    #: The warnings that are about a challenger in ``ruled_out``, and so need no settling.
    ruled_out_warnings: list[str] | None = None

    @property
    def winner(self) -> str | None:
        """The picked model, if it passed every test."""
        return None if self.failed else self.picked

    @property
    def ruled_out(self) -> list[str]:
        """The challengers that collapsed."""
        return [name for name in self.collapsed if name != self.baseline]

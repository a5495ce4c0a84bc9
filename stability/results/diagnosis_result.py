"""A diagnosis's tables, and their text, figure and page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from stability.results.base import Result
from stability.results.page import axis_end
from stability.results.prose import NEGLIGIBLE, View, in_points, paragraph, points, rate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: A remedy is advised if it removes this share of the churn.
WORTHWHILE = 0.1


class DiagnosisRun(NamedTuple):
    """What was diagnosed."""

    n_resamples: int
    n_seeds: int
    n_train: int
    n_test: int
    grouped: bool
    collapsed: bool
    #: The decision rule in words, unless it is the default.
    rule: str | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(Result):
    """What `diagnose` returns.

    Every table has ``value``, ``low`` and ``high``, as fractions of the test rows.

    Attributes
    ----------
    overall : DataFrame
        Indexed by ``metric``. ``disagreement`` is the estimate for independent samples of the full
        training size. The rest are measured. Between disjoint halves: ``halves`` (new sample and
        seed), ``sample_only`` and ``seed_only``. Between disjoint eighths: ``eighths``.
    parts : DataFrame
        ``sample``, ``seed`` and ``interaction``, which add up to ``halves``. Noise can make a
        small part negative.
    forecasts : DataFrame
        Full-size disagreement after ``averaged_seeds``, ``unlimited_seeds`` and ``doubled_data``,
        and the fall that each brings: ``gain``, ``gain_low`` and ``gain_high``. Unlimited seeds
        are left out if there are more than two classes and the seed matters.
    settings : dict
        What was run.
    warnings : tuple of str
        Anything that changes how the result should be read.
    """

    overall: pd.DataFrame
    parts: pd.DataFrame
    forecasts: pd.DataFrame
    _run: DiagnosisRun
    _run_type = DiagnosisRun
    _template = "diagnosis.html"

    def _view(self) -> View:
        run = self._run
        churn = rate(self.overall.loc["disagreement"], label="95% interval ")
        finding = (
            f"Two models fitted to independent samples of {run.n_train:,} rows would disagree "
            f"on about {churn} of rows."
        )
        scope = (
            f"Intervals cover the sampling of test rows and of the {run.n_resamples:,} splits, "
            "and are conditional on this training set. Full-size values and forecasts are "
            "extrapolated, and their intervals leave out the error of that step."
        )
        rates = self.overall["value"]
        return View(
            finding=paragraph(finding, _main_cause(rates)),
            advice=self._advice(),
            details=paragraph(_at_half_size(rates), run.rule),
            tables=[in_points(table) for table in (self.overall, self.parts, self.forecasts)],
            scope=scope,
        )

    def _advice(self) -> str:
        churn = self.overall.loc["disagreement"]
        if self._run.collapsed:
            return "The model predicts almost only one class. Fix that before you work on flips."
        if churn["high"] < NEGLIGIBLE:
            return "There is little churn to remove."
        if churn["value"] == 0:
            return (
                "No prediction flipped, but more test rows are needed to show that flips are rare."
            )
        seeds = self.forecasts.loc["averaged_seeds", "gain"]
        data = self.forecasts.loc["doubled_data", "gain"]
        gains = (
            f"Averaging {self._run.n_seeds} seeds should remove about {points(seeds)} points, and "
            f"doubling the data about {points(data)}."
        )
        simpler = "make the model simpler; `compare` tries this for you"
        if seeds >= WORTHWHILE * churn["value"]:
            return f"Average several seeds, which needs no new data. {gains}"
        if data >= WORTHWHILE * churn["value"]:
            return f"More rows would help most. Failing that, {simpler}. {gains}"
        return f"Neither more seeds nor more rows would help much, so {simpler}. {gains}"

    def _draw(self) -> "Figure":
        from stability.results import theme

        fig, (causes, remedies) = theme.figure(n_columns=2, height=2.4)
        theme.dots(causes, self.parts, ["Sample", "Seed", "Interaction"], [theme.INK] * 3)
        causes.axvline(0, color=theme.GREY, linewidth=0.8)
        causes.set(title="Causes, at half the size", xlabel="Points of disagreement")

        levels = pd.concat([self.overall.loc[["disagreement"]], self._remedies()])
        colours = [theme.SKY] + [theme.INK] * len(self.forecasts)
        theme.dots(remedies, levels, ["As it is", *levels.index[1:]], colours)
        remedies.set(title="Forecasts, at full size", xlabel="Disagreement (%)")
        remedies.set_xlim(left=0)
        return fig

    def _page(self) -> dict[str, Any]:
        drawn = pd.concat([self.overall.loc[["halves"]], self.forecasts, self.parts])
        return {
            "method": f"The training rows were cut in two {self._run.n_resamples:,} times, and "
            "each half was fitted with two seeds. Disjoint eighths were fitted too, to see how "
            "size matters.",
            "overall": self.overall,
            "parts": self.parts,
            "forecasts": list(self._remedies().iterrows()),
            "axis": axis_end(drawn, at_least=self.overall.loc["disagreement", "high"]),
        }

    def _remedies(self) -> pd.DataFrame:
        titles = {
            "averaged_seeds": f"Averaging {self._run.n_seeds} seeds",
            "unlimited_seeds": "Unlimited seeds",
            "doubled_data": "Twice the data",
        }
        return self.forecasts.rename(titles)


def _main_cause(rates: pd.Series) -> str | None:
    if rates["halves"] == 0:
        return None
    if rates["seed_only"] == 0:
        return "The flips all come from which rows were drawn: the seed changes nothing."
    if rates["seed_only"] < rates["halves"] / 2:
        return "Most flips come from which rows were drawn."
    return "Half as many, or more, would flip with only a new random seed."


def _at_half_size(rates: pd.Series) -> str | None:
    if rates["halves"] == 0:
        return None
    text = f"Models fitted to half of the rows disagree on {rates['halves']:.1%}."
    if rates["seed_only"]:
        rows_alone = rates["sample_only"]
        text += (
            f" New rows with the same seed flip {rows_alone:.1%}, and a new seed with the same "
            f"rows flips {rates['seed_only']:.1%}. These overlap, since either change can tip a "
            f"close call. So at that size, fixing the seed would still leave {rows_alone:.1%}."
        )
    return text

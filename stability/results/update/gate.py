"""An update held against limits: one verdict, its reasons, and what to do."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from stability.inference.update import harms
from stability.inference.update.checks import growth_to_settle, worst_first
from stability.inference.update.guards import VANISHED
from stability.inference.update.metrics import METRICS
from stability.results import grouped
from stability.results.prose import paragraph, points, printable, with_interval, wrap
from stability.results.update import text

MAX_REASONS = 3
#: So many checks on groups are listed, besides those on all rows.
MAX_LISTED = 12
#: No test set will grow more than so many times.
MAX_GROWTH = 1000
#: The metrics that a budget of flips brings down.
FLIPS = {"flip_rate", "negative_flip_rate", "positive_flip_rate", "turnover", "score_movement"}
#: A suggested budget is this share of what the limits allow, since a budget is only estimated.
HEADROOM = 0.8
TRADE = (
    "All rows together clearly gain, so if that is worth what fails, raise those limits for this "
    "release."
)


class Verdict(NamedTuple):
    """One of the four things that a gate can say."""

    headline: str
    #: The banner's class on a page.
    look: str


#: By whether the gate passed, and whether that is conclusive.
VERDICTS = {
    (True, True): Verdict("Pass. The update is clearly within every limit.", "within"),
    (True, False): Verdict("Pass, but these rows cannot rule out a breach.", "unsure within"),
    (False, True): Verdict("Fail. The update is clearly over a limit.", "over"),
    (False, False): Verdict(
        "Fail, though these rows cannot show for sure that it is over a limit.", "unsure over"
    ),
}
#: The same for one check.
STANDINGS = {
    (True, True): "within",
    (True, False): "cannot tell",
    (False, True): "clearly over",
    (False, False): "over",
}


@dataclass(frozen=True, eq=False, repr=False)
class Gate:
    """What an update's ``gate`` returns. It is true if the update passed.

    Attributes
    ----------
    checks : DataFrame
        One row for each ``limit`` and group: ``metric``, ``attribute``, ``group``, ``n``,
        ``people``, ``allowed``, ``passed``, and the harm as ``value``, ``low`` and ``high``, where
        more is always worse. ``at_least`` is ``low`` with an allowance for the number of groups. A
        check is ``clear`` if ``at_least`` and ``high`` are on one side of what is allowed. A
        ``guard`` is a check against gross harm, which every gate makes. One on a class has the
        attribute ``true class``, or ``old decision`` if the class is no longer predicted.
    """

    checks: pd.DataFrame
    _update: Any
    _is_strict: bool

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return bool(self.checks["passed"].all())

    @property
    def conclusive(self) -> bool:
        """Whether the data could tell: every check clearly passed, or one clearly failed."""
        clear = self._deciding["clear"]
        return bool(clear.all() if self.passed else clear.any())

    @property
    def reasons(self) -> tuple[str, ...]:
        """A sentence for each check that failed, or else did not clearly pass, worst first."""
        return tuple(self._reason(check) for check in self._deciding.itertuples())

    @property
    def summary(self) -> str:
        """The verdict and its main reasons, in plain sentences."""
        main = self._deciding
        if self.passed:
            main = main.head(1)
        elif self.conclusive:
            main = main[main["clear"]]
        main = grouped.outermost(main)
        reasons = [self._reason(check) for check in main.head(MAX_REASONS).itertuples()]
        n_more = len(self._deciding) - len(reasons)
        standing = "in doubt" if self.passed else "not passed"
        rest = f"{n_more:,} more check(s) are {standing}." if n_more else None
        return printable(paragraph(self._verdict.headline, *reasons, rest, self._wrong_measure()))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the update's report, with this verdict at its top."""
        self._judged.to_html(path)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        warnings = [wrap(f"Warning: {warning}") for warning in self._update.warnings]
        return "\n\n".join([self._as_text(), *warnings, wrap(self._advice())])

    @property
    def _digits(self) -> dict[str, int]:
        return text.digits(self._update.overall)

    @property
    def _verdict(self) -> Verdict:
        return VERDICTS[self.passed, self.conclusive]

    @property
    def _judged(self) -> Any:
        """The update, with its advice and its page following this verdict."""
        settings = self._update.settings | {"strict": self._is_strict}
        return replace(self._update, settings=settings, _gate=self)

    @property
    def _deciding(self) -> pd.DataFrame:
        """The checks that failed, or else those in doubt."""
        checks = worst_first(self.checks)
        if self.passed:
            return checks[~checks["clear"]]
        return checks[~checks["passed"]]

    def _wrong_measure(self) -> str | None:
        """Explain a failure on accuracy, where the rule's own measure improved."""
        overall = self._update.overall
        measures = harms.measures(overall)
        failed = set(self.checks.loc[~self.checks["passed"], "metric"])
        if "accuracy_change" not in failed or "accuracy_change" in measures:
            return None
        (measure,) = measures
        gain = -harms.everyone(overall, measure)["value"].item()
        if not gain > 0:
            return None
        moved = "the cost fell" if measure == "cost_change" else "precision rose"
        amount = points(gain, digits=self._digits[measure])
        return (
            f"But {moved} by {amount} points, and that is what this rule aims at. To judge "
            f"by it, replace the limit on accuracy with one on {measure}."
        )

    def _advice(self) -> str:
        update = self._update
        against = text.concern(update.overall, update.by_group)
        settle = None if self.conclusive else self._rows_to_settle()
        if not self.passed:
            if set(self._deciding["metric"]) <= FLIPS and not self._deciding["guard"].any():
                return paragraph(self._about_flips(against), settle)
            trade = TRADE if text.is_clearly_better(update.overall, update._run) else None
            if self.conclusive:
                cause = "Find the cause, starting from the first check in the table."
                return paragraph("Do not release this update.", against, cause, trade)
            return paragraph("Hold this update back.", against, settle, trade)
        if not self.conclusive:
            return paragraph(against, "Release it only if you can accept the doubt.", settle)
        if against:
            return f"{against} The gate allows that much, so release it only if you accept it."
        if update.warnings:
            return "It is within your limits, but the warning leaves that in doubt."
        checked = [METRICS[name].harm for name in harms.judged_by(update.overall)]
        if not checked:
            return (
                "It is within your limits, but they do not settle it. Without outcomes, nothing "
                "shows that it is as good as the old model."
            )
        where = ", overall or in any group given" if len(update.by_group) else ""
        return (
            "It is clearly within your limits and the guards, and shows no clear "
            f"{' or '.join(checked)}{where}: ship it."
        )

    def _about_flips(self, against: str | None) -> str:
        """Give the ways forward for an update that fails only on flips."""
        update = self._update
        failed = self._deciding
        room = (failed["allowed"] / failed["value"]).clip(upper=1).fillna(1).min()
        budget = HEADROOM * room * update.overall.loc["flip_rate", "value"]
        spend = f"retrain each month with {text.flip_budget(update._run)} set to {budget:.2g}"
        if not text.is_clearly_better(update.overall, update._run):
            return paragraph("Do not release this update.", against, f"To flip fewer, {spend}.")
        return paragraph(
            "The new model is clearly better overall, and fails only on flips.",
            against,
            "If the data have drifted, next month's will fail too. Either accept the flips once, "
            f"by raising the limit for this release, or {spend}, which catches up in steps.",
        )

    def _rows_to_settle(self) -> str:
        doubts = self._deciding
        run = self._update._run
        if any(METRICS[name].uses_outcomes for name in doubts["metric"]):
            if run.outcomes_are_of_one_class:
                return "To judge it, get outcomes of the other classes."
            if run.outcomes_are_skewed:
                return text.UNJUDGED
        if (doubts["n"] == 0).any():
            return "A group has no outcomes. Get some, or leave it out."
        over = doubts[doubts["value"] > doubts["allowed"]]
        if self.passed or over.empty:
            growth = growth_to_settle(doubts, any_will_do=False)
        else:
            growth = growth_to_settle(over, any_will_do=True)
        if growth > MAX_GROWTH:
            return "No likely number of rows would settle it, so widen the limit."
        n_rows = float(f"{growth * run.n_test:.2g}")
        source = " from new units" if run.grouped else ""
        return (
            f"If the estimates hold, about {n_rows:,.0f} such rows{source} would show on which "
            "side of the limit it is."
        )

    def _listed(self) -> pd.DataFrame:
        """Return every check on all rows and the worst of the others, in words."""
        checks = worst_first(self.checks)
        on_groups = checks["attribute"] != ""
        chosen = checks[~on_groups | (on_groups.cumsum() <= MAX_LISTED)]
        return pd.DataFrame(
            {
                "who": text.who(check),
                "what": METRICS[check.metric].harm + (" (guard)" if check.guard else ""),
                "found": self._found(check),
                "allowed": _allowed(check),
                "standing": _standing(check),
                "passed": check.passed,
            }
            for check in chosen.itertuples()
        )

    def _unlisted(self) -> str:
        checks = worst_first(self.checks)
        rest = checks[checks["attribute"] != ""].iloc[MAX_LISTED:]
        if rest.empty:
            return ""
        counts = pd.Series([_standing(check) for check in rest.itertuples()]).value_counts()
        counted = ", ".join(f"{n:,} “{standing}”" for standing, n in counts.items())
        return f"{len(rest):,} more checks on groups and classes are not listed: {counted}."

    def _as_text(self) -> str:
        table = self._listed().drop(columns="passed").map(printable)
        table.columns = ["rows", "check, in points", "found (95% interval)", "allowed", "result"]
        parts = [wrap(self.summary), table.to_string(index=False), wrap(self._unlisted())]
        return "\n\n".join(filter(None, parts))

    def _found(self, check: Any, unit: str = "") -> str:
        if check.n == 0:
            return "no outcomes"
        if not text.has_figures(check):
            return "too few rows to show"
        return with_interval(check, sign="", digits=self._digits.get(check.metric, 1), unit=unit)

    def _reason(self, check: Any) -> str:
        if check.guard and check.attribute == VANISHED:
            return (
                f"For {text.who(check)}, the new model never gives that class, so it loses all "
                "its recall. To allow that, set max_class_loss (--max-class-loss) to 1."
            )
        who = "Overall" if check.attribute == "" else f"For {text.who(check)}"
        if check.attribute != "" and text.has_figures(check):
            who += f" ({check.n:,} rows)"
        amount = self._found(check, unit=" points")
        found = f"{who}, {METRICS[check.metric].harm}: {amount}"
        if not check.guard:
            return f"{found}, where {_allowed(check)} is allowed."
        if check.passed:
            return f"{found}, where a guard allows {_allowed(check)}."
        unless = f"set a limit on {check.metric}"
        if check.attribute != "":
            unless = "raise max_class_loss (--max-class-loss)"
        return f"{found}. A guard allows {_allowed(check)}, unless you {unless}."


def _allowed(check: Any) -> str:
    if check.guard and not text.has_figures(check):  # it would give away the class's recall
        return "a share of its recall"
    return f"{100 * check.allowed:.3g}"


def _standing(check: Any) -> str:
    if not check.passed and not check.value > check.allowed:
        return "not shown to be within"
    return STANDINGS[check.passed, check.clear]

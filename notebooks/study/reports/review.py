"""What it costs to catch a retrain's flips: the law, the vote's use, and an audit's band."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm

from stability.inference.intervals import median_interval
from study import plots
from study.display import Table, bounded, number
from study.statistics.standard_errors import mean_interval

SHARES = [0.5, 0.8, 0.9]
#: A median may differ from the law by this share of it.
TOLERANCE = 0.25


def law(caught: float) -> float:
    """Return the rows to review, in multiples of the churn, to catch a share of the flips."""
    k = brentq(lambda k: norm.pdf(k) - k * norm.cdf(-k) - (1 - caught) * norm.pdf(0), 0, 10)
    return k / norm.pdf(0)


def prices(costs: pd.DataFrame, caught: float) -> pd.DataFrame:
    """Return that multiple as measured, by dataset and learner."""
    measured = costs[costs["caught"] == caught]
    return measured.pivot_table("price", "table", "learner", sort=False)


def law_table(costs: pd.DataFrame) -> Table:
    """Tabulate each learner's median price beside the law's."""
    rows = {"The law": {f"Catch {share:.0%}": number(law(share), 2) for share in SHARES}}
    for share in SHARES:
        for learner, column in prices(costs, share).items():
            rows.setdefault(learner, {})[f"Catch {share:.0%}"] = bounded(median_interval(column))
    over = f"{costs['table'].nunique()} datasets"
    return Table(rows, f"Rows to review ÷ churn: medians over {over}, with 95% intervals.")


def draw_law(costs: pd.DataFrame) -> None:
    """Draw every dataset's curve over the law's, with a panel for each learner."""
    fig, axes = plots.figure(2, 2, 5, sharex=True, sharey=True)
    caught = np.linspace(0, 0.995)
    for ax, (learner, part) in zip(axes.flat, costs.groupby("learner", sort=False), strict=False):
        for _, curve in part.groupby("table"):
            ax.plot(curve["price"], 100 * curve["caught"], color=plots.GREY, lw=0.7, alpha=0.6)
        ax.plot([law(share) for share in caught], 100 * caught, color="#D55E00", lw=2.2)
        ax.set(title=learner, xlim=(0, 8), ylim=(0, 100))
    fig.supxlabel("Rows reviewed ÷ churn", fontsize="medium")
    fig.supylabel("Flips caught (%)", fontsize="medium")


def votes_table(votes: pd.DataFrame) -> Table:
    """Tabulate the flips that the vote catches, beside the model's own score."""
    rows = {
        learner: {
            "The vote catches": bounded(mean_interval(part["vote"]), 0),
            "Its lead over the score": bounded(vote_lead(part), 0, sign=True),
            "Chance": number(part["rows"].mean(), 0),
        }
        for learner, part in votes.groupby("learner", sort=False)
    }
    over = f"{votes['table'].nunique()} datasets"
    return Table(rows, f"Flips caught, in percent: means over {over}, with 95% intervals.")


def vote_lead(votes: pd.DataFrame) -> tuple[float, float, float]:
    """Return the vote's mean lead over the score, paired by dataset."""
    return mean_interval(votes["vote"] - votes["score"])


def bands_table(bands: pd.DataFrame) -> Table:
    """Tabulate what a band that aims at nine flips in ten catches."""
    titles = {"pairs": "The audit's band", "reference": "The shortcut's"}
    rows = {
        learner: {title: bounded(mean_interval(part[name]), 0) for name, title in titles.items()}
        | {"Chance": number(part["rows"].mean(), 0)}
        for learner, part in bands.groupby("learner", sort=False)
    }
    caption = "A true retrain's flips caught, in percent, when aiming at 90: means over "
    return Table(rows, caption + "populations, with 95% intervals.")


def predictions(costs: pd.DataFrame, votes: pd.DataFrame, bands: pd.DataFrame) -> pd.Series:
    """Say whether each prediction that was fixed in advance holds."""
    holds = {}
    for share in SHARES:
        for learner, price in prices(costs, share).median().items():
            holds[f"the law at {share:.0%}, {learner}"] = abs(price / law(share) - 1) <= TOLERANCE
    for learner, part in votes.groupby("learner"):
        lead, _, _ = vote_lead(part)
        holds[f"the vote's lead, {learner}"] = lead > 10 if learner == "Tree" else abs(lead) <= 5
    for learner, caught in bands.groupby("learner")["pairs"].mean().items():
        holds[f"the band, {learner}"] = abs(caught - 90) <= 10
    return pd.Series(holds)

"""The report on how shared training rows lower disagreement."""

import numpy as np
from matplotlib.figure import Figure

from study import plots, published
from study.arms import BASELINE
from study.datasets import DATASETS
from study.display import Beside, Table, listing, number, show
from study.reports.claims import MATCH_Z, MIN_REPEATS, is_positive
from study.results import Results

#: A half is 35% of its dataset, so that is what halves from different trials share.
POOLED = "overlap=0.35"
COMPLETE = "overlap=1"


def disagreement_table(run: Results) -> Table:
    """Give the disagreement at each share of common rows."""
    rows = {
        f"{share:.0%}": {
            dataset: show(run[dataset, f"overlap={share:g}", "disagreement"])
            for dataset in DATASETS
        }
        for share in run.provenance["settings"]["shares"]
    }
    return Table(rows, "Disagreement between two networks, in points ± SE.", corner="In common")


def disagreement_figure(run: Results) -> Figure:
    """Draw disagreement against the share of common rows, with a panel for each dataset."""
    shares = np.array(run.provenance["settings"]["shares"])
    fig, axes = plots.figure(3, 2, height=5.4)
    axes[-1, -1].remove()
    for ax, dataset in zip(fig.axes, DATASETS, strict=True):
        estimates = [run[dataset, f"overlap={share:g}", "disagreement"] for share in shares]
        values, errors = np.array(estimates).T
        plots.interval(ax, 100 * shares, values, y_se=errors, n=run.n_trials, linestyle="-")
        ax.set(title=dataset, ylim=(0, None))
    fig.supxlabel("Training rows in common (%)", size="medium")
    fig.supylabel("Disagreement (%)", size="medium")
    return fig


def pooling_z(run: Results, main: Results, dataset: str) -> float:
    """Return the main experiment's drop from pooling less this run's prediction, in SEs."""
    predicted = run[dataset, POOLED, "drop"]
    observed = main[dataset, BASELINE, "drop_from_pooling"]
    return float((observed.value - predicted.value) / np.hypot(observed.se, predicted.se))


def pooling_table(run: Results, main: Results) -> Table:
    """Set the drop at 35% overlap against the main experiment's drop from pooling its trials."""
    rows = {}
    for dataset in DATASETS:
        disjoint = published.value(dataset, BASELINE, "sample_disagreement")
        pooled = published.value(dataset, BASELINE, "vote_disagreement")
        observed = show(main[dataset, BASELINE, "drop_from_pooling"], 2)
        rows[dataset] = {
            "Predicted: drop at 35% overlap": show(run[dataset, POOLED, "drop"], 2),
            "Observed: Table 3 minus Table 4": Beside(observed, number(disjoint - pooled)),
            "Difference, in SEs": number(pooling_z(run, main, dataset), sign=True),
        }
    return Table(
        rows, "Drop in disagreement, in points ± SE. The published value is in grey italics."
    )


def verdict(run: Results, main: Results) -> str:
    """Say on which datasets each of the three predictions came true."""
    trials = run.provenance["settings"]["trials"]
    if trials < MIN_REPEATS:
        return f"This run is too small to tell: it has {trials} trials, and needs {MIN_REPEATS}."

    falls = [d for d in DATASETS if is_positive(run[d, COMPLETE, "drop"])]
    remains = [d for d in DATASETS if is_positive(run[d, COMPLETE, "disagreement"])]
    explained = [
        dataset
        for dataset in DATASETS
        if is_positive(run[dataset, POOLED, "drop"])
        and abs(pooling_z(run, main, dataset)) < MATCH_Z
    ]
    findings = {
        "Sharing all rows clearly lowers disagreement": falls,
        "Some disagreement clearly remains": remains,
        "The drop at 35% is clear, and matches the gap between Tables 3 and 4": explained,
    }
    lines = []
    for finding, found in findings.items():
        line = f"{finding} on {len(found)} of {len(DATASETS)} datasets"
        if others := [dataset for dataset in DATASETS if dataset not in found]:
            line += f"; not on {listing(others)}"
        lines.append(line + ".")
    return "\n".join(lines)

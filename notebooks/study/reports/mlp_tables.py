"""The MLP experiment's tables. Each shows what a run has, or says which arms it lacks."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from stability.inference.compare.winner import on_frontier
from study import published
from study.arms import ARMS, BASELINE, DATA_SHARES, FRONTIER_ARMS, N_TRIALS, PRIMARY
from study.datasets import DATASETS, load
from study.display import UNDEFINED, Beside, Table, Text, listing, number, show
from study.mlp_rows import ROW_ARMS
from study.mlp_statistics import TEMPERATURES
from study.results import KEYS, Results
from study.summaries import overall

#: The original's mean changes over the five datasets under early stopping, in points.
PUBLISHED_MEANS = {
    "wd=5": {"d_accuracy": 1.0, "d_agreement": 1.1},
    "wd=10": {"d_accuracy": 0.7, "d_agreement": 1.6},
    "dropout=0.5": {"d_accuracy": -0.3, "d_agreement": 0.0},
    "DCT lam=5": {"d_accuracy": 0.3, "d_agreement": 0.4},
    "seed-ens-5": {"d_accuracy": 1.0, "d_agreement": 1.9},
    "bagging-5": {"d_accuracy": -0.2, "d_agreement": 0.4},
}
ONLY_BASELINE = Text("Not shown: this run has no arm to compare with standard.")


def datasets_of(run: Results) -> list[str]:
    """Name a run's datasets."""
    return run.provenance["settings"]["datasets"]


def arms_of(run: Results) -> list[str]:
    """Name a run's arms, the baseline first."""
    return run.provenance["settings"]["arms"]


def lacks(run: Results, needed: Iterable[str]) -> list[str]:
    """Name those of some arms that a run does not have."""
    return [arm for arm in needed if arm not in arms_of(run)]


def comparable_cells(run: Results) -> pd.DataFrame:
    """Return the published cells that estimate the same thing as a run's own.

    Fewer trials only make most estimates noisier. But they give a row fewer votes, which biases
    the overconfidence in Table 4.
    """
    settings = run.provenance["settings"]
    cells = published.tables()
    cells = cells[cells["table"].map(published.SOURCES) == f"mlp_{settings['protocol']}"]
    if settings["trials"] != N_TRIALS:
        cells = cells[cells["table"] != 4]
    return cells


def baseline(run: Results) -> Table:
    """Describe each dataset, and how the baseline does on it."""
    sizes = {name: "{:,} × {}".format(*load(name)[0].shape) for name in datasets_of(run)}
    rows: dict[str, Mapping[str, str | Beside]] = {
        "Rows × features": sizes,
        "Accuracy": _row(run, BASELINE, "accuracy"),
        "Agreement": _row(run, BASELINE, "agreement"),
        "Cohen's κ": _row(run, BASELINE, "kappa", digits=2),
        "Epochs run": _row(run, BASELINE, "epochs"),
    }
    return Table(rows, "The datasets, and how standard does on each.")


def mean_changes(run: Results) -> Table | Text:
    """Give the main remedies' changes, averaged over the datasets, and their costs."""
    if arms_of(run) == [BASELINE]:
        return ONLY_BASELINE
    is_comparable = set(datasets_of(run)) == set(DATASETS) and _stops_early(run)
    labels = {
        "d_agreement": "Δ agreement",
        "d_accuracy": "Δ accuracy",
        "d_balanced_accuracy": "Δ balanced accuracy",
    }
    rows = {}
    for arm in _featured(run, PUBLISHED_MEANS):
        row: dict[str, str | Beside] = {}
        for quantity, label in labels.items():
            ours = show(overall(run, arm, quantity), sign=True)
            theirs = PUBLISHED_MEANS.get(arm, {}).get(quantity)
            row[label] = ours
            if is_comparable and theirs is not None:
                row[label] = Beside(ours, number(theirs, sign=True))
        members = ARMS[arm].get("n_members", 1)
        passes = ARMS[arm].get("n_passes", 1)
        rows[arm] = row | {
            "Cost to train": f"{members * passes}×",
            "Cost to predict": f"{members}×",
        }
    caption = "Mean change from standard, over the datasets. Cost counts forward passes per batch."
    return Table(rows, caption)


def changes(run: Results, score: str) -> Table | Text:
    """Give every arm's paired change in "agreement" or in "accuracy"."""
    if arms_of(run) == [BASELINE]:
        return ONLY_BASELINE
    rows = {arm: _row(run, arm, f"d_{score}") for arm in arms_of(run)[1:]}
    table = 1 if _stops_early(run) else 6
    part = "a" if score == "agreement" else "b"
    return Table(rows, f"Table {table}{part}. Change in {score}, against standard.")


def frontier(run: Results) -> Table | Text:
    """Give each challenger's gap to the frontier."""
    if note := _why_no_gaps(run):
        return note
    rows = {arm: _row(run, arm, "agreement_vs_frontier") for arm in _challengers(run)}
    caption = (
        "Table 2. Agreement minus the frontier's. A dash marks an arm past the frontier's end. "
        "SEs are from 1,000 bootstrap draws of the trials, leaving out draws that put it there."
    )
    return Table(rows, caption)


def matched(run: Results) -> Table | Text:
    """Give each challenger's gap to the sweeps at its own accuracy."""
    if note := _why_no_gaps(run):
        return note
    accuracy = run.grid("accuracy")
    agreement = run.grid("agreement")
    rows: dict[str, dict[str, str]] = {arm: {} for arm in _challengers(run)}
    for dataset in datasets_of(run):
        x = accuracy.loc[list(FRONTIER_ARMS), dataset].to_numpy()
        y = agreement.loc[list(FRONTIER_ARMS), dataset].to_numpy()
        flat_below = x[on_frontier(x, y)].min()
        for arm, row in rows.items():
            row[dataset] = show(run[dataset, arm, "agreement_vs_matched"], sign=True)
            if accuracy.loc[arm, dataset] < flat_below:
                row[dataset] += " †"
    caption = (
        "Agreement minus the sweeps' at matched accuracy. A dagger marks the cells for which "
        "Table 2 uses the flat part, and a dash an accuracy that no sweep passes through."
    )
    return Table(rows, caption)


def seed_and_sample(run: Results) -> Table:
    """Give disagreement between seeds and between retrains, and each arm's change in both."""
    rows = {
        f"{BASELINE}: seed": _row(run, BASELINE, "seed_disagreement"),
        f"{BASELINE}: both": _row(run, BASELINE, "sample_disagreement"),
    }
    for arm in _featured(run, _published_arms(3)):
        rows[f"{arm}: Δ seed"] = _row(run, arm, "d_seed_disagreement")
        rows[f"{arm}: Δ both"] = _row(run, arm, "d_sample_disagreement")
    caption = (
        "Table 3. Disagreement when only the seed differs (A and C) and when both seed and sample "
        "do (A and B; the original's “sample” figure). Δ is the change from standard."
    )
    return Table(rows, caption)


def votes(run: Results) -> Table:
    """Give the scores of each row's votes, pooled over the trials."""
    rows = {
        f"{arm}: {score}": _row(run, arm, f"vote_{score}")
        for arm in [BASELINE, *_featured(run, _published_arms(4))]
        for score in ("disagreement", "error", "overconfidence")
    }
    caption = (
        "Table 4. Pooled votes. Error is the share of votes that are wrong. "
        "SEs are from the spread over random halves of the trials."
    )
    return Table(rows, caption)


def targeting(run: Results) -> Table:
    """Correlate variance across masks with variance across retrains, and with its halvings."""
    rows = {f"{BASELINE}: variance": _row(run, BASELINE, "rho_variance", digits=2)}
    for arm in _featured(run, (PRIMARY, "dropout=0.5", "wd=10", "seed-ens-5")):
        rows[f"{arm}: halvings"] = _row(run, arm, "rho_reduction", digits=2)
    caption = (
        "Rank correlation, over rows, of variance across 200 masks with standard's variance across "
        "retrains, and with each arm's halvings of it. Logits are raw. "
        "SEs are from random halves of the trials."
    )
    return Table(rows, caption)


def row_effects(statistics: pd.DataFrame) -> Table | Text:
    """Lay out the statistics of `mlp_rows.row_effects`."""
    if statistics.empty:
        return Text(f"Not shown: this needs one of the arms {listing(ROW_ARMS)}.")
    names = dict(zip(ROW_ARMS, ("DCT", "decay"), strict=True))
    words = {"halvings": "median", "rho": "ρ"}
    rows: dict[str, dict[str, str]] = {}
    for cell in statistics.sort_values(["arm", "quantity"], kind="stable").itertuples():
        measure, scale = cell.quantity.split("_")
        row = rows.setdefault(f"{names[cell.arm]}: {words[measure]}, {scale}", {})
        row[cell.dataset] = show((cell.value, cell.se), 2)
    caption = (
        "Halvings of a row's variance across retrains, under DCT (λ = 5) or a decay of 10: their "
        "median, and their rank correlation ρ with variance across masks. "
        "SEs are from random halves of the trials."
    )
    return Table(rows, caption)


def temperature(run: Results) -> Table:
    """Give the baseline's agreement and soft score with its logits divided by T."""
    rows = {}
    for t in TEMPERATURES:
        rows[f"Agreement, T = {t}"] = _row(run, BASELINE, f"agreement_T={t}")
    for t in TEMPERATURES:
        rows[f"Soft score, T = {t}"] = _row(run, BASELINE, f"soft_agreement_T={t}", digits=2)
    caption = "Agreement and the soft score, exp(−mean symmetric KL), under three temperatures."
    return Table(rows, caption)


def price(run: Results) -> Table | Text:
    """Give the gain from doubling the data, and each arm's worth as a multiple of the data."""
    if missing := lacks(run, DATA_SHARES):
        return Text(f"Not shown: the price in data also needs {listing(missing)}.")
    rows: dict[str, Mapping[str, str | Beside]] = {}
    rows["Points per doubling"] = _row(run, BASELINE, "agreement_per_doubling")
    for arm in [BASELINE, *_featured(run, (PRIMARY, "wd=10", "seed-ens-5", "bagging-5"))]:
        row: dict[str, str] = {}
        for dataset in datasets_of(run):
            slope = run[dataset, BASELINE, "agreement_per_doubling"]
            if slope.value <= 2 * slope.se:  # dividing by such a slope could give any multiple
                row[dataset] = UNDEFINED
                continue
            row[dataset] = show(run[dataset, arm, "data_multiple"], 2)
            if run[dataset, arm, "data_multiple_is_extrapolated"].value:
                row[dataset] += " *"
        rows[arm] = row
    caption = (
        "The line's slope, then each arm's agreement as a multiple of the data. "
        "An asterisk marks an extrapolation, and a dash a line that does not clearly rise."
    )
    return Table(rows, caption)


def reproduction(verdicts: pd.DataFrame) -> Table | Text:
    """Lay out `published.verdicts`."""
    if verdicts.empty:
        return Text(
            f"Not shown: this needs {N_TRIALS} trials, and every cell of a published table."
        )
    rows = {}
    for row in verdicts.itertuples():
        skipped = f" ({row.skipped} undefined)" if row.skipped else ""
        rows[f"Table {row.Index}"] = {
            "Measure": row.measure,
            "Cells": f"{row.cells}{skipped}",
            "Typical (limit)": f"{row.typical:.2f} ({row.typical_limit:g})",
            "Largest (limit)": f"{row.largest:.1f} ({row.largest_limit:g})",
        }
    return Table(rows, "Our differences from the published tables.", words=["Measure"])


def _row(run: Results, arm: str, quantity: str, digits: int = 1) -> dict[str, str | Beside]:
    """Format one estimate for each dataset, with the published value where that is comparable."""
    sign = quantity.startswith("d_") or "_vs_" in quantity
    theirs = comparable_cells(run).set_index(KEYS)
    row: dict[str, str | Beside] = {}
    for dataset in datasets_of(run):
        ours = show(run[dataset, arm, quantity], digits, sign=sign)
        row[dataset] = ours
        if (dataset, arm, quantity) in theirs.index:
            cell = theirs.loc[dataset, arm, quantity]
            se = "" if np.isnan(cell["se"]) else f"\u00a0±\u00a0{cell['se']:.1f}"
            row[dataset] = Beside(ours, number(cell["value"], sign=sign) + se)
    return row


def _stops_early(run: Results) -> bool:
    return run.provenance["settings"]["protocol"] == "early_stopping"


def _published_arms(table: int) -> list[str]:
    cells = published.tables()
    arms = cells.loc[cells["table"] == table, "arm"].unique()
    return [arm for arm in arms if arm != BASELINE]


def _featured(run: Results, usual: Iterable[str]) -> list[str]:
    """Return a table's usual arms. A run that lacks one chose its own, and shows them all."""
    if lacks(run, usual):
        return arms_of(run)[1:]
    return list(usual)


def _challengers(run: Results) -> list[str]:
    return [arm for arm in _featured(run, _published_arms(2)) if arm not in FRONTIER_ARMS]


def _why_no_gaps(run: Results) -> Text | None:
    if missing := lacks(run, FRONTIER_ARMS):
        return Text(f"Not shown: the frontier also needs {listing(missing)}.")
    if not _challengers(run):
        return Text("Not shown: this run has no arm to hold against the frontier.")
    return None

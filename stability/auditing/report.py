"""A result as one self-contained page. The template escapes everything that it is given."""

import math
from datetime import date
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from stability.auditing import chart, recommendation, summaries

N_LEAST_STABLE, MAX_GROUPS, MAX_ROW_COLUMNS = 10, 150, 4
#: What each metric on the page means.
MEANINGS = {
    "disagreement": ("Disagreement", "Two retrained models give a row different labels."),
    "flip_rate": ("Flip rate", "A retrained model differs from the reference model."),
    "accuracy": ("Accuracy", "A single retrained model is right."),
    "balanced_accuracy": ("Balanced accuracy", "The same, with every class counted equally."),
    "kappa": ("Kappa", "Agreement beyond chance: 100 is perfect, and 0 is chance."),
}
METHODS = {
    "bootstrap": "The model was refitted on {n_resamples:,} samples of the training rows, drawn "
    "with replacement. This imitates a new training set, and can err either way: it "
    "misses nearly half the churn of a model that memorises.",
    "halves": "The training rows were cut in two {n_resamples:,} times, and the model fitted to "
    "each half was compared with its partner. Models of half the size tend to flip more.",
    "seeds": "The model was refitted {n_resamples:,} times on the same rows, with different seeds. "
    "This says nothing about new training rows.",
    "refresh": "The model was fitted to {n_reference_rows:,} of the training rows, then refitted "
    "{n_resamples:,} times with {refresh_share:.0%} of them swapped for others.",
    None: "The predictions of {n_resamples:,} models were supplied, and compared in all pairs.",
    "diagnosis": "The training rows were cut in two {n_resamples:,} times, and each half was "
    "fitted with two seeds. Disjoint eighths were fitted too, to see how size matters.",
    "comparison": "The training rows were cut into {n_parts} disjoint parts {n_resamples:,} times, "
    "and every model was fitted to each part. Each test row was labelled by two fits that had not "
    "seen it. A winner is picked on half of the test rows. On the rest it must clearly lower "
    "disagreement and raise kappa, and keep accuracy and balanced accuracy within the tolerance.",
}
SETTINGS = {
    "estimator": "Model",
    "classes": "Classes",
    "positive": "Positive class",
    "n_train": "Training rows",
    "n_test": "Test rows",
    "test_size": "Share held out for testing",
    "grouped": "A unit's rows kept together",
    "resampling": "Resampling",
    "n_resamples": "Resamples",
    "bootstrap_fraction": "Sample size ÷ training rows",
    "refresh_share": "Share of rows swapped",
    "tolerance": "Tolerated loss of accuracy, as a fraction",
    "n_redrawn": "Samples redrawn for having one class",
    "random_state": "Seed",
}
#: Bands of a row's disagreement. With two classes, an even split of the models gives about a half.
BANDS = {"Never": 0, "Up to 10%": 0.1, "10% to 25%": 0.25, "25% to 40%": 0.4, "Over 40%": 1}


def render(result: Any, known: pd.DataFrame | None = None) -> str:
    """Return the page. ``known`` has columns that help to recognise the rows of ``by_row``."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["points"] = _points
    settings, view, kind = result.settings, result._view(), type(result).__name__.lower()
    method = METHODS[settings["resampling"] if kind == "audit" else kind].format(**settings)
    others = {"diagnosis": _diagnosis, "comparison": _comparison}
    shown = {
        name: _plain(settings[k]) for k, name in SETTINGS.items() if settings.get(k) is not None
    }
    libraries = ("stability-ladder", "scikit-learn", "numpy", "pandas")
    return environment.get_template(f"{kind}.html").render(
        _audit(result, known) if kind == "audit" else others[kind](result),
        view=view,
        warnings=result.warnings,
        method=method,
        settings=settings,
        shown=shown,
        software=", ".join(f"{name} {metadata.version(name)}" for name in libraries),
        today=date.today().isoformat(),
    )


def _points(value: float, sign: str = "") -> str:
    return "undefined" if pd.isna(value) else f"{100 * value:{sign}z.1f}".replace("-", "−")


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def _audit(result: Any, known: pd.DataFrame | None) -> dict[str, Any]:
    overall, churn = result.overall, result.by_row["disagreement"].to_numpy()
    counts = np.bincount(np.searchsorted(list(BANDS.values()), churn), minlength=len(BANDS))
    worst = np.argsort(-churn, kind="stable")
    tenth = churn[worst[: math.ceil(len(churn) / 10)]].sum() / churn.sum() if churn.any() else None

    listed = worst[:N_LEAST_STABLE][churn[worst[:N_LEAST_STABLE]] > 0]
    rows = result.by_row.iloc[listed]
    names = {"y": "True label", "reference": "Reference model", "ensemble": "Models on average"}
    cells = [(str(rows.index.name or "row").capitalize(), list(rows.index))]
    if known is not None:
        cells += [(k, list(v)) for k, v in known.iloc[listed, :MAX_ROW_COLUMNS].items()]
    cells += [(title, list(rows[name])) for name, title in names.items() if name in rows]
    texts = [["" if pd.isna(cell) is True else cell for cell in column] for _, column in cells]
    return {
        "headlines": [
            (*MEANINGS[k], overall.loc[k]) for k in summaries.HEADLINES if k in overall.index
        ],
        "overall": overall,
        "bands": list(zip(BANDS, counts, counts / len(churn), strict=True)),
        "tenth": tenth,
        "row_titles": [title for title, _ in cells],
        "rows": list(zip(zip(*texts, strict=True), churn[listed], strict=True)),
        **_groups(result),
    }


def _groups(result: Any) -> dict[str, Any]:
    keys = ["attribute", "group"]

    def of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
        # Two intersections can share a name, if a value itself holds " & ".
        rows = table[table["metric"] == metric]
        return rows.set_index([*keys, rows.groupby(keys).cumcount()])

    groups = of(result.by_group, "disagreement")
    gaps = of(result.gaps, "disagreement").reindex(groups.index)
    groups = (
        groups.assign(
            accuracy=of(result.by_group, "accuracy")["value"].reindex(groups.index),
            gap=gaps["difference"],
            gap_low=gaps["low"],
            gap_high=gaps["high"],
            real=gaps["significant"].eq(True),
        )
        .reset_index(keys)
        .reset_index(drop=True)
    )
    kept = groups.sort_values(["real", "n"], ascending=False).head(MAX_GROUPS).sort_index()
    return {
        "attributes": [(k, list(v.itertuples())) for k, v in kept.groupby("attribute", sort=False)],
        "n_hidden": len(groups) - len(kept),
        "has_accuracy": "accuracy" in result.overall.index,
        "axis": summaries.axis_end(kept),
    }


def _diagnosis(result: Any) -> dict[str, Any]:
    return {
        "overall": result.overall,
        "parts": result.parts,
        "forecasts": [
            (summaries.REMEDIES[name].format(**result.settings), row)
            for name, row in result.forecasts.iterrows()
        ],
        "axis": summaries.axis_end(
            pd.concat([result.overall.loc[["halves"]], result.forecasts]),
            result.overall.loc["disagreement", "high"],
        ),
    }


def _comparison(result: Any) -> dict[str, Any]:
    return {
        "scores": result.overall.set_index(["model", "metric"]),
        "costs": result.costs.set_index(["model", "step"]),
        "titles": recommendation.TITLES,
        "roles": chart.roles(result),
        "panels": chart.panels(result),
        "colours": chart.COLOURS,
        "off_scale": chart.OFF_SCALE,
    }

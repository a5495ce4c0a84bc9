"""A result as one self-contained page. The template escapes everything that it is given."""

import math
import re
from datetime import date
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from stability.checks import privacy
from stability.results.prose import is_vague, points

DEFAULT_RULE = "No threshold was given: a model's own label, or else its most probable class."
#: A group with fewer rows does not set the length of an axis.
TINY_GROUP = 30
#: The settings that a page lists, in order.
SETTINGS = {
    "estimator": "Model",
    "old": "Old model",
    "old_model": "The old one’s class and parameters",
    "new": "New model",
    "new_model": "The new one’s class and parameters",
    "strict": "The gate is strict",
    "classes": "Classes",
    "positive": "Positive class",
    "rule": "Decision rule",
    "n_train": "Training rows",
    "n_test": "Test rows",
    "test_size": "Share held out for testing",
    "grouped": "A unit's rows kept together",
    "resampling": "Resampling",
    "n_resamples": "Resamples",
    "bootstrap_fraction": "Sample size ÷ training rows",
    "refresh_share": "Share of rows swapped",
    "tolerance": "Tolerated loss of accuracy, as a fraction",
    "auc_tolerance": "Tolerated loss of AUC, as a fraction",
    "n_redrawn": "Samples redrawn for lack of a class",
    "random_state": "Seed",
    "checksums": "SHA-256 of the data",
    "libraries": "The model’s libraries",
}


class Origin(NamedTuple):
    """What only the command knows about a result."""

    command: str
    file: str
    target: str | None
    model: str | None
    #: Notes on how the file was read.
    reading: list[str]
    #: Each file's SHA-256, once unpacked, and its name.
    checksums: list[str]


def render(template: str, settings: dict[str, Any], shared: list[Any], **content: Any) -> str:
    """Fill in one of the templates. ``shared`` are the values from the data that it may print."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "points": _points,
        "breakable": _breakable,
        "with_code": with_code,
        "shown": partial(privacy.shown, shared=shared),
        "shown_message": partial(privacy.shown_message, shared=shared),
    }
    environment.globals["is_vague"] = is_vague
    settings = settings | {"rule": settings.get("rule") or DEFAULT_RULE}
    settings["classes"] = [privacy.shown(label, shared) for label in settings.get("classes", [])]
    if settings.get("positive") is not None:
        settings["positive"] = privacy.shown(settings["positive"], shared)
    shown = {
        heading: _setting_in_words(settings[key])
        for key, heading in SETTINGS.items()
        if settings.get(key) not in (None, [])
    }
    libraries = ("stability-ladder", "scikit-learn", "numpy", "pandas")
    return environment.get_template(template).render(
        content,
        settings=settings,
        shown=shown,
        software=", ".join(f"{name} {metadata.version(name)}" for name in libraries),
        today=date.today().isoformat(),
    )


def axis_end(rates: pd.DataFrame, at_least: float = 0) -> float:
    """Return a round end for an axis. A tiny group's interval may run off it, to spare the rest."""
    highs = rates["high"]
    if "n" in rates:
        highs = highs[rates["n"] >= min(TINY_GROUP, rates["n"].max())]
    highest = max(at_least, *highs, *rates["value"], 0.05)
    return math.ceil(round(highest * 20, 9)) / 20  # up to a multiple of five points


def _points(value: float, sign: str = "", digits: int = 1) -> str:
    """Write a fraction in points, with a typographic minus."""
    return points(value, sign, digits).replace("-", "−")


def _breakable(name: object) -> Markup:
    """Let a long name break after its underscores and the like, but not a flag at its hyphens."""
    parts = re.split(r"(?<=[_/.,])(?=[^\W\d])", str(name))
    text = str(Markup("<wbr>").join(parts))
    return Markup(re.sub(r"\(?(?<![\w-])--[a-z][a-z-]*", r'<span class="word">\g<0></span>', text))


def with_code(text: str) -> Markup:
    """Escape a paragraph, and set the names between its backticks as code."""
    return Markup(re.sub(r"`((?:\w|<wbr>)+)`", r"<code>\1</code>", str(_breakable(text))))


def _setting_in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return str(value)

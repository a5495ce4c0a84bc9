"""The remedies that ``stability compare`` tries on a model, each with the Python that builds it."""

import math
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from stability import StableClassifier
from stability.asking.parts import describe
from stability.asking.rules import Likeliest
from stability.checks.labels import encode
from stability.cli import model_choice
from stability.fitting.adapting import adapted
from stability.fitting.seeding import global_generators, seed_slots, seeded_clone

N_MEMBERS, N_STEPS, MAX_TRIAL_ROWS = 5, 4, 1000
#: Parameters that shrink a model, each with its values from weak to strong. The first that a
#: model has is swept, over the next few values beyond its own.
SHRINKAGE: dict[str, tuple[float, ...]] = {
    "C": (100, 10, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001),
    "weight_decay": (3, 10, 20, 30),
    "alpha": (0.01, 0.1, 1, 10, 100, 1000, 10_000),
    "min_samples_leaf": (3, 10, 30, 100, 300),
    "n_neighbors": (10, 20, 40, 80, 160),
    "var_smoothing": (0.001, 0.1, 1, 10),
    "reg_param": (0.1, 0.3, 0.6, 0.9),
}
BOOSTING = {"max_depth": (8, 4, 2, 1)}
DECIDERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
ENCODED = "This run gave it standardised numbers and one-hot encoded categories, with no gaps."
AS_READ = "It takes the same columns as your own model."


class Rung(NamedTuple):
    """A model for the table's columns, and how to build its core."""

    model: Any
    expression: str
    imports: tuple[str, ...]
    note: str

    @property
    def code(self) -> str:
        """One line of Python that sets ``model``."""
        return "; ".join([*sorted(set(self.imports)), f"model = {self.expression}"])


def build(
    name: str,
    choice: model_choice.Choice,
    X: pd.DataFrame,
    y: pd.Series,
    threshold: float | None = None,
    top: float | None = None,
) -> tuple[dict[str, Rung], list[str]]:
    """Return the rungs, with the chosen model first, and notes on those that are left out.

    Every rung decides as the chosen model does, or else by the user's ``threshold`` or ``top``.
    """
    chosen, expression, imports = choice
    is_own, notes = ":" in name, []
    note = AS_READ if model_choice.encodes_itself(chosen) else ENCODED
    steps = _steps_to_classifier(chosen)
    path, last = steps[-1]
    decider_path, decider = next(
        (step for step in steps if isinstance(step[1], DECIDERS)), ("", None)
    )

    def rung(model: Any, code: str, *needs: str) -> Rung:
        return Rung(model_choice.for_table(model, X, name)[0], code, (*imports, *needs), note)

    def changed(parameter: str, value: Any, code: str, *needs: str) -> Rung:
        model = clone(chosen).set_params(**{parameter: value})
        if not is_own:
            return rung(model, describe(model))
        code = f"clone({expression}).set_params({parameter}={code})"
        if not parameter.isidentifier():  # a step's name may hold a space
            code = code.replace(f"({parameter}=", f"(**{{{parameter!r}: ")[:-1] + "})"
        return rung(model, code, "from sklearn.base import clone", *needs)

    def averaged(bootstrap: bool) -> Rung:
        model = BaggingClassifier(last, n_estimators=N_MEMBERS, bootstrap=bootstrap)
        inner = _part(expression, path)
        code = f"BaggingClassifier({inner}, n_estimators={N_MEMBERS}, bootstrap={bootstrap})"
        needs = model_choice.import_line(model)
        return changed(path, model, code, needs) if path else rung(model, code, needs)

    rungs = {name: rung(chosen, expression)}
    for parameter, value in (sweep := _sweep(last)):
        located = f"{path}__{parameter}" if path else parameter
        rungs[f"{parameter}={value}"] = changed(located, value, repr(value))
    if not sweep:
        notes.append(f"No parameter is known that would shrink this {type(last).__name__} further.")
    if seed_slots(last) and not _ignores_its_seed(rungs[name].model, X, y):
        rungs["seeds averaged"] = averaged(bootstrap=False)
    else:
        notes.append("No seed changes the model, so averaging seeds is not tried.")
    rungs["bagged"] = averaged(bootstrap=True)

    tried = {each.expression for each in rungs.values()}
    others = {"logistic, C=0.1": LogisticRegression(C=0.1, max_iter=1000)}
    if model_choice.n_encoded_cells(X) <= model_choice.MAX_DENSE_CELLS:
        others["StableClassifier"] = StableClassifier()
    else:
        notes.append("StableClassifier is for small tables, and is not tried on this one.")
    for label, model in others.items():
        if describe(model) not in tried and not (type(last) is type(model) is StableClassifier):
            code, needs = describe(model), [model_choice.import_line(model)]
            if decider is not None:
                model = clone(decider).set_params(estimator=model)
                code = f"clone({_part(expression, decider_path)}).set_params(estimator={code})"
                needs += (*imports, "from sklearn.base import clone")
            rungs[label] = Rung(
                model_choice.for_table(model, X, "logistic")[0], code, (*needs,), ENCODED
            )

    if threshold or top:
        rule = f"a threshold of {threshold:g}" if threshold else f"its top {top:g} of rows"
        reminder = f" It was judged by {rule}, which its own predict does not apply."
        rungs = {k: each._replace(note=each.note + reminder) for k, each in rungs.items()}
    elif decider is None and _has_a_rule_of_its_own(rungs[name].model, X, y):
        notes.append(
            "The model's labels are not its most probable classes, and its rule cannot be read, so "
            "the challengers may decide differently. Pass --threshold to give all the same rule."
        )

    # If the chosen model fails too, the comparison itself will say why.
    faults = {label: _fault(each.model, X, y) for label, each in rungs.items()}
    for label, fault in faults.items():
        if fault and not faults[name]:
            del rungs[label]
            notes.append(f"Left out {label!r}, which cannot be fitted here. {fault}")
    return rungs, notes


def _steps_to_classifier(model: Any) -> list[tuple[str, Any]]:
    """Go down through pipelines and threshold wrappers, naming each step for ``set_params``."""
    steps = [("", model)]
    while isinstance(model, (Pipeline, *DECIDERS)):
        name, model = (
            model.steps[-1] if isinstance(model, Pipeline) else ("estimator", model.estimator)
        )
        steps.append((f"{steps[-1][0]}__{name}".removeprefix("__"), model))
    return steps


def _part(expression: str, path: str) -> str:
    return f"{expression}.get_params()[{path!r}]" if path else expression


def _sweep(model: Any) -> list[tuple[str, float]]:
    settings = model.get_params(deep=False)
    is_boosting = {"learning_rate", "max_depth"} <= set(settings)
    for parameter, values in (BOOSTING if is_boosting else SHRINKAGE).items():
        now = settings.get(parameter, "absent")
        if parameter == "max_depth" and now in (None, -1, 0):
            now = math.inf
        if isinstance(now, Real):
            rising = values[0] < values[-1]
            stronger = [v for v in values if (v > float(now) if rising else v < float(now))]
            return [(parameter, value) for value in stronger[:N_STEPS]]
    return []


def _fault(model: Any, X: pd.DataFrame, y: pd.Series) -> str | None:
    """Try a model on a few rows, so that one unworkable rung does not end the whole run."""
    try:
        _trial(model, X, y, 0)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def _ignores_its_seed(model: Any, X: pd.DataFrame, y: pd.Series) -> bool:
    """Judge by probabilities, and only if they are fine enough to show a small change."""
    try:
        first, second = (_trial(model, X, y, seed)[1] for seed in (0, 1))
    except Exception:
        return False
    return len(np.unique(first)) > y.nunique() and np.array_equal(first, second)


def _has_a_rule_of_its_own(model: Any, X: pd.DataFrame, y: pd.Series) -> bool:
    try:
        labels, p, classes = _trial(model, X, y, 0)
        return p.ndim == 2 and Likeliest().overrules(encode(np.ravel(labels), classes), p.T)
    except Exception:
        return False


def _trial(model: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[Any, Any, np.ndarray]:
    """Fit a few rows. Return the labels of twice as many, any probabilities, and the classes."""
    order, size = np.random.default_rng(0).permutation(len(y)), min(len(y) // 3, MAX_TRIAL_ROWS)
    labels = y.iloc[order[:size]].astype(object).infer_objects().to_numpy()
    with warnings.catch_warnings(action="ignore"), global_generators(seed):
        fitted = seeded_clone(adapted(model, labels), seed).fit(X.iloc[order[:size]], labels)
        rows = X.iloc[order[: 2 * size]]
        scores = getattr(fitted, "predict_proba", fitted.predict)(rows)
        return fitted.predict(rows), scores, np.unique(labels)

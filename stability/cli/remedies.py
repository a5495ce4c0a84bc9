"""The remedies that ``stability compare`` tries on a model, each with the Python that builds it."""

import math
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from stability import StableClassifier
from stability.asking.parts import describe
from stability.asking.seeding import seed_slots
from stability.checks.privacy import Note
from stability.cli import model_choice, trial_fits

N_MEMBERS = 5
N_STEPS = 4
IMPORT_CLONE = "from sklearn.base import clone"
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
    ladder = _Ladder(name, choice, X)
    rungs = {name: ladder.rung(choice.model, choice.expression)}
    baseline = rungs[name].model
    rungs |= ladder.shrunken()
    if seed_slots(ladder.classifier.model) and not trial_fits.ignores_its_seed(baseline, X, y):
        rungs["seeds averaged"] = ladder.averaged(bootstrap=False)
    else:
        ladder.notes.append("No seed changes the model, so averaging seeds is not tried.")
    rungs["bagged"] = ladder.averaged(bootstrap=True)
    rungs |= ladder.other_models(tried={rung.expression for rung in rungs.values()})

    if threshold or top:
        rule = f"a threshold of {threshold:g}" if threshold else f"its top {top:g} of rows"
        reminder = f" It was judged by {rule}, which its own predict does not apply."
        rungs = {label: rung._replace(note=rung.note + reminder) for label, rung in rungs.items()}
    elif ladder.decider is None and trial_fits.has_a_rule_of_its_own(baseline, X, y):
        ladder.notes.append(
            "The model's labels are not its most probable classes, and its rule cannot be read, so "
            "the challengers may decide differently. Pass --threshold to give all the same rule."
        )

    # If the chosen model fails too, the comparison itself will say why.
    if not trial_fits.fault(baseline, X, y):
        for label in list(rungs)[1:]:
            if fault := trial_fits.fault(rungs[label].model, X, y):
                del rungs[label]
                about = f"Left out {label!r}, which cannot be fitted here: "
                ladder.notes.append(Note(about, [fault]))  # an error may quote any cell
    return rungs, ladder.notes


class _Step(NamedTuple):
    """A model inside the chosen one, and its name for ``set_params``."""

    path: str
    model: Any


class _Ladder:
    """Makes each kind of rung from the chosen model, and notes those that it cannot."""

    def __init__(self, name: str, choice: model_choice.Choice, X: pd.DataFrame) -> None:
        self.name = name
        self.choice = choice
        self.X = X
        self.notes: list[str] = []
        steps = _steps_to_classifier(choice.model)
        self.classifier = steps[-1]
        #: The wrapper that holds a threshold, if there is one.
        self.decider = next((step for step in steps if isinstance(step.model, DECIDERS)), None)

    def rung(self, model: Any, expression: str, *imports: str) -> Rung:
        """Give a variant of the chosen model the same encoding."""
        encoded, _ = model_choice.for_table(model, self.X, self.name)
        note = AS_READ if model_choice.encodes_itself(self.choice.model) else ENCODED
        return Rung(encoded, expression, (*self.choice.imports, *imports), note)

    def shrunken(self) -> dict[str, Rung]:
        """Strengthen the parameter that shrinks the classifier, in a few steps."""
        path, classifier = self.classifier
        rungs = {}
        for parameter, value in _sweep(classifier):
            located = f"{path}__{parameter}" if path else parameter
            rungs[f"{parameter}={value}"] = self._changed(located, value, repr(value))
        if not rungs:
            kind = type(classifier).__name__
            self.notes.append(f"No parameter is known that would shrink this {kind} further.")
        return rungs

    def averaged(self, *, bootstrap: bool) -> Rung:
        """Average copies of the classifier."""
        path, classifier = self.classifier
        model = BaggingClassifier(classifier, n_estimators=N_MEMBERS, bootstrap=bootstrap)
        inner = self._expression_of(path)
        code = f"BaggingClassifier({inner}, n_estimators={N_MEMBERS}, bootstrap={bootstrap})"
        if path:
            return self._changed(path, model, code, model_choice.import_line(model))
        return self.rung(model, code, model_choice.import_line(model))

    def other_models(self, tried: set[str]) -> dict[str, Rung]:
        """Offer the steady models that are not among those ``tried``."""
        others = {"logistic, C=0.1": LogisticRegression(C=0.1, max_iter=1000)}
        if model_choice.n_encoded_cells(self.X) > model_choice.MAX_DENSE_CELLS:
            self.notes.append("StableClassifier is for small tables, and is not tried on this one.")
        elif type(self.classifier.model) is not StableClassifier:
            others["StableClassifier"] = StableClassifier()
        return {
            k: self._other(model) for k, model in others.items() if describe(model) not in tried
        }

    def _other(self, model: Any) -> Rung:
        code = describe(model)
        imports = [model_choice.import_line(model)]
        if self.decider is not None:
            model = clone(self.decider.model).set_params(estimator=model)
            code = f"clone({self._expression_of(self.decider.path)}).set_params(estimator={code})"
            imports += [*self.choice.imports, IMPORT_CLONE]
        encoded, _ = model_choice.for_table(model, self.X, "logistic")
        return Rung(encoded, code, tuple(imports), ENCODED)

    def _changed(self, parameter: str, value: Any, code: str, *imports: str) -> Rung:
        model = clone(self.choice.model).set_params(**{parameter: value})
        if ":" not in self.name:  # a built-in model's repr is its code
            return self.rung(model, describe(model))
        # A step's name may hold a space.
        keyword = (
            f"{parameter}={code}" if parameter.isidentifier() else f"**{{{parameter!r}: {code}}}"
        )
        expression = f"clone({self.choice.expression}).set_params({keyword})"
        return self.rung(model, expression, IMPORT_CLONE, *imports)

    def _expression_of(self, path: str) -> str:
        return (
            f"{self.choice.expression}.get_params()[{path!r}]" if path else self.choice.expression
        )


def _steps_to_classifier(model: Any) -> list[_Step]:
    """Go down through pipelines and threshold wrappers."""
    steps = [_Step("", model)]
    while isinstance(model, (Pipeline, *DECIDERS)):
        if isinstance(model, Pipeline):
            name, model = model.steps[-1]
        else:
            name = "estimator"
            model = model.estimator
        steps.append(_Step(f"{steps[-1].path}__{name}".removeprefix("__"), model))
    return steps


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

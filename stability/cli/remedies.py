"""The remedies that ``stability compare`` tries on a model, each with the Python that builds it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from stability import StableClassifier
from stability.asking.adapting import adapted
from stability.asking.libraries import import_line
from stability.asking.model import AskedModel
from stability.asking.parts import describe
from stability.asking.rules import Likeliest
from stability.asking.seeding import global_generators, seed_slots, seeded_clone
from stability.asking.shrinking import stronger_settings
from stability.asking.wrappers import Changes, Step, is_threshold, steps_into
from stability.checks.privacy import Note
from stability.cli import model_choice
from stability.kinds import Estimator

N_MEMBERS = 5
IMPORT_CLONE = "from sklearn.base import clone"
ENCODED = "This run gave it standardised numbers and one-hot encoded categories, with no gaps."
AS_READ = "It takes the same columns as your own model."
MAX_TRIAL_ROWS = 1000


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
    choice: model_choice.Choice,
    X: pd.DataFrame,
    y: pd.Series,
    threshold: float | None = None,
    top: float | None = None,
) -> tuple[dict[str, Rung], list[str]]:
    """Return the rungs, with the chosen model first, and notes on those that are left out.

    Every rung decides as the chosen model does, or else by the user's ``threshold`` or ``top``.
    """
    ladder = _Ladder(choice, X)
    rungs = {choice.name: ladder.rung(choice.model, choice.expression)}
    baseline = rungs[choice.name].model
    tried = trial(baseline, X, y)
    rungs |= ladder.shrunken()
    if seed_slots(ladder.classifier.model) and not _ignores_its_seed(baseline, tried, X, y):
        rungs["seeds averaged"] = ladder.averaged(bootstrap=False)
    else:
        ladder.notes.append("No seed changes the model, so averaging seeds is not tried.")
    rungs["bagged"] = ladder.averaged(bootstrap=True)
    rungs |= ladder.other_models(tried={rung.expression for rung in rungs.values()})

    if threshold or top:
        rule = f"a threshold of {threshold:g}" if threshold else f"its top {top:g} of rows"
        reminder = f" It was judged by {rule}, which its own predict does not apply."
        rungs = {label: rung._replace(note=rung.note + reminder) for label, rung in rungs.items()}
    elif ladder.decider is None and tried.has_a_rule_of_its_own:
        ladder.notes.append(
            "The model's labels are not its most probable classes, and its rule cannot be read, so "
            "the challengers may decide differently. Pass --threshold to give all the same rule."
        )

    # If the chosen model fails too, the comparison itself will say why.
    if not tried.fault:
        for label in list(rungs)[1:]:
            if fault := trial(rungs[label].model, X, y).fault:
                del rungs[label]
                about = f"Left out {label!r}, which cannot be fitted here: "
                ladder.notes.append(Note(about, [fault]))  # an error may quote any cell
    return rungs, ladder.notes


class _Ladder:
    """Makes each kind of rung from the chosen model, and notes those that it cannot."""

    def __init__(self, choice: model_choice.Choice, X: pd.DataFrame) -> None:
        self.choice = choice
        self.X = X
        self.notes: list[str] = []
        steps = steps_into(choice.model, Changes.ROWS | Changes.DECISIONS)
        self.classifier = steps[-1]
        #: The wrapper that holds a threshold, if there is one.
        self.decider = next((step for step in steps if is_threshold(step.model)), None)

    def rung(self, model: Estimator, expression: str, *imports: str) -> Rung:
        """Give a variant of the chosen model the same encoding."""
        encoded = model_choice.for_table(model, self.X, self.choice.name)
        note = AS_READ if model_choice.encodes_itself(self.choice.model) else ENCODED
        return Rung(encoded, expression, (self.choice.import_line, *imports), note)

    def shrunken(self) -> dict[str, Rung]:
        """Strengthen the parameter that shrinks the classifier, in a few steps."""
        prefix, classifier = self.classifier
        rungs = {}
        for parameter, value in stronger_settings(classifier):
            rungs[f"{parameter}={value}"] = self._changed(prefix + parameter, value, repr(value))
        if not rungs:
            kind = type(classifier).__name__
            self.notes.append(f"No parameter is known that would shrink this {kind} further.")
        return rungs

    def averaged(self, *, bootstrap: bool) -> Rung:
        """Average copies of the classifier."""
        classifier = self.classifier.model
        path = self.classifier.prefix.removesuffix("__")
        model = BaggingClassifier(classifier, n_estimators=N_MEMBERS, bootstrap=bootstrap)
        inner = self._expression_of(self.classifier)
        code = f"BaggingClassifier({inner}, n_estimators={N_MEMBERS}, bootstrap={bootstrap})"
        if path:
            return self._changed(path, model, code, import_line(model))
        return self.rung(model, code, import_line(model))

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

    def _other(self, model: Estimator) -> Rung:
        code = describe(model)
        imports = [import_line(model)]
        if self.decider is not None:
            model = clone(self.decider.model).set_params(estimator=model)
            code = f"clone({self._expression_of(self.decider)}).set_params(estimator={code})"
            imports += [self.choice.import_line, IMPORT_CLONE]
        encoded = model_choice.for_table(model, self.X, "logistic")
        return Rung(encoded, code, tuple(imports), ENCODED)

    def _changed(self, parameter: str, value: object, code: str, *imports: str) -> Rung:
        model = clone(self.choice.model).set_params(**{parameter: value})
        if ":" not in self.choice.name:  # a built-in model's repr is its code
            return self.rung(model, describe(model))
        # A step's name may hold a space.
        keyword = (
            f"{parameter}={code}" if parameter.isidentifier() else f"**{{{parameter!r}: {code}}}"
        )
        expression = f"clone({self.choice.expression}).set_params({keyword})"
        return self.rung(model, expression, IMPORT_CLONE, *imports)

    def _expression_of(self, step: Step) -> str:
        if not step.prefix:
            return self.choice.expression
        return f"{self.choice.expression}.get_params()[{step.prefix.removesuffix('__')!r}]"


class Trial(NamedTuple):
    """A model's predictions on a few rows, or why it could not be fitted."""

    fault: str | None = None
    probabilities: np.ndarray | None = None
    #: Whether its labels are not its likeliest classes.
    has_a_rule_of_its_own: bool = False


def trial(model: Estimator, X: pd.DataFrame, y: pd.Series, seed: int = 0) -> Trial:
    """Fit a few rows, and predict twice as many."""
    order = np.random.default_rng(0).permutation(len(y))
    size = min(len(y) // 3, MAX_TRIAL_ROWS)
    labels = y.iloc[order[:size]].astype(object).infer_objects().to_numpy()
    classes = np.unique(labels)
    try:
        with warnings.catch_warnings(action="ignore"), global_generators(seed):
            fitted = seeded_clone(adapted(model, classes), seed).fit(X.iloc[order[:size]], labels)
            asked = AskedModel(fitted, "The model", trained_on=labels)
            decisions = asked.decisions(X, order[: 2 * size], classes)
            if not asked.has_probabilities:
                return Trial()
            p = asked.scores(X, order[: 2 * size], classes)
    except Exception as error:
        return Trial(fault=f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
    return Trial(probabilities=p, has_a_rule_of_its_own=Likeliest().overrules(decisions, p.T))


def _ignores_its_seed(model: Estimator, first: Trial, X: pd.DataFrame, y: pd.Series) -> bool:
    """Judge by probabilities, and only if they are fine enough to show a small change."""
    p = first.probabilities
    if p is None or len(np.unique(p)) <= y.nunique():
        return False
    return bool(np.all(p == trial(model, X, y, seed=1).probabilities))

"""Held scores, rules, gates and saved results, which every later release must repeat.

Run as a script under a release, this stores what that release gives:

    python tests/released_holding.py tests/data/release_COMMIT
"""

import contextlib
import gzip
import io
import json
import pickle
import sys
import tempfile
import warnings
from pathlib import Path
from types import FunctionType

import numpy as np
import pandas as pd
from released_calls import (
    FRAME,
    PERSON,
    RIVALS,
    SCORES,
    THREE,
    TREE,
    TWO,
    WHO,
    X,
    audit,
    diagnose,
)
from released_updates import LATER, NUMBERS, chain, of_models, of_scores, pair, tables_of
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stability
from stability.cli.main import main

SOME_KNOWN = pd.Series(TWO, dtype=object).where(np.arange(360) % 4 > 0)
LIMITS = {"max_flips": 0.1, "max_group_flips": 0.15, "limits": {"brier_change": 0.01}}

#: Each is also saved.
RESULTS = {
    "audit_at_threshold": lambda: audit(model=GaussianNB(), threshold=0.3, sensitive_features=WHO),
    "audit_of_people": lambda: audit(
        resampling="random_halves", groups=PERSON, sensitive_features=WHO
    ),
    "audit_of_top": lambda: audit(model=GaussianNB(), top=0.25, resampling="order"),
    "diagnosis_at_threshold": lambda: diagnose(threshold=0.3),
    "comparison_by_group": lambda: stability.compare(
        RIVALS, X, TWO, n_resamples=4, random_state=1, sensitive_features=WHO, stop_early=True
    ),
    "update_of_three": lambda: of_models(GaussianNB(), THREE, sensitive_features=WHO["sex"][LATER]),
    "update_of_people": lambda: of_scores(
        y=TWO, threshold=0.3, sensitive_features=WHO, groups=PERSON
    ),
    "update_of_some_outcomes": lambda: of_scores(
        y=SOME_KNOWN, threshold=(0.3, 0.35), positive="yes", sensitive_features=WHO
    ),
    "update_of_top": lambda: of_scores(y=TWO, top=0.25, sensitive_features=WHO),
}
HELD = {
    "one column": lambda: stability.hold_scores(SCORES[0], np.where(PERSON % 5, SCORES[1], np.nan)),
    "three classes": lambda: stability.hold_scores(
        *(model.predict_proba(X) for model in pair(GaussianNB(), THREE)), margin=0.3
    ),
}
COMMAND = "--old old --new new --target y --by sex --threshold 0.3 --max-flips 10 --json"


def command_figures():
    """Return the exit status and the tables of ``stability update``."""
    old, new = (model.predict_proba(X)[:, 1].round(4) for model in pair(GaussianNB(), TWO))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.csv")
        pd.DataFrame({"old": old, "new": new, "y": TWO, "sex": WHO["sex"]}).to_csv(
            path, index=False
        )
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            status = main(["update", str(path), *COMMAND.split()])
    found = json.loads(printed.getvalue())
    return {"status": status} | {k: found[k] for k in ("overall", "by_group", "transitions")}


def figures_of(result):
    """Return a result's tables but for its times, and an update's checks of some limits."""
    found = tables_of(result)
    found.pop("costs", None)
    if hasattr(result, "gate"):
        found["checks"] = result.gate(**LIMITS).checks.query("not guard").to_dict("records")
    return found


def fitted_models():
    from lightgbm import LGBMClassifier

    def anchored(anchor, model=None, **settings):
        model = model or GaussianNB()
        successor = stability.AnchoredClassifier(model, anchor=anchor, random_state=0, **settings)
        return successor.fit(NUMBERS[:200], TWO[:200])

    live = LogisticRegression().fit(NUMBERS[:50], TWO[:50])

    def deployed(rows):
        return live.predict_proba(rows)[:, 1]

    # A pickle holds the path of a function's file, in its code and among its globals.
    code = deployed.__code__.replace(co_filename="deployed.py")
    deployed = FunctionType(code, {}, closure=deployed.__closure__)
    cut = FixedThresholdClassifier(GaussianNB(), threshold=0.3, pos_label="no")
    boosted = LGBMClassifier(n_estimators=4, num_leaves=3, min_child_samples=5, verbose=-1)
    return {
        "held_two": chain(GaussianNB(), TWO),
        "held_three": chain(LogisticRegression(), THREE, margin=0.3),
        "held_threshold": chain(GaussianNB(), TWO, threshold=0.2),
        "held_short_history": chain(GaussianNB(), TWO, max_history=2),
        "held_budget": chain(GaussianNB(), TWO, flip_budget=0.02),
        "held_lightgbm": chain(boosted, TWO, margin=0.3),
        "held_pipeline": chain(make_pipeline(StandardScaler(), LogisticRegression()), TWO),
        "held_own_threshold": chain(cut, TWO),
        "held_first": anchored(None),
        "held_to_labels": anchored(live.predict, margin=0.4),
        "held_to_function": anchored(deployed),
        "ensemble_of_people": stability.ApproximatingEnsemble(
            TREE, n_resamples=5, resampling="random_halves"
        ).fit(NUMBERS[:200], TWO[:200], groups=PERSON[:200]),
        "stable": stability.StableClassifier(random_state=0).fit(FRAME[:40], TWO[:40]),
        "network": stability.DropoutMLPClassifier(hidden_size=8, random_state=0).fit(
            NUMBERS[:200], THREE[:200]
        ),
    }


def outputs_of(model):
    """Return a model's decisions, and its numbers, on rows that it has not seen."""
    rows = (FRAME if isinstance(model, stability.StableClassifier) else NUMBERS)[LATER]
    decisions = {"labels": model.predict(rows)}
    numbers = {"scores": model.predict_proba(rows)}
    if isinstance(model, stability.AnchoredClassifier):
        stored = np.roll(numbers["scores"], 1, axis=0)
        stored[::3] = np.nan
        decisions["versions"] = model.explain(rows)["version"]
        decisions["given scores"] = model.predict(rows, previous=stored)
        decisions["given labels"] = model.predict(rows, previous=decisions["labels"][::-1])
        numbers["given scores"] = model.predict_proba(rows, previous=stored)
        numbers["estimates"] = model.estimate_proba(rows)
    return {
        "decisions": {name: values.tolist() for name, values in decisions.items()},
        "numbers": {name: values.round(9).tolist() for name, values in numbers.items()},
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    stored = {"results": {}, "models": {}, "command": command_figures()}
    stored["held"] = {name: call().tolist() for name, call in HELD.items()}
    for name, call in RESULTS.items():
        result = call()
        result.save(folder / f"{name}.zip")
        stored["results"][name] = figures_of(result)
    for name, model in fitted_models().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        stored["models"][name] = outputs_of(model)
    (folder / "figures.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))

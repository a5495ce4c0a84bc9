"""Updates, chains, ensembles and saved results, which every later release must repeat.

Run as a script under a release, this stores what that release gives:

    python tests/released_updates.py tests/data/release_COMMIT
"""

import gzip
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from released_calls import CALLS, FRAME, PERSON, SCORES, THREE, TREE, TWO, WHO, X
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import stability

NUMBERS = FRAME.drop(columns="sex")
#: No stored model was trained on these rows.
LATER = slice(200, None)
LIMITS = {"max_flips": 0.1, "max_negative_flips": 0.05, "max_accuracy_loss": 0.01}


def pair(model, y):
    return [clone(model).fit(X[:n], y[:n]) for n in (40, 200)]


def of_models(model, y=TWO, **keywords):
    return stability.audit_update(*pair(model, y), X[LATER], y[LATER], **keywords)


def of_scores(**keywords):
    old, new = (model.predict_proba(X)[:, 1] for model in pair(GaussianNB(), TWO))
    return stability.audit_update(old, new, **keywords)


UPDATES = {
    "models": lambda: of_models(GaussianNB()),
    "models at a threshold": lambda: of_models(GaussianNB(), threshold=0.3),
    "models without probabilities": lambda: of_models(RidgeClassifier(), top=0.25),
    "three classes": lambda: of_models(GaussianNB(), THREE),
    "scores of people in groups": lambda: of_scores(y=TWO, sensitive_features=WHO, groups=PERSON),
    "scores without outcomes": lambda: of_scores(threshold=0.2),
    "labels, against a reseed": lambda: stability.audit_update(
        SCORES[0] > 0.5, SCORES[1] > 0.5, seeds=stability.audit_predictions(labels=SCORES > 0.5)
    ),
}
SAVED = {
    "audit": CALLS["audit"],
    "diagnosis": CALLS["diagnose"],
    "comparison": CALLS["compare"],
    "update": UPDATES["scores of people in groups"],
    "update_at_threshold": UPDATES["models at a threshold"],
}


def tables_of(result):
    """Return a result's public tables and its settings, as JSON holds them."""
    found = {"settings": {k: v for k, v in result.settings.items() if k != "libraries"}}
    for name, table in vars(result).items():
        if isinstance(table, pd.DataFrame) and not name.startswith("_"):
            found[name] = table.to_dict("index" if table.index.name else "records")
    return json.loads(json.dumps(found))


def chain(model, y, first=None, **settings):
    version = (first or clone(model)).fit(NUMBERS[:50], y[:50])
    for n in (100, 150, 200):
        version = stability.AnchoredClassifier(model, anchor=version, random_state=n, **settings)
        version.fit(NUMBERS[:n], y[:n])
    return version


def fitted_models():
    from xgboost import XGBClassifier

    boosted = XGBClassifier(n_estimators=4, max_depth=2, learning_rate=0.5)
    ensembles = {
        "ensemble": stability.ApproximatingEnsemble(TREE, n_resamples=5),
        "ensemble_threshold": stability.ApproximatingEnsemble(
            GaussianNB(), n_resamples=4, resampling="halves", threshold=0.3
        ),
        "ensemble_xgboost": stability.ApproximatingEnsemble(boosted, n_resamples=3),
    }
    return {
        "chain_two": chain(GaussianNB(), TWO),
        "chain_three": chain(LogisticRegression(), THREE, margin=0.3),
        "chain_threshold": chain(GaussianNB(), TWO, threshold=0.2, margin=0.4),
        "chain_xgboost": chain(boosted, TWO, first=GaussianNB(), margin=0.3),
        **{name: model.fit(NUMBERS[:200], TWO[:200]) for name, model in ensembles.items()},
    }


def decisions_of(model):
    rows = NUMBERS[LATER]
    found = {"labels": model.predict(rows), "probabilities": model.predict_proba(rows)}
    if isinstance(model, stability.AnchoredClassifier):
        stored = np.resize(model.classes_, len(rows))
        found["given previous"] = model.predict(rows, previous=stored)
        # Release 83282f1 gave these from predict_proba.
        found["probabilities"] = getattr(model, "estimate_proba", model.predict_proba)(rows)
    else:
        found["flip_rate"] = model.arbitrariness(rows)["flip_rate"]
    return {name: values.tolist() for name, values in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    stored = {"updates": {}, "saved": {}, "models": {}}
    for name, call in UPDATES.items():
        stored["updates"][name] = tables_of(call())
    for name, call in SAVED.items():
        result = call()
        result.save(folder / f"{name}_v2.zip")
        stored["saved"][name] = tables_of(result)
    stored["gate"] = SAVED["update"]().gate(**LIMITS).checks.to_dict("records")
    for name, model in fitted_models().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        stored["models"][name] = decisions_of(model)
    (folder / "figures.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))

"""What a release computed and pickled still holds. Never regenerate the stored files."""

import copy
import gzip
import json
import pickle
import sys

import numpy as np
import pytest
import released_holding
import sklearn
from helpers import DATA
from released_calls import CALLS, COMMANDS, THREE, figures, fitted_models
from released_updates import LATER, LIMITS, NUMBERS, SAVED, TWO, UPDATES, decisions_of, tables_of
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.fixes import parse_version

import stability

RELEASE = DATA / "release_3751f9a"
FIGURES = json.loads(gzip.decompress((RELEASE / "figures.json.gz").read_bytes()))
PREDICTIONS = json.loads((RELEASE / "predictions.json").read_text())
SECOND = RELEASE.with_name("release_83282f1")
SECOND_FIGURES = json.loads(gzip.decompress((SECOND / "figures.json.gz").read_bytes()))
THIRD = RELEASE.with_name("release_082c5e0")
THIRD_FIGURES = json.loads(gzip.decompress((THIRD / "figures.json.gz").read_bytes()))

holds_sklearns_models = pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.9"),
    reason="scikit-learn 1.9 pickled these, and an older one cannot read its models",
)


def assert_kept(found, stored, where):
    """A later release may add metrics, columns and settings, but must keep those that it had."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_kept(found[key], value, f"{where}: {key}")
    elif isinstance(stored, list) and stored and isinstance(stored[0], dict):
        metrics = {row.get("metric") for row in stored}
        found = [row for row in found if row.get("metric") in metrics]
        for position, (row, expected) in enumerate(zip(found, stored, strict=True)):
            assert_kept(row, expected, f"{where}: {position}")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-7, abs=1e-9, nan_ok=True), where
    else:
        assert found == stored, where


def assert_computed_alike(found, stored, where):
    """An update's intervals under a top share have since been widened, and nothing else."""
    stored = copy.deepcopy(stored)
    if "transitions" in stored and stored["settings"]["top"]:
        pairs = [(found["overall"][metric], row) for metric, row in stored["overall"].items()]
        for table in {"by_group", "gaps", "checks"} & set(stored):
            pairs += zip(found[table], stored[table], strict=True)
        for row, earlier in pairs:
            assert not row["low"] > earlier.pop("low") + 1e-9, where
            assert not row["high"] < earlier.pop("high") - 1e-9, where
            for follows in ("significant", "at_least", "clear"):
                earlier.pop(follows, None)
    assert_kept(found, stored, where)


@pytest.mark.parametrize("name", [*CALLS, *COMMANDS])
def test_a_call_gives_the_releases_figures(name):
    assert_kept(figures(name), FIGURES[name], name)


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_pickled_model_predicts_as_it_did(name):
    model, rows = pickle.loads((RELEASE / f"{name}.pickle").read_bytes()), fitted_models()[name][1]
    assert model.predict(rows).tolist() == PREDICTIONS[name]["labels"]
    # Both kinds of model work partly in single precision.
    expected = PREDICTIONS[name]["probabilities"]
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-5)


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_gives_the_releases_figures(name):
    assert_computed_alike(tables_of(UPDATES[name]()), SECOND_FIGURES["updates"][name], name)


@pytest.mark.parametrize("name", SAVED)
def test_a_result_saved_in_version_2_opens_whole_and_reports(name, tmp_path):
    result = stability.load(SECOND / f"{name}_v2.zip")
    assert_kept(tables_of(result), SECOND_FIGURES["saved"][name], name)
    result.to_html(tmp_path / "report.html")
    assert "</html>" in (tmp_path / "report.html").read_text()


def test_an_update_saved_in_version_2_is_gated_as_it_was():
    checks = stability.load(SECOND / "update_v2.zip").gate(**LIMITS).checks
    limited = checks.head(len(LIMITS)).to_dict("records")
    for found, stored in zip(limited, SECOND_FIGURES["gate"], strict=True):
        assert_kept(found, stored, stored["limit"])


def unpickled(name):
    if "xgboost" in name:
        pytest.importorskip("xgboost")
    return pickle.loads((SECOND / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", SECOND_FIGURES["models"])
@holds_sklearns_models
def test_a_pickled_chain_or_ensemble_decides_as_it_did(name):
    stored = dict(SECOND_FIGURES["models"][name])
    probabilities = stored.pop("probabilities")
    model = unpickled(name)
    for each in (model, pickle.loads(pickle.dumps(model))):
        found = decisions_of(each)
        np.testing.assert_allclose(found.pop("probabilities"), probabilities, atol=1e-6)
        assert found == stored


@pytest.mark.parametrize("name", ["chain_two", "chain_three", "chain_threshold", "chain_xgboost"])
@holds_sklearns_models
def test_a_pickled_chain_has_scores_that_give_its_decisions_and_anchors_a_successor(name):
    model = unpickled(name)
    scores = model.predict_proba(NUMBERS[LATER])
    decided = scores[:, 1] >= 0.2 if name == "chain_threshold" else scores.argmax(axis=1)
    assert model.classes_[decided.astype(int)].tolist() == SECOND_FIGURES["models"][name]["labels"]
    again = model.predict(NUMBERS[LATER], previous=scores)
    assert again.tolist() == SECOND_FIGURES["models"][name]["labels"]
    assert list(model.versions_) == [0, 1, 2, 3] and list(model.anchor.versions_) == [0, 1, 2]
    successor = stability.AnchoredClassifier(GaussianNB(), anchor=model, margin=1e6)
    successor.fit(NUMBERS, THREE if name == "chain_three" else TWO)
    assert successor.predict(NUMBERS[LATER]).tolist() == SECOND_FIGURES["models"][name]["labels"]


@pytest.mark.parametrize("name", released_holding.RESULTS)
def test_a_call_with_a_rule_gives_the_releases_figures(name):
    found = released_holding.figures_of(released_holding.RESULTS[name]())
    assert_computed_alike(found, THIRD_FIGURES["results"][name], name)


@pytest.mark.parametrize("name", released_holding.RESULTS)
def test_a_result_saved_with_more_fields_opens_whole_and_reports(name, tmp_path):
    result = stability.load(THIRD / f"{name}.zip")
    assert_kept(released_holding.figures_of(result), THIRD_FIGURES["results"][name], name)
    result.to_html(tmp_path / "report.html")
    assert "</html>" in (tmp_path / "report.html").read_text()


def test_held_scores_and_the_update_command_give_the_releases_figures():
    for name, call in released_holding.HELD.items():
        np.testing.assert_allclose(call(), THIRD_FIGURES["held"][name], atol=1e-9)
    assert_kept(released_holding.command_figures(), THIRD_FIGURES["command"], "command")


@pytest.mark.parametrize("name", THIRD_FIGURES["models"])
@holds_sklearns_models
def test_a_pickled_model_keeps_its_held_scores(name):
    if name == "held_to_function" and sys.version_info[:2] != (3, 11):
        pytest.skip("A stored function runs only under the Python that stored it.")
    stored = THIRD_FIGURES["models"][name]
    model = pickle.loads((THIRD / f"{name}.pickle").read_bytes())
    for _ in ("as stored", "stored again"):
        found = released_holding.outputs_of(model)
        assert found["decisions"] == stored["decisions"]
        for kind, numbers in stored["numbers"].items():
            np.testing.assert_allclose(found["numbers"][kind], numbers, atol=1e-5)
        model = pickle.loads(pickle.dumps(model))

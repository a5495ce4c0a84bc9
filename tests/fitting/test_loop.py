import importlib
import re
import shutil
import sys
from dataclasses import replace

import grimp
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from stability import DropoutMLPClassifier
from stability.asking.seeding import seeded_clone
from stability.fitting import fingerprint, loop
from stability.fitting.fingerprint import object_digest
from stability.fitting.loop import FitError, Task, run
from stability.fitting.splits import Fit
from stability.fitting.store import FitStore, write_atomically
from study.statistics.trials import paired_trials

X, y = make_classification(120, 6, random_state=0)
PLAN = paired_trials(len(y), 2)
TASK = Task(DropoutMLPClassifier(max_epochs=3), X, y, PLAN)


def assert_same(first, second):
    np.testing.assert_equal(first.outputs, second.outputs)


def test_outputs_match_a_bare_loop():
    outputs = run({"mlp": TASK}).outputs["mlp"]
    for index, fit in enumerate(PLAN):
        model = DropoutMLPClassifier(max_epochs=3, random_state=fit.seed)
        model.fit(X[fit.train], y[fit.train], X_val=X[fit.validation], y_val=y[fit.validation])
        np.testing.assert_array_equal(outputs["labels"][index], model.predict(X[fit.test]))
        np.testing.assert_allclose(
            outputs["probabilities"][index], model.predict_proba(X[fit.test])
        )


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_bits():
    slow = replace(TASK, estimator=DropoutMLPClassifier(max_epochs=3, engine="torch"))
    tasks = {"fused": TASK, "torch": slow}
    assert_same(run(tasks, n_jobs=1), run(tasks, n_jobs=3))


def test_frames_text_labels_and_a_class_absent_from_training():
    frame, labels = pd.DataFrame({"x": [0, 1, 2]}, index=[9, 9, 4]), np.array(["b", "a", "c"])
    plan = [Fit(np.array([0, 2]), np.array([2, 0]), seed=0)]
    models = {"tree": DecisionTreeClassifier(), "ridge": RidgeClassifier()}
    outputs = run(
        {name: Task(model, frame, labels, plan) for name, model in models.items()}
    ).outputs
    assert outputs["tree"]["probabilities"].tolist() == [[[0, 0, 1], [0, 1, 0]]]
    assert {name: array.tolist() for name, array in outputs["ridge"].items()} == {
        "labels": [[2, 1]]
    }


def test_nested_seeds_are_set_and_distinct():
    pipeline = make_pipeline(PCA(random_state=1), DecisionTreeClassifier())
    seeds = [[step.random_state for step in seeded_clone(pipeline, seed)] for seed in (5, 6)]
    assert len(set(np.ravel(seeds))) == 4
    assert [step.random_state for step in pipeline] == [1, None]


def test_stored_fits_are_reused(tmp_path):
    first, second = (run({name: TASK}, cache_dir=tmp_path) for name in "aa")
    assert (first.n_computed, second.n_computed, second.n_reused) == (6, 0, 6)
    assert_same(first, second)


def changed_plan(**changes):
    return [replace(fit, **{k: f(getattr(fit, k)) for k, f in changes.items()}) for fit in PLAN]


@pytest.mark.parametrize(
    "change",
    [
        {"estimator": DropoutMLPClassifier(max_epochs=3, dropout=0.3 + 1e-12)},
        {"estimator": DropoutMLPClassifier(max_epochs=3, engine="torch")},
        {"X": np.where(X[50, 2] == X, 0, X)},
        {"y": 1 - y},
        {"plan": changed_plan(seed=lambda seed: seed + 1)},
        {"plan": changed_plan(train=lambda rows: rows[::-1])},
        {"plan": changed_plan(validation=lambda rows: rows[1:])},
        {"plan": changed_plan(test=lambda rows: rows[::-1])},
        {"probes": {"epochs": lambda model, *_: model.n_epochs_}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_is_never_served_an_old_result(tmp_path, change):
    run({"a": TASK}, cache_dir=tmp_path)
    assert run({"a": replace(TASK, **change)}, cache_dir=tmp_path).n_reused == 0


def test_a_new_code_version_is_never_served_an_old_result(tmp_path, monkeypatch):
    run({"a": TASK}, cache_dir=tmp_path)
    monkeypatch.setattr(loop, "code_version", lambda: "edited")
    assert run({"a": TASK}, cache_dir=tmp_path).n_reused == 0


def test_editing_any_module_that_runs_in_a_fit_changes_the_key(tmp_path, monkeypatch):
    graph = grimp.build_graph("stability", cache_dir=None)
    modules = {"stability.fitting.loop", "stability.models.mlp", "stability.models.stable"}
    modules |= {"stability.models.anchored", "stability.inference.audit.tables"}
    modules |= graph.find_children("stability.models.engines")
    modules = modules.union(*map(graph.find_upstream_modules, modules))

    copy = shutil.copytree(fingerprint.PACKAGE, tmp_path / "stability")
    monkeypatch.setattr(fingerprint, "PACKAGE", copy)
    monkeypatch.setattr(loop, "code_version", fingerprint.code_version.__wrapped__)

    def key_after_editing(module):
        path = tmp_path.joinpath(*module.split("."))
        with (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).open("a") as file:
            file.write("EDITED = True\n")
        return loop._keys({"a": TASK})["a"][0]

    first = loop._keys({"a": TASK})["a"][0]
    assert key_after_editing("stability.results.theme") == first
    labels = copy / "checks" / "labels.py"
    labels.write_text(labels.read_text("utf-8").replace("has one class", "has 1 class"), "utf-8")
    assert "has 1 class" in labels.read_text("utf-8")
    assert loop._keys({"a": TASK})["a"][0] == first
    assert "stability.models.engines.simd" in modules
    assert len({first, *map(key_after_editing, modules)}) == len(modules) + 1


def test_editing_a_users_function_changes_the_digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for factor in (2, 30):
        (tmp_path / "users_module.py").write_text(f"def scale(x):\n    return {factor} * x\n")
        sys.modules.pop("users_module", None)
        importlib.invalidate_caches()
        step = FunctionTransformer(importlib.import_module("users_module").scale)
        digests.add(object_digest(make_pipeline(step, RidgeClassifier())))
    digests |= {object_digest(FunctionTransformer(lambda x, k=k: k * x)) for k in (2, 30)}
    assert len(digests) == 4


def test_damaged_files_are_recomputed(tmp_path):
    whole = run({"a": TASK}, cache_dir=tmp_path)
    files = sorted(tmp_path.rglob("*.npz"))
    files[0].write_bytes(files[0].read_bytes()[:-30])
    files[1].write_bytes(b"")
    mended = run({"a": TASK}, cache_dir=tmp_path)
    assert mended.n_computed == 2
    assert_same(whole, mended)
    assert run({"a": TASK}, cache_dir=tmp_path).n_computed == 0


@pytest.mark.slow
def test_no_truncation_or_flipped_byte_is_read_as_a_wrong_result(tmp_path):
    store, arrays = FitStore(tmp_path), {"a": np.arange(5.0), "b": np.array(3)}
    store.write("key", arrays)
    data = store.path("key").read_bytes()
    for position in range(len(data)):
        store.path("key").write_bytes(data[:position])
        assert store.read("key", ["a", "b"]) is None
        flipped = data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :]
        store.path("key").write_bytes(flipped)
        if (read := store.read("key", ["a", "b"])) is not None:  # say, a changed timestamp
            np.testing.assert_equal(read, arrays)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def fill_the_disk(earlier, path, data):
        path.write_text("half")
        raise OSError("No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("stability.fitting.store._write_like", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failing_fit_is_named_and_finished_ones_are_kept(tmp_path, n_jobs):
    one_class = replace(PLAN[0], train=np.flatnonzero(y == 0))
    plan = paired_trials(len(y), 10)
    with pytest.raises(FitError, match=r"Fit 30 of 'a' failed. ValueError: y has one class"):
        run({"a": replace(TASK, plan=[*plan, one_class])}, cache_dir=tmp_path, n_jobs=n_jobs)
    kept = run({"a": replace(TASK, plan=plan)}, cache_dir=tmp_path).n_reused
    assert kept == 30 if n_jobs == 1 else kept > 0


def test_progress_shows_the_time_left(capsys):
    run({"a": TASK}, progress=True)
    assert re.search(r"6/6 \[\d+:\d+<\d+:\d+", capsys.readouterr().err)

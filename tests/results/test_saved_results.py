"""Results as files, pages and figures."""

import datetime
import json
import zipfile
from dataclasses import replace
from decimal import Decimal
from io import BytesIO
from uuid import UUID

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import DATA, assert_whole
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from stability import audit, audit_predictions, compare, diagnose, load

LABELS = [[0, 1, 1], [0, 1, 0], [1, 1, 0]]
DAYS = pd.date_range("2024-03-30", periods=3, name="day")


@pytest.fixture(scope="module")
def results():
    X, y = load_iris(return_X_y=True, as_frame=True)
    y = y.map({0: "setosa", 1: "versicolor", 2: "virginica"})
    odd = np.where(X.index % 2, "<script>x</script>", r"$\frac{ to $5")
    given = {"sensitive_features": {"<b>größe": odd, "long": X.iloc[:, 0] > 7.5}}
    return {
        "audit": audit(DecisionTreeClassifier(), X, y, n_resamples=5, **given),
        "diagnosis": diagnose(DecisionTreeClassifier(), X, y, n_resamples=3),
        "comparison": compare(
            {"<script>x</script>": DecisionTreeClassifier(), r"$\frac{ to $5": GaussianNB()}, X, y
        ),
        "bare": audit_predictions(labels=LABELS),
    }


@pytest.mark.parametrize("name", ["audit", "diagnosis", "comparison", "bare"])
def test_a_saved_result_comes_back_whole_and_holds_no_pickle(results, name, tmp_path):
    results[name].save(tmp_path / "result")
    assert_whole(load(str(tmp_path / "result")), results[name])
    with zipfile.ZipFile(tmp_path / "result") as archive:
        assert json.loads(archive.read("manifest.json"))["format_version"] == 4
        for member in set(archive.namelist()) - {"manifest.json"}:
            assert np.load(BytesIO(archive.read(member)), allow_pickle=False).dtype.kind in "biuf"


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["007", "", "nan"], name="id"),
        pd.Index([2**63 + 1, 0, 0], dtype="uint64", name=3),
        pd.Index([1, None, 2], dtype="Int64"),
        pd.Index(["a", None, "b"]),
        pd.Index(["a", "b", "c"], dtype=object),
        pd.Index([1, "1", (2.5, None)], dtype=object, tupleize_cols=False),
        pd.Index([datetime.date(2024, 1, 1), Decimal("1.10"), UUID(int=1)]),
        pd.Index([np.nan, np.inf, 0.1]),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.tz_localize("+05:30"),
        DAYS.to_period("M"),
        DAYS - DAYS[0],
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["b", None, "a"], ["b", "a", "c"], ordered=True),
        pd.MultiIndex.from_arrays([["a", "a", None], DAYS], names=["who", None]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_the_users_index_is_saved_as_it_is(index, tmp_path):
    result = audit_predictions(labels=LABELS, y=pd.Series([0, 1, 1], index))
    result.save(tmp_path / "result")
    assert_whole(load(tmp_path / "result"), result)


def test_a_failed_save_leaves_the_earlier_file(results, tmp_path):
    result, path = results["bare"], tmp_path / "result"
    result.save(path)
    odd = replace(result, by_row=result.by_row.set_axis([object(), 1, 2]))
    with pytest.raises(TypeError, match="cannot be saved without pickle"):
        odd.save(path)
    assert_whole(load(path), result)


def test_a_damaged_foreign_or_later_file_is_refused(results, tmp_path):
    path = tmp_path / "result"
    results["audit"].save(path)
    whole = path.read_bytes()
    for data in (b"", b"a,b\n1,2", whole[:-40], whole[:200] + b"x" * 9 + whole[209:]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not a saved result, or is damaged"):
            load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": "stability-result", "format_version": 5}')
    with pytest.raises(ValueError, match=r"version 5.*needs a newer"):
        load(path)


def test_files_of_version_1_still_open():
    old = load(DATA / "audit_v1.zip")
    assert old.by_row["disagreement"].to_dict() == {"ann": 2 / 3, "bo": 0, "cy": 2 / 3}
    accuracy = old.by_group.query("metric == 'accuracy'")["value"]
    assert accuracy.tolist() == pytest.approx([5 / 6, 1 / 3])
    assert "44.4%" in old.summary and len(old.gaps) and len(old.error_analysis)
    diagnosis = load(DATA / "diagnosis_v1.zip")
    assert diagnosis.parts["value"].sum() == pytest.approx(diagnosis.overall.loc["halves", "value"])
    assert "105 rows" in repr(diagnosis)
    comparison = load(DATA / "comparison_v1.zip")
    assert comparison.winner == "bayes" and "'bayes' wins" in repr(comparison)
    assert [len(t) for t in (comparison.overall, comparison.confirmation)] == [10, 5]
    assert comparison.costs.query("model == 'tree'")["ratio"].tolist() == [1, 1]


def test_users_text_stays_text_in_the_notebook_view():
    group = np.repeat(["<script>x</script>", "b"], 200)
    labels = np.random.default_rng(0).random((9, 400)) < np.where(group == "b", 0, 0.5)
    html = audit_predictions(labels=labels, sensitive_features={"<i>": group})._repr_html_()
    assert "&lt;i&gt; = &lt;script&gt;" in html and "<script" not in html


def test_plots_show_the_tables_and_leave_matplotlib_as_it_was(results):
    before = dict(plt.rcParams)
    figures = {name: result.plot() for name, result in results.items()}
    assert {**plt.rcParams, "backend": 0} == {**before, "backend": 0}
    for figure in figures.values():
        figure.savefig(BytesIO())  # dollar signs read as maths would raise here
        plt.close(figure)
    shown = figures["audit"].axes[1].collections[-1].get_offsets()[1:, 0]
    expected = results["audit"].by_group.query("metric == 'disagreement' and n >= 10")["value"]
    assert shown.tolist() == pytest.approx((100 * expected).tolist())


def test_editing_the_settings_changes_no_finding(results):
    for result in results.values():
        assert repr(replace(result, settings={})) == repr(result)


@pytest.mark.parametrize("lost", ["kind", "settings", "warnings", "n_test", "overall"])
def test_a_manifest_that_lacks_a_part_is_called_damaged(tmp_path, lost):
    audit_predictions(labels=[[0, 1, 1], [0, 1, 0], [0, 1, 0]]).save(tmp_path / "whole.zip")
    with (
        zipfile.ZipFile(tmp_path / "whole.zip") as whole,
        zipfile.ZipFile(tmp_path / "cut.zip", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name).replace(f'"{lost}":'.encode(), b'"lost":'))
    with pytest.raises(ValueError, match="zip is damaged"):
        load(tmp_path / "cut.zip")

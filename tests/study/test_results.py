"""Stored summaries, and the rules that judge them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from study import plots, published, reruns, results
from study.results import BOOK_RESULTS, Results
from study.statistics.standard_errors import Estimate

STATISTICS = results.tidy([("High Dim", "wd=10", {"d_accuracy": Estimate(1.5, 0.25)})])


def save(folder, official):
    results.save(folder, "mlp_early_stopping", {"statistics.csv": STATISTICS}, official=official)


def test_a_run_is_read_back_and_gathered_into_tables(tmp_path):
    save(tmp_path, official=True)
    assert Results("mlp_early_stopping", tmp_path)["High Dim", "wd=10", "d_accuracy"] == (1.5, 0.25)
    assert (tmp_path / "tables.csv").read_text().splitlines() == [
        "table,dataset,arm,quantity,value,se",
        "1,High Dim,wd=10,d_accuracy,1.5,0.25",
    ]


def test_a_partial_run_cannot_displace_full_size_results(tmp_path):
    save(tmp_path, official=True)
    with pytest.raises(ValueError, match="is for full-size results"):
        save(tmp_path, official=False)
    for folder in (BOOK_RESULTS, BOOK_RESULTS / "x" / "..", BOOK_RESULTS / "mlp_early_stopping"):
        with pytest.raises(ValueError, match="is for full-size results"):
            results.destination(folder, official=False)
    assert not results.destination(None, official=False).is_relative_to(BOOK_RESULTS)


def test_the_book_refuses_a_partial_run(tmp_path):
    save(tmp_path, official=False)
    with pytest.raises(ValueError, match="not a full-size run"):
        Results("mlp_early_stopping", tmp_path).table("statistics.csv")


def test_a_changed_file_or_an_unknown_version_is_refused(tmp_path):
    save(tmp_path, official=True)
    (tmp_path / "mlp_early_stopping/statistics.csv").write_text("dataset,arm")
    with pytest.raises(ValueError, match="checksum"):
        Results("mlp_early_stopping", tmp_path).table("statistics.csv")
    (tmp_path / "mlp_early_stopping/provenance.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        Results("mlp_early_stopping", tmp_path).table("statistics.csv")


def test_the_stored_tables_reproduce_the_published_ones():
    stored = pd.read_csv(BOOK_RESULTS / "tables.csv")
    assert list(stored.columns) == list(published.tables().columns)
    verdicts = published.verdicts(published.compare(stored))
    assert verdicts["holds"].to_dict() == dict.fromkeys(range(1, 7), True)


def test_the_stored_results_are_small():
    assert sum(path.stat().st_size for path in BOOK_RESULTS.rglob("*")) < 3_000_000


@pytest.mark.parametrize("table", [1, 2, 3, 4, 5, 6])
def test_each_rule_passes_a_copy_and_fails_a_shift_an_outlier_or_an_omission(table):
    cells = published.tables().query("table == @table").reset_index(drop=True)

    def holds(shift):
        moved = cells.assign(value=cells["value"] + shift)
        return published.verdicts(published.compare(moved)).loc[table, "holds"]

    first = np.arange(len(cells)) == 0
    assert holds(0)
    assert not holds(1.0)
    assert not holds(4.1 * first)
    assert holds(np.where(first, np.nan, 0)) == (table == 2)
    with pytest.raises(ValueError, match="1 cells are missing"):
        published.compare(cells[1:])


def test_a_rerun_replaces_the_stored_run_only_if_its_results_or_settings_differ(tmp_path):
    def files_after(value, **about):
        table = {"statistics.csv": STATISTICS.assign(value=value)}
        results.save(tmp_path, "mlp_early_stopping", table, official=True, **about)
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    first = files_after(1.5, seconds=1)
    assert files_after(1.5, seconds=2) == first == files_after(1.501, seconds=3)
    moved = files_after(1.72)
    assert all(moved[path] != first[path] for path in first)
    assert files_after(1.72, settings={"trials": 9}) != moved
    (tmp_path / "mlp_early_stopping/statistics.csv").write_text("damaged")
    assert b"1.72" in files_after(1.72)[tmp_path / "mlp_early_stopping/statistics.csv"]


def test_a_small_run_keeps_the_different_ones_before_it(tmp_path, capsys):
    for value in (1.0, 2.0, 2.0, 3.0):
        table = {"statistics.csv": STATISTICS.assign(value=value)}
        results.save(tmp_path, "mlp_early_stopping", table, official=False)
    kept = [results.Results(run.name, tmp_path, official=False) for run in tmp_path.glob("mlp*")]
    values = {run.name: run.statistics["value"].iloc[0] for run in kept}
    assert values == {"mlp_early_stopping": 3, "mlp_early_stopping.1": 1, "mlp_early_stopping.2": 2}
    assert capsys.readouterr().out.count("It is kept as mlp_early_stopping.") == 2


@pytest.mark.parametrize(("n", "reach"), [(3, 4.303), (50, 2.010), (np.inf, 1.960)])
def test_bars_are_students_intervals(n, reach):
    ax = Figure().subplots()
    plots.interval(ax, 0, 0, y_se=1, n=n)
    (bar,) = ax.collections[0].get_segments()
    assert bar[:, 1] == pytest.approx([-reach, reach], abs=1e-3)


def test_a_rerun_agrees_if_one_trial_goes_another_way_but_not_if_all_shift():
    statistics = pd.DataFrame({"arm": "a", "value": range(400), "se": 2.0})
    trials = pd.DataFrame({"accuracy": [0.8] * 100})
    old = {"statistics": statistics, "trials": trials}

    def rerun(shift, accuracy):
        moved = statistics.assign(value=statistics["value"] + shift)
        return reruns.agreement(
            old, {"statistics": moved, "trials": trials.assign(accuracy=accuracy)}
        )

    one_moved = 2.0 * (statistics.index == 0)
    assert "by 0.05 standard errors, as a root mean square, and at most by 1." in rerun(
        one_moved, [0.7] + [0.8] * 99
    )
    assert rerun(0.5, 0.8) is None and rerun(one_moved, 0.7) is None
    assert rerun(3 * one_moved, 0.8) is None


def test_stored_fits_follow_the_studys_learners_and_their_libraries(tmp_path, monkeypatch):
    copy = shutil.copytree(results.STUDY, tmp_path / "study")
    monkeypatch.setattr(results, "STUDY", copy)
    folders = [results.fits_folder(tmp_path)]
    for file in ("plots.py", "learners/sampled_masks.py", "text/encoder.py"):
        (copy / file).write_text("EDITED = True")
        folders.append(results.fits_folder(tmp_path))
    monkeypatch.setattr(results.metadata, "version", lambda name: "0")
    folders.append(results.fits_folder(tmp_path))
    assert folders[0] == folders[1] and len(set(folders)) == 4

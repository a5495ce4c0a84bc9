"""The MLP experiment's verdict, on the stored run and altered copies, and its rescaled logits."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import softmax

from study import results
from study.arms import PRIMARY
from study.datasets import DATASETS
from study.mlp_rows import rescaled
from study.mlp_settings import checked_settings
from study.reports.mlp_verdict import verdict
from study.statistics.trials import with_temperature

STORED = results.Results("mlp_early_stopping")


def with_gaps_above(folder, n_datasets, trials=50):
    """Copy the stored run, with the primary arm far above the frontier on some datasets."""
    statistics = STORED.statistics.copy()
    cells = [(dataset, PRIMARY, "agreement_vs_frontier") for dataset in DATASETS[:n_datasets]]
    statistics.loc[cells, "value"] = 10
    files = {
        "statistics.csv": statistics.reset_index(),
        "trials.csv.gz": STORED.trials.reset_index(),
    }
    settings = asdict(checked_settings(trials=trials))
    results.save(folder, STORED.name, files, official=False, settings=settings)
    return results.Results(STORED.name, folder, official=False)


def test_the_stored_run_gives_the_books_verdict():
    text = verdict(STORED)
    assert text.startswith("**DCT does not win.**")
    assert "Table 1, Table 2, Table 3 and Table 4" in text and "Not reproduced" not in text


@pytest.mark.parametrize(("n_datasets", "answer"), [(2, "DCT does not win"), (3, "DCT wins")])
def test_the_verdict_follows_the_run(tmp_path, n_datasets, answer):
    text = verdict(with_gaps_above(tmp_path, n_datasets))
    assert text.startswith(f"**{answer}") and "Not reproduced: Table 2." in text


def test_a_few_trials_cannot_declare_a_winner(tmp_path):
    assert verdict(with_gaps_above(tmp_path, 5, trials=4)).startswith("**This run is too small")


def test_rescaling_keeps_the_labels_and_forgets_each_models_temperature():
    models = softmax(np.random.default_rng(0).normal(size=(2, 30, 2)), axis=-1)
    heated = np.stack([with_temperature(models[0], 3), with_temperature(models[1], 0.5)])
    np.testing.assert_allclose(rescaled(heated), rescaled(models))
    np.testing.assert_array_equal(rescaled(models).argmax(axis=-1), models.argmax(axis=-1))
    logits = np.diff(np.log(rescaled(models)), axis=-1)
    np.testing.assert_allclose(np.mean(logits**2, axis=1), 1)

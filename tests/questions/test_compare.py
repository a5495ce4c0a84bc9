import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from stability import compare, load
from stability.fitting import loop
from stability.inference.compare import paired_changes, winner
from stability.inference.compare.linearised import TrialRows, linearise
from stability.inference.intervals import median_interval
from stability.results import archive
from stability.results.comparison import frontier_chart
from study import arms, datasets
from study.statistics.standard_errors import mean_interval

X, Y = make_classification(600, 6, flip_y=0.2, n_clusters_per_class=1, random_state=0)
PAIR = {"tree": DecisionTreeClassifier(), "bayes": GaussianNB()}


class Rule(ClassifierMixin, BaseEstimator):
    """Thresholds the first column, after adding noise of its own."""

    def __init__(self, noise=0.0, threshold=0.0, random_state=None):
        self.noise, self.threshold, self.random_state = noise, threshold, random_state

    def fit(self, X, y):
        return self

    def predict(self, X):
        noise = np.random.default_rng(self.random_state).normal(0, self.noise, len(X))
        return (X[:, 0] + noise > self.threshold).astype(int)


class Remembers(ClassifierMixin, BaseEstimator):
    """Says 1 for a value that it was trained on."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_).astype(int)


def known(y, n_splits, units=None):
    """Rows that were labelled by fits to two halves."""
    parts = np.broadcast_to([[0], [1]], (n_splits, 2, len(y)))
    return TrialRows(y, np.arange(len(y)) if units is None else units, parts, 0)


def scores(result):
    return result.overall.set_index(["model", "metric"])


def test_values_are_scikit_learns():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 50, p=[0.6, 0.3, 0.1])
    a, b = np.where(rng.random((2, 50)) < 0.6, y, rng.integers(3, size=(2, 50)))
    found = {k: v.value for k, v in linearise(np.array([[a, b]]), known(y, 1)).items()}
    assert found == pytest.approx(
        {
            "disagreement": np.mean(a != b),
            "kappa": cohen_kappa_score(a, b),
            "accuracy": np.mean([a == y, b == y]),
            "balanced_accuracy": np.mean([balanced_accuracy_score(y, v) for v in (a, b)]),
            "minority": np.mean([a, b] != np.zeros((2, 50))),
        }
    )


def test_a_rows_term_is_the_effect_of_leaving_it_out():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 4000, p=[0.6, 0.3, 0.1])
    labels = np.where(rng.random((3, 2, 4000)) < 0.6, y, rng.integers(2, size=(3, 2, 4000)))
    whole = linearise(labels, known(y, 3))
    for row in range(8):
        without = linearise(np.delete(labels, row, -1), known(np.delete(y, row), 3))
        for name, (value, terms, _) in whole.items():
            effect = 3999 * (value - without[name].value)
            assert terms[:, row].mean() == pytest.approx(effect, abs=0.01)


def test_with_alike_splits_a_change_has_the_paired_t_interval_and_copies_add_nothing():
    rng = np.random.default_rng(0)
    y, one, other = rng.integers(2, size=400), *rng.integers(2, size=(2, 1, 2, 400))
    labels = {"one": one.repeat(3, 0), "other": other.repeat(3, 0)}
    table = paired_changes.tabulate(labels, "one", known(y, 3))
    flips = [(v[0, 0] != v[0, 1]).astype(float) for v in (other, one)]
    found = table.loc["other", "disagreement"][["change_low", "change_high"]]
    assert found.tolist() == pytest.approx(stats.ttest_rel(*flips).confidence_interval(), abs=3e-4)

    copied = {name: v.repeat(4, -1) for name, v in labels.items()}
    grouped = paired_changes.tabulate(
        copied, "one", known(y.repeat(4), 3, np.arange(400).repeat(4))
    )
    pd.testing.assert_frame_equal(grouped, table)


@pytest.mark.parametrize("n_parts", [2, 3])
def test_training_luck_is_the_variance_of_a_whole_sets_mean(n_parts):
    values = np.random.default_rng(0).normal(size=600)
    shuffled = np.random.default_rng(1).permuted(np.tile(values, (4000, 1)), axis=1)
    means = shuffled.reshape(4000, n_parts, -1).mean(axis=2) - values.mean()
    assert paired_changes.training_luck(means) == pytest.approx(values.var() / 600, rel=0.1)
    squares = means**2 * 600
    assert paired_changes.training_luck(squares) < 0.03 * squares.var()


def test_splits_that_differ_widen_the_interval():
    labels = np.zeros((4, 2, 1000), int)
    labels[:2, 0] = 1  # every row flips in two splits, and none in the others
    table = paired_changes.tabulate({"a": 0 * labels, "b": labels}, "a", known(labels[0, 0], 4))
    assert table.loc["b", "disagreement"]["se"] >= stats.sem([1, 1, 0, 0])


@pytest.mark.filterwarnings("ignore:.*collapsed")
@pytest.mark.parametrize("size", [1, 5])
def test_no_row_is_scored_by_a_model_that_saw_its_unit(size):
    units = np.arange(120) // size
    models = {"a": Remembers(), "b": Remembers()}
    result = compare(models, units[:, None], np.arange(120) % 3 == 0, groups=units)
    assert scores(result).loc["a", "minority"]["value"] == 0
    assert (result.settings["n_fit_rows"], result.settings["n_confirming_rows"]) == (40, 60)


def test_a_clearly_steadier_model_wins_whatever_the_names_order_or_workers(tmp_path):
    result = compare(PAIR, X, Y)
    assert result.winner == "bayes" and result.summary.startswith("'bayes' wins.")
    assert result.confirmation.loc["disagreement", "change_high"] < 0
    turned = dict(reversed(PAIR.items()))
    again = compare(turned, X, np.array(["z", "a"])[Y], baseline="tree", n_jobs=2)
    pd.testing.assert_frame_equal(
        scores(again).sort_index(), scores(result).sort_index(), atol=1e-5
    )
    assert compare(turned, X, Y).winner is None


def test_equal_models_tie_and_their_interval_has_a_width():
    result = compare({"a": DecisionTreeClassifier(), "b": DecisionTreeClassifier()}, X, Y)
    assert result.winner is None and result.confirmation.empty
    assert result.summary.startswith("Nothing clearly wins.")
    assert (scores(result).loc["b", "change"] == 0).all()
    assert (scores(result).loc["b", "change_high"] > 0).all()


def test_the_winner_is_scored_on_rows_that_it_was_not_picked_on():
    X = np.random.default_rng(0).normal(size=(400, 1))
    result = compare({"noisy": Rule(0.5), "clean": Rule()}, X, X[:, 0] > 0)
    flips = result.confirmation.loc["disagreement", "change"]

    # Rows far from the threshold never flip, so moving the picking rows there hides the gain.
    picking = np.random.default_rng([0, 0, 2]).permutation(400) < 200
    far = np.where(picking[:, None], 99 * np.sign(X), X)
    assert (
        compare({"noisy": Rule(0.5), "clean": Rule()}, far, X[:, 0] > 0).settings["picked"] is None
    )
    near = np.where(picking[:, None], X / 9, X)
    moved = compare({"noisy": Rule(0.5), "clean": Rule()}, near, X[:, 0] > 0)
    assert moved.confirmation.loc["disagreement", "change"] == flips < 0


def test_a_retreat_to_the_majority_never_wins_even_with_any_loss_allowed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    y = (X[:, 0] + rng.normal(size=3000) > 1.2).astype(int)
    models = {"noisy": Rule(0.3, 0.9), "shy": Rule(0, 1.8), "constant": DummyClassifier()}
    with pytest.warns(UserWarning, match="collapsed toward one class"):
        result = compare(models, X, y, tolerance=0.9)
    assert scores(result).loc["shy", "kappa"]["change_low"] > 0  # so kappa alone would pass it
    assert result.winner is None and result.settings["collapsed"] == ["shy", "constant"]
    assert "'shy' has partly collapsed" in result.warnings[0]
    _, points, frontier, x_ticks, _ = frontier_chart.panels(result.overall, result._roles)[1]
    assert list(frontier.index) == ["noisy"] and frontier_chart.OFF_SCALE in result._html().decode()
    change = 100 * scores(result).loc["constant", "balanced_accuracy"]["change"]
    assert change < points.loc["constant", "x"] == x_ticks[0]


@pytest.mark.parametrize(
    ("minority", "accuracy", "balanced", "expected"),
    [
        (0.15, 0.02, -0.007, False),
        (0.15, 0.02, -0.02, True),
        (0.15, -0.001, -0.007, True),
        (0.17, -0.05, -0.05, False),
        (0.01, 0.05, 0.05, True),
    ],
)
def test_what_counts_as_a_collapse(minority, accuracy, balanced, expected):
    index = pd.MultiIndex.from_product(
        [["a", "b"], paired_changes.LOWEST], names=["model", "metric"]
    )
    table = pd.DataFrame({"value": 0.2, "change": 0.0}, index)
    table.loc[("b", "minority"), "value"] = minority
    table.loc[[("b", "accuracy"), ("b", "balanced_accuracy")], "change"] = accuracy, balanced
    assert winner.collapsed(table, "a", 0.25).tolist() == [False, expected]


def test_a_collapsed_baseline_is_not_called_ruled_out():
    with pytest.warns(UserWarning, match=r"It predicts \d for 100.0% of rows"):
        result = compare(
            {"constant": DummyClassifier(strategy="constant", constant=0), **PAIR},
            X,
            np.arange(600) % 3 // 2,
        )
    assert "baseline has itself collapsed" in result.summary
    assert "'constant'" not in result.summary.partition("rules out")[2]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_saved_warning_about_a_ruled_out_challenger_is_only_a_note(recorded, tmp_path):
    models = {"constant": DummyClassifier(), "also": DummyClassifier()}
    with pytest.warns(UserWarning, match="collapsed toward one class"):
        result = compare(models, X, np.arange(600) % 3 // 2, n_resamples=2)
    result.save(tmp_path / "result")
    if not recorded:  # as in a file from release 0.1
        settings = dict(result.settings)
        del settings["ruled_out_warnings"]
        about = {"kind": "Comparison", "settings": settings, "warnings": result.warnings}
        archive.write(tmp_path / "result", about, result._tables)
    loaded = load(tmp_path / "result")
    assert "Warning: 'constant' has" in repr(loaded) and "'also' has" not in repr(loaded)
    assert loaded._html() == result._html() and loaded.warnings == result.warnings


def test_decay_of_30_on_adult_is_reported_as_a_collapse():
    models = {arm: arms.build(arm) for arm in ("standard", "wd=30")}
    with pytest.warns(UserWarning, match="'wd=30' has collapsed"):
        result = compare(models, *datasets.load("Adult (3k)"), n_resamples=3)
    assert scores(result).loc["wd=30", "disagreement"]["change_high"] < 0
    assert result.winner is None and "rules out 'wd=30'" in result.summary


def test_the_tolerance_decides_on_a_steady_but_worse_model():
    X = np.random.default_rng(0).normal(size=(2000, 1))
    models, y = {"noisy": Rule(0.1), "biased": Rule(0, 0.2)}, (X[:, 0] > 0).astype(int)
    assert [compare(models, X, y, tolerance=t).winner for t in (0.01, 0.1)] == [None, "biased"]


@pytest.mark.parametrize("metric", ["disagreement", "kappa", *winner.ACCURACIES, "roc_auc"])
def test_each_test_can_fail_the_picked_model(metric):
    table = pd.DataFrame(
        0.1, [*paired_changes.LOWEST, "roc_auc"], ["change", "change_low", "change_high"]
    )
    table.loc["disagreement"] = -0.1
    allowed = winner.allowed_losses(0.01, 0.01)
    assert winner.failure(table, False, allowed) is None
    assert winner.failure(table, True, allowed) == "collapse"
    table.loc[metric] *= -1
    assert winner.failure(table, False, allowed) == metric


def test_own_test_rows_and_resuming(tmp_path, monkeypatch):
    given = {"X_test": X[400:], "y_test": Y[400:], "cache_dir": tmp_path, "n_resamples": 3}
    result = compare(PAIR, X[:400], Y[:400], **given)
    assert (result.settings["n_fit_rows"], result.settings["n_test"]) == (200, 200)
    attempt, made = loop._attempt, []
    monkeypatch.setattr(loop, "_attempt", lambda *job: made.append(job) or attempt(*job))
    assert compare(PAIR, X[:400], Y[:400], **given).costs.equals(result.costs)
    assert len(made) == 2 + 2 * len(result.full_size.head(1))  # one check of each model, per stage


def test_costs_are_ratios_to_the_baseline(monkeypatch):
    class Slow(Rule):
        def fit(self, X, y):
            clock[0] += 8
            return self

    def tick():
        clock[0] += 1
        return clock[0]

    clock = [0]
    for module in ("fitting.tasks", "asking.model"):
        monkeypatch.setattr(f"stability.{module}.time", type("Clock", (), {"perf_counter": tick}))
    costs = compare({"quick": Rule(), "slow": Slow()}, X, Y, n_resamples=2).costs
    assert costs["ratio"].tolist() == costs["seconds"].tolist() == [1, 1, 9, 1]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"estimators": list(PAIR.values())}, TypeError, "must be a dict"),
        ({"estimators": {"a": GaussianNB()}}, ValueError, "at least two"),
        ({"estimators": PAIR | {3: GaussianNB()}}, TypeError, "names must be text"),
        (
            {"estimators": PAIR | {"r": LinearRegression()}},
            ValueError,
            r"\['r'\]: LinearRegression is a regr",
        ),
        ({"estimators": PAIR | {"k": KNeighborsClassifier(999)}}, RuntimeError, "of 'k' failed"),
        ({"baseline": "forest"}, ValueError, "baseline must be one of"),
        ({"tolerance": 1}, ValueError, "tolerance must be"),
        ({"X_test": X}, ValueError, "needs its labels"),
        ({"groups": np.arange(600) % 3}, ValueError, "at least four"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        compare(**{"estimators": PAIR, "X": X, "y": Y} | change)


@given(st.lists(st.floats(-9, 9).map(lambda v: round(v, 3)), min_size=6, max_size=40, unique=True))
def test_intervals_for_a_mean_and_a_median_are_scipys(values):
    assert median_interval(values)[1:] == stats.quantile_test(values).confidence_interval()
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values)[1:] == pytest.approx(expected)


class Learns(Rule):
    """Is noisy on few rows, and exact on many."""

    def fit(self, X, y):
        self.noise = self.noise if len(X) < 1500 else 0
        return self


class Ranks(Rule):
    """Decides by the first column, and scores by it with some of the second mixed in."""

    def __init__(self, noise=0.0, threshold=0.0, random_state=None, blur=0.0):
        super().__init__(noise, threshold, random_state)
        self.blur = blur

    def decision_function(self, X):
        return X[:, 0] + self.blur * X[:, 1]


LINE = np.random.default_rng(0).normal(size=(3000, 2))
SIDE = (LINE[:, 0] > 0).astype(int)


@pytest.mark.parametrize("own_rows", [False, True])
def test_a_winner_that_falls_behind_at_full_size_is_withdrawn(own_rows):
    given = {"X_test": LINE[2000:], "y_test": SIDE[2000:]} if own_rows else {}
    X, y = (LINE[:2000], SIDE[:2000]) if own_rows else (LINE, SIDE)
    models, tested = {"learns": Learns(0.3), "biased": Rule(0, 0.1)}, given.get("X_test", X)[:, 0]
    result, wrong = compare(models, X, y, **given), np.mean((tested > 0) & (tested <= 0.1))
    assert result.confirmation.loc["accuracy", "change"] > 0
    assert result.winner is None and result.settings["failed"] == "full_size_accuracy"
    found = result.full_size["value"]
    assert [found["flip_rate"], found["accuracy_change"]] == pytest.approx([wrong, -wrong])
    assert "It is withdrawn" in result.summary

    lenient = compare(models, X, y, tolerance=0.08, **given)
    assert lenient.summary.startswith("'biased' wins, but near full size it is less accurate")


def test_a_winner_may_not_lose_auc():
    models = {"noisy": Ranks(0.3), "blurred": Ranks(blur=1)}
    result = compare(models, LINE, SIDE)
    expected = roc_auc_score(SIDE, LINE.sum(axis=1)) - 1
    assert scores(result).loc["blurred", "roc_auc"]["change"] == pytest.approx(expected, abs=1e-3)
    assert result.winner is None
    assert compare(models, LINE, SIDE, auc_tolerance=0.3).winner == "blurred"
    unscored = compare({"noisy": Ranks(0.3), "plain": Rule()}, LINE, SIDE)
    assert unscored.winner == "plain" and "no scores" in repr(unscored)


def test_auc_is_the_mean_over_fits_of_scikit_learns():
    rng = np.random.default_rng(0)
    y, found = rng.integers(3, size=90), rng.integers(5, size=(4, 2, 90, 3)).astype(float)
    parts = (rng.integers(3, size=(4, 1, 90)) + np.array([[1], [2]])) % 3
    rows = TrialRows(y, np.arange(90), parts, 0)
    by_class = {k: found[..., k] for k in range(3)}
    value = linearise(found.argmax(axis=-1), rows, by_class)["roc_auc"].value
    both, aucs, sizes = np.tile(y, (2, 1)), [], []
    for split, part, k in np.ndindex(4, 3, 3):
        own = parts[split] == part
        aucs.append(roc_auc_score(both[own] == k, found[split, ..., k][own]))
        sizes.append(own.sum())
    assert value == pytest.approx(np.average(aucs, weights=sizes))


def test_groups_have_their_own_paired_changes():
    near = np.where(abs(LINE[:, 0]) < 1.5, "near", "far")
    near[0] = "one"
    result = compare({"noisy": Rule(0.2), "clean": Rule()}, LINE, SIDE, sensitive_features=near)
    found = result.by_group.query("model == 'clean' and metric == 'disagreement'").set_index(
        "group"
    )
    assert found.loc["far", "change"] == 0 > found.loc["near", "change_high"]
    assert found.loc["one", ["change_low", "change_high"]].tolist() == [-1, 1]
    whole = scores(result).loc["clean", "disagreement"]["change"]
    assert np.average(found["change"], weights=found["n"]) == pytest.approx(whole)


def test_hopeless_models_stop_early_and_keep_their_rows(capsys):
    models = {"base": Rule(0.3), "worse": Rule(1), "better": Rule(0.2), "best": Rule()}
    whole = compare(models, LINE, SIDE)
    short = compare(models, LINE, SIDE, stop_early=True, progress=True)
    assert whole.settings["stopped"] == {} and short.settings["stopped"] == {
        "worse": 2,
        "better": 2,
    }
    assert short.winner == whole.winner == "best"
    pd.testing.assert_frame_equal(short.confirmation, whole.confirmation)
    first_two = scores(compare(models, LINE, SIDE, n_resamples=2))
    pd.testing.assert_frame_equal(scores(short).loc["worse"], first_two.loc["worse"])
    assert "worse (stopped)" in repr(short) and b"stopped after 2 splits" in short._html()
    assert "will take up to about" in capsys.readouterr().err


def test_fitted_models_are_pointed_to_audit_update():
    fitted = {"deployed": GaussianNB().fit(X[:300], Y[:300]), "next": GaussianNB().fit(X, Y)}
    with pytest.raises(ValueError, match=r"'deployed' and 'next' are already fitted.*audit_update"):
        compare(fitted, X, Y, n_resamples=2)


def test_params_reach_every_model_or_those_named():
    models, weights = {"a": GaussianNB(), "b": GaussianNB()}, {"sample_weight": 1 + 2 * Y}
    shared, own = (
        compare(models, X, Y, n_resamples=2, params=p) for p in (weights, {"b": weights})
    )
    assert (scores(shared).loc["b", "change"] == 0).all()
    assert scores(own).loc["b", "value"].equals(scores(shared).loc["b", "value"])
    assert not scores(own).loc["a", "value"].equals(scores(shared).loc["a", "value"])


class Neglects(Rule):
    """Is wrong wherever the second column is over 2, once it has had enough rows."""

    def __init__(self, noise=0.0, threshold=0.0, random_state=None, from_rows=0):
        super().__init__(noise, threshold, random_state)
        self.from_rows = from_rows

    def fit(self, X, y):
        self.neglects_ = len(X) >= self.from_rows
        return self

    def predict(self, X):
        return super().predict(X) ^ ((X[:, 1] > 2) & self.neglects_)


REGION = {"region": np.where(LINE[:, 1] > 2, "West", "East")}
RIVALS = {"base": Rule(0.5), "neglects": Neglects(), "fair": Rule(0.2)}


@pytest.mark.parametrize("stop_early", [False, True])
def test_a_model_that_harms_a_group_gives_way_to_the_next_best(stop_early, tmp_path):
    assert compare(RIVALS, LINE, SIDE, stop_early=stop_early).winner == "neglects"
    result = compare(RIVALS, LINE, SIDE, sensitive_features=REGION, stop_early=stop_early)
    assert result.winner == "fair"
    assert result.harms[["model", "group"]].values.tolist() == [["neglects", "West"]]
    west = result.by_group.query("model == 'base' and group == 'West' and metric == 'accuracy'")
    loss = -100 * result.harms.loc[0, ["change", "change_high", "change_low"]]
    assert loss["change"] == pytest.approx(100 * west["value"].item())
    assert result.summary.startswith(
        f"'fair' wins. 'neglects' is ruled out: it loses {loss['change']:.1f} points of accuracy "
        f"({loss['change_high']:.1f} to {loss['change_low']:.1f}) for region = West."
    )
    result.save(tmp_path / "result")
    assert load(tmp_path / "result")._html() == result._html()


def test_a_loss_in_a_group_within_the_tolerance_bars_no_model():
    result = compare(RIVALS, LINE, SIDE, sensitive_features=REGION, tolerance=0.9)
    assert result.winner == "neglects" and result.harms.empty


def test_a_winner_that_harms_a_group_only_at_full_size_is_withdrawn():
    models = {"base": Rule(0.5), "late": Neglects(from_rows=1500)}
    result = compare(models, LINE, SIDE, sensitive_features=REGION)
    assert result.winner is None and result.settings["failed"] == "group_accuracy"
    assert "'late' is ruled out: near full size it loses" in result.summary
    assert b"region: West" in result._html()


def test_a_harmful_winner_that_was_saved_unjudged_no_longer_wins(tmp_path):
    unjudged = compare(RIVALS, LINE, SIDE)
    by_group = compare(RIVALS, LINE, SIDE, sensitive_features=REGION).by_group
    tables = unjudged._tables | {"by_group": by_group}
    del tables["harms"]
    about = {"kind": "Comparison", "settings": unjudged.settings, "warnings": []}
    archive.write(tmp_path / "result", about, tables)
    loaded = load(tmp_path / "result")
    assert loaded.summary.startswith("Nothing clearly wins. 'neglects' is ruled out")
    assert loaded.winner is None and b'class="winner' not in loaded._html()


def test_a_very_small_harmed_group_bars_a_model_but_is_not_named():
    X = LINE[:600].copy()
    X[:, 1] = np.where(np.arange(600) < 9, 3, 0)
    X[:9, 0] = 5
    town = {"town": np.where(X[:, 1] > 2, "Hamlet", "City")}
    result = compare(RIVALS, X, X[:, 0] > 0, sensitive_features=town)
    assert result.winner != "neglects" and "harms a group of under 10 rows" in result.summary
    assert b"Hamlet" not in result._html() and b"1 group(s) of under 10 rows" in result._html()


def test_many_harmless_groups_seldom_bar_a_model():
    """Each of 50 groups truly loses just what is tolerated, and the errors fall on other rows."""
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    n_barred = 0
    for _ in range(10):
        tables = []
        for group in range(50):
            labels = {
                "base": np.broadcast_to(y ^ (rng.random(60) < 0.2), (2, 2, 60)),
                "new": np.broadcast_to(y ^ (rng.random(60) < 0.21), (2, 2, 60)),
            }
            table = paired_changes.tabulate(labels, "base", known(y, 2)).reset_index()
            tables.append(table.assign(attribute="town", group=group, n=60))
        n_barred += len(winner.harms_in_trials(pd.concat(tables), tolerance=0.01)) > 0
    assert n_barred <= 1  # with no allowance for the number of groups, it would be about 7


@pytest.mark.parametrize("seed", range(3))
def test_many_harmless_groups_do_not_bar_a_true_winner(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 1))
    y = X[:, 0] + rng.normal(size=2000) > 0
    towns = rng.integers(40, size=2000).astype(str)
    models = {"noisy": Rule(0.2), "clean": Rule()}
    result = compare(models, X, y, sensitive_features=towns, n_resamples=3, random_state=seed)
    assert result.winner == "clean" and result.harms.empty

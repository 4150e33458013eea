"""Groups, copies, splitters and lists of splits, on every call that holds rows out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_predict

import priorreg as pr
from priorreg.comparison.inputs import read_rows
from priorreg.data.groups import find_copies
from samples import linear, table

RIDGE = linear(pr.L2(1))


def panel(n_groups=24, size=5, seed=0):
    """The rows of a site lie close together and share an effect."""
    rng = np.random.default_rng(seed)
    site = np.arange(n_groups).repeat(size)
    X = pd.DataFrame(rng.normal(size=(n_groups, 8))[site] + 0.05 * rng.normal(size=(len(site), 8))).add_prefix("x")
    y = X.x0 + rng.normal(size=n_groups)[site] + 0.2 * rng.normal(size=len(site))
    return X, y, np.array([f"s{code}" for code in site])


def words(result):
    return " ".join(str(result).split())


def test_groups_are_held_out_whole_and_errors_are_between_them():
    X, y, site = panel()
    result = pr.compare(RIDGE, X.assign(site=site), y, groups="site", seed=0)
    rows = result.rows
    assert result.map_fit.feature_names == tuple(X) and sorted(rows.labels) == list(range(120))
    assert (pd.Series(rows.trial).groupby(site[rows.labels]).nunique() == 1).all()
    by_site = pd.Series(rows.map.log_score).groupby(site[rows.labels]).mean()
    assert result.scores["map"]["log_score"] == pytest.approx((by_site.mean(), by_site.sem()))
    assert result.gap == pr.compare(RIDGE, X, y, groups=site, seed=0).gap
    assert "from 24 groups in 10 folds of whole groups" in words(result)


def test_test_rows_bring_their_own_groups():
    X, y, site = panel()
    X = X.assign(site=site)
    result = pr.compare(RIDGE, X[:60], y[:60], test=(X[60:], y[60:]), groups="site", seed=0)
    by_site = pd.Series(result.rows.map.log_score).groupby(site[60:]).mean()
    assert result.scores["map"]["log_score"].error == pytest.approx(by_site.sem())


@pytest.mark.parametrize("as_list", [False, True])
def test_a_split_trains_on_its_own_rows_and_not_on_the_rest(as_list):
    (X, y), splitter = table(60), TimeSeriesSplit(3, gap=2)
    result = pr.compare(RIDGE, X, y, folds=list(splitter.split(X)) if as_list else splitter, seed=0)
    for trial, (train, test) in zip(result.trials, splitter.split(X), strict=True):
        np.testing.assert_allclose(trial.map_predictions.mean, Ridge(1).fit(X[train], y[train]).predict(X[test]))


def test_studies_take_groups_and_splitters():
    X, y, site = panel()
    split = {"groups": "site", "folds": GroupKFold(4), "seed": 0}
    squares = (cross_val_predict(Ridge(1), X, y, groups=site, cv=GroupKFold(4)) - y) ** 2
    wanted, named = (squares.mean(), squares.groupby(site).mean().sem()), X.assign(site=site)
    swept = pr.sweep(Ridge().fit(X, y), named, y, values=[1, 10], posterior=False, **split)
    assert (swept.cv_error[0], swept.cv_se[0]) == pytest.approx(wanted)
    priors = pr.compare_priors(RIDGE, named, y, priors={"1": pr.L2(1), "9": pr.L2(9)}, posterior=False, **split)
    assert next(line.error for line in priors.lines if line.name == "1") == pytest.approx(wanted)
    traced = pr.trace_overfitting(RIDGE, named, y, paths=1, steps=20, posterior=False, **split)
    last = list(GroupKFold(4).split(X, y, site))[-1][1]
    assert traced.marks["MAP fit"].expected == pytest.approx(squares[last].mean())


def test_groups_and_positions_count_the_rows_as_given_when_some_are_dropped():
    X, y, site = panel(6)
    X.index = y.index = np.zeros(30, int)
    X.iloc[[0, 7], 0] = np.nan
    rows = read_rows(RIDGE, X, y, site, True, None)
    [split], _ = rows.splits([(np.arange(10), np.arange(10, 15))], 0)
    assert split.training.y.tolist() == np.delete(y[:10], [0, 7]).tolist()
    assert split.test.rows.y.tolist() == y[10:15].tolist() and set(split.test.units) == {2}


def test_a_row_that_is_judged_many_times_counts_once_in_the_errors():
    once, often = (
        pr.compare(RIDGE, *table(), folds=f, seed=0)
        for f in (KFold(4), ShuffleSplit(16, test_size=0.5, random_state=0))
    )
    assert often.scores["map"]["rmse"].error > 0.8 * once.scores["map"]["rmse"].error


def test_folds_are_stratified_and_keep_a_lone_class_member_in_training():
    model, y = linear(pr.L2(1), likelihood=pr.Categorical()), ["a"] * 20 + ["b"] * 10 + ["c"] + ["d"] * 2
    splits, _ = read_rows(model, np.arange(33.0), y, None, False, None).splits(10, 0)
    counts = np.array([np.bincount(split.test.rows.y.astype(int), minlength=4) for split in splits])
    assert (counts[:, :3] == [2, 1, 0]).all() and sorted(counts[:, 3])[-3:] == [0, 1, 1]
    assert "No member of the class 'c' could be held out" in words(
        pr.compare(model, np.arange(33.0), y, folds=2, seed=0)
    )


def test_copies_of_a_row_stay_in_one_fold():
    X, y = table(30, 6)
    result = pr.compare(RIDGE, X.repeat(3, axis=0), y.repeat(3), seed=0)
    assert (pd.Series(result.rows.trial).groupby(result.rows.labels // 3).nunique() == 1).all()
    assert (result.held_out, result.id_columns, result.serial_correlation) == ("copies", (), None)


def test_copies_are_told_from_rows_that_match_by_chance():
    rng = np.random.default_rng(0)
    labels, numbers = rng.integers(2, size=400), rng.normal(size=(400, 2))
    alike = (rng.uniform(size=(400, 16)) < 0.04) ^ rng.integers(2, size=(400, 1), dtype=bool)
    text = pd.DataFrame(rng.choice(list("abcd"), (400, 3)), columns=list("uvw"))
    for X, y in [(rng.integers(3, size=(400, 4)), labels), (alike, labels), (text, text.u), (numbers.round(1), labels)]:
        assert find_copies(pr.as_dataset(X, y, classes=True)) is None
    zeros = pr.as_dataset(numbers * labels[:, None], numbers[:, 0] * labels, classes=False)
    assert find_copies(zeros) is None
    for X in (numbers, numbers[:, 0], rng.integers(2, size=(400, 40))):
        codes = find_copies(pr.as_dataset(np.r_[X, X[:50]], np.r_[labels, labels[:50]], classes=True))
        assert codes.max() == 399 and (codes[400:] == codes[:50]).all()


def test_repeated_ids_and_ordered_rows_are_pointed_out_beside_the_verdict():
    X, y, site = panel()
    order = np.random.default_rng(0).permutation(120)
    with_ids = pr.compare(RIDGE, X.assign(site=site).iloc[order], y[order], folds=2, seed=0)
    assert (with_ids.id_columns, with_ids.serial_correlation) == (("site",), None)
    assert "name the column as `groups`" in words(with_ids).split("Held-out scores")[0]
    assert "TimeSeriesSplit" in words(pr.compare(RIDGE, X, y, folds=2, seed=0)).split("Held-out scores")[0]
    X, y = table(300)
    plain = pr.compare(RIDGE, X[np.argsort(y)].round(1), np.sort(y), folds=2, seed=0)
    assert (plain.id_columns, plain.serial_correlation) == ((), None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "sight"}, "no column 'sight'"),
        ({"groups": [1, 2]}, "one label for each of 30 rows"),
        ({"groups": [None] + [1] * 29}, "group of row 1 .* is missing"),
        ({"groups": [1] * 30}, "at least two groups"),
        ({"groups": [1, 2] * 15, "folds": 3}, "has 2 groups"),
        ({"groups": [1, 2] * 15, "folds": [(range(10), range(10, 30))]}, "divides a group"),
        ({"groups": [1, 2] * 15, "test": ([[0] * 8], None)}, "name of a column"),
        ({"folds": GroupKFold(2)}, "GroupKFold, which cannot split"),
        ({"folds": [(range(20), range(15, 30))]}, "both train and test"),
        ({"folds": [(range(20), [30])]}, "from 0 to 29"),
        ({"folds": [(range(20), [])]}, "are empty"),
        ({"folds": [([0], [1])]}, "no variation"),
        ({"folds": [0, 1]}, "not a pair"),
        ({"folds": []}, "at least one pair"),
    ],
)
def test_bad_splits_are_refused(options, message):
    with pytest.raises(pr.InputError, match=message):
        pr.compare(RIDGE, *panel(6)[:2], **options)


def test_the_seed_does_not_decide_whether_the_farthest_rows_are_held_out_together():
    X, y = pr.datasets.wave()
    model = pr.Model(pr.Polynomial(5), pr.L2(0.1))
    results = [pr.compare(model, X, y, seed=seed) for seed in range(8)]
    assert {result.verdict for result in results} == {"agree"}
    assert np.ptp([result.gap for result in results]) < min(result.gap_error for result in results)

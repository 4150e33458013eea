import dataclasses
import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

import priorreg as pr
from fixtures.make_saved import answers, record_table
from priorreg.functions.terms import Terms
from priorreg.interop.storage import codec, netcdf
from priorreg.interop.storage.saved_prior import SavedPrior

FIXTURES = Path(__file__).parents[1] / "fixtures"
LINEAR = pr.Network(hidden=())
RIDGE = pr.Model(LINEAR, pr.L2(1.0))
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a/b": RNG.normal(size=24), "größe": ["=x", "y", "z"] * 8})
Y = (X["a/b"] + RNG.normal(size=24)).rename("y")


@dataclasses.dataclass(frozen=True)
class Cauchy(pr.Prior):
    scale: float

    def log_density(self, theta, xp=np):
        return -xp.log1p((theta / self.scale) ** 2)


class Wrapped(pr.Prior):
    def __init__(self, function):
        self.function = function

    def log_density(self, theta, xp=np):
        return self.function(theta)


class Narrow(pr.Gaussian):
    pass


def assert_same(first, second):
    """Equal in every field, type, dtype and bit."""
    assert type(first) is type(second)
    if dataclasses.is_dataclass(first):
        for field in dataclasses.fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, np.ndarray):
        assert (first.dtype, first.shape) == (second.dtype, second.shape)
        if first.dtype == object:
            assert_same(first.tolist(), second.tolist())
        else:
            assert first.tobytes() == second.tobytes()
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()))
    elif isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        assert repr(first) == repr(second)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def again(path):
    def save_and_load(result, **options):
        pr.save(result, path)
        return pr.load(path, **options)

    return save_and_load


@pytest.fixture(scope="module")
def comparison():
    return pr.compare(RIDGE, X, Y, folds=2, draws=100, seed=0)


@pytest.fixture(scope="module")
def saved_bytes(comparison, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    pr.save(comparison, path)
    return path.read_bytes()


def test_a_saved_posterior_predicts_in_a_new_process(path):
    table, y = pd.DataFrame({"x1": [-1, -1, 1, 1], "x2": [-1, 1, -1, 1]}), [-1, 1, 3, 9]
    model = pr.Model(LINEAR, pr.L2(1), likelihood=pr.GaussianNoise(sd=1), scaling="none")
    posterior, same, other = (pr.sample_posterior(model, table, y, draws=1000, seed=seed) for seed in (1, 1, 3))
    assert np.array_equal(posterior.parameters, same.parameters)
    assert not np.array_equal(posterior.parameters, other.parameters)
    pr.save(posterior, path)
    script = (
        "import json, sys, priorreg as pr; fit = pr.load(sys.argv[1]); row = {'x2': [-1], 'x1': [2]}; "
        "print(json.dumps([repr(fit.model), fit.feature_names, fit.parameters.tolist(), fit.predict(row)[0], "
        "[end[0] for end in fit.interval(row)]]))"
    )
    output = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True).stdout
    text, names, draws, mean, interval = json.loads(output)
    assert (text, names, draws) == (repr(model), ["x1", "x2"], posterior.parameters.tolist())
    assert mean == posterior.predict([[2, -1]])[0] == pytest.approx(6.2, abs=3 * 0.018)
    assert interval == [end[0] for end in posterior.interval([[2, -1]])]


def test_a_comparison_comes_back_whole(comparison, again):
    loaded = again(comparison)
    assert_same(loaded, comparison)
    assert (str(loaded), loaded.to_dict()) == (str(comparison), comparison.to_dict())


@pytest.mark.parametrize(
    ("study", "options"),
    [
        ("sweep", {"values": [0, 1, 10], "folds": 2, "draws": 100}),
        ("sweep", {"values": [1, 10], "folds": 0, "posterior": False}),
        ("compare_priors", {"priors": [pr.L2(1), pr.Gaussian(2)], "folds": 2, "draws": 100}),
        ("trace_overfitting", {"paths": 1, "steps": 50}),
    ],
)
def test_a_study_comes_back_whole(study, options, again):
    result = getattr(pr, study)(RIDGE, X, Y, seed=0, **options)
    loaded = again(result)
    assert_same(loaded, result)
    assert loaded.to_dict() == result.to_dict()


@pytest.mark.parametrize(
    "model",
    [
        pr.Model(pr.Network((2, 3)), [pr.Gaussian(per_input=True), pr.Laplace(pr.HalfCauchy(1)), pr.Uniform(-1, 1)]),
        pr.Model(pr.Network((1,) * 11, bias=False), pr.ElasticNet(1, 2), likelihood=pr.StudentNoise(df=5)),
        pr.Model(pr.Polynomial(2), pr.Truncated(pr.L1(2.0), low=0), likelihood=pr.LaplaceNoise(pr.HalfNormal(1))),
        pr.Model(pr.Network((), terms=Terms(2, centre=[1, 2, 3, 4]))),
        pr.Model(LINEAR, pr.L1L2([1, 2, 3, 4], 1), likelihood=pr.VaryingNoise(), scaling="robust"),
    ],
)
def test_draws_of_any_model_come_back_whole(model, again):
    draws = pr.sample_prior(model, X, Y, draws=7, seed=0)
    assert_same(again(draws), draws)


def test_every_prior_and_likelihood_can_be_saved():
    def descendants(kind):
        return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}

    kinds = descendants(pr.Prior) | descendants(pr.priors.ScalePrior) | descendants(pr.Categorical.__base__)
    ours = {kind for kind in kinds if kind.__module__.startswith("priorreg.") and dataclasses.is_dataclass(kind)}
    assert ours <= {record.kind for record in codec.RECORDS.values()}


def test_arviz_opens_the_file_and_the_draws_are_stored_once(path):
    import arviz

    posterior = pr.sample_posterior(RIDGE, X, Y, draws=5000, seed=0)
    pr.save(posterior, path)
    opened = arviz.from_netcdf(path)
    assert np.array_equal(opened.posterior["weights_0"], posterior.weights[0])
    assert np.array_equal(opened.posterior["noise_sd"], posterior.noise_sd)
    arrays = [posterior.parameters, *posterior.learned.values(), *posterior.sample_stats.values()]
    assert path.stat().st_size < sum(array.nbytes for array in arrays) + posterior.parameters.nbytes / 3


@pytest.mark.parametrize("labels", [["=a", "é", "c"], [3, -1, 2**60], [True, False, True], [1.0, 2.0, 4.0]])
def test_classes_keep_their_type(labels, again):
    fit = pr.fit_map(dataclasses.replace(RIDGE, likelihood=pr.Categorical()), X, labels * 8, seed=0)
    assert_same(again(fit), fit)


def test_row_labels_keep_their_type(comparison, again):
    days = pd.date_range("2021-03-27", periods=3)
    indexes = [
        days,
        days.tz_localize("Europe/Paris"),
        days.to_period("M"),
        days - days[0],
        pd.Index(days.date),
        pd.interval_range(0, 3),
        pd.MultiIndex.from_arrays([["a", "b", "c"], days]),
        pd.Index(["a\0", "\ud800", 1, True, None, np.nan, pd.NA, pd.NaT, b"\xff", Decimal("1.10")], dtype=object),
        pd.Index([dt.datetime(2020, 1, 1, 5), dt.time(1), dt.timedelta(1, 2, 3), pd.Timedelta(1)], dtype=object),
    ]
    trials = tuple(dataclasses.replace(comparison.trials[0], labels=index.to_numpy()) for index in indexes)
    assert_same(again(dataclasses.replace(comparison, trials=trials)).trials, trials)


def test_labels_of_an_unknown_kind_become_text_with_a_warning(comparison, again):
    data = dataclasses.replace(comparison.data, row_labels=np.array([Path("a")] * 24))
    with pytest.warns(UserWarning, match="saved as their text"):
        assert again(dataclasses.replace(comparison, data=data)).data.row_labels[0] == "a"


@pytest.mark.parametrize("prior", [Cauchy(0.5), Narrow(0.5), pr.Truncated(Narrow(0.5), low=0)])
def test_an_own_prior_predicts_without_its_class_and_refits_with_it(prior, again):
    fit = pr.fit_map(pr.Model(LINEAR, prior, likelihood=pr.GaussianNoise(1)), X, Y, seed=0)
    loaded = again(fit)
    assert isinstance(loaded.model.prior, SavedPrior)
    assert repr(loaded.model) == repr(fit.model)
    assert repr(prior) in str(loaded) and "SavedPrior" not in str(loaded)
    assert np.array_equal(loaded.interval(X), fit.interval(X))
    with pytest.raises(pr.InputError, match=r"holds no code.*priors="):
        pr.fit_map(loaded.model, X, Y)
    assert_same(again(loaded, priors=[Cauchy, Narrow]), fit)


def test_a_setting_that_cannot_be_saved_is_named(again):
    fit = pr.fit_map(pr.Model(LINEAR, Wrapped(lambda theta: -(theta**2))), X, Y, seed=0)
    with pytest.warns(UserWarning, match="only the text of function"):
        loaded = again(fit, priors=[Wrapped])
    assert "lambda" in loaded.model.prior.unsaved["function"]
    assert np.array_equal(loaded.predict(X), fit.predict(X))


def test_every_cut_and_flipped_byte_is_noticed(saved_bytes, path):
    size = len(saved_bytes)
    for place in [*range(0, size, size // 60), size - 40, size - 1]:
        path.write_bytes(saved_bytes[:place] + bytes([saved_bytes[place] ^ 1]) + saved_bytes[place + 1 :])
        with pytest.raises(pr.InputError, match="is damaged"):
            pr.load(path)
        path.write_bytes(saved_bytes[:place])
        with pytest.raises(pr.InputError, match="is damaged" if place > 2000 else "is damaged|not a saved"):
            pr.load(path)


def test_foreign_and_absent_files(path):
    with pytest.raises(pr.InputError, match="No such file"):
        pr.load(path)
    path.write_text("x,y\n1,2\n")
    with pytest.raises(pr.InputError, match="not a saved priorreg result"):
        pr.load(path)
    xarray.Dataset({"x": ("row", [1.0])}).to_netcdf(path, group="posterior", engine="h5netcdf")
    with pytest.raises(pr.InputError, match="not a saved priorreg result"):
        pr.load(path)


def test_a_newer_file_asks_for_an_upgrade(comparison, path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(netcdf, "FORMAT_VERSION", 99)
        pr.save(comparison.map_fit, path)
    with pytest.raises(pr.InputError, match="format version 99.*Upgrade"):
        pr.load(path)


@pytest.mark.parametrize(
    "entry", [{"builtins.dict": {}}, {"array": [[1], "O", 0]}, {"array": [[10**12], "<f8", 0]}, {"model": {"x": 1}}, 5]
)
def test_unknown_contents_are_refused(entry, comparison, path, monkeypatch):
    monkeypatch.setattr(codec.Encoder, "encode", lambda *_: entry)
    pr.save(comparison.map_fit, path)
    with pytest.raises(pr.InputError, match="does not hold a result"):
        pr.load(path)


def test_only_results_are_saved(path):
    with pytest.raises(pr.InputError, match="Cannot save a Model"):
        pr.save(RIDGE, path)


def test_an_interrupted_save_keeps_the_old_file(comparison, path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path.write_text("old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pr.save(comparison, path)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("format_*/*.nc")), ids=lambda file: "/".join(file.parts[-2:]))
def test_files_of_every_format_version_still_give_their_answers(file):
    expected, result = json.loads((file.parent / "answers.json").read_text())[file.stem], pr.load(file)
    found = answers(result)
    for name, value in expected.items():
        assert found[name] == value if isinstance(value, str) else np.allclose(found[name], value, 1e-9), name
    assert str(result) and (file.stem == "outcome" or "<table" in result._repr_html_())


def test_the_format_page_lists_every_record():
    assert (FIXTURES.parents[1] / "docs/format.md").read_text("utf-8").endswith(record_table())


def test_a_record_stores_every_field_of_its_class():
    for tag, record in codec.RECORDS.items():
        if dataclasses.is_dataclass(record.kind):
            assert set(record.attributes.values()) == {part.name for part in dataclasses.fields(record.kind)}, tag

"""Sampling where Python spawns its processes, and where nutpie is missing or has changed."""

import subprocess
import sys
import warnings

import pytest

import priorreg as pr
from priorreg.sampling import nuts
from samples import assert_moments, linear, table

UNGUARDED = """
import multiprocessing
multiprocessing.set_start_method("spawn", force=True)
import priorreg as pr
print("began", flush=True)
model = pr.Model(pr.Network(()), pr.Gaussian(1), likelihood=pr.GaussianNoise(1))
given = dict(backend="pymc", chains=2, draws=20, tune=20, seed=0)
one, two = (pr.sample_posterior(model, *pr.datasets.wave(), n_jobs=n, **given).parameters for n in (1, 2))
print((one == two).all())
"""


@pytest.fixture
def fresh_nutpie():
    nuts.load_nutpie.cache_clear()
    yield
    nuts.load_nutpie.cache_clear()


@pytest.mark.slow
def test_pymc_samples_from_an_unguarded_script_where_python_spawns(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["began", "True"], done.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("fresh_nutpie")
@pytest.mark.parametrize("fault", ["cannot be imported", "has changed"])
def test_without_a_usable_nutpie_pymc_gives_the_same_posterior(fault, monkeypatch):
    model, (X, y) = linear(pr.Gaussian(1), 1), table()
    if fault == "has changed":
        monkeypatch.setattr("nutpie._lib.LogpFunc", lambda address: None)
    else:
        monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.warns(UserWarning, match=f"{fault}.*through PyMC"):
        found = pr.sample_posterior(model, X, y, backend="kernel", chains=2, draws=400, seed=0, n_jobs=1)
    exact = pr.sample_posterior(model, X, y, draws=20_000, seed=0).draws(X[:3])
    assert found.route == "pymc"
    assert_moments(found.draws(X[:3]), exact.mean(axis=(0, 1)), exact.std(axis=(0, 1)))


@pytest.mark.usefixtures("fresh_nutpie")
def test_loading_nutpie_leaves_the_warning_filters_alone(monkeypatch):
    import nutpie

    for name in ("catch_warnings", "filterwarnings", "simplefilter"):
        monkeypatch.setattr(warnings, name, None)
    loaded = nuts.load_nutpie()
    monkeypatch.undo()
    assert loaded[0] is nutpie

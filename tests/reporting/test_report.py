import dataclasses
import functools
import json
import os
import pickle
import re
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from reporting.pages import AWKWARD, LINEAR, QUICK, Page
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import priorreg as pr
from priorreg.reporting import repeat
from priorreg.reporting.report import as_page, save_report

COMMAND = "priorreg compare 'a <b>.csv' --target '$y^$'"
page_of = functools.cache(as_page)


class Logistic(pr.Prior):
    def log_density(self, theta, xp=np):
        return -2 * xp.log(xp.cosh(theta / 2))


@pytest.fixture(scope="module")
def commanded(ridge):
    return dataclasses.replace(ridge, command=COMMAND)


def test_the_sections_are_in_order(commanded):
    assert Page(page_of(commanded)).within("h2") == [
        "Is the model any good?",
        "Effects",
        "Both fits",
        "Where they differ",
        "Held-out scores",
        "What the penalty assumes",
        "Would another prior change it?",
        "The same penalty in other libraries",
        "Checks",
        "Model and how to repeat it",
    ]


@pytest.mark.parametrize("name", ["commanded", "curve", "classes", "failed", "sweep", "priors", "overfitting"])
def test_a_page_stands_alone_and_describes_its_figures(request, name):
    result = request.getfixturevalue(name)
    page = Page(page_of(result))
    assert page.within("h1") == str(result).splitlines()[:1]
    assert not {"script", "link", "iframe", "a", "i"} & {tag for tag, _ in page.tags}
    assert not re.search(r"https?:|url\(|@import", page_of(result))
    assert page.images
    assert all(image["src"].startswith("data:image/svg+xml") and len(image["alt"]) > 30 for image in page.images)
    assert not re.search(r"\bnan\b|n/a ±", page.text)


def test_a_users_text_shows_as_typed(commanded, classes, sweep, priors):
    page = Page(page_of(commanded))
    assert {*AWKWARD, "$y^$"} <= page.lettering
    assert set(AWKWARD) <= set(page.within("td"))
    assert COMMAND in page.within("code")
    assert {"_low", "$mid^$", "<b>high"} <= Page(page_of(classes)).lettering
    assert set(AWKWARD[1:]) <= Page(page_of(sweep)).lettering
    assert "<b>$weak^$" in Page(page_of(priors)).lettering


def test_the_row_with_the_largest_gap_comes_first_by_its_label(commanded):
    labels = [cell for cell in Page(page_of(commanded)).within("td") if cell.startswith("<i>")]
    assert labels[0] == f"<i>{30 + commanded.rows.gaps.argmax()}"


def test_a_failed_posterior_is_not_drawn(failed):
    assert "Posterior" not in Page(page_of(failed)).lettering


def test_the_bytes_are_the_same_in_another_process_and_under_other_settings(curve, tmp_path):
    (tmp_path / "result").write_bytes(pickle.dumps(curve))
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\nsvg.fonttype: path\nlines.marker: s\n")
    code = "import pickle; pickle.load(open('result', 'rb')).save_report('report.html')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert (tmp_path / "report.html").read_bytes() == page_of(curve).encode()


def test_a_report_leaves_matplotlibs_settings_alone(priors):
    with matplotlib.rc_context({"font.size": 17}):
        as_page(priors)
        assert matplotlib.rcParams["font.size"] == 17


def test_100_000_rows_stay_under_2_mb(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(102_000, 2))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    test = X[100_000:], y[100_000:]
    result = pr.compare(pr.Model(LINEAR, pr.L2(1.0)), X[:100_000], y[:100_000], test=test, **QUICK)
    dataclasses.replace(result, trials=result.trials * 10).save_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (pr.Model(LINEAR, pr.Flat()), "No function can be drawn"),
        (pr.Model(pr.Network((), bias=False), pr.Truncated(pr.Gaussian([1, 2, 3]), low=0.01)), "Ruled out"),
        (pr.Model(pr.Network((2,)), pr.Gaussian(per_input=True)), "The penalty on layer 2 weights"),
    ],
)
def test_unusual_priors_have_reports(held_out, table, model, expected):
    page = Page(as_page(held_out(model, test=(table[0][30:], None), draws=20, tune=30, budget=0.05)))
    assert expected in page.text or expected in page.lettering
    assert "neither fit could be scored" in page.text


def test_a_text_column_is_drawn_by_its_levels(held_out, table):
    X = pd.DataFrame({"soil": np.resize(["$clay^$", "sand\x07", "_loam"], 70)}, index=table[0].index)
    assert {"$clay^$", "sand\\x07", "_loam"} <= Page(as_page(held_out(pr.Model(LINEAR, pr.L2(1.0)), X=X))).lettering


def test_a_pipeline_with_products_has_a_report(table, held_out):
    X, y = table
    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(2, include_bias=False), Ridge()).fit(X[:30], y[:30])
    result = held_out(pipeline)
    page = Page(as_page(result))
    assert "Linear model on products of up to 2 features" in page.text
    assert f"{AWKWARD[0]}*{AWKWARD[1]}" in page.within("td")
    code = page.within("code")[-1].replace("seed=0", "n_jobs=1, seed=0")
    assert rerun(code, fit=pipeline, X=X[:30], y=y[:30], X_test=X[30:], y_test=y[30:]).gap == result.gap


def rerun(code, **names):
    exec(code, names)
    return names["result"]


def test_the_code_shown_repeats_the_result(commanded, sweep, priors, overfitting, table):
    X, y = table
    split = {"X": X[:30], "y": y[:30], "X_test": X[30:], "y_test": y[30:], "validation": (X[30:], y[30:])}
    for result, names in ((commanded, split), (sweep, {}), (priors, {}), (overfitting, split)):
        code = Page(page_of(result)).within("code")[-1]
        # The number of processes does not change a result, and one is quickest here.
        again = rerun(code.replace("seed=0", "n_jobs=1, seed=0"), **{"X": X, "y": y} | names)
        assert dataclasses.replace(again, command=result.command).to_dict() == result.to_dict()


def test_the_code_spells_arrays_infinities_and_numpy_numbers(held_out, table):
    X, y = table
    model = pr.Model(LINEAR, pr.Gaussian([1 / 3, 2, np.inf]), likelihood=pr.GaussianNoise(pr.HalfNormal(3)))
    result = held_out(model, test=(X[30:], None), draws=np.int64(40), tune=50, tolerance=np.float64(0.1))
    again = rerun(repeat.comparison_code(result), X=X[:30], y=y[:30], X_test=X[30:])
    assert (again.model, again.gap, again.tolerance) == (model, result.gap, 0.1)


def test_the_code_names_what_only_the_user_has(ridge):
    options = {"fitter": repr(functools.partial(pr.train, steps=5))}
    result = dataclasses.replace(ridge, model=pr.Model(LINEAR, Logistic()), options=options, given_fit=ridge.map_fit)
    code = repeat.comparison_code(result)
    compile(code, "report", "exec")
    assert "# With your own X, y, X_test, y_test, fit, my_logistic, fitter:" in code
    assert "0x" not in code


def test_bad_input_is_refused_and_loses_nothing(ridge, tmp_path):
    with pytest.raises(pr.InputError, match="no folder"):
        ridge.save_report(tmp_path / "absent" / "report.html")
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(pr.InputError, match="MapFit, which has no report"):
        save_report(ridge.map_fit, tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


FLAGS = """headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync
    disable-component-update hide-scrollbars allow-file-access-from-files dump-dom"""
MEASURE = """<pre id="found"></pre><script>onload = () => {
  found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument;
    const boxes = [page.documentElement, ...page.querySelectorAll(".table, pre")];
    return {
      drawn: [...page.images].filter(image => image.naturalWidth && image.width > 300).length,
      clipped: boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60)),
    };
  }));
}</script>"""


def test_chromium_draws_every_figure_and_clips_nothing(commanded, classes, sweep, priors, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    frames, expected = "", []
    for index, result in enumerate((commanded, classes, sweep, priors)):
        (tmp_path / f"{index}.html").write_text(page_of(result), encoding="utf-8")
        for width in (375, 1200):
            frames += f'<iframe src="{index}.html" width="{width}" height="700"></iframe>'
            expected.append({"drawn": len(Page(page_of(result)).images), "clipped": []})
    (tmp_path / "frames.html").write_text(frames + MEASURE)
    flags = [f"--{flag}" for flag in FLAGS.split()]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    assert json.loads(Page(shown).within("pre")[0]) == expected

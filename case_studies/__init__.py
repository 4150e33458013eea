"""Studies of the two articles that priorreg grew from. Each module's `run(page)` returns its numbers."""

import json
import warnings
from importlib import import_module

import priorreg as pr
from case_studies.page import Page

STUDIES = (
    "wave",
    "smoothness",
    "deep",
    "overfitting",
    "ill_posed",
    "lottery",
    "implicit",
    "polynomial",
    "white_cats",
    "diabetes",
)


def run_study(name, folder, quick=False):
    """Write a study's figures and its numbers, as NAME.json, into the folder. Returns the numbers."""
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pr.ConvergenceWarning)  # the numbers record each fit's status
        numbers = import_module(f"case_studies.{name}").run(Page(name, folder, quick))
    text = json.dumps(numbers, default=lambda value: value.tolist())
    rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.6g}"))
    (folder / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
    return rounded

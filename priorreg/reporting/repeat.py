"""Python that repeats a result."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

import priorreg
from priorreg.comparison.record import ROW_FACTS
from priorreg.comparison.result import Comparison
from priorreg.reporting.parts import Code, Part, Section
from priorreg.studies.overfitting_result import Overfitting
from priorreg.studies.prior_table import PriorTable
from priorreg.studies.study import Study
from priorreg.studies.sweep_result import Sweep
from priorreg.training.rules import FITTERS

WIDTH = 96


class Source:
    """Spells values as Python. What has no spelling becomes a name, listed in `needs`, that the user supplies."""

    def __init__(self) -> None:
        self.needs = ["X", "y"]

    def need(self, name: str) -> str:
        self.needs += [name] * (name not in self.needs)
        return name

    def of(self, value: Any) -> str:
        name = type(value).__name__
        if isinstance(value, np.ndarray | np.generic):
            return self.of(value.tolist())
        if isinstance(value, float):
            return repr(value) if np.isfinite(value) else f"float('{value}')"
        if isinstance(value, tuple | list):
            items = ", ".join(map(self.of, value))
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        if isinstance(value, Mapping):
            return (
                "{"
                + ", ".join(f"{'...' if key is ... else repr(key)}: {self.of(item)}" for key, item in value.items())
                + "}"
            )
        if value is None or isinstance(value, str | int):
            return repr(value)
        if name in priorreg.__all__ and getattr(priorreg, name) is type(value):
            return f"pr.{name}({', '.join(self.arguments(value))})"
        return self.need(f"my_{name.lower()}")

    def arguments(self, value: Any) -> list[str]:
        """Without those left unset, whose meaning cannot change."""
        given = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value) if field.init)
        return [
            f"{name}={self.of(item)}" for name, item in given if item is not None and (name, item) != ("impute", False)
        ]

    def model(self, model: Any) -> str:
        return "model = pr.Model(\n" + "".join(f"    {argument},\n" for argument in self.arguments(model)) + ")"

    def options(self, options: dict[str, Any]) -> list[str]:
        """A result records a user's objects by a word."""
        spelled = []
        for name, value in options.items():
            if name in ROW_FACTS:
                continue
            is_word = name == "backend" or value in FITTERS or (name == "groups" and value != "given")
            if isinstance(value, str) and not is_word:
                spelled.append(f"{name}={self.need(name)}")
            else:
                spelled.append(f"{name}={self.of(value)}")
        return spelled

    def script(self, function: str, result: Comparison | Study, arguments: list[str], first: str = "model") -> str:
        """The model, and the call with these arguments besides the table, the result's options and its seed."""
        model = self.model(result.model)
        if result.data.weights is not None:
            arguments = [*arguments, f"sample_weight={self.need('weights')}"]
        arguments = [f"{first}, X, y", *arguments, *self.options(result.options), f"seed={result.seed}"]
        call = f"result = pr.{function}({', '.join(arguments)})"
        if len(call) > WIDTH:
            call = f"result = pr.{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
        return f"import priorreg as pr\n\n# With your own {', '.join(self.needs)}:\n{model}\n{call}"


def comparison_code(result: Comparison) -> str:
    """The call of `compare`. A fit that the user handed over is theirs to supply again."""
    source, fit = Source(), result.map_fit
    searched = result.options.get("fitter", "search") == "search"
    handed_over = result.given_fit is not None or fit.seed != result.seed or (searched and fit.method != "search")
    test = []
    if not result.n_folds:
        test.append(f"test=({source.need('X_test')}, {None if result.rows.y is None else source.need('y_test')})")
    return source.script("compare", result, test, source.need("fit") if handed_over else "model")


def sweep_code(sweep: Sweep) -> str:
    source = Source()
    return source.script("sweep", sweep, [f"values={source.of(sweep.values)}"])


def priors_code(table: PriorTable) -> str:
    source, priors = Source(), ""
    for entry in table.entries:
        alone = entry.model == dataclasses.replace(table.model, prior=entry.model.prior)
        priors += f"        {entry.name!r}: {source.of(entry.model.prior if alone else entry.model)},\n"
    return source.script("compare_priors", table, [f"priors={{\n{priors}    }}"])


def overfitting_code(result: Overfitting) -> str:
    return Source().script("trace_overfitting", result, [])


def closing_section(result: Comparison | Study, about: list[Part], code: str) -> Section:
    """How every report ends."""
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    codes = [Code(text) for text in (result.command, code) if text]
    return Section("Model and how to repeat it", [*about, f"Seed {result.seed}; {versions}.", *codes])

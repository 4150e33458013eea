"""Python that repeats a result."""

import dataclasses
import re
from typing import Any

import numpy as np

import priorreg
from priorreg.comparison.result import Comparison
from priorreg.training.rules import RULES


class Source:
    """Spells values as Python. What has no spelling becomes a name, listed in `needs`, that the user supplies."""

    def __init__(self, *needs: str) -> None:
        self.needs = list(needs)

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
        if value is None or isinstance(value, str | int):
            return repr(value)
        if name in priorreg.__all__ and getattr(priorreg, name) is type(value):
            return f"pr.{name}({', '.join(self.arguments(value))})"
        return self.need(f"my_{name.lower()}")

    def arguments(self, value: Any) -> list[str]:
        """Without those left unset, whose meaning cannot change."""
        given = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value) if field.init)
        return [f"{name}={self.of(item)}" for name, item in given if item is not None]

    def model(self, model: Any) -> str:
        return "model = pr.Model(\n" + "".join(f"    {argument},\n" for argument in self.arguments(model)) + ")"

    def options(self, options: dict[str, Any]) -> list[str]:
        """A result records NumPy's integers and users' functions by their reprs."""
        spelled = []
        for name, value in options.items():
            if isinstance(value, str) and (digits := re.fullmatch(r"np\.\w+\(([\d.e+-]+|True|False)\)", value)):
                spelled.append(f"{name}={digits[1]}")
            elif name == "fitter" and value not in ("search", *RULES):
                spelled.append(f"fitter={self.need('fitter')}")
            else:
                spelled.append(f"{name}={self.of(value)}")
        return spelled

    def script(self, *lines: str) -> str:
        return "\n".join(["import priorreg as pr", "", f"# With your own {', '.join(self.needs)}:", *lines])


def comparison_code(result: Comparison) -> str:
    """The call of `compare`. A fit that the user handed over is theirs to supply again."""
    source, fit = Source("X", "y"), result.map_fit
    lines, searched = [source.model(result.model)], result.options.get("fitter", "search") == "search"
    handed_over = result.given_fit is not None or fit.seed != result.seed or (searched and fit.method != "search")
    arguments = [source.need("fit") if handed_over else "model", "X", "y"]
    if not result.n_folds:
        arguments.append(f"test=({source.need('X_test')}, {None if result.rows.y is None else source.need('y_test')})")
    arguments += [*source.options(result.options), f"seed={result.seed}"]
    return source.script(*lines, f"result = pr.compare({', '.join(arguments)})")

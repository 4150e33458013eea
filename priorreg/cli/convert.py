"""`priorreg convert`: another library's penalty as a prior, or a prior as that library's penalty."""

import argparse
import json
import re
import textwrap
from typing import Any

import numpy as np

from priorreg.cli.model_options import parse_prior
from priorreg.conventions import CONVENTIONS, NO_PRIOR, Conversion, to_penalty, to_prior
from priorreg.conventions.convert import bounded, spell_penalty
from priorreg.conventions.setting import COUNTS, FACTS
from priorreg.conventions.table import look_up
from priorreg.errors import InputError
from priorreg.priors import Flat
from priorreg.reporting.flags import flag

_KNOBS = tuple(dict.fromkeys(name.replace(".", "_") for rule in CONVENTIONS.values() for name in rule.knobs.names))
_WORDS = ("penalty", "loss")
_SYMBOLS = (
    "RSS, NLL and deviance are sums over n rows and K outputs, B is the batch size, w the weights,\n"
    "θ the weights and biases, r the L1 share, d a column's sd and s the target's."
)


def _numbers(text: str) -> Any:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between") from None
    return values if len(values) > 1 else values[0]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: priorreg convert sklearn.Lasso --alpha 0.5 --n-rows 100 --noise-sd 2 --to keras.mse"
    parser.add_argument("convention", nargs="?", help="a library's fit, such as sklearn.Lasso")
    parser.add_argument("--list", action="store_true", help="list the conventions and what each minimises")
    parser.add_argument("--prior", type=parse_prior, help="convert this prior, such as gaussian:2, to the penalty")
    parser.add_argument("--to", metavar="CONVENTION", help="also give the same prior in this library's terms")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add = parser.add_argument_group("the penalty, under the library's own names").add_argument
    for name in _KNOBS:
        add(flag(name), type=str if name in _WORDS else _numbers, metavar="NAME" if name in _WORDS else "X")
    add = parser.add_argument_group("facts about the fit, where its convention needs them").add_argument
    for name, meaning in FACTS.items():
        kind: Any = int if name in COUNTS else _numbers
        add(flag(name), type=kind, metavar="N" if kind is int else "X", help=meaning)


def _convert(args: argparse.Namespace) -> list[Conversion]:
    given = {name: getattr(args, name) for name in (*_KNOBS, *FACTS) if getattr(args, name) is not None}
    source, target = look_up(args.convention), None if args.to is None else look_up(args.to)
    if target and target.likelihood != source.likelihood:
        raise InputError(f"{args.convention} is for {source.likelihood!r}, and {args.to} for {target.likelihood!r}.")
    onward = {}
    if target:
        wanted = {"n_rows", "total_weight", target.scale_fact, *target.facts} - {"lower", "upper"}
        onward = {name: value for name, value in given.items() if name in wanted}
        given = {name: value for name, value in given.items() if name in source.facts or name not in target.facts}
        if "lower" not in source.facts and (args.lower, args.upper) != (None, None):
            raise InputError(f"{args.convention} has no bounds; leave --lower and --upper out.")
    if args.prior is None:
        first = to_prior(args.convention, **given)
    else:
        prior = bounded(args.prior, given.pop("lower", -np.inf), given.pop("upper", np.inf))
        first = to_penalty(args.convention, prior, **given)
    return [first, to_penalty(args.to, first.prior, **onward)] if target else [first]


def _plain(value: Any) -> Any:
    """Numbers for JSON, with None in place of infinity."""
    return value if isinstance(value, str) else np.ma.masked_invalid(value).tolist()


def _prior_dict(prior: Any) -> dict[str, Any]:
    l2, l1 = (np.asarray(part, float) for part in prior.coefficients())
    with np.errstate(divide="ignore"):
        sizes = (
            {"l2": l2, "l1": l1} if prior.is_strength else {"gaussian_sd": (2 * l2) ** -0.5, "laplace_scale": 1 / l1}
        )
    numbers = sizes | dict(zip(("low", "high"), prior.support, strict=True))
    return {"repr": repr(prior)} | {name: _plain(value) for name, value in numbers.items()}


def _as_dict(conversion: Conversion) -> dict[str, Any]:
    priors = "prior", "hidden_prior", "bias_prior", "intercept_prior"
    return {
        "convention": conversion.convention,
        "penalty": {name: _plain(value) for name, value in conversion.penalty.items()},
        CONVENTIONS[conversion.convention].scale_fact or "noise_sd": conversion.likelihood.scale,
        **{name: _prior_dict(getattr(conversion, name)) for name in priors},
        "notes": conversion.notes,
    }


def _in_words(prior: Any) -> str:
    if prior == Flat():
        return "Flat(), unpenalised"
    return re.sub(r"\d+\.\d+(e[-+]\d+)?", lambda number: f"{float(number[0]):.6g}", repr(prior))


def _as_text(conversion: Conversion) -> str:
    lines = [
        f"{conversion.convention}: {spell_penalty(conversion, 6)}",
        f"  minimises             {CONVENTIONS[conversion.convention].objective}",
        f"  prior on the weights  {_in_words(conversion.prior)}",
        f"  biases and intercept  {_in_words(conversion.intercept_prior)}",
    ]
    if conversion.hidden_prior != conversion.prior:
        hidden = f"{_in_words(conversion.hidden_prior)}; biases {_in_words(conversion.bias_prior)}"
        lines.append(f"  in hidden layers      {hidden}")
    return "\n".join(lines)


def _listing(as_json: bool) -> str:
    objectives = {name: rule.objective for name, rule in CONVENTIONS.items()}
    if as_json:
        return json.dumps(objectives | dict.fromkeys(NO_PRIOR), indent=2)
    rows = objectives | dict.fromkeys(NO_PRIOR, "no exact prior")
    return "\n".join([*(f"{name:30}{objective}" for name, objective in rows.items()), "", _SYMBOLS])


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(_listing(args.json))
        return 0
    if args.convention is None:
        raise InputError("Name a convention, as in `priorreg convert sklearn.Ridge --alpha 1`; --list shows them all.")
    first, *rest = _convert(args)
    differs = any(_in_words(other.intercept_prior) != _in_words(first.intercept_prior) for other in rest)
    if args.json:
        onward = {"to": _as_dict(rest[0]), "same_fit": not differs} if rest else {}
        print(json.dumps(_as_dict(first) | onward, indent=2))
    else:
        warning = ["Only the weights have the same prior. The intercept's differs, so the two fits will too."] * differs
        notes = dict.fromkeys(note for conversion in (first, *rest) for note in conversion.notes)
        print("\n\n".join([*map(_as_text, (first, *rest)), *(textwrap.fill(note, 100) for note in (*warning, *notes))]))
    return 0

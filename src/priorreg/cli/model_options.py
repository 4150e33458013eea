"""The flags that describe a model, and the model that they give."""

import argparse
from typing import Any

import priorreg as pr
from priorreg.errors import InputError
from priorreg.model.activations import ACTIVATIONS
from priorreg.model.scaling import SCALINGS

#: For each word: the class, and the arguments that the numbers after a colon fill.
_PRIORS = {
    "gaussian": ("Gaussian", "sd"),
    "laplace": ("Laplace", "sd"),
    "uniform": ("Uniform", "low,high"),
    "elastic-net": ("ElasticNet", "sd,scale"),
    "l2": ("L2", "strength"),
    "l1": ("L1", "strength"),
    "l1l2": ("L1L2", "l1,l2"),
    "flat": ("Flat", ""),
}
_LIKELIHOODS = {
    "gaussian": ("GaussianNoise", ""),
    "laplace": ("LaplaceNoise", ""),
    "student": ("StudentNoise", "df"),
    "varying": ("VaryingNoise", ""),
    "categorical": ("Categorical", ""),
}
#: The priors that can learn their scale, and the words that need no numbers.
_LEARNED = ("gaussian", "laplace")
_BARE = (*_LEARNED, "student")


def _spelling(word: str, names: str) -> str:
    numbers = f":{names.upper()}" if names else ""
    return f"{word}[{numbers}]" if numbers and word in _BARE else word + numbers


def _spellings(words: dict[str, tuple[str, str]]) -> str:
    return ", ".join(_spelling(word, names) for word, (_, names) in words.items())


def _parse(text: str, words: dict[str, tuple[str, str]]) -> Any:
    word, colon, rest = text.strip().lower().replace("_", "-").partition(":")
    if word not in words:
        raise argparse.ArgumentTypeError(f"{text!r} is unknown; give one of {_spellings(words)}")
    name, names = words[word]
    settings: dict[str, Any] = {}
    if words is _PRIORS and word in _LEARNED and rest == "per-input":
        settings = {"per_input": True}
    elif colon or (names and word not in _BARE):
        try:
            settings = dict(zip(names.split(",") if names else (), map(float, rest.split(",")), strict=True))
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} does not have the form {_spelling(word, names)}") from None
    try:
        return getattr(pr, name)(**settings)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse_prior(text: str) -> Any:
    return _parse(text, _PRIORS)


def _layer_priors(text: str) -> Any:
    return [parse_prior(part) for part in text.split("/")] if "/" in text else parse_prior(text)


def _widths(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(width) for width in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of layer widths, such as 8 or 16,16") from None


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    shape, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    shape("--hidden", type=_widths, metavar="N,N", help="a network with hidden layers of these widths (the default)")
    shape("--linear", action="store_true", help="a linear model")
    shape("--degree", type=int, metavar="N", help="a polynomial in each feature")
    add("--activation", choices=list(ACTIVATIONS), metavar="NAME", help=f"of a network: {', '.join(ACTIVATIONS)}")
    add(
        "--prior",
        type=_layer_priors,
        help=f"on the weights: {_spellings(_PRIORS)}. Without an SD, gaussian (the default) and laplace learn one; "
        "gaussian:per-input and laplace:per-input learn one for each input. A/B gives each layer its own",
    )
    add("--bias-prior", type=_layer_priors, metavar="PRIOR", help="on the hidden biases (default: as --prior)")
    add("--intercept-prior", type=parse_prior, metavar="PRIOR", help="on the output bias (default: flat)")
    add(
        "--likelihood",
        type=lambda text: _parse(text, _LIKELIHOODS),
        metavar="NAME",
        help=f"{_spellings(_LIKELIHOODS)} (default: categorical for a text target, else gaussian)",
    )
    add("--noise-sd", type=float, metavar="SD", help="in the target's units (default: learned)")
    add("--scaling", choices=SCALINGS, help="of features and target (default: standard)")


def given(args: argparse.Namespace, names: str) -> dict[str, Any]:
    """The flags that were given, as keyword arguments, so that the library's defaults stay the only ones."""
    return {name: getattr(args, name) for name in names.split() if getattr(args, name) is not None}


def wants_classes(args: argparse.Namespace) -> bool | None:
    """None if the flags leave it to the target."""
    return None if args.likelihood is None else isinstance(args.likelihood, pr.Categorical)


def build_model(args: argparse.Namespace, classes: bool) -> Any:
    from dataclasses import replace

    if args.linear or args.degree is not None:
        if idle := given(args, "activation bias_prior"):
            flag = next(iter(idle)).replace("_", "-")
            raise InputError(f"--{flag} needs hidden layers; leave it out, or give --hidden.")
        function = pr.Network(hidden=()) if args.linear else pr.Polynomial(args.degree)
    else:
        function = pr.Network(**given(args, "hidden activation"))
    likelihood = args.likelihood or (pr.Categorical() if classes else pr.GaussianNoise())
    if args.noise_sd is not None:
        if not likelihood.has_sd:
            raise InputError("Classes and varying noise have no single noise sd; leave --noise-sd out.")
        likelihood = replace(likelihood, sd=args.noise_sd)
    return pr.Model(function, likelihood=likelihood, **given(args, "prior bias_prior intercept_prior scaling"))

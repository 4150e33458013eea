"""The flags that describe a model, and the model that they give."""

import argparse
from dataclasses import MISSING, fields, replace
from typing import Any, NamedTuple

import priorreg as pr
from priorreg.errors import InputError
from priorreg.functions.activations import ACTIVATIONS
from priorreg.functions.scaling import SCALINGS
from priorreg.interop.catalogue import LIKELIHOODS, PRIORS
from priorreg.reporting.flags import as_flags, flag


class _Word(NamedTuple):
    """A class, the arguments that the numbers after a colon fill, and whether those may be left out."""

    kind: Any
    names: list[str]
    optional: bool

    @classmethod
    def of(cls, kind: Any, omitted: tuple[str, ...] = ()) -> "_Word":
        """The numbers are the required arguments or, if none is required, the first."""
        arguments = [field for field in fields(kind) if field.name not in omitted]
        required = [field.name for field in arguments if field.default is MISSING]
        return cls(kind, required or [field.name for field in arguments[:1]], not required)

    def spelling(self, word: str) -> str:
        numbers = f":{','.join(self.names).upper()}"
        return word if not self.names else f"{word}[{numbers}]" if self.optional else word + numbers


# Numbers cannot spell a prior that wraps another, and the noise sd and exposure have flags of their own.
_PRIORS = {name.replace("_", "-"): _Word.of(kind) for name, kind in PRIORS.items() if kind is not pr.Truncated}
_LIKELIHOODS = {
    name.removesuffix("_noise").replace("_", "-"): _Word.of(kind, omitted=("sd", kind.exposure_field))
    for name, kind in LIKELIHOODS.items()
}
_DIRECTIONS = {"up": 1, "1": 1, "+1": 1, "down": -1, "-1": -1}


def _spellings(words: dict[str, _Word]) -> str:
    return ", ".join(entry.spelling(word) for word, entry in words.items())


def _parse(text: str, words: dict[str, _Word]) -> Any:
    word, colon, rest = text.strip().lower().replace("_", "-").partition(":")
    if word not in words:
        raise argparse.ArgumentTypeError(f"{text!r} is unknown; give one of {_spellings(words)}")
    entry = words[word]
    settings: dict[str, Any] = {}
    if rest == "per-input" and any(field.name == "per_input" for field in fields(entry.kind)):
        settings = {"per_input": True}
    elif colon or not entry.optional:
        try:
            settings = dict(zip(entry.names, map(float, rest.split(",")), strict=True))
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} does not have the form {entry.spelling(word)}") from None
    if field_name := getattr(entry.kind, "exposure_field", ""):
        settings[field_name] = 0  # until `build_model` sees the flag that names the column
    try:
        return entry.kind(**settings)
    except InputError as error:
        raise argparse.ArgumentTypeError(as_flags(str(error))) from None


def parse_prior(text: str) -> Any:
    return _parse(text, _PRIORS)


def _layer_priors(text: str) -> Any:
    return [parse_prior(part) for part in text.split("/")] if "/" in text else parse_prior(text)


def _column_prior(text: str) -> tuple[str, Any]:
    name, equals, prior = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} does not have the form COLUMN=PRIOR, such as site=gaussian")
    return name.strip(), parse_prior(prior)


def _direction(text: str) -> tuple[str, int]:
    name, equals, word = text.rpartition("=")
    if not equals:
        return text.strip(), 1
    if (sign := _DIRECTIONS.get(word.strip().lower())) is None:
        raise argparse.ArgumentTypeError(f"{text!r} does not have the form COLUMN=up or COLUMN=down")
    return name.strip(), sign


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
    shape(
        "--splines",
        type=int,
        nargs="?",
        const=pr.Splines().size,
        metavar="N",
        help="a smooth curve in each feature, of N B-splines (default: %(const)s); its default prior is smooth",
    )
    add(
        "--monotone",
        type=_direction,
        action="append",
        metavar="COLUMN[=up|down]",
        help="a column that predictions only rise with, or only fall with",
    )
    add("--activation", choices=list(ACTIVATIONS), metavar="NAME", help=f"of a network: {', '.join(ACTIVATIONS)}")
    add(
        "--prior",
        type=_layer_priors,
        help=f"on the weights: {_spellings(_PRIORS)}. Without an SD, gaussian (the default) and laplace learn one; "
        "gaussian:per-input and laplace:per-input learn one for each input. A/B gives each layer its own",
    )
    add(
        "--prior-of",
        type=_column_prior,
        action="append",
        metavar="COLUMN=PRIOR",
        help="a column's own prior; a text column under gaussian or l2 is a random intercept",
    )
    add("--bias-prior", type=_layer_priors, metavar="PRIOR", help="on the hidden biases (default: as --prior)")
    add("--intercept-prior", type=parse_prior, metavar="PRIOR", help="on the output bias (default: flat)")
    add(
        "--likelihood",
        type=lambda text: _parse(text, _LIKELIHOODS),
        metavar="NAME",
        help=f"{_spellings(_LIKELIHOODS)} (default: categorical for text or two values, else gaussian)",
    )
    add("--exposure", metavar="NAME", help="the column that a poisson or negative-binomial count is proportional to")
    add("--trials", metavar="NAME", help="the column that counts a binomial's trials")
    add("--noise-sd", type=float, metavar="SD", help="in the target's units (default: learned)")
    add("--scaling", choices=SCALINGS, help="of features and target (default: standard)")


def given(args: argparse.Namespace, names: str) -> dict[str, Any]:
    """The flags that were given, as keyword arguments, so that the library's defaults stay the only ones."""
    return {name: getattr(args, name) for name in names.split() if getattr(args, name) is not None}


def wants_classes(args: argparse.Namespace) -> bool | None:
    """None if the flags leave it to the target."""
    return args.likelihood.has_classes if args.likelihood else None if args.noise_sd is None else False


def build_model(args: argparse.Namespace, data: Any) -> Any:
    if (args.linear or given(args, "degree splines")) and (idle := given(args, "activation bias_prior")):
        raise InputError(f"{flag(next(iter(idle)))} needs hidden layers; leave it out, or give --hidden.")
    if args.linear:
        function = pr.Network(hidden=())
    elif args.degree is not None:
        function = pr.Polynomial(args.degree)
    elif args.splines is not None:
        function = pr.Splines(args.splines)
    else:
        function = pr.Network(**given(args, "hidden activation"))
    likelihood = pr.Model(likelihood=args.likelihood).suited_to(data).likelihood
    if stray := given(args, "exposure trials").keys() - {likelihood.exposure_field}:
        raise InputError(
            f"{type(likelihood).__name__} takes no {flag(stray.pop())}; leave it out, or change --likelihood."
        )
    if likelihood.exposure_field:
        likelihood = likelihood.with_exposure(getattr(args, likelihood.exposure_field))
    if args.noise_sd is not None:
        if not hasattr(likelihood, "sd") or not likelihood.own_scale:
            raise InputError(f"{likelihood!r} has no single noise sd; leave --noise-sd out.")
        likelihood = replace(likelihood, sd=args.noise_sd)
    settings = given(args, "prior bias_prior intercept_prior scaling")
    model = pr.Model(
        function, likelihood=likelihood, impute=args.impute, monotone=args.monotone and dict(args.monotone), **settings
    )
    if not args.prior_of:
        return model
    first = {**dict(args.prior_of), ...: model.weight_prior_of(0)}
    return replace(model, prior=(first, *model.prior[1:]) if isinstance(model.prior, tuple) else first)

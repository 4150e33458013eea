"""Whether a model has a posterior at all, given its flat priors and the data."""

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import ImproperPosteriorError
from priorreg.model.likelihoods import Loss
from priorreg.model.problem import Problem

WAY_OUT = "Give them a proper prior, such as Gaussian(sd=10); fit_map works as it is."


def flat_parameters(problem: Problem) -> Array:
    """Which parameters have a prior with infinite mass."""
    a, b, _, low, high = problem.unit_penalty
    flat = (a == 0) & (b == 0) & np.isinf(high - low)
    for block in problem.blocks:
        flat[block.span] &= block.prior.closed_form
    return flat


def anchors(problem: Problem) -> Array:
    """Flat parameters that no prediction depends on, once the others adjust.

    They are the weights of constant columns in a linear model, and the level that the intercepts of three
    or more classes share. Samplers give each a standard normal prior, which changes nothing else.
    """
    flat = flat_parameters(problem)
    idle = np.zeros(problem.n_parameters, bool)
    idle[-1] = problem.shares_intercepts
    (weights, *_), (intercept, *_) = problem.design.unpack(flat)
    if problem.design.is_linear and weights.any():
        constant = (problem.X[0] == problem.X).all(axis=0)
        problem.design.unpack(idle)[0][0][constant & ((problem.X[0] == 0) | intercept.all())] = True
    return idle & flat


def _inputs_and_names(problem: Problem) -> tuple[Array, Array]:
    names = [*problem.design.input_names, *["the intercept"] * problem.model.function.bias]
    return np.column_stack([problem.X, np.ones(problem.n_rows)])[:, : len(names)], np.array(names)


def _listed(names: Array) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _null_terms(columns: Array) -> Array:
    """Which columns take part in a linear dependence."""
    norms = np.linalg.norm(columns, axis=0)
    _, values, vectors = np.linalg.svd(np.linalg.qr(columns / np.where(norms > 0, norms, 1), mode="r"))
    rank = int((values > 1e-12 * values[0]).sum())
    return np.abs(vectors[rank:]).max(axis=0, initial=0) > 1e-6


def separating_terms(problem: Problem) -> list[str]:
    """The flat terms of a linear classifier along which the likelihood rises for ever."""
    from scipy import optimize, sparse

    n_outputs = problem.design.sizes[-1]
    flat = flat_parameters(problem) & ~anchors(problem)
    if not flat[: problem.X.shape[1] * n_outputs].any():
        return []
    inputs, names = _inputs_and_names(problem)
    inputs = inputs / np.maximum(np.abs(inputs).max(axis=0), 1e-300)
    logits = np.eye(n_outputs) if n_outputs > 1 else np.array([[0.0], [1.0]])
    codes = problem.y.astype(int)
    low, high = problem.unit_penalty.low[flat], problem.unit_penalty.high[flat]
    bounds = np.column_stack([np.where(np.isinf(low), -1, 0), np.where(np.isinf(high), 1, 0)])
    # If a few rows already overlap in every direction then all do, which spares a long table the full test.
    for stride in sorted({max(1, len(codes) // (50 * len(names))), 1}, reverse=True):
        some, own = inputs[::stride], logits[codes[::stride]]
        margins = sparse.vstack(
            [sparse.csr_array((some[:, :, None] * (own - other)[:, None]).reshape(len(some), -1)) for other in logits]
        )[:, flat]
        best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(margins.shape[0]), bounds=bounds)
        if best.fun > -1e-6 and (stride == 1 or not _null_terms(some).any()):
            return []
    return np.unique(np.repeat(names, n_outputs)[flat][np.abs(best.x) > 1e-6]).tolist()


def _check_indicators(problem: Problem, dependent: Array) -> None:
    """Own up to a dependence among these terms that the encoding of a text column has made."""
    columns = problem.design.columns
    whole = [
        repr(name)
        for name, levels in zip(columns.names, columns.levels, strict=True)
        if levels and {f"{name}={level}" for level in levels} <= set(dependent)
    ]
    if whole:
        raise ImproperPosteriorError(
            f"The posterior is improper: priorreg gives every level of {_listed(np.array(whole))} an indicator, and "
            "a column's indicators add up to one, so they are collinear and a flat prior cannot pin their weights "
            "down. For nearly the same predictions as with no penalty, give a wide prior such as "
            "prior=Gaussian(sd=100); or leave such columns out (--drop)."
        )


def _check_linear(problem: Problem, flat: Array) -> None:
    by_output = flat.reshape(-1, problem.design.sizes[-1])
    if not by_output[: problem.X.shape[1]].any():
        return
    inputs, names = _inputs_and_names(problem)
    if problem.likelihood.loss is Loss.CLASSES and by_output.shape[1] > 1 and by_output.all(axis=1).any():
        raise ImproperPosteriorError(
            f"The posterior is improper: the weights of {_listed(names[by_output.all(axis=1)])} are flat for "
            f"every class, and adding the same amount to all of them changes nothing. {WAY_OUT}"
        )
    for terms in by_output.T:
        if terms.any() and (dependent := _null_terms(inputs[:, terms])).any():
            _check_indicators(problem, names[terms][dependent])
            raise ImproperPosteriorError(
                f"The posterior is improper: the weights of {_listed(names[terms][dependent])} have a flat "
                f"prior, and those columns are collinear on these {problem.n_rows} rows. {WAY_OUT}"
            )
    if problem.likelihood.loss is Loss.CLASSES and (separating := separating_terms(problem)):
        raise ImproperPosteriorError(
            f"The posterior is improper: the classes are separable by {_listed(np.array(separating))}, "
            f"whose weights have a flat prior. {WAY_OUT}"
        )


def _check_noise(problem: Problem) -> None:
    """A learned noise sd has no posterior if a linear model can fit more rows than it has terms exactly."""
    r_factor = problem.r_factor
    used = r_factor[:, :-1][:, problem.owner != 0]  # a prior that is tied to the noise keeps the sd above zero
    norms = np.linalg.norm(used, axis=0)
    used = used / np.where(norms > 0, norms, 1)
    solution, _, rank, _ = np.linalg.lstsq(used, r_factor[:, -1])
    exact = np.linalg.norm(used @ solution - r_factor[:, -1]) < 1e-13 * np.linalg.norm(r_factor[:, -1])
    low, high = (bound[problem.owner != 0] for bound in problem.unit_penalty[3:])
    solution = solution / np.where(norms > 0, norms, 1)
    if exact and rank < problem.n_rows and ((solution >= low) & (solution <= high)).all():
        raise ImproperPosteriorError(
            "The posterior is improper: the target is an exact linear function of the features, so a learned "
            "noise sd collapses to zero. Give a noise sd, or drop the feature that gives the target away."
        )


def _check_ties(problem: Problem) -> None:
    """Student noise can write off the few targets that differ from a constant, and shrink to nothing."""
    n_tied = int(np.unique(problem.y, return_counts=True)[1].max())
    if n_tied - 2 >= problem.likelihood.df * (problem.n_rows - n_tied):
        raise ImproperPosteriorError(
            f"The posterior is improper: {n_tied:,} of the {problem.n_rows:,} targets are equal, so a learned "
            "Student noise sd collapses to zero. Give a noise sd, or use another likelihood."
        )


def check_proper(problem: Problem) -> None:
    """Raise unless the posterior can be normalised."""
    flat = flat_parameters(problem) & ~anchors(problem)
    # A log-normal prior falls away faster than any likelihood can rise as the noise sd goes to zero.
    can_collapse = problem.learns_noise and not problem.scales[0].prior.log_scale_density().square
    if can_collapse and problem.likelihood.loss is Loss.STUDENT:
        _check_ties(problem)
    if problem.design.is_linear:
        _check_linear(problem, flat)
        if can_collapse:
            _check_noise(problem)
        return
    intercepts = problem.n_parameters - problem.design.sizes[-1] * problem.model.function.bias
    names = [block.name for block in problem.blocks if block.start < intercepts and flat[block.span].any()]
    if names:
        raise ImproperPosteriorError(
            f"The posterior is improper: {', '.join(names)} have a flat prior inside a network, where a node "
            f"can saturate or die at no cost. {WAY_OUT}"
        )

"""Whether a model has a posterior at all, given its flat priors and the data."""

import numpy as np

from priorreg.advice import Either, advise
from priorreg.arrays import Array
from priorreg.errors import ImproperPosteriorError
from priorreg.functions import dense_part
from priorreg.model.problem import Problem

PROPER_PRIOR = advise("Give them a proper prior, such as {}", Either("Gaussian(sd=10)", "gaussian:10"))
WAY_OUT = PROPER_PRIOR + advise("{}.", Either("; fit_map works as it is"))


def flat_parameters(problem: Problem) -> Array:
    """Which parameters have a prior with infinite mass."""
    a, b, _, low, high = problem.unit_penalty
    flat = (a == 0) & (b == 0) & np.isinf(high - low)
    for block in problem.blocks.values():
        flat[block.index] &= block.prior.closed_form
    return flat


def anchors(problem: Problem) -> Array:
    """Flat parameters that no prediction depends on, once the others adjust.

    In a linear model they are the weights of constant columns, and of a text column's first level. Another is the
    level that the intercepts of three or more classes share. Samplers give each a standard normal prior,
    which changes nothing else.
    """
    flat = flat_parameters(problem)
    idle = np.zeros(problem.n_parameters, bool)
    idle[-1] = problem.shares_intercepts
    (weights, *_), (intercept, *_) = problem.design.unpack(flat)
    if problem.design.is_linear and weights.any():
        X = dense_part(problem.X)
        constant = (X[0] == X).all(axis=0)
        problem.design.unpack(idle)[0][0][np.flatnonzero(constant & ((X[0] == 0) | intercept.all()))] = True
        places = {name: place for place, name in enumerate(problem.design.input_names[: X.shape[1]])}
        for name, levels in zip(problem.design.columns.names, problem.design.columns.levels, strict=True):
            own = np.array([places.get(f"{name}={level}", -1) for level in levels or ()], int)
            seen = own[~constant[own]] if (own >= 0).all() else own[:0]
            if len(seen) and weights[own].all() and intercept.all() and problem.design.function.bias:
                problem.design.unpack(idle)[0][0][seen[0]] = True
    return idle & flat


def without_anchored(problem: Problem, parameters: Array) -> Array:
    """The same fit to the training rows with anchored weights at zero, so that levels read as contrasts."""
    design, parameters = problem.design, problem.with_centred_intercepts(parameters)
    if not design.is_linear or not (idle := design.unpack(anchors(problem))[0][0].any(axis=1)).any():
        return parameters
    unbounded = np.isinf(problem.unit_penalty.low) & np.isinf(problem.unit_penalty.high)
    others = design.unpack(flat_parameters(problem) & unbounded)[0][0].all(axis=1) & ~idle
    free, anchored = (dense_part(problem.X)[:, np.flatnonzero(mask)] for mask in (others, idle))
    shares = np.linalg.lstsq(np.column_stack([free, np.ones(problem.n_rows)]), anchored)[0]
    (weights,), (intercepts,) = design.unpack(parameters := parameters.copy())
    moved = shares @ weights[..., idle, :]
    weights[..., others, :] += moved[..., :-1, :]
    intercepts += moved[..., -1, :]
    weights[..., idle, :] = 0
    return parameters


def prior_precision(problem: Problem, log_scales: Array, parameters: Array | None = None) -> Array:
    """Roughly, for each parameter, as samplers see it."""
    return problem.penalty(log_scales, parameters).precision + anchors(problem)


def _inputs_and_names(problem: Problem) -> tuple[Array, Array]:
    """Without any levels that are held as codes, whose priors are proper."""
    names = [*problem.design.input_names[: problem.design.n_dense], *["the intercept"] * problem.model.function.bias]
    return np.column_stack([dense_part(problem.X), np.ones(problem.n_rows)])[:, : len(names)], np.array(names)


def _listed(names: Array) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _null_terms(columns: Array) -> Array:
    """Which columns take part in a linear dependence."""
    norms = np.linalg.norm(columns, axis=0)
    factor = np.linalg.qr(columns / np.where(norms > 0, norms, 1), mode="r")
    _, values, vectors = np.linalg.svd(factor, full_matrices=False)
    return np.square(vectors[values > 1e-12 * values[0]]).sum(axis=0) < 1 - 1e-12


def separated(problem: Problem) -> str:
    """What `separating_terms` do, in words."""
    return (
        "the classes are separable" if problem.likelihood.has_classes else "rows at a limit of the count are set apart"
    )


def separating_terms(problem: Problem) -> list[str]:
    """The flat terms of a linear model along which the likelihood rises for ever."""
    from scipy import optimize, sparse

    n_outputs = problem.design.sizes[-1]
    flat = flat_parameters(problem) & ~anchors(problem)
    if not flat[: problem.X.shape[1] * n_outputs].any():
        return []
    if not (moves := problem.likelihood.margins(problem.y, problem.rows.exposure, n_outputs)):
        return []
    inputs, names = _inputs_and_names(problem)
    inputs = inputs / np.maximum(np.abs(inputs).max(axis=0), 1e-300)
    low, high = problem.unit_penalty.low[flat], problem.unit_penalty.high[flat]
    flat = flat[problem.design.is_dense]
    bounds = np.column_stack([np.where(np.isinf(low), -1, 0), np.where(np.isinf(high), 1, 0)])
    # If a few rows already overlap in every direction then all do, which spares a long table the full test.
    for stride in sorted({max(1, problem.n_rows // (50 * len(names))), 1}, reverse=True):
        some = inputs[::stride]
        margins = sparse.vstack(
            [sparse.csr_array((some[:, :, None] * move[::stride, None]).reshape(len(some), -1)) for move in moves]
        )[:, flat]
        best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(margins.shape[0]), bounds=bounds)
        if best.fun > -1e-6 and (stride == 1 or not _null_terms(some).any()):
            return []
    return np.unique(np.repeat(names, n_outputs)[flat][np.abs(best.x) > 1e-6]).tolist()


def _check_linear(problem: Problem, flat: Array) -> None:
    by_output = flat[problem.design.is_dense].reshape(-1, problem.design.sizes[-1])
    if not by_output[: problem.design.n_dense].any():
        return
    inputs, names = _inputs_and_names(problem)
    if problem.likelihood.is_shift_invariant(by_output.shape[1]) and by_output.all(axis=1).any():
        raise ImproperPosteriorError(
            f"The posterior is improper: the weights of {_listed(names[by_output.all(axis=1)])} are flat for "
            f"every class, and adding the same amount to all of them changes nothing. " + WAY_OUT
        )
    for terms in by_output.T:
        if terms.any() and (dependent := _null_terms(inputs[:, terms])).any():
            raise ImproperPosteriorError(
                f"The posterior is improper: the weights of {_listed(names[terms][dependent])} have a flat "
                f"prior, and those columns are collinear on these {problem.n_rows} rows. " + WAY_OUT
            )
    if separating := separating_terms(problem):
        raise ImproperPosteriorError(
            f"The posterior is improper: {separated(problem)} by {_listed(np.array(separating))}, "
            "whose weights have a flat prior. " + PROPER_PRIOR + "."
        )


def _check_noise(problem: Problem) -> None:
    """A learned noise sd has no posterior if a linear model can fit more rows than it has terms exactly."""
    is_used, n_levels = ~problem.tied, 0  # a prior that is tied to the noise keeps the sd above zero
    low, high = problem.unit_penalty[3:]
    if problem.design.has_codes:
        is_level, totals, between, r_factor = problem.by_level
        whole = np.vstack([r_factor, between])
        r_factor, n_levels = (r_factor, int(np.count_nonzero(totals))) if is_used[is_level].all() else (whole, 0)
        is_used, low, high = is_used[~is_level], low[~is_level], high[~is_level]
    else:
        whole = r_factor = problem.r_factor
    used, low, high = r_factor[:, :-1][:, is_used], low[is_used], high[is_used]
    norms = np.linalg.norm(whole[:, :-1], axis=0)[is_used]
    used = used / np.where(norms > 0, norms, 1)
    solution, _, rank, _ = np.linalg.lstsq(used, r_factor[:, -1])
    exact = np.linalg.norm(used @ solution - r_factor[:, -1]) < 1e-13 * np.linalg.norm(whole[:, -1])
    solution = solution / np.where(norms > 0, norms, 1)
    if exact and rank + n_levels < problem.n_rows and ((solution >= low) & (solution <= high)).all():
        raise ImproperPosteriorError(
            "The posterior is improper: the target is an exact linear function of the features, so a learned "
            "noise sd collapses to zero. Give a noise sd, or drop the feature that gives the target away."
        )


def flat_inner_blocks(problem: Problem, flat: Array) -> list[str]:
    """The names of the blocks with any of these parameters, besides the intercepts."""
    last = len(problem.model.function.hidden)
    inner = (block for block in problem.blocks.values() if not (block.is_bias and block.layer == last))
    return [block.name for block in inner if flat[block.index].any()]


def check_proper(problem: Problem) -> None:
    """Raise unless the posterior can be normalised."""
    flat = flat_parameters(problem) & ~anchors(problem)
    # A log-normal prior falls away faster than any likelihood can rise as the noise sd goes to zero.
    can_collapse = problem.own_scale and not problem.own_scale.prior.log_scale_density().square
    if can_collapse and (reason := problem.likelihood.why_scale_collapses(problem.y)):
        raise ImproperPosteriorError(f"The posterior is improper: {reason}")
    if problem.design.is_linear:
        _check_linear(problem, flat)
        if can_collapse and problem.likelihood.scales_target:
            _check_noise(problem)
        return
    if names := flat_inner_blocks(problem, flat):
        raise ImproperPosteriorError(
            f"The posterior is improper: {', '.join(names)} have a flat prior inside a network, where a node "
            f"can saturate or die at no cost. " + WAY_OUT
        )

"""`sample_prior`: the functions that a model believes in before it sees the targets."""

from typing import Any

import numpy as np

from priorreg.checks import count, seed_or_fresh
from priorreg.errors import ImproperPosteriorError
from priorreg.limits import check_limit
from priorreg.model.model import Model
from priorreg.model.problem import bind
from priorreg.model.propriety import flat_parameters
from priorreg.results.diagnostics import Diagnostics, Finding
from priorreg.results.fitted import outputs_of
from priorreg.results.posterior import Posterior


def sample_prior(model: Model, X: Any, y: Any = None, *, draws: int = 1000, seed: int | None = None) -> Posterior:
    """Independent draws from the prior, as one chain with the methods of a posterior.

    The table fixes the scaling alone. A flat intercept is pinned, so that every function passes through the
    mean target, or gives even odds, at the mean of the training inputs.
    """
    problem, seed, draws = bind(model, X, y), seed_or_fresh(seed), count("draws", draws)
    check_limit("stored values", draws * problem.n_parameters, "ask for fewer draws")
    design, flat, rng = problem.design, flat_parameters(problem), np.random.default_rng(seed)
    first_intercept = problem.n_parameters - design.sizes[-1] * model.function.bias
    if names := [block.name for block in problem.blocks if flat[block.span].any() and block.start < first_intercept]:
        raise ImproperPosteriorError(
            f"{', '.join(names)} have a flat prior, so no function can be drawn; give them a proper one."
        )
    log_scales = np.log(np.reshape([scale.prior.draw(rng, (draws,)) for scale in problem.scales], (-1, draws)).T)
    parameters = np.zeros((draws, problem.n_parameters))
    for block, prior in zip(problem.blocks, problem.priors(np.zeros(len(problem.scales))), strict=True):
        if not flat[block.span].any():
            parameters[:, block.span] = prior.draw(rng, (draws, *block.shape)).reshape(draws, -1)
    # An energy that is multiplied by k is the same prior narrowed by √k if Gaussian, or by k if Laplace.
    a, b = problem.unit_penalty[:2]
    factors = np.exp(np.pad(log_scales * problem.powers, ((0, 0), (0, 1))))[:, problem.owner]
    parameters /= factors ** np.where(b > 0, 1.0, 0.5)
    for index, block in enumerate(problem.blocks):
        if problem.owner[block.start] >= 0 and (a * b)[block.span].any():
            for theta, values in zip(parameters, log_scales, strict=True):
                theta[block.span] = problem.priors(values)[index].draw(rng, block.shape).ravel()
    if flat.any():
        level = np.zeros(design.sizes[-1])
        level[0] = problem.y.mean() if problem.data.classes is None else 0.0
        at_centre = outputs_of(design, parameters, problem.X.mean(axis=0, keepdims=True))[:, 0]
        parameters[:, first_intercept:] += (level - at_centre) * flat[first_intercept:]
    found = Finding("exact", "pass", f"All {draws:,} draws from the prior are exact and independent.")
    return Posterior(
        model=model,
        design=design,
        parameters=design.with_centred_intercepts(parameters)[None],
        scale_priors=problem.scale_priors,
        n_rows=problem.n_rows,
        seed=seed,
        learned=problem.learned(log_scales[None]),
        sample_stats={},
        diagnostics=Diagnostics("converged", None, float(draws), 0, draws, (found,)),
        route="prior",
        work=0.0,
    )

"""`sample_prior`: the functions that a model believes in before it sees the targets."""

from typing import Any

import numpy as np

from priorreg.checks import count, seed_or_fresh
from priorreg.errors import ImproperPosteriorError
from priorreg.limits import check_limit
from priorreg.model.model import Model
from priorreg.model.problem import bind
from priorreg.model.propriety import flat_inner_blocks, flat_parameters
from priorreg.priors import Prior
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
    if names := flat_inner_blocks(problem, flat):
        raise ImproperPosteriorError(
            f"{', '.join(names)} have a flat prior, so no function can be drawn; give them a proper one."
        )
    log_scales, parameters = np.empty((draws, problem.n_scales)), np.zeros((draws, problem.n_parameters))
    for value in problem.learned_values.values():
        log_scales[:, value.index] = np.log(value.prior.draw(rng, (draws, *value.index.shape)))
    (a, b, *_), factors = problem.unit_penalty, np.exp(problem.to_parameters(log_scales * problem.powers))
    factors += (1 - factors) * problem.slab_precisions / np.where(a > 0, 2 * a, 1)
    for name, prior in problem.priors(np.zeros(problem.n_scales)).items():
        index = problem.blocks[name].index
        if flat[index].any():
            continue
        if name in problem.coupled and type(prior).draw is Prior.draw:
            raise ImproperPosteriorError(f"{prior!r} couples terms and may be improper; give it a `draw` method.")
        # An energy that is multiplied by k is the same prior narrowed by √k if Gaussian, or by k if Laplace.
        parameters[:, index] = prior.draw(rng, (draws, *index.shape)) / factors[:, index] ** np.where(
            b[index], 1.0, 0.5
        )
        if problem.blocks[name].is_tied and (a * b)[index].any():
            for theta, values in zip(parameters, log_scales, strict=True):
                theta[index] = problem.priors(values)[name].draw(rng, index.shape)
    if flat.any():
        at_centre = outputs_of(design, parameters, problem.X.mean(axis=0)[None])[:, 0]
        design.unpack(parameters)[1][-1] += (problem.level - at_centre) * design.unpack(flat)[1][-1]
    found = Finding("exact", "pass", f"All {draws:,} draws from the prior are exact and independent.")
    return Posterior(
        model=problem.model,
        design=design,
        parameters=problem.with_centred_intercepts(parameters)[None],
        scale_priors=problem.scale_priors,
        n_rows=problem.n_rows,
        seed=seed,
        learned=problem.learned(log_scales[None]),
        sample_stats={},
        diagnostics=Diagnostics("converged", None, float(draws), 0, draws, (found,)),
        route="prior",
        work=0.0,
    )

"""Judging draws. Predictions are judged, never weights, since hidden nodes can swap places."""

from typing import Any

import numpy as np

from priorreg.advice import Argument, advise
from priorreg.arrays import Array
from priorreg.errors import InputError
from priorreg.results.diagnostics import Diagnostics, Finding

#: The largest R-hat and least effective sample size that pass, for predictions and for the other quantities.
PREDICTION_LIMITS, OTHER_LIMITS = (1.02, 200.0), (1.05, 50.0)
#: The largest share of divergent draws that passes.
DIVERGENT_SHARE = 0.01
#: A chain is stuck if no more than this share of its draws differ from the one before.
STUCK_SHARE = 0.05
#: Chains with a larger R-hat have settled apart: longer ones are unlikely to agree.
APART_R_HAT = 1.1
MORE_CHAINS = advise(
    "They hold different fits, and are unlikely to agree if run longer. More {}, or more {} if you gave them, "
    "pools more such fits, which steadies the predictions.",
    Argument("budget"),
    Argument("chains"),
)
MORE_WORK = advise("Raise {}, or {} if you gave it.", Argument("budget"), Argument("draws"))


def share_of_moves(draws: Array) -> Array:
    """For each chain of draws (chain, draw, quantity), the share that differ from the one before."""
    return (np.diff(draws, axis=1) != 0).any(axis=2).mean(axis=1) if draws.shape[1] > 1 else np.ones(len(draws))


def _failure(name: str, draws: Array) -> Finding | None:
    """For draws of shape (chain, draw, quantity)."""
    if n_bad := int((~np.isfinite(draws)).any(axis=2).sum()):
        message = f"{n_bad:,} of {draws[..., 0].size:,} draws of the {name} are non-finite (NaN or infinite)."
        return Finding("non_finite", "problem", message, "Scale the data, or narrow the prior.")
    moves = share_of_moves(draws)
    advice = "Scale the data, give a noise sd, or narrow the prior."
    if not moves.any():
        return Finding("constant", "problem", f"The draws of the {name} are constant: no chain moved.", advice)
    if (moves <= STUCK_SHARE).any():
        chains = ", ".join(str(chain) for chain in np.flatnonzero(moves <= STUCK_SHARE))
        return Finding("stuck", "problem", f"Chain {chains} is stuck: its draws of the {name} hardly change.", advice)
    return None


def _r_hat_and_ess(draws: Array) -> tuple[float | None, float | None]:
    """The worst rank-normalised split R-hat and bulk effective sample size, over quantities that vary."""
    from priorreg.sampling.convergence import r_hat_and_ess

    varying = draws[:, :, np.ptp(draws, axis=(0, 1)) > 0]
    if draws.shape[1] < 8 or not varying.size or not np.isfinite(varying).all():
        return None, None
    r_hats, sizes = r_hat_and_ess(varying)
    return float(r_hats.max()) if len(draws) > 1 else None, float(sizes.min())


def _agreement(name: str, r_hat: float | None, ess: float | None, advice: str) -> Finding:
    code, limits = name.replace(" ", "_"), PREDICTION_LIMITS if name == "predictions" else OTHER_LIMITS
    if r_hat is None or ess is None:
        message = f"Agreement on the {name} was not checked."
        return Finding(code, "not checked", message, "It takes two or more chains of eight or more draws.")
    numbers = f"R-hat is at most {r_hat:.3f}, with at least {ess:,.0f} effective draws"
    if not r_hat <= limits[0]:
        return Finding(code, "problem", f"The chains disagree on the {name}: {numbers}.", advice)
    if not ess >= limits[1]:
        return Finding(code, "problem", f"The chains move slowly through the {name}: {numbers}.", advice)
    return Finding(code, "pass", f"The chains agree on the {name}: {numbers}.")


def diagnose(
    predictions: Any,
    log_density: Any = None,
    scales: Any = None,
    diverging: Any = None,
    *,
    independent: bool = False,
) -> Diagnostics:
    """Judge draws of predictions, shape (chain, draw, ...), and of anything else given behind (chain, draw).

    Draws known to be `independent` need no check of their mixing.
    """
    given = {"predictions": predictions, "log density": log_density, "learned scales": scales}
    if np.ndim(predictions) < 2 or not np.size(predictions):
        raise InputError(f"predictions has shape {np.shape(predictions)}; give shape (chain, draw, ...).")
    shape = np.shape(predictions)[:2]
    groups = {
        name: np.reshape(v, (*shape, -1)).astype(float) for name, v in given.items() if v is not None and np.size(v)
    }
    n_draws, n_divergent = shape[0] * shape[1], 0 if diverging is None else int(np.sum(diverging))
    failures = [found for name, draws in groups.items() if (found := _failure(name, draws))]
    if failures:
        r_hat = _r_hat_and_ess(groups["predictions"])[0] if failures[0].code == "stuck" else None
        return Diagnostics("failed", r_hat, None, n_divergent, n_draws, tuple(failures[:1]))
    if independent:
        exact = Finding("exact", "pass", f"All {n_draws:,} draws are exact and independent.")
        return Diagnostics("converged", None, float(n_draws), 0, n_draws, (exact,))

    convergence = {name: _r_hat_and_ess(draws) for name, draws in groups.items()}
    advice: str = MORE_CHAINS if (convergence["predictions"][0] or 1) > APART_R_HAT else MORE_WORK
    findings = [_agreement(name, *numbers, advice) for name, numbers in convergence.items()]
    if diverging is not None:
        message = f"{n_divergent:,} of {n_draws:,} draws diverge"
        if n_divergent > DIVERGENT_SHARE * n_draws:
            advice = advise("Raise {}, or narrow the prior.", Argument("target_accept"))
            findings.append(Finding("divergences", "problem", f"{message}, so the intervals may be wrong.", advice))
        else:
            findings.append(Finding("divergences", "pass", f"{message}."))
    status = "converged" if all(finding.outcome == "pass" for finding in findings) else "approximate"
    return Diagnostics(status, *convergence["predictions"], n_divergent, n_draws, tuple(findings))

"""Whether the model is any good: against no features, in its calibration, and in its likelihood."""

from dataclasses import replace

from priorreg.advice import Argument, Either, advise, sentences
from priorreg.comparison.calibration import Rate, coverage, reliability
from priorreg.comparison.estimates import Estimate
from priorreg.comparison.residuals import LEAST_ROWS, Misfit
from priorreg.comparison.result import Comparison
from priorreg.likelihoods import Binomial, Gamma, NegativeBinomial, Poisson, StudentNoise
from priorreg.reporting.formats import number, percent, with_error
from priorreg.results.diagnostics import Finding

ERROR_NAMES = {"brier": "Brier score", "deviance": "deviance", "rmse": "error"}
LEARN_WIDTH = Argument("prior", "Gaussian()", "gaussian")


def _likelihood(value: str, typed: str) -> Argument:
    return Argument("likelihood", value, typed)


def _baseline(result: Comparison) -> Finding:
    if result.lead_over_baseline is None or result.scores is None:
        return Finding("baseline", "not checked", "The fits were not set against a model with no features.")
    lead, scores = result.lead_over_baseline, result.scores
    name = "brier" if "brier" in scores["map"] else next(iter(scores["map"]))
    best, blank = min(scores[side][name].value for side in ("map", "posterior")), scores["baseline"][name]
    errors = f"{ERROR_NAMES[name]} {number(best)} against {number(blank.value)}"
    numbers = f"held-out {errors}, and a lead in log score of {with_error(lead)} nats a row"
    if lead.side_of(0.0) > 0 and lead.value > result.least_gain:
        return Finding("baseline", "pass", f"The better fit beats a model with no features: {numbers}.")
    is_open = len(result.rows.gaps) < LEAST_ROWS and not lead.side_of(0.0)
    if is_open or lead.value > result.least_gain or Estimate(blank.value - best, blank.error).side_of(0.0) > 0:
        message = f"These rows cannot tell whether the fits beat a model with no features: {numbers}."
        return Finding("baseline", "not checked", message)
    advice: str = "Look for more telling features, more rows or a function that can bend."
    if not result.posterior.layout.learns_prior_scales:
        advice = advise(
            "Look for more telling features or more rows, or let the prior's width be learned with {}.", LEARN_WIDTH
        )
    return Finding("baseline", "problem", f"Neither fit beats a model with no features: {numbers}.", advice)


def _widen_or_learn(result: Comparison) -> str:
    """What can mend calibration, where the likelihood's shape is not to blame."""
    if isinstance(result.model.likelihood.scale, float):
        return f"Leave the likelihood's {result.model.likelihood.own_scale.field} out, so that it is learned."
    if result.held_out != "rows" or not result.n_folds:
        return "See whether the held-out rows differ from the training rows in a way that the model leaves out."
    if not result.posterior.layout.learns_prior_scales:
        return advise("Let the prior's width be learned, with {}, or try a more flexible function.", LEARN_WIDTH)
    return "Try a more flexible function, or another likelihood."


def _calibration(result: Comparison) -> Finding:
    rows, classes, over_rows = result.rows, result.data.classes, result.pool.over_rows
    code = "coverage" if classes is None else "calibration"
    if rows.y is None:
        return Finding(code, "not checked", f"The {code} was not checked, as the test rows have no targets.")
    n_training = float("inf") if result.n_folds else result.data.n_rows
    if classes is None:
        rate = coverage(rows.posterior, over_rows, n_training)
        message = f"The posterior's 90% intervals hold {percent(rate.observed)} of the held-out targets"
        if not rate.is_off():
            return Finding(code, "pass", f"{message}.")
        fault = "narrow" if rate.observed < rate.stated else "wide"
        lacks_scale = result.model.likelihood.is_discrete and not result.model.likelihood.own_scale
        advice = _for_counts(result, {}) if lacks_scale and fault == "narrow" else _widen_or_learn(result)
        return Finding(code, "problem", f"{message}, so they are too {fault}.", advice)
    whole, bins = reliability(rows.posterior, rows.y, over_rows, n_training)

    def said(rate: Rate, subject: str) -> str:
        return f"gives {subject} {percent(rate.stated)} on average, the held-out share is {percent(rate.observed)}"

    off = [rate for rate in bins if rate.is_off(2 * len(bins))]
    if off and len(classes) == 2:
        found = said(max(off, key=lambda rate: abs(rate.observed - rate.stated)), f"class {classes[1]}")
    elif off or whole.is_off(2):
        found = said(whole if whole.is_off(2) else off[0], "its favoured class")
    else:
        return Finding(code, "pass", "The posterior's held-out probabilities are not clearly off.")
    return Finding(code, "problem", f"The probabilities are off: where the posterior {found}.", _widen_or_learn(result))


def _symptom(misfit: Misfit) -> str:
    kind, observed, expected = misfit
    beyond = f"yet the model puts {percent(expected)} of its predictions"
    return {
        "counts": f"the targets look like counts, {beyond} below zero",
        "floor": f"no target is negative, {beyond} below zero",
        "ceiling": f"no target is above {observed:g}, {beyond} there",
        "zeros": f"{percent(observed)} of the targets are zero, where the model expects {percent(expected)}",
        "spread": f"the targets' variance around the fit is {number(observed, 2)} times what the model expects",
        "skew": f"the errors are skewed {'upwards' if observed > 0 else 'downwards'} (skewness {number(observed, 2)})",
        "tails": f"the errors have heavy tails (excess kurtosis {number(observed, 2)})",
    }[kind]


def _for_counts(result: Comparison, found: dict[str, float]) -> str:
    likelihood, is_narrow = result.model.likelihood, found.get("spread", 2) < 1
    if is_narrow:
        return "No likelihood here suits counts that vary so little, so expect the intervals to be too wide."
    if isinstance(likelihood, Poisson):
        exposure = "" if likelihood.exposure is None else "exposure=..."
        return advise("Use {}.", _likelihood(f"NegativeBinomial({exposure})", "negative-binomial"))
    if isinstance(likelihood, Binomial):
        return "Let the rows vary more: add a column that names each row, as a random intercept."
    if isinstance(likelihood, NegativeBinomial) and "zeros" not in found:
        return "Look for a missing feature or exposure, or for mistyped counts."
    return "Fit whether the target is zero as two classes, and the other rows apart."


def _instead(result: Comparison, misfits: list[Misfit]) -> str:
    """The likelihood, or the change to the target, that would suit."""
    likelihood, y = result.model.likelihood, result.data.y
    found = {misfit.kind: misfit.observed for misfit in misfits}
    if misfits[0].kind == "spread" and isinstance(likelihood.scale, float):
        return _widen_or_learn(result)
    if likelihood.is_discrete:
        return _for_counts(result, found)
    binomial = _likelihood("Binomial(trials=...)", "binomial")
    if "ceiling" in found:
        return advise("For successes out of known trials use {}; else fit the target's log odds.", binomial)
    if "counts" in found:
        counts = _likelihood("NegativeBinomial()", "negative-binomial"), _likelihood("Poisson()", "poisson")
        return advise("Use {} or {}; for successes out of known trials, {}.", *counts, binomial)
    if "zeros" in found:
        return "Fit whether the target is zero as two classes, and the other rows apart."
    if ("floor" in found or found.get("skew", 0) > 0) and y.min() > 0 and not isinstance(likelihood, Gamma):
        return advise("Use {}, or fit the target's logarithm.", _likelihood("Gamma()", "gamma"))
    if isinstance(likelihood, Gamma):
        return advise("Fit the target's logarithm, with {}.", _likelihood("StudentNoise()", "student"))
    if "tails" in found and "skew" not in found and "floor" not in found:
        if isinstance(likelihood, StudentNoise):
            return advise("Lower {}, and look for mistyped targets.", Either("`df`", "the degrees of freedom"))
        noises = _likelihood("StudentNoise()", "student"), _likelihood("VaryingNoise()", "varying")
        return advise("Use {}, or {} if some kinds of row are noisier than others.", *noises)
    return "Transform the target to make its errors even, as a logarithm or a root does, or look for a missing feature."


def _suitability(result: Comparison) -> list[Finding]:
    if result.data.classes is not None:
        return []
    if (misfits := result.misfits) is None:
        message = (
            f"The likelihood was not checked{f', which takes {LEAST_ROWS} rows' * (result.data.n_rows < LEAST_ROWS)}."
        )
        return [Finding("likelihood", "not checked", message)]
    if not misfits:
        return [Finding("likelihood", "pass", "The targets' range, spread, skew and tails suit the likelihood.")]
    message = f"The likelihood does not suit the target: {'; '.join(map(_symptom, misfits[:2]))}."
    return [Finding("likelihood", "problem", message, _instead(result, misfits))]


def model_findings(result: Comparison) -> list[Finding]:
    """In the order in which to mend them."""
    if result.has_failed:
        return [Finding("model", "not checked", "The model was not checked, since sampling failed.")]
    suitability, calibration = _suitability(result), _calibration(result)
    if any(found.outcome == "problem" for found in suitability):  # that is the likelier cause
        calibration = replace(calibration, advice="")
    return [*suitability, _baseline(result), calibration]


def failed_checks(result: Comparison) -> list[Finding]:
    return [found for found in model_findings(result) if found.outcome == "problem"]


def mend_first(failed: list[Finding]) -> str:
    """The next step for a model that fails these checks, in place of a choice between its two fits."""
    return sentences("Mend the model before you choose a fit.", failed[0].advice)

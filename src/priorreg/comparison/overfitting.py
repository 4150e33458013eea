"""Overfitting as John Thompson defines it: a training loss below that of the best model in the family."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import choice, count, function_or_none, positive, seed_or_fresh
from priorreg.comparison.folds import cut_folds, training_part
from priorreg.comparison.result import jsonable
from priorreg.comparison.row_errors import error_pieces, mean_errors, prediction_errors
from priorreg.comparison.study import Study, changed_options
from priorreg.comparison.verdict import MARGIN
from priorreg.data import Dataset
from priorreg.errors import ConvergenceWarning, ImproperPosteriorError, InputError
from priorreg.jobs import Progress, child_seed, one_blas_thread, run_jobs
from priorreg.model.design import Design
from priorreg.model.held_out import labelled_rows
from priorreg.model.likelihoods import GaussianNoise, Likelihood, Loss
from priorreg.model.model import Model, dataset_for
from priorreg.model.problem import Problem
from priorreg.priors import L2, Flat
from priorreg.results.fitted import Fitted
from priorreg.results.posterior import Posterior
from priorreg.sampling.sample import Settings, draw_posterior
from priorreg.training.descent import train
from priorreg.training.rules import RULES
from priorreg.training.search import find_mode
from priorreg.training.steps import TrainingState

#: The points kept of each path, evenly in the logarithm of the step, and the draws shown of a posterior.
N_POINTS, N_CLOUD = 200, 400
#: Left to itself, the analysis holds out one of this many folds.
N_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Losses:
    """The place in the diagram of one model, or arrays for many. A search path has `steps` too."""

    training: Any
    expected: Any
    steps: Array | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Overfitting(Study):
    """Expected or validation loss against training loss. `data` holds the training rows.

    Attributes:
        expected_name: "expected" when the truth was given, else "validation".
        paths: Of gradient descent, each from a start of its own.
        best_fitted: The lowest point on any path, which is at `best_step` of `best_path`.
        best: The best model known in the family. Only with the truth can it be better than `best_fitted`.
        threshold_range: The training losses of the models that the held-out rows cannot tell from the best.
        cloud: Draws from the posterior, if there is one.
        marks: Single fits by name.
    """

    expected_name: str
    paths: tuple[Losses, ...]
    best_fitted: Losses
    best_path: int
    best_step: int
    best: Losses
    threshold_range: tuple[float, float]
    cloud: Losses | None
    posterior_status: str | None
    marks: dict[str, Losses]
    notes: tuple[str, ...]

    @property
    def threshold(self) -> float:
        """A model with a lower training loss overfits."""
        return self.best.training

    def judge(self, training_loss: float) -> str:
        """ "overfits", "underfits" or, within `threshold_range`, "undecided"."""
        low, high = self.threshold_range
        if training_loss < low - 1e-9 * abs(low):
            return "overfits"
        return "underfits" if training_loss > high + 1e-9 * abs(high) else "undecided"

    @property
    def verdicts(self) -> dict[str, str]:
        """On each of `marks`."""
        return {name: self.judge(mark.training) for name, mark in self.marks.items()}

    @property
    def share_overfitting(self) -> float | None:
        """Of the posterior's draws."""
        return float(np.mean(self.cloud.training < self.threshold)) if self.cloud else None

    def to_dict(self) -> dict[str, Any]:
        """The whole diagram, ready for `json.dumps`."""
        names = "expected_name threshold threshold_range verdicts share_overfitting posterior_status notes"
        points = {
            "best": vars(self.best),
            "best_fitted": vars(self.best_fitted) | {"path": self.best_path, "steps": self.best_step},
            "marks": {name: vars(mark) for name, mark in self.marks.items()},
            "paths": [vars(path) for path in self.paths],
            "cloud": self.cloud and vars(self.cloud),
        }
        return jsonable(self._header() | {name: getattr(self, name) for name in names.split()} | points)

    def __repr__(self) -> str:
        return f"<Overfitting: threshold {self.threshold:.4g}, the MAP fit {self.verdicts['MAP fit']}>"


@dataclass(frozen=True, eq=False)
class _Axes:
    """The rows behind the two axes. `variance` is the noise that true means lack."""

    likelihood: Likelihood
    training: Dataset
    held_out: Dataset
    variance: float

    def of_draws(self, design: Design, draws: Array, steps: Array | None = None) -> Losses:
        x, y = (mean_errors(design, self.likelihood, draws, rows.X, rows.y) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance, steps)

    def _errors(self, fit: Fitted, rows: Dataset) -> Array:
        return prediction_errors(self.likelihood, fit.predict(rows), rows.y)

    def of_fit(self, fit: Fitted) -> Losses:
        x, y = (float(self._errors(fit, rows).mean()) for rows in (self.training, self.held_out))
        return Losses(x, y + self.variance)

    def tied_with(self, design: Design, draws: Array, best: int, fits: Iterable[Fitted]) -> Array:
        """Which of the draws, and then of the fits, the held-out rows cannot tell from one of the draws."""
        rows, done = self.held_out, 0
        of_fits = np.array([self._errors(fit, rows) for fit in fits])
        moments = np.zeros((2, len(draws) + len(of_fits)))
        for piece in error_pieces(design, self.likelihood, draws, rows.X, rows.y):
            excess = np.vstack([piece, of_fits[:, done : done + piece.shape[1]]]) - piece[best]
            moments += excess.sum(axis=1), np.square(excess).sum(axis=1)
            done += piece.shape[1]
        mean, square = moments / done
        return (mean**2 * (done - 1) <= MARGIN**2 * np.maximum(square - mean**2, 0)) | (mean <= 0)


def _axes(model: Model, data: Dataset, validation: Any, truth: Any, seed: int) -> _Axes:
    if truth is None and validation is None:
        rows = cut_folds(data, min(N_FOLDS, data.n_rows), seed)[0]
        return _Axes(model.likelihood, training_part(data, rows), data.take(rows), 0.0)
    design = Design.learn(model, data)
    if truth is None:
        return _Axes(model.likelihood, data, labelled_rows("validation", design, validation), 0.0)
    if validation is not None:
        raise InputError("Both validation and truth were given; give one or the other.")
    if not isinstance(truth, tuple | list) or len(truth) != 3 or model.likelihood.loss is not Loss.SQUARED:
        raise InputError("truth must be (X, true means, noise sd), under GaussianNoise; else give validation=(X, y).")
    return _Axes(
        model.likelihood, data, labelled_rows("truth", design, truth[:2]), positive("truth's sd", truth[2]) ** 2
    )


def _descend(model: Model, data: Dataset, steps: Array, seed: int, settings: dict[str, Any]) -> Array:
    """The parameters at each of the given steps."""
    wanted, kept = set(steps.tolist()), []

    def keep(state: TrainingState) -> bool:
        if state.step in wanted:
            kept.append(state.parameters.copy())
        return len(kept) == len(steps)

    n_steps = int(steps[-1]) + 1
    train(model, data, steps=n_steps, callback=keep, record_every=max(1, n_steps // 50), seed=seed, **settings)
    return np.array(kept)


def _best_in_family(model: Model, axes: _Axes, seed: int, n_jobs: int | None) -> Losses:
    """The function closest to the true means. A network keeps a faint penalty so that its weights stay finite."""
    prior = L2(1e-7 * axes.held_out.n_rows) if model.function.hidden else Flat()
    noise = GaussianNoise(sd=axes.variance**0.5)
    free = dataclasses.replace(model, prior=prior, bias_prior=None, intercept_prior=Flat(), likelihood=noise)
    return axes.of_fit(find_mode(Problem(free, axes.held_out), seed, starts=32, n_jobs=n_jobs))


def _checked_fits(fits: Any, posterior: Any, axes: _Axes) -> dict[str, Fitted]:
    if not isinstance(fits, Mapping) or not all(isinstance(fit, Fitted) for fit in fits.values()):
        raise InputError(f"fits is {fits!r}; give a dictionary from names to fits or posteriors.")
    if not isinstance(posterior, bool | Posterior):
        raise InputError(f"posterior is {posterior!r}; give True, False or a Posterior.")
    named = {"posterior mean": posterior, **fits} if isinstance(posterior, Posterior) else fits
    for name, fit in named.items():
        if fit.n_rows != axes.training.n_rows:
            raise InputError(
                f"{name} was fitted to {fit.n_rows} rows, but {axes.training.n_rows} are training rows here; "
                "give the rows that it was fitted to, and others as validation=(X, y)."
            )
        fit.design.features(axes.training)
    return {str(name): fit for name, fit in fits.items()}


def trace_overfitting(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    validation: tuple[Any, Any] | None = None,
    truth: tuple[Any, Any, float] | None = None,
    paths: int = 4,
    steps: int = 20_000,
    method: str = "gd",
    step_size: float | None = None,
    posterior: bool | Posterior = True,
    fits: Mapping[str, Fitted] | None = None,
    seed: int | None = None,
    n_jobs: int | None = -1,
    drop_missing: bool = False,
    progress: Progress | None = None,
) -> Overfitting:
    """Place search paths, the mode and the posterior on a diagram of expected loss against training loss.

    Args:
        validation: Held-out (X, y). With neither this nor `truth`, a quarter of the rows is held out.
        truth: For a simulation: (X, the true mean at each row, the noise sd). The expected loss is then exact,
            and the family's best model is found by fitting those means.
        paths, steps: How many times to run `train`, and for how long.
        method, step_size: As for `train`.
        posterior: Whether to draw the model's posterior, or a posterior of the same rows to show instead.
        fits: More fits of the same rows to mark, by name.
        n_jobs, drop_missing, progress: As for `fit_map`.
    """
    options = changed_options(
        trace_overfitting, locals(), "paths steps method step_size drop_missing", "validation truth posterior fits"
    )
    function_or_none("progress", progress)
    seed, settings, notes = seed_or_fresh(seed), Settings(n_jobs=n_jobs), []
    kept = np.unique(np.append(0, np.geomspace(1, count("steps", steps), N_POINTS).round())).astype(int)
    descent = {"method": choice("method", method, RULES), "step_size": step_size}
    axes = _axes(model, dataset_for(model, X, y, drop_missing), validation, truth, child_seed(seed, 0))
    marked = _checked_fits({} if fits is None else fits, posterior, axes)
    problem = Problem(model, axes.training)
    if posterior is True:
        try:
            settings.check(problem)
        except ImproperPosteriorError as error:
            posterior = False
            notes.append(f"There is no cloud of draws. {error}")

    with one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        tasks = [(model, axes.training, kept, child_seed(seed, 1, k), descent) for k in range(count("paths", paths))]
        visited = np.concatenate(run_jobs(_descend, tasks, n_jobs, progress, f"Following {paths} search paths"))
        marked = {"MAP fit": find_mode(problem, seed, n_jobs=n_jobs, progress=progress)} | marked
        drawn = draw_posterior(problem, settings, seed, progress) if posterior is True else posterior or None
        status, cloud = drawn.diagnostics.status if drawn else None, None
        if drawn and status != "failed":
            marked.setdefault("posterior mean", drawn)
            cloud = axes.of_draws(drawn.design, drawn.flat_draws[:: -(-len(drawn.flat_draws) // N_CLOUD)])
        if drawn and status != "converged":
            notes.append(f"The posterior did not converge. {drawn.diagnostics}")

        points, marks = axes.of_draws(problem.design, visited), {key: axes.of_fit(fit) for key, fit in marked.items()}
        lowest = int(points.expected.argmin())
        best = best_fitted = Losses(float(points.training[lowest]), float(points.expected[lowest]))
        if truth is None:
            is_tied = axes.tied_with(problem.design, visited, lowest, marked.values())
            tied = np.append(points.training, [mark.training for mark in marks.values()])[is_tied]
            notes.append("The best fitted model stands in for the best of the family, which is unknown.")
        else:
            best = min(best, _best_in_family(model, axes, seed, n_jobs), key=lambda losses: losses.expected)
            tied = np.array([best.training])

    by_path = zip(points.training.reshape(paths, -1), points.expected.reshape(paths, -1), strict=True)
    return Overfitting(
        model=model,
        data=axes.training,
        seed=seed,
        options=options,
        expected_name="validation" if truth is None else "expected",
        paths=tuple(Losses(*pair, kept) for pair in by_path),
        best_fitted=best_fitted,
        best_path=lowest // len(kept),
        best_step=int(kept[lowest % len(kept)]),
        best=best,
        threshold_range=(float(tied.min()), float(tied.max())),
        cloud=cloud,
        posterior_status=status,
        marks=marks,
        notes=tuple(notes),
    )

"""What every prior provides. A subclass needs only `log_density`; the rest is derived from it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.priors.coupling import couples_terms, partial_derivatives
from priorreg.priors.mixture import ScaleMixture
from priorreg.priors.penalty import Penalty
from priorreg.priors.scales import ScalePrior


class Prior(ABC):
    """A prior on one block of parameters: a layer's weights, shape (in, out), or its biases."""

    #: Whether `as_penalty` is the density itself, so that the compiled kernel can sample under it.
    closed_form = False
    #: Whether the prior is a penalty strength, which becomes a density once the noise is known.
    is_strength = False
    #: Whether each input column of the first layer learns a scale of its own.
    per_input = False
    #: Whether it acts on the norm of everything that leaves one input, and so needs to be `grouped`.
    groups_inputs = False
    #: A learned scale s multiplies the energy by s to this power.
    scale_power = 0.0
    #: A precision that is added to each term's whatever the learned scales, and so caps its variance.
    slab_precision = 0.0

    @property
    def is_random_effect(self) -> bool:
        """Whether, as a text column's own prior, it makes that column a random intercept."""
        return False

    @property
    def support(self) -> tuple[Any, Any]:
        """The lowest and highest allowed value."""
        return -np.inf, np.inf

    @abstractmethod
    def log_density(self, theta: Any, xp: Any = np) -> Any:
        """Terms whose sum is the log density, up to a constant. `xp` is NumPy or `pytensor.tensor`."""

    def couples_terms(self, shape: tuple[int, ...]) -> bool:
        """False if `log_density` has one term for each parameter, which depends on no other."""
        return not self.closed_form and couples_terms(self.log_density, shape)

    @property
    def has_own_proximal(self) -> bool:
        return type(self).proximal is not Prior.proximal

    def penalty(self, theta: Array) -> Array:
        """The negative of `log_density`, measured from the allowed value nearest to zero."""
        origin = np.clip(np.zeros(np.shape(theta)), *self.support)
        return self.log_density(origin) - self.log_density(np.asarray(theta, float))

    def gradient(self, theta: Array) -> Array:
        """Of the log density."""
        low, high = self.support
        if self.couples_terms(np.shape(theta)):
            return partial_derivatives(lambda x: np.sum(self.log_density(x)), theta, 1e-5, low, high).reshape(
                theta.shape
            )
        step = 1e-5 * np.maximum(np.abs(theta), 1e-2)
        below, above = np.maximum(theta - step, low), np.minimum(theta + step, high)
        below = np.where(theta > 0, np.maximum(below, 0), below)  # never straddle a kink at zero
        above = np.where(theta < 0, np.minimum(above, 0), above)
        return (self.log_density(above) - self.log_density(below)) / (above - below)

    def precision(self, theta: Array) -> Array:
        """The penalty's Hessian over the flattened block, without any negative curvature."""
        hessian = -partial_derivatives(lambda x: self.gradient(x).ravel(), theta, 1e-3, *self.support)
        values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        return vectors * values.clip(0) @ vectors.T

    def as_penalty(self, theta: Array) -> Penalty:
        """A penalty that has this prior's gradient at `theta`, its kink at zero, and no less curvature.

        If the prior couples terms it has the gradient alone, and the curvature is left to `precision`.
        """
        low, high = self.support
        zero = np.zeros(np.shape(theta))
        slope = -self.gradient(theta)
        if self.couples_terms(zero.shape):
            return Penalty(zero, zero, slope, low, high)
        with np.errstate(all="ignore"):
            near, far = (
                (2 * self.log_density(zero) - self.log_density(zero + h) - self.log_density(zero - h)) / (2 * h)
                for h in (1e-6, 2e-6)
            )
            b = np.where((near > 1e-6) & (far < 1.5 * near), np.maximum(2 * near - far, 0), 0)
            slope = slope - b * np.sign(theta)
            size = np.maximum(np.abs(theta), 1e-3)
            inner = np.clip(np.copysign(size, theta), low, high)
            outer = np.clip(inner * 1.01, low, high)
            secant = (-self.gradient(inner) - b * np.sign(inner)) / inner
            bend = (self.gradient(inner) - self.gradient(outer)) / (outer - inner)
        a = np.fmax(np.nan_to_num(np.fmax(secant, bend), posinf=0), 0) / 2
        return Penalty(a, b, slope - 2 * a * theta, low, high)

    def proximal(self, point: Array, step: Any) -> Array:
        """The minimiser of penalty(θ) + (θ - point)² / (2·step)."""
        theta = np.clip(point, *self.support)
        if self.couples_terms(theta.shape):
            from scipy.optimize import Bounds, minimize

            def objective(values: Array) -> tuple[float, Array]:
                move = (x := values.reshape(theta.shape)) - point
                return np.sum(self.penalty(x)) + np.sum(move**2 / step) / 2, np.ravel(move / step - self.gradient(x))

            bounds = Bounds(*(np.broadcast_to(bound, theta.shape).ravel() for bound in self.support))
            return minimize(objective, theta.ravel(), jac=True, bounds=bounds, tol=1e-14).x.reshape(theta.shape)
        for _ in range(1 if self.closed_form else 200):
            last, theta = theta, self.as_penalty(theta).proximal(point, step)
            if np.abs(theta - last).max(initial=0) < 1e-9:
                break
        return theta

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Random values, by inverting the distribution function on a fine grid."""
        grid = 1e-6 * np.sinh(np.linspace(-28, 28, 4001)).reshape(-1, *[1] * len(shape))
        with np.errstate(all="ignore"):
            grid = np.clip(grid, *self.support)
            log_mass = self.log_density((grid[1:] + grid[:-1]) / 2) + np.log(np.diff(grid, axis=0))
        total = np.cumsum(np.exp(np.nan_to_num(log_mass - np.nanmax(log_mass, axis=0), nan=-np.inf)), axis=0)
        total = np.concatenate([np.zeros_like(total[:1]), total / total[-1]])
        grid = np.broadcast_to(grid, total.shape)
        values = rng.uniform(size=shape)
        for term in np.ndindex(total.shape[1:]):
            every = tuple(i if n > 1 else slice(None) for i, n in zip(term, total.shape[1:], strict=True))
            values[every] = np.interp(values[every], total[:, *term], grid[:, *term])
        return values

    def to_pymc(self, name: str, shape: tuple[int, ...], value: Any = None) -> Any:
        """A variable with this prior in the open PyMC model. `value` is the symbolic argument of `at`."""
        import pytensor.tensor as pt

        return self._variable(name, shape, lambda theta: self.log_density(theta, pt))

    def _variable(self, name: str, shape: tuple[int, ...], log_density: Any) -> Any:
        import pymc as pm

        low, high = (np.broadcast_to(bound, shape) for bound in self.support)
        lower, upper = (None if np.isinf(bound).all() else bound for bound in (low, high))
        if lower is None and upper is None:
            variable = pm.Flat(name, shape=shape)
        else:
            margin = np.minimum(1, (high - low) / 2)
            variable = pm.Flat(
                name,
                shape=shape,
                default_transform=pm.distributions.transforms.Interval(bounds_fn=lambda *_: (lower, upper)),
                initval=np.clip(0, low + margin, high - margin),
            )
        pm.Potential(f"{name}_prior", log_density(variable).sum())
        return variable

    def scale_mixture(self, shape: tuple[int, ...]) -> ScaleMixture | None:
        """This fixed prior as a scale mixture of Gaussians over the flattened terms, if it is one."""
        return None

    def scale_prior(self, typical: float) -> ScalePrior | None:
        """The prior on this prior's scale if that is learned, given a typical size for the parameters."""
        return None

    def learned_scales(
        self, shape: tuple[int, ...], typical: float, reads_inputs: bool
    ) -> dict[str, tuple[ScalePrior, tuple[int, ...]]]:
        """Up to two scales whose product is this prior's width, by name, each with its prior and its shape."""
        prior = self.scale_prior(typical)
        return {} if prior is None else {"scale": (prior, (shape[0], 1) if self.per_input and reads_inputs else ())}

    def at(self, value: Any) -> "Prior":
        """The fixed prior at a value of the learned scale, or for a strength at so much loss a nat."""
        return self

    def fitted_to(self, shape: tuple[int, ...]) -> "Prior":
        """This prior with any per-term arrays lined up with parameters of the given shape."""
        return self

    def grouped(self, labels: Array, n_outputs: int) -> "Prior":
        """This prior for weights in which the rows with one label make a group."""
        return self

"""A heavy-tailed distribution fitted to a density in a few dimensions, to propose independent moves from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from priorreg.arrays import Array

#: The normal scores at which each coordinate's quantiles are matched. Beyond them the map is a straight line.
KNOTS, FAR = np.linspace(-2.25, 2.25, 7), 1e6
#: Degrees of freedom of the t distribution, whose tails outlast those of any learned value's logarithm.
FREEDOM = 12
#: No point lies further than this from the centre in any coordinate, which keeps the algebra finite.
REACH = 12.0
#: The fit ends once it rests on this many effective points for each dimension, or after this many rounds of points.
ENOUGH_POINTS, MOST_ROUNDS, ROUND_POINTS = 120, 12, 400

LogDensity = Callable[[Array], Array]


def _extended(values: Array) -> Array:
    return np.hstack([values[0] + FAR * (values[0] - values[1]), values, values[-1] + FAR * (values[-1] - values[-2])])


def _quantiles(values: Array, weights: Array) -> Array:
    order = np.argsort(values)
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(ndtr(KNOTS), shares, values[order]) + 1e-9 * KNOTS


def _slice_quantiles(log_density: LogDensity, centre: Array, axis: int) -> Array:
    """Along one axis, from a grid that closes in on the mass."""
    points = np.tile(centre, (41, 1))
    grid = centre[axis] + np.linspace(-REACH, REACH, len(points))
    for _ in range(8):
        points[:, axis] = grid
        values = log_density(points)
        first, last = np.flatnonzero(values > values.max() - 8)[[0, -1]]
        if last - first >= 10:
            break
        grid = np.linspace(grid[max(first - 1, 0)], grid[min(last + 1, len(grid) - 1)], len(grid))
    return _quantiles(points[:, axis], np.exp(values - values.max()))


@dataclass(frozen=True)
class Proposal:
    """A multivariate t with this Cholesky `factor`, each of whose coordinates is bent to have these `quantiles`."""

    quantiles: Array
    factor: Array

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        """Points, and their log densities up to a constant."""
        size = len(self.factor)
        standard = rng.standard_normal((n, size)) / np.sqrt(rng.chisquare(FREEDOM, (n, 1)) / FREEDOM)
        log_density = -(FREEDOM + size) / 2 * np.log1p(np.square(standard).sum(axis=1) / FREEDOM)
        points = standard @ self.factor.T
        for scores, quantiles in zip(points.T, self.quantiles, strict=True):
            log_density -= np.log(np.diff(quantiles))[np.searchsorted(KNOTS[1:-1], scores)]
            scores[:] = np.interp(scores, _extended(KNOTS), _extended(quantiles))
        return points, log_density

    def weighted(self, log_density: LogDensity, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        """Points, and the logarithms of their importance weights."""
        points, own = self.draw(rng, n)
        is_near = (np.abs(points - self.quantiles[:, len(KNOTS) // 2]) < REACH + np.ptp(self.quantiles, axis=1)).all(1)
        log_weights = np.full(n, -np.inf)
        log_weights[is_near] = log_density(points[is_near]) - own[is_near]
        return points, log_weights

    @classmethod
    def matching(cls, points: Array, weights: Array) -> "Proposal":
        quantiles = np.array([_quantiles(values, weights) for values in points.T])
        pairs = zip(points.T, quantiles, strict=True)
        scores = np.array([np.interp(values, _extended(own), _extended(KNOTS)) for values, own in pairs]).clip(-4, 4)
        covariance = (scores * weights) @ scores.T / weights.sum()
        return cls(quantiles, np.linalg.cholesky(covariance + 0.02 * np.eye(len(scores))))


def fit_proposal(log_density: LogDensity, centre: Array, rng: np.random.Generator) -> tuple[Proposal, float, int]:
    """By adaptive importance sampling, from slices through a peak. Also its efficiency, and the points it took."""
    size, n_points = len(centre), ROUND_POINTS + 20 * len(centre)
    if not size:
        return Proposal(np.empty((0, len(KNOTS))), np.empty((0, 0))), 1.0, 0
    slices = np.array([_slice_quantiles(log_density, centre, axis) for axis in range(size)])
    proposal, rounds = Proposal(slices, 1.2 * np.eye(size)), []
    for _ in range(MOST_ROUNDS):
        points, log_weights = proposal.weighted(log_density, rng, n_points)
        weights = np.exp(log_weights - log_weights.max())
        weights *= weights.sum() / (weights @ weights)  # so that a round counts as its effective points
        efficiency = weights.sum() / n_points
        # Evening out the largest weights keeps a poor round from collapsing the fit onto a few points.
        floor = np.sort(log_weights)[-20]
        rounds.append((points, weights if efficiency > 0.05 else np.exp(np.minimum(log_weights - floor, 0)) / 4))
        points, weights = map(np.concatenate, zip(*rounds, strict=True))
        proposal = Proposal.matching(points, weights)
        if len(rounds) > 1 and weights.sum() > ENOUGH_POINTS * (size + 2):
            break
    return proposal, float(efficiency), len(rounds) * n_points

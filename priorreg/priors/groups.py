"""Terms in groups, and the penalty whose kink is at a whole group's zero."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.priors.penalty import Penalty


@dataclass(frozen=True, eq=False)
class Groups:
    """`numbers` gives each term's group, counting from zero, in the terms' own shape."""

    numbers: Array

    @classmethod
    def of(cls, labels: Array) -> "Groups":
        return cls(np.unique(labels, return_inverse=True)[1].reshape(labels.shape))

    @cached_property
    def order(self) -> Array:
        """The flattened terms, a group at a time."""
        return np.argsort(self.numbers, axis=None, kind="stable")

    @cached_property
    def ends(self) -> Array:
        """Where each group starts in `order`, and where the last one ends."""
        return np.append(0, np.cumsum(np.bincount(self.numbers.ravel())))

    @cached_property
    def sizes(self) -> Array:
        """Of each term's group."""
        return np.diff(self.ends)[self.numbers]

    def totals(self, values: Array) -> Array:
        """For each term, the sum over its group. There may be leading axes."""
        ordered = np.reshape(values, (-1, self.numbers.size))[:, self.order]
        return np.add.reduceat(ordered, self.ends[:-1], axis=1)[:, self.numbers.ravel()].reshape(np.shape(values))


def _over(top: Any, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.inf)


class GroupPenalty(Penalty):
    """With b·‖θ_group‖ in place of each b·|θ|. The terms of a group share one b, and have no a or bounds."""

    groups: Any = None

    @classmethod
    def of(cls, penalty: Penalty, groups: Groups | None) -> Penalty:
        """The plain penalty if every term stands alone."""
        if groups is None or groups.sizes.max() == 1:
            return penalty
        grouped = cls(*penalty)
        grouped.groups = groups
        return grouped

    def _replace(self, **changes: Any) -> Any:  # type: ignore[misc, override]
        return self.of(Penalty(*self)._replace(**changes), self.groups)

    def among(self, terms: Array) -> Penalty:
        return self.of(super().among(terms), Groups.of(self.groups.numbers[terms]))

    @property
    def sizes(self) -> Array:
        return self.groups.sizes

    def totals(self, values: Array) -> Array:
        return self.groups.totals(values)

    def norms(self, theta: Array) -> Array:
        return np.sqrt(self.totals(theta * theta))

    def energy(self, theta: Array) -> Array:
        """A group's energy is shared out in proportion to the squares of its terms."""
        return (self.a * theta + self.c + _over(self.b * theta, self.norms(theta))) * theta

    def proximal(self, point: Array, step: Any) -> Array:
        """Under unequal steps a group's new norm is the root of an equation, which Newton's method finds from below."""
        reach, norms = np.broadcast_to(step * self.b, point.shape), np.zeros(point.shape)
        is_grouped = (self.sizes > 1) & (reach > 0)
        reach, values = np.where(is_grouped, reach, 1.0), point * is_grouped
        for _ in range(50):
            squares = np.square(values / (norms + reach))
            total = self.totals(squares)
            move = _over(total * np.maximum(np.sqrt(total) - 1, 0), self.totals(squares / (norms + reach)))
            norms = norms + move
            if not (move > 1e-14 * norms).any():
                break
        return np.where(is_grouped, values * norms / (norms + reach), super().proximal(point, step))

    def least_subgradient(self, theta: Array, gradient: Array) -> Array:
        norms = self.norms(theta)
        at_zero = gradient * np.maximum(1 - _over(self.b, self.norms(gradient)), 0)
        grouped = np.where(norms > 0, gradient + _over(self.b * theta, norms), at_zero)
        return np.where(self.sizes > 1, grouped, super().least_subgradient(theta, gradient))

    def free(self, theta: Array) -> Array:
        return (theta > self.low) & (theta < self.high) & ((self.norms(theta) > 0) | (self.b == 0))

    def bends(self, theta: Array) -> Array:
        """The curvature of each group's norm at right angles to the group's own direction, or zero at its kink."""
        return _over(self.b * (self.sizes > 1), self.norms(theta))

    def hessian(self, theta: Array, terms: Any = slice(None)) -> Array:
        """Of the norms, over some of the terms."""
        bends, directions = self.bends(theta)[terms], _over(theta, self.norms(theta))[terms]
        numbers = self.groups.numbers[terms]
        return np.diag(bends) - np.outer(bends * directions, directions) * (numbers == numbers[:, None])

"""Student's t noise, which resists outliers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.checks import positive
from priorreg.errors import InputError
from priorreg.likelihoods.base import Given
from priorreg.likelihoods.noise import Noise
from priorreg.values import assign


@dataclass(frozen=True, repr=False)
class StudentNoise(Noise):
    """Heavy-tailed noise with `df` degrees of freedom. `sd` is the true sd, not the t scale."""

    sd: Any = None
    df: float = 4.0

    saved_as = "student_noise: sd df"
    is_loss_positive = False

    def __post_init__(self) -> None:
        super().__post_init__()
        df = positive("StudentNoise df", self.df)
        if df <= 2:
            raise InputError(f"StudentNoise df is {self.df!r}; give more than 2, so that the noise has an sd.")
        assign(self, df=df, constant=df, information=(df + 1) / (df + 3) * df / (df - 2))

    @property
    def _t_scale(self) -> float:
        return math.sqrt((self.df - 2) / self.df)

    def log_pdf(self, z: Array) -> Array:
        df = self.df
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(math.pi * (df - 2))
        return constant - (df + 1) / 2 * np.log1p(z * z / (df - 2))

    def standard_cdf(self, z: Array) -> Array:
        from scipy.special import stdtr

        return stdtr(self.df, z / self._t_scale)

    def standard_quantile(self, level: Any) -> Any:
        from scipy.special import stdtrit

        return stdtrit(self.df, level) * self._t_scale

    def why_scale_collapses(self, y: Array) -> str:
        """It can write off the few targets that differ from a constant, and shrink to nothing."""
        n_tied = int(np.unique(y, return_counts=True)[1].max())
        if n_tied - 2 < self.df * (len(y) - n_tied):
            return ""
        return (
            f"{n_tied:,} of the {len(y):,} targets are equal, so a learned Student noise sd collapses to zero. "
            "Give a noise sd, or use another likelihood."
        )

    def to_pymc(self, given: Given) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.StudentT, {"nu": self.df, "mu": self.mean(given), "sigma": given.scale * self._t_scale}

    @staticmethod
    def score(xp: Any, outputs: Any, y: Any, exposure: Any, plan: Any) -> tuple[Any, Any]:
        z, df = (y - xp.load(outputs, 0)) * plan.inverse_scale, plan.constant
        spread = z * z + (df - 2)
        slope = z / spread * (df + 1)
        xp.store(outputs, 0, slope * plan.inverse_scale)
        return xp.log(spread * (1 / (df - 2))) * (-0.5 * (df + 1)), z * slope

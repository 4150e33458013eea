"""What a narrower or a wider prior would do to the posterior's held-out score and main effects."""

from dataclasses import dataclass

from priorreg.arrays import Array
from priorreg.comparison.estimates import Estimate

FACTORS = (1 / 3, 1.0, 3.0)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The posterior at each of `FACTORS` times the width of the weights' prior, or of the prior on a learned width.

    Attributes:
        method: "weights" or "refits"; or why there is none: "flat", "own_prior", "unconverged" or "costly".
        terms: The effects that the posterior is surest of.
        effects: Shape (factor, 4, term): their means, sds and 5% and 95% quantiles.
        score_changes: In the log score for the narrower and the wider prior, on test rows or else leaving out one
            row at a time. Empty where that is unreliable.
    """

    method: str
    terms: tuple[str, ...] = ()
    effects: Array | None = None
    score_changes: tuple[Estimate, ...] = ()

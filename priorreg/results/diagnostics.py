"""What the checks on a posterior found."""

from dataclasses import dataclass

from priorreg.advice import sentences


@dataclass(frozen=True)
class Finding:
    """One check: a stable code, its outcome ("pass", "problem" or "not checked"), and what to make of it."""

    code: str
    outcome: str
    message: str
    advice: str = ""

    def __str__(self) -> str:
        return sentences(self.message, self.advice)


@dataclass(frozen=True)
class Diagnostics:
    """`status` is "converged", "approximate" or "failed".

    `r_hat` and `ess` are the worst over the predictions at a fixed set of rows, and None where undefined.
    """

    status: str
    r_hat: float | None
    ess: float | None
    n_divergent: int
    n_draws: int
    findings: tuple[Finding, ...]

    @property
    def problems(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.outcome == "problem")

    def __str__(self) -> str:
        return sentences(f"{self.status.capitalize()}.", *map(str, self.problems or self.findings[:1]))

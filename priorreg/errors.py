"""The errors and warnings that priorreg raises on purpose."""


class InputError(ValueError):
    """Bad data or a bad setting. The message names the cause and the way out."""


class ImproperPosteriorError(InputError):
    """The model has a point fit but no posterior to sample."""


class FitError(RuntimeError):
    """A fit started but gave nothing usable."""


class ConvergenceWarning(UserWarning):
    """A result was returned that its own checks do not vouch for."""

    def __str__(self) -> str:
        """Plain text, which tools such as pytest-xdist can send between processes. `args` keeps any `Advice`."""
        return str.__str__(super().__str__())

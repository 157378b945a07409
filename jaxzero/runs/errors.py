"""The errors for a stored run whose algorithm is missing or wrong. This module imports no JAX."""

from collections.abc import Mapping

from jaxzero.errors import UserError


class UnnamedAlgorithmError(UserError):
    """A stored run needs code for its algorithm that the user has not named.

    Attributes:
        cause: The message without its advice.
        sources: For each missing argument, `algorithm` and perhaps `env`, where that code was.
    """

    def __init__(self, cause: str, sources: Mapping[str, str]) -> None:
        super().__init__(cause, sources)
        self.cause, self.sources = cause, sources

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={source!r}" for name, source in self.sources.items())
        return f"{self.cause}; if you trust that code, pass {arguments}"


class WrongAlgorithmError(UserError):
    """The algorithm that the user gave is not the one that made a stored run."""

"""The errors that the command line reports in one line."""

import difflib
from collections.abc import Iterable

MAX_LISTED = 10


class UserError(ValueError):
    """A mistake in what the user gave. Its message is one line: the cause, then the fix."""


class DivergedError(ArithmeticError):
    """The loss stopped being a number. The checkpoints from before are kept."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, suggesting the nearest that is."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1, cutoff=0.5):
        return UserError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    listed = ", ".join(choices[:MAX_LISTED] + ["..."] * (len(choices) > MAX_LISTED))
    return UserError(f"unknown {kind} {name!r}; choose from {listed}")

"""The errors that the command line reports in one line."""

import difflib
import importlib
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

MAX_LISTED = 10
LIBRARY_PATHS = ("stdlib", "purelib", "platlib")


class UserError(ValueError):
    """A mistake in what the user gave. Its message is one line: the cause, then the fix."""


class OwnGameError(UserError):
    """A stored run needs a game whose code the user has not named. `source` is where it was."""

    def __init__(self, game: str, source: str) -> None:
        self.source = source
        self.cause = f"this run plays your own game {game}, whose code runs only if you name it"
        super().__init__(f"{self.cause}; if you trust that code, pass env={source!r}")


class DivergedError(ArithmeticError):
    """The loss stopped being a number. The checkpoints from before are kept."""


def described(error: BaseException) -> str:
    """An error in a user's own code, in one line."""
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {message}{place_of(error)}"


def place_of(error: BaseException) -> str:
    """` (file, line N)` for the last line of the user's own that `error` passed through."""
    libraries = ("<", str(Path(__file__).parent), *map(sysconfig.get_path, LIBRARY_PATHS))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def missing_extra(extra: str, error: Exception) -> UserError:
    return UserError(
        f"this needs the {extra} extra ({str(error).partition(',')[0]}); "
        f"run: pip install '.[{extra}]', with jaxzero's folder or wheel for the dot"
    )


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, error) from None


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, suggesting the nearest that is."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1, cutoff=0.5):
        return UserError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    listed = ", ".join(choices[:MAX_LISTED] + ["..."] * (len(choices) > MAX_LISTED))
    return UserError(f"unknown {kind} {name!r}; choose from {listed}")

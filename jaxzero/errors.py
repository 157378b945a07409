"""The errors that jaxzero raises for users, which the command line reports in one line."""

import difflib
import importlib
import sysconfig
import traceback
import types
from collections.abc import Iterable, Mapping
from pathlib import Path

MAX_LISTED = 10
"""The most choices that a message about an unknown name lists."""
LIBRARY_PATHS = ("stdlib", "purelib", "platlib")
"""The `sysconfig` names of the folders that hold libraries, as opposed to the user's code."""
PACKAGE_NAMES = {
    "ale_py": "The Arcade Learning Environment (ale-py)",
    "gymnasium": "Gymnasium",
    "gym_super_mario_bros": "gym-super-mario-bros",
    "jumanji": "Jumanji",
    "nes_py": "nes-py",
}
"""The names by which people know the optional packages, where those differ from the module's."""


class UserError(ValueError):
    """An error in the user's input, such as an invalid setting or a missing file.

    Its message is one line that gives the cause and then the fix. The command line prints it with
    no traceback.
    """


class OwnGameError(UserError):
    """A stored run needs a game whose code the user has not named. `source` is where it was."""

    def __init__(self, game: str, source: str) -> None:
        self.source = source
        self.cause = f"this run plays your own game {game}, whose code runs only if you name it"
        super().__init__(f"{self.cause}; if you trust that code, pass env={source!r}")


class EngineError(UserError):
    """An outside engine could not start, crashed, hung, broke its protocol or broke the rules.

    Attributes:
        matches: The results of the games that had finished. From `play_match` and `play_matches`
            it maps each opponent's index to its `Match`, and from `tournament` each pair of names.
            A match with no finished game is left out.
    """

    matches: Mapping[int, object] | Mapping[tuple[str, str], object] = types.MappingProxyType({})


class DivergedError(ArithmeticError):
    """An error that stops training when the loss becomes NaN or infinite.

    The checkpoints from before the divergence are kept.
    """


def describe_error(error: BaseException) -> str:
    """Returns one line with the type, message and location of an error in the user's code."""
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {message}{place_of(error)}"


def place_of(error: BaseException) -> str:
    """Returns ` (file, line N)` for the last line of the user's code in the traceback, if any."""
    libraries = ("<", str(Path(__file__).parent), *map(sysconfig.get_path, LIBRARY_PATHS))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


def missing_extra(extra: str, error: Exception) -> UserError:
    """Returns the error that tells the user to install `extra`, whose absence caused `error`."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        cause = f"{PACKAGE_NAMES.get(package, package)} is not installed"
    else:  # Gymnasium's own messages go on, after a comma, to give their own advice.
        cause = str(error).partition("\n")[0].partition(",")[0].rstrip(".")
    return UserError(
        f"{cause}. Install jaxzero's `{extra}` extra: "
        f"run pip install '.[{extra}]' in jaxzero's source folder"
    )


def import_extra(module: str, extra: str) -> types.ModuleType:
    """Imports an optional `module`, or raises `UserError` naming the `extra` that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(extra, error) from None


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Returns the error for a `name` that is not in `known`. It suggests the closest that is."""
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1, cutoff=0.5):
        return UserError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    listed = ", ".join(choices[:MAX_LISTED])
    if len(choices) > MAX_LISTED:
        listed += ", ..."
    return UserError(f"unknown {kind} {name!r}; choose from {listed}")

"""The syntax of the Go Text Protocol (GTP), version 2: commands, their arguments and responses."""

import inspect
import logging
import math
import re
from collections.abc import Callable, Mapping

from jaxzero.engines.server.board import BLACK, WHITE
from jaxzero.engines.server.console import Console
from jaxzero.errors import UserError
from jaxzero.games.notations import BoardGame

Handler = Callable[..., str | None]
"""Carries out a command, with a parameter for each argument, and returns the response's text."""

COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}
SYNTAX_ERROR = "syntax error"
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
MAX_INT = 2**31 - 1


def words_of(line: str) -> list[str]:
    """Returns the words of a line, without its control characters and its comment."""
    return re.findall(r"[^ \t]+", CONTROL_CHARACTERS.sub("", line).partition("#")[0])


def is_int(word: str) -> bool:
    """Returns whether `word` is one of GTP's integers, which are unsigned and fit in 31 bits."""
    return re.fullmatch("[0-9]{1,20}", word) is not None and int(word) <= MAX_INT


def parse_int(word: str) -> int:
    """Returns a whole number that is 0 or more."""
    if not is_int(word):
        raise UserError(SYNTAX_ERROR)
    return int(word)


def parse_float(word: str) -> float:
    """Returns a finite number."""
    is_number = re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", word)
    if not (is_number and math.isfinite(float(word))):
        raise UserError(SYNTAX_ERROR)
    return float(word)


def parse_seconds(word: str) -> float:
    """Returns a time. Some controllers send fractions, or a negative time once it has run out."""
    return max(parse_float(word), 0)


def parse_colour(word: str) -> int:
    """Returns the player that `b`, `black`, `w` or `white` names, in any case."""
    if word.lower() not in COLOURS:
        raise UserError(SYNTAX_ERROR)
    return COLOURS[word.lower()]


def parse_vertex(game: BoardGame, word: str, off_board: str) -> int | None:
    """Returns the action for a cell, or `None` for `pass`.

    Args:
        game: The game, which names its cells.
        word: The vertex, in any case.
        off_board: The error for a well-formed vertex that this board does not have.
    """
    if word.lower() == "pass":
        return None
    if (action := game.action_of(word)) is None:
        is_vertex = re.fullmatch("[a-hj-z][1-9][0-9]?", word.lower())
        raise UserError(off_board if is_vertex else SYNTAX_ERROR)
    return action


class Response:
    """The response to one command, which may be sent a line at a time."""

    def __init__(self, console: Console, command_id: str = "") -> None:
        self._console, self._id = console, command_id
        self._has_begun, self._last_line = False, ""

    def begin(self) -> None:
        """Says that the command has succeeded, unless that has been said already."""
        if not self._has_begun:
            self._console.write(f"={self._id}")
            self._has_begun = True

    def stream(self, line: str) -> None:
        """Sends one line of a successful response ahead of the rest. A repeat is left out."""
        self.begin()
        if line != self._last_line:
            self._console.write(line)
            self._last_line = line

    def answer(self, handlers: Mapping[str, Handler], name: str, arguments: list[str]) -> bool:
        """Carries out a command and sends its response. Returns whether the command succeeded."""
        try:
            text = _call(handlers, name, arguments) or ""
        except UserError as error:
            self._fail(" ".join(str(error).split()))
            return False
        if not self._has_begun:
            self._console.write(f"={self._id} {text}", "")
        else:
            self._console.write(*text.splitlines(), "")
        return True

    def _fail(self, message: str) -> None:
        if self._has_begun:  # The controller has already been told that the command succeeded.
            logging.getLogger("jaxzero").error("%s", message)
            self._console.write("")
        else:
            self._console.write(f"?{self._id} {message}", "")


def _call(handlers: Mapping[str, Handler], name: str, arguments: list[str]) -> str | None:
    if name not in handlers:
        raise UserError("unknown command")
    try:
        inspect.signature(handlers[name]).bind(*arguments)
    except TypeError:
        raise UserError(SYNTAX_ERROR) from None
    return handlers[name](*arguments)

"""Turns the names `gtp:COMMAND` and `uci:COMMAND` into agents."""

import dataclasses
import functools
import os
import shlex
import shutil
from collections.abc import Callable
from typing import NoReturn

from jaxzero.agents.base import Agent
from jaxzero.agents.outside import Engine, EngineConfig
from jaxzero.engines.client import Client
from jaxzero.engines.gtp_client import GtpClient
from jaxzero.engines.uci_client import UciClient, UciSettings
from jaxzero.envs.base import Env
from jaxzero.errors import EngineError, UserError
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.games.notations import board_game_of

DEBIAN_GAMES = "/usr/games"
"""Debian and Ubuntu install engines in this folder, which is often not on the `PATH`."""
GAMES_BY_PROTOCOL = "gtp: engines play go, othello, hex and gomoku; uci: engines play pgx's chess"


@dataclasses.dataclass(frozen=True)
class NamedEngine(Engine):
    """An engine whose command the user has given."""

    name: str
    config: EngineConfig
    make_client: Callable[[], Client]

    def connect(self) -> Client:
        return self.make_client()


def names_engine(name: object) -> bool:
    """Returns whether `name` is that of an outside engine. A `Path` never is."""
    return isinstance(name, str) and name.startswith(("gtp:", "uci:"))


def engine_agent(name: str, env: Env, config: EngineConfig) -> Agent:
    """Returns the agent for an engine's `name`, after starting the engine once to check it."""
    protocol, _, line = name.partition(":")
    words = _split_command(name, line)
    make_client: Callable[[], Client]
    if protocol == "gtp" and (board := board_game_of(env)) is not None:
        make_client = functools.partial(GtpClient, name, words, config.timeout, board)
    elif protocol == "uci" and (chess := chess_game_of(env)) is not None:
        command, settings = UciSettings.split_from(words)
        make_client = functools.partial(UciClient, name, command, config.timeout, chess, settings)
    else:
        raise UserError(f"{name!r} cannot play {env.name}; {GAMES_BY_PROTOCOL} and gardner_chess")
    trial = make_client()
    trial.start()
    trial.close()

    def act(*_: object) -> NoReturn:
        raise UserError(
            f"the engine {name!r} needs a whole game, and cannot judge single positions; "
            "use it in matches, tournaments and play"
        )

    return Agent(act, estimates=False, engine=NamedEngine(name, config, make_client))


def _split_command(name: str, line: str) -> list[str]:
    """Splits a command into words by a shell's rules for quotes, and finds its program."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UserError(f"cannot read the command in {name!r}: {error}; check its quotes") from None
    if not words or "\0" in line:
        raise UserError(f"{name!r} needs a command, as in 'gtp:gnugo --mode gtp' or uci:stockfish")
    wanted = os.path.expanduser(words[0])  # noqa: PTH111, since Path would drop a leading "./".
    if (program := shutil.which(wanted) or shutil.which(wanted, path=DEBIAN_GAMES)) is None:
        raise EngineError(
            f"the engine {name!r} could not be started, since {words[0]!r} is not a program; "
            "install it, or give its full path"
        )
    return [program, *words[1:]]

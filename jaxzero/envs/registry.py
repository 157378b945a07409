"""Envs by name."""

from jaxzero.config.errors import unknown
from jaxzero.envs import pgx_adapter
from jaxzero.envs.base import Env
from jaxzero.envs.connect_four import ConnectFour
from jaxzero.envs.tic_tac_toe import TicTacToe

BUILT_IN: dict[str, type[Env]] = {game.name: game for game in (ConnectFour, TicTacToe)}
NAMES = (*BUILT_IN, *(f"pgx:{game}" for game in pgx_adapter.GAMES))


def make_env(name: str) -> Env:
    """The env called `name`: `connect-four`, `tic-tac-toe` or `pgx:GAME`."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    if name.startswith("pgx:"):
        return pgx_adapter.PgxEnv(name.removeprefix("pgx:"))
    raise unknown("env", name, NAMES)


def is_built_in(env: Env) -> bool:
    """Whether `make_env(env.name)` would make the same game. A user's subclass is not."""
    return type(env) in (*BUILT_IN.values(), pgx_adapter.PgxEnv)


def descriptions() -> dict[str, str]:
    """A few words on every env, without building any."""

    def kind(game: type[Env] | pgx_adapter.Traits) -> str:
        if game.hidden_information:
            return "hidden information"
        return "chance" if game.chance else "perfect information"

    kinds = [*map(kind, BUILT_IN.values()), *map(kind, pgx_adapter.GAMES.values())]
    return dict(zip(NAMES, kinds, strict=True))

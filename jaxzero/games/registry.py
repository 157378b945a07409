"""Envs by name."""

from jaxzero.envs.adapters import pgx as pgx_adapter
from jaxzero.envs.adapters.gymnasium import KINDS
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError, unknown
from jaxzero.games.cartpole import CartPole
from jaxzero.games.catch import Catch
from jaxzero.games.connect_four import ConnectFour
from jaxzero.games.lost_cities.rules import SMALL, LostCities
from jaxzero.games.othello import Othello
from jaxzero.games.own import import_env
from jaxzero.games.pig.rules import Pig
from jaxzero.games.poker.kuhn import Kuhn
from jaxzero.games.poker.leduc import Leduc
from jaxzero.games.sogo.rules import Sogo
from jaxzero.games.tic_tac_toe import TicTacToe

BOARD_GAMES = ConnectFour(), TicTacToe(), Sogo(), Othello()
GAMES = *BOARD_GAMES, Pig(), CartPole(), Catch(), Kuhn(), Leduc(), LostCities(), SMALL
BUILT_IN = {game.name: game for game in GAMES}
NAMES = (*BUILT_IN, *(f"pgx:{game}" for game in pgx_adapter.GAMES))


def make_env(name: str | Env) -> Env:
    """The env called `name`: a built-in one, `pgx:GAME`, an emulator, or a user's own.

    Emulators are `gym:ID`, `atari:GAME` and `mario:1-1`. Naming `my_game.py:Hex` or
    `my.module:Hex` runs that code, and `my_game.py:Hex(size=7)` gives it arguments. A game that is
    already made is checked and returned.
    """
    if isinstance(name, Env):
        if not is_built_in(name):
            check_env(name, games=0)
        return name
    if not isinstance(name, str):
        raise UserError(f"{name!r} is not a game; give a name, or an instance as in MyGame()")
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name.startswith("pgx:"):
        return pgx_adapter.PgxEnv(name.removeprefix("pgx:"))
    prefix, colon, game = name.partition(":")
    if colon and prefix in KINDS:
        return KINDS[prefix](game)
    if colon:
        return import_env(name)
    if name.endswith(".py"):
        raise UserError(f"name the game's class too, as in {name}:MyGame")
    raise unknown("env", name, NAMES)


def given_env(env: str | Env | None) -> Env | None:
    """The game that an optional argument names, or is."""
    return env if env is None or isinstance(env, Env) else make_env(env)


def is_built_in(env: Env) -> bool:
    """Whether `make_env(env.name)` would make the same game. A user's subclass is not."""
    return env is BUILT_IN.get(env.name) or type(env) in (pgx_adapter.PgxEnv, *KINDS.values())


def may_have_faults(env: Env) -> bool:
    """Whether jitted play should spend time on looking for faults. The built-in rules have none."""
    return env.emulated or not is_built_in(env)


def is_built_in_name(name: object) -> bool:
    """Whether `make_env(name)` runs no code but jaxzero's and its libraries'."""
    return name in NAMES or str(name).startswith(tuple(f"{prefix}:" for prefix in KINDS))


def descriptions() -> dict[str, str]:
    """A few words on every env, without importing pgx."""

    def kind(hidden_information: bool, chance: bool) -> str:
        if hidden_information:
            return "hidden information"
        return "chance" if chance else "perfect information"

    kinds = [kind(game.hidden_information, has_chance(game)) for game in BUILT_IN.values()]
    kinds += [
        kind(game.hidden_information, game.random_steps) for game in pgx_adapter.GAMES.values()
    ]
    emulators = {
        f"{each.prefix}:{each.example}": f"or {each.description}" for each in KINDS.values()
    }
    return dict(zip(NAMES, kinds, strict=True)) | emulators

"""Makes games from their names, such as `connect-four`, `pig(goal=50)` or `pgx:chess`."""

import functools
import inspect
import weakref
from collections.abc import Callable, Mapping

from jaxzero.envs.adapters import pgx as pgx_adapter
from jaxzero.envs.adapters.gymnasium import KINDS as EMULATORS
from jaxzero.envs.adapters.gymnasium import NamedEmulator
from jaxzero.envs.adapters.gymnax import GymnaxEnv
from jaxzero.envs.adapters.jumanji import JumanjiEnv
from jaxzero.envs.adapters.one_player import LibraryGame
from jaxzero.envs.arguments import as_call, parse_call
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError, unknown
from jaxzero.games.cartpole import CartPole
from jaxzero.games.catch import Catch
from jaxzero.games.chess.game import ChessGame
from jaxzero.games.chess.variants import VARIANTS as CHESS_VARIANTS
from jaxzero.games.connect_four import ConnectFour
from jaxzero.games.connect_three import ConnectThree
from jaxzero.games.game_2048.rules import Game2048
from jaxzero.games.go.rules import Go
from jaxzero.games.gomoku import Gomoku
from jaxzero.games.hex import Hex
from jaxzero.games.liars_dice import LiarsDice
from jaxzero.games.lost_cities.rules import SMALL_RULES, LostCities
from jaxzero.games.othello.rules import Othello, SmallOthello
from jaxzero.games.own import import_env
from jaxzero.games.phantom.rules import PhantomTicTacToe
from jaxzero.games.pig.rules import Pig
from jaxzero.games.poker.kuhn import Kuhn
from jaxzero.games.poker.leduc import Leduc
from jaxzero.games.sogo.rules import Sogo
from jaxzero.games.tic_tac_toe import TicTacToe

CONSTRUCTORS: dict[str, Callable[..., Env]] = {
    "connect-four": ConnectFour,
    "connect-three": ConnectThree,
    "tic-tac-toe": TicTacToe,
    "sogo": Sogo,
    "othello": Othello,
    "othello-6x6": SmallOthello,
    "go": Go,
    "hex": Hex,
    "gomoku": Gomoku,
    "pig": Pig,
    "2048": Game2048,
    "cartpole": CartPole,
    "catch": Catch,
    "kuhn": Kuhn,
    "leduc": Leduc,
    "liars-dice": LiarsDice,
    "phantom-tic-tac-toe": PhantomTicTacToe,
    "lost-cities": LostCities,
    "lost-cities-small": functools.partial(LostCities, **SMALL_RULES),
}
"""The built-in games. To add one, add a line here.

A constructor's parameters are the game's arguments, as in `pig(goal=50)`. Each needs a default,
which must never change because stored names leave it out, and the constructor must raise
`UserError` for a value outside its limits. The registry sets each instance's `name`.
"""
ALIASES = {"go-9x9": "go"}
"""Other names for built-in games with their default arguments."""
KINDS: dict[str, type[NamedEmulator | LibraryGame]] = {
    kind.prefix: kind for kind in (*EMULATORS.values(), GymnaxEnv, JumanjiEnv)
}
"""The optional libraries' families of games, by the prefix of their names."""


def _construct(game: str, arguments: Mapping[str, object], name: str) -> Env:
    env = CONSTRUCTORS[game](**arguments)
    # Plain assignment would fail on a frozen dataclass. The class needs a `name` that is not a
    # property, such as `name = "pig"`.
    object.__setattr__(env, "name", name)
    return env


BUILT_IN = {name: _construct(name, {}, name) for name in CONSTRUCTORS}
"""Each built-in game with its default arguments."""
GAMES = tuple(BUILT_IN.values())
NAMES = (*BUILT_IN, *ALIASES, *(f"pgx:{game}" for game in pgx_adapter.GAMES))

_instances = weakref.WeakValueDictionary(BUILT_IN)
"""The one instance for each canonical name. Sharing it lets jitted functions share their caches."""


def make_env(name: str | Env) -> Env:
    """Returns the game with the given name. `jaxzero list` shows the names.

    Args:
        name: One of the following.

            - A built-in game, such as `"connect-four"`.
            - A built-in game with keyword arguments, which must be literals: `"pig(goal=50)"`.
            - A game of pgx, such as `"pgx:chess"`.
            - A one-player game of another JAX library: `"gymnax:ID"` or `"jumanji:ID"`.
            - An emulator: `"gym:ID"`, `"atari:GAME"` or `"mario:1-1"`.
            - Your own class: `"my_game.py:Hex"`, `"my.module:Hex"` or `"my_game.py:Hex(size=7)"`.
              This runs the code in that file or module.
            - An `Env` instance, which is checked and returned.

    Returns:
        The game. A built-in game's `name` lists only the arguments that differ from their
        defaults, and the same arguments always give the same instance.

    Raises:
        UserError: If the name is unknown, an argument is outside its limits, or your own game
            breaks the `Env` contract.

    Example:
        >>> import jaxzero as jz
        >>> jz.make_env("connect-four").num_actions
        7
        >>> jz.make_env("othello(size=4)").num_actions
        17
        >>> jz.make_env("pig(goal=100)").name
        'pig'
    """
    if isinstance(name, Env):
        if not is_built_in(name):
            check_env(name, games=0)
        return name
    if not isinstance(name, str):
        raise UserError(f"{name!r} is not a game; give a name, or an instance as in MyGame()")
    name = ALIASES.get(name, name)
    if game := built_in_game_of(name):
        return _make_built_in(game, parse_call(name, example=_example_call(game))[1])
    prefix, colon, rest = name.partition(":")
    if colon and (prefix == "pgx" or prefix in KINDS):
        if "(" in rest:
            raise _takes_no_arguments(name.partition("(")[0])
        return _make_pgx(rest) if prefix == "pgx" else KINDS[prefix](rest)
    if colon:
        return import_env(name)
    if name.endswith(".py"):
        raise UserError(f"name the game's class too, as in {name}:MyGame")
    raise unknown("env", name.partition("(")[0], NAMES)


def env_of(env: str | Env) -> Env:
    """Returns the game for an argument that is a name or an instance, which is not checked."""
    return env if isinstance(env, Env) else make_env(env)


def given_env(env: str | Env | None) -> Env | None:
    """Does the same as `env_of`, for an optional argument."""
    return None if env is None else env_of(env)


def resized_env(env: Env, size: int) -> Env:
    """Returns `env.resized(size)`, which is built in if `env` is, and is otherwise checked."""
    resized = env.resized(size)
    if is_built_in(env):
        return _make_built_in(resized.name, vars(resized)["_made_with"][1])
    return make_env(resized)


def is_built_in(env: Env) -> bool:
    """Returns whether `make_env(env.name)` makes the same game, which is false for a subclass."""
    return env is _instances.get(env.name) or type(env) in (pgx_adapter.PgxEnv, *KINDS.values())


def is_built_in_name(name: object) -> bool:
    """Returns whether `make_env(name)` would run only the code of jaxzero and its libraries."""
    if not isinstance(name, str):
        return False
    has_prefix = name.startswith(tuple(f"{prefix}:" for prefix in KINDS))
    return name in NAMES or has_prefix or built_in_game_of(name) is not None


def may_have_faults(env: Env) -> bool:
    """Returns whether jitted play should look for faults, which the built-in rules do not have."""
    return type(env) in KINDS.values() or not is_built_in(env)


def descriptions() -> dict[str, str]:
    """Returns a few words about every game, by its name, without importing pgx."""

    def kind(hidden_information: bool, chance: bool) -> str:
        if hidden_information:
            return "hidden information"
        return "chance" if chance else "perfect information"

    kinds = [kind(game.hidden_information, has_chance(game)) for game in BUILT_IN.values()]
    kinds += [f"another name for {game}" for game in ALIASES.values()]
    kinds += [
        kind(game.hidden_information, game.random_steps) for game in pgx_adapter.GAMES.values()
    ]
    families = {
        f"{each.prefix}:{each.example}": f"or {each.description}" for each in KINDS.values()
    }
    return dict(zip(NAMES, kinds, strict=True)) | families


def built_in_game_of(name: str) -> str | None:
    """Returns `pig` for `pig` or `pig(goal=50)`, but `None` for a file like `pig(1).py:Mine`."""
    game = ALIASES.get(name, name).partition("(")[0].strip()
    return game if game in CONSTRUCTORS and ".py:" not in name else None


def _make_built_in(game: str, arguments: Mapping[str, object]) -> Env:
    defaults = _default_arguments(game)
    if arguments and not defaults:
        raise _takes_no_arguments(game)
    for key in arguments:
        if key not in defaults:
            raise unknown(f"argument of {game}", key, defaults)
    # Comparing the text keeps 100.0 apart from a default of 100, so the game can refuse it.
    changed = {
        key: repr(arguments[key])
        for key, default in defaults.items()
        if key in arguments and repr(arguments[key]) != repr(default)
    }
    name = as_call(game, changed)
    if (env := _instances.get(name)) is None:
        env = _instances[name] = _construct(game, arguments, name)
    return env


def _make_pgx(game: str) -> Env:
    if game not in CHESS_VARIANTS:
        return pgx_adapter.PgxEnv(game)
    if (env := _instances.get(name := f"pgx:{game}")) is None:
        env = _instances[name] = ChessGame(game)
    return env


def _default_arguments(game: str) -> dict[str, object]:
    parameters = inspect.signature(CONSTRUCTORS[game]).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _example_call(game: str) -> str:
    first = list(_default_arguments(game).items())[:1]
    return as_call(game, {key: repr(default) for key, default in first})


def _takes_no_arguments(game: str) -> UserError:
    return UserError(f"{game} takes no arguments; write just {game}")

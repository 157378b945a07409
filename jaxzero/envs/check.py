"""Checks a game against the `Env` contract, by tracing its methods and by playing random games."""

import difflib
import logging
import numbers
import re
from collections.abc import Callable, Collection

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.random_keys import is_key
from jaxzero._utils.trees import count_elements, describe_arrays, take_rows
from jaxzero.envs.base import Env, State, observation_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.envs.check_play import check_play
from jaxzero.envs.emulator import Emulator
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.envs.hints import defines
from jaxzero.envs.symmetry import Symmetries, symmetry_tables
from jaxzero.errors import UserError, describe_error, place_of
from jaxzero.viz.scene import COLOURS, Cell

MAX_GAMES = 10_000
MAX_OBSERVED = 2**24
"""The most numbers that one observation may hold."""
COUNTS = {
    "num_actions": (1, 2**20),
    "max_moves": (1, 2**31 - 1),
    "num_players": (1, 1000),
    "max_chance_moves": (1, 2**20),
    "num_outcomes": (0, 2**20),
}
"""The smallest and the largest allowed value of each of a game's counts."""
EMULATED_MOVES = 100
"""The number of random moves with which an emulator is checked."""
DISPLAY_METHODS = ("scene", "picture", "move_names")
OPTIONAL = (
    "symmetries",
    "num_players",
    "zero_sum",
    "hidden_information",
    "max_return",
    "action_names",
    "move_names",
)
"""The optional members of `Env` that would be silently ignored if they were misspelt."""
HINTS = (
    "perfect_recall",
    "sensible_moves",
    "ownership_map",
    "score_lead",
    "resized",
    "observe_all",
)
"""More of those. A near miss only gets a warning, since a game may have a helper of such a name."""


def check_env(env: Env, *, games: int = 32, seed: int = 0) -> None:
    """Checks that a game follows the `Env` contract.

    It traces the methods to check their shapes and dtypes. Then it plays random games to check the
    legal actions, rewards, chance probabilities and symmetries, and logs a warning if the rules
    end none of them. It cannot know the intended rules, so test those separately.

    Args:
        env: The game to check.
        games: The number of random games, at most 10,000. With 0, the methods are only traced.
        seed: The seed of the random games.

    Raises:
        UserError: If the game breaks the contract. The message says what is wrong and how to fix
            it, and lists the actions that led there if it was found in play.

    Example:
        >>> import jaxzero as jz
        >>> TicTacToe = type(jz.make_env("tic-tac-toe"))
        >>> jz.check_env(TicTacToe())
        >>> class Broken(TicTacToe):
        ...     num_actions = 8
        >>> jz.check_env(Broken())
        Traceback (most recent call last):
        jaxzero.errors.UserError: tic-tac-toe: init gives legal as bool[9]; make it bool[8]
    """
    if warning := checked_with_warning(env, games, seed):
        logging.getLogger("jaxzero").warning("warning: %s: %s", env.name, warning)


def checked_with_warning(env: Env, games: int, seed: int) -> str | None:
    """Does the same as `check_env`, but returns any warning and does not log it."""
    _require(games <= MAX_GAMES, f"the limit is {MAX_GAMES} games; ask for fewer")
    try:
        if isinstance(env, Emulator):
            _check_emulator(env, EMULATED_MOVES if games else 0, seed)
            return None
        _check_declarations(env)
        _check_shapes(env)
        tables = _check_symmetries(env)
        if not games:
            return None
        warning = check_play(env, tables, games, jax.random.key(seed))
        _check_display(env)
    except UserError as error:
        cause = str(error).removeprefix(f"{env.name}: ")
        raise UserError(f"{env.name}: {cause}") from error.__cause__
    return warning


def _check_emulator(env: Emulator, moves: int, seed: int) -> None:
    """Checks only that an emulator can be stepped, and observes what it declares."""
    spec = observation_spec(env)
    _check_observation(spec)
    for after in env.random_timesteps(2, moves, seed) if moves else ():
        found, wanted = describe_arrays(take_rows(after.observation, 0)), describe_arrays(spec)
        _require(found == wanted, f"it observes {found}; make it {wanted}")
        require_valid_timestep(env, after)


def _check_observation(spec: Observation) -> None:
    _require(
        1 <= count_elements(spec) <= MAX_OBSERVED,
        f"an observation is {describe_arrays(spec)}; give it from 1 to {MAX_OBSERVED:,} numbers",
    )
    for path, array in jax.tree.leaves_with_path(spec):
        name = f"observation{jax.tree_util.keystr(path)}"
        _require(array.size, f"{name} is {_describe(array)}, which is empty; leave it out")
        _require(
            array.dtype == bool or jnp.issubdtype(array.dtype, jnp.number),
            f"{name} is {_describe(array)}; give it a numeric or bool dtype",
        )


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise UserError(fault)


def _check_declarations(env: Env) -> None:
    for name in sorted(set(dir(env)) - set(dir(Env))):
        for meant in difflib.get_close_matches(name, OPTIONAL + HINTS, n=1, cutoff=0.9):
            if not (name.startswith("_") or defines(env, meant)):
                doubt = f"{name} has no meaning to jaxzero; did you mean {meant}? If not, rename it"
                _require(meant in HINTS, doubt)
                logging.getLogger("jaxzero").warning(f"warning: {doubt}")
    try:
        hash(env)
    except TypeError:
        raise UserError("it has no hash, which jit needs; give its dataclass eq=False") from None
    for name, (least, most) in COUNTS.items():
        value = getattr(env, name, None)
        _require(
            isinstance(value, int | np.integer) and least <= value <= most,
            f"{name} is {value!r}; set it on the class, to a whole number from {least} to {most:,}",
        )
    _require(
        isinstance(env.max_return, numbers.Real) and 0 < env.max_return < np.inf,
        f"max_return is {env.max_return!r}; set it to a finite number above 0",
    )
    _require(
        not (env.random_steps and env.num_outcomes),
        "random_steps and num_outcomes are both set; list all of the chances, or none",
    )
    for kind, count in {"action": env.num_actions, "outcome": env.num_outcomes}.items():
        names = getattr(env, f"{kind}_names")
        _require(
            isinstance(names, Collection) and len(set(names)) == len(names) == count,
            f"{kind}_names must be {count} different names",
        )
        _require(
            all(isinstance(name, str) and re.fullmatch(r"[^\s,;\"'#-]+", name) for name in names),
            f"{kind}_names must be text for positions files, with no space, quote, or , ; # -",
        )


def _trace(method: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    try:
        return jax.eval_shape(method, *arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise UserError(
            f"{method.__name__} cannot be jitted ({type(error).__name__}); use jnp.where for a "
            f"Python `if` on an array, and jax.numpy for NumPy{place_of(error)}"
        ) from error
    except (Exception, SystemExit) as error:
        raise UserError(f"{method.__name__} raised {describe_error(error)}") from error


def _check_shapes(env: Env) -> None:
    key = jax.random.key(0)
    start = _trace(env.init, key)
    _require(isinstance(start, State), "init must return a jaxzero.State")
    expected = {
        "player": "int32[]",
        "legal": f"bool[{env.num_actions}]",
        "rewards": f"float32[{env.num_players}]",
        "terminated": "bool[]",
        "truncated": "bool[]",
    }
    for name, wanted in expected.items():
        found = _describe(getattr(start, name))
        _require(found == wanted, f"init gives {name} as {found}; make it {wanted}")
    _require(
        not any(map(is_key, jax.tree.leaves(start))),
        "the state holds a random key, so a search would see the future; use the key given to step",
    )
    _check_same_layout("step", _trace(env.step, start, jnp.int32(0), key), start)
    if env.num_outcomes:
        _check_same_layout("chance_step", _trace(env.chance_step, start, jnp.int32(0)), start)
        found, wanted = _describe(_trace(env.chances, start)), f"float32[{env.num_outcomes}]"
        _require(found == wanted, f"chances gives {found}; make it {wanted}")
    _check_observation(_trace(env.observe, start))
    _check_hints(env, start)
    figures = _trace(env.statistics, start)
    _require(
        isinstance(figures, dict)
        and all(np.shape(x) == (env.num_players,) for x in figures.values()),
        "statistics must return a dict of arrays, each with a number per player",
    )


def _check_hints(env: Env, start: State) -> None:
    """Checks the optional methods that only help a search or a network."""
    found, wanted = _describe(_trace(env.sensible_moves, start)), f"bool[{env.num_actions}]"
    _require(found == wanted, f"sensible_moves gives {found}; make it {wanted}")
    if defines(env, "observe_all"):
        _check_observation(_trace(env.observe_all, start))
    shapes = {"ownership_map": (2, "an array [rows, columns]"), "score_lead": (0, "one number")}
    for name, (rank, wanted) in shapes.items():
        if defines(env, name):
            result = _trace(getattr(env, name), start)
            fault = f"{name} gives {_describe(result)}; make it {wanted}"
            _require(getattr(result, "ndim", None) == rank, fault)


def _check_display(env: Env) -> None:
    if not any(defines(env, name) for name in DISPLAY_METHODS):
        return
    games = jax.jit(BatchedEnv(env).after_random_moves, static_argnums=(1, 2))(
        jax.random.key(0), 1, 2
    )
    state = take_rows(games.state, 0)
    try:
        cells = [
            cell
            for grid in env.scene(state, int(state.player))
            for row in grid.rows
            for cell in row
        ]
        picture, names = env.picture(state), list(env.move_names(state))
    except Exception as error:
        raise UserError(
            f"its {' or '.join(DISPLAY_METHODS)} raised {describe_error(error)}"
        ) from error
    _require(
        all(
            isinstance(x, Cell) and isinstance(x.text, str) and x.colour in ("", *COLOURS)
            for x in cells
        ),
        f"scene must return Grids of Cells, each with text and a colour among {', '.join(COLOURS)}",
    )
    _require(
        picture is None or re.fullmatch(r"uint8\[\d+, \d+, 3\]", _describe(picture)),
        f"picture gives {_describe(picture)}; make it uint8[height, width, 3]",
    )
    _require(
        len(names) == env.num_actions and all(isinstance(name, str) for name in names),
        f"move_names must be {env.num_actions} texts",
    )


def _check_same_layout(method: str, after: PyTree, start: State) -> None:
    _require(
        len({jax.tree.structure(after), jax.tree.structure(start)}) == 1,
        f"{method} returns a different pytree from init; keep the structure of the State",
    )
    for (path, before), now in zip(
        jax.tree.leaves_with_path(start), jax.tree.leaves(after), strict=True
    ):
        _require(
            _describe(now) == _describe(before),
            f"{method} changes state{jax.tree_util.keystr(path)} from {_describe(before)} "
            f"to {_describe(now)}; keep its shape and dtype",
        )


def _describe(array: PyTree) -> str:
    return f"{array.dtype}{list(array.shape)}" if hasattr(array, "shape") else type(array).__name__


def _check_symmetries(env: Env) -> Symmetries:
    try:
        tables = symmetry_tables(env)
    except Exception as error:
        raise UserError(
            f"symmetries failed with {describe_error(error)}; return (cells, actions) pairs, "
            "in which cells has the structure of an observation"
        ) from error
    arrays = jax.tree.leaves_with_path(observation_spec(env))
    sizes = {f"cells{jax.tree_util.keystr(path)}": array.size for path, array in arrays}
    sizes["actions"] = env.num_actions
    for (name, size), table in zip(sizes.items(), jax.tree.leaves(tables), strict=True):
        identity = np.arange(size)
        _require(
            np.array_equal(table[0], identity) and (np.sort(table) == identity).all(),
            f"symmetries must only rearrange the {name}, and the first must leave them alone",
        )
    return tables

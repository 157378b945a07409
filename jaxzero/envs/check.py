"""Checks an env against the contract, by tracing it and by playing random games."""

import difflib
import logging
import math
import numbers
import re
from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero.envs.base import Env, State, observation_spec
from jaxzero.envs.batched import BatchedEnv
from jaxzero.envs.check_play import check_play
from jaxzero.envs.emulator import Emulator
from jaxzero.envs.faults import require_valid_timestep
from jaxzero.envs.symmetry import Symmetries, symmetry_tables
from jaxzero.errors import UserError, described, place_of
from jaxzero.viz.scene import COLOURS, Cell

MAX_GAMES = 10_000
MAX_OBSERVED = 2**24
COUNTS = {
    "num_actions": (1, 2**20),
    "max_moves": (1, 2**31 - 1),
    "num_players": (1, 1000),
    "max_chance_moves": (1, 2**20),
    "num_outcomes": (0, 2**20),
}
"""The least and the most that each of a game's counts may be."""
EMULATED_MOVES = 100
LOOKS = ("scene", "picture", "move_names")
OPTIONAL = (
    "symmetries",
    "num_players",
    "zero_sum",
    "hidden_information",
    "max_return",
    "action_names",
    "move_names",
)
"""What would go unnoticed if it were misspelt."""


def check_env(env: Env, *, games: int = 32, seed: int = 0) -> None:
    """Raises `UserError`, saying what is wrong and how to mend it, if `env` breaks the contract.

    With no `games` to play, it only traces the methods. It logs a warning if no game ends.
    """
    if warning := checked_with_warning(env, games, seed):
        logging.getLogger("jaxzero").warning("warning: %s: %s", env.name, warning)


def checked_with_warning(env: Env, games: int, seed: int) -> str | None:
    """As `check_env`, but it returns the warning."""
    _require(games <= MAX_GAMES, f"the limit is {MAX_GAMES} games; ask for fewer")
    try:
        if isinstance(env, Emulator):
            _check_emulator(env, EMULATED_MOVES if games else 0, seed)
            return None
        _check_declarations(env)
        _check_shapes(env)
        tables = _checked_symmetries(env)
        if not games:
            return None
        warning = check_play(env, tables, games, jax.random.key(seed))
        _check_looks(env)
    except UserError as error:
        cause = str(error).removeprefix(f"{env.name}: ")
        raise UserError(f"{env.name}: {cause}") from error.__cause__
    return warning


def _check_emulator(env: Emulator, moves: int, seed: int) -> None:
    """Its rules are its own, so this only sees that it steps, and gives what it declares."""
    spec = observation_spec(env)
    _check_observation(spec)
    for after in env.random_timesteps(2, moves, seed) if moves else ():
        found, wanted = _describe(after.observation[0]), _describe(spec)
        _require(found == wanted, f"it observes {found}; make it {wanted}")
        require_valid_timestep(env, after)


def _check_observation(spec: Any) -> None:
    _require(
        1 <= math.prod(spec.shape) <= MAX_OBSERVED,
        f"an observation is {_describe(spec)}; give it from 1 to {MAX_OBSERVED:,} numbers",
    )


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise UserError(fault)


def _check_declarations(env: Env) -> None:
    for name in sorted(set(dir(env)) - set(dir(Env))):
        for meant in difflib.get_close_matches(name, OPTIONAL, n=1, cutoff=0.9):
            _require(
                name.startswith("_") or getattr(type(env), meant) is not getattr(Env, meant),
                f"{name} has no meaning to jaxzero; did you mean {meant}? If not, rename it",
            )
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


def _traced(method: Any, *arguments: Any) -> Any:
    try:
        return jax.eval_shape(method, *arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise UserError(
            f"{method.__name__} cannot be jitted ({type(error).__name__}); use jnp.where for a "
            f"Python `if` on an array, and jax.numpy for NumPy{place_of(error)}"
        ) from error
    except (Exception, SystemExit) as error:
        raise UserError(f"{method.__name__} raised {described(error)}") from error


def _check_shapes(env: Env) -> None:
    key = jax.random.key(0)
    start = _traced(env.init, key)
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
        not any(jnp.issubdtype(x.dtype, jax.dtypes.prng_key) for x in jax.tree.leaves(start)),
        "the state holds a random key, so a search would see the future; use the key given to step",
    )
    _check_like("step", _traced(env.step, start, jnp.int32(0), key), start)
    if env.num_outcomes:
        _check_like("chance_step", _traced(env.chance_step, start, jnp.int32(0)), start)
        found, wanted = _describe(_traced(env.chances, start)), f"float32[{env.num_outcomes}]"
        _require(found == wanted, f"chances gives {found}; make it {wanted}")
    _require(hasattr(seen := _traced(env.observe, start), "shape"), "observe must return one array")
    _check_observation(seen)
    figures = _traced(env.statistics, start)
    _require(
        isinstance(figures, dict)
        and all(np.shape(x) == (env.num_players,) for x in figures.values()),
        "statistics must return a dict of arrays, each with a number per player",
    )


def _check_looks(env: Env) -> None:
    if all(getattr(type(env), name) is getattr(Env, name) for name in LOOKS):
        return
    games = jax.jit(BatchedEnv(env).after_random_moves, static_argnums=(1, 2))(
        jax.random.key(0), 1, 2
    )
    state = jax.tree.map(lambda x: np.asarray(x)[0], games.state)
    try:
        cells = [
            cell
            for grid in env.scene(state, int(state.player))
            for row in grid.rows
            for cell in row
        ]
        picture, names = env.picture(state), list(env.move_names(state))
    except Exception as error:
        raise UserError(f"its {' or '.join(LOOKS)} raised {described(error)}") from error
    _require(
        all(
            isinstance(x, Cell) and isinstance(x.text, str) and x.colour in ("", *COLOURS)
            for x in cells
        ),
        f"scene must give Grids of Cells, with text, and a colour among {', '.join(COLOURS)}",
    )
    _require(
        picture is None or re.fullmatch(r"uint8\[\d+, \d+, 3\]", _describe(picture)),
        f"picture gives {_describe(picture)}; make it uint8[height, width, 3]",
    )
    _require(
        len(names) == env.num_actions and all(isinstance(name, str) for name in names),
        f"move_names must be {env.num_actions} texts",
    )


def _check_like(method: str, after: Any, start: State) -> None:
    _require(
        len({jax.tree.structure(after), jax.tree.structure(start)}) == 1,
        f"{method} returns another structure than init; return a State with the same kind of board",
    )
    for (path, before), now in zip(
        jax.tree.leaves_with_path(start), jax.tree.leaves(after), strict=True
    ):
        _require(
            _describe(now) == _describe(before),
            f"{method} changes state{jax.tree_util.keystr(path)} from {_describe(before)} "
            f"to {_describe(now)}; keep its shape and dtype",
        )


def _describe(array: Any) -> str:
    return f"{array.dtype}{list(array.shape)}" if hasattr(array, "shape") else type(array).__name__


def _checked_symmetries(env: Env) -> Symmetries:
    try:
        tables = symmetry_tables(env)
    except Exception as error:
        raise UserError(
            f"symmetries failed with {described(error)}; return a list of (cells, actions) pairs"
        ) from error
    sizes = observation_spec(env).size, env.num_actions
    for (name, table), size in zip(tables._asdict().items(), sizes, strict=True):
        identity = np.arange(size)
        _require(
            np.array_equal(table[0], identity) and (np.sort(table) == identity).all(),
            f"symmetries must only rearrange the {name}, and the first must leave them alone",
        )
    return tables

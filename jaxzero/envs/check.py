"""Checks an env against the contract, by tracing it and by playing random games."""

import collections
import difflib
import numbers
import re
from collections.abc import Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.config.errors import UserError, described, place_of
from jaxzero.envs.base import Env, State, has_chance, observation_spec
from jaxzero.envs.batched import (
    MAX_CHANCE_MOVES,
    BatchedEnv,
    Games,
    TimeStep,
    awaits_chance,
    differ,
    random_legal,
    select,
)
from jaxzero.envs.symmetry import Symmetries, rearrange, symmetry_tables

MAX_CHECKED_MOVES = 1000
MAX_GAMES = 10_000
OPTIONAL = (
    "symmetries",
    "num_players",
    "zero_sum",
    "hidden_information",
    "max_return",
    "action_names",
)
"""What would go unnoticed if it were misspelt."""

Faults = collections.OrderedDict[str, Array]
"""Advice, and the lanes that need it. JAX would sort a plain dict."""


def check_env(env: Env, games: int = 32, seed: int = 0) -> None:
    """Raises `UserError`, saying what is wrong and how to mend it, if `env` breaks the contract.

    With no `games` to play, it only traces the methods.
    """
    _require(games <= MAX_GAMES, f"the limit is {MAX_GAMES} games; ask for fewer")
    try:
        _check_declarations(env)
        _check_shapes(env)
        tables = _checked_symmetries(env)
        if games:
            _check_play(env, tables, games, jax.random.key(seed))
    except UserError as error:
        raise UserError(f"{env.name}: {error}") from error.__cause__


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
    for name in ("num_actions", "max_moves", "num_players"):
        value = getattr(env, name, None)
        _require(
            isinstance(value, int | np.integer) and value > 0,
            f"{name} is {value!r}; set it on the class, to a whole number above 0",
        )
    _require(
        isinstance(env.num_outcomes, int | np.integer) and env.num_outcomes >= 0,
        f"num_outcomes is {env.num_outcomes!r}; set it to a whole number",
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
    except Exception as error:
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
    _require(hasattr(_traced(env.observe, start), "shape"), "observe must return one array")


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


def _check_play(env: Env, tables: Symmetries, count: int, key: Array) -> None:
    """Plays random games, each beside a twin that makes the symmetric moves."""
    batched = BatchedEnv(env)
    count = max(count, len(tables.actions))
    which = jnp.arange(count) % len(tables.actions)
    images = np.argsort(tables.actions, axis=1)

    @jax.jit
    def move(games: Games, twins: Games, key: Array) -> tuple[Games, Games, Array, Faults]:
        now, twin = batched.observe(games), batched.observe(twins)
        action_key, step_key, other_key = jax.random.split(key, 3)
        action = random_legal(action_key, now.legal)
        after = batched.advance(games, action, step_key)
        twin_after = batched.advance(twins, jnp.asarray(images)[which, action], step_key)
        faults = _rule_faults(env, now, after.state)
        faults |= _chance_faults(env, now.state, action, step_key, other_key, after.state)
        if not has_chance(env):
            compared = {
                "observation": (rearrange(now.observation, tables.cells, which), twin.observation),
                "legal moves": (rearrange(now.legal, tables.actions, which), twin.legal),
                "result": [(x.state.rewards, x.state.finished) for x in (after, twin_after)],
            }
            for what, pair in compared.items():
                fix = "rearrange cells and actions alike, or drop it"
                faults[f"a symmetry changes the game's {what}; {fix}"] = symmetric_start & differ(
                    *pair
                )
        games, twins = select(now.finished, (games, twins), (after, twin_after))
        return games, twins, action, jax.tree.map(lambda lanes: lanes & ~now.finished, faults)

    games = twins = jax.jit(batched.init, static_argnums=1)(key, count)
    _require(not games.state.finished.any(), "init gives a finished game; clear terminated")
    # A twin starts where its game does, so it can test only a symmetry that keeps the start.
    start = batched.observe(games).observation
    symmetric_start = ~differ(start, rearrange(start, tables.cells, which))
    history: list[np.ndarray] = []
    returns = np.zeros((count, env.num_players))
    for number in range(min(env.max_moves, MAX_CHECKED_MOVES)):
        going = ~np.asarray(games.state.finished)
        games, twins, action, faults = move(games, twins, jax.random.fold_in(key, number))
        returns += going[:, None] * np.asarray(games.state.rewards)
        history.append(np.asarray(action))
        for fault, lanes in jax.device_get(faults).items():
            if lanes.any():
                actions = [int(played[lanes.argmax()]) for played in history]
                fault = fault.replace("a symmetry", f"symmetries[{which[lanes.argmax()]}]")
                raise UserError(f"{fault} (at the last of the actions {actions})")
        if games.state.finished.all():
            break
    _require(
        (largest := abs(returns).max()) <= env.max_return * 1.001,
        f"a random game's return was {largest:g} in size; set max_return to the largest possible",
    )


def _chance_faults(
    env: Env, state: State, action: Array, key: Array, other_key: Array, after: State
) -> Faults:
    moved, again = (
        jax.vmap(env.step)(state, action, jax.random.split(each, len(action)))
        for each in (key, other_key)
    )
    faults = Faults()
    if not env.random_steps:
        advice = "step's result depends on its key; list the chances, or set random_steps = True"
        faults[advice] = differ(moved, again)
    if env.num_outcomes:
        chances = jax.vmap(env.chances)(moved)
        sound = (abs(chances.sum(axis=1) - 1) < 1e-4) & (chances >= 0).all(axis=1)
        faults["chances must be 0 or more, and add up to 1"] = awaits_chance(moved) & ~sound
        advice = f"CHANCE moved {MAX_CHANCE_MOVES} times in a row; give the turn back to a player"
    else:
        advice = "it is CHANCE's turn; set num_outcomes, and define chances and chance_step"
    faults[advice] = awaits_chance(after)
    return faults


def _rule_faults(env: Env, now: TimeStep, after: State) -> Faults:
    total = after.rewards.sum(axis=1)
    seen = now.observation.reshape(len(total), -1).sum(axis=1)
    faults = Faults()
    faults["an unfinished game has no legal move; end it, or add a pass"] = ~now.legal.any(axis=1)
    faults[f"player is out of range; keep it from 0 to {env.num_players - 1}"] = ~jnp.isin(
        now.player, jnp.arange(env.num_players)
    )
    faults["a reward or an observation is not finite; mend it"] = ~jnp.isfinite(total + seen)
    if env.zero_sum and env.num_players > 1:
        faults["the rewards do not add up to 0; mend them, or clear zero_sum"] = abs(total) > 1e-5
    return faults

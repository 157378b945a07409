"""Games as MuZero and DQN store them: one after another in each lane, a slot per position.

A slot has a position and the move that followed. A game's last position has a slot too, marked
`last`, at which no run starts.
"""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms.common.examples import Examples, fitted_examples, held_by_age
from jaxzero.algorithms.config import BootstrappingConfig
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.networks.world_model import SIGNS
from jaxzero.replay.priorities import PrioritisedRing
from jaxzero.replay.ring import Ring
from jaxzero.search.model import mover_view


def move_spec(env: Env) -> dict[str, jax.ShapeDtypeStruct]:
    scalars = {
        "action": jnp.int32,
        "reward": jnp.float32,  # The mover's.
        "sign": jnp.int8,  # One of `SIGNS`. In a last slot: 0, or 1 if a limit cut the game short.
        "last": bool,
    }
    return {name: jax.ShapeDtypeStruct((), dtype) for name, dtype in scalars.items()} | {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
    }


def as_learnt(after: TimeStep, config: BootstrappingConfig) -> TimeStep:
    """`after`, in which the move limit counts as the rules' own end if `config` says so."""
    return after._replace(terminated=after.finished) if config.limit_ends_game else after


def move_slot(now: TimeStep, action: Array, after: TimeStep) -> Examples:
    """The slot `[B, ...]` for a position and its move."""
    reward, sign = mover_view(now.player, after.state)
    return {
        "observation": now.observation,
        "legal": now.legal,
        "action": action,
        "reward": reward,
        "sign": jnp.where(after.terminated, 0, sign).astype(jnp.int8),
        "last": jnp.zeros_like(after.terminated),
    }


def last_slot(move: Examples, after: TimeStep) -> Examples:
    """The slot for where `move` led, if that ends the game. Its other fields are zeros."""
    return jax.tree.map(jnp.zeros_like, move) | {
        "observation": after.observation,
        "legal": after.legal & ~after.terminated[:, None],
        "sign": jnp.where(after.terminated, 0, 1).astype(jnp.int8),
        "last": jnp.ones_like(move["last"]),
    }


def with_moves(
    replay: PrioritisedRing, moves: Examples, lasts: Examples, finished: Array
) -> PrioritisedRing:
    """Adds `moves`, each followed by its slot of `lasts` if it `finished` a game.

    All are `[moves, lanes, ...]`, as a scan gives them.
    """

    def in_turn(moves: Array, lasts: Array) -> Array:
        return jnp.stack([moves, lasts], axis=1).reshape(-1, *moves.shape[1:]).swapaxes(0, 1)

    keep = in_turn(jnp.ones_like(finished), finished)
    return replay.add(jax.tree.map(in_turn, moves, lasts), keep)


@functools.partial(jax.jit, static_argnums=(1, 2))  # Or the whole ring would be unpacked.
def replay_of(ring: Ring, length: int, history: int = 0) -> PrioritisedRing:
    return PrioritisedRing.over(ring, length, is_start=_has_move, history=history)


def _has_move(slots: Examples) -> Array:
    return ~slots["last"]


def n_steps(
    runs: Examples, count: int, steps: int, discount: float, stops: Array
) -> tuple[Array, Array, Array]:
    """Follows `runs` `[B, length]` for up to `steps` moves from each of their first `count` slots.

    Args:
        stops: bool `[B, length]`: the slots whose moves are not to be followed, such as last ones.

    Returns:
        Each `[B, count]`: the discounted rewards, for the first mover; the signed weight of the
        value of the slot reached, which is 0 if the rules ended the game; and where that slot is.
    """
    rows = jnp.arange(len(stops))[:, None]
    rewards = jnp.where(stops, 0, runs["reward"])
    onward = jnp.where(stops, 1, discount * runs["sign"])

    def step(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        gained, weight, at = carry
        return gained + weight * rewards[rows, at], weight * onward[rows, at], at + ~stops[rows, at]

    start = jnp.tile(jnp.arange(count), (len(rows), 1))
    return jax.lax.fori_loop(0, steps, step, (jnp.zeros(start.shape), jnp.ones(start.shape), start))


def finished_games(ring: Ring) -> dict[str, np.ndarray]:
    """The slots of finished games, `[count, ...]`, lane after lane. A first may lack its start."""
    held, age = held_by_age(ring)
    ended = np.logical_or.accumulate(held["last"][:, ::-1], axis=1)[:, ::-1]
    return {name: x[ended & (age < np.asarray(ring.size)[:, None])] for name, x in held.items()}


def holding(ring: Ring, examples: Mapping[str, np.ndarray]) -> Ring:
    """`ring` with just `examples` in it, which are like those of `finished_games`.

    Each lane takes a stretch of them, and a game that goes on past that is cut, as by a limit.
    """
    slots = fitted_examples(ring, examples)
    allowed = {"action": np.arange(slots["legal"].shape[1]), "sign": np.array(SIGNS)}
    for name, values in allowed.items():
        if not np.isin(examples[name], values).all():
            raise UserError(f"{name} must be a whole number from {values[0]} to {values[-1]}")
    stretches = np.array_split(np.arange(len(slots["last"])), ring.lanes)
    ends = [stretch[-1] for stretch in stretches if len(stretch)]
    slots["sign"][ends] = np.where(slots["last"][ends], slots["sign"][ends], 1)
    slots["last"][ends] = True
    # `refilled` deals to the lanes in turn.
    dealt = np.argsort(np.concatenate([np.arange(len(each)) for each in stretches]), kind="stable")
    return jax.jit(Ring.refilled)(ring, {name: x[dealt] for name, x in slots.items()})

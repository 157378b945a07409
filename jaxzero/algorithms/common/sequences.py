"""Games as sequences of slots in a prioritised replay buffer.

Each lane stores its games one after another. A slot holds a position and the move that followed.
A game's last position has a slot too, which is marked `last`, and at which no sequence starts.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms.common.examples import (
    Examples,
    fit_to_ring,
    item_spec,
    scalar_spec,
)
from jaxzero.algorithms.common.rollout import Transition, make_transition
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.networks.world_model import SIGNS
from jaxzero.replay.priorities import PrioritisedRing
from jaxzero.replay.ring import Ring


class Slots(NamedTuple):
    """What is stored of one move in every lane. Leaves are `[lanes, ...]`, or from a scan more."""

    move: Examples
    last: Examples
    """The slot that follows the move's if it has `finished` the game."""
    finished: Array
    truncated: Array


def move_spec(env: Env) -> Examples:
    """Returns the shapes of a slot."""
    return {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
        "action": scalar_spec(jnp.int32),
        "reward": scalar_spec(jnp.float32),
        # One of `SIGNS`. In a last slot it is 0, or 1 if a limit cut the game short.
        "sign": scalar_spec(jnp.int8),
        "last": scalar_spec(bool),
    }


def make_slots(step: Transition, more: Examples, *, limit_ends_game: bool = False) -> Slots:
    """Returns the slot of a move, and the last slot that follows it if it ends the game.

    Args:
        step: One move in every lane.
        more: Further fields for the move's slot. They are zeros in the last slot.
        limit_ends_game: Whether a truncated game counts as one that the rules ended.
    """
    ended = step.after.finished if limit_ends_game else step.after.terminated
    move = {
        "observation": step.now.observation,
        "legal": step.now.legal,
        "action": step.action,
        "reward": step.reward,
        "sign": jnp.where(ended, 0, step.sign).astype(jnp.int8),
        "last": jnp.zeros_like(ended),
    } | more
    last = jax.tree.map(jnp.zeros_like, move) | {
        "observation": step.after.observation,
        "legal": step.after.legal & ~ended[:, None],
        "sign": jnp.where(ended, 0, 1).astype(jnp.int8),
        "last": jnp.ones_like(ended),
    }
    return Slots(move, last, step.after.finished, step.after.truncated)


def add_moves(replay: PrioritisedRing, slots: Slots) -> PrioritisedRing:
    """Stores the `slots` `[moves, lanes, ...]` of a scan, with a last one after each game's end."""

    def interleave(moves: Array, lasts: Array) -> Array:
        return jnp.stack([moves, lasts], axis=1).reshape(-1, *moves.shape[1:]).swapaxes(0, 1)

    keep = interleave(jnp.ones_like(slots.finished), slots.finished)
    return replay.add(jax.tree.map(interleave, slots.move, slots.last), keep)


def cut_short(replay: PrioritisedRing, now: TimeStep, more: Examples) -> PrioritisedRing:
    """Ends each game in progress at `now` as a limit would, with `more` fields in its last slot."""
    blank = jax.tree.map(
        lambda x: jnp.zeros((len(now.moves), *x.shape), x.dtype), item_spec(replay.ring)
    )
    last = blank | make_slots(make_transition(now, now.moves, None, now), {}).last | more
    return replay.add(*jax.tree.map(lambda x: x[:, None], (last, now.moves > 0)))


@functools.partial(jax.jit, static_argnums=(1, 2))  # Or the whole ring would be unpacked.
def replay_over(ring: Ring, length: int, history: int = 0) -> PrioritisedRing:
    """Returns the prioritised replay buffer of the sequences of `length` slots in `ring`."""
    return PrioritisedRing.over(ring, length, is_start=_has_move, history=history)


def _has_move(slots: Examples) -> Array:
    return ~slots["last"]


def load_slots(ring: Ring, examples: Mapping[str, np.ndarray]) -> Ring:
    """Returns a ring that holds just the exported slots `examples`.

    Each lane takes a stretch of them. A game that goes on past a stretch is cut, as by a limit.
    """
    slots = fit_to_ring(ring, examples)
    allowed = {"action": np.arange(slots["legal"].shape[1]), "sign": np.array(SIGNS)}
    for name, values in allowed.items():
        if not np.isin(examples[name], values).all():
            raise UserError(f"{name} must be a whole number from {values[0]} to {values[-1]}")
    stretches = np.array_split(np.arange(len(slots["last"])), ring.lanes)
    ends = [stretch[-1] for stretch in stretches if len(stretch)]
    slots["sign"][ends] = np.where(slots["last"][ends], slots["sign"][ends], 1)
    slots["last"][ends] = True
    # `refill` deals to the lanes in turn.
    dealt = np.argsort(np.concatenate([np.arange(len(each)) for each in stretches]), kind="stable")
    return jax.jit(Ring.refill)(ring, jax.tree.map(lambda x: x[dealt], slots))

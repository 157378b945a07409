"""Which games a search can play, and how many values it must keep for a position."""

import jax.numpy as jnp
from jax import Array

from jaxzero.envs.base import Env
from jaxzero.errors import UserError


def needs_value_per_player(env: Env) -> bool:
    """Returns whether one player's value leaves the others' open, as it does among three."""
    return env.num_players > 2 or (env.num_players == 2 and not env.zero_sum)


def value_shape(env: Env) -> tuple[int, ...]:
    """Returns the shape of one position's value in a search: `[]`, or else `[players]`."""
    return (env.num_players,) if needs_value_per_player(env) else ()


def in_turn_order(by_seat: Array, player: Array) -> Array:
    """Reorders `by_seat` `[..., players]` to start with `player` `[...]`, as a network's values do.

    With `-player` it does the reverse.
    """
    seats = jnp.arange(by_seat.shape[-1])
    chosen = (player[..., None, None] + seats[:, None]) % len(seats) == seats
    return jnp.sum(by_seat[..., None, :], axis=-1, where=chosen)


def of_seat(by_seat: Array, seat: Array) -> Array:
    """Returns the entry of `by_seat` `[..., players]` that belongs to `seat` `[...]`."""
    return jnp.sum(by_seat, axis=-1, where=jnp.arange(by_seat.shape[-1]) == seat[..., None])


def require_plannable(
    env: Env, planner: str, *, sees_state: bool = True, any_players: bool = False
) -> None:
    """Raises `UserError` for a game on which a search would cheat or give wrong values.

    Args:
        env: The game.
        planner: The name of the algorithm or bot that would search, for the message.
        sees_state: Whether it searches the true state, and not only the player's observation.
        any_players: Whether it can keep a value for each player.
    """
    if env.emulated and sees_state:
        raise UserError(
            f"{planner} cannot play {env.name}: it is an emulator, which jitted code cannot step; "
            "of the built-in algorithms, only MuZero, DQN and PPO play those"
        )
    if env.hidden_information and sees_state:
        fault = "has hidden information, which its search would see"
    elif env.hidden_information and env.num_players > 1:
        fault = "has hidden information, and its search assumes that both players know the same"
    elif any_players or not needs_value_per_player(env):
        return
    else:
        fault = f"is a {env.num_players}-player game" if env.num_players > 2 else "is not zero-sum"
    fix = "choose a game of perfect information"
    fix += "" if any_players else ", for one player or zero-sum for two"
    raise UserError(f"{planner} cannot play {env.name}: it {fault}; {fix}")

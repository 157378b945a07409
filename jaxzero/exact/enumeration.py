"""Listing every position of a small game, a ply at a time."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.trees import concatenated, differ, in_batches, take_rows
from jaxzero.envs.base import CHANCE, Env, state_spec
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.exact.game_tree import GameTree

MAX_POSITIONS = 1_000_000
MAX_BYTES = 2**28
"""Of their states."""
MAX_PLIES = 1000
BATCH = 512


class Ply(NamedTuple):
    games: Games
    chance: np.ndarray
    """`[N]`: the probability of chance's moves so far."""
    sequences: np.ndarray
    """`[N, players]`."""


def game_tree(env: Env) -> GameTree:
    """The whole of `env`, or `UserError` if it is too large or does not list its chances."""
    most, listed = min(MAX_POSITIONS, MAX_BYTES // size_in_bytes(state_spec(env))), 1
    ply = Ply(_start(env), np.ones(1), np.zeros((1, env.num_players), int))
    batched = BatchedEnv(env)
    look = jax.jit(lambda games: (batched.observe(games), batched.choices(games.state)))
    follow = jax.jit(lambda games, move: batched.follow(games, move, jax.random.key(0)))
    numbers: dict[tuple[int, int, bytes], int] = {}
    views: list[TimeStep] = []
    paid = []
    for _ in range(MAX_PLIES):
        paid.append((ply.sequences, ply.chance[:, None] * ply.games.state.rewards))
        ply = take_rows(ply, ~ply.games.state.finished)
        if not len(ply.chance):
            return _tree(env, views, [parent for _, parent, _ in numbers], paid)
        now, weights = in_batches(look, BATCH, ply.games)
        if (listed := listed + int(np.count_nonzero(weights))) > most:
            break
        view, known = np.zeros(len(weights), int), len(numbers)
        for at in np.flatnonzero(now.player != CHANCE):
            key = now.player[at], ply.sequences[at, now.player[at]], now.observation[at].tobytes()
            view[at] = numbers.setdefault(key, len(numbers))
        found, first = np.unique(np.where(now.player == CHANCE, -1, view), return_index=True)
        views.append(take_rows(now, first[found >= known]))
        row, move = np.nonzero(weights)
        moved = now.player[row, None] == np.arange(env.num_players)
        sequences = np.where(
            moved, (1 + view[row] * env.num_actions + move)[:, None], ply.sequences[row]
        )
        games = in_batches(follow, BATCH, take_rows(ply.games, row), move)
        ply = Ply(games, ply.chance[row] * _exact(weights, now.player)[row, move], sequences)
    raise UserError(
        f"{env.name} has over {most:,} positions or {MAX_PLIES:,} plies, the limits of exact "
        "solving; play matches in it, or choose a smaller game"
    )


def exploitable_tree(env: Env) -> GameTree | None:
    """The tree of a two-player game with hidden information, if it can be listed."""
    if env.num_players != 2 or not env.hidden_information:
        return None
    try:
        return game_tree(env)
    except UserError:
        return None


def _start(env: Env) -> Games:
    starts = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), 64))
    starts = jax.device_get(starts)
    if (
        env.random_steps
        or env.emulated
        or differ(starts, take_rows(starts, np.zeros(64, int))).any()
    ):
        raise UserError(
            f"{env.name} does not list all its chances, so it cannot be solved exactly; "
            "make them moves of CHANCE"
        )
    return Games(take_rows(starts, np.arange(1)), np.zeros(1, np.int32))  # type: ignore[arg-type]


def _exact(weights: np.ndarray, player: np.ndarray) -> np.ndarray:
    """Float32's thirds do not add up to 1, and the error would show in NashConv's eighth digit."""
    weights = weights.astype(float)
    return weights / np.where(player == CHANCE, weights.sum(axis=1), 1)[:, None]


def _tree(env: Env, views: list[TimeStep], parents: list[int], paid: list[Any]) -> GameTree:
    depths: list[int] = []
    for parent in parents:
        depths.append(depths[(parent - 1) // env.num_actions] + 1 if parent else 0)
    levels = tuple(np.flatnonzero(np.equal(depths, depth)) for depth in range(max(depths) + 1))
    sequences, payoffs = concatenated(paid)
    pays = payoffs.any(axis=1)
    return GameTree(
        env, concatenated(views), np.array(parents), levels, sequences[pays], payoffs[pays]
    )

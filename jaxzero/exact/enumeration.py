"""Enumerates every position of a small game, breadth first, to build its `GameTree`."""

from typing import NamedTuple

import jax
import numpy as np

from jaxzero._utils.memory import size_in_bytes
from jaxzero._utils.trees import concatenated, differ, in_batches, take_rows
from jaxzero.envs.base import CHANCE, Env, state_spec
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.device_batches import observation_bytes
from jaxzero.exact.game_tree import GameTree

MAX_POSITIONS = 1_000_000
MAX_BYTES = 2**28
"""The largest total size of the states of all the positions."""
MAX_PLIES = 1000
BATCH = 512
START_SAMPLES = 64
"""The number of keys with which `init` is called, to see whether the start is random."""


class Ply(NamedTuple):
    """All the `N` positions at one depth of the tree."""

    games: Games
    chance_reach: np.ndarray
    """The probability of chance's moves so far, `[N]`."""
    sequences: np.ndarray
    """Each player's last sequence, `[N, players]`."""


class Payoffs(NamedTuple):
    """The rewards paid at `N` positions, with the fields as in `GameTree`."""

    sequences: np.ndarray
    payoffs: np.ndarray


class InformationState(NamedTuple):
    """All that the current player knows. Positions that agree in this share one policy."""

    player: int
    parent: int
    """The player's last sequence, which stands for all their earlier observations and actions."""
    observation: bytes


def game_tree(env: Env) -> GameTree:
    """Enumerates a small game, so that policies in it can be evaluated exactly.

    Args:
        env: A game whose randomness is all in moves of `CHANCE`.

    Returns:
        The whole game in sequence form.

    Raises:
        UserError: If `init` or `step` is random, or if the game has over 1,000,000 positions,
            256 MiB of states or 1,000 plies.

    Example:
        >>> import jaxzero as jz
        >>> tree = jz.game_tree(jz.make_env("kuhn"))
        >>> tree.uniform.shape  # Kuhn poker has 12 information states and 2 actions.
        (12, 2)
        >>> round(tree.nash_conv(tree.uniform), 4)
        0.9167
    """
    limit, listed = min(MAX_POSITIONS, MAX_BYTES // size_in_bytes(state_spec(env))), 1
    ply = Ply(_initial_position(env), np.ones(1), np.zeros((1, env.num_players), int))
    batched = BatchedEnv(env)
    observe = jax.jit(lambda games: (batched.observe(games), batched.choices(games.state)))
    follow = jax.jit(lambda games, move: batched.follow(games, move, jax.random.key(0)))
    view_numbers: dict[InformationState, int] = {}
    views: list[TimeStep] = []
    paid = []
    for _ in range(MAX_PLIES):
        paid.append(Payoffs(ply.sequences, ply.chance_reach[:, None] * ply.games.state.rewards))
        ply = take_rows(ply, ~ply.games.state.finished)
        if not len(ply.chance_reach):
            return _build_tree(env, views, [view.parent for view in view_numbers], paid)
        now, weights = in_batches(observe, BATCH, ply.games)
        listed += int(np.count_nonzero(weights))
        if listed > limit:
            break
        first_new = len(view_numbers)
        view = _number_views(now, ply.sequences, view_numbers)
        numbers, first_rows = np.unique(view, return_index=True)
        views.append(take_rows(now, first_rows[numbers >= first_new]))
        _require_one_mask(env, views, view, now)
        row, move = np.nonzero(weights)
        has_moved = now.player[row, None] == np.arange(env.num_players)
        new_sequence = 1 + view[row] * env.num_actions + move
        ply = Ply(
            games=in_batches(follow, BATCH, take_rows(ply.games, row), move),
            chance_reach=ply.chance_reach[row] * _normalise_chances(weights, now.player)[row, move],
            sequences=np.where(has_moved, new_sequence[:, None], ply.sequences[row]),
        )
    raise UserError(
        f"{env.name} has over {limit:,} positions or {MAX_PLIES:,} plies, the limits of exact "
        "solving; play matches in it, or choose a smaller game"
    )


def _initial_position(env: Env) -> Games:
    keys = jax.random.split(jax.random.key(0), START_SAMPLES)
    starts = jax.device_get(jax.jit(jax.vmap(env.init))(keys))
    start_is_random = differ(starts, take_rows(starts, np.zeros(START_SAMPLES, int))).any()
    if env.random_steps or env.emulated or start_is_random:
        raise UserError(
            f"{env.name} does not list all its chances, so it cannot be solved exactly; "
            "make its random events moves of CHANCE"
        )
    return Games(take_rows(starts, np.arange(1)), np.zeros(1, np.int32))  # type: ignore[arg-type]


def _number_views(
    now: TimeStep, sequences: np.ndarray, view_numbers: dict[InformationState, int]
) -> np.ndarray:
    """Returns the number of each position's view, or -1 at chance's turn.

    A view that is not yet in `view_numbers` is added to it, with the next free number.
    """
    numbers, observations = np.full(len(sequences), -1), observation_bytes(now.observation)
    for row, player in enumerate(now.player.tolist()):
        if player != CHANCE:
            view = InformationState(player, sequences[row, player], observations[row])
            numbers[row] = view_numbers.setdefault(view, len(view_numbers))
    return numbers


def _require_one_mask(env: Env, views: list[TimeStep], numbers: np.ndarray, now: TimeStep) -> None:
    """Refuses positions `now` whose legal actions are not those of the views with their numbers."""
    masks, is_view = np.concatenate([each.legal for each in views]), numbers >= 0
    if np.any(masks[numbers[is_view]] != now.legal[is_view]):
        raise UserError(
            f"two positions of {env.name} look alike to their player, and have different legal "
            "moves; make `observe` show whatever `legal` depends on"
        )


def _normalise_chances(weights: np.ndarray, player: np.ndarray) -> np.ndarray:
    """Returns `weights` in float64, with each row of chance's probabilities scaled to sum to 1.

    Thirds in float32 do not add up to 1, and that error would show in NashConv's eighth digit.
    """
    weights = weights.astype(float)
    return weights / np.where(player == CHANCE, weights.sum(axis=1), 1)[:, None]


def _build_tree(
    env: Env, views: list[TimeStep], parents: list[int], paid: list[Payoffs]
) -> GameTree:
    depths: list[int] = []
    for parent in parents:
        depths.append(depths[(parent - 1) // env.num_actions] + 1 if parent else 0)
    levels = tuple(np.flatnonzero(np.equal(depths, depth)) for depth in range(max(depths) + 1))
    sequences, payoffs = concatenated(paid)
    pays = payoffs.any(axis=1)
    return GameTree(
        env, concatenated(views), np.array(parents), levels, sequences[pays], payoffs[pays]
    )

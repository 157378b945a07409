"""Matches between two agents, or of one alone, many games at once."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.agents.base import Agent
from jaxzero.config.errors import UserError
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep, batch_limit, select

MAX_GAMES = 1_000_000
Z_95 = 1.959964


@dataclasses.dataclass(frozen=True)
class Match:
    """A result, from the first agent's side. A win is a return above 0. Intervals are 95%."""

    games: int
    wins: int
    draws: int
    losses: int
    mean_return: float
    return_interval: tuple[float, float]
    """By the normal approximation."""
    score: float
    """A point for a win and half for a draw, per game."""
    score_interval: tuple[float, float]
    """Wilson's. With draws it is wider than it need be."""
    truncated: int
    """Games that hit the move limit, scored as they stood."""
    distinct_games: int
    """Agents with no randomness repeat their games, and the interval then overstates the proof."""


def play_match(
    env: Env, agent: Agent, opponent: Agent | None, games: int, key: Array, opening_moves: int = 0
) -> Match:
    """Plays `games` games, with `agent` moving first in half of them (and in the odd one).

    Args:
        opponent: `None` in a one-player game.
        opening_moves: start each game with this many random moves, the same for both seatings.
    """
    seatings = [(agent,)] if opponent is None else [(agent, opponent), (opponent, agent)]
    if env.num_players != (seats := len(seatings)):
        fix = {1: "give no opponent", 2: "give an opponent"}.get(env.num_players, "choose another")
        raise UserError(f"{env.name} is a {env.num_players}-player game; {fix}")
    if not 1 <= games <= MAX_GAMES:
        raise UserError(f"games is {games}; it must be from 1 to {MAX_GAMES}")
    if not 0 <= opening_moves < env.max_moves:
        raise UserError(f"opening_moves is {opening_moves}; it must be 0 to {env.max_moves - 1}")
    rounds = math.ceil(games / seats / batch_limit(env))
    batch = math.ceil(games / seats / rounds)
    returns, truncated, records = [], [], []
    for round_key in jax.random.split(key, rounds):
        start = _start(BatchedEnv(env), batch, opening_moves, round_key)
        for seat, players in enumerate(seatings):
            played = _play_out(BatchedEnv(env), players, start, jax.random.fold_in(round_key, seat))
            returns.append(played[0][:, seat])
            truncated.append(played[1])
            records.append(played[2] ^ seat)

    def kept(columns: list[np.ndarray]) -> np.ndarray:
        """The first `games` games, with the seatings interleaved."""
        return np.reshape(columns, (rounds, seats, batch)).swapaxes(1, 2).ravel()[:games]

    outcomes = kept(returns)
    wins, losses = int(np.sum(outcomes > 0)), int(np.sum(outcomes < 0))
    score = (games + wins - losses) / (2 * games)
    mean, radius = float(outcomes.mean()), Z_95 * float(outcomes.std()) / math.sqrt(games)
    return Match(
        games=games,
        wins=wins,
        draws=games - wins - losses,
        losses=losses,
        mean_return=mean,
        return_interval=(mean - radius, mean + radius),
        score=score,
        score_interval=wilson_interval(score, games),
        truncated=int(kept(truncated).sum()),
        distinct_games=len(set(kept(records))),
    )


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    weight = Z_95**2 / trials
    centre = (share + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)


def _play_out(
    batched: BatchedEnv, players: tuple[Agent, ...], start: tuple[Games, TimeStep], key: Array
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One game per lane: its returns `[B, players]`, whether it was truncated, and a hash of it.

    The loop is on the host so that only the player to move thinks, and may do so on the host.
    """
    games, now = start
    batch = len(games.moves)
    carries = [player.init(batch) for player in players]
    going, truncated = np.ones(batch, bool), np.zeros(batch, bool)
    returns = np.zeros((batch, len(players)))
    record = _hashes(now)
    while going.any():
        key, act_key, step_key = jax.random.split(key, 3)
        # A lane whose game is over has begun another, in which any legal move will do.
        actions = np.asarray(now.legal).argmax(axis=1)
        for seat, player in enumerate(players):
            if (to_move := going & (np.asarray(now.player) == seat)).any():
                decision, carry = player.act(player.params, carries[seat], act_key, now)
                carries[seat] = _select(to_move, carry, carries[seat])
                actions = np.where(to_move, decision.action, actions)
        if not np.asarray(now.legal)[np.arange(batch), actions].all():
            raise UserError("an agent chose an illegal move; mask its choice with timestep.legal")
        games, after, now = _step(batched, games, actions, step_key)
        returns += going[:, None] * np.asarray(after.rewards)
        truncated |= going & np.asarray(after.truncated)
        record = np.where(going, record * 1_000_003 + actions + _hashes(after), record)
        going &= ~(np.asarray(after.terminated) | np.asarray(after.truncated))
    return returns, truncated, record


def _hashes(now: TimeStep) -> np.ndarray:
    return np.array([hash(view.tobytes()) for view in np.asarray(now.observation)])


_select = jax.jit(select)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _start(
    batched: BatchedEnv, batch: int, random_moves: int, key: Array
) -> tuple[Games, TimeStep]:
    games = batched.after_random_moves(jax.random.fold_in(key, 2), batch, random_moves)
    return games, batched.observe(games)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    batched: BatchedEnv, games: Games, actions: Array, key: Array
) -> tuple[Games, TimeStep, TimeStep]:
    games, after = batched.step(games, jnp.int32(actions), key)
    return games, after, batched.observe(games)

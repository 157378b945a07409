"""Plays the moves of a record again, one at a time on the host."""

import functools

import jax
import numpy as np
from jax import Array

from jaxzero._utils.trees import differ
from jaxzero.envs.base import CHANCE, Env, State, moves_left
from jaxzero.envs.batched import unpaid
from jaxzero.errors import UserError
from jaxzero.games.chess_notations import chess_game_of
from jaxzero.games.notations import board_game_of
from jaxzero.records.base import GameRecord

MAX_RECORD_MOVES = 10_000
"""The most actions and chance outcomes that are read for one game."""
STARTS_COMPARED = 16
"""How many starts of a game are drawn to find out whether its start is random."""


def replay(record: GameRecord) -> list[State]:
    """Returns the state before each of a record's moves, and then the last, on the host.

    Raises:
        UserError: If a move is illegal, or if moves alone do not fix the game's positions.
    """
    env = record.env
    if not is_replayable(env):
        raise UserError(
            f"moves alone do not fix a position of {env.name}, which does not list its chances; "
            "give a record of another game"
        )
    states = [first_state(env) if record.start is None else jax.device_get(record.start)]
    for number, move in enumerate(record.actions, 1):
        states[-1] = played_on(env, states[-1])
        weights = move_weights(env, states[-1])
        if not (0 <= move < len(weights) and weights[move]):
            raise UserError(f"move {number} of the record is illegal; correct it or stop before it")
        states.append(state_after(env, states[-1], move))
    return states


def is_replayable(env: Env) -> bool:
    """Returns whether a game's actions and listed chance outcomes fix its positions."""
    return not (env.emulated or env.random_steps or _has_random_start(env))


def first_state(env: Env) -> State:
    """Returns the state at the start of a game."""
    return jax.device_get(_init(env))


def played_on(env: Env, state: State) -> State:
    """Returns the state from which a record goes on.

    Chess players need not claim a draw, and Go players may resume a game after two passes.
    """
    if game := board_game_of(env):
        return game.resumed(state)
    chess = chess_game_of(env)
    return state if chess is None else chess.playable(state)


def move_weights(env: Env, state: State) -> np.ndarray:
    """Returns the probability of each outcome at chance's turn, or else the legal mask."""
    if state.player == CHANCE and not state.finished:
        return np.asarray(_chances(env, state))
    return moves_left(state)


def state_after(env: Env, state: State, move: int) -> State:
    """Returns the state after a legal action, or after an outcome if chance is to move."""
    if chess := chess_game_of(env):
        return chess.after(state, move)
    step = _chance_step if state.player == CHANCE else _step
    return jax.device_get(step(env, state, np.int32(move)))


def _has_random_start(env: Env) -> bool:
    return chess_game_of(env) is None and bool(_starts_differ(env))


@functools.partial(jax.jit, static_argnums=0)
def _starts_differ(env: Env) -> Array:
    # The boards of pgx's games differ only in the ids of the players, so views are compared.
    starts = jax.vmap(env.init)(jax.random.split(jax.random.key(0), STARTS_COMPARED))
    seen = starts if env.hidden_information else (jax.vmap(env.observe)(starts), starts.player)
    return differ(seen, jax.tree.map(lambda x: x[::-1], seen)).any()


@functools.partial(jax.jit, static_argnums=0)
def _init(env: Env) -> State:
    return env.init(jax.random.key(0))


@functools.partial(jax.jit, static_argnums=0)
def _step(env: Env, state: State, action: Array) -> State:
    return env.step(state, action, jax.random.key(0))


@functools.partial(jax.jit, static_argnums=0)
def _chance_step(env: Env, state: State, outcome: Array) -> State:
    return env.chance_step(unpaid(state), outcome)


@functools.partial(jax.jit, static_argnums=0)
def _chances(env: Env, state: State) -> Array:
    return env.chances(state)

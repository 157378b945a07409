"""Gives the turn to either colour in Go, Othello, Hex and Gomoku, as GTP's controllers may."""

import functools

import jax
import numpy as np

from jaxzero.envs.base import Env, State
from jaxzero.games.notations import BoardGame


def with_player(game: BoardGame, state: State, player: int) -> State:
    """Returns the position of `state`, which is on the host, with `player` to move.

    A change of turn is not a pass, so in Go it brings the end no nearer. It does lift a ko's ban,
    which binds only the other player. A finished game stays as it is.
    """
    if state.player == player or state.finished:
        return state
    if game.kind == "go":
        return jax.device_get(game.set_up(*game.stones(state), player))
    if game.passes_are_forced:
        return jax.device_get(_after_pass(game.env, state))
    # Gomoku's board lists the current player's stones first, and Hex's holds their colours.
    board = state.board[::-1] if game.kind == "gomoku" else state.board
    return state._replace(board=board, player=np.int32(player))  # type: ignore[arg-type]


@functools.partial(jax.jit, static_argnums=0)
def _after_pass(env: Env, state: State) -> State:
    return env.step(state, jax.numpy.int32(env.num_actions - 1), jax.random.key(0))

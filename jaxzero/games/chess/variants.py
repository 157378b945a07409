"""All that jaxzero knows of how pgx stores a game of chess or of Gardner chess.

pgx numbers the squares file by file, and turns the board so that the current player is at the
bottom, with positive pieces. Its own FEN readers compile anew at each call, and put the usual start
into a position's history, so positions are set up here from its rules' parts.
"""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from pgx import State as PgxState


class Fields(NamedTuple):
    """A position as pgx holds it, from the current player's side."""

    board: ArrayLike
    """The piece on each square, `[size * size]`, from 1 for a pawn to 6 for a king."""
    colour: ArrayLike
    halfmove_clock: ArrayLike
    move_number: ArrayLike
    castling: ArrayLike = np.zeros((2, 2), bool)
    """The queenside and kingside rights of the current player, and then those of the other."""
    en_passant: ArrayLike = -1


class Variant(abc.ABC):
    """One of pgx's two games of chess. pgx is imported late, because that starts JAX's backend."""

    name: str
    """The value of an engine's `UCI_Variant` option."""
    size: int
    first_fen: str

    @abc.abstractmethod
    def fields(self, state: PgxState) -> Fields:
        """Returns the position in pgx's state."""

    @abc.abstractmethod
    def history(self, state: PgxState) -> Array:
        """Returns the latest boards, `[8, size * size]`, from the present one backwards."""

    @abc.abstractmethod
    def set_up(self, fields: Fields) -> PgxState:
        """Returns pgx's state for a position with no history, in which White is its player 0."""

    @abc.abstractmethod
    def targets(self) -> np.ndarray:
        """Returns the square that each action moves to, `[size * size, actions per square]`."""

    def with_step_count(self, state: PgxState, count: np.int32) -> PgxState:
        """Returns the state as if `count` moves had been played, for pgx's limit on them."""
        return state.replace(_step_count=count)


class Chess(Variant):
    """Standard chess."""

    name, size = "chess", 8
    first_fen = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"

    def fields(self, state: PgxState) -> Fields:
        game = state._x
        counts = game.halfmove_count, game.fullmove_count
        return Fields(game.board, game.color, *counts, game.castling_rights, game.en_passant)

    def history(self, state: PgxState) -> Array:
        return state._x.board_history

    def set_up(self, fields: Fields) -> PgxState:
        from pgx._src.games import chess as rules
        from pgx.chess import State

        blank = rules.GameState()
        game = rules.GameState(
            board=fields.board,
            color=fields.colour,
            halfmove_count=fields.halfmove_clock,
            fullmove_count=fields.move_number,
            castling_rights=fields.castling,
            en_passant=fields.en_passant,
            hash_history=jnp.zeros_like(blank.hash_history),
            board_history=jnp.zeros_like(blank.board_history),
        )
        legal = rules._legal_action_mask(game)
        game = rules._update_history(game)._replace(legal_action_mask=legal)
        return State(
            _x=game,
            current_player=fields.colour,
            legal_action_mask=legal,
            terminated=rules.Game().is_terminal(game),
            rewards=rules.Game().rewards(game),
        )

    def targets(self) -> np.ndarray:
        from pgx._src.games.chess import FROM_PLANE

        return np.asarray(FROM_PLANE)

    def with_step_count(self, state: PgxState, count: np.int32) -> PgxState:
        return state.replace(_step_count=count, _x=state._x._replace(step_count=count))


class Gardner(Variant):
    """Gardner's chess on five by five squares, with no castling and no double step."""

    name, size = "gardner", 5
    first_fen = "rnbqk/ppppp/5/PPPPP/RNBQK w - - 0 1"

    def fields(self, state: PgxState) -> Fields:
        return Fields(state._board, state._turn, state._halfmove_count, state._fullmove_count)

    def history(self, state: PgxState) -> Array:
        return state._board_history

    def set_up(self, fields: Fields) -> PgxState:
        from pgx import gardner_chess as rules

        blank = rules.State()
        state = rules.State(
            current_player=fields.colour,
            _board=fields.board,
            _turn=fields.colour,
            _halfmove_count=fields.halfmove_clock,
            _fullmove_count=fields.move_number,
            _hash_history=jnp.zeros_like(blank._hash_history),
            _board_history=jnp.zeros_like(blank._board_history),
        )
        state = state.replace(
            _possible_piece_positions=rules._possible_piece_positions(state),
            _zobrist_hash=rules._zobrist_hash(state),
        )
        state = state.replace(legal_action_mask=rules._legal_action_mask(state))
        return rules._check_termination(rules._update_history(state))

    def targets(self) -> np.ndarray:
        from pgx.gardner_chess import TO_MAP

        return np.asarray(TO_MAP)


VARIANTS = {"chess": Chess(), "gardner_chess": Gardner()}
"""The variants, by pgx's names for them."""

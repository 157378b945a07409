"""pgx's chess and Gardner chess, with the notations that people and engines use."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from jaxzero._utils.lazy import LazySequence
from jaxzero.envs.adapters.pgx import PgxEnv
from jaxzero.envs.base import State, moves_left
from jaxzero.errors import UserError
from jaxzero.games.chess.drawing import draw_board, squares_as_seen
from jaxzero.games.chess.moves import Move, moves_meant, san
from jaxzero.games.chess.position import BLACK, WHITE, ChessPosition, Square, colour_of, parse_fen
from jaxzero.games.chess.variants import VARIANTS, Fields
from jaxzero.viz.scene import Scene
from jaxzero.viz.svg import Drawing

PIECES = ".PNBRQK"
"""The letter for each of pgx's numbers."""
UNDERPROMOTIONS = "RRRBBBNNN"
"""The piece that each of a square's first nine actions promotes to. Any other makes a queen."""
MOVES_TO_SPARE = 64
"""How far `playable` keeps a position from pgx's move limit, so that a search does not meet it."""


class ChessGame(PgxEnv):
    """pgx's chess or Gardner chess, in which player 0 is White.

    The methods that are not `Env`'s run on the host, and take one state with no batch axis.

    Attributes:
        variant: The game's name in an engine's `UCI_Variant` option, `chess` or `gardner`.
        size: The number of files, and of ranks.
        first_fen: The FEN of the usual start.
    """

    def __init__(self, game: str) -> None:
        super().__init__(game)
        self._variant = variant = VARIANTS[game]
        self.variant, self.size, self.first_fen = variant.name, variant.size, variant.first_fen
        self._targets = variant.targets()

    def scene(self, state: State, seat: int) -> Scene:
        now, before = np.asarray(self._variant.history(state.board[0]))[:2]
        changed = np.flatnonzero(now != before).tolist() if before.any() else []
        last_move = {self._square(index, int(state.player)) for index in changed}
        return [draw_board(self.position_of(state), last_move, seat)]

    def show(self, state: State, seat: int | None = None) -> Drawing:
        """Draws the board from the side of `seat`, which is White's by default."""
        return super().show(state, seat or WHITE)

    def move_names(self, state: State) -> Sequence[str]:
        """Returns the SAN of each legal action. The others keep their numbers."""
        legal = moves_left(state)
        return LazySequence(
            self.num_actions,
            lambda action: self.san_of(state, action) if legal[action] else str(action + 1),
        )

    def clicks(self, state: State, seat: int) -> dict[int, tuple[int, int]]:
        """Returns each legal action's two cells, which are numbered row by row in the scene."""
        squares = [square for row in squares_as_seen(self.size, seat) for square in row]
        return {
            action: (squares.index(move.origin), squares.index(move.target))
            for move, action in self.legal_moves(state).items()
        }

    def start(self) -> State:
        """Returns the state at the usual start."""
        return jax.device_get(_start(self))

    def after(self, state: State, action: int) -> State:
        """Returns the state after a legal action in an unfinished game."""
        return jax.device_get(_step(self, state, np.int32(action)))

    def playable(self, state: State) -> State:
        """Returns the state as a game goes on in which no draw is claimed and moves have no limit.

        The result is finished only by checkmate or stalemate. It keeps its history, so a search
        from it still knows which moves repeat a position.
        """
        if state.finished and not np.any(state.rewards):
            inner, white = state.board
            # pgx marks every action as legal in a finished game.
            legal = jax.device_get(_set_up(self, self._variant.fields(inner)).legal)
            over = ~legal.any()
            board = inner.replace(terminated=over, truncated=np.False_), white
            state = state._replace(board=board, legal=legal, terminated=over, truncated=np.False_)
        return self._with_moves_counted(state, self.moves_counted(state))

    def moves_counted(self, state: State) -> int:
        """Returns the number of moves that count towards `max_moves`, as for `TimeStep.moves`."""
        return int(state.board[0]._step_count)

    def position_of(self, state: State) -> ChessPosition:
        """Returns the pieces, the player, the rights and the counts of a state."""
        fields = Fields(*map(np.asarray, self._variant.fields(state.board[0])))
        board, player, clock, number, rights, passed = (np.asarray(x).tolist() for x in fields)
        pieces = {}
        for index, piece in enumerate(board):
            if piece:
                letter, is_black = PIECES[abs(piece)], (piece > 0) == (player == BLACK)
                pieces[self._square(index, player)] = letter.lower() if is_black else letter
        held = [*rights[player][::-1], *rights[1 - player][::-1]]
        castling = "".join(right for right, has in zip("KQkq", held, strict=True) if has)
        en_passant = self._square(passed, player) if passed >= 0 else None
        return ChessPosition(self.size, pieces, player, castling, en_passant, clock, number)

    def fen_of(self, state: State) -> str:
        """Returns the FEN of a state."""
        return self.position_of(state).fen

    def state_of(self, fen: str) -> State:
        """Returns the state that a FEN describes. It is finished if the rules end the game there.

        Raises:
            UserError: If the FEN is malformed, of another size, or of an illegal position.
        """
        position = parse_fen(fen, self.size)
        if position.fen == self.first_fen:
            return self.start()
        player, passed = position.player, position.en_passant
        board = np.zeros(self.size**2, np.int32)
        for square, piece in position.pieces.items():
            sign = 1 if colour_of(piece) == player else -1
            board[self._index(square, player)] = sign * PIECES.index(piece.upper())
        rights = np.array([[right in position.castling for right in two] for two in ("QK", "qk")])
        own_first = rights[[player, 1 - player]]
        clock, number = np.int32(position.halfmove_clock), np.int32(position.move_number)
        en_passant = np.int32(-1 if passed is None else self._index(passed, player))
        fields = Fields(board, np.int32(player), clock, number, own_first, en_passant)
        state = jax.device_get(_set_up(self, fields))
        return self._with_moves_counted(state, 2 * (position.move_number - 1) + player)

    def legal_moves(self, state: State) -> dict[Move, int]:
        """Returns the action for each legal move. A finished game has none."""
        actions = np.flatnonzero(moves_left(state)).tolist()
        return {self._move(state, action): action for action in actions}

    def uci_of(self, state: State, action: int) -> str:
        """Returns a legal action in UCI's notation, such as `g1f3` or `e7e8q`."""
        return self._move(state, action).uci

    def san_of(self, state: State, action: int, after: State | None = None) -> str:
        """Returns a legal action in SAN, such as `Nf3`, `O-O` or `e8=Q+`.

        The sign for check needs the state `after` the action, which is computed if it is not given.
        """
        name = san(self._move(state, action), self.position_of(state), self.legal_moves(state))
        after = self.after(state, action) if after is None else after
        if np.any(after.rewards):
            return f"{name}#"
        return f"{name}+" if self.position_of(after).in_check(int(after.player)) else name

    def action_of(self, state: State, text: str) -> int:
        """Returns the action for a move that is written in SAN or in UCI's notation.

        Raises:
            UserError: If the text names no legal move, or more than one.
        """
        if len(meant := self.actions_meant(state, text)) == 1:
            return meant[0]
        if meant:
            choices = " or ".join(sorted(self.san_of(state, action) for action in meant))
            raise UserError(f"{text[:20]!r} is ambiguous; write {choices}")
        if state.finished:
            raise UserError(f"{text[:20]!r} follows the end of the game; stop before it")
        raise UserError(
            f"{text[:20]!r} is not a legal move in {self.fen_of(state)!r}; "
            "write a legal one in SAN, as in Nf3, or by its squares, as in g1f3"
        )

    def actions_meant(self, state: State, text: str) -> list[int]:
        """Returns the legal actions that fit a written move. An ambiguous one has several."""
        legal = self.legal_moves(state)
        return [legal[move] for move in moves_meant(text, self.position_of(state), legal)]

    def _with_moves_counted(self, state: State, moves: int) -> State:
        (inner, white), count = state.board, np.int32(min(moves, self.max_moves - MOVES_TO_SPARE))
        return state._replace(board=(self._variant.with_step_count(inner, count), white))

    def _move(self, state: State, action: int) -> Move:
        origin, plane = divmod(int(action), self._targets.shape[1])
        target, player = int(self._targets[origin, plane]), int(state.player)
        piece = PIECES[np.asarray(self._variant.fields(state.board[0]).board)[origin]]
        promotion = ""
        if piece == "P" and target % self.size == self.size - 1:
            promotion = UNDERPROMOTIONS[plane] if plane < len(UNDERPROMOTIONS) else "Q"
        return Move(self._square(origin, player), self._square(target, player), promotion)

    def _square(self, index: int, player: int) -> Square:
        file, rank = divmod(index, self.size)
        return Square(file, self.size - 1 - rank if player == BLACK else rank)

    def _index(self, square: Square, player: int) -> int:
        rank = self.size - 1 - square.rank if player == BLACK else square.rank
        return square.file * self.size + rank


@functools.partial(jax.jit, static_argnums=0)
def _start(game: ChessGame) -> State:
    return game.init(jax.random.key(0))


@functools.partial(jax.jit, static_argnums=0)
def _step(game: ChessGame, state: State, action: jax.Array) -> State:
    return game.step(state, action, jax.random.key(0))


@functools.partial(jax.jit, static_argnums=0)
def _set_up(game: ChessGame, fields: Fields) -> State:
    return game._from_pgx(game._variant.set_up(fields), first=jax.numpy.int32(0))

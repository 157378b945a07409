"""Turns positions that are written as sequences of moves into batches of timesteps."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.trees import select
from jaxzero.envs.base import CHANCE, Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep, awaits_chance
from jaxzero.errors import UserError
from jaxzero.evaluation.chess_lists import ChessNotation, with_numbered_moves
from jaxzero.evaluation.device_batches import batch_size
from jaxzero.evaluation.position_files import Notation, Position, parse_position_file
from jaxzero.games.chess_notations import chess_game_of

NO_MOVE = -1
"""The padding after the last move of a position."""
MAX_TURNS = 10_000
"""The largest number of actions and chance outcomes that a position may be written with."""


def read_positions(env: Env, path: Path) -> list[Position]:
    """Reads the positions in a text or CSV file, skipping titles, comments and blank lines.

    The moves are taken from the column headed `moves`, or else from the first column. The start
    of the game is written as `-`, or is left empty if a solved position's results follow it.
    Whether the moves are legal is checked later, by `timesteps`.

    Args:
        env: The game, which gives the names of the moves.
        path: The file, with one position on each line.

    Returns:
        The positions, in the order of the file.

    Raises:
        UserError: If the file holds no positions, or if a line could be read in two ways.
    """
    notation = Notation if chess_game_of(env) is None else ChessNotation
    if not (positions := parse_position_file(path, notation(set(_turn_names(env))))):
        raise UserError(f"{path} holds no positions; write one per line, as moves such as 4453")
    return positions


def timesteps(
    env: Env, positions: Sequence[Position], size: int | None = None
) -> Iterator[tuple[slice, TimeStep]]:
    """Plays the moves of each position, and yields the resulting timesteps in batches.

    Args:
        env: The game to play the moves in.
        positions: The positions, each written as the moves that lead to it.
        size: The batch size. By default it is chosen to suit the device.

    Yields:
        The slice of `positions` that a batch holds, and that batch, with leaves `[size, ...]`.
        The last batch is padded with repeats.

    Raises:
        UserError: If a move is unknown or illegal, if the game is over, or if chance moves next.
    """
    if env.random_steps and (moved := [p for p in positions if p.moves not in ("", "-")]):
        raise UserError(
            f"{moved[0].place}moves alone do not fix a position of {env.name}, which does not "
            "list its chances; only its start, -, can be given"
        )
    size = size or batch_size(env, len(positions))
    names = _turn_names(env)
    numbers = {name: number for number, name in enumerate(names)}
    length = MAX_TURNS if env.num_outcomes else min(env.max_moves, MAX_TURNS)
    for start in range(0, len(positions), size):
        batch = positions[start : start + size]
        turns = np.full((len(batch), length), NO_MOVE, np.int32)
        for row, position in zip(turns, batch, strict=True):
            if chess := chess_game_of(env):
                position = with_numbered_moves(chess, position, numbers)
            written = _parse_turns(position, numbers)[:length]
            row[: len(written)] = written
        now, played = _play_turns(BatchedEnv(env), np.resize(turns, (size, length)))
        played, finished, at_chance = (
            np.asarray(x)[: len(batch)] for x in (played, now.finished, now.player == CHANCE)
        )
        illegal = played < np.sum(turns != NO_MOVE, axis=1)
        if (faulty := finished | illegal | at_chance).any():
            first = faulty.argmax()
            name = names[turns[first, played[first]]] if illegal[first] else None
            raise _unplayable_error(batch[first], played[first], finished[first], name)
        yield slice(start, start + len(batch)), now


def _turn_names(env: Env) -> list[str]:
    """Returns the actions' names, followed by the outcomes' names that differ from them."""
    return list(dict.fromkeys([*env.action_names, *env.outcome_names]))


def _parse_turns(position: Position, numbers: dict[str, int]) -> list[int]:
    moves = position.moves
    names = Notation(numbers).split(moves)
    if len(names) > MAX_TURNS:
        raise UserError(f"{position.place}the limit is {MAX_TURNS} moves; give fewer")
    try:
        return [numbers[name] for name in names]
    except KeyError as error:
        first, *_, last = numbers
        known = (
            ", ".join(numbers)
            if len(numbers) < 10 and not first.isdecimal()
            else f"{first} to {last}"
        )
        raise UserError(
            f"{position.place}{error.args[0][:20]!r} in {moves[:60]!r} is not a move; "
            f"moves are {known}"
        ) from None


def _unplayable_error(
    position: Position, played: int, finished: bool, illegal: str | None
) -> UserError:
    where = f"{position.place}in {position.moves[:60]!r}"
    if finished:
        return UserError(
            f"{where} the game is over after move {played}; give an unfinished position"
        )
    if illegal is None:
        return UserError(f"{where} chance moves next; add its outcome")
    fix = "correct it or stop before it"
    return UserError(f"{where} move {played + 1} ({illegal}) is illegal; {fix}")


@functools.partial(jax.jit, static_argnums=0)
def _play_turns(batched: BatchedEnv, turns: Array) -> tuple[TimeStep, Array]:
    """Plays each row of `turns` `[B, T]`, stopping at an illegal move or at the end of the game.

    Returns:
        The positions reached, and the number of turns that were played in each, `[B]`.
    """
    env, lanes = batched.env, jnp.arange(len(turns))
    keys = jnp.repeat(jax.random.key(0)[None], len(turns))
    outcomes = {name: outcome for outcome, name in enumerate(env.outcome_names)}
    outcome_of = jnp.array([outcomes.get(name, NO_MOVE) for name in _turn_names(env)])

    def play_turn(number: Array, carry: tuple[Games, Array]) -> tuple[Games, Array]:
        (state, moves), played = carry
        written, at_chance = turns[:, number], awaits_chance(state)
        after = jax.vmap(env.step)(state, written, keys)
        legal = (written < env.num_actions) & state.legal[lanes, written]
        if env.num_outcomes:
            outcome = outcome_of[written]
            possible = (outcome != NO_MOVE) & (jax.vmap(env.chances)(state)[lanes, outcome] > 0)
            drawn = jax.vmap(env.chance_step)(state, outcome)
            after, legal = select(at_chance, (drawn, possible), (after, legal))
        playable = (written != NO_MOVE) & legal & ~state.finished & (played == number)
        return select(playable, (batched.limited(after, moves + ~at_chance), played + 1), carry)

    zeros, longest = jnp.zeros_like(lanes), jnp.max(jnp.sum(turns != NO_MOVE, axis=1))
    start = Games(jax.vmap(env.init)(keys), zeros), zeros
    games, played = jax.lax.fori_loop(0, longest, play_turn, start)
    return batched.observe(games), played

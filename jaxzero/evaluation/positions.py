"""Positions as people write them: the moves played, alone or a line each in a file."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.config.errors import UserError
from jaxzero.config.files import read_text
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep, batch_limit, select

# A no-break space before a digit is a spreadsheet's thousands mark, and must not end the moves.
FIRST_CELL = re.compile(r"""[^\S\t]*("[^"]*"|'[^']*'|(?:[^\s,;]|[\xa0\u202f]\d)*)(.*)""")
LATER_CELL = re.compile(r"""[^\s,;"']+""")
NO_MOVE = -1


class Position(NamedTuple):
    moves: str
    """Action names run together (`4453`), or joined by `-` if some are longer (`20-19`)."""
    columns: tuple[str, ...] = ()
    """What followed the moves on their line."""
    place: str = ""
    """Where it was written, to begin an error with."""


def read_positions(path: Path) -> list[Position]:
    """The positions in a text or CSV file, less its header, comments and blank lines.

    The start of the game is written `-`, or left out before a solved line's results.
    """
    positions: list[Position] = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        [(cell, rest), *_] = FIRST_CELL.findall(line)
        moves, columns = cell.strip("\"' "), tuple(LATER_CELL.findall(rest))
        place = f"{path}, line {number}: "
        if not moves and not columns and line.strip() != '""':
            continue
        if not moves and columns and columns[0].lower().strip("wdlx"):
            raise UserError(f"{place}the first column is empty; put the moves there, or - for none")
        is_heading = not positions and moves not in ("", "-") and not re.search(r"\d", moves)
        if not is_heading and not moves.startswith("#"):
            positions.append(Position(moves, columns, place))
    if not positions:
        raise UserError(f"{path} holds no positions; write one per line, as moves such as 4453")
    return positions


def timesteps(env: Env, positions: Sequence[Position]) -> Iterator[tuple[slice, TimeStep]]:
    """Plays out `positions` in batches of one size, refusing any that is illegal or finished.

    Yields:
        Which positions a batch holds, and the batch; the last is filled up with repeats.
    """
    size = min(batch_limit(env), len(positions))
    numbers = {name: action for action, name in enumerate(env.action_names)}
    for start in range(0, len(positions), size):
        some = positions[start : start + size]
        actions = np.full((len(some), env.max_moves), NO_MOVE, np.int32)
        for row, position in zip(actions, some, strict=True):
            moves = _actions(position, numbers)[: env.max_moves]
            row[: len(moves)] = moves
        now = _play(BatchedEnv(env), np.resize(actions, (size, env.max_moves)))
        played, finished = (np.asarray(x)[: len(some)] for x in (now.moves, now.finished))
        if (faulty := finished | (played < np.sum(actions != NO_MOVE, axis=1))).any():
            first = faulty.argmax()
            raise _unplayable(env, some[first], actions[first], played[first], finished[first])
        yield slice(start, start + len(some)), now


def _actions(position: Position, numbers: dict[str, int]) -> list[int]:
    moves = "" if position.moves == "-" else position.moves
    run_together = not moves or ("-" not in moves and all(len(name) == 1 for name in numbers))
    try:
        return [numbers[name] for name in (moves if run_together else moves.split("-"))]
    except KeyError as error:
        first, *_, last = numbers
        raise UserError(
            f"{position.place}{error.args[0][:20]!r} in {moves[:60]!r} is not a move; "
            f"moves are {first} to {last}"
        ) from None


def _unplayable(
    env: Env, position: Position, actions: np.ndarray, played: int, finished: bool
) -> UserError:
    where = f"{position.place}in {position.moves[:60]!r}"
    if finished:
        return UserError(f"{where} the game is over after move {played}; give an unfinished one")
    name = env.action_names[actions[played]]
    return UserError(f"{where} move {played + 1} ({name}) is illegal; correct it or stop before it")


@functools.partial(jax.jit, static_argnums=0)
def _play(batched: BatchedEnv, actions: Array) -> TimeStep:
    """Each row of `actions` `[B, max_moves]`, up to its first illegal move or the game's end."""
    key, lanes = jax.random.key(0), jnp.arange(len(actions))

    def move(number: Array, games: Games) -> Games:
        action = actions[:, number]
        playable = (action != NO_MOVE) & games.state.legal[lanes, action] & ~games.state.finished
        return select(
            playable & (games.moves == number), batched.advance(games, action, key), games
        )

    longest = jnp.max(jnp.sum(actions != NO_MOVE, axis=1))
    return batched.observe(jax.lax.fori_loop(0, longest, move, batched.init(key, len(actions))))

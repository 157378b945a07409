"""Positions as people write them: the moves played, alone or a line each in a file."""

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
from jaxzero.evaluation.device_batches import batch_size
from jaxzero.evaluation.position_files import Notation, Position, positions_in

NO_MOVE = -1
MAX_TURNS = 10_000


def read_positions(env: Env, path: Path) -> list[Position]:
    """The positions in a text or CSV file, less its titles, header, comments and blank lines.

    The moves are in the column headed `moves`, or else in the first. The start of the game is
    written `-`, or left out before a solved line's results.
    """
    if not (positions := positions_in(path, Notation(set(_turn_names(env))))):
        raise UserError(f"{path} holds no positions; write one per line, as moves such as 4453")
    return positions


def timesteps(
    env: Env, positions: Sequence[Position], size: int | None = None
) -> Iterator[tuple[slice, TimeStep]]:
    """Plays out `positions` in batches of one size, refusing any that is illegal or finished.

    Args:
        size: of a batch; by default, one that suits the device.

    Yields:
        Which positions a batch holds, and the batch; the last is filled up with repeats.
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
        some = positions[start : start + size]
        turns = np.full((len(some), length), NO_MOVE, np.int32)
        for row, position in zip(turns, some, strict=True):
            written = _turns(position, numbers)[:length]
            row[: len(written)] = written
        now, played = _play(BatchedEnv(env), np.resize(turns, (size, length)))
        played, finished, rolling = (
            np.asarray(x)[: len(some)] for x in (played, now.finished, now.player == CHANCE)
        )
        illegal = played < np.sum(turns != NO_MOVE, axis=1)
        if (faulty := finished | illegal | rolling).any():
            first = faulty.argmax()
            name = names[turns[first, played[first]]] if illegal[first] else None
            raise _unplayable(some[first], played[first], finished[first], name)
        yield slice(start, start + len(some)), now


def _turn_names(env: Env) -> list[str]:
    """The actions, and then the outcomes that share no name with one."""
    return list(dict.fromkeys([*env.action_names, *env.outcome_names]))


def _turns(position: Position, numbers: dict[str, int]) -> list[int]:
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


def _unplayable(position: Position, played: int, finished: bool, illegal: str | None) -> UserError:
    where = f"{position.place}in {position.moves[:60]!r}"
    if finished:
        return UserError(f"{where} the game is over after move {played}; give an unfinished one")
    if illegal is None:
        return UserError(f"{where} chance moves next; add its outcome")
    fix = "correct it or stop before it"
    return UserError(f"{where} move {played + 1} ({illegal}) is illegal; {fix}")


@functools.partial(jax.jit, static_argnums=0)
def _play(batched: BatchedEnv, turns: Array) -> tuple[TimeStep, Array]:
    """Each row of `turns` `[B, T]` up to an illegal one or the game's end, and how many that is."""
    env, lanes = batched.env, jnp.arange(len(turns))
    keys = jnp.repeat(jax.random.key(0)[None], len(turns))
    outcomes = {name: outcome for outcome, name in enumerate(env.outcome_names)}
    outcome_of = jnp.array([outcomes.get(name, NO_MOVE) for name in _turn_names(env)])

    def turn(number: Array, carry: tuple[Games, Array]) -> tuple[Games, Array]:
        (state, moves), played = carry
        written, rolling = turns[:, number], awaits_chance(state)
        after = jax.vmap(env.step)(state, written, keys)
        legal = (written < env.num_actions) & state.legal[lanes, written]
        if env.num_outcomes:
            outcome = outcome_of[written]
            possible = (outcome != NO_MOVE) & (jax.vmap(env.chances)(state)[lanes, outcome] > 0)
            drawn = jax.vmap(env.chance_step)(state, outcome)
            after, legal = select(rolling, (drawn, possible), (after, legal))
        playable = (written != NO_MOVE) & legal & ~state.finished & (played == number)
        return select(playable, (batched.limited(after, moves + ~rolling), played + 1), carry)

    zeros, longest = jnp.zeros_like(lanes), jnp.max(jnp.sum(turns != NO_MOVE, axis=1))
    start = Games(jax.vmap(env.init)(keys), zeros), zeros
    games, played = jax.lax.fori_loop(0, longest, turn, start)
    return batched.observe(games), played

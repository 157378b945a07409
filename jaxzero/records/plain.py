"""The plain format for records of any game, which has one line of JSON for each game."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

import jax
import numpy as np

from jaxzero._utils.files import read_text
from jaxzero._utils.lazy import LazySequence
from jaxzero.envs.base import CHANCE, Env, State
from jaxzero.errors import UserError, unknown
from jaxzero.games.registry import is_built_in_name, make_env
from jaxzero.records.base import GameRecord
from jaxzero.records.replay import (
    MAX_RECORD_MOVES,
    first_state,
    is_replayable,
    move_weights,
    played_on,
    replay,
    state_after,
)

EXAMPLE = '{"env": "connect-four", "moves": ["4", "4", "5"]}'
FIELDS = ("env", "players", "result", "ending", "moves", "comments")


def read_plain(path: Path, env: Env | None) -> Sequence[GameRecord]:
    """Returns the games in a file. Each is read, and its moves checked, when it is asked for."""
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip()]

    def read(index: int) -> GameRecord:
        number, line = lines[index]
        try:
            return _parse_game(line, env)
        except UserError as error:
            raise UserError(f"{path}, line {number}: {error}") from None

    return LazySequence(len(lines), read)


def encode_plain(records: Sequence[GameRecord]) -> bytes:
    """Returns the contents of a file that holds the games."""
    return "".join(json.dumps(_fields_of(record)) + "\n" for record in records).encode()


def _fields_of(record: GameRecord) -> dict[str, object]:
    env = record.env
    if record.start is not None and is_replayable(env) and not _is_usual_start(env, record.start):
        raise UserError("the plain format cannot hold a set-up position; write SGF or PGN")
    if is_replayable(env):
        names = [_names_at(env, state) for state in replay(record)[:-1]]
    else:
        names = [_names_without_states(env)] * len(record.actions)
        if not all(0 <= move < len(names[0]) for move in record.actions):
            raise UserError(f"the record has a move that {env.name} lacks; correct it")
    fields = {
        "env": env.name,
        "players": list(record.players),
        "result": None if record.result is None else list(map(float, record.result)),
        "ending": record.ending,
        "moves": [each[move] for each, move in zip(names, record.actions, strict=True)],
        "comments": {str(number): text for number, text in sorted(record.comments.items())},
    }
    others = record.original if isinstance(record.original, dict) else {}
    return {name: value for name, value in fields.items() if value or name == "moves"} | others


def _is_usual_start(env: Env, state: State) -> bool:
    seen = [(env.observe(each), each.player, each.legal) for each in (state, first_state(env))]
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, *seen)))


def _names_at(env: Env, state: State) -> Sequence[str]:
    return env.outcome_names if state.player == CHANCE else env.action_names


def _names_without_states(env: Env) -> Sequence[str]:
    if not env.num_outcomes:
        return env.action_names
    # It cannot be told which moves are chance's, so all are numbered.
    return [str(move + 1) for move in range(max(env.num_actions, env.num_outcomes))]


def _parse_game(line: str, given: Env | None) -> GameRecord:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or "moves" not in fields:
        raise UserError(f"it is not a game; write each on one line, as in {EXAMPLE}")
    env = _env_named(fields.get("env"), given)
    moves, players, result = fields["moves"], fields.get("players", []), fields.get("result")
    ending, comments = fields.get("ending", ""), fields.get("comments", {})
    if not _is_list_of(moves, str, int) or len(moves) > MAX_RECORD_MOVES:
        raise UserError(f"give the moves as a list of up to {MAX_RECORD_MOVES:,}, as in {EXAMPLE}")
    if not _is_list_of(players, str) or len(players) not in (0, env.num_players):
        raise UserError(f"give the players as a list of {env.num_players} names")
    is_finite = _is_list_of(result, int, float) and all(abs(each) < math.inf for each in result)
    if result is not None and not (is_finite and len(result) == env.num_players):
        raise UserError(f"give the result as a list of {env.num_players} numbers")
    if not isinstance(ending, str):
        raise UserError('give the ending as a text, such as "resignation"')
    places = set(map(str, range(len(moves) + 1)))
    is_numbered = isinstance(comments, dict) and comments.keys() <= places
    if not is_numbered or not _is_list_of(list(comments.values()), str):
        raise UserError('give each comment by the number of its move, as in {"1": "a fine move"}')
    return GameRecord(
        env=env,
        actions=_parse_moves(env, list(map(str, moves))),
        players=tuple(players),
        result=None if result is None else tuple(result),
        ending=ending,
        comments={int(number): text for number, text in comments.items()},
        original={name: value for name, value in fields.items() if name not in FIELDS},
    )


def _is_list_of(value: object, *kinds: type) -> TypeGuard[list]:
    return isinstance(value, list) and all(type(each) in kinds for each in value)


def _env_named(name: object, given: Env | None) -> Env:
    """Returns the game that a line names. A file never makes jaxzero import or start anything."""
    if given is not None and name in (None, given.name):
        return given
    if given is None and name is None:
        raise UserError(f"it does not say which game it is of; add that, as in {EXAMPLE}")
    is_plain = is_built_in_name(name) and (":" not in str(name) or str(name).startswith("pgx:"))
    named = make_env(str(name)) if is_plain else None
    if given is not None and named is not given:
        raise UserError(
            f"it is a game of {str(name)[:60]}, not of {given.name}; choose an agent for that game"
        )
    if named is None:
        raise UserError(f"{str(name)[:60]!r} is not a built-in game; pass your game as env")
    return named


def _parse_moves(env: Env, written: Sequence[str]) -> tuple[int, ...]:
    state = first_state(env) if is_replayable(env) else None
    names = _names_without_states(env)
    moves = []
    for number, name in enumerate(written, 1):
        if state is not None:
            state = played_on(env, state)
            names = _names_at(env, state)
        if name not in names:
            raise UserError(f"move {number} is an {unknown('move', name[:20], names)}")
        moves.append(move := names.index(name))
        if state is not None:
            if state.finished or not move_weights(env, state)[move]:
                fault = "follows the end of the game" if state.finished else "is illegal"
                raise UserError(f"move {number} ({name}) {fault}; correct it or stop before it")
            state = state_after(env, state, move)
    return tuple(moves)

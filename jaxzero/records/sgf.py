"""Reads and writes games of Go, Othello, Hex and Gomoku in Smart Game Format (SGF)."""

import collections
import dataclasses
import importlib.metadata
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxzero._utils.lazy import LazySequence
from jaxzero.envs.base import Env, State
from jaxzero.errors import UserError
from jaxzero.games.notations import SGF_NUMBERS, BoardGame, board_game, board_game_of
from jaxzero.records import sgf_values as values
from jaxzero.records.base import GameRecord
from jaxzero.records.replay import MAX_RECORD_MOVES, first_state, played_on, replay, state_after
from jaxzero.records.sgf_trees import (
    Node,
    Tree,
    add_text,
    copy_main_line,
    encode_tree,
    main_line,
    read_trees,
    set_text,
    text,
    texts,
)
from jaxzero.records.sgf_values import COLOURS

DEFAULT_SIZES = {"go": 19, "othello": 8, "gomoku": 15, "hex": 11}
SET_UP = {"AE": 0, "AB": 1, "AW": -1}
"""What each set-up property puts on its points: nothing, a black stone or a white stone."""
ENDED_BY = "Ended by: "
"""Introduces an ending for which SGF has no notation, in the comment on the whole game (`GC`)."""


class _Source(NamedTuple):
    """A game as its file had it, with the variations and properties that a record leaves out."""

    tree: Tree
    record: GameRecord
    played: Sequence[int]
    """For each node of the main line, how many of the record's actions lead to it."""


def read_sgf(path: Path, env: Env | None) -> Sequence[GameRecord]:
    """Returns the games in a file. A game's moves are played and checked when it is asked for.

    A game must be of the kind and size of `env`, if that is given, but keeps its own komi.
    """
    trees = read_trees(path)

    def read(index: int) -> GameRecord:
        try:
            return _read_game(trees[index], env)
        except UserError as error:
            place = f"{path}, game {index + 1}" if len(trees) > 1 else path
            raise UserError(f"{place}: {error}") from None

    return LazySequence(len(trees), read)


def encode_sgf(records: Sequence[GameRecord]) -> bytes:
    """Returns the contents of a file with the games, and whatever else their own files held."""
    return b"".join(encode_tree(_tree_of(record)) for record in records)


def _read_game(tree: Tree, env: Env | None) -> GameRecord:
    nodes = list(main_line(tree))
    opening = list(itertools.takewhile(lambda node: not _moves_in(node), nodes))
    header = dict(collections.ChainMap(*nodes[: len(opening) + 1]))
    game = _game_of(header, env)
    moves = [move for node in nodes for move in _moves_in(node)]
    if len(moves) > MAX_RECORD_MOVES:
        raise UserError(f"the game is over the limit of {MAX_RECORD_MOVES:,} moves; shorten it")
    for index, node in enumerate(nodes[len(opening) + 1 :], len(opening) + 1):
        if node.keys() & SET_UP:
            number = sum(len(_moves_in(each)) for each in nodes[:index])
            raise UserError(f"it adds or removes stones after move {number}; end the game there")
    start = _start_of(game, nodes[: len(opening) + 1], header, moves[0][0] if moves else None)

    result, ending = values.parse_result(text(header, "RE"))
    if moves and (how := values.FORFEITING_MOVES.get(moves[-1][1].lower())):
        result, ending = values.parse_result(f"{COLOURS[1 - moves.pop()[0]]}+")[0], how
    if (remark := text(header, "GC")).startswith(ENDED_BY):
        ending = remark.removeprefix(ENDED_BY)

    actions, counts = _play(game, first_state(game.env) if start is None else start, moves)
    numbers = itertools.accumulate(len(_moves_in(node)) for node in nodes)
    played = [counts[min(number, len(moves))] for number in numbers]
    comments = collections.defaultdict(list)
    for node, count in zip(nodes, played, strict=True):
        if comment := text(node, "C"):
            comments[count].append(comment)
    players = text(header, "PB"), text(header, "PW")
    record = GameRecord(
        env=game.env,
        actions=tuple(actions),
        start=start,
        players=players if any(players) else (),
        result=result,
        ending=ending,
        comments={count: "\n".join(each) for count, each in comments.items()},
    )
    return dataclasses.replace(record, original=_Source(tree, record, played))


def _moves_in(node: Node) -> list[tuple[int, str]]:
    """Returns the player and the text of each move in a node, which should have at most one."""
    names = [name for name in node if name in tuple(COLOURS)]
    return [(COLOURS.index(name), written) for name in names for written in texts(node, name)]


def _game_of(header: Node, env: Env | None) -> BoardGame:
    given = None if env is None else board_game_of(env)
    number = _number(header, "GM", given.sgf_number if given else SGF_NUMBERS["go"])
    kind = next((kind for kind, each in SGF_NUMBERS.items() if each == number), None)
    if kind is None:
        raise UserError(f"GM[{number:g}] is another game; give one of Go, Othello, Hex or Gomoku")
    columns, _, rows = text(header, "SZ").partition(":")
    if rows and rows != columns:
        raise UserError(
            f"its board, SZ[{text(header, 'SZ')[:20]}], is not square; give one that is"
        )
    size = _number({"SZ": [columns.encode()]}, "SZ", DEFAULT_SIZES[kind])
    if given is not None and (given.kind, given.size) != (kind, size):
        raise UserError(
            f"it is a game of {kind}(size={size:g}), not of {given.env.name}; "
            "choose an agent for that game"
        )
    has_usual_komi = given is not None and _number(header, "HA", 0) < 2
    komi = _number(header, "KM", given.komi or 0 if given and has_usual_komi else 0)
    if komi >= 100 and "foxwq" in text(header, "AP"):
        raise UserError(f"Fox's KM[{komi:g}] is not in points; write the komi as in KM[7.5]")
    if komi % 0.5 == 0.25:  # Chinese records count komi in stones, each worth two points.
        komi *= 2
    if size % 1:
        raise UserError(f"SZ[{size:g}] is not a whole number; correct it")
    return board_game(kind, int(size), komi) if given is None else given.resized(komi=komi)


def _number(node: Node, name: str, default: float) -> float:
    if not (written := text(node, name)):
        return default
    if not re.fullmatch(r"[+-]?([0-9]{1,9}([.,][0-9]*)?|\.[0-9]+)", written):
        raise UserError(f"{name}[{' '.join(written[:20].split())}] is not a number; correct it")
    return float(written.replace(",", "."))


def _start_of(
    game: BoardGame, nodes: Sequence[Node], header: Node, first_mover: int | None
) -> State | None:
    """Returns the position that the `nodes` up to the first move set up, unless it is the usual."""
    usual = game.stones(first_state(game.env))
    colours = usual[0].astype(int) - usual[1]
    for node, (name, colour) in itertools.product(nodes, SET_UP.items()):
        for written in filter(None, texts(node, name)):
            colours[values.parse_rectangle(game, written)] = colour
    handicap = _number(header, "HA", 0)
    if handicap >= 2 and first_mover == 1 and not colours.any():
        raise UserError(f"HA[{handicap:g}] does not say where the stones are; list them in AB")
    if (player := first_mover) is None:
        named = text(header, "PL").upper()
        player = int(named in ("W", "2") if named else handicap >= 2 and colours.any())
    stones = colours > 0, colours < 0
    if np.array_equal(stones, usual) and (player == 0 or game.kind != "go"):
        return None
    return jax.device_get(game.set_up(*stones, player))


def _play(
    game: BoardGame, state: State, moves: Sequence[tuple[int, str]]
) -> tuple[list[int], list[int]]:
    """Returns the actions, and how many of them are made by each number of `moves` from 0.

    Where one colour moves twice in a row, the other's pass is an action too.
    """
    env, actions, counts = game.env, list[int](), [0]
    for number, (player, written) in enumerate(moves, 1):
        action, the_pass = values.parse_move(game, written), game.pass_action
        move = f"move {number}, {COLOURS[player]}[{written[:20]}],"
        if written.lower().startswith("swap"):
            raise UserError(f"{move} is a swap, which {env.name} lacks; give a game without one")
        state = played_on(env, state)
        if state.finished and action is not None and action == the_pass:
            counts.append(len(actions))  # Some programs end a game of Othello with passes.
            continue
        if state.player != player and the_pass and state.legal[the_pass] and not state.finished:
            actions.append(the_pass)
            state = played_on(env, state_after(env, state, the_pass))
        if action is None:
            fault = "is not on the board"
        elif state.finished:
            fault = "follows the end of the game"
        elif state.player != player:
            fault = "is out of turn"
        elif not state.legal[action]:
            fault = f"is illegal at {game.vertex_of(action)}"
        else:
            actions.append(action)
            counts.append(len(actions))
            state = state_after(env, state, action)
            continue
        raise UserError(f"{move} {fault}; correct it or stop before it")
    return actions, counts


def _tree_of(record: GameRecord) -> Tree:
    game = board_game_of(record.env)
    assert game is not None
    source = record.original
    if not (isinstance(source, _Source) and _has_same_moves(record, source.record)):
        source = _bare_source(game, record)
    tree, known = copy_main_line(source.tree), source.record
    nodes = list(main_line(tree))

    def replace(name: str, value: str) -> None:
        for node in nodes:
            node.pop(name, None)
        set_text(nodes[0], name, value)

    if tuple(record.players) != known.players:
        for name, player in itertools.zip_longest(("PB", "PW"), record.players, fillvalue=""):
            replace(name, player)
    result = None if record.result is None else tuple(record.result)
    if (result, record.ending) != (known.result, known.ending):
        last = replay(record)[-1]
        lead = None if result is None else result[0] - result[1]
        replace("RE", "" if lead is None else values.result_text(game, last, lead, record.ending))
        if record.ending and not values.parse_result(text(nodes[0], "RE"))[1]:
            replace("GC", ENDED_BY + record.ending)
    _write_comments(record, source, nodes)
    return tree


def _has_same_moves(record: GameRecord, other: GameRecord) -> bool:
    is_same_start = record.env is other.env and record.start is other.start
    return is_same_start and tuple(record.actions) == other.actions


def _bare_source(game: BoardGame, record: GameRecord) -> _Source:
    """Returns the tree of a record's board, stones and moves alone."""
    states, tree, played = replay(record), Tree(), [0]
    root: Node = {}
    version = importlib.metadata.version("jaxzero")
    header = {"FF": 4, "CA": "UTF-8", "AP": f"jaxzero:{version}", "GM": game.sgf_number}
    header["SZ"] = game.size
    if game.komi is not None:
        header |= {"KM": f"{game.komi:g}", "RU": "Chinese"}
    black, white = game.stones(states[0])
    player = int(states[0].player)
    if black.any() or white.any() or player:
        game.set_up(black, white, player)  # This refuses a start that could not be read back.
        header["PL"] = COLOURS[player]
        if player == 1 and black.sum() >= 2 and not white.any():
            header["HA"] = black.sum()
    for name, value in header.items():
        set_text(root, name, str(value))
    for name, stones in (("AB", black), ("AW", white)):
        if points := np.flatnonzero(stones).tolist():
            root[name] = [values.point_text(game, point).encode() for point in points]
    tree.sequence.append(root)
    for count, (state, action) in enumerate(zip(states, record.actions, strict=False), 1):
        is_implied = game.passes_are_forced and action == game.pass_action
        if not is_implied or count == len(record.actions) or count in record.comments:
            tree.sequence.append(
                {COLOURS[state.player]: [values.point_text(game, action).encode()]}
            )
            played.append(count)
    return _Source(tree, GameRecord(record.env, tuple(record.actions), record.start), played)


def _write_comments(record: GameRecord, source: _Source, nodes: Sequence[Node]) -> None:
    """Changes the nodes' comments from the source's to the record's, leaving alone what it can."""
    for count in sorted(record.comments.keys() | source.record.comments.keys()):
        old, new = source.record.comments.get(count, ""), record.comments.get(count, "")
        # A pass that the file only implies has no node, so its comment joins the one before.
        nearest = max((each for each in source.played if each <= count), default=0)
        own = [node for node, each in zip(nodes, source.played, strict=True) if each == nearest]
        if old and not f"{new}\n".startswith(f"{old}\n"):
            old = ""
            for node in own:
                node.pop("C", None)
        add_text((own or nodes[:1])[-1], "C", new.removeprefix(f"{old}\n") if new != old else "")

"""The part of `jaxzero analyse` that marks the mistakes in a file of games."""

import collections
import sys
from pathlib import Path

from jaxzero._utils.files import require_new
from jaxzero.agents.base import Agent
from jaxzero.cli.output import print_json
from jaxzero.cli.tables import print_table
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.evaluation.reviews import MARKS, Review, review_game
from jaxzero.records.base import GameRecord
from jaxzero.records.files import open_games, suffixes_for, write_games

HEADINGS = ["number", "player", "move", "value", "best", "its value", "loss", "mark"]
MAX_NAME_LENGTH = 24


def review_file(
    agent: Agent,
    env: Env,
    path: Path,
    *,
    game: int | None,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Prints the review of each chosen game. The other arguments are the command's flags."""
    games = open_games(path, env)
    if game is not None and game > len(games):
        raise UserError(f"{path} has no game {game}; give --game from 1 to {len(games)}")
    numbers = range(1, len(games) + 1) if game is None else [game]
    if out is not None:
        _check_output(out, path, env, overwrite, is_whole=len(numbers) == len(games))
    # Reading the games first shows a fault in any of them before the searches begin.
    records, marked = [games[number - 1] for number in numbers], []
    for number, record in zip(numbers, records, strict=True):
        if record.env.name != env.name:
            difference = f"game {number} is of {record.env.name}, but is judged as {env.name}"
            print(f"warning: {difference}", file=sys.stderr)
        review = review_game(agent, record)
        marked.append(review.marked_record())
        if as_json:
            for move in review.moves:
                print_json({"game": number, **move._asdict()})
        else:
            _print_review(review, f"Game {number} of {len(games)}")
    if not as_json:
        least = [f"{mark} {share * env.max_return:g}" for mark, share in reversed(MARKS.items())]
        print(f"Values are for the player who moved. The least loss by mark: {', '.join(least)}.")
    if out is not None:
        write_games(out, marked)
        print(f"Wrote {out}.", file=sys.stderr)


def _check_output(out: Path, source: Path, env: Env, overwrite: bool, is_whole: bool) -> None:
    if out.suffix.lower() != source.suffix.lower():
        raise UserError(f"--out must be in the record's format; end its name in {source.suffix}")
    if not out.is_file():
        require_new(out, *suffixes_for(env))
    elif not overwrite:
        raise UserError(f"{out} already exists; choose another name, or add --overwrite")
    elif out.samefile(source) and not is_whole:
        raise UserError(f"{out} would lose its other games; leave out --game, or choose a new name")


def _print_review(review: Review, title: str) -> None:
    names = _player_names(review.record)
    print(f"{title}: {' against '.join(names)}")
    rows = [
        [
            str(move.number),
            names[move.player],
            move.move,
            f"{move.value:+.2f}",
            move.best,
            f"{move.best_value:+.2f}",
            f"{move.loss:.2f}",
            move.mark,
        ]
        for move in review.moves
    ]
    print_table(HEADINGS, rows)
    for player, name in enumerate(names):
        if moves := [move for move in review.moves if move.player == player]:
            counts = collections.Counter(move.mark for move in moves)
            marks = ", ".join(f"{mark} {counts[mark]}" for mark in reversed(MARKS))
            print(f"{name}: mean loss {sum(move.loss for move in moves) / len(moves):.2f}; {marks}")
    print()


def _player_names(record: GameRecord) -> list[str]:
    """Returns a short name for each seat, with no characters that a terminal would act on."""
    seats = [f"player {seat + 1}" for seat in range(record.env.num_players)]
    names = ["".join(filter(str.isprintable, name))[:MAX_NAME_LENGTH] for name in record.players]
    are_distinct = len(set(names) - {"", "?"}) == len(seats) == len(names)
    return names if are_distinct else seats

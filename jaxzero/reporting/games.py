"""Plays each group's agent against itself, and draws those games a move at a time."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, NotRequired, TypedDict

from jaxzero.algorithms.base import Algorithm
from jaxzero.envs.base import Env, has_chance
from jaxzero.envs.planning import needs_value_per_player
from jaxzero.errors import OwnGameError, UserError
from jaxzero.evaluation.analysis import draw_opinion
from jaxzero.evaluation.game import Game
from jaxzero.reporting.groups import Group
from jaxzero.runs.errors import UnnamedAlgorithmError, WrongAlgorithmError
from jaxzero.runs.player import Player
from jaxzero.runs.run import load_to_play
from jaxzero.runs.user_algorithms import UserAlgorithm
from jaxzero.viz.scene import seat_name

MAX_MOVES = 200
OPENING_MOVES = 2
"""How many random moves start every game but the first, if no chance makes the games differ."""


class Frame(TypedDict):
    """One position of a game, as `page.js` shows it. `board` and `opinion` are SVG."""

    board: str
    opinion: NotRequired[str]
    caption: str
    value: float


class GroupGames(NamedTuple):
    """The frames of each of a group's games, or an `excuse` that says why it has no games."""

    games: list[list[Frame]]
    excuse: str = ""


def show_games(
    groups: Sequence[Group],
    given: Sequence[Player],
    env: Env | None,
    algorithms: Sequence[Algorithm | UserAlgorithm],
    *,
    count: int,
    simulations: int | None,
    seed: int,
) -> list[GroupGames]:
    """Plays and draws `count` games for the first seed of each group.

    Args:
        groups: The groups of runs.
        given: The runs that the user has already opened.
        env: The user's own game, for the runs that play it.
        algorithms: The user's own algorithms, for the runs that need them.
        count: How many games each group plays.
        simulations: The search budget, or `None` for each agent's own.
        seed: The seed of the first game.

    Raises:
        WrongAlgorithmError: If a run refuses `algorithms`, and no other run uses them.
    """
    opened = {player.path: player for player in given}
    refusals = []

    def open_first_seed(group: Group) -> Player | GroupGames:
        own = env if env is not None and env.name == group.settings.get("env") else None
        path = next(iter(group.folders.values())).path
        try:
            player = opened.get(path) or load_to_play(path, own, algorithms, opened.values())
            if player.env.emulated:
                return GroupGames([], "An emulator has no board; record it with eval --video.")
            player.agent(simulations)
        except OwnGameError as error:
            return GroupGames([], f"No games: {error.cause} with --env.")
        except UnnamedAlgorithmError as error:
            flags = " and ".join(f"--{name}" for name in error.sources)
            return GroupGames([], f"No games: {error.cause} with {flags}.")
        except UserError as error:
            if isinstance(error, WrongAlgorithmError):
                refusals.append(error)
            return GroupGames([], f"No games: {error}.")
        return opened.setdefault(path, player)

    def play(player: Player | GroupGames) -> GroupGames:
        if isinstance(player, GroupGames):
            return player
        players = [player.agent(simulations)] * player.env.num_players
        opening = 0 if has_chance(player.env) or len(players) == 1 else OPENING_MOVES
        games = [
            _frames(Game.start(player.env, players, seed + number), opening if number else 0)
            for number in range(count)
        ]
        return GroupGames(games)

    if not count:
        return [GroupGames([])] * len(groups)
    first_seeds = [open_first_seed(group) for group in groups]
    if refusals and all(set(each.algorithm.own_parts) <= {"env"} for each in opened.values()):
        raise refusals[0]
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # XLA compiles outside the GIL.
        return list(pool.map(play, first_seeds))


def _frames(start: Game, opening_moves: int) -> list[Frame]:
    env, frames = start.env, list[Frame]()
    for game, action in itertools.islice(start.played_out(opening_moves), MAX_MOVES + 1):
        board = env.show(game.state)._repr_svg_()
        if action is None:
            whose = "" if env.num_players == 1 else " for the first player"
            caption = f"The end: {game.returns[0]:+g}{whose}."
            frames.append(Frame(board=board, caption=caption, value=_round(game.returns[0])))
            break
        who = "It" if env.num_players == 1 else f"The {seat_name(game.mover)} player"
        how = ", at random" if len(frames) < opening_moves else ""
        policy, value = game.decision.policy, float(game.decision.value)
        outlook = game.returns[0] + (value if game.mover == 0 else -value)
        if game.mover and needs_value_per_player(
            env
        ):  # Then only the first player's own turns tell.
            outlook = frames[-1]["value"] if frames else game.returns[0]
        frame = Frame(
            board=board,
            opinion=draw_opinion(env, game.state, policy, value, action)._repr_svg_(),
            caption=f"{who} plays {env.move_names(game.state)[action]}{how}.",
            value=_round(outlook),
        )
        frames.append(frame)
    if not game.finished:
        frames[-1]["caption"] += " The rest of the game is not shown."
    return frames


def _round(value: float) -> float:
    return round(float(value), 3)

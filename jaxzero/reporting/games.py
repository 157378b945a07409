"""Games of each group's agent against itself, drawn a move at a time."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from jaxzero.envs.base import Env, has_chance
from jaxzero.errors import OwnGameError, UserError
from jaxzero.evaluation.analysis import draw_opinion
from jaxzero.evaluation.game import Game
from jaxzero.reporting.groups import Group
from jaxzero.runs.player import Player
from jaxzero.runs.run import load_to_play
from jaxzero.viz.scene import SEATS

MAX_MOVES = 200
OPENING_MOVES = 2
"""Random ones, in all games but the first, where there is no chance to make them differ."""


class Shown(NamedTuple):
    games: list[list[dict[str, Any]]]
    """The frames of each."""
    excuse: str = ""
    """Why there are none."""


def show_games(
    groups: Sequence[Group],
    given: Sequence[Player],
    env: Env | None,
    *,
    count: int,
    simulations: int | None,
    seed: int,
) -> list[Shown]:
    """For the first seed of each group. `given` are runs that the user has already opened."""
    opened = {player.path: player for player in given}

    def open_first(group: Group) -> Player | Shown:
        own = env if env is not None and env.name == group.settings.get("env") else None
        path = next(iter(group.folders.values())).path
        try:
            player = opened.get(path) or load_to_play(path, own, beside=opened.values())
            if player.env.emulated:
                return Shown([], "An emulator has no board; record it with eval --video.")
            player.agent(simulations)
        except OwnGameError as error:
            return Shown([], f"No games: {error.cause} with --env.")
        except UserError as error:
            return Shown([], f"No games: {error}.")
        return opened.setdefault(path, player)

    def played(player: Player | Shown) -> Shown:
        if isinstance(player, Shown):
            return player
        players = [player.agent(simulations)] * player.env.num_players
        starts = (Game.start(player.env, players, seed + number) for number in range(count))
        opening = 0 if has_chance(player.env) or len(players) == 1 else OPENING_MOVES
        return Shown([_frames(game, opening * (number > 0)) for number, game in enumerate(starts)])

    if not count:
        return [Shown([])] * len(groups)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # XLA compiles outside the GIL.
        return list(pool.map(played, map(open_first, groups)))


def _frames(start: Game, opening_moves: int) -> list[dict[str, Any]]:
    env, frames = start.env, list[dict[str, Any]]()
    for game, action in itertools.islice(start.played_out(opening_moves), MAX_MOVES + 1):
        frame: dict[str, Any] = {"board": env.show(game.state)._repr_svg_()}
        who = "It" if env.num_players == 1 else f"The {SEATS[game.mover]} player"
        if action is None:
            whose = "" if env.num_players == 1 else " for the first player"
            frame |= {"caption": f"The end: {game.returns[0]:+g}{whose}.", "value": game.returns[0]}
        else:
            _, policy, value, _ = game.decision
            at_random = ", at random" * (len(frames) < opening_moves)
            frame |= {
                "opinion": draw_opinion(env, game.state, policy, float(value), action)._repr_svg_(),
                "caption": f"{who} plays {env.move_names(game.state)[action]}{at_random}.",
                "value": game.returns[0] + value * (1 - 2 * game.mover),
            }
        frames.append(frame | {"value": round(float(frame["value"]), 3)})
    if not game.finished:
        frames[-1]["caption"] += " The rest of the game is not shown."
    return frames

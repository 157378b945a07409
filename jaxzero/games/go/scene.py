"""Draws a Go board, with its star points during the game and its territories at the end."""

import itertools
import math

import numpy as np

from jaxzero.envs.base import Env, State
from jaxzero.games.stone_boards import lead_text, stone_board
from jaxzero.viz.scene import Cell, Scene

STAR = Cell("+", dot="black")
TERRITORIES = {1: Cell("x", dot="black"), -1: Cell("o", dot="white")}


def game_scene(env: Env, state: State, komi: float) -> Scene:
    """Returns the scene of a game in progress."""
    size, last_move = math.isqrt(len(state.board.chains)), int(state.board.last_move)
    passed = f" {('White', 'Black')[state.player]} has passed." if last_move == size**2 else ""
    stars = dict.fromkeys(star_points(size), STAR)
    title = f"Komi is {komi:g}.{passed}"
    return [
        stone_board(env, state, "crossings", last_move=last_move, title=title, empty_cells=stars)
    ]


def final_scene(env: Env, state: State, komi: float, owners: np.ndarray) -> Scene:
    """Returns the scene of a finished game, given the owner of each point, `[size, size]`."""
    black, white = int(np.sum(owners > 0)), int(np.sum(owners < 0))
    lead = black - white - komi
    result = lead_text(lead) if lead else "a draw"
    title = f"Black {black}, White {white}, komi {komi:g}: {result}"
    areas = {point: TERRITORIES[owner] for point, owner in enumerate(owners.flat) if owner}
    return [stone_board(env, state, "crossings", title=title, empty_cells=areas)]


def star_points(size: int) -> list[int]:
    """Returns the points that a board of this size usually marks, as actions."""
    near, middle = 3 if size >= 12 else 2, [size // 2] * (size % 2)
    lines = [near, size - 1 - near] * (size >= 7) + middle * (size >= 15)
    points = {*itertools.product(lines, lines), *itertools.product(middle, middle)}
    return sorted(row * size + column for row, column in points)

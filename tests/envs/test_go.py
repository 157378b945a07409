"""Go, against OpenSpiel and against plain loops over the points."""

import collections
import functools
import itertools

import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero.games.go.scene import star_points
from jaxzero.games.notations import board_game_of
from tests.support import KEY

SMALL = jz.make_env("go(size=5, komi=1)")


@functools.partial(jax.jit, static_argnums=0)
def _step_and_look(env, state, action):
    state = env.step(state, action, KEY)
    methods = ("observe", "ownership_map", "score_lead", "sensible_moves")
    return state, {name: getattr(env, name)(state) for name in methods}


def after(env, state, *moves):
    """Returns the state after some actions or vertices, and what each method says of it."""
    for move in moves:
        action = env.action_names.index(move) if isinstance(move, str) else move
        assert state.legal[action]
        state, seen = jax.device_get(_step_and_look(env, state, np.int32(action)))
    return state, seen


def position(diagram, player=0):
    points = np.array([list(row) for row in diagram.split()])
    return jax.device_get(SMALL.set_up(points == "X", points == "O", player))


def diagram_of(state):
    black, white = board_game_of(SMALL).stones(state)
    return " ".join(map("".join, np.select([black, white], ["X", "O"], ".")))


def region(colours, start):
    """Returns the connected points that are like `start`, and the other points next to them."""
    inside, border, waiting = {start}, set(), [start]
    while waiting:
        for point in near(colours, waiting.pop(), [(0, 1), (1, 0), (0, -1), (-1, 0)]):
            if colours[point] != colours[start]:
                border.add(point)
            elif point not in inside:
                inside.add(point)
                waiting.append(point)
    return inside, border


def near(colours, point, steps):
    reached = [(point[0] + down, point[1] + right) for down, right in steps]
    return [each for each in reached if min(each) >= 0 and max(each) < len(colours)]


def check_by_loops(env, state, seen, colours, last):
    """Checks every method's result, given +1 for each black stone and -1 for each white one."""
    size, mover = env.size, 1 - 2 * state.player
    liberties, owners, done = np.zeros_like(colours), colours.copy(), set()
    for start in np.ndindex(size, size):
        if start not in done:
            inside, border = region(colours, start)
            done |= inside
            around, points = [colours[each] for each in border], tuple(np.transpose([*inside]))
            if colours[start]:
                liberties[points] = around.count(0)
            else:
                owners[points] = sum(set(around))
    assert np.array_equal(seen["ownership_map"], owners)
    assert seen["score_lead"] == owners.sum() - env.komi

    sensible = []
    for action, point in enumerate(np.ndindex(size, size)):
        assert seen["observe"][point].tolist() == [
            colours[point] == mover,
            colours[point] == -mover,
            *(liberties[point] == count for count in (1, 2, 3, 4)),
            not colours[point] and not state.legal[action],
            action == last,
            mover == -1,
            last == size**2,
        ]
        sides = near(colours, point, [(0, 1), (1, 0), (0, -1), (-1, 0)])
        corners = near(colours, point, itertools.product((1, -1), repeat=2))
        is_true = sum(colours[each] == -mover for each in corners) < (2 if len(sides) == 4 else 1)
        is_eye = is_true and all(colours[each] == mover and liberties[each] > 1 for each in sides)
        sensible.append(state.legal[action] and not is_eye)
    may_pass = last == size**2 or sum(sensible) < size**2 / 4
    assert seen["sensible_moves"].tolist() == [*sensible, may_pass]


@pytest.mark.parametrize(
    ("size", "komi", "games"),
    [
        (5, 1, 20),
        (9, 7.5, 2),
        pytest.param(2, 0, 40, marks=pytest.mark.slow),
        pytest.param(12, -3.5, 1, marks=pytest.mark.slow),
        pytest.param(19, 7.5, 1, marks=pytest.mark.slow),
    ],
)
def test_random_games_match_openspiel_and_plain_loops(size, komi, games):
    env, rng = jz.make_env(f"go(size={size}, komi={komi})"), np.random.default_rng(0)
    oracle = pyspiel.load_game(
        "go", {"board_size": size, "komi": float(komi), "max_game_length": 9999}
    )
    flipped = np.append(np.arange(size**2).reshape(size, size)[::-1], size**2)
    counts = collections.Counter()
    for _ in range(games):
        state, theirs, before = jax.device_get(env.init(KEY)), oracle.new_initial_state(), 0
        while not theirs.is_terminal():
            assert state.player == theirs.current_player()
            assert not state.terminated
            assert not state.rewards.any()
            legal = np.flatnonzero(state.legal)
            assert sorted(flipped[legal]) == theirs.legal_actions()
            action = rng.choice(legal)
            name = theirs.action_to_string(flipped[action])
            assert name[2:].lower() == env.action_names[action].lower()
            theirs.apply_action(flipped[action])
            state, seen = after(env, state, action)
            black, white = np.reshape(theirs.observation_tensor(0), (-1, size, size))[:2, ::-1]
            colours = (black - white).astype(int)
            assert np.array_equal(board_game_of(env).stones(state), (black, white))
            if rng.random() < 1.5 / size or state.terminated:
                check_by_loops(env, state, seen, colours, action)
            counts["large captures"] += np.count_nonzero(colours) < before
            before = np.count_nonzero(colours)
        if state.terminated:  # OpenSpiel also ends a game when a position repeats.
            assert state.rewards.tolist() == theirs.returns()
            counts["results"] += 1
    assert counts["large captures"] > 0
    assert counts["results"] > games / 2


def test_a_ko_may_be_retaken_only_after_a_move_elsewhere():
    ko = position(".XO.. XO.O. .XO.. ..... .....")
    taken, _ = after(SMALL, ko, "C4")
    assert diagram_of(taken) == ".XO.. X.XO. .XO.. ..... ....."
    assert not taken.legal[SMALL.action_names.index("B4")]
    assert diagram_of(after(SMALL, taken, "E1", "pass", "B4")[0]) == ".XO.. XO.O. .XO.. ..... ....O"


def test_a_snapback_is_no_ko():
    start = position("..OX. OOOX. XXX.. ..... .....")
    state, _ = after(SMALL, start, "B5", "A5", "B5")
    assert diagram_of(state) == ".X.X. ...X. XXX.. ..... ....."


def test_chains_stay_right_long_after_the_move_limit_and_after_two_passes():
    state, rng = jax.device_get(SMALL.init(KEY)), np.random.default_rng(0)
    for number in range(1500):
        state, seen = after(SMALL, state, action := rng.choice(np.flatnonzero(state.legal)))
        if number % 50 == 0:
            black, white = board_game_of(SMALL).stones(state)
            check_by_loops(SMALL, state, seen, black.astype(int) - white, action)
            again = SMALL.set_up(black, white, 0)
            assert np.array_equal(again.board.liberties, state.board.liberties)


@pytest.mark.slow
def test_the_largest_board_scores_a_winding_region_and_counts_hundreds_of_liberties():
    env, black = jz.make_env("go(size=25, komi=0)"), np.zeros((25, 25), bool)
    black[1::4, :-1] = black[3::4, 1:] = True
    white = np.zeros_like(black)
    white[0, 0] = True
    state, seen = after(env, env.set_up(black, white, 0), "pass", "pass")
    check_by_loops(env, state, seen, black.astype(int) - white, 625)
    assert seen["score_lead"] == black.sum() - 1
    comb = np.zeros_like(black)
    comb[1::3] = comb[:, 0] = True
    state, seen = after(env, env.set_up(comb, comb & False, 0), "Z1")
    assert state.board.liberties[0] == 255


def test_a_tie_is_a_draw_and_the_end_shows_the_score():
    state, _ = after(SMALL, position(".XO.. .XO.. .XXO. ..XO. ..XO."), "E1", "pass")
    [grid] = SMALL.scene(state, 0)
    assert grid.title == "Komi is 1. White has passed."
    tied, _ = after(SMALL, position(".XO.. .XO.. .XXO. ..XO. ..XO."), "pass", "pass")
    assert (tied.terminated, tied.rewards.tolist()) == (True, [0, 0])
    [grid] = SMALL.scene(tied, 0)
    assert grid.title == "Black 13, White 12, komi 1: a draw"
    assert [cell.dot or cell.colour for cell in grid.rows[0]] == ["black"] * 2 + ["white"] * 3


def test_the_board_has_gtps_coordinates_star_points_and_a_marked_last_move():
    env = jz.make_env("go-9x9")
    [grid] = env.scene(after(jz.make_env("go"), env.init(KEY), "J9", "C3")[0], 0)
    assert ("".join(grid.column_labels), "".join(grid.row_labels)) == ("ABCDEFGHJ", "987654321")
    assert (grid.rows[0][8], grid.rows[6][2]) == (
        jz.Cell(colour="black"),
        jz.Cell(colour="white", marked=True),
    )
    assert [cell.action for row in grid.rows for cell in row if cell.dot] == [20, 24, 40, 60]
    names = jz.make_env("go(size=19)").action_names
    stars = {column + row for column in "DKQ" for row in ("4", "10", "16")}
    assert {names[point] for point in star_points(19)} == stars


@pytest.mark.parametrize(
    "arguments", ["size=1", "size=26", "size=9.0", "komi=0.3", "komi='7'", "komi=1e999"]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(jz.UserError, match=f"go cannot have {arguments[:4]}="):
        jz.make_env(f"go({arguments})")


def test_impossible_set_ups_are_refused():
    with pytest.raises(jz.UserError, match="A5 is in a chain with no liberty"):
        position("XO... O.... ..... ..... .....")
    with pytest.raises(jz.UserError, match="A5 has both"):
        SMALL.set_up(np.eye(5), np.eye(5), 0)
    with pytest.raises(jz.UserError, match="give 5x5"):
        SMALL.set_up(np.eye(4), np.eye(4), 0)


@pytest.mark.slow
def test_go_keeps_the_contract_and_its_symmetries_hold():
    jz.check_env(SMALL)

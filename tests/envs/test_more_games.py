"""Sogo, Othello and Pig, each against rules written elsewhere or plainly."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from jaxzero._utils.masks import random_legal
from jaxzero.envs.symmetry import symmetry_tables
from jaxzero.games.pig.bots import winning_chances
from jaxzero.games.pig.rules import Pig
from tests.support import KEY, at

SOGO, OTHELLO, PIG = map(jz.make_env, ["sogo", "othello-6x6", "pig"])


def random_games(env, count):
    """Each game, as a list of (position, action, the position after)."""
    batched = jz.BatchedEnv(env)

    def move(games, key):
        action = random_legal(key, games.state.legal)
        following, after = batched.step(games, action, key)
        return following, (batched.observe(games), action, after)

    keys = jax.random.split(KEY, env.max_moves)
    moves = jax.device_get(jax.jit(lambda: jax.lax.scan(move, batched.init(KEY, count), keys)[1])())
    for lane in range(count):
        length = moves[2].finished[:, lane].argmax() + 1
        yield [jax.tree.map(lambda x, at=(n, lane): x[at], moves) for n in range(length)]


def test_sogo_against_plain_rules():
    lines = {
        frozenset(cells)
        for start in np.ndindex(4, 4, 4)
        for way in itertools.product((-1, 0, 1), repeat=3)
        if any(way)
        and np.isin(
            cells := [tuple(np.add(start, np.multiply(way, n))) for n in range(4)], range(4)
        ).all()
    }
    assert len(lines) == 76
    winning = set()
    for game in random_games(SOGO, 300):
        beads, heights = [set(), set()], np.zeros((4, 4), int)
        for ply, (now, action, after) in enumerate(game):
            mine, peg = beads[ply % 2], divmod(int(action), 4)
            assert (now.legal == (heights < 4).ravel()).all()
            assert set(map(tuple, np.argwhere(now.observation[..., :4]))) == mine
            mine.add((*peg, heights[peg]))
            heights[peg] += 1
            winning |= (made := {line for line in lines if line <= mine})
            assert (after.terminated, after.rewards[ply % 2]) == (
                bool(made) or ply == 63,
                bool(made),
            )
    assert len(winning) > 40


def test_othello_on_the_full_board_is_openspiels():
    passes = 0
    for game in random_games(jz.make_env("othello"), 24):
        theirs = pyspiel.load_game("othello").new_initial_state()
        for now, action, after in game:
            assert now.player == theirs.current_player()
            assert np.flatnonzero(now.legal).tolist() == theirs.legal_actions()
            planes = np.reshape(theirs.observation_tensor(), (3, 8, 8))[1:]
            assert (now.observation[..., :2] == planes.transpose(1, 2, 0)).all()
            theirs.apply_action(action)
            assert (after.terminated, after.rewards.tolist()) == (
                theirs.is_terminal(),
                theirs.returns(),
            )
            passes += action == 64
    assert passes > 3


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("othello-6x6", 12),
        ("othello", 4),
        pytest.param("othello(size=4)", 24, marks=pytest.mark.slow),
        pytest.param("othello(size=18)", 1, marks=pytest.mark.slow),
    ],
)
def test_othello_against_plain_rules(name, count):
    ways = list(filter(any, itertools.product((-1, 0, 1), repeat=2)))

    def flips(board, cell, side=1):
        found = []
        for down, right in ways * (cell not in board):
            run, at = [], cell
            while board.get(at := (at[0] + down, at[1] + right)) == -side:
                run.append(at)
            found += run * (board.get(at) == side)
        return found

    env = jz.make_env(name)
    size, low, high = env.size, env.size // 2 - 1, env.size // 2
    cells, ownership_of = list(np.ndindex(size, size)), jax.jit(env.ownership_map)
    for game in random_games(env, count):
        board = {(low, high): 1, (high, low): 1, (low, low): -1, (high, high): -1}
        for now, action, after in game:
            discs = [[board.get(cell) == side for cell in cells] for side in (1, -1)]
            moves = [[bool(flips(board, cell, side)) for cell in cells] for side in (1, -1)]
            assert now.legal.tolist() == [*moves[0], not any(moves[0])]
            planes = discs if env is OTHELLO else discs + moves
            assert now.observation.reshape(size**2, -1).T.tolist() == planes
            if (cell := divmod(int(action), size)) != (size, 0):
                board |= dict.fromkeys([cell, *flips(board, cell)], 1)
            board = {cell: -disc for cell, disc in board.items()}
            owners = [board.get(cell, 0) * (1 - 2 * after.player) for cell in cells]
            assert np.ravel(ownership_of(after.state)).tolist() == owners
        assert not any(flips(board, cell, side) for cell in cells for side in (1, -1))
        assert (after.terminated, after.rewards[0]) == (True, np.sign(sum(owners)))


def test_small_othello_keeps_the_board_that_stored_runs_hold():
    board = OTHELLO.init(KEY).board
    assert (board.dtype, board.tolist()) == (np.uint8, [[0, 0, 8, 4, 0, 0], [0, 0, 4, 8, 0, 0]])


@pytest.mark.slow
@pytest.mark.parametrize("env", [SOGO, OTHELLO, PIG], ids=lambda env: env.name)
def test_the_checker_passes_them(env):
    jz.check_env(env, games=8)
    assert len(np.unique(symmetry_tables(env).actions, axis=0)) == (1 if env is PIG else 8)


def test_every_symmetry_of_othello_commutes_with_a_move():
    """The checker cannot try the four that swap the colours of the start."""
    tables, now = symmetry_tables(OTHELLO), at(OTHELLO, "c2-b2-b3-d2")
    images = now.observation.ravel()[tables.cells].reshape(8, 6, 6, 2)
    boards = (images.transpose(0, 3, 1, 2) << np.arange(6)).sum(axis=3).astype(np.uint8)
    action = now.legal[0].argmax()

    @jax.jit
    @jax.vmap
    def step(board, action):
        after = OTHELLO.step(jz.State(board, jnp.int32(0), None, None, None), action, KEY)
        return OTHELLO.observe(after).ravel(), after.legal

    seen, legal = step(boards, np.argsort(tables.actions)[:, action])
    np.testing.assert_array_equal(seen, seen[0][tables.cells])
    np.testing.assert_array_equal(legal, legal[0][tables.actions])
    assert tables.actions[:, 36].tolist() == [36] * 8


def test_pig_is_openspiels_move_for_move():
    rng, step, roll = np.random.default_rng(0), jax.jit(PIG.step), jax.jit(PIG.chance_step)
    for _ in range(5):
        ours, theirs = PIG.init(KEY), pyspiel.load_game("pig").new_initial_state()
        while not theirs.is_terminal():
            assert ours.player == theirs.current_player()
            if theirs.is_chance_node():
                assert PIG.chances(ours).tolist() == pytest.approx(
                    [p for _, p in theirs.chance_outcomes()]
                )
                ours = roll(ours, action := rng.integers(6))
            else:
                assert np.flatnonzero(ours.legal).tolist() == theirs.legal_actions()
                ours = step(ours, action := theirs.legal_actions()[-(rng.random() < 0.2)], KEY)
            theirs.apply_action(action)
        assert (ours.terminated, ours.rewards.tolist()) == (True, theirs.returns())


@pytest.mark.slow
def test_pigs_solution_matches_a_plain_loop_and_the_published_figure():
    goal = 12
    chance = dict.fromkeys(np.ndindex(goal, goal, goal), 0.5)

    def win(i, j, k):
        return 1 if i + k >= goal else chance[i, j, k]

    for _ in range(30):
        for i, j, k in chance:
            roll = (1 - win(j, i, 0) + sum(win(i, j, k + face) for face in range(2, 7))) / 6
            chance[i, j, k] = 1 if i + k >= goal else max(roll, 1 - win(j, i + k, 0))
    solved = np.asarray(winning_chances(goal)).max(axis=3)[..., :goal]
    np.testing.assert_allclose(solved.ravel(), list(chance.values()), atol=1e-5)
    assert winning_chances(100)[0, 0, 0].max() == pytest.approx(0.5306, abs=5e-5)  # Neller, 2004.


@pytest.mark.slow
def test_the_wrapper_rolls_a_fair_die_and_the_solution_beats_a_weak_bot():
    env = Pig(goal=20)
    batched, best = jz.BatchedEnv(env), jz.make_agent("optimal", env)
    rolled = jax.jit(batched.advance)(batched.init(KEY, 6000), np.zeros(6000, np.int32), KEY)
    counts = np.bincount(rolled.state.board[:, 2])
    np.testing.assert_allclose(counts, [1000, 0, 1000, 1000, 1000, 1000, 1000], rtol=0.1)
    assert (rolled.state.player == (rolled.state.board[:, 2] == 0)).all()
    match = jz.play_match(env, best, jz.make_agent("mcts:2", env), 40, KEY)
    assert match.wins > 24
    assert match.distinct_games > 30


def test_pigs_positions_name_their_dice():
    assert at(PIG, "r4r5hr3", "r2r1").state.board.tolist() == [[0, 9, 3, 1], [0, 0, 0, 1]]
    for moves, fault in {
        "r4r": "chance moves next",
        "rr": r"move 2 \(r\)",
        "4": r"move 1 \(4\)",
    }.items():
        with pytest.raises(jz.UserError, match=fault):
            at(PIG, moves)

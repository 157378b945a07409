import jax
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from tests.support import KEY

GAME = jz.make_env("2048")
step, chance_step, chances = map(jax.jit, (GAME.step, GAME.chance_step, GAME.chances))


def with_tiles(*rows):
    tiles = np.log2(np.maximum(np.ravel(rows), 1)).astype(np.int8)
    start = GAME.init(KEY)
    return start._replace(board=start.board._replace(tiles=tiles, due=np.int8(0)))


def tiles_of(state):
    return [2**each if each else 0 for each in state.board.tiles.tolist()]


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_open_spiel_move_for_move(seed):
    rng, theirs = np.random.default_rng(seed), pyspiel.load_game("2048").new_initial_state()
    ours, score = GAME.init(KEY), 0
    while not theirs.is_terminal():
        assert not ours.finished
        assert (ours.player == jz.CHANCE) == theirs.is_chance_node()
        if theirs.is_chance_node():
            outcomes, weights = zip(*theirs.chance_outcomes(), strict=True)
            wanted = np.bincount(outcomes, weights, GAME.num_outcomes)
            np.testing.assert_allclose(chances(ours), wanted, atol=1e-6)
            move = rng.choice(outcomes, p=weights)
            ours = chance_step(ours, move)
        else:
            # OpenSpiel plays a merge with a tile that has just merged, but does not list it.
            tiles = theirs.observation_tensor()
            legal = [each for each in range(4) if theirs.child(each).observation_tensor(0) != tiles]
            assert (tiles_of(ours), np.flatnonzero(ours.legal).tolist()) == (tiles, legal)
            ours = step(ours, move := rng.choice(legal), KEY)
            score += float(ours.rewards[0])
        theirs.apply_action(move)
    assert ours.terminated
    assert [score] == theirs.returns()


def test_a_tile_merges_once_and_play_goes_on_past_2048():
    rows = [2, 2, 2, 2], [0, 2048, 0, 2048], [4, 4, 8, 0], [65536, 65536, 2, 4]
    after = step(with_tiles(*rows), 3, KEY)
    assert tiles_of(after) == [4, 4, 0, 0, 4096, 0, 0, 0, 8, 8, 0, 0, 131072, 2, 4, 0]
    assert after.rewards.tolist() == [8 + 4096 + 8 + 131072]
    assert not chance_step(after, 30).finished
    assert (GAME.observe(after).sum(), GAME.observe(chance_step(after, 30)).sum()) == (32, 16)


def test_each_symmetry_turns_the_moves_with_the_board():
    """`check_env` cannot test the symmetries of a game with chance."""
    state = with_tiles([2, 2, 4, 0], [0, 8, 8, 2], [16, 0, 4, 2], [2, 0, 0, 0])
    pairs = GAME.symmetries(np.arange(16).reshape(4, 4), np.arange(4))
    assert len({cells.tobytes() for cells, _ in pairs}) == 8
    for cells, actions in pairs:
        turned = state._replace(board=state.board._replace(tiles=state.board.tiles[cells.ravel()]))
        for action, original in enumerate(actions):
            wanted = step(state, original, KEY).board.tiles[cells.ravel()]
            np.testing.assert_array_equal(step(turned, action, KEY).board.tiles, wanted)


def test_the_tuple_network_turns_its_policy_with_the_board_and_rates_afterstates_apart():
    network = jz.make_network(GAME, jz.NetworkConfig(torso="tuples"))
    state = with_tiles([2, 2, 4, 0], [0, 8, 8, 2], [16, 0, 65536, 2], [2, 0, 0, 0])
    seen = np.asarray(GAME.observe(state))
    due = GAME.observe(state._replace(board=state.board._replace(due=np.int8(1))))
    pairs = GAME.symmetries(np.arange(16).reshape(4, 4), np.arange(4))
    batch = np.stack([seen.reshape(16, -1)[cells] for cells, _ in pairs] + [due])
    shapes, rng = jax.eval_shape(network.init, KEY, batch), np.random.default_rng(0)
    params = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(x.dtype), shapes)
    logits, values = map(np.asarray, jax.jit(network.apply)(params, batch))
    assert len(set(logits[0])) == 4
    np.testing.assert_allclose(logits[:8], [logits[0][moves] for _, moves in pairs], atol=1e-4)
    np.testing.assert_allclose(values[:8], values[0], atol=1e-6)
    assert values[8] != pytest.approx(values[0], abs=1e-4)

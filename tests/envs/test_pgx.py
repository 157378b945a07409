import jax
import numpy as np
import pgx
import pytest

import jaxzero as jz
from jaxzero.envs.adapters.go_scoring import area_scores
from jaxzero.envs.adapters.pgx import GAMES
from jaxzero.envs.symmetry import symmetry_tables
from tests.support import KEY

HIDDEN = ["kuhn_poker", "leduc_holdem", "sparrow_mahjong"]


def test_every_pgx_game_is_known():
    assert set(GAMES) == set(pgx.available_envs())
    assert [name for name, traits in GAMES.items() if traits.hidden_information] == HIDDEN


@pytest.mark.parametrize("name", ["tic_tac_toe", "hex", "leduc_holdem"])
def test_the_adapter_follows_pgx_but_always_starts_with_player_0(name):
    env, game, rng = jz.make_env(f"pgx:{name}"), pgx.make(name), np.random.default_rng(0)
    both_init = jax.jit(lambda key: (env.init(key), game.init(key)))
    both_step = jax.jit(lambda a, b, move: (env.step(a, move, KEY), game.step(b, move, KEY)))
    observe, firsts = jax.jit(env.observe), set()
    for seed in range(8):
        ours, theirs = both_init(jax.random.key(seed))
        firsts.add(first := int(theirs.current_player))
        while not theirs.terminated:
            assert ours.player == (theirs.current_player != first)
            np.testing.assert_array_equal(observe(ours), theirs.observation)
            np.testing.assert_array_equal(ours.legal, theirs.legal_action_mask)
            ours, theirs = both_step(ours, theirs, rng.choice(np.flatnonzero(ours.legal)))
        assert ours.terminated
        assert ours.rewards[0] == theirs.rewards[first]
        assert ours.board[0].observation is None
    assert firsts == {0, 1}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["othello", "go_9x9"])
def test_symmetries_commute_with_moves_and_keep_the_pass(name):
    env = jz.make_env(f"pgx:{name}")
    jz.check_env(env, games=8)
    assert symmetry_tables(env).actions[:, -1].tolist() == [env.num_actions - 1] * 8


def test_alphazero_refuses_a_game_on_which_it_would_cheat():
    with pytest.raises(jz.UserError, match=r"cannot play pgx:kuhn_poker: .*hidden information"):
        jz.make_algorithm("alphazero", env="pgx:kuhn_poker")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["2048", "backgammon"])
def test_alphazero_fits_games_whose_steps_use_their_key(name):
    algorithm = jz.make_algorithm("alphazero", env=f"pgx:{name}")
    state = jax.eval_shape(algorithm.init, KEY)
    assert jax.eval_shape(algorithm.self_play, state)[0] == state


@pytest.mark.slow
@pytest.mark.parametrize("form", ["cpu", "accelerator_forms"])
def test_go_is_scored_as_pgx_scores_it(form, request):
    """Many passes end some games early, with open ground. A few moves are illegal."""
    if form != "cpu":
        request.getfixturevalue(form)
    env, game, rng = jz.make_env("pgx:go_9x9"), pgx.make("go_9x9"), np.random.default_rng(0)
    keys, passing = jax.random.split(KEY, 96), np.linspace(0, 0.4, 96)
    ours, theirs = jax.jit(jax.vmap(lambda key: (env.init(key), game.init(key))))(keys)
    step = jax.jit(jax.vmap(lambda a, b, move: (env.step(a, move, KEY), game.step(b, move))))
    first, results = np.asarray(theirs.current_player), []
    while not theirs.terminated.all():
        allowed = np.asarray(ours.legal) | (rng.random((96, 1)) < 0.003)
        moves = np.where(rng.random(96) < passing, 81, (rng.random((96, 82)) * allowed).argmax(1))
        ours, theirs = step(ours, theirs, moves)
        np.testing.assert_array_equal(ours.rewards[:, 0], theirs.rewards[np.arange(96), first])
        results += np.asarray(ours.rewards[:, 0]).tolist()
    assert min(results.count(1), results.count(-1)) > 10


@pytest.mark.usefixtures("accelerator_forms")
def test_an_accelerator_fills_a_long_winding_territory_to_its_end():
    """One black stone reaches the whole of a corridor that winds between white walls."""
    board = np.zeros((9, 9), int)
    board[1::2] = -1
    board[1::4, -1] = board[3::4, 0] = 0
    board[0, 0] = 1
    assert jax.jit(area_scores)(board.ravel()).tolist() == [49, 80]

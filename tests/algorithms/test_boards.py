"""What AlphaZero does on a board: untuned settings, ownership, the score, and a growing board."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.algorithms.alphazero.ownership import OWNERS, SIDE, ownership_loss
from jaxzero.algorithms.common.examples import random_symmetries
from jaxzero.envs.base import observation_spec
from jaxzero.envs.hints import sensible_actions
from jaxzero.envs.ownership import owners
from tests.support import (
    KEY,
    TIC_TAC_TOE,
    TINY,
    assert_same,
    at,
    constant_network,
    tiny,
    tiny_muzero,
    trained,
)

GO = jz.make_env("go(size=5)")
GUIDED = {"sensible_moves": True, "score_share": 0.5}
GRID = {"torso": "grid", "width": 4, "blocks": 0, "ownership": True}
ROOMY = {"capacity": 1024}


class Pawns(jz.Env):
    """Breakthrough with no captures, as a user might write it: planes first, and 3 moves a cell."""

    num_actions, max_moves = 3 * 30, 60

    def init(self, key):
        mine = jnp.zeros((6, 5), bool).at[0].set(True)
        return self._state(jnp.stack([mine, mine[::-1]]), jnp.int32(0), False)

    def step(self, state, action, key):
        way, row, column = jnp.unravel_index(action, (3, 6, 5))
        mine = state.board[0].at[row, column].set(False).at[row + 1, column + way - 1].set(True)
        return self._state(jnp.stack([state.board[1], mine])[:, ::-1], 1 - state.player, row == 4)

    def observe(self, state):
        return {"board": state.board, "player": state.player}

    def _state(self, board, player, lost):
        free = jnp.pad(~board.any(axis=0), 1)[2:]
        legal = jnp.stack([board[0] & free[:, way : way + 5] for way in range(3)]).ravel()
        over = lost | ~legal.any()
        return jz.State(board, player, legal, jz.win_rewards(1 - player, over), over)


def untuned(env, **settings):
    return jz.make_algorithm("alphazero", env=env, **settings).config


def test_an_unknown_board_game_gets_a_head_on_its_cells():
    network = untuned(Pawns()).network
    assert (network.torso, network.planes_first, network.ownership) == ("grid", True, False)
    assert network.action_layout == "kind,row,column"


def test_untuned_settings_follow_what_a_game_is_like():
    go, four = untuned("go(size=13)"), untuned("connect-four")
    assert (go.network.ownership, go.search.sensible_moves, go.growth.sizes[-1]) == (True, True, 9)
    assert (four.network.torso, untuned("tic-tac-toe").network.torso) == ("lines", "mlp")
    assert go.search.prior_temperature < four.search.prior_temperature
    assert go.search.value_scale > four.search.value_scale
    other = untuned("go(size=13)", network={"torso": "mlp"})
    assert (other.network, other.growth.sizes) == (jz.NetworkConfig(), ())


@pytest.mark.slow
def test_a_game_that_is_won_by_counting_stones_is_recognised_with_no_hint():
    assert untuned("pgx:othello").network.ownership
    assert not untuned("gomoku(size=6)").network.ownership


def test_a_game_in_which_the_leader_loses_does_not_play_for_the_score():
    class Misere(type(jz.make_env("othello"))):
        def __init__(self):
            super().__init__(size=4)

        def step(self, state, action, key):
            after = super().step(state, action, key)
            return after._replace(rewards=-after.rewards)

    config = untuned(Misere())
    assert (config.network.ownership, config.search.score_share) == (True, 0)


def test_two_planes_of_stones_serve_as_ownership():
    states = at(TIC_TAC_TOE, "15", "159").state
    found = jax.vmap(lambda state: owners(TIC_TAC_TOE, state))(states).reshape(2, 9)
    assert found.tolist() == [[1, 0, 0, 0, -1, 0, 0, 0, 0], [1, 0, 0, 0, -1, 0, 0, 0, 1]]


def test_self_play_stores_each_games_final_owners_and_score():
    """A game is replayed from its stored observations, and scored by the rules."""
    settings = {"search_value_share": 0.0, "self_play": {"lanes": 1, "moves": 160}}
    algorithm = tiny(GO, network=GRID, search=GUIDED, replay=ROOMY, **settings)
    state, _ = jax.jit(lambda key: algorithm.self_play(algorithm.init(key)))(KEY)
    examples = algorithm.examples(state)
    stones, passed = examples["observation"][..., :2], examples["observation"][:, 0, 0, 9]
    starts = [*np.flatnonzero(~stones.any(axis=(1, 2, 3))), len(stones)]
    assert len(starts) > 2
    for first, end in itertools.pairwise(starts):
        sides = examples[SIDE][first:end]
        assert passed[end - 1]
        assert sides.tolist() == [(-1) ** move for move in range(end - first)]
        black, white = np.moveaxis(stones[end - 1], 2, 0)[:: sides[-1]]
        last = GO.set_up(black, white, 0)
        assert (examples[OWNERS][first:end] == np.asarray(GO.ownership_map(last))).all()
        lead = float(GO.score_lead(last))
        result = np.sign(lead) / 2 + np.tanh(lead / 7.5) / 2
        np.testing.assert_allclose(examples["value"][first:end], sides * result, atol=1e-5)
    assert not examples["legal"][0, -1]  # An early pass is not sensible.

    plain = {name: x for name, x in examples.items() if name not in (OWNERS, SIDE)}
    loaded = algorithm.examples(algorithm.with_examples(state, plain))
    assert not ownership_loss(np.ones(loaded[OWNERS].shape), loaded).any()


@pytest.mark.parametrize("env", [GO, jz.make_env("hex(size=4)")], ids=lambda env: env.name)
def test_a_target_on_the_cells_turns_with_the_board(env):
    boards = np.random.default_rng(0).random((8, *observation_spec(env).shape)) < 0.5
    examples = {"observation": boards, "mine": boards[..., 0]}
    turned = random_symmetries(env, KEY, examples, {"mine": "cells"})
    assert not np.array_equal(turned["mine"], examples["mine"])
    np.testing.assert_array_equal(turned["mine"], turned["observation"][..., 0])


def test_a_search_and_a_raw_network_keep_to_sensible_moves_and_see_the_score():
    apply = constant_network(9 * (np.arange(26) == 25), 0)  # It would always pass.
    now, config = at(GO, "C3", "C3-pass"), jz.SearchConfig(simulations=2, gumbel_scale=0, **GUIDED)
    plan = jax.jit(jz.make_planner(GO, apply, config))(None, KEY, now.state)
    assert (plan.policy[0, 25], plan.best[1]) == (0, 25)
    assert plan.value[1] == pytest.approx(0.5 + 0.5 * np.tanh((25 - 7.5) / 7.5))
    only_pass = now.state._replace(legal=np.tile(np.arange(26) == 25, (2, 1)))
    assert sensible_actions(GO, only_pass)[:, 25].all()
    raw = jz.network_agent(GO, apply, None, sensible_moves=True)
    assert (raw.act(None, None, KEY, now)[0].action == 25).tolist() == [False, True]


@pytest.mark.slow
def test_the_board_grows_and_never_shrinks_and_a_run_resumes_exactly(tmp_path):
    settings = TINY | {"env": GO.name, "network": GRID, "replay": ROOMY, "devices": 2}
    settings |= {
        "growth": {"sizes": [3, 7], "until": 0.5},
        "checkpoint_every": 3,
        "progress": False,
    }
    run = jz.train("go-9x9", out=tmp_path / "run", iterations=6, **settings)
    assert [line["board_size"] for line in run.metrics] == [3, 3, 3, 5, 5, 5]
    assert all(line["updates"] for line in run.metrics[3:])  # The small board fills the gap.
    whole = run.state
    (tmp_path / "run/checkpoints/6").rename(tmp_path / "aside")
    assert_same(jz.resume(run.path, progress=False).state, whole)
    assert jz.resume(run.path, iterations=15, progress=False).metrics[6]["board_size"] == 5
    larger = jz.make_algorithm("go-9x9", init_from=str(run.path)).config
    assert (larger.network.width, larger.growth.sizes) == (4, ())


@pytest.mark.slow
def test_a_run_that_stops_early_does_not_keep_the_others_on_a_small_board(tmp_path):
    def stop_the_first(iteration):
        if iteration.config.seed == 0:
            iteration.stop()

    settings = TINY | {"env": GO.name, "network": GRID, "replay": ROOMY, "progress": False}
    settings |= {"growth": {"sizes": [3], "until": 0.5}, "callbacks": [stop_the_first]}
    _, other = jz.train("go-9x9", seeds=2, out=tmp_path / "runs", iterations=4, **settings)
    assert [line["board_size"] for line in other.metrics] == [3, 3, 5, 5]
    assert other.state.lanes.ring.size.min() > 0


@pytest.mark.slow
def test_the_grid_network_really_learns_go():
    algorithm = jz.make_algorithm(
        "go-9x9",
        env=GO,
        iterations=24,
        network={"width": 12, "blocks": 1},
        self_play={"lanes": 32},
        replay={"capacity": 2**13},
        learn={"batch": 64, "updates": 8, "average": 0.9},
    )
    state, metrics = trained(algorithm)
    assert metrics["ownership_loss"][-1] < 0.75
    match = jz.play_match(
        GO, algorithm.agent(state.shared.params, 0), jz.make_agent("random", GO), 100, KEY
    )
    assert match.wins >= 90


def test_what_cannot_work_is_refused():
    with pytest.raises(jz.UserError, match="sizes: tic-tac-toe has no method `resized`"):
        tiny(network=GRID, growth={"sizes": [2]})
    with pytest.raises(jz.UserError, match="sizes: the network's weights fit one size"):
        tiny(GO, network=GRID | {"action_layout": "none"}, growth={"sizes": [3]}, replay=ROOMY)
    with pytest.raises(jz.UserError, match="ownership: Pawns needs two players, and an"):
        tiny(Pawns(), network=GRID, replay=ROOMY)
    with pytest.raises(jz.UserError, match="search: score_share needs two players, no chance"):
        tiny(Pawns(), search=GUIDED, replay=ROOMY)
    with pytest.raises(jz.UserError, match="need the game's rules"):
        tiny_muzero(search=GUIDED)
    flat = type("Flat", (Pawns,), {"ownership_map": lambda self, state: jnp.zeros(30)})
    with pytest.raises(jz.UserError, match=r"ownership_map gives float32\[30\]; make it an array"):
        jz.check_env(flat())

"""A game whose observations are dicts is evaluated exactly as the same game with one array is."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxzero as jz
from jaxzero.agents.base import memoryless_agent, random_agent
from jaxzero.evaluation.analysis import analyse, answer
from jaxzero.evaluation.device_batches import batch_size, observation_bytes
from jaxzero.evaluation.positions import Position
from jaxzero.evaluation.video import record_video
from jaxzero.exact.policy_files import policy_table
from tests.dict_games import DictCorridor, DictTicTacToe
from tests.envs.test_pytree_observations import DictEmulator
from tests.support import KEY, TIC_TAC_TOE

DICT_TIC_TAC_TOE, KUHN = DictTicTacToe(), jz.make_env("kuhn")


class DictKuhn(jz.Env):
    """Kuhn poker with each entry of the observation in a scalar leaf, so none identifies a view."""

    num_actions, num_outcomes, max_moves = KUHN.num_actions, KUHN.num_outcomes, KUHN.max_moves
    max_return, hidden_information = KUHN.max_return, True
    init, step, chances, chance_step = KUHN.init, KUHN.step, KUHN.chances, KUHN.chance_step

    def observe(self, state):
        return {f"{index:02}": entry for index, entry in enumerate(KUHN.observe(state).ravel())}


def board_reader(board_of):
    """Returns an agent whose policy and value depend on the board in its observation."""
    weights = np.random.default_rng(0).normal(size=(18, 10)).astype(np.float32)

    def decide(weights, key, now):
        output = board_of(now.observation).reshape(-1, 18) @ weights
        policy = jax.nn.softmax(output[:, :9], where=now.legal)
        return jz.Decision(policy.argmax(axis=1), policy, jnp.tanh(output[:, 9]))

    return memoryless_agent(decide, weights)


PLAIN_AGENT, DICT_AGENT = board_reader(lambda seen: seen), board_reader(lambda seen: seen["board"])


def test_every_leaf_tells_observations_apart():
    batch = {"a": np.array([0, 0, 1, 0]), "b": {"c": np.array([[0, 0], [0, 1], [0, 0], [0, 0]])}}
    rows = observation_bytes(batch)
    assert (len(set(rows)), rows[0] == rows[3]) == (3, True)


def test_a_match_has_the_same_result_and_counts_the_same_repeats():
    plain = jz.play_match(TIC_TAC_TOE, PLAIN_AGENT, PLAIN_AGENT, 200, KEY, opening_moves=1)
    nested = jz.play_match(DICT_TIC_TAC_TOE, DICT_AGENT, DICT_AGENT, 200, KEY, opening_moves=1)
    assert nested == plain
    assert nested.distinct_games == nested.independent_games == 2 * 9


def test_a_one_player_game_counts_its_distinct_episodes():
    match = jz.play_match(DictCorridor(), random_agent(), None, 256, KEY)
    assert (match.distinct_games, match.mean_return) == (2**4, pytest.approx(20, abs=2))


def test_analysis_and_solved_positions_agree_with_the_plain_game(tmp_path):
    positions = [Position(moves) for moves in ("-", "5", "1425")]
    np.testing.assert_equal(
        list(analyse(DICT_TIC_TAC_TOE, DICT_AGENT, positions)),
        list(analyse(TIC_TAC_TOE, PLAIN_AGENT, positions)),
    )
    found = answer(DICT_TIC_TAC_TOE, DICT_AGENT, "5")
    assert found.best == answer(TIC_TAC_TOE, PLAIN_AGENT, "5").best
    assert found._repr_svg_().startswith("<svg")
    (file := tmp_path / "solved.tsv").write_text("1425\txxWxxDLLL\n1\txLLLDLLLL\n-\tDDDDDDDDD\n")
    plain_rate = jz.SolvedPositions.read(TIC_TAC_TOE, file).mistake_rate(PLAIN_AGENT)
    assert jz.SolvedPositions.read(DICT_TIC_TAC_TOE, file).mistake_rate(DICT_AGENT) == plain_rate
    assert 0 < plain_rate < 1


def test_the_game_tree_and_a_policy_file_agree_with_the_plain_game(tmp_path):
    env = DictKuhn()
    nested, plain = jz.game_tree(env), jz.game_tree(KUHN)
    policy = jz.tabular_cfr(nested, 20)
    np.testing.assert_array_equal(policy, jz.tabular_cfr(plain, 20))
    (file := tmp_path / "policy.json").write_text(json.dumps(policy_table(nested, policy)))
    assert nested.policy_of(jz.make_agent(file, env)) == pytest.approx(policy, abs=1e-6)


def test_a_one_player_game_is_solved_exactly():
    tree = jz.game_tree(DictCorridor())
    assert (tree.values(tree.uniform)[0], tree.best_response(tree.uniform, 0)[1]) == (20, 40)


def test_a_video_shows_the_largest_grid(tmp_path):
    def frames(env):
        record_video(env, [random_agent()] * env.num_players, 0, tmp_path / "game.gif")
        with Image.open(tmp_path / "game.gif") as gif:
            return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]

    np.testing.assert_array_equal(frames(DICT_TIC_TAC_TOE), frames(TIC_TAC_TOE))
    with pytest.raises(jz.UserError, match="its observation is no grid"):
        frames(DictCorridor())


def test_an_accelerators_batch_is_limited_by_all_the_leaves(monkeypatch):
    class Wide(DictCorridor):
        def observe(self, state):
            return {"left": jnp.zeros(2**15), "right": jnp.zeros(2**15)}

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr("jaxzero.evaluation.device_batches.CPU_POSITIONS", 1)
    assert batch_size(Wide(), 10**6) == 2**24 // 2**16


def test_an_emulators_episodes_are_played_and_told_apart():
    """Only one action is ever legal, so episodes differ just when their lengths do."""
    env = DictEmulator()
    match = jz.play_match(env, random_agent(), None, 12, KEY)
    assert (match.games, match.distinct_games) == (12, 2)
    assert 2 < match.mean_return < 3

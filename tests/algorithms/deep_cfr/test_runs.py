import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero as jz
from jaxzero.algorithms.deep_cfr.algorithm import LAST_TURN
from jaxzero.algorithms.deep_cfr.sizing import sized_for
from jaxzero.cli.main import main
from jaxzero.runs.player import state_shapes
from tests.support import (
    KEY,
    TINY_CFR,
    Corridor,
    assert_resumes_bit_for_bit,
    flags,
    tiny_cfr,
    trained,
)

KUHN = jz.make_env("kuhn")


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"advantage": {"capacity": 2**14, "updates": 100}},
        {
            "traversal": {"sampling": "outcome", "count": 512},
            "regrets": {"discounted": True},
            "advantage": {"restart": False},
        },
    ],
    ids=["as published", "discounted outcomes"],
)
def test_it_really_learns_kuhn(settings):
    fit = {"capacity": 2**13, "batch": 128, "updates": 30, "optimizer": {"learning_rate": 0.03}}
    config = tiny_cfr(iterations=60, traversal={"count": 128, "frontier": 256, "nodes": 8}).config
    algorithm = jz.deep_cfr(KUHN, config.replace(advantage=fit, strategy=fit).replace(**settings))
    tree, agent = jz.game_tree(KUHN), algorithm.agent(trained(algorithm)[0].shared.params)
    assert tree.nash_conv(tree.policy_of(agent)) < 0.1  # The uniform policy's is 0.92.


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["deep-cfr-lost-cities", "lost-cities"])
def test_it_really_learns_small_lost_cities(preset):
    algorithm = jz.make_algorithm(
        preset,
        env="lost-cities-small",
        iterations=150,
        regrets={"reward_scale": 0.1, "hedge_scale": 5},
        traversal={"count": 64, "random_share": 0.1, "trace_decay": 0.8},
        advantage={
            "network": {"width": 16, "layers": 2},
            "batch": 128,
            "updates": 8,
            "optimizer": {"learning_rate": 0.01},
        },
    )
    env, (state, metrics) = algorithm.env, trained(algorithm)
    agent = algorithm.agent(state.shared.params)
    match = jz.play_match(env, agent, jz.make_agent("discard-only", env), 200, KEY)
    assert match.return_interval[0] > 1  # Opening nothing gives 0, and random play less.
    assert 0 < metrics["game/expeditions"][-1] <= 3


def test_a_greedy_agent_plays_the_likeliest_move_of_its_policy():
    mixed, greedy = (tiny_cfr(play={"greedy": each}) for each in (False, True))
    shapes, rng = state_shapes(mixed).shared.params, np.random.default_rng(0)
    params = jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype(x.dtype), shapes)
    tree = jz.game_tree(mixed.env)
    policy = tree.policy_of(mixed.agent(params))
    assert policy.max() < 1
    np.testing.assert_array_equal(
        tree.policy_of(greedy.agent(params)), policy == policy.max(axis=1, keepdims=True)
    )


@pytest.mark.slow
def test_each_option_reaches_its_own_network():
    def loss(network, params, examples):
        losses = network.apply(params, examples["observation"])[1]
        return losses, {"batch": jnp.full_like(losses, len(losses))}

    algorithm = tiny_cfr(
        parts={"strategy_loss": loss, "optimizer": optax.adam(0.0)},
        iterations=4,
        advantage={"network": {"width": 5}, "updates": 3, "capacity": 80, "restart": False},
        strategy={
            "network": {"width": 7},
            "updates": 5,
            "capacity": 160,
            "batch": 24,
            "weight_power": 2,
        },
    )
    (shared, lanes), metrics = trained(algorithm)
    found = {
        kind: (
            shared.params[kind]["params"]["Dense_0"]["kernel"].shape,
            shared.params[kind]["params"]["head"]["bias"].any(),
            optax.tree.get(shared.optimizers[kind], "count").tolist(),
            (reservoir := lanes.reservoirs[kind]).rows.shape[2],
            reservoir.layout.unpack(reservoir.rows)["weight"].max(),
        )
        for kind in shared.params
    }
    assert found == {
        "advantage": ((2, 7, 5), False, [6, 6], 10, 2),
        "strategy": ((1, 7, 7), True, [20], 20, 4),
    }
    assert metrics["strategy_batch"][-1] == pytest.approx(24)


@pytest.mark.slow
def test_seeds_on_two_devices_resume_bit_for_bit_and_export(tmp_path, capsys):
    settings = TINY_CFR | {"iterations": 4, "devices": 2, "checkpoint_every": 2, "seeds": 2}
    settings["evaluation"] = {"every": 4, "opponents": ["random"], "games": 8}
    whole = jz.train("deep-cfr-kuhn", out=tmp_path / "whole", **settings)
    assert_resumes_bit_for_bit(whole, tmp_path / "copy")
    rows = np.concatenate([run.state.lanes.reservoirs["strategy"].rows for run in whole])
    assert len(np.unique(rows, axis=0)) == 16
    lines = whole[0].metrics
    timed = {f"{part}_seconds" for part in ("traverse", "advantage", "strategy", "evaluation")}
    assert all(timed | {"nodes_per_second", "overflow"} <= line.keys() for line in lines)

    policy, folder = str(tmp_path / "policy.json"), str(whole[0].path)
    assert main(["export", folder, "--out", policy]) == 0
    assert json.loads((tmp_path / "policy.json").read_text())["K:pb"].keys() == {"p", "b"}
    capsys.readouterr()
    assert (
        main(["eval", policy, "--env", "kuhn", "--opponent", folder, "--games", "8", "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["nash_conv"] == pytest.approx(lines[-1]["nash_conv"])
    answer = whole[0].analyse("KJpb")
    assert answer.best == "pb"[answer.policy.argmax()]


@pytest.mark.slow
def test_an_overflow_stops_the_run_until_there_is_room(tmp_path, capsys):
    settings = TINY_CFR | {"iterations": 1, "traversal": TINY_CFR["traversal"] | {"nodes": 2}}
    assert main(["train", "deep-cfr-kuhn", *flags(settings), "--out", str(tmp_path)]) == 2
    assert "no room for" in capsys.readouterr().err
    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace("nodes = 2", "nodes = 8"))
    assert jz.resume(tmp_path).finished


def test_lone_traversals_take_turns_past_the_last_and_a_bad_loss_is_divergence():
    """The loss is not a number, though its gradient is one."""

    def loss(network, params, examples):
        return jz.regret_loss(network, params, examples)[0] + jnp.nan, {}

    algorithm = tiny_cfr(
        parts={"loss": loss}, traversal={"count": 1}, advantage={"per_seat": False}
    )
    step, (shared, lanes) = jax.jit(algorithm.step), jax.jit(algorithm.init)(KEY)
    state, turns = jz.TrainState(shared._replace(turn=jnp.int32(LAST_TURN)), lanes), []
    for _ in range(3):
        state, metrics = step(state)
        turns.append(state.shared.turn - LAST_TURN)
    assert turns == [1, 0, 1]
    assert set(algorithm.examples(state)["player"]) == {0, 1}
    assert metrics["diverged"]
    assert jnp.isfinite(optax.tree.sum(state.shared.params))


class Pennies(jz.Env):
    """Both see the same blank. Player 0 gains by matching the other's coin."""

    num_actions, max_moves, max_return, hidden_information = 2, 2, 3, True

    def init(self, key):
        return jz.State(
            jnp.zeros(2, int), jnp.int32(0), jnp.ones(2, bool), jnp.zeros(2), jnp.bool_(0)
        )

    def step(self, state, action, key):
        coins, over = state.board.at[state.player].set(action), state.player == 1
        paid = over * jnp.array([[2.0, -1], [-3, 1]])[*coins]
        return jz.State(coins, 1 - state.player, state.legal, jnp.array([paid, -paid]), over)

    def observe(self, state):
        return state.board.at[:].set(1)


@pytest.mark.slow
def test_untuned_settings_solve_a_game_of_your_own():
    fit = {
        "batch": 32,
        "updates": 40,
        "network": {"width": 8},
        "optimizer": {"learning_rate": 0.02},
    }
    config = sized_for(Pennies()).replace(iterations=200, traversal={"count": 256, "frontier": 64})
    algorithm = jz.deep_cfr(Pennies(), config.replace(advantage=fit, strategy=fit))
    tree, agent = jz.game_tree(Pennies()), algorithm.agent(trained(algorithm)[0].shared.params)
    assert tree.names == ["0:1,1", "1:1,1"]
    assert tree.policy_of(agent)[:, 0] == pytest.approx([4 / 7, 2 / 7], abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["external", "outcome"])
def test_nothing_copies_a_reservoir(sampling):
    large = {"capacity": 2**21}
    algorithm = tiny_cfr(traversal={"sampling": sampling}, advantage=large, strategy=large)
    compiled = jax.jit(algorithm.step, donate_argnums=0).lower(state_shapes(algorithm)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2**21


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (None, "no moves for 'K:pb'"),
        ({"p": 0.5, "c": 0.5}, "'c' is illegal"),
        ({"p": 0.5, "b": 0.4}, "add up to 1"),
        ({"p": "1"}, "add up to 1"),
        ({"p": float("nan")}, "add up to 1"),
    ],
)
def test_a_bad_policy_file_is_refused(entry, message, tmp_path):
    table = {f"{card}:{moves}": {"b": 1} for card in "JQK" for moves in ("", "p", "b", "pb")}
    (tmp_path / "mine.json").write_text(json.dumps(table | {"K:pb": entry}), encoding="utf-16")
    with pytest.raises(jz.UserError, match=message):
        jz.make_agent(tmp_path / "mine.json", KUHN)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Corridor()}, "zero-sum game for two"),
        ({"env": jz.make_env("pgx:kuhn_poker")}, "earlier moves"),
        ({"strategy": {"updates": 0}}, "strategy.updates: "),
        (
            {
                "strategy": {"updates": 0},
                "play": {"policy": "current"},
                "parts": {"strategy_loss": jz.strategy_loss},
            },
            "would go unused",
        ),
        ({"advantage": {"capacity": 7}}, "advantage.capacity: .* from 8"),
        ({"strategy": {"network": {"torso": "colours"}}}, "strategy.network.torso: "),
        ({"traversal": {"sampling": "outcome", "random_share": 0}}, "traversal.random_share: "),
        ({"env": jz.make_env("lost-cities"), "traversal": {"sampling": "outcome"}}, "importance: "),
        ({"traversal": {"count": 2**30}}, "traversal.count: "),
        ({"parts": {"loss": lambda *_: (0.0, {})}}, "a loss per example"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(settings, message):
    with pytest.raises(jz.UserError, match=message):
        tiny_cfr(**settings)

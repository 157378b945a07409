"""Gating, one-player games and a user's own parts, as pure functions."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxzero as jz
from jaxzero._utils.masks import nth_legal
from jaxzero.algorithms.alphazero import examples
from jaxzero.algorithms.state import Clock
from jaxzero.games.pig.rules import Pig
from jaxzero.training.devices import DeviceLayout, make_mesh
from tests.support import KEY, TIC_TAC_TOE, Corridor, ExtraTurn, assert_same, at, tiny


def playing(choose):
    """A planner with no search. `choose` is `(params, key, state) -> actions`."""

    def plan(params, key, state, previous=None):
        action = choose(params, key, state)
        policy = jax.nn.one_hot(action, state.legal.shape[1])
        return jz.Plan(action, action, policy, jnp.full(len(action), 0.5), policy)

    return plan


class FirstPress(ExtraTurn):
    """Players take turns to press. Action 0 wins at once, and two presses of action 1 draw."""

    def step(self, state, action, key):
        won = action == 0
        rewards = jz.win_rewards(state.player, won)
        return jz.State(
            state.board + 1, 1 - state.player, state.legal, rewards, won | (state.board == 1)
        )


def test_new_weights_play_only_after_winning_their_share_of_a_match():
    """A network's one weight is its action. Under `vmap`, each pairing is a seed."""
    network = jz.Network(lambda *_: jnp.float32(0), lambda p, x: (x[:, :2], x[:, 0]))
    planner = playing(lambda params, key, state: jnp.full_like(state.player, params))
    gating = {"every": 2, "games": 8, "opening_moves": 0}
    algorithm = tiny(FirstPress(), {"network": network, "planner": planner}, gating=gating)
    state = jax.vmap(algorithm.init)(jax.random.split(KEY, 4))
    old, new = jnp.array([1, 0, 0, 1.0]), jnp.array([0.1, 1.1, 0.1, 1.1])
    gate = state.shared.gate._replace(candidate=new)
    state, step = (
        state._replace(shared=state.shared._replace(params=old, gate=gate)),
        jax.jit(jax.vmap(algorithm.gate)),
    )
    state, waiting = step(state)
    assert np.isnan(list(waiting.values())).all()
    assert_same(state.shared.params, old)
    state, metrics = step(state)
    np.testing.assert_array_equal(metrics["gate_win_share"], [1, 0, 0.5, np.nan])
    assert metrics["gate_promoted"].tolist() == [1, 0, 0, 0]
    assert_same(state.shared.params, old.at[0].set(new[0]))


def test_behind_a_gate_learning_moves_only_the_candidate():
    algorithm = tiny(Corridor())
    with pytest.raises(jz.UserError, match="one player"):
        jz.alphazero(Corridor(), algorithm.config.replace(gating={"every": 1}))
    algorithm = tiny(
        ExtraTurn(), {"planner": playing(lambda p, k, s: 0 * s.player)}, gating={"every": 9}
    )
    start = jax.jit(algorithm.init)(KEY)
    shared = jax.jit(algorithm.step)(start)[0].shared
    assert_same(shared.params, start.shared.params)
    assert_same(shared.gate.candidate, shared.latest)
    assert np.abs(shared.latest["params"]["head"]["bias"]).max() > 0


@pytest.mark.slow
def test_a_one_player_game_is_learnt_and_reported_in_its_own_units():
    algorithm = tiny(
        Corridor(),
        optimizer={"learning_rate": 0.02},
        learn={"updates": 8},
        replay={"capacity": 160},
    )
    step, state = jax.jit(algorithm.step), jax.jit(algorithm.init)(KEY)
    for _ in range(30):
        state, metrics = step(state)
    assert metrics["return"].max == 40
    agent = algorithm.agent(state.shared.params, simulations=0)
    match = jz.play_match(Corridor(), agent, None, 5, KEY)
    assert (match.games, match.mean_return, match.return_interval) == (5, 40, (40, 40))
    start = jz.BatchedEnv(Corridor()).observe(jz.BatchedEnv(Corridor()).init(KEY, 1))
    assert 30 < agent.act(agent.params, None, KEY, start)[0].value[0] <= 40


def test_a_long_game_for_one_rescales_its_values_in_play_as_in_self_play():
    config = jz.make_algorithm("alphazero", env="cartpole").config
    assert (config.search.rescale_values, config.play.rescale_values) == (True, True)


@pytest.mark.slow
def test_a_game_with_a_die_is_learnt_with_reuse_and_a_gate_on_two_devices():
    """In Pig to 8 it is always best to roll. A flat policy would hold half of the time."""
    env = Pig(goal=8)
    env.max_moves = 30
    search = {"policy": "puct", "simulations": 12, "reuse": True}
    changes = {"gating": {"every": 4, "games": 16, "opening_moves": 0, "win_share": 0.4}}
    algorithm = tiny(
        env,
        search=search,
        self_play={"lanes": 16},
        replay={"capacity": 2**10},
        learn={"batch": 64, "updates": 4},
        optimizer={"learning_rate": 0.02},
        **changes,
    )
    spread, promotions = DeviceLayout(make_mesh(jz.AlphaZeroConfig(devices=2))), 0
    state = jax.jit(algorithm.init, out_shardings=spread.shardings)(KEY)
    step = spread.jit(algorithm.step).lower(state).compile()
    for _ in range(24):
        state, metrics = step(state)
        promotions += metrics["gate_promoted"] == 1
    assert promotions > 0
    assert metrics["inherited_share"] > 0
    logits, value = algorithm.network.apply(
        jax.device_get(state.shared.params), at(algorithm.env, "", "r3", "r5").observation
    )
    assert (logits[:, 0] > logits[:, 1]).all()
    assert value[2] > value[0] > 0


def test_a_very_long_game_is_settled_in_pieces(monkeypatch):
    monkeypatch.setattr(examples, "MAX_WAIT", 3)
    always_pays = playing(lambda params, key, state: state.player + 1)
    algorithm = tiny(Corridor(), {"planner": always_pays}, search_value_share=0)
    state, metrics = jax.jit(algorithm.self_play)(jax.jit(algorithm.init)(KEY))
    assert algorithm.examples(state)["value"][::8].tolist() == [1, 0.75, 0.5, 0.25]
    assert metrics["truncated_games"] == 0


def test_own_targets_are_stored_written_back_and_turned_with_the_board():
    targets = {
        "moves": jz.Target(lambda now, plan, after: now.moves),
        "length": jz.Target(lambda now, plan, after: after.moves, at_end=True),
        "free": jz.Target(lambda now, plan, after: now.legal, layout="actions"),
        "end": jz.Target(lambda now, plan, after: after.observation, True, "observation"),
    }
    planner = playing(lambda p, key, s: nth_legal(jax.random.uniform(key, s.player.shape), s.legal))
    algorithm = tiny(parts={"planner": planner, "targets": targets}, self_play={"moves": 4})
    play, state = jax.jit(algorithm.self_play), jax.jit(algorithm.init)(KEY)
    for _ in range(9):
        state, _ = play(state)
    drawn = jax.jit(algorithm.sample, static_argnums=2)(state, KEY, 500).items
    marks, last_marks = (drawn[name].any(axis=3).reshape(-1, 9) for name in ("observation", "end"))
    assert_same((drawn["moves"], drawn["free"]), (marks.sum(axis=1), ~marks))
    assert_same(drawn["length"], last_marks.sum(axis=1))
    assert (last_marks >= marks).all()
    assert set(drawn["length"].tolist()) == {5, 6, 7, 8, 9}


def test_empty_draws_never_reach_an_own_loss():
    def loss(network, params, examples):
        losses, _ = jz.policy_value_loss(network, params, examples)
        return losses / examples["legal"].sum(axis=1), {"loss": 0 * losses}

    algorithm = tiny(parts={"loss": loss})
    params = jax.jit(algorithm.init)(KEY).shared.params
    items = {"observation": np.zeros((2, 3, 3, 2), bool), "value": np.zeros(2)}
    items |= {"legal": np.arange(18).reshape(2, 9) > 8, "policy": np.eye(2, 9)}
    gradients = jax.jit(algorithm.learner.gradients)
    for valid, mean in {(False, True): np.log(9) / 9, (False, False): 0}.items():
        grads, _, (metrics, _) = gradients(params, items, KEY, np.array(valid), None)
        assert np.isfinite(optax.tree.sum(grads))
        assert metrics["loss"] == pytest.approx(mean)


class Normed(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.BatchNorm(use_running_average=True)(x.reshape(len(x), -1))
        return x[:, :9], x[:, 9]


class Linear(nnx.Module):
    def __init__(self, rngs):
        self.head = nnx.Linear(18, 10, rngs=rngs)

    def __call__(self, x):
        output = self.head(x.reshape(len(x), -1).astype(float))
        return output[:, :9], output[:, 9]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            lambda: {"network": jz.Network.from_linen(Normed())},
            r"Normed has mutable state \(batch_stats",
        ),
        (lambda: {"network": jz.Network(Normed().init, Normed().apply)}, "batch_stats"),
        (lambda: {"network": jz.Network.from_nnx(Linear(nnx.Rngs(0)))}, "give from_nnx a function"),
        (lambda: {"network": Normed()}, "from_linen"),
        (lambda: {"network": jz.Network(lambda *_: {}, lambda p, x: (x, x))}, "logits and values"),
        (lambda: {"optimizer": optax.adam}, "optimizer is a function"),
        (lambda: {"planner": lambda p, k, s, t: jz.Plan(*[s.player] * 5)}, r"policy .* \(8, 9\)"),
        (lambda: {"targets": {"value": jz.Target(None)}}, "already called 'value'"),
        (
            lambda: {"targets": {"x": jz.Target(lambda n, p, a: n.moves, layout="actions")}},
            "layout",
        ),
        (lambda: {"loss": lambda network, params, examples: (jnp.zeros(()), {})}, "per example"),
    ],
)
def test_a_part_that_would_go_wrong_is_refused(parts, message):
    with pytest.raises(jz.UserError, match=message):
        tiny(parts=parts())


@pytest.mark.slow
def test_an_nnx_network_has_weights_of_its_seed_and_learns():
    network = jz.Network.from_nnx(Linear)
    boards = np.random.default_rng(0).random((16, 3, 3, 2)) < 0.3
    first, second = (network.init(jax.random.key(seed), boards) for seed in (0, 1))
    assert (first["head"]["kernel"] != second["head"]["kernel"]).all()
    assert_same(network.apply(first, boards), Linear(nnx.Rngs(jax.random.key(0)))(boards))
    algorithm = tiny(
        TIC_TAC_TOE, {"network": network}, self_play={"moves": 9}, optimizer={"learning_rate": 0.03}
    )
    step, state, losses = jax.jit(algorithm.step), jax.jit(algorithm.init)(KEY), []
    for _ in range(20):
        state, metrics = step(state)
        losses.append(metrics["loss"])
    assert np.mean(losses[-5:]) < np.mean(losses[:3])


def test_schedules_and_the_optimiser_go_on_past_the_limits_of_their_numbers():
    budget = 2**31 - 1
    clock = Clock(jnp.float32(0.5), jnp.int32(budget // 2), jnp.int32(budget))
    clock = jax.lax.fori_loop(0, 2**16, lambda _, clock: clock.tick(), clock)
    assert clock.progress == pytest.approx(0.5 + 2**-15, abs=1e-7)
    assert clock._replace(left=jnp.int32(0)).tick().progress == 1

    planner = playing(lambda params, key, state: 0 * state.player)
    algorithm = tiny(ExtraTurn(), {"planner": planner}, optimizer={"name": "muon"})
    state = jax.jit(algorithm.init)(KEY)
    worn = optax.tree.set(state.shared.optimizer, count=jnp.int32(budget - 1))
    state, metrics = jax.jit(algorithm.step)(
        state._replace(shared=state.shared._replace(optimizer=worn))
    )
    counts = optax.tree.get_all_with_path(state.shared.optimizer, "count")
    assert {int(count) for _, count in counts} == {budget}
    assert not metrics["diverged"]
    assert np.abs(state.shared.latest["params"]["head"]["bias"]).max() > 1e-4

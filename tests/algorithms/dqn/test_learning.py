import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxzero as jz
from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.dqn.algorithm import move_target
from jaxzero.algorithms.dqn.targets import draw_sequences
from jaxzero.runs.player import state_shapes
from jaxzero.storage.tables import fitted, flattened
from jaxzero.training.devices import DeviceLayout, make_mesh
from tests.support import (
    KEY,
    TINY_DQN,
    Corridor,
    Counter,
    ExtraTurn,
    assert_resumes_bit_for_bit,
    tiny_dqn,
    trained,
)


@pytest.mark.slow
def test_a_value_runs_on_past_a_time_limit():
    class OneState(Counter):
        max_moves = 5

        def observe(self, state):
            return jnp.ones(1)

    learn = {"target_steps": 0, "updates": 8}
    algorithm = tiny_dqn(
        OneState(), discount=0.9, iterations=100, learn=learn, optimizer={"learning_rate": 0.02}
    )
    _, metrics = trained(algorithm)
    assert metrics["mean_q"][-1] == pytest.approx(10, abs=0.05)
    assert metrics["epsilon"][[0, -1]] == pytest.approx([1, 0.02])


class Cue(jz.Env):
    """Shows which move will pay, and asks for it two blank screens later."""

    num_players, num_actions, max_moves, hidden_information = 1, 2, 3, True

    def init(self, key):
        board = jnp.int32(0), jax.random.randint(key, (), 0, 2)
        return jz.State(board, jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(False))

    def step(self, state, action, key):
        made, cue = state.board
        rewards = jnp.float32((made == 2) & (action == cue))[None]
        return state._replace(board=(made + 1, cue), rewards=rewards, terminated=made == 2)

    def observe(self, state):
        made, cue = state.board
        return jnp.append(jnp.arange(3) == made, (made == 0) & (jnp.arange(2) == cue))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {
            "network": {"frames": 3, "noisy": True, "atoms": 11, "value_min": 0, "value_max": 1},
            "self_play": {"epsilon_start": 0, "epsilon_end": 0},
            "learn": {"target_steps": 200, "target_rate": 1},
        },
        {"network": {"memory": 8}, "learn": {"sequence": 4, "burn_in": 1, "average": 0.5}},
        {
            "network": {"frames": 3},
            "replay": {"capacity": 0},
            "learn": {"batch": 4, "return_steps": 1, "trace_decay": 0.7, "target_steps": 0},
        },
    ],
    ids=["rainbow", "memory", "no replay"],
)
def test_it_really_learns_what_one_frame_does_not_show(settings):
    algorithm = tiny_dqn(Cue(), iterations=200, optimizer={"learning_rate": 0.01}, **settings)
    agent = algorithm.agent(trained(algorithm)[0].shared.params)
    assert jz.play_match(algorithm.env, agent, None, 100, jax.random.key(0)).mean_return == 1


@pytest.mark.slow
def test_every_pair_of_switches_combines():
    switches = [
        ("learn", {"double": False}),
        ("network", {"dueling": False}),
        ("learn", {"return_steps": 1}),
        ("replay", {"priority_exponent": 0}),
        ("network", {"atoms": 3}),
        ("network", {"noisy": True}),
        ("learn", {"target_steps": 0}),
        ("network", {"memory": 2}),
        ("replay", {"capacity": 0}),
    ]
    # Any two switches differ in one bit of their numbers, so these rows hold all four settings.
    for bit, on in [*itertools.product(range(4), (0, 1)), (9, 0)]:
        config = jz.DQNConfig().replace(**TINY_DQN)
        for group, change in (
            each for number, each in enumerate(switches) if number >> bit & 1 == on
        ):
            config = config.replace(**{group: change})
        algorithm = jz.dqn(Corridor(), config)
        shapes = state_shapes(algorithm)
        assert jax.eval_shape(algorithm.step, shapes)[0] == shapes


def test_the_targets_period_does_not_drift():
    """An update stands for 10 steps, and the weights are the steps so far."""
    learn = {"updates": 7, "target_steps": 501, "target_rate": 1}
    algorithm = tiny_dqn(self_play={"lanes": 7, "moves": 10}, learn=learn)
    shared = jax.jit(algorithm.init)(KEY).shared._replace(
        params=np.float32(0), target=np.float32(0)
    )
    sync, copies = jax.jit(move_target, static_argnums=0), set()
    for steps in range(10, 15_001, 10):
        shared = sync(algorithm.config, shared._replace(params=np.float32(steps)))
        copies.add(int(shared.target))
        if steps == 7770:
            shared = fitted(flattened(shared), shared, "a checkpoint")
    assert sorted(copies) == [-(-501 * period // 10) * 10 for period in range(30)]


@pytest.mark.slow
def test_nothing_is_learnt_before_the_start_and_your_own_parts_are_used_after():
    def loss(network, params, examples):
        losses, metrics = jz.q_loss(network, params, examples)
        return losses, metrics | {"mine": jnp.full_like(losses, 7)}

    parts = {"loss": loss, "optimizer": optax.sgd(0.0)}
    algorithm = tiny_dqn(Corridor(), parts, iterations=3, replay={"start": 100})
    state, metrics = trained(algorithm)
    assert (metrics["updates"].tolist(), metrics["mine"][-1]) == ([0, 2, 2], pytest.approx(7))
    assert not state.shared.params["head"]["params"]["Dense_0"]["bias"].any()
    assert len(np.unique(state.lanes.replay.priorities)) > 3
    assert np.isnan(metrics["loss"]).tolist() == [True, False, False]
    waiting, _ = trained(tiny_dqn(Corridor(), iterations=3, replay={"start": 400}))
    assert set(np.unique(waiting.lanes.replay.priorities)) == {0, 1}
    assert optax.tree.get(waiting.shared.optimizer, "count") == 0


def test_with_no_replay_lanes_take_turns_and_no_move_of_an_episode_is_always_missed():
    algorithm = tiny_dqn(
        Counter(),
        self_play={"moves": 3},
        replay={"capacity": 0},
        iterations=3,
        learn={"batch": 4, "updates": 3},
    )
    state = jax.device_put(trained(algorithm)[0])
    draws = jax.jit(jax.vmap(lambda key: draw_sequences(algorithm.config, state, key, 4)))(
        jax.random.split(KEY, 20)
    )
    assert (draws.lane == np.arange(4, 8)).all()
    assert set(np.ravel(draws.items["observation"][:, :, :3]).tolist()) == {100, 101, 102, 103}


@pytest.mark.slow
def test_seeds_on_two_devices_resume_bit_for_bit(tmp_path):
    settings = TINY_DQN | {"iterations": 4, "devices": 2, "checkpoint_every": 2, "seeds": 2}
    settings["network"] = settings["network"] | {"frames": 2, "memory": 2, "noisy": True}
    whole = jz.train("dqn-cartpole", out=tmp_path / "whole", **settings)
    assert_resumes_bit_for_bit(whole, tmp_path / "copy")
    rows = np.concatenate([run.state.lanes.replay.ring.rows for run in whole])
    assert len(np.unique(rows, axis=0)) == 16
    wanted = {"epsilon", "mean_q", "loss", "return_mean", "game_length_mean", "seconds_per_step"}
    assert all(wanted <= line.keys() for line in whole[0].metrics)


def test_frames_are_stored_once_as_bytes_and_never_copied():
    class Screen(Counter):
        def observe(self, state):
            return jnp.full((84, 84), state.board, jnp.uint8)

    algorithm = tiny_dqn(Screen(), network={"frames": 4}, replay={"capacity": 100_000})
    shapes, spread = state_shapes(algorithm), DeviceLayout(make_mesh(jz.DQNConfig(devices=1)))
    assert 100_000 * 84 * 84 < size_in_bytes(shapes.lanes.replay) < 0.71e9
    assert (
        spread.jit(algorithm.step).lower(shapes).compile().memory_analysis().temp_size_in_bytes
        < 2e7
    )


class Hidden(ExtraTurn):
    hidden_information = True


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Hidden()}, "DQN cannot play Hidden"),
        ({"env": ExtraTurn(), "network": {"frames": 2}}, "network.frames: .* only its own turns"),
        ({"replay": {"capacity": 100}}, "replay.capacity: .* at least 128"),
        ({"replay": {"start": 513}}, "replay.start: .* at most 512"),
        ({"replay": {"capacity": 0}, "learn": {"batch": 2}}, "learn.updates: .* at least 4"),
        ({"learn": {"burn_in": 1}}, "learn.burn_in: "),
        ({"learn": {"trace_decay": 0.5}}, "learn.return_steps: "),
        ({"learn": {"trace_decay": 0.5, "return_steps": 1}}, "raise learn.sequence"),
        ({"learn": {"target_steps": 2**30}}, "learn.target_steps: "),
        ({"network": {"value_min": 10}}, "network.value_max: "),
        ({"network": {"torso": "nature"}}, "needs a grid of at least 36x36"),
        (
            {"parts": {"network": jz.Network(lambda *_: {}, lambda _, x: x)}},
            "one array of features",
        ),
    ],
)
def test_what_does_not_fit_is_refused_by_name(settings, message):
    with pytest.raises(jz.UserError, match=message):
        tiny_dqn(**settings)

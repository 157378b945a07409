"""From played games to stacks and targets, against plain loops."""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxzero as jz
from jaxzero.algorithms.dqn.agent import Recall, q_values_and_recall
from jaxzero.algorithms.dqn.targets import make_examples, project_onto_atoms
from jaxzero.algorithms.dqn.torsos import strided_convolution
from tests.support import CONNECT_FOUR, KEY, Counter, ExtraTurn, tiny_dqn

FLAT = jz.Network(lambda key, frames: {}, lambda params, frames: frames.reshape(len(frames), -1))
ACTIONS, DISCOUNT = 2, 0.9


def shaken(params, seed):
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), params)


@functools.cache
def targeting(double, atoms=1, trace_decay=0):
    """A linear Q-network on two frames of one number, and its targets for runs of 3 moves."""
    algorithm = tiny_dqn(
        Counter(),
        {"network": FLAT},
        discount=DISCOUNT,
        network={"frames": 2, "dueling": False, "atoms": atoms, "value_min": -2, "value_max": 2},
        learn={
            "sequence": 3,
            "return_steps": 1 if trace_decay else 3,
            "double": double,
            "trace_decay": trace_decay,
            "reward_scale": 2,
            "reward_limit": 1.5,
        },
    )
    params = jax.eval_shape(algorithm.init, KEY).shared.params
    return (
        algorithm.config,
        params,
        jax.jit(functools.partial(make_examples, algorithm.network, algorithm.config)),
    )


def random_slots(rng, shape):
    sign, last = rng.choice([-1, 1], shape), np.zeros(shape, bool)
    for row, at in itertools.product(range(shape[0]), range(shape[1] - 1)):
        if not last[row, at] and rng.random() < 0.25:
            last[row, at + 1] = True
            sign[row, at : at + 2] = [sign[row, at], 1] if rng.random() < 0.5 else 0
    legal = np.bool_([[1, 1], [1, 0], [0, 1]])[rng.integers(3, size=shape)]
    return {"sign": sign, "last": last, "legal": legal, "action": rng.integers(2, size=shape)} | {
        "reward": np.float32(rng.normal(size=shape)),
        "observation": np.float32(rng.normal(size=(*shape, 1))),
    }


def plain_outputs(params, run, at):
    layer = params["head"]["params"]["Dense_0"]
    stack = [run["observation"][at - 1, 0] * (not run["last"][at - 1]), run["observation"][at, 0]]
    return (stack @ layer["kernel"] + layer["bias"]).reshape(ACTIONS, -1)


def plain_target(config, learning, target, run, at):
    """Values and their probabilities."""
    atoms, trace = np.linspace(-2, 2, config.network.atoms), config.learn.trace_decay

    def returns(params, at):
        outputs = plain_outputs(params, run, at)
        if len(atoms) == 1:
            return [(q, np.ones(1)) for q in outputs]
        return [(atoms, np.exp(logits) / np.exp(logits).sum()) for logits in outputs]

    def bootstrap(at):
        q = [np.dot(*each) for each in returns(learning if config.learn.double else target, at)]
        return returns(target, at)[np.where(run["legal"][at], q, -np.inf).argmax()]

    def after(at, steps):
        if run["last"][at] or not steps:
            return bootstrap(at)
        values, shares = after(at + 1, steps - 1)
        if trace:
            values = trace * values + (1 - trace) * bootstrap(at + 1)[0]
        return np.clip(2 * run["reward"][at], -1.5, 1.5) + DISCOUNT * run["sign"][
            at
        ] * values, shares

    return after(at, 4 - at if trace else 3)


@pytest.mark.slow
@pytest.mark.parametrize("switches", [(False,), (True,), (True, 5), (False, 1, 0.7)], ids=str)
@given(st.integers(0, 2**31))
def test_targets_agree_with_a_plain_loop(switches, seed):
    config, shapes, examples_of = targeting(*switches)
    learning, target = shaken(shapes, seed), shaken(shapes, seed + 1)
    slots = random_slots(np.random.default_rng(seed), (8, config.history + config.sequence_slots))
    examples = jax.device_get(examples_of(learning, target, slots))
    assert (examples["has_move"] == ~slots["last"][:, 1:4]).all()
    for row, at in zip(*np.nonzero(examples["has_move"]), strict=True):
        run = {name: x[row] for name, x in slots.items()}
        wanted, shares = plain_target(config, learning, target, run, at + 1)
        if config.network.atoms > 1:
            places, wanted = np.clip(wanted, -2, 2) + 2, np.zeros(6)
            for place, share in zip(places, shares, strict=True):
                wanted[int(place) : int(place) + 2] += share * np.array([1 - place % 1, place % 1])
        np.testing.assert_allclose(
            examples["target"][row, at], wanted[: config.network.atoms], atol=1e-4
        )


@pytest.mark.parametrize(("reward", "atom"), [(0, 5), (9, 10)])
def test_an_end_puts_all_the_mass_on_one_atom(reward, atom):
    shares = project_onto_atoms(jnp.full(11, reward), jnp.full(11, 1 / 11), np.linspace(-5, 5, 11))
    np.testing.assert_allclose(shares, np.eye(11)[atom], atol=1e-6)


def drawn(algorithm, weights=lambda params: params):
    def play_and_draw(key):
        state = algorithm.init(key)
        state, _ = algorithm.self_play(algorithm.with_params(state, weights(state.shared.params)))
        return state.shared.params, *algorithm.sample(state, key, 200)

    params, examples, valid = jax.device_get(jax.jit(play_and_draw)(KEY))
    assert valid.all()
    return params, examples


def test_a_time_limit_bootstraps_from_the_true_last_frames():
    """Every Q-value is 1 more than the sum of the stack."""
    network, learn = {"frames": 2, "dueling": False}, {"return_steps": 1}
    algorithm = tiny_dqn(Counter(), {"network": FLAT}, discount=0.5, network=network, learn=learn)
    _, examples = drawn(algorithm, lambda params: jax.tree.map(jnp.ones_like, params))
    found = np.hstack([examples["frames"].reshape(-1, 2), examples["target"][:, 0]])
    assert set(map(tuple, found)) == {(0, 100, 102), (100, 101, 103), (101, 102, 104)}


@pytest.mark.slow
def test_a_stored_memory_and_a_burn_in_give_the_q_values_that_the_actor_saw():
    class Longer(Counter):
        max_moves = 7

        def observe(self, state):
            return super().observe(state) - 99

    algorithm = tiny_dqn(
        Longer(),
        network={"frames": 2, "memory": 4},
        self_play={"moves": 20},
        learn={"burn_in": 2, "sequence": 4},
    )
    params, examples = drawn(algorithm, lambda params: shaken(params, 0))
    network, batched = algorithm.network, jz.BatchedEnv(Longer())

    def move(carry, _):
        q, recall = q_values_and_recall(network, params, carry[1], batched.observe(carry[0]))
        return (batched.advance(carry[0], jnp.zeros(1, int), KEY), recall), q[0]

    _, seen = jax.jit(
        lambda: jax.lax.scan(
            move, (batched.init(KEY, 1), Recall.blank(Longer(), network, 1)), length=8
        )
    )()
    outputs, _ = jax.jit(network.along)(
        params, examples["frames"], examples["memory"], examples["first"]
    )
    moves = examples["frames"][:, :, 1, 0].astype(int) - 1
    assert examples["first"][:, 1:].any()
    np.testing.assert_allclose(outputs[..., 0], np.asarray(seen)[moves], atol=0.02)


def test_only_legal_moves_are_played_and_an_extra_turn_keeps_its_sign():
    algorithm = tiny_dqn(
        CONNECT_FOUR, self_play={"moves": 60, "epsilon_start": 0.3}, replay={"capacity": 2048}
    )
    state = jax.jit(algorithm.init)(KEY)
    state = algorithm.with_params(state, shaken(state.shared.params, 0))
    games = algorithm.examples(jax.jit(algorithm.self_play)(state)[0])
    moves = ~games["last"]
    assert not games["legal"][moves].all()
    assert games["legal"][moves, games["action"][moves]].all()
    _, examples = drawn(tiny_dqn(ExtraTurn(), discount=1))
    drew = (examples["frames"][:, 0, 0, 0] == 1) & (examples["action"][:, 0] == 1)
    assert (examples["target"][:, 0, 0] == ~drew).all()


class Convolved(nn.Module):
    size: int
    stride: int

    @nn.compact
    def __call__(self, x):
        return strided_convolution(x, 5, self.size, self.stride)


@pytest.mark.parametrize(("size", "stride"), [(8, 4), (4, 2), (3, 1)])
def test_a_dense_layer_and_shifts_are_a_convolution(size, stride):
    x = np.float32(np.random.default_rng(0).normal(size=(2, 21, 18, 3)))
    ours, params = jax.jit(Convolved(size, stride).init_with_output)(KEY, x)
    span, kernel = size // stride, np.asarray(params["params"]["Dense_0"]["kernel"])
    if kernel.shape[1] > 5:
        kernel = np.stack(np.split(kernel / span, span**2, axis=1))
    kernel = kernel.reshape(span, span, stride, -1).swapaxes(1, 2).reshape(size, size, 3, 5)
    layout = "NHWC", "HWIO", "NHWC"
    theirs = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, "VALID", None, None, layout)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)

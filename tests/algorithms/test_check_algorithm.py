"""The checker names each fault that is put into the example algorithm, and passes sound ones."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import pytest

import jaxzero as jz
from experiments.own_algorithm import Klent, KlentConfig
from tests.support import KEY, TIC_TAC_TOE, tiny, tiny_cfr, tiny_dqn, tiny_muzero

SMALL = KlentConfig().replace(
    self_play={"lanes": 4, "moves": 8},
    network={"torso": "mlp", "width": 8, "blocks": 0},
    optimizer={"name": "adamw"},
    batch=16,
)


class MissingPsum(Klent):
    def iterate(self, state, axis_name):
        return super().iterate(state, None)


class LocalMetric(Klent):
    def iterate(self, state, axis_name):
        state, metrics = super().iterate(state, axis_name)
        return state, metrics | {"first_key": state.lanes.key[0, 0]}


class ChangingShape(Klent):
    def iterate(self, state, axis_name):
        state, metrics = super().iterate(state, axis_name)
        return state._replace(lanes=state.lanes._replace(gained=jnp.zeros((4, 1)))), metrics


class VectorMetric(Klent):
    def iterate(self, state, axis_name):
        return state, {"gained": state.lanes.gained}


class UnmaskedSelfPlay(Klent):
    def improve(self, params, now):
        return super().improve(params, now._replace(legal=jnp.ones_like(now.legal)))


class UnmaskedAgent(Klent):
    def agent(self, params, simulations=None):
        def decide(params, key, now):
            return jz.Decision(jnp.zeros_like(now.player), now.legal / 9, 0.0 * now.player)

        return jz.memoryless_agent(decide, params)


class ReadsWeights(Klent):
    def agent(self, params, simulations=None):
        return super().agent(params["params"])


class WideValue(Klent):
    def agent(self, params, simulations=None):
        def decide(params, key, now):
            return jz.Decision(now.legal.argmax(axis=1), now.legal / 9, now.rewards)

        return jz.memoryless_agent(decide, params)


class SameMetricTwice(Klent):
    @property
    def phases(self):
        return {"first": self.iterate, "second": self.iterate}


class RawPsum(Klent):
    def iterate(self, state, axis_name):
        return state, {"lanes": jax.lax.psum(state.lanes.gained.sum(), axis_name)}


class NanWeights(Klent):
    def iterate(self, state, axis_name):
        params = jax.tree.map(lambda x: x * jnp.nan, state.shared.params)
        return state._replace(shared=state.shared._replace(params=params)), {}


class Crashing(Klent):
    def loss(self, params, examples):
        return examples["missing"]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (MissingPsum, r"'play_and_learn', state.shared.params.* differs .* a psum is missing"),
        (LocalMetric, r"metrics\['first_key'\] differs between two devices"),
        (ChangingShape, r"shape of state.lanes.gained from float32\[4\] to float32\[4, 1\]"),
        (VectorMetric, r"the metric 'gained' as float32\[4\]; make it a scalar"),
        (UnmaskedSelfPlay, r"self-play made \d+ illegal moves"),
        (UnmaskedAgent, "its agent chose an illegal move, action 0"),
        (WideValue, r"a policy and a value with shapes \(\(16, 9\), \(16, 2\)\)"),
        (SameMetricTwice, "'second' gives the metric .* an earlier phase gives too"),
        (RawPsum, "use jaxzero.sum_over_devices"),
        (NanWeights, "the weights are not finite"),
        (ReadsWeights, r"agent\(None\).* raised TypeError"),
        (Crashing, r"raised KeyError: 'missing' \(test_check_algorithm.py, line \d+\)"),
    ],
)
def test_a_fault_is_named(faulty, message):
    with pytest.raises(jz.UserError, match=f"^{faulty.__name__}: .*{message}"):
        jz.check_algorithm(faulty(TIC_TAC_TOE, SMALL))


def test_a_config_that_toml_cannot_hold_is_named():
    @dataclasses.dataclass(frozen=True)
    class WithObject(KlentConfig):
        activation: object = jnp.tanh

    with pytest.raises(jz.UserError, match="does not survive TOML"):
        jz.check_algorithm(Klent(TIC_TAC_TOE, WithObject()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (UnmaskedSelfPlay, "illegal moves"),
        (MissingPsum, "a psum is missing"),
        (NanWeights, "not finite at iteration 1"),
    ],
)
def test_training_stops_at_a_fault_too(faulty, message, tmp_path):
    with pytest.raises((jz.UserError, jz.DivergedError), match=message):
        jz.train(faulty(TIC_TAC_TOE, SMALL), iterations=4, devices=2, out=tmp_path, progress=False)


@pytest.mark.slow
def test_a_swept_value_whose_policy_is_nan_leaves_the_others(tmp_path):
    def make(env, config=SMALL):
        return Klent(env, config)

    settings = {"env": "tic-tac-toe", "iterations": 2, "beta": 0, "progress": False}
    runs = jz.train(make, sweep={"alpha": [0, 0.1]}, out=tmp_path, **settings)
    assert [run.finished for run in runs] == [False, True]


@pytest.mark.slow
def test_the_command_checks_an_algorithm(call):
    code, _, errors = call(f"check tic-tac-toe --games 1 --algorithm {__file__}:ChangingShape")
    assert (code, "changes the shape" in errors) == (2, True)


class TwoLearners(NamedTuple):
    params: jax.Array
    actor: jz.LearnerState
    critic: jz.LearnerState


class ActorCritic(Klent):
    """Both learners minimise their one weight."""

    def init(self, key):
        self.learner = jz.Learner(lambda params, x: (params * x, {}), self.config.optimizer)
        states = [self.learner.init(jnp.zeros(()), self.config) for _ in range(2)]
        return jz.TrainState(TwoLearners(jnp.zeros(()), *states), jnp.ones(4))

    def iterate(self, state, axis_name):
        (actor, first), (critic, second) = (
            self.learner.fit(own, state.lanes, KEY, axis_name, batch=4) for own in state.shared[1:]
        )
        shared = TwoLearners(actor.params, actor, critic)
        return state._replace(shared=shared), first | {"critic_rate": second["learning_rate_share"]}


@pytest.mark.slow
def test_nested_learners_follow_the_budget_and_are_not_loaded_by_half(tmp_path):
    algorithm, quiet = ActorCritic(TIC_TAC_TOE, SMALL), {"every": 0}
    run = jz.train(algorithm, iterations=10, out=tmp_path / "a", evaluation=quiet, progress=False)
    rates = [(line["learning_rate_share"], line["critic_rate"]) for line in run.metrics]
    assert (rates[0], rates[-1]) == ((1, 1), pytest.approx((0.1833, 0.1833), abs=1e-3))
    with pytest.raises(jz.UserError, match=r"more weights in state\.shared\.actor"):
        jz.train(
            algorithm, iterations=1, init_from=str(run.path), out=tmp_path / "b", evaluation=quiet
        )


def test_the_defaults_of_the_contract():
    @dataclasses.dataclass
    class Plain(jz.Algorithm):
        env: jz.Env
        config: jz.RunConfig
        init, agent, phases = Klent.init, Klent.agent, None

    algorithm = Plain(TIC_TAC_TOE, jz.RunConfig())
    assert (algorithm.name, algorithm.config.env) == ("Plain", "tic-tac-toe")
    assert len({algorithm, algorithm, Plain(TIC_TAC_TOE, jz.RunConfig())}) == 2
    with pytest.raises(jz.UserError, match="Plain keeps no examples"):
        algorithm.examples(None)
    with pytest.raises(jz.UserError, match="3 devices cannot share 4 lanes"):
        Klent(TIC_TAC_TOE, SMALL).check_devices(3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [tiny, tiny_muzero, tiny_dqn, tiny_cfr, lambda: Klent(TIC_TAC_TOE, SMALL)],
    ids=["alphazero", "muzero", "dqn", "deep-cfr", "klent"],
)
def test_a_sound_algorithm_passes(make):
    assert jz.check_algorithm(make()) is None

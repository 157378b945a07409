"""The checker names each fault that is put into the example algorithm, and passes sound ones."""

import dataclasses

import jax.numpy as jnp
import pytest

import jaxzero as jz
from experiments.own_algorithm import Klent, KlentConfig
from tests.support import TIC_TAC_TOE, tiny, tiny_cfr, tiny_dqn, tiny_muzero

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


def test_training_stops_at_illegal_moves(tmp_path):
    with pytest.raises(jz.UserError, match="illegal moves"):
        jz.train(UnmaskedSelfPlay(TIC_TAC_TOE, SMALL), iterations=2, out=tmp_path, progress=False)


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

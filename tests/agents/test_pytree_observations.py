"""Agents decide the same whether an observation is one array or is split over a nested dict."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.trees import flatten_batch
from jaxzero.agents.trained import learned_search_agent, network_agent, search_agent
from jaxzero.envs.faults import OBSERVATION
from jaxzero.search.faults import faults_in_trees
from tests.support import KEY, ExtraTurn, assert_same

WEIGHTS = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
SEARCH = jz.SearchConfig(simulations=4, proofs="off")


class Split(ExtraTurn):
    def observe(self, state):
        whole = super().observe(state)
        return {"first": whole[0], "rest": {"others": whole[1:]}}


def apply(weights, observations):
    outputs = flatten_batch(observations) @ weights
    return outputs[:, :2], jnp.tanh(outputs[:, 2])


def searching_a_learned_model(env):
    model = jz.WorldModel(
        jz.Network(None, lambda weights, observations: flatten_batch(observations) @ weights),
        jz.Network(None, lambda _, latents, actions: (latents + actions[:, None],) * 3),
        jz.Network(None, lambda _, latents: (latents[:, :2], latents)),
    )
    params = {"representation": WEIGHTS, "dynamics": None, "prediction": None}
    return learned_search_agent(env, model, params, SEARCH, 1.0)


def first_decision(env, agent):
    games = jz.BatchedEnv(env)
    timestep = jax.jit(lambda: games.observe(games.init(KEY, 5)))()
    return agent.act(agent.params, None, KEY, timestep)[0]


@pytest.mark.parametrize(
    "make_agent",
    [
        lambda env: network_agent(env, apply, WEIGHTS),
        lambda env: search_agent(env, apply, WEIGHTS, SEARCH, 1.0),
        searching_a_learned_model,
    ],
    ids=["network", "search", "learned search"],
)
def test_an_agent_decides_the_same_from_a_dict(make_agent):
    whole, split = (first_decision(env, make_agent(env)) for env in (ExtraTurn(), Split()))
    assert_same(split, whole)


def test_a_search_finds_a_fault_in_one_leaf_of_a_later_observation():
    class Faulty(Split):
        def observe(self, state):
            return super().observe(state) | {"first": jnp.where(state.board == 1, jnp.nan, 0)}

    env = Faulty()
    tree = first_decision(env, search_agent(env, apply, WEIGHTS, SEARCH, 1.0)).tree
    faults = jax.jit(lambda tree: faults_in_trees(env, tree, jnp.zeros(5, int)))(tree)
    assert faults.tolist() == [OBSERVATION] * 5

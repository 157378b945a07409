"""Evaluation hands an accelerator large batches, and uploads the weights once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.agents.base import choose_among, memoryless_agent
from jaxzero.evaluation.device_batches import batch_size
from jaxzero.search import planner
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


class Watched:
    """A jitted function that notes the arguments of each real call."""

    def __init__(self, jitted):
        self.jitted, self.lower, self.trace, self.calls = jitted, jitted.lower, jitted.trace, []

    def __call__(self, params, carry, key, now):
        if not isinstance(now.legal, jax.core.Tracer):
            self.calls.append((params, len(now.legal)))
        return self.jitted(params, carry, key, now)


def watched_agent():
    def decide(weights, key, now):
        return choose_among(key, now.legal * weights, jnp.zeros(len(now.legal)))

    agent = memoryless_agent(decide, np.ones(9, np.float32))
    return agent._replace(act=Watched(agent.act))


@pytest.mark.usefixtures("accelerator")
def test_a_match_on_an_accelerator_has_large_batches_and_one_copy_of_the_weights():
    agent = watched_agent()
    match = jz.play_match(TIC_TAC_TOE, agent, jz.make_agent("random", TIC_TAC_TOE), 10_000, KEY)
    weights, sizes = zip(*agent.act.calls, strict=True)
    assert set(sizes) == {5000}
    assert isinstance(weights[0], jax.Array)
    assert all(each is weights[0] for each in weights)
    assert match.draws / match.games == pytest.approx(0.127, abs=0.015)  # Known for random play.


def test_an_agent_that_is_not_jitted_keeps_its_own_arrays():
    def act(preferences, carry, key, now):
        assert preferences.dtype == np.float64
        return jz.Decision(np.argmax(np.asarray(now.legal) * preferences, 1), None, None), carry

    agent = jz.Agent(act, np.arange(1.0, 10))
    assert jz.play_match(TIC_TAC_TOE, agent, agent, 2, KEY).wins == 1


@pytest.mark.usefixtures("accelerator")
def test_batches_shrink_until_the_search_trees_take_half_of_the_memory(monkeypatch):
    room = 3000 * planner.tree_bytes(CONNECT_FOUR, jz.SearchConfig(simulations=100))

    def require_room(needed, what, fix):
        if needed > room:
            raise jz.UserError(what)

    monkeypatch.setattr(planner, "require_room", require_room)
    assert batch_size(CONNECT_FOUR, 10**6, [jz.make_agent("mcts:100", CONNECT_FOUR)]) == 1024
    assert batch_size(CONNECT_FOUR, 10**6, [jz.make_agent("minimax:2", CONNECT_FOUR)]) == 2**14

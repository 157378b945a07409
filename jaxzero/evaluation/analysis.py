"""An agent's view of given positions."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxzero._utils.trees import in_batches, take_rows
from jaxzero.agents.base import Agent, Decision
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import TimeStep
from jaxzero.evaluation.device_batches import batch_size, with_params_on_device
from jaxzero.evaluation.positions import Position, timesteps
from jaxzero.evaluation.trees import SearchTree
from jaxzero.viz.svg import Drawing, above, bars, beside, caption

MAX_BARS = 9


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    moves: str
    best: str
    """In the notation of `moves`."""
    value: float
    """The expected return for the player to move."""
    policy: np.ndarray
    """`[num_actions]`, with zeros for illegal moves."""
    tree: SearchTree | None = dataclasses.field(repr=False)
    """Of an agent that searches."""
    state: State = dataclasses.field(repr=False)
    env: Env = dataclasses.field(repr=False)

    def _repr_svg_(self) -> str:
        best = self.env.action_names.index(self.best)
        opinion = draw_opinion(self.env, self.state, self.policy, self.value, best)
        return beside([self.env.show(self.state), opinion], gap=28)._repr_svg_()


def draw_opinion(env: Env, state: State, policy: Any, value: float, action: int) -> Drawing:
    """The `value`, and bars for the likeliest legal moves of `policy`, with `action`'s marked."""
    names, legal = env.move_names(state), np.flatnonzero(state.legal).tolist()
    likeliest = sorted(legal, key=lambda move: (move != action, -policy[move]))[:MAX_BARS]
    shown = sorted(likeliest)
    heading = caption(f"value {value:+.2f} for the mover", font_weight=600)
    return above(
        [heading, bars([names[m] for m in shown], policy[shown].tolist(), names[action])], 10
    )


def decide(agent: Agent, now: TimeStep) -> Decision:
    """What `agent` makes of a batch of positions, with no memory of how they arose."""
    return agent.act(agent.params, agent.init(len(now.legal)), jax.random.key(0), now)[0]


def decide_all(env: Env, agent: Agent, positions: TimeStep) -> Decision:
    """As `decide` for any number of positions, which are on the host. It gives no trees."""
    agent, size = with_params_on_device(agent), batch_size(env, len(positions.legal), [agent])
    return in_batches(lambda now: decide(agent, now)._replace(tree=None), size, positions)


def best_actions(agent: Agent, decision: Decision) -> np.ndarray:
    """For an agent that mixes its moves, the likeliest."""
    return np.argmax(decision.policy, axis=-1) if agent.mixes else np.asarray(decision.action)


def answer(env: Env, agent: Agent, moves: str) -> Answer:
    [(_, now)] = timesteps(env, [Position(moves)])
    decision = jax.device_get(decide(agent, now))
    best = env.action_names[best_actions(agent, decision)[0]]
    tree = None if decision.tree is None else SearchTree.of(env, decision.tree)
    value, state = float(decision.value[0]), take_rows(now.state, 0)
    return Answer(moves, best, value, decision.policy[0], tree, state, env)


def analyse(
    env: Env, agent: Agent, positions: Sequence[Position]
) -> Iterator[tuple[str, str, float, np.ndarray]]:
    """Each position's moves, best move, value and policy. A bad one is refused before any."""
    size = batch_size(env, len(positions), [agent])
    for _ in timesteps(env, positions, size):
        pass
    agent, names = with_params_on_device(agent), env.action_names
    for which, now in timesteps(env, positions, size):
        decision = jax.device_get(decide(agent, now)._replace(tree=None))
        found = best_actions(agent, decision), decision.value.tolist(), decision.policy
        for position, best, value, policy in zip(positions[which], *found, strict=False):
            yield position.moves, names[best], value, policy

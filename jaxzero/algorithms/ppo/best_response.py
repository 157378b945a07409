"""PPO against a frozen agent, which takes all the seats but one."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero.agents.base import Agent
from jaxzero.algorithms.ppo.algorithm import PPO, Lanes, of_player, where, with_player
from jaxzero.algorithms.ppo.loss import Move
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.batched import TimeStep


class Table(NamedTuple):
    """Who sits where in each lane."""

    seat: Array
    """The learner's seat, int32 `[lanes]`."""
    carries: PyTree
    """The frozen agent's memory in each seat, `[lanes, P, ...]`."""


@dataclasses.dataclass(frozen=True)
class BestResponse(PPO):
    """The algorithm behind `exploit`. Its agent is PPO's, so its run opens as one of PPO."""

    opponent: Agent = dataclasses.field(compare=False)
    """The frozen agent, whose `act` can be traced."""

    def init(self, key: Array) -> TrainState:
        shared, lanes = super().init(key)
        count = len(lanes.key)
        table = Table(jnp.arange(count) % self.env.num_players, self._blank_carries(count))
        return TrainState(shared, lanes._replace(more=table))

    def act(self, params: Params, lanes: Lanes, now: TimeStep, key: Array) -> tuple[Move, Lanes]:
        (own_key, its_key), (seat, carries) = jax.random.split(key), lanes.more
        move, lanes = super().act(params, lanes, now, own_key)
        carries = where(now.moves == 0, self._blank_carries(len(seat)), carries)
        carry, opponent = of_player(carries, now.player), self.opponent
        decision, carry = opponent.act(opponent.params, carry, its_key, now)
        is_own = now.player == seat
        move = move._replace(action=jnp.where(is_own, move.action, decision.action), counts=is_own)
        return move, lanes._replace(more=Table(seat, with_player(carries, now.player, carry)))

    def _blank_carries(self, count: int) -> PyTree:
        seats = self.env.num_players
        return jax.tree.map(lambda x: jnp.stack([x] * seats, axis=1), self.opponent.init(count))

"""One kind of network, for each seat or for both, and its fit to a reservoir."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxzero._utils.trees import select
from jaxzero.algorithms.base import Metrics
from jaxzero.algorithms.collectives import device_count
from jaxzero.algorithms.common.learning import Loss, mean_gradients
from jaxzero.algorithms.common.optimizer import rate_share, stepped
from jaxzero.algorithms.deep_cfr.config import FitConfig
from jaxzero.envs.base import Env, blank_observations
from jaxzero.envs.batched import TimeStep
from jaxzero.networks.base import Network
from jaxzero.replay.reservoir import Places, Reservoir


class Fit(NamedTuple):
    """Each leaf leads with an axis of seats: 2, or 1 if they share a network."""

    params: Any
    optimizer: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Learner:
    env: Env
    config: FitConfig
    network: Network
    loss: Loss
    optimizer: optax.GradientTransformation

    def init(self, key: Array) -> Any:
        """The weights."""
        return jax.vmap(self._new_params)(jax.random.split(key, self.config.seats))

    def outputs(self, params: Any, now: TimeStep) -> tuple[Array, Array]:
        """The mover's network's, `[B, A]` and `[B]`."""
        seats = [
            self.network.apply(_of_seat(params, seat), now.observation)[:2]
            for seat in range(self.config.seats)
        ]
        return select(now.player == 0, *seats) if self.config.per_seat else seats[0]

    def fitted(
        self,
        fit: Fit,
        reservoir: Reservoir,
        player: Array,
        keys: tuple[Array, Array],
        progress: Array,
        axis_name: str | None,
    ) -> tuple[Fit, Metrics]:
        """`fit` after an iteration's updates of `player`'s network, and each update's metrics.

        Args:
            keys: one that all devices share, for new weights; and this device's own.
        """
        config, (restart_key, draws_key) = self.config, keys
        seat, batch = player % config.seats, config.batch // device_count(axis_name)
        loss = functools.partial(self.loss, self.network)

        def update(fit: Fit, inputs: tuple[Places, Array]) -> tuple[Fit, Metrics]:
            places, rate = inputs
            examples, valid = reservoir.read(places)
            weights = jnp.where(valid, examples["weight"], 0)
            grads, metrics, _ = mean_gradients(loss, fit.params, examples, weights, axis_name)
            return Fit(*stepped(self.optimizer, grads, fit.optimizer, fit.params, rate)), metrics

        start = _of_seat(fit, seat)
        if config.restart:
            params = self._new_params(restart_key)
            start = Fit(params, self.optimizer.init(params))
        group = player if config.per_seat else None
        places = reservoir.places(draws_key, config.updates * batch, group)
        places = jax.tree.map(lambda x: x.reshape(config.updates, batch), places)
        rates = jnp.linspace(1, 0 if config.anneal else 1, config.updates, endpoint=False)
        rates *= rate_share(config.optimizer, progress)
        end, each = jax.lax.scan(update, start, (places, rates))
        return jax.tree.map(lambda both, one: both.at[seat].set(one), fit, end), each

    def _new_params(self, key: Array) -> Any:
        return self.network.init(key, blank_observations(self.env))


def _of_seat(tree: Any, seat: Array | int) -> Any:
    return jax.tree.map(lambda x: x[seat], tree)

"""A Q-network: any torso, perhaps a recurrent layer, and a dueling or categorical head."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation, Params, PyTree
from jaxzero._utils.trees import over_sequences
from jaxzero.algorithms.common.frames import blank_frames
from jaxzero.algorithms.dqn.torsos import QNetworkConfig
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.networks.base import Network, output_shapes, require_network
from jaxzero.networks.torsos import INITIALISER, dense


class Memory(nn.Module):
    """A GRU (Cho et al., 2014), with all its inputs multiplied at once, outside its loop."""

    size: int

    @nn.compact
    def __call__(self, features: Array, memory: Array, first: Array) -> tuple[Array, Array]:
        """Mixes the memory into `features` `[B, T, F]`. Also returns the last memory."""
        recurrent = self.param("recurrent", INITIALISER, (self.size, 3 * self.size))

        def step(memory: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            memory = jnp.where(inputs[1][:, None], 0, memory)
            (keep, look, new), old = jnp.split(inputs[0], 3, 1), jnp.split(memory @ recurrent, 3, 1)
            new = jnp.tanh(new + nn.sigmoid(look + old[1]) * old[2])
            memory = new + nn.sigmoid(keep + old[0] + 1) * (memory - new)  # It starts by keeping.
            return memory, memory

        inputs = dense(3 * self.size, features.swapaxes(0, 1)), first.T
        memory, memories = jax.lax.scan(step, memory, inputs)
        both = jnp.concatenate([features, memories.swapaxes(0, 1)], axis=2)
        return nn.relu(nn.LayerNorm()(dense(features.shape[2], both))), memory


class Head(nn.Module):
    num_actions: int
    config: QNetworkConfig

    @nn.compact
    def __call__(self, features: Array) -> Array:
        """Maps features `[..., F]` to outputs `[..., A, atoms]`."""
        rows, atoms = self.num_actions + self.config.dueling, self.config.atoms
        x = nn.Dense(rows * atoms, kernel_init=nn.initializers.zeros)(features)
        x = x.reshape(*features.shape[:-1], rows, atoms)
        if not self.config.dueling:
            return x
        value, advantage = x[..., :1, :], x[..., 1:, :]
        return value + advantage - advantage.mean(axis=-2, keepdims=True)


@dataclasses.dataclass(frozen=True)
class QNetwork:
    """A Q-network, whose outputs `[..., A, atoms]` are C51's logits, or with one atom Q-values."""

    torso: Network
    num_actions: int
    config: QNetworkConfig

    def init(self, key: Array, frames: Observation) -> Params:
        torso_key, memory_key, head_key = jax.random.split(key, 3)
        params = {"torso": self.torso.init(torso_key, frames)}
        features = self.torso.apply(params["torso"], frames)
        params["head"] = self._head.init(head_key, features)
        if size := self.config.memory:
            inputs = features[:1, None], jnp.zeros((1, size)), jnp.ones((1, 1), bool)
            params["memory"] = Memory(size).init(memory_key, *inputs)
        if self.config.noisy:
            scale = self.config.noise_scale / np.sqrt(features.shape[1])
            params["head_noise"] = jax.tree.map(lambda x: jnp.full_like(x, scale), params["head"])
        return params

    def along(
        self, params: Params, frames: Observation, memory: Array | None, first: Array
    ) -> tuple[Array, Array | None]:
        """Returns the outputs `[B, T, A, atoms]` along sequences, and the memory after them.

        Args:
            params: The weights.
            frames: `[B, T, frames, ...]`.
            memory: `[B, memory]`, from before them; `None` in a network without one.
            first: bool `[B, T]`: where an episode starts, and the memory is cleared.
        """
        features = over_sequences(lambda x: self.torso.apply(params["torso"], x), frames)
        if memory is not None:
            features, memory = Memory(self.config.memory).apply(  # type: ignore[assignment]
                params["memory"], features, memory.astype(jnp.float32), first
            )
        return self._head.apply(params["head"], features), memory  # type: ignore[return-value]

    def perturbed(self, params: Params, key: Array) -> Params:
        """Adds factorised noise to the head (Fortunato et al., 2018), if the network is noisy."""
        if not self.config.noisy:
            return params
        inputs, outputs = params["head"]["params"]["Dense_0"]["kernel"].shape
        normal = jax.random.normal(key, (inputs + outputs,))
        rows, columns = jnp.split(jnp.sign(normal) * jnp.sqrt(abs(normal)), [inputs])

        def add_noise(mean: Array, scale: Array) -> Array:
            return mean + scale * (columns if mean.ndim == 1 else jnp.outer(rows, columns))

        return params | {"head": jax.tree.map(add_noise, params["head"], params["head_noise"])}

    def q_values(self, outputs: Array) -> Array:
        """Returns the expected values `[...]` of outputs `[..., atoms]`."""
        if self.config.atoms == 1:
            return outputs[..., 0]
        return jnp.sum(jax.nn.softmax(outputs) * self.atoms, axis=-1)

    @property
    def atoms(self) -> np.ndarray:
        config = self.config
        return np.linspace(config.value_min, config.value_max, config.atoms, dtype=np.float32)

    @property
    def _head(self) -> Head:
        return Head(self.num_actions, self.config)


def check_torso(torso: Network, env: Env, config: QNetworkConfig) -> None:
    """Raises `UserError` unless a user's own `torso` gives a vector for each stack of frames."""
    require_network(torso, "network")

    def features(key: Array) -> PyTree:
        frames = blank_frames(env, config.frames, 3)
        return torso.apply(torso.init(key, frames), frames)

    found = output_shapes(features)
    if getattr(found, "ndim", 0) != 2 or len(found) != 3:
        raise UserError(
            f"for 3 stacks of frames the network gives shapes {jax.tree.map(jnp.shape, found)}; "
            "return one array of features, (3, width), to which DQN adds its head"
        )

"""A network for any board, whose weights are shared by the cells and so fit a board of any size.

It is a ResNet that also pools over the whole board, as KataGo's does (Wu, 2019). Its activations
are `[rows, columns, B, channels]`, which is the order that `winograd` is fastest in.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Observation
from jaxzero.envs.ownership import CLEAR_LEAD
from jaxzero.networks.action_layout import actions_by_cell
from jaxzero.networks.boards import batch_board_shape, read_board
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.heads import HeadName, head, value_outputs
from jaxzero.networks.torsos import INITIALISER, Features, add_shared, cast, dense
from jaxzero.networks.winograd import convolve_boards

KEEPS_SCALE = math.sqrt(2)
"""The gain that makes up for a ReLU (He et al., 2015)."""
SUMMARY_UNITS = 64


class GridTorso(nn.Module):
    """Residual blocks of 3x3 convolutions. The whole board's features are a mean and a maximum."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, observation: Observation) -> Features:
        config, (planes, others) = self.config, read_board(observation, self.config.planes_first)
        width, x = config.width, planes.transpose(1, 2, 0, 3)
        # With zero padding, a plane of ones shows where the board ends.
        x = jnp.concatenate([x, jnp.ones_like(x[..., :1])], axis=3)
        if x.shape[3] > width:
            x = Layer(width, gain=1, name="fewer_planes")(x)
        x = Layer(width, side=3, name="stem")(x)
        if others is not None:
            x = add_shared(x, Layer(width, gain=1, name="others")(others))
        for block in range(config.blocks):
            x += Block(name=f"block_{block}")(x, pools=config.pooling and block % 2 == 1)
        x = nn.relu(x).reshape(-1, *x.shape[2:])
        whole = jnp.concatenate([_mean_over_cells(x), _max_over_cells(x) / 2], axis=1)
        return Features(whole, x.swapaxes(0, 1))


class Block(nn.Module):
    """Two convolutions. If it `pools`, every cell hears from the whole board between them."""

    @nn.compact
    def __call__(self, x: Array, *, pools: bool) -> Array:
        width = x.shape[3]
        x = Layer(width, side=3, name="first")(nn.relu(x))
        x = nn.relu(add_shared(x, self.param("bias", nn.initializers.zeros, (width,))))
        if pools:
            x = nn.relu(add_shared(x, Layer(width, gain=1, name="board")(_mean_over_cells(x))))
        return Layer(width, side=3, gain=KEEPS_SCALE / 2, name="second")(x)


class Layer(nn.Module):
    """A dense layer or a 3x3 convolution, in which each output's weights have the norm `gain`.

    Normalising the weights keeps training stable. Unlike normalising the activations, it costs
    nothing for each position.
    """

    features: int
    side: int = 1
    gain: float = KEEPS_SCALE

    @nn.compact
    def __call__(self, x: Array) -> Array:
        inputs = x.shape[-1]
        kernel = self.param("kernel", INITIALISER, (self.side**2 * inputs, self.features))
        norms = jnp.sqrt(jnp.square(kernel).sum(axis=0) + 1e-12)
        kernel = (kernel * (self.gain / norms)).astype(x.dtype)
        if self.side == 3:
            return convolve_boards(x, kernel.reshape(3, 3, inputs, -1))
        return (x.reshape(-1, inputs) @ kernel).reshape(*x.shape[:-1], -1)


class GridWithHeads(nn.Module):
    """The grid torso, and float32 heads by name that read each action from its own cell."""

    config: NetworkConfig
    num_actions: int
    heads: tuple[HeadName, ...]
    values: int = 1
    """The number of players who have a value of their own."""

    @nn.compact
    def __call__(self, observation: Observation) -> tuple[Array, ...]:
        config = self.config
        shape = batch_board_shape(observation, config.planes_first)
        assert shape is not None
        whole, cells = GridTorso(config, name="torso")(cast(observation, config.dtype))
        assert cells is not None
        whole, cells = cast((whole, cells.swapaxes(0, 1)), jnp.float32)
        outputs, lead = {}, jnp.zeros(len(whole))
        if config.ownership:
            # Many cells teach more than one result does, so the value starts from their sum.
            owners = jnp.tanh(_on_cells(1, cells, "ownership_head")[..., 0].T)
            outputs["ownership"] = owners.reshape(-1, *shape)
            lead = (owners.mean(axis=1) + head(1, whole, "lead_head")[:, 0] / 8) / CLEAR_LEAD
            facts = lead, jnp.tanh(6 * lead), jnp.abs(owners).mean(axis=1)
            whole = jnp.concatenate([whole, jnp.stack(facts, axis=1)], axis=1)
        summary = nn.relu(dense(SUMMARY_UNITS, whole))
        outputs |= value_outputs(head(self.values, summary, "value_head") + lead[:, None])
        outputs["features"] = summary
        outputs["policy"] = self.rate_actions(cells, summary, shape, "policy")
        if "q" in self.heads:
            outputs["q"] = jnp.tanh(self.rate_actions(cells, summary, shape, "q") + lead[:, None])
        return tuple(outputs[name] for name in self.heads)

    @nn.nowrap
    def rate_actions(
        self, cells: Array, summary: Array, shape: tuple[int, int], name: str
    ) -> Array:
        """Returns a number per action, `[B, A]`, from features `[cells, B, F]` and `[B, G]`."""
        layout, (count, batch, _) = self.config.action_layout, cells.shape
        kinds, others = divmod(self.num_actions, count)
        if layout == "none" or not kinds:
            board = nn.relu(dense(8, cells)).swapaxes(0, 1).reshape(batch, -1)
            hidden = nn.relu(dense(2 * SUMMARY_UNITS, jnp.concatenate([board, summary], axis=1)))
            return head(self.num_actions, hidden, f"{name}_head")
        on_cells = _on_cells(kinds, cells, f"{name}_head").swapaxes(0, 1)
        if kinds == count:  # An action is a pair of cells, such as from and to.
            queries, keys = _on_cells(16, cells, f"{name}_pair_head"), dense(16, cells)
            on_cells += jnp.einsum("fbk,tbk->bft", queries, keys) / 4
        rated = on_cells.reshape(batch, -1)
        if others:
            rated = jnp.concatenate([rated, head(others, summary, f"{name}_other_head")], axis=1)
        actions = actions_by_cell(layout, *shape, self.num_actions).ravel()
        order = np.argsort(np.append(actions, np.setdiff1d(range(self.num_actions), actions)))
        return rated if np.array_equal(order, range(len(order))) else rated[:, order]


def _mean_over_cells(x: Array) -> Array:
    """Returns the mean `[B, F]` of `x` `[..., B, F]`, as a matrix product.

    On a CPU, XLA would fuse a large reduction with every layer around it, three times as slowly.
    """
    cells = x.reshape(-1, math.prod(x.shape[-2:]))
    total = jnp.ones((1, len(cells)), x.dtype) @ cells
    return total.reshape(x.shape[-2:]) / len(cells)


def _max_over_cells(x: Array) -> Array:
    """Returns the maximum `[B, F]` of `x` `[cells, B, F]`.

    The usual gradient looks for `x == max`, which may be nowhere if a GPU has computed `x` twice.
    """

    def by_position(x: Array) -> Array:
        is_best = jnp.arange(len(x))[:, None, None] == x.argmax(axis=0)
        return jnp.sum(jnp.float32(x) * is_best, axis=0).astype(x.dtype)

    return jax.lax.platform_dependent(x, cpu=lambda x: x.max(axis=0), default=by_position)


def _on_cells(outputs: int, cells: Array, name: str) -> Array:
    """Applies a new head of the calling module to each of `cells` `[cells, B, F]`."""
    return head(outputs, cells.reshape(-1, cells.shape[2]), name).reshape(*cells.shape[:2], -1)

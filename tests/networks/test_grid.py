"""The grid network: its convolution, its heads on the cells, and how it reads a board."""

import itertools

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.networks import winograd
from jaxzero.networks.action_layout import actions_by_cell, find_layout
from jaxzero.networks.boards import read_board
from tests.support import KEY, TIC_TAC_TOE, Corridor

GRID = jz.NetworkConfig(torso="grid", width=4, blocks=0)


class Shapes(jz.Env):
    """A game that only has shapes, which is all that a network asks of one."""

    max_moves = 1

    def __init__(self, shape, num_actions):
        self.shape, self.num_actions = shape, num_actions

    def init(self, key):
        return TIC_TAC_TOE.init(key)

    step = TIC_TAC_TOE.step

    def observe(self, state):
        return np.zeros(self.shape, np.float32)


def random_weights(network, observations):
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(network.init, KEY, observations)
    return jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype(np.float32), shapes)


@pytest.mark.parametrize("shape", [(1, 4), (9, 9), (6, 13), (25, 19)])
def test_the_fast_convolution_and_its_gradients_match_a_plain_loop(shape):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(*shape, 4, 5)), random.normal(size=(3, 3, 5, 6))
    slope, padded = random.normal(size=(*shape, 4, 6)), np.pad(x, [(1, 1), (1, 1), (0, 0), (0, 0)])
    output, for_padded, for_kernel = map(np.zeros_like, (slope, padded, kernel))
    for down, right in np.ndindex(3, 3):
        window = np.s_[down : down + shape[0], right : right + shape[1]]
        output += padded[window] @ kernel[down, right]
        for_padded[window] += slope @ kernel[down, right].T
        for_kernel[down, right] = np.einsum("hwbi,hwbo->io", padded[window], slope)

    @jax.jit
    def fast(x, kernel, slope):
        output, backward = jax.vjp(winograd.convolve_boards, x, kernel)
        return output, *backward(slope)

    wanted = output, for_padded[1:-1, 1:-1], for_kernel
    for found, exact in zip(fast(x, kernel, slope), wanted, strict=True):
        assert np.std(found - exact) < 3e-4 * exact.std()


def test_a_position_gets_the_same_outputs_alone_and_in_a_batch():
    """The two take different convolutions. The weights are made for another size of board."""
    config, heads = GRID.replace(blocks=2, ownership=True), ["policy", "value", "q", "ownership"]
    network = jz.make_network(Shapes((9, 9, 6), 82), config, heads)
    params = random_weights(
        jz.make_network(Shapes((5, 5, 6), 26), config, heads), np.zeros((1, 5, 5, 6))
    )
    boards = np.random.default_rng(1).random((5, 9, 9, 6), np.float32)
    together, alone = (jax.jit(network.apply)(params, each) for each in (boards, boards[:1]))
    assert [x.shape for x in together] == [(5, 82), (5,), (5, 82), (5, 9, 9)]
    for first, second in zip(together, alone, strict=True):
        np.testing.assert_allclose(first[:1], second, atol=2e-3)


def test_an_accelerator_computes_the_same_outputs_and_gradients(request):
    network = jz.make_network(Shapes((4, 5, 3), 21), GRID.replace(blocks=2, ownership=True))
    boards = np.random.default_rng(1).random((4, 4, 5, 3), np.float32)
    params = random_weights(network, boards)

    def measured():
        def total(params):
            return sum(x.sum() for x in network.apply(params, boards))

        return jax.jit(jax.value_and_grad(total))(params)

    on_a_cpu = measured()
    request.getfixturevalue("accelerator_forms")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), on_a_cpu, measured())


NUMBERINGS = {
    "row,column,kind": lambda row, column, kind: (row * 7 + column) * 2 + kind,
    "kind,row,column": lambda row, column, kind: kind * 35 + row * 7 + column,
    "column,-row,kind": lambda row, column, kind: (column * 5 + 4 - row) * 2 + kind,
    "other,kind,-column,row": lambda row, column, kind: 1 + kind * 35 + (6 - column) * 5 + row,
}
"""Ways to number two actions for each cell of a 5x7 board, and a pass."""


@pytest.mark.parametrize("layout", NUMBERINGS)
def test_a_layout_is_found_and_each_action_is_read_from_its_own_cell(layout):
    actions = np.fromfunction(NUMBERINGS[layout], (5, 7, 2), dtype=int)
    np.testing.assert_array_equal(actions_by_cell(layout, 5, 7, 71), actions)
    random = np.random.default_rng(0)
    boards, legal = random.random((500, 5, 7, 3)) < 0.4, np.ones((500, 71), bool)
    legal[:, actions] = boards[..., :1] & (random.random((500, 5, 7, 2)) < 0.5)
    assert find_layout(boards, legal) == layout
    assert find_layout(random.permutation(boards), legal) is None

    # With no blocks, a stone in a corner reaches the four cells there, and the pass.
    network = jz.make_network(Shapes((5, 7, 3), 71), GRID.replace(action_layout=layout, width=16))
    pair = np.zeros((2, 5, 7, 3), np.float32)
    pair[1, 0, 6, 0] = 1
    empty, with_stone = jax.jit(network.apply)(random_weights(network, pair), pair)[0]
    changed = np.asarray(empty != with_stone)[actions].all(axis=2)
    assert set(map(tuple, np.argwhere(changed))) == set(itertools.product([0, 1], [5, 6]))


@pytest.mark.parametrize(
    ("num_actions", "layout"), [(5, "row,column,kind"), (40, "none"), (256, "row,column,kind")]
)
def test_actions_need_not_be_one_to_a_cell(num_actions, layout):
    network = jz.make_network(Shapes((4, 4), num_actions), GRID.replace(action_layout=layout))
    boards = np.zeros((3, 4, 4), np.float32)
    logits, value = jax.eval_shape(network.apply, random_weights(network, boards), boards)
    assert (logits.shape, value.shape) == ((3, num_actions), (3,))


def test_a_board_is_gathered_from_a_dict():
    stones, heights = np.arange(24).reshape(1, 2, 3, 4), np.full((1, 3, 4), -1)
    observations = {"a": stones, "b": heights, "hand": np.array([[7, 8]]), "turn": np.array([9])}
    planes, others = read_board(observations, planes_first=True)
    assert (planes.shape, planes[0, 1, 2].tolist()) == ((1, 3, 4, 3), [6, 18, -1])
    assert others.tolist() == [[7, 8, 9]]


def test_what_cannot_work_is_refused():
    with pytest.raises(jz.UserError, match="'grid' needs observations with a board"):
        jz.make_network(Corridor(), GRID)
    with pytest.raises(jz.UserError, match="'row,column' is no layout"):
        GRID.replace(action_layout="row,column")
    with pytest.raises(jz.UserError, match="'ownership' needs the grid torso"):
        jz.make_network(TIC_TAC_TOE, GRID, ["ownership"])

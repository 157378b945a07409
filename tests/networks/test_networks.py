import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.algorithms.common.networks import make_network
from jaxzero.games.sogo import network as cube
from jaxzero.games.sogo.rules import cube_lines
from jaxzero.networks import lines
from jaxzero.networks.config import NetworkConfig
from jaxzero.networks.convolution import convolve
from tests.support import CONNECT_FOUR, KEY, ExtraTurn, at


def test_the_convolution_and_its_gradients_are_flaxs():
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(2, 6, 7, 3)), rng.normal(size=(3, 3, 3, 5))

    def flax_convolve(x, kernel):
        return nn.Conv(5, (3, 3), use_bias=False).apply({"params": {"kernel": kernel}}, x)

    def results(f):
        return jax.jit(jax.value_and_grad(lambda *a: jnp.sin(f(*a)).sum(), (0, 1)))(x, kernel)

    for ours, theirs in zip(
        *map(jax.tree.leaves, map(results, (convolve, flax_convolve))), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("torso", ["mlp", "lines", "resnet"])
def test_bfloat16_computes_nearly_the_same_and_gives_float32(torso):
    boards = at(CONNECT_FOUR, "", "4453", "112233").observation
    exact, quick = (
        make_network(CONNECT_FOUR, NetworkConfig(torso=torso, width=16, blocks=1, dtype=dtype))
        for dtype in ("float32", "bfloat16")
    )
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(quick.init, KEY, boards)
    params = jax.tree.map(lambda x: rng.normal(0, 0.2, x.shape).astype(x.dtype), shapes)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(params)} == {"float32"}
    assert "bf16" in jax.jit(quick.apply).lower(params, boards).as_text()
    outputs = [jax.jit(network.apply)(params, boards) for network in (exact, quick)]
    for a, b, shape in zip(*outputs, [(3, 7), (3,)], strict=True):
        assert (b.dtype, b.shape) == (np.float32, shape)
        np.testing.assert_allclose(a, b, atol=0.1)
    assert len(set(outputs[0][1].tolist())) == 3


@pytest.mark.parametrize("torso", ["lines", "resnet"])
def test_a_board_network_refuses_a_game_with_no_board(torso):
    with pytest.raises(jz.UserError, match=r"ExtraTurn has .*\[3\]; use 'mlp'"):
        make_network(ExtraTurn(), NetworkConfig(torso=torso))


def test_line_views_are_numbered_as_a_plain_loop_reads_them():
    board = np.asarray(at(CONNECT_FOUR, "44533621177755").observation)
    cells, numbers = board[0] @ [1, 2], np.asarray(lines.view_numbers(board))[0]

    def side(row, column, down, right):
        places = [(row + gap * down, column + gap * right) for gap in (3, 2, 1)]
        return lines.SIDES.index(tuple(cells[y, x] for y, x in places if 0 <= y < 6 and 0 <= x < 7))

    for direction, column, row in np.ndindex(4, 7, 6):
        down, right = lines.DIRECTIONS[direction]
        view = 40 * side(row, column, -down, -right) + side(row, column, down, right)
        assert numbers[direction, 6 * column + row] == 1600 * cells[row, column] + view


def test_the_cube_torso_counts_each_lines_beads_and_lowest_free_cells():
    weights, empty_board, _ = cube._line_encoding(4)
    rng = np.random.default_rng(0)
    heights, owners = rng.integers(5, size=(16, 1)), rng.integers(2, size=(16, 4))
    mine, theirs = ((np.arange(4) < heights) & (owners == player) for player in (0, 1))
    digits = (np.arange(4) == heights) + 5 * mine + 25 * theirs
    numbers = np.concatenate([mine, theirs], axis=1).ravel() @ weights + empty_board
    assert numbers.tolist() == [digits[line].sum() for line in cube_lines(4)]

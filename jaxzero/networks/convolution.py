"""A convolution whose gradient stays fast inside `scan` on a CPU.

XLA's CPU backend has a fast kernel for the NHWC/HWIO layout only, and inside a loop it does not
rewrite other layouts to that one. The two convolutions of the usual gradient have other layouts,
and run about 30 times slower there. Here both are spelt as NHWC/HWIO.
"""

import jax
import jax.numpy as jnp
from jax import Array


def convolve(x: Array, kernel: Array) -> Array:
    """Applies a 2D convolution with zero padding, whose gradient is fast inside a loop on a CPU.

    Args:
        x: The input, `[B, H, W, I]`.
        kernel: The weights, `[k, k, I, O]` with an odd `k`.

    Returns:
        The output, `[B, H, W, O]`.
    """
    return jax.lax.platform_dependent(x, kernel, cpu=_convolve_on_cpu, default=_same_size)


def _padded(x: Array, kernel: Array, size: int) -> Array:
    padding = [(size // 2, size // 2)] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=layout)


def _same_size(x: Array, kernel: Array) -> Array:
    return _padded(x, kernel, len(kernel))


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _same_size(x, kernel), (x, kernel)


def _backward(saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    x, kernel = saved
    # Without the barriers, XLA folds each transpose back into its convolution's layout.
    keep = jax.lax.optimization_barrier
    x_grad = _same_size(grad, keep(jnp.flip(kernel, (0, 1)).swapaxes(2, 3)))
    planes, window = keep((x.transpose(3, 1, 2, 0), grad.transpose(1, 2, 0, 3)))
    return x_grad, keep(_padded(planes, window, len(kernel))).transpose(1, 2, 0, 3)


_convolve_on_cpu = jax.custom_vjp(_same_size)
_convolve_on_cpu.defvjp(_forward, _backward)

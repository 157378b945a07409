"""Reductions over devices, which do nothing when there is no device axis."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import TreeT
from jaxzero.config.base import SettingError

NumberT = TypeVar("NumberT", Array, float)


def sum_over_devices(tree: TreeT, axis_name: str | None) -> TreeT:
    """Adds up a pytree over the devices, as `jax.lax.psum` does, and also works on one device.

    Args:
        tree: This device's arrays.
        axis_name: The name that a phase was given, which is `None` on one device.

    Returns:
        The sums, which are the same on every device.
    """
    return tree if axis_name is None else jax.lax.psum(tree, axis_name)


def device_count(axis_name: str | None) -> int:
    """Counts the devices that run a phase.

    Args:
        axis_name: The name that the phase was given.

    Returns:
        The number of devices over all hosts, as a Python integer.
    """
    return 1 if axis_name is None else jax.lax.axis_size(axis_name)


def require_divisible(sizes: Mapping[str, int], devices: int) -> None:
    """Raises `SettingError` for the first of `sizes`, by setting, that `devices` cannot share."""
    for setting, size in sizes.items():
        if size % devices:
            fix = f"make it a multiple of {devices}, or change devices"
            raise SettingError(setting, f"{devices} devices cannot share {size}; {fix}")


class Tally(NamedTuple, Generic[NumberT]):
    """A metric that sums up many numbers. The log shows their range, mean and deviation."""

    number: NumberT
    sum: NumberT
    sum_of_squares: NumberT
    min: NumberT
    max: NumberT


def tally(values: Array, counted: Array, axis_name: str | None) -> Tally:
    """Returns the tally, over all devices, of those `values` where `counted` is set."""
    values = values.astype(jnp.float32)
    sums = [jnp.sum(values**power, where=counted) for power in range(3)]
    extremes = [jnp.max(sign * values, where=counted, initial=-jnp.inf) for sign in (-1, 1)]
    if axis_name is not None:
        sums, extremes = jax.lax.psum(sums, axis_name), jax.lax.pmax(extremes, axis_name)
    return Tally(sums[0], sums[1], sums[2], min=-extremes[0], max=extremes[1])

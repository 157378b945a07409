"""Stored examples: a dict of arrays, or of pytrees of arrays, with the same leading axes."""

from collections.abc import Mapping
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import batch_size, path_name
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.symmetry import cell_table, in_turn, rearrange, symmetry_tables
from jaxzero.errors import UserError, unknown
from jaxzero.replay.ring import Ring

Examples = dict[str, PyTree]
Layout = Literal["observation", "actions", "cells"]
USUAL_LAYOUTS: dict[str, Layout] = {
    "observation": "observation",
    "legal": "actions",
    "policy": "actions",
}


def scalar_spec(dtype: jax.typing.DTypeLike) -> jax.ShapeDtypeStruct:
    """Returns the shape of a field that holds one number per example."""
    return jax.ShapeDtypeStruct((), dtype)


def position_spec(env: Env) -> Examples:
    """Returns the shapes of what every algorithm with a search stores of a position."""
    return {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
        "policy": jax.ShapeDtypeStruct((env.num_actions,), jnp.float16),
        "value": scalar_spec(jnp.float32),
    }


def random_symmetries(
    env: Env, key: Array, examples: Examples, layouts: Mapping[str, Layout | None] | None = None
) -> Examples:
    """Augments a batch, by showing each example under one of the game's symmetries.

    The fields `observation`, `legal` and `policy` are rearranged, and `action` is renumbered to
    match. The examples take the symmetries in turn, starting from a random one.

    Args:
        env: The game. If it has no symmetries, nothing changes.
        key: A random key.
        examples: A dict of arrays `[B, ...]`. If they are sequences `[B, T, ...]`, each whole
            sequence gets one symmetry.
        layouts: Further fields to rearrange, each as `"observation"` if it is shaped like an
            observation, `"actions"` if it has a number per action, or `"cells"` if it is
            `[rows, columns]` like the board. `None` leaves a field alone.

    Returns:
        The examples, with the same shapes.
    """
    tables, layouts = symmetry_tables(env), layouts or {}
    for layout in layouts.values():
        if layout and layout not in get_args(Layout):
            raise unknown("layout", layout, get_args(Layout))
    if len(tables.actions) == 1:
        return examples
    first = jax.random.randint(key, (), 0, len(tables.actions))

    def table_for(field: PyTree, layout: Layout) -> PyTree:
        if layout == "cells":
            return cell_table(env, field.shape[-2:])
        return tables.cells if layout == "observation" else tables.actions

    changed = {
        name: rearrange(examples[name], table_for(examples[name], layout), first)
        for name, layout in {**USUAL_LAYOUTS, **layouts}.items()
        if layout and name in examples
    }
    if "action" in examples.keys() - layouts.keys():
        action, images = examples["action"], jnp.asarray(np.argsort(tables.actions, axis=1))
        symmetry = in_turn(tables.actions, batch_size(examples), first)
        changed["action"] = images[jnp.expand_dims(symmetry, range(1, action.ndim)), action]
    return examples | changed


def flat_examples(examples: PyTree) -> Examples:
    """Names each array by its path, such as `observation/hand`, as an `.npz` file holds it."""
    return {path_name(path): array for path, array in jax.tree.leaves_with_path(examples)}


def items_by_age(ring: Ring) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Copies a ring's items to the host, oldest first as `[lanes, count, ...]`, with their ages."""
    count = max(int(ring.size.max()), 1)
    items = jax.device_get(jax.jit(Ring.newest, static_argnums=1)(ring, count))
    return flat_examples(items), np.arange(count)[::-1]


def item_spec(ring: Ring) -> Examples:
    """Returns the shapes of one of a ring's items."""
    return jax.eval_shape(lambda ring: ring.layout.unpack(ring.rows[0, 0]), ring)


def example_count(examples: Mapping[str, np.ndarray], name: str) -> int:
    """Returns the number of rows in the array `name` of a user's examples, or 0 if it is absent."""
    return len(np.atleast_1d(examples.get(name, ())))


def fit_to_ring(ring: Ring, examples: Mapping[str, np.ndarray]) -> Examples:
    """Returns a user's flat `examples` as the items that `ring` stores, or raises `UserError`."""
    spec = flat_examples(item := item_spec(ring))
    count = example_count(examples, "value" if "value" in spec else "last")
    if missing := sorted(spec.keys() - examples.keys()):
        raise UserError(
            f"it has no array {missing[0]!r}; export a run with the same algorithm and settings"
        )
    for name in spec:
        array, shape = examples[name], (count, *spec[name].shape)
        if array.shape != shape:
            raise UserError(
                f"{name} has shape {array.shape}, not {shape}; give this game's examples"
            )
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise UserError(
                f"{name} holds something that is not a finite number; remove those rows"
            )
    if count > ring.lanes * ring.capacity:
        least = -(-count // ring.lanes) * ring.lanes
        raise UserError(f"its {count} examples do not fit; make replay.capacity at least {least}")
    arrays = [examples[name].astype(spec[name].dtype) for name in spec]
    return jax.tree.unflatten(jax.tree.structure(item), arrays)

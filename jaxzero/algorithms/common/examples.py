"""Stored examples: a dict of arrays with the same leading axes."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.algorithms.common.targets import Target
from jaxzero.envs.base import Env, observation_spec
from jaxzero.envs.symmetry import in_turn, rearrange, symmetry_tables
from jaxzero.errors import UserError
from jaxzero.replay.ring import Ring

Examples = dict[str, Any]


def position_spec(env: Env) -> dict[str, jax.ShapeDtypeStruct]:
    """What every algorithm with a search stores of a position."""
    return {
        "observation": observation_spec(env),
        "legal": jax.ShapeDtypeStruct((env.num_actions,), bool),
        "policy": jax.ShapeDtypeStruct((env.num_actions,), jnp.float16),
        "value": jax.ShapeDtypeStruct((), jnp.float32),
    }


def under_random_symmetries(
    env: Env, key: Array, examples: Examples, targets: Mapping[str, Target]
) -> Examples:
    """Each of a batch under one of `env`'s symmetries; a whole run, if they are runs."""
    tables, count = symmetry_tables(env), len(examples["value"])
    if len(tables.cells) == 1:
        return examples
    # The examples were drawn at random, so they can take the symmetries in turn.
    first = jax.random.randint(key, (), 0, len(tables.cells))
    layouts = {"observation": "observation", "legal": "actions", "policy": "actions"}
    layouts |= {name: target.layout for name, target in targets.items() if target.layout}
    table = {"observation": tables.cells, "actions": tables.actions}
    changed = {name: rearrange(examples[name], table[by], first) for name, by in layouts.items()}
    if "action" in examples.keys() - targets.keys():
        images = jnp.asarray(np.argsort(tables.actions, axis=1))
        changed["action"] = images[
            in_turn(tables.actions, count, first)[:, None], examples["action"]
        ]
    return examples | changed


def held_by_age(ring: Ring) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A ring's items on the host, `[lanes, count, ...]` and the oldest first, and their ages."""
    count = max(int(ring.size.max()), 1)
    held = jax.device_get(jax.jit(Ring.newest, static_argnums=1)(ring, count))
    return held, np.arange(count)[::-1]


def fitted_examples(ring: Ring, examples: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those arrays of a user's `examples` that `ring` stores, in its dtypes; or `UserError`."""
    spec = jax.eval_shape(lambda ring: ring.layout.unpack(ring.rows[0, 0]), ring)
    count = np.size(examples.get("value" if "value" in spec else "last", ()))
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
            raise UserError(f"{name} holds something that is not a finite number; mend it")
    if count > ring.lanes * ring.capacity:
        least = -(-count // ring.lanes) * ring.lanes
        raise UserError(f"its {count} examples do not fit; make replay.capacity at least {least}")
    return {name: examples[name].astype(spec[name].dtype) for name in spec}

"""Flax's Linen and NNX models as pure `init` and `apply` functions."""

import inspect
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.random_keys import is_key
from jaxzero.errors import UserError
from jaxzero.networks.modes import TRAINING, statistics_of, with_report

if TYPE_CHECKING:
    from flax import nnx

Functions = tuple[Callable[..., Params], Callable[..., PyTree]]
MODE_ARGUMENTS = {
    "train": True,
    "training": True,
    "is_training": True,
    "deterministic": False,
    "use_running_average": False,
}
"""The usual names of the argument that switches a model's mode, each with its value in training."""
ADD_MODE_ARGUMENT = (
    "give its __call__ an argument `train`, and pass `not train` to BatchNorm and Dropout"
)


def linen_functions(module: nn.Module) -> Functions:
    """Returns `init` and `apply` for a Linen module."""
    training, evaluation = _mode_arguments(module)

    def init(key: Array, *inputs: PyTree) -> Params:
        variables = module.init(key, *inputs, **training)
        statistics = statistics_of(variables)
        if statistics and not training:
            raise UserError(
                f"{type(module).__name__} has mutable state ({', '.join(sorted(statistics))}), "
                f"and no way to switch off its updates; {ADD_MODE_ARGUMENT}"
            )
        _require_floats(module, statistics)
        return {**variables, TRAINING: {}} if training else variables

    def apply(params: Params, *inputs: PyTree, **options: PyTree) -> PyTree:
        variables = {name: part for name, part in params.items() if name != TRAINING}
        if not params.get(TRAINING):
            fixed = jax.lax.stop_gradient(statistics_of(params))
            return module.apply(variables | fixed, *inputs, **evaluation | options)
        # Flax takes any stream that is not given, such as "dropout", from "params".
        rngs, mutable = {"params": params[TRAINING].key}, list(statistics_of(params))
        options = training | options | {"rngs": rngs | options.get("rngs", {}), "mutable": mutable}
        outputs, new = module.apply(variables, *inputs, **options)
        return with_report(outputs, params, new)

    return init, apply if training else module.apply


def nnx_functions(build: Callable[["nnx.Rngs"], "nnx.Module"]) -> Functions:
    """Returns `init` and `apply` for the NNX model that `build` makes."""
    from flax import nnx  # Linen users need not wait for it.

    if isinstance(build, nnx.Module):
        raise UserError("give from_nnx a function, as in: lambda rngs: MyModel(rngs=rngs)")

    def parts_of(model: nnx.Module) -> list[PyTree]:
        """Returns the model's weights, its random state and its statistics, as plain dicts."""
        return list(map(nnx.to_pure_dict, nnx.state(model, nnx.Param, nnx.RngState, ...)))

    model: PyTree = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
    training, evaluation = _mode_arguments(model)
    _, random_state, statistics = parts_of(model)
    if not (training or jax.tree.leaves((random_state, statistics))):
        graph = nnx.graphdef(model)
        return (
            lambda key, *inputs: parts_of(build(nnx.Rngs(key)))[0],
            lambda params, *inputs: nnx.merge(graph, params)(*inputs),
        )
    _require_floats(model, statistics)
    model.train()
    training_graph = nnx.graphdef(model)
    model.eval()
    evaluation_graph = nnx.graphdef(model)

    def init(key: Array, *inputs: PyTree) -> Params:
        weights, _, statistics = parts_of(build(nnx.Rngs(key)))
        return {"params": weights, "statistics": statistics, TRAINING: {}}

    def apply(params: Params, *inputs: PyTree) -> PyTree:
        mode = params[TRAINING]
        streams = _new_streams(random_state, mode.key if mode else jax.random.key(0))
        graph = training_graph if mode else evaluation_graph
        statistics = jax.lax.stop_gradient(params["statistics"])
        merged = nnx.merge(graph, params["params"], statistics, streams)
        if not mode:
            return merged(*inputs, **evaluation)
        outputs = merged(*inputs, **training)
        return with_report(outputs, params, {"statistics": parts_of(merged)[2]})

    return init, apply


def _mode_arguments(model: object) -> tuple[dict[str, PyTree], dict[str, PyTree]]:
    """Returns the keyword arguments with which to call `model` in training, and otherwise."""
    taken = inspect.signature(model.__call__).parameters if callable(model) else {}
    training = {name: value for name, value in MODE_ARGUMENTS.items() if name in taken}
    return training, {name: not value for name, value in training.items()}


def _require_floats(model: object, statistics: PyTree) -> None:
    for path, leaf in jax.tree.leaves_with_path(statistics):
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            raise UserError(
                f"{type(model).__name__} has {leaf.dtype} state in {jax.tree_util.keystr(path)}, "
                "which cannot be averaged over devices; make it a float"
            )


def _new_streams(shapes: PyTree, key: Array) -> PyTree:
    """Fills an NNX model's random state with keys made from `key`, and counts of zero."""
    key = key if is_key(key) else jax.random.wrap_key_data(key)
    numbers = itertools.count()

    def fill(shape: jax.ShapeDtypeStruct) -> Array:
        if not is_key(shape):
            return jnp.zeros(shape.shape, shape.dtype)
        return jax.random.split(jax.random.fold_in(key, next(numbers)), shape.shape)

    return jax.tree.map(fill, shapes)

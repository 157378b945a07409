"""Reads the weights and examples that a new run starts from (`init_from` and `init_examples`)."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxzero._utils.aliases import Params
from jaxzero._utils.hosts import is_lead
from jaxzero._utils.random_keys import unwrap_keys, wrap_keys
from jaxzero._utils.trees import path_name
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.algorithms.state import TrainState
from jaxzero.config.base import SettingError, blaming
from jaxzero.errors import UserError
from jaxzero.storage.example_files import read_examples
from jaxzero.storage.tables import MismatchError, Table, fitted, named_leaves
from jaxzero.storage.weights import Weights


class Sources(NamedTuple):
    """What a new run starts from. Each part is `None` if the run does not use it."""

    weights: Table | None = None
    """The arrays that replace freshly initialised weights, by their paths."""
    examples: Table | None = None

    @classmethod
    def read(cls, algorithm: Algorithm, config: RunConfig, shapes: TrainState) -> Self:
        """Reads the files that `config` names, and refuses any that do not fit `shapes`."""
        weights = examples = None
        if config.init_partial and config.init_from is None:
            raise SettingError("init_partial", "there are no weights to load; give --init-from too")
        if config.init_from is not None:
            with blaming("init_from"):
                weights = _read_weights(config.init_from, shapes.shared.params, config.init_partial)
        if config.init_examples is not None:
            with blaming("init_examples"):
                examples = found = read_examples(Path(config.init_examples))
                jax.eval_shape(lambda state: algorithm.with_examples(state, found), shapes)
        return cls(weights, examples)

    @property
    def used(self) -> bool:
        """Whether the run starts from any other file."""
        return self.weights is not None or self.examples is not None


def overwrite_weights(params: Params, loaded: Table) -> Params:
    """Returns `params` with each array that `loaded` has replaced by the loaded one."""
    plain = jax.tree.map_with_path(
        lambda path, fresh: loaded.get(path_name(path), fresh), unwrap_keys(params)
    )
    return wrap_keys(plain, params)


def _read_weights(name: str, shapes: Params, partial: bool) -> Table:
    weights = Weights.named(name)
    weights.read_config()  # It refuses a path that holds no run.
    source, stored, _ = weights.read_table()
    if partial:
        return _matching_layers(stored, shapes, weights)
    try:
        fitted(stored, shapes, source)
    except MismatchError as error:
        raise UserError(
            f"{source} does not fit these settings, first at {error.array}; use the game, settings "
            "and parts that made it, or load only the layers that match with --init-partial"
        ) from None
    return stored


def _matching_layers(stored: Table, shapes: Params, source: Weights) -> Table:
    """Returns the arrays of each layer whose arrays all have a match, and logs what was taken."""
    wanted = named_leaves(unwrap_keys(shapes))

    def matches(name: str) -> bool:
        if name not in stored or stored[name].shape != wanted[name].shape:
            return False
        dtypes = {stored[name].dtype, wanted[name].dtype}
        return len(dtypes) == 1 or all(jnp.issubdtype(dtype, jnp.floating) for dtype in dtypes)

    fresh_layers = {_layer_of(name) for name in wanted if not matches(name)}
    loaded = [name for name in wanted if _layer_of(name) not in fresh_layers]
    if not loaded:
        raise UserError(
            f"no layer of {source} has the names and shapes of a layer of this network; "
            "use the same kind and width of network, or train without --init-from"
        )
    if is_lead():
        logging.getLogger("jaxzero").warning(
            "init_from: %d of this network's %d arrays come from %s\n"
            "  loaded: %s\n  freshly initialised: %s\n  unused: %s",
            len(loaded),
            len(wanted),
            source,
            _list_layers(loaded),
            _list_layers(wanted.keys() - loaded),
            _list_layers(stored.keys() - loaded),
        )
    return {name: stored[name].astype(wanted[name].dtype) for name in loaded}


def _layer_of(name: str) -> str:
    """Returns the path of the layer that holds the array called `name`.

    In a flat dict of weights nothing shows which arrays belong together, so each is its own layer.
    """
    parent, _, last = name.removesuffix("/value").rpartition("/")  # NNX adds `value` to a path.
    return parent or ("kernel and bias" if last in ("kernel", "bias") else last)


def _list_layers(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(map(_layer_of, names)))) or "none"

"""Lets a notebook draw a `State`, which holds only arrays and so does not know its game."""

import contextlib
import itertools
import weakref
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxzero._utils.trees import take_rows
from jaxzero.viz.svg import beside, caption

if TYPE_CHECKING:
    from jaxzero.envs.base import Env, State

MAX_SHOWN = 4
"""The largest number of states from one batch that are drawn."""

_live_envs: weakref.WeakValueDictionary[int, "Env"] = weakref.WeakValueDictionary()
_serial_numbers = itertools.count()


def remember_env(env: "Env") -> None:
    """Adds `env` to the games that a state may belong to, for as long as it exists."""
    _live_envs[next(_serial_numbers)] = env


def state_as_svg(state: "State") -> str | None:
    """Returns a drawing of one state or a batch, if all games with such states draw it alike."""
    flat = jax.tree.map(lambda x: np.reshape(x, (-1, *np.shape(x)[state.player.ndim :])), state)
    states = [take_rows(flat, row) for row in range(min(state.player.size, MAX_SHOWN))]
    games = [env for env in list(_live_envs.values()) if _has_states_like(env, states[0])]
    drawings = {beside(map(env.show, states))._repr_svg_() for env in games}
    if len(drawings) > 1:
        return caption("Several games have such states; use env.show(state)")._repr_svg_()
    return drawings.pop() if drawings else None


def _has_states_like(env: "Env", state: "State") -> bool:
    def layout(tree: "State") -> object:
        return jax.tree.structure(tree), [(x.shape, x.dtype) for x in jax.tree.leaves(tree)]

    with contextlib.suppress(Exception):  # A notebook may still hold a game that did not work.
        if env.num_actions == len(state.legal):
            return layout(jax.eval_shape(lambda: env.init(jax.random.key(0)))) == layout(state)
    return False

"""Reads, writes and plays a small game's whole policy as a JSON table.

The table maps each information state to its actions' probabilities, as in
`{"K:pb": {"p": 0.1, "b": 0.9}, ...}`.
"""

import collections
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.files import read_text
from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import Agent, Decision, choose_among, memoryless_agent
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.exact.game_tree import SUM_TOLERANCE, GameTree

SAME_SHARE = 1e-3
"""Probabilities that are closer than this may differ only by rounding."""


def policy_table(tree: GameTree, policy: np.ndarray) -> dict[str, dict[str, float]]:
    """Returns the probabilities of the legal actions, by the names of the view and the action."""
    actions, table = tree.env.action_names, dict[str, dict[str, float]]()
    for name, row, legal in zip(tree.names, policy, tree.views.legal, strict=True):
        shares = {actions[action]: float(row[action]) for action in np.flatnonzero(legal).tolist()}
        first = table.setdefault(name, shares)
        if any(abs(first.get(move, 0) - share) > SAME_SHARE for move, share in shares.items()):
            raise UserError(
                f"the agent plays differently in two views that are both named {name!r:.80}, so no "
                "table holds its policy; export its weights to a .safetensors file"
            )
    return table


def read_policy(tree: GameTree, file: Path) -> np.ndarray:
    """Reads a policy `[views, num_actions]`. An action that the file omits has probability 0."""
    text = read_text(file)
    try:
        table = json.loads(text, object_pairs_hook=_reject_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} cannot be read as JSON: {error}") from None
    rows, actions, names = [], tree.env.action_names, tree.names
    for name, mask in zip(names, tree.views.legal, strict=True):
        legal = [actions[action] for action in np.flatnonzero(mask).tolist()]
        given = table.get(name) if isinstance(table, dict) else None
        if not isinstance(given, dict):
            raise UserError(f"{file} has no moves for {name!r}; give a policy of {tree.env.name}")
        if illegal := sorted(given.keys() - legal):
            raise UserError(f"{file}, {name!r}: {illegal[0]!r} is illegal; use {', '.join(legal)}")
        in_range = all(type(share) in (int, float) and 0 <= share <= 2 for share in given.values())
        if not in_range or abs(sum(given.values()) - 1) > SUM_TOLERANCE:
            raise UserError(f"{file}, {name!r}: give plain numbers, 0 or more, that add up to 1")
        rows.append([given.get(action, 0) for action in actions])
    for name in sorted(table.keys() - names):
        if isinstance(moves := table[name], dict) and moves.keys() & actions:
            raise UserError(f"{file} has moves for {name!r:.80}; give a policy of {tree.env.name}")
    return rows / np.sum(rows, axis=1, keepdims=True)


def _reject_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Builds a JSON object, and refuses a repeated key, of which `json` would keep the last."""
    counts = collections.Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{repeated[0][:60]!r} is given twice")
    return dict(pairs)


def table_agent(tree: GameTree, policy: np.ndarray) -> Agent:
    """Returns an agent that samples from `policy`, looked up by seat and observation."""
    layout = Layout.of(take_rows((tree.views.player, tree.views.observation), 0))
    pack = jax.jit(lambda now: layout.pack((now.player, now.observation)))
    views = np.asarray(pack(tree.views))
    order = np.lexsort(views.T[::-1])

    def decide(table: tuple[Array, Array], key: Array, now: TimeStep) -> Decision:
        views, policy = map(jnp.asarray, table)
        return choose_among(key, policy[_find_rows(views, pack(now))], jnp.zeros(len(now.legal)))

    agent = memoryless_agent(decide, (views[order], np.float32(policy[order])))
    return agent._replace(mixes=True, estimates=False)


def _find_rows(table: Array, rows: Array) -> Array:
    """Returns the index `[B]` of each of `rows` `[B, words]` in a `table` of sorted rows."""
    found = jnp.zeros(len(rows), jnp.int32)
    for bit in reversed(range(len(table).bit_length())):
        middle = jnp.minimum(found + 2**bit, len(table) - 1)
        first_difference = jnp.argmax(table[middle] != rows, axis=1, keepdims=True)
        is_past = jnp.take_along_axis(table[middle] > rows, first_difference, axis=1)[:, 0]
        found = jnp.where(is_past, found, middle)
    return found

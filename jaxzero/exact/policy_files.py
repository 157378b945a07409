"""Reads, writes and plays a small game's whole policy as a JSON table.

The table maps each information state to its actions' probabilities, as in
`{"K:pb": {"p": 0.1, "b": 0.9}, ...}`.
"""

import collections
import json
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jaxzero._utils.files import read_text
from jaxzero.agents.base import Agent, Decision, choose_among
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.evaluation.device_batches import observation_bytes
from jaxzero.exact.game_tree import GameTree

SUM_TOLERANCE = 0.02
"""How far from 1 a row's sum may be, so that probabilities can be rounded to two places."""


def policy_table(tree: GameTree, policy: np.ndarray) -> dict[str, dict[str, float]]:
    """Returns the probabilities of the legal actions, by the names of the view and the action."""
    actions = tree.env.action_names
    return {
        name: {actions[action]: float(row[action]) for action in np.flatnonzero(legal).tolist()}
        for name, row, legal in zip(tree.names, policy, tree.views.legal, strict=True)
    }


def read_policy(tree: GameTree, file: Path) -> np.ndarray:
    """Reads a policy `[views, num_actions]`. An action that the file omits has probability 0."""
    text = read_text(file)
    try:
        table = json.loads(text, object_pairs_hook=_reject_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} cannot be read as JSON: {error}") from None
    rows = []
    for name, legal in policy_table(tree, tree.uniform).items():
        given = table.get(name) if isinstance(table, dict) else None
        if not isinstance(given, dict):
            raise UserError(f"{file} has no moves for {name!r}; give a policy of {tree.env.name}")
        if illegal := sorted(given.keys() - legal.keys()):
            raise UserError(f"{file}, {name!r}: {illegal[0]!r} is illegal; use {', '.join(legal)}")
        in_range = all(type(share) in (int, float) and 0 <= share <= 2 for share in given.values())
        if not in_range or abs(sum(given.values()) - 1) > SUM_TOLERANCE:
            raise UserError(f"{file}, {name!r}: give plain numbers, 0 or more, that add up to 1")
        rows.append([given.get(action, 0) for action in tree.env.action_names])
    return rows / np.sum(rows, axis=1, keepdims=True)


def _reject_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Builds a JSON object, and refuses a repeated key, of which `json` would keep the last."""
    counts = collections.Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{repeated[0][:60]!r} is given twice")
    return dict(pairs)


def table_agent(tree: GameTree, policy: np.ndarray) -> Agent:
    """Returns an agent that samples from `policy`, looked up by seat and observation."""

    def lookup_keys(now: TimeStep) -> list[tuple[int, bytes]]:
        seats = np.asarray(now.player).tolist()
        return list(zip(seats, observation_bytes(now.observation), strict=True))

    rows = {view: row for row, view in enumerate(lookup_keys(tree.views))}
    choose = jax.jit(choose_among)

    def act(policy: np.ndarray, carry: None, key: Array, now: TimeStep) -> tuple[Decision, None]:
        probabilities = policy[[rows[view] for view in lookup_keys(now)]]
        return choose(key, probabilities, np.zeros(len(probabilities))), carry

    return Agent(act, policy, mixes=True, estimates=False)

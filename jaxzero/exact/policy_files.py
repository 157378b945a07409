"""A small game's whole policy in JSON: `{"K:pb": {"p": 0.1, "b": 0.9}, ...}`."""

import collections
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxzero._utils.files import read_text
from jaxzero.agents.base import Agent, Decision, choose_among
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.exact.game_tree import GameTree

SUM_TOLERANCE = 0.02
"""So that probabilities may be rounded to two places."""


def policy_table(tree: GameTree, policy: np.ndarray) -> dict[str, dict[str, float]]:
    actions = tree.env.action_names
    return {
        name: {actions[action]: float(row[action]) for action in np.flatnonzero(legal).tolist()}
        for name, row, legal in zip(tree.names, policy, tree.views.legal, strict=True)
    }


def read_policy(tree: GameTree, file: Path) -> np.ndarray:
    """The policy in `file`, in which a legal move that is left out is never played."""
    text = read_text(file)
    try:
        table = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} cannot be read as JSON: {error}") from None
    rows = []
    for name, legal in policy_table(tree, tree.uniform).items():
        given = table.get(name) if isinstance(table, dict) else None
        if not isinstance(given, dict):
            raise UserError(f"{file} has no moves for {name!r}; give a policy of {tree.env.name}")
        if illegal := sorted(given.keys() - legal.keys()):
            raise UserError(f"{file}, {name!r}: {illegal[0]!r} is illegal; use {', '.join(legal)}")
        sound = all(type(share) in (int, float) and 0 <= share <= 2 for share in given.values())
        if not sound or abs(sum(given.values()) - 1) > SUM_TOLERANCE:
            raise UserError(f"{file}, {name!r}: give plain numbers, 0 or more, that add up to 1")
        rows.append([given.get(action, 0) for action in tree.env.action_names])
    return rows / np.sum(rows, axis=1, keepdims=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object of the file. By itself, `json` would keep the last of two equal names."""
    counts = collections.Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{repeated[0][:60]!r} is given twice")
    return dict(pairs)


def table_agent(tree: GameTree, policy: np.ndarray) -> Agent:
    """Plays at random by `policy`, which it looks up on the host by seat and observation."""

    def keys(now: TimeStep) -> list[tuple[int, bytes]]:
        seen = map(np.ndarray.tobytes, np.asarray(now.observation))
        return list(zip(np.asarray(now.player).tolist(), seen, strict=True))

    rows, choose = {key: row for row, key in enumerate(keys(tree.views))}, jax.jit(choose_among)

    def act(policy: np.ndarray, carry: Any, key: Array, now: TimeStep) -> tuple[Decision, Any]:
        shares = policy[[rows[view] for view in keys(now)]]
        return choose(key, shares, np.zeros(len(shares))), carry

    return Agent(act, policy, mixes=True, estimates=False)

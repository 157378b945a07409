"""Depth-limited minimax for any env: `minimax:N`.

The host walks the game a ply at a time for a whole batch, merging equal positions, and the
device plays each ply's moves.
"""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxzero._utils.packing import Layout
from jaxzero.agents.base import Agent, Decision, choose_among
from jaxzero.envs.base import Env, State, has_chance, require_plannable, state_spec
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.envs.faults import REWARD, require_no_fault
from jaxzero.errors import UserError
from jaxzero.search.model import mover_view

MAX_PLY_BYTES = 64 * 2**20
"""The positions of one ply must fit in this."""
CALL_BYTES = 2**18


class _TooWideError(Exception):
    pass


def minimax_agent(env: Env, depth: int) -> Agent:
    """Looks `depth` plies ahead, and scores unfinished positions 0.

    Among moves with the same result it takes the quickest win or the slowest loss, and breaks any
    other tie at random.
    """
    require_plannable(env, "minimax")
    if has_chance(env):
        raise UserError(f"minimax cannot play {env.name}: it has chance; try mcts:1000")
    layout = Layout.of(state_spec(env))
    row_bytes = 4 * layout.words
    call_size = max(CALL_BYTES // row_bytes, 1)
    pack, choose = jax.jit(layout.pack), jax.jit(choose_among)

    @jax.jit
    def play(rows: Array, actions: Array) -> tuple[Array, ...]:
        before: State = layout.unpack(rows)
        after = jax.vmap(env.step, (0, 0, None))(before, actions, jax.random.key(0))
        reward, sign = mover_view(before.player, after)
        going = ~after.finished & after.legal.any(axis=1)  # The move limit may be what ends it.
        return layout.pack(after), after.legal, reward, sign * going

    def play_all(rows: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
        # Calls of one size, so that `play` compiles once.
        calls = np.resize(np.arange(len(rows)), (-(-len(rows) // call_size), call_size))
        results = [play(rows[call], actions[call]) for call in calls]
        return [np.concatenate(parts)[: len(rows)] for parts in zip(*results, strict=True)]

    def q_values(rows: np.ndarray, legal: np.ndarray, plies: int) -> np.ndarray:
        """`[N, A, 2]` for packed positions `[N, words]`, with minus infinity for illegal moves.

        Each move has its return, and then that return with the earlier rewards weighted more.
        """
        parent, action = np.nonzero(legal)
        if len(parent) * row_bytes > MAX_PLY_BYTES:
            raise _TooWideError
        children, child_legal, rewards, sign = play_all(rows[parent], action)
        require_no_fault(env, REWARD * ~np.isfinite(rewards))
        returns = np.stack([rewards, plies * rewards], axis=1)
        if plies > 1 and (going := np.flatnonzero(sign)).size:
            whole_rows = children[going].view(f"V{row_bytes}").ravel()
            _, first, copies = np.unique(whole_rows, return_index=True, return_inverse=True)
            below = q_values(children[going[first]], child_legal[going[first]], plies - 1)
            best = below[np.arange(len(below)), _best_moves(below).argmax(axis=1)]
            returns[going] += sign[going, None] * best[copies]
        q = np.full((*legal.shape, 2), -np.inf, np.float32)
        q[parent, action] = returns
        return q

    def in_groups(rows: np.ndarray, legal: np.ndarray) -> np.ndarray:
        try:
            return q_values(rows, legal, depth)
        except _TooWideError:
            if len(rows) == 1:
                raise UserError(
                    f"minimax:{depth} is too deep for {env.name}: one ply's positions pass the "
                    f"limit of {MAX_PLY_BYTES // 2**20} MiB; choose a smaller depth"
                ) from None
        split = functools.partial(np.array_split, indices_or_sections=min(len(rows), 8))
        return np.concatenate(list(map(in_groups, split(rows), split(legal))))

    def act(params: None, carry: Any, key: Array, now: TimeStep) -> tuple[Decision, Any]:
        q = in_groups(np.asarray(pack(now.state)), np.asarray(now.legal))
        return choose(key, _best_moves(q), q[..., 0].max(axis=1)), carry

    if env.num_actions**depth * row_bytes > MAX_PLY_BYTES:  # Refuse now, and not in mid-match.
        start = jax.jit(BatchedEnv(env).init, static_argnums=1)(jax.random.key(0), 1).state
        in_groups(np.asarray(pack(start)), np.asarray(start.legal))
    return Agent(act)


def _best_moves(q: np.ndarray) -> np.ndarray:
    """bool `[N, A]`: of the moves with the best return, those that earn it soonest."""
    returns, weighted = np.moveaxis(q, 2, 0)
    weighted = np.where(returns == returns.max(axis=1, keepdims=True), weighted, -np.inf)
    return weighted == weighted.max(axis=1, keepdims=True)

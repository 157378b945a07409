"""The `minimax:N` agent: depth-limited minimax for any game without chance.

The search is breadth-first. The host goes through the game one ply at a time for a whole batch, and
merges equal positions, while the device plays each ply's moves.
"""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxzero._utils.packing import Layout
from jaxzero._utils.trees import in_batches
from jaxzero.agents.base import Agent, Decision, choose_among
from jaxzero.envs.base import Env, State, has_chance, state_spec
from jaxzero.envs.batched import BatchedEnv, TimeStep
from jaxzero.envs.faults import REWARD, require_no_fault
from jaxzero.envs.planning import require_plannable
from jaxzero.errors import UserError
from jaxzero.search.model import mover_view

MAX_PLY_BYTES = 64 * 2**20
"""The most memory that the positions of one ply may take."""
CALL_BYTES = 2**18
"""The size of the batch of positions that is sent to the device in each call."""


class _TooWideError(Exception):
    """Raised when the positions of one ply would take more than `MAX_PLY_BYTES`."""


class _Children(NamedTuple):
    """The results of `N` moves."""

    rows: Array
    """uint32 `[N, words]`: the packed positions that the moves lead to."""
    legal: Array
    """bool `[N, A]`: the legal actions in those positions."""
    reward: Array
    """float32 `[N]`: the reward of the player who moved."""
    sign: Array
    """float32 `[N]`: the sign of the child's value to that player, or 0 if the game is over."""


def minimax_agent(env: Env, depth: int) -> Agent:
    """Makes an agent that looks `depth` plies ahead, and scores unfinished positions as 0.

    Among moves with the same result it takes the quickest win or the slowest loss. It breaks any
    other tie at random.

    Raises:
        UserError: If the game cannot be searched or has chance, or `depth` needs too much memory.
    """
    require_plannable(env, "minimax")
    if has_chance(env):
        raise UserError(f"minimax cannot play {env.name}: it has chance; try mcts:1000")
    layout = Layout.of(state_spec(env))
    row_bytes = 4 * layout.words
    call_size = max(CALL_BYTES // row_bytes, 1)
    pack, choose = jax.jit(layout.pack), jax.jit(choose_among)

    @jax.jit
    def play(rows: Array, actions: Array) -> _Children:
        before: State = layout.unpack(rows)
        after = jax.vmap(env.step, (0, 0, None))(before, actions, jax.random.key(0))
        reward, sign = mover_view(before.player, after)
        # A game may rely on its move limit to end a position that has no legal action.
        continues = ~after.finished & after.legal.any(axis=1)
        return _Children(layout.pack(after), after.legal, reward, sign * continues)

    def q_values(rows: np.ndarray, legal: np.ndarray, plies: int) -> np.ndarray:
        """Scores every action in the packed positions `rows` `[N, words]`.

        Returns:
            float32 `[N, A, 2]`, with minus infinity for illegal actions. Each action has its
            return, and then a tie-break: the same return with earlier rewards weighted more.
        """
        parent, action = np.nonzero(legal)
        if len(parent) * row_bytes > MAX_PLY_BYTES:
            raise _TooWideError
        children = in_batches(play, call_size, rows[parent], action)
        require_no_fault(env, REWARD * ~np.isfinite(children.reward))
        returns = np.stack([children.reward, plies * children.reward], axis=1)
        if plies > 1 and (unfinished := np.flatnonzero(children.sign)).size:
            whole_rows = children.rows[unfinished].view(f"V{row_bytes}").ravel()
            _, first, copies = np.unique(whole_rows, return_index=True, return_inverse=True)
            distinct = unfinished[first]
            child_q = q_values(children.rows[distinct], children.legal[distinct], plies - 1)
            best = child_q[np.arange(len(child_q)), _best_actions(child_q).argmax(axis=1)]
            returns[unfinished] += children.sign[unfinished, None] * best[copies]
        q = np.full((*legal.shape, 2), -np.inf, np.float32)
        q[parent, action] = returns
        return q

    def search(rows: np.ndarray, legal: np.ndarray) -> np.ndarray:
        """Calls `q_values`, on smaller groups of positions if all together need too much memory."""
        try:
            return q_values(rows, legal, depth)
        except _TooWideError:
            if len(rows) == 1:
                raise UserError(
                    f"minimax:{depth} is too deep for {env.name}: the positions of one ply need "
                    f"more than {MAX_PLY_BYTES // 2**20} MiB; choose a smaller depth"
                ) from None
        groups = np.array_split(np.arange(len(rows)), min(len(rows), 8))
        return np.concatenate([search(rows[group], legal[group]) for group in groups])

    def act(params: None, carry: None, key: Array, timestep: TimeStep) -> tuple[Decision, None]:
        q = search(np.asarray(pack(timestep.state)), np.asarray(timestep.legal))
        return choose(key, _best_actions(q), q[..., 0].max(axis=1)), carry

    # If the depth might be too great, try the opening now, so that a match does not fail halfway.
    if env.num_actions**depth * row_bytes > MAX_PLY_BYTES:
        start = jax.jit(BatchedEnv(env).init, static_argnums=1)(jax.random.key(0), 1).state
        search(np.asarray(pack(start)), np.asarray(start.legal))
    return Agent(act)


def _best_actions(q: np.ndarray) -> np.ndarray:
    """Returns a mask `[N, A]` of the actions that have the best return and earn it soonest."""
    returns, tie_break = np.moveaxis(q, 2, 0)
    tie_break = np.where(returns == returns.max(axis=1, keepdims=True), tie_break, -np.inf)
    return tie_break == tie_break.max(axis=1, keepdims=True)

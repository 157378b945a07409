"""The exact best response in Phantom Tic-Tac-Toe, which has too many histories to list.

A history is an order in which the marks are placed, together with each player's failed tries. Given
that order, the two players' failed tries do not depend on each other. So it is enough to sum over
one player's tries at a time, for all 9! orders at once. An order goes on past its game's end.

A player's information state is the sequence of cells that they have tried, and its *pattern* says
which of those tries placed a mark. Each pattern has an array with an entry for every sequence of
one more cell, in lexicographic order: that is, for every information state and action.
"""

import collections
import functools
import itertools
import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.aliases import PyTree
from jaxzero._utils.trees import in_batches, take_rows
from jaxzero.agents.base import Agent
from jaxzero.envs.base import Env, State
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep
from jaxzero.games.phantom.rules import CELLS, LINES, Board

Pattern = tuple[bool, ...]
TURNS = 4
"""The turns that each player has a choice in. A ninth mark goes on the one cell that is left."""
BATCH = 2048
CELL_SETS = np.arange(2**CELLS)[:, None] >> np.arange(CELLS) & 1
"""The members of each set of cells, `[512, 9]`. A set is a number with a bit for each cell."""
HAS_LINE = np.array([cells[LINES].all(axis=1).any() for cells in CELL_SETS])
PLACE_AMONG_UNTRIED = np.cumsum(1 - CELL_SETS, axis=1, dtype=np.int32) - 1


def best_response_values(env: Env, agent: Agent) -> np.ndarray:
    """Returns what a best response to `agent` wins in each seat, `[2]`."""
    payoffs, _ = _results()
    values = []
    for seat, sign in enumerate([1, -1]):
        reach, weights = _reach(env, agent, 1 - seat), np.zeros(len(payoffs))
        for pattern, orders, sequences in _last_moves(1 - seat):
            weights[orders] += reach[pattern][sequences]
        weights *= sign * payoffs
        paid: dict[Pattern, np.ndarray] = collections.defaultdict(lambda: np.zeros(()))
        for pattern, orders, sequences in _last_moves(seat):
            count = math.perm(CELLS, len(pattern) + 1)
            paid[pattern] = paid[pattern] + np.bincount(sequences, weights[orders], count)
        for pattern in sorted(paid, key=len, reverse=True)[:-1]:
            paid[pattern[:-1]] += paid[pattern].reshape(-1, CELLS - len(pattern)).max(axis=1)
        values.append(paid[()].max())
    return np.array(values)


@functools.cache
def _orders() -> np.ndarray:
    """Returns the cell of each move in every order of the marks, `[9, 9!]`."""
    return np.array(list(itertools.permutations(range(CELLS))), np.int16).T.copy()


@functools.cache
def _results() -> tuple[np.ndarray, np.ndarray]:
    """Returns player 0's payoff, shared among the orders of one game, and that game's length."""
    bits = 1 << _orders()
    wins = np.array([HAS_LINE[bits[move % 2 : move + 1 : 2].sum(axis=0)] for move in range(CELLS)])
    is_won = wins.any(axis=0)
    length = np.where(is_won, wins.argmax(axis=0) + 1, CELLS)
    copies = np.array([math.factorial(CELLS - moves) for moves in range(CELLS + 1)])
    return is_won * np.where(length % 2, 1, -1) / copies[length], length


def _last_moves(seat: int) -> Iterator[tuple[Pattern, np.ndarray, np.ndarray]]:
    """Yields every way in which a player may have come to place their last mark.

    Each is a pattern, the orders in which that mark is their last, and its entry in each of those.
    """
    cells, (_, length) = _orders(), _results()
    turns = np.minimum((length + 1 - seat) // 2, TURNS)
    ending_at = [np.flatnonzero(turns == turn + 1) for turn in range(TURNS)]

    def walk(
        pattern: Pattern, entry: np.ndarray, tried: np.ndarray, unmet: frozenset[int]
    ) -> Iterator[tuple[Pattern, np.ndarray, np.ndarray]]:
        """`unmet` numbers the opponent's moves so far whose marks the player has not met."""

        def trying(move: int) -> tuple[np.ndarray, np.ndarray]:
            place = PLACE_AMONG_UNTRIED.take(tried * CELLS + cells[move])
            return entry * (CELLS - len(pattern)) + place, tried | 1 << cells[move]

        turn = sum(pattern)
        placed = trying(own := 2 * turn + seat)
        yield pattern, ending_at[turn], placed[0][ending_at[turn]]
        if turn + 1 < TURNS:
            yield from walk((*pattern, True), *placed, unmet | {own + 1})
        for move in unmet:
            yield from walk((*pattern, False), *trying(move), unmet - {move})

    return walk((), np.zeros(1, np.int32), np.zeros(1, np.int16), frozenset(range(seat)))


def _reach(env: Env, agent: Agent, seat: int) -> dict[Pattern, np.ndarray]:
    """Returns the probability that the agent's own moves follow each sequence of tries."""
    reach, start = {}, agent.init(1)

    def ask(marks: np.ndarray, tries: np.ndarray, carry: PyTree) -> tuple[Array, PyTree]:
        now = _timesteps(env, seat, marks, tries)
        decision, carry = agent.act(agent.params, carry, jax.random.key(0), now)
        return decision.policy, carry

    def walk(pattern: Pattern, entries: np.ndarray, chance: np.ndarray, carry: PyTree) -> None:
        """Asks about the information states `entries`, which the agent reaches with `chance`."""
        length, turn = len(pattern), sum(pattern)
        cells = _orders()[:, entries * math.factorial(CELLS - length)].T
        found = np.zeros((math.perm(CELLS, length), CELLS - length))
        if len(entries):
            tries = np.argsort(cells, axis=1).astype(np.int8) + 1
            tries[tries > length] = 0
            marks = np.array([False, *pattern])[tries]
            policy, carry = in_batches(ask, BATCH, marks, tries, carry)
            policy = np.take_along_axis(np.float64(policy), cells[:, length:], axis=1)
            found[entries] = chance[:, None] * policy / policy.sum(axis=1, keepdims=True)
        reach[pattern] = found.ravel()
        for places, is_possible in (True, turn + 1 < TURNS), (False, length < 2 * turn + seat):
            if is_possible:
                # A line among the marks of the last try's owner would have ended the game.
                earlier = np.sum(1 << cells[:, :length], axis=1, where=np.equal(pattern, places))
                goes_on = ~HAS_LINE[earlier[:, None] | 1 << cells[:, length:]]
                rows, actions = np.nonzero(goes_on & (found[entries] > 0))
                following = entries[rows] * (CELLS - length) + actions
                kept = take_rows(carry, rows)
                walk((*pattern, places), following, reach[pattern][following], kept)

    walk((), np.zeros(1, int), np.ones(1), start)
    return reach


@functools.partial(jax.jit, static_argnums=0)
def _timesteps(env: Env, seat: int, marks: Array, tries: Array) -> TimeStep:
    """Returns a player's view after `tries` `[B, 9]`. The state has only the marks they know of."""
    count, is_own = len(marks), (jnp.arange(2) == seat)[:, None]
    board = Board(
        jnp.where(is_own, marks[:, None], ((tries > 0) & ~marks)[:, None]), is_own * tries[:, None]
    )
    player, going = jnp.full(count, seat, jnp.int32), jnp.zeros(count, bool)
    state = State(board, player, tries == 0, jnp.zeros((count, 2)), going, going)
    moves = jnp.sum(tries > 0, axis=1) + marks.sum(axis=1) + seat
    return BatchedEnv(env).observe(Games(state, moves))

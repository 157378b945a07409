"""External sampling (Lanctot et al., 2009) for many traversals at once.

Their positions wait in one queue. Each turn of a loop takes a frontier of fixed width from its
head, evaluates it in one network call, and appends its children. So no lane idles while another
traversal goes deeper or wider. A second loop takes the same frontiers backwards, for the values.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.loops import any_lane, long_loop
from jaxzero._utils.masks import nth_legal
from jaxzero._utils.trees import select
from jaxzero.algorithms.deep_cfr.regrets import Advice, Guide, Visits
from jaxzero.envs.base import Env
from jaxzero.envs.batched import BatchedEnv, Games
from jaxzero.envs.faults import faults_in


class Nodes(NamedTuple):
    """Positions in the queue, each field `[N, ...]`."""

    games: Games
    traverser: Array
    observation: Observation
    advice: Advice
    shares: Array
    """The share of each child in the node's value, `[N, A]`."""
    frontier: Array
    """The place in the queue at which the frontier that held the node began."""


class Queue(NamedTuple):
    """The positions of all traversals. Those before `head` have been evaluated."""

    head: Array
    tail: Array
    """The end of the queue. It runs on past the room, so that it counts what did not fit."""
    edges: Array
    """`parent * A + action` for each node but the roots, which come first."""
    nodes: Nodes


def sample_externally(
    env: Env, guide: Guide, key: Array, traversers: Array, *, width: int, room: int, scale: float
) -> tuple[Visits, Array]:
    """Makes one traversal for each of `traversers` `[count]`, with rewards times `scale`.

    Returns:
        The visits, and how many positions were reached. If those are more than `room`, some
        values would be wrong, and none of the visits teaches anything.
    """
    batched, count, actions = BatchedEnv(env), len(traversers), env.num_actions
    roots_key, moves_key, draws_key = jax.random.split(key, 3)
    draws = jax.random.uniform(draws_key, (room + width,))

    def evaluate(games: Games, traverser: Array, head: Array) -> tuple[Nodes, Array]:
        """Evaluates a frontier. Also returns the moves to follow, as bool `[N, A]`."""
        now = batched.observe(games)
        advice, tries_all = guide(now), now.player == traverser
        drawn = nth_legal(_window(draws, head, len(traverser)), advice.policy)
        followed = select(tries_all, now.legal, drawn[:, None] == jnp.arange(actions))
        followed &= ~now.finished[:, None]
        shares = jnp.where(followed, jnp.where(tries_all[:, None], advice.policy, 1), 0)
        start = jnp.full_like(traverser, head)
        return Nodes(games, traverser, now.observation, advice, shares, start), followed

    def expand(queue: Queue) -> Queue:
        head, tail, edges, nodes = queue
        step_key = jax.random.fold_in(moves_key, head)
        at, end = head + jnp.arange(width), jnp.minimum(head + width, jnp.minimum(tail, room))
        parent, action = jnp.divmod(_window(edges, head, width), actions)
        parent = jnp.where(at < count, at, parent)
        # Fused into the write below, this read would make XLA copy the whole queue.
        read = jax.tree.map(lambda x: x[parent], (nodes.games, nodes.traverser))
        before, traverser = jax.lax.optimization_barrier(read)
        games = select(at < count, before, batched.advance(before, action, step_key))
        frontier, followed = evaluate(games, traverser, head)
        followed = (followed & (at < end)[:, None]).ravel()
        ranks = jnp.cumsum(followed)
        places = jnp.where(followed, tail + ranks - 1, len(edges))
        edges = edges.at[places].set(head * actions + jnp.arange(len(ranks)), mode="drop")
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=head, axis=0)
        return Queue(end, tail + ranks[-1], edges, jax.tree.map(write, nodes, frontier))

    roots, _ = evaluate(batched.init(roots_key, count), traversers, jnp.int32(0))
    blank = jax.tree.map(jnp.zeros_like, roots)._replace(games=roots.games, traverser=traversers)
    nodes = jax.tree.map(lambda x: _pad_to(x, room + width), blank)
    queue = Queue(jnp.int32(0), jnp.int32(count), jnp.zeros(room + width, jnp.int32), nodes)
    queue = jax.lax.while_loop(
        lambda q: any_lane(q.head < jnp.minimum(q.tail, room)), expand, queue
    )
    q, nodes = scale * _back_up(queue, count, width), queue.nodes
    state, value = nodes.games.state, jnp.sum(nodes.shares * q, axis=1)
    sound = (jnp.arange(len(q)) < queue.tail) & (queue.tail <= room) & ~state.finished
    evaluated = jnp.arange(len(q)) < queue.head
    visits = Visits(
        observation=nodes.observation,
        legal=state.legal,
        player=state.player,
        advice=nodes.advice,
        advantage=q - value[:, None],
        known=state.legal,
        value=value,
        weight=jnp.ones_like(value),
        teaches_regrets=sound & (state.player == nodes.traverser),
        teaches_strategy=sound & (state.player != nodes.traverser),
        fault=evaluated * faults_in(nodes.observation, state.legal, state.rewards, ~state.finished),
    )
    return visits, queue.tail


def _back_up(queue: Queue, roots: int, width: int) -> Array:
    """Returns the traverser's rewards `[N, A]` after each move that was followed."""
    nodes = queue.nodes
    rewards, actions = nodes.games.state.rewards, nodes.shares.shape[1]
    reward = jnp.where(nodes.traverser == 0, rewards[:, 0], rewards[:, 1])

    def back(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        end, q = carry
        start = nodes.frontier[jnp.maximum(end - 1, 0)]
        at = start + jnp.arange(width)
        paid, shares, later, edges = _window((reward, nodes.shares, q, queue.edges), start, width)
        parent, action = jnp.divmod(edges, actions)
        parent = jnp.where((roots <= at) & (at < end), parent, len(q))
        return start, q.at[parent, action].set(paid + jnp.sum(shares * later, axis=1), mode="drop")

    start = queue.head, jnp.zeros_like(nodes.shares)
    return long_loop(lambda carry: any_lane(carry[0] > roots), back, start)[1]


def _window(tree: PyTree, start: Array, width: int) -> PyTree:
    return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, width), tree)


def _pad_to(x: Array, length: int) -> Array:
    return jnp.pad(x, [(0, length - len(x))] + [(0, 0)] * (x.ndim - 1))

"""Value targets that follow the player to move: n-step returns, lambda returns and GAE.

Every reward and value is from the view of the player to move. A move's `discount` carries the value
of the next position back to that player, so it is signed: the discount factor times
`Transition.sign`. That makes these targets right for one player, for two who alternate, and for two
who may move twice in a row. `gae_by_player` is for all other games, in which a player's value says
too little about the next player's.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxzero.envs.planning import of_seat
from jaxzero.errors import UserError


def lambda_returns(
    rewards: Array, discounts: Array, next_values: Array, lambda_: ArrayLike
) -> Array:
    """Computes TD(lambda) returns, which mix the n-step returns of every length.

    Args:
        rewards: What each move paid to its player, `[T, B]`.
        discounts: The discount factor times `Transition.sign`, `[T, B]`. It is negative where the
            opponent moves next, and 0 where the game ends.
        next_values: The value of the position after each move, for whoever moves there, `[T, B]`.
        lambda_: From 0, for one-step returns, to 1, for Monte Carlo returns. It may be `[T, B]`:
            make it 0 where a move limit truncates a game, so that no return reaches into the next.

    Returns:
        The return of each move for its player, `[T, B]`. The last ones bootstrap from the last
        of `next_values`.

    Example:
        >>> import jaxzero as jz
        >>> import jax.numpy as jnp
        >>> rewards = jnp.array([0.0, 0.0, 1.0])  # The first player wins with the third move.
        >>> signs = jnp.array([-1.0, -1.0, 0.0])
        >>> jz.lambda_returns(rewards, signs, jnp.zeros(3), 0.5).tolist()
        [0.25, -0.5, 1.0]
    """
    _require_same_shapes(rewards=rewards, discounts=discounts, next_values=next_values)
    if jnp.ndim(lambda_):  # A row would otherwise be spread over the lanes, whatever it meant.
        _require_same_shapes(rewards=rewards, lambda_=jnp.asarray(lambda_))
    terms = rewards + discounts * (1 - lambda_) * next_values
    return discounted_sums(terms, discounts * lambda_, next_values[-1])


def gae(
    rewards: Array, discounts: Array, values: Array, next_values: Array, lambda_: ArrayLike
) -> Array:
    """Computes generalised advantage estimates (Schulman et al., 2016).

    Args:
        rewards: What each move paid to its player, `[T, B]`.
        discounts: The discount factor times `Transition.sign`, `[T, B]`.
        values: The value of the position before each move, for its player, `[T, B]`.
        next_values: The value of the position after each move, for whoever moves there, `[T, B]`.
        lambda_: As in `lambda_returns`.

    Returns:
        The advantage of each move for its player, `[T, B]`.
    """
    _require_same_shapes(rewards=rewards, values=values)
    return lambda_returns(rewards, discounts, next_values, lambda_) - values


class Advantages(NamedTuple):
    """What `gae_by_player` finds for each move. Every field is `[T, B]`."""

    advantages: Array
    """The advantage of the move for its player, or 0 where it is not `known`."""
    known: Array
    """Whether that player has moved again since, or the game has ended."""
    rewards: Array
    """What that player was paid from this move until their next one, or until the last move."""


def gae_by_player(
    players: Array,
    rewards: Array,
    values: Array,
    finished: Array,
    discount: ArrayLike,
    lambda_: ArrayLike,
) -> Advantages:
    """Computes GAE along each player's own decisions, for any number of players.

    The other players are part of a player's environment: one step runs from their move to their
    next, and collects all that they are paid in between. Only their own values are used, so this
    suits hidden information and rewards that do not cancel.

    Args:
        players: Who made each move, int32 `[T, B]`.
        rewards: What each move paid to every player, `[T, B, P]`.
        values: The value of the position before each move, for its player, `[T, B]`.
        finished: Whether each move ended its game, bool `[T, B]`. To bootstrap past a move limit,
            add the discounted last value to the rewards.
        discount: The discount factor for each of a player's own moves.
        lambda_: From 0, for one-step errors, to 1, for Monte Carlo returns.

    Returns:
        The advantages, and which are known. A player's last move in a game that goes on only lends
        its value to their earlier moves.

    Example:
        >>> import jaxzero as jz
        >>> import jax.numpy as jnp
        >>> players, finished = jnp.array([[0], [1], [2]]), jnp.array([[False], [False], [True]])
        >>> rewards = jnp.zeros((3, 1, 3)).at[2, 0].set(jnp.array([1, -0.5, -0.5]))
        >>> found = jz.gae_by_player(players, rewards, jnp.zeros((3, 1)), finished, 1.0, 0.9)
        >>> found.advantages[:, 0].tolist()
        [1.0, -0.5, -0.5]
    """
    _require_same_shapes(players=players, values=values, finished=finished)
    if rewards.shape[:-1] != values.shape:
        raise UserError(f"rewards has the shape {rewards.shape}; make it [moves, lanes, players]")
    if jnp.ndim(discount) or jnp.ndim(lambda_):
        raise UserError("discount and lambda_ hold for every move; give one number for each")

    def step_back(
        later: tuple[Array, Array, Array], move: tuple[Array, ...]
    ) -> tuple[tuple[Array, Array, Array], Advantages]:
        # For each seat: its rewards until its next move, and the lambda return from that move on.
        (paid, future, known), (player, reward, value, ends) = later, move
        paid, future = (jnp.where(ends[:, None], 0, x) for x in (paid, future))
        paid, known = paid + reward, known | ends[:, None]
        is_mover = jnp.arange(paid.shape[1]) == player[:, None]
        is_known = jnp.any(known & is_mover, axis=1)
        advantage = jnp.where(is_known, of_seat(paid + discount * future, player) - value, 0)
        future = jnp.where(is_mover, (value + lambda_ * advantage)[:, None], future)
        found = Advantages(advantage, is_known, of_seat(paid, player))
        return (jnp.where(is_mover, 0, paid), future, known | is_mover), found

    zeros = jnp.zeros(rewards.shape[1:])
    moves = players, rewards, values, finished
    return jax.lax.scan(step_back, (zeros, zeros, zeros > 0), moves, reverse=True)[1]


def n_step_returns(rewards: Array, discounts: Array, next_values: Array, steps: int) -> Array:
    """Computes n-step returns: the discounted rewards of some moves, and then a value.

    To bootstrap where a move limit truncates a game, add `discounts * next_values` to that move's
    reward, and make its discount 0.

    Args:
        rewards: What each move paid to its player, `[T, B]`.
        discounts: The discount factor times `Transition.sign`, `[T, B]`.
        next_values: The value of the position after each move, for whoever moves there, `[T, B]`.
        steps: How many moves a return follows, at least 1. Those near the end follow fewer.

    Returns:
        The return of each move for its player, `[T, B]`.
    """
    _require_same_shapes(rewards=rewards, discounts=discounts, next_values=next_values)
    if steps < 1:
        raise UserError(f"steps is {steps}; a return follows at least 1 move")
    shape, length = rewards.shape, len(rewards)
    # Each sequence becomes a row, with one more position at which it stops.
    rewards, discounts, next_values = (
        jnp.pad(x.reshape(length, -1).T, [(0, 0), (0, 1)])
        for x in (rewards, discounts, next_values)
    )
    stops = jnp.broadcast_to(jnp.arange(length + 1) == length, rewards.shape)
    sums, weights, reached = n_step_sums(rewards, discounts, stops, length, steps)
    return (sums + weights * jnp.take_along_axis(next_values, reached - 1, axis=1)).T.reshape(shape)


def discounted_sums(terms: Array, discounts: Array, last: Array) -> Array:
    """Solves `sums[t] = terms[t] + discounts[t] * sums[t + 1]` backwards along the first axis.

    Args:
        terms: `[T, ...]`.
        discounts: `[T, ...]`.
        last: The sum that follows the last step, `[...]`.
    """

    def step_back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        term, discount = step
        return (total := term + discount * later), total

    return jax.lax.scan(step_back, last.astype(terms.dtype), (terms, discounts), reverse=True)[1]


def n_step_sums(
    rewards: Array, discounts: Array, stops: Array, count: int, steps: int
) -> tuple[Array, Array, Array]:
    """Follows sequences for up to `steps` moves, from each of their first `count` positions.

    Args:
        rewards: `[B, length]`.
        discounts: The signed discounts, `[B, length]`.
        stops: bool `[B, length]`: the positions whose moves are not followed, such as last ones.
        count: How many starting positions each sequence has.
        steps: The most moves to follow.

    Returns:
        Three arrays `[B, count]`: the discounted rewards, for the player of the first move; the
        signed weight of the value of the position reached; and the index of that position.
    """
    rows = jnp.arange(len(stops))[:, None]
    rewards, discounts = jnp.where(stops, 0, rewards), jnp.where(stops, 1, discounts)

    def step(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        total, weight, at = carry
        total += weight * rewards[rows, at]
        return total, weight * discounts[rows, at], at + ~stops[rows, at]

    start = jnp.tile(jnp.arange(count), (len(rows), 1))
    return jax.lax.fori_loop(0, steps, step, (jnp.zeros(start.shape), jnp.ones(start.shape), start))


def _require_same_shapes(**arrays: Array) -> None:
    """Refuses arrays that would otherwise broadcast into a wrong result."""
    shapes = {name: jnp.shape(array) for name, array in arrays.items()}
    if len(set(shapes.values())) > 1:
        raise UserError(f"the shapes {shapes} differ; make each of them [moves, lanes]")

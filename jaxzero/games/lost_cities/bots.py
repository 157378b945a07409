"""The bots of Lost Cities, `discard-only` and `heuristic`. They read only the observation."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import highest
from jaxzero.agents.base import Agent, Decision, choose_among, memoryless_agent
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.lost_cities.rules import LostCities, View


class HeuristicWeights(NamedTuple):
    """The heuristic's constants. Agents are measured against them, so they must never change."""

    usable: float = 0.84
    """The share of the cards still to be drawn that will come in time to be played in order."""
    hope: float = 5.2
    """The number of points by which future draws may change the value of an unopened colour."""
    early_turn: float = 1.0
    """The value of a turn at the start of the game, in points."""
    late_turn: float = 2.85
    """The value of a turn at the end of the game, in points."""
    gift: float = 0.54
    """The share of a card's value to the opponent that counts against discarding it."""
    their_cards: float = 0.52
    """The probability that the opponent will play an unseen card that fits their expedition."""
    deck: float = 3.3
    """The value, in points, that a pile's top card must exceed to be preferred to the deck."""
    stall: float = 0.62
    """The share of a turn that is gained by drawing from a pile, when turns are scarce."""
    length_doubt: float = 0.72
    """The uncertainty in an expedition's final length, in cards."""


def discard_only_agent(env: Env) -> Agent:
    """Returns a bot that discards a random card and draws from the deck, and so scores 0."""
    game = _require_lost_cities(env, "discard-only")
    action = np.arange(game.num_actions)
    wanted = np.where(action < 2 * game.hand_size, action % 2 == 1, action == 2 * game.hand_size)
    agent = memoryless_agent(
        lambda _, key, now: choose_among(key, now.legal & wanted, 0.0 * now.player)
    )
    return agent._replace(estimates=False)


def heuristic_agent(env: Env) -> Agent:
    """Returns a bot that maximises its estimated score, minus what a discard gives the opponent."""
    game = _require_lost_cities(env, "heuristic")

    def decide(weights: HeuristicWeights, key: Array, now: TimeStep) -> Decision:
        rate = jax.vmap(functools.partial(_rate_actions, game, weights))
        ratings = jnp.where(now.legal, rate(game.view(now.observation)), -jnp.inf)
        return choose_among(key, highest(ratings), 0.0 * now.player)

    return memoryless_agent(decide, HeuristicWeights())._replace(estimates=False)


def _require_lost_cities(env: Env, bot: str) -> LostCities:
    if not isinstance(env, LostCities):
        raise UserError(f"{bot} plays only Lost Cities, not {env.name}; try random")
    return env


def _rate_actions(game: LostCities, weights: HeuristicWeights, view: View) -> Array:
    """Returns the estimated gain from each action, `[num_actions]`, in points."""
    kinds, unseen = np.arange(game.highest), game.unseen(view)
    turns = (view.deck_size[0, 0] + 1 - view.decisions[0, 0] % 2) // 2
    left = 2 * turns / (game.colours * int(game.copies.sum()) - 2 * game.hand_size)
    colour, kind = jnp.divmod(game.slots(view.hand), game.highest)
    # With more good cards in hand than turns, a turn is worth the weakest card that gets played.
    ready = game.playable(view.mine) & view.mine.any(axis=1, keepdims=True)
    points = (ready * game.numbers * (1 + view.mine[:, :1]))[colour, kind]
    scarcity = jnp.max(points * (jnp.sum(points >= points[:, None], axis=1) >= turns))
    turn = jnp.maximum(
        scarcity, weights.late_turn + left * (weights.early_turn - weights.late_turn)
    )
    chance = weights.usable * jnp.maximum(turns - 1, 0) / jnp.maximum(unseen.sum(), 1)
    hope = weights.hope * left + 0.1

    score = functools.partial(_expected_score, game, weights, hope=hope)

    def my_gain(colour: Array, played: Array, added: Array) -> Array:
        table, hand, coming = view.mine[colour], view.hand[colour], chance * unseen[colour]
        after = score(table + played, hand + added, coming, turn)
        return after - score(table, hand, coming, turn)

    card = (kinds == kind[:, None]).astype(jnp.int32)
    table, held = view.theirs[colour], view.their_shown[colour]
    coming = weights.their_cards * jnp.sqrt(left) * unseen[colour]
    with_card = score(table, held + card, coming, weights.late_turn)
    gift = with_card - score(table, held, coming, weights.late_turn)
    plays = my_gain(colour, card, -card)
    discards = my_gain(colour, 0 * card, -card) - weights.gift * gift
    tops = (view.piles[:, :1] == kinds + 1).astype(jnp.int32)
    takes = my_gain(jnp.arange(game.colours), 0 * tops, tops) + weights.stall * scarcity
    return jnp.hstack([jnp.stack([plays, discards], axis=1).ravel(), weights.deck, takes])


def _expected_score(
    game: LostCities,
    weights: HeuristicWeights,
    table: Array,
    hand: Array,
    coming: Array,
    turn: Array | float,
    hope: Array,
) -> Array:
    """Estimates the final score of `N` expeditions, `[N]`, minus the cost of the turns they need.

    Args:
        game: The rules.
        weights: The heuristic's constants.
        table: The cards that have been played, `[N, kinds]`.
        hand: The cards that are held, `[N, kinds]`.
        coming: The expected number of each card from the deck, `[N, kinds]`.
        turn: The cost of each card that is still to be played, in points.
        hope: How many points future draws may add to an unopened colour.
    """
    fits = game.playable(table)
    cards = (fits * (game.numbers > 0) * (hand + coming))[:, None]
    more = np.arange(game.wagers + 1)  # The number of wagers that might still be played.
    factor = 1 + table[:, :1] + more
    gains = jnp.maximum(factor[..., None] * game.numbers - turn, 0)
    length = table.sum(axis=1, keepdims=True) + more + jnp.sum(cards * (gains > 0), axis=2)
    long = jax.nn.sigmoid((length + 0.5 - game.long_expedition) / weights.length_doubt)
    profit = jnp.sum(table * game.numbers, axis=1, keepdims=True) - game.cost
    worth = factor * profit + jnp.sum(cards * gains, axis=2) - turn * more + game.cost * long
    best = jnp.max(worth, axis=1, where=more <= hand[:, :1] * fits[:, :1], initial=-jnp.inf)
    return jnp.where(table.any(axis=1), best, hope * jax.nn.softplus(best / hope))

"""The bots of Lost Cities, `discard-only` and `heuristic`. They read only the observation."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import highest
from jaxzero.agents.base import Agent, Decision, choose_among, memoryless
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError
from jaxzero.games.lost_cities.rules import LostCities, View


class Temperament(NamedTuple):
    """The heuristic's constants. Agents are measured against them, so they must never change."""

    usable: float = 0.84
    """Of the cards still to be drawn, the share that will come in time to be played in order."""
    hope: float = 5.2
    """How far, in points, the draws may yet change a colour that is not opened."""
    early_turn: float = 1.0
    """What a turn is worth, in points, at the start."""
    late_turn: float = 2.85
    gift: float = 0.54
    """The share of a discard's worth to the other player that counts against it."""
    their_cards: float = 0.52
    """The other's chance of playing an unseen card that fits."""
    deck: float = 3.3
    """What a pile's card must be worth, in points, to be taken."""
    stall: float = 0.62
    """The share of a turn that drawing from a pile gains, when turns are too few."""
    length_doubt: float = 0.72
    """In cards: how unsure an expedition's final length is."""


def discard_only_agent(env: Env) -> Agent:
    game = _require_lost_cities(env, "discard-only")
    action = np.arange(game.num_actions)
    wanted = np.where(action < 2 * game.hand_size, action % 2 == 1, action == 2 * game.hand_size)
    agent = memoryless(lambda _, key, now: choose_among(key, now.legal & wanted, 0.0 * now.player))
    return agent._replace(estimates=False)


def heuristic_agent(env: Env) -> Agent:
    """Makes the move after which its colours promise the most, less what a discard gives away."""
    game = _require_lost_cities(env, "heuristic")

    def decide(temperament: Temperament, key: Array, now: TimeStep) -> Decision:
        rate = jax.vmap(functools.partial(_ratings, game, temperament))
        ratings = jnp.where(now.legal, rate(game.view(now.observation)), -jnp.inf)
        return choose_among(key, highest(ratings), 0.0 * now.player)

    return memoryless(decide, Temperament())._replace(estimates=False)


def _require_lost_cities(env: Env, bot: str) -> LostCities:
    if not isinstance(env, LostCities):
        raise UserError(f"{bot} plays only Lost Cities, not {env.name}; try random")
    return env


def _ratings(game: LostCities, bot: Temperament, view: View) -> Array:
    """`[num_actions]`, in points."""
    kinds, unseen = np.arange(game.highest), game.unseen(view)
    turns = (view.deck_size[0, 0] + 1 - view.decisions[0, 0] % 2) // 2
    left = 2 * turns / (game.colours * int(game.copies.sum()) - 2 * game.hand_size)
    colour, kind = jnp.divmod(game.slots(view.hand), game.highest)
    # With more good cards in hand than turns, a turn is worth the least of those that fit.
    ready = game.playable(view.mine) & view.mine.any(axis=1, keepdims=True)
    points = (ready * game.numbers * (1 + view.mine[:, :1]))[colour, kind]
    scarcity = jnp.max(points * (jnp.sum(points >= points[:, None], axis=1) >= turns))
    turn = jnp.maximum(scarcity, bot.late_turn + left * (bot.early_turn - bot.late_turn))
    chance = bot.usable * jnp.maximum(turns - 1, 0) / jnp.maximum(unseen.sum(), 1)
    hope = bot.hope * left + 0.1

    def mine(colour: Array, played: Array, added: Array) -> Array:
        before = view.mine[colour], view.hand[colour], chance * unseen[colour], turn, hope
        after = before[0] + played, before[1] + added, *before[2:]
        return _promise(game, bot, *after) - _promise(game, bot, *before)

    card = (kinds == kind[:, None]).astype(jnp.int32)
    table, held = view.theirs[colour], view.their_shown[colour]
    rest = bot.their_cards * jnp.sqrt(left) * unseen[colour], bot.late_turn, hope
    gift = _promise(game, bot, table, held + card, *rest) - _promise(game, bot, table, held, *rest)
    plays, discards = mine(colour, card, -card), mine(colour, 0 * card, -card) - bot.gift * gift
    tops = (view.piles[:, :1] == kinds + 1).astype(jnp.int32)
    takes = mine(jnp.arange(game.colours), 0 * tops, tops) + bot.stall * scarcity
    return jnp.hstack([jnp.stack([plays, discards], axis=1).ravel(), bot.deck, takes])


def _promise(
    game: LostCities,
    bot: Temperament,
    table: Array,
    hand: Array,
    coming: Array,
    turn: Array | float,
    hope: Array,
) -> Array:
    """`[N]`: what colours may come to score, less `turn` for each card still to be played.

    Args:
        table, hand, coming: `[N, kinds]`: cards played, held, and expected from the deck.
    """
    fits = game.playable(table)
    cards = (fits * (game.numbers > 0) * (hand + coming))[:, None]
    more = np.arange(game.wagers + 1)  # The wagers that it might still lay.
    factor = 1 + table[:, :1] + more
    gains = jnp.maximum(factor[..., None] * game.numbers - turn, 0)
    length = table.sum(axis=1, keepdims=True) + more + jnp.sum(cards * (gains > 0), axis=2)
    long = jax.nn.sigmoid((length + 0.5 - game.long_expedition) / bot.length_doubt)
    profit = jnp.sum(table * game.numbers, axis=1, keepdims=True) - game.cost
    worth = factor * profit + jnp.sum(cards * gains, axis=2) - turn * more + game.cost * long
    best = jnp.max(worth, axis=1, where=more <= hand[:, :1] * fits[:, :1], initial=-jnp.inf)
    return jnp.where(table.any(axis=1), best, hope * jax.nn.softplus(best / hope))

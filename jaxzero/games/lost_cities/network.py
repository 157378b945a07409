"""A network for Lost Cities, which applies the same layers to every colour."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.games.lost_cities.rules import LostCities, View
from jaxzero.networks.heads import head
from jaxzero.networks.torsos import dense


class Colours(nn.Module):
    """A network whose weights all colours share, and which scores cards and not slots of a hand.

    With `stakes`, it also sees points as the wagers multiply them. A card's outputs then include a
    sum of what is at stake in placing it, whose coefficients come from its colour's features.
    """

    game: LostCities
    width: int
    layers: int
    layer_norm: bool
    stakes: bool = False

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array, Array]:
        """Returns an output for each action `[B, A]`, a value `[B]`, and features `[B, width]`."""
        game, width, view = self.game, self.width, self.game.view(observation)
        inputs = _features(game, view)
        if self.stakes:
            inputs = jnp.concatenate([inputs, _colour_stakes(game, view)], axis=2)
        x = nn.relu(dense(width, inputs))
        for _ in range(self.layers - 1):
            # XLA would otherwise fuse the two layers into one that is ten times slower.
            pooled = jax.lax.optimization_barrier(dense(width, x.mean(axis=1)))
            x = nn.relu(dense(width, x) + pooled[:, None])
        x = nn.LayerNorm()(x) if self.layer_norm else x
        features = x.mean(axis=1)
        each, whole = head(2 * game.highest + 1, x), head(2, features, "whole_head")
        cards = each[..., :-1].reshape(len(x), game.colours, game.highest, 2)
        if self.stakes:
            stakes = _card_stakes(game, view)
            factors = jnp.split(head(2 * len(stakes), x, "stakes_head"), len(stakes), axis=2)
            cards += sum(s[..., None] * f[:, :, None] for s, f in zip(stakes, factors, strict=True))
        slots = jax.vmap(game.slots)(view.hand)[..., None]
        placings = jnp.take_along_axis(cards.reshape(len(x), -1, 2), slots, 1, "clip")
        outputs = jnp.hstack([placings.reshape(len(x), -1), whole[:, :1], each[..., -1]])
        return outputs, whole[:, 1], features


def _features(game: LostCities, view: View) -> Array:
    """Returns the input features of each colour, `[B, colours, F]`, each scaled to about 1."""
    mine, theirs, unseen = game.playable(view.mine), game.playable(view.theirs), game.unseen(view)
    top = view.piles[..., :1] == np.arange(game.highest) + 1
    sets = view.hand, view.hand * mine, mine, theirs, top, unseen / game.copies
    summed = [view.mine, view.theirs, view.hand * mine, view.their_shown * theirs]
    summed += [cards * fits for cards in (top, unseen) for fits in (mine, theirs)]
    sums = [jnp.sum(x * game.numbers, axis=2, keepdims=True) / game.cost for x in summed]
    counts = [x.sum(axis=2, keepdims=True) / 4 for x in (view.mine, view.theirs, view.hand * mine)]
    flags = view.mine.any(axis=2, keepdims=True), view.theirs.any(axis=2, keepdims=True)
    clock = (
        view.deck_size / (game.colours * game.highest / 2),
        *(jnp.maximum(1 - view.deck_size / cards, 0) for cards in (4, 12)),
        view.decisions / game.max_moves,
        view.decisions % 2,
    )
    wagers = view.mine[..., :1], view.theirs[..., :1]
    parts = *sets, *sums, *counts, *flags, *clock, *wagers, view.barred
    return jnp.concatenate(parts, axis=2, dtype=jnp.float32)


def _points(game: LostCities, expeditions: Array) -> Array:
    """Returns what each kind of card would add to each expedition, in units of its cost."""
    return game.playable(expeditions) * game.numbers * (1 + expeditions[..., :1]) / game.cost


def _colour_stakes(game: LostCities, view: View) -> Array:
    """Returns the points that each colour's cards could still make, `[B, colours, F]`."""
    unseen, top = game.unseen(view), view.piles[..., :1] == np.arange(game.highest) + 1
    drawn = unseen * view.deck_size / jnp.maximum(2 * unseen.sum(axis=(1, 2), keepdims=True), 1)
    parts = []
    for expeditions, held in (view.mine, view.hand), (view.theirs, view.their_shown):
        points, fits = _points(game, expeditions), game.playable(expeditions)
        parts += [jnp.sum(cards * points, axis=2) for cards in (held, drawn, top)]
        parts.append(jnp.sum(expeditions + (held + drawn) * fits, axis=2) / game.long_expedition)
    waiting = jnp.sum(view.hand * game.playable(view.mine), axis=2) * view.mine.any(axis=2)
    turns_short = waiting.sum(axis=1, keepdims=True) - view.deck_size[..., 0] / 2
    parts.append(jnp.maximum(1 + turns_short / game.hand_size, 0))
    return jnp.stack(parts, axis=2, dtype=jnp.float32)


def _card_stakes(game: LostCities, view: View) -> list[Array]:
    """Returns what placing each kind of card would gain or give up, each `[B, colours, kinds]`."""
    mine, is_number = _points(game, view.mine), game.numbers > 0
    below = np.triu(np.ones((game.highest, game.highest), np.float32), 1)
    skipped = [(cards * mine) @ below for cards in (view.hand, game.unseen(view))]
    fits = [game.playable(each) * is_number / 2 for each in (view.mine, view.theirs)]
    return [mine, _points(game, view.theirs), *skipped, *fits]

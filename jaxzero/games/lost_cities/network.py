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
    """A network whose weights all colours share, and which scores cards and not slots of a hand."""

    game: LostCities
    width: int
    layers: int
    layer_norm: bool
    forecasts: bool = False
    """Whether the inputs also estimate what each expedition may yet earn."""

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array, Array]:
        """Returns an output for each action `[B, A]`, a value `[B]`, and features `[B, width]`."""
        game, width, view = self.game, self.width, self.game.view(observation)
        inputs = _features(game, view)
        if self.forecasts:
            inputs = jnp.concatenate([inputs, _forecasts(game, view)], axis=2)
        x = nn.relu(dense(width, inputs))
        for _ in range(self.layers - 1):
            # XLA would otherwise fuse the two layers into one that is ten times slower.
            pooled = jax.lax.optimization_barrier(dense(width, x.mean(axis=1)))
            x = nn.relu(dense(width, x) + pooled[:, None])
        x = nn.LayerNorm()(x) if self.layer_norm else x
        features = x.mean(axis=1)
        each, whole = head(2 * game.highest + 1, x), head(2, features, "whole_head")
        cards = each[..., :-1].reshape(len(x), -1, 2)
        placings = jnp.take_along_axis(cards, jax.vmap(game.slots)(view.hand)[..., None], 1, "clip")
        outputs = jnp.hstack([placings.reshape(len(x), -1), whole[:, :1], each[..., -1]])
        return outputs, whole[:, 1], features


def _features(game: LostCities, view: View) -> Array:
    """Returns the input features of each colour, `[B, colours, F]`, each scaled to about 1."""
    mine, theirs, unseen = game.playable(view.mine), game.playable(view.theirs), game.unseen(view)
    top = view.piles[..., :1] == np.arange(game.highest) + 1
    sets = view.hand, view.hand * mine, mine, theirs, top, unseen / game.copies
    summed = [view.mine, view.theirs, view.hand * mine, view.their_shown * theirs]
    summed += [cards * fits for cards in (top, unseen) for fits in (mine, theirs)]
    sums = [_points(game, cards) for cards in summed]
    counts = [_count(cards) / 4 for cards in (view.mine, view.theirs, view.hand * mine)]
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


def _forecasts(game: LostCities, view: View) -> Array:
    """Returns more features of each colour, `[B, colours, F]`, which are products of the others.

    A score multiplies points by wagers, and an unseen card counts only while there is time to
    draw it. Dense layers are slow to learn such products.
    """
    mine, theirs, unseen = game.playable(view.mine), game.playable(view.theirs), game.unseen(view)
    held, top = view.hand * mine, view.piles[..., :1] == np.arange(game.highest) + 1
    my_stake, their_stake = 1 + view.mine[..., :1], 1 + view.theirs[..., :1]
    deck_left = view.deck_size / (game.colours * game.copies.sum() - 2 * game.hand_size)
    my_draws, their_draws = (_points(game, unseen * fits) * deck_left for fits in (mine, theirs))
    lowest = jnp.min(jnp.where(held, game.numbers, game.highest + 1), axis=2, keepdims=True)
    skipped = unseen * mine * (game.numbers < lowest)  # Playing the lowest card rules these out.
    gains = (
        my_stake * _points(game, held) / 2,
        my_stake * my_draws / 2,
        my_stake * _points(game, top * mine),
        my_stake * _points(game, skipped) * deck_left,
        their_stake * their_draws / 2,
        their_stake * _points(game, top * theirs),
        their_stake * (_count(view.theirs) > 0) * _points(game, view.hand * theirs) / 2,
        _points(game, view.mine + held) + 0.4 * my_draws - 1,
    )
    lengths = (
        jnp.clip((_count(view.mine + held) - game.long_expedition) / 3 + 1, 0, 1),
        jnp.clip((_count(view.theirs) - game.long_expedition) / 3 + 4 / 3, 0, 4 / 3),
        _count(skipped) / 4,
        *(_count(unseen * fits) / 8 for fits in (mine, theirs)),
    )
    to_play = jnp.sum(_count(held) * (_count(view.mine) > 0), axis=1, keepdims=True)
    clock = (
        jnp.broadcast_to(to_play / 4, my_stake.shape),
        jnp.clip((view.deck_size / 2 - to_play) / 4, -1, 2),  # The turns that are to spare.
        view.deck_size % 2 * (view.deck_size < 12),  # This says who will draw the last card.
    )
    return jnp.concatenate([*gains, *lengths, *clock], axis=2, dtype=jnp.float32)


def _points(game: LostCities, cards: Array) -> Array:
    """Returns the sum of each colour's cards, in units of an expedition's cost, `[..., 1]`."""
    return jnp.sum(cards * game.numbers, axis=2, keepdims=True) / game.cost


def _count(cards: Array) -> Array:
    return cards.sum(axis=2, keepdims=True)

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

    @nn.compact
    def __call__(self, observation: Array) -> tuple[Array, Array, Array]:
        """Returns an output for each action `[B, A]`, a value `[B]`, and features `[B, width]`."""
        game, width, view = self.game, self.width, self.game.view(observation)
        x = nn.relu(dense(width, _features(game, view)))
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

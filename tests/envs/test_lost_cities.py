import functools

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.masks import random_legal
from tests.support import KEY

GAME, SMALL = jz.make_env("lost-cities"), jz.make_env("lost-cities-small")


class Plain:
    """The rules in lists. A card is `(colour, number)`, and a wager's number is 0."""

    def __init__(self):
        self.deck = [(c, n) for c in range(5) for n in [0, 0, 0, *range(2, 11)]]
        self.hands, self.shown, self.piles = [[], []], [[], []], [[] for _ in range(5)]
        self.tables = [[[] for _ in range(5)] for _ in range(2)]
        self.mover, self.drawing, self.barred = 0, False, None

    def legal(self):
        if self.drawing:
            return [16] + [17 + c for c in range(5) if self.piles[c] and c != self.barred]
        hand, table = sorted(self.hands[self.mover]), self.tables[self.mover]
        plays = [2 * slot for slot, (c, n) in enumerate(hand) if n >= max(table[c], default=0)]
        return sorted([*plays, *range(1, 16, 2)])

    def place(self, action):
        colour, number = card = sorted(self.hands[self.mover])[action // 2]
        self.hands[self.mover].remove(card)
        if card in self.shown[self.mover]:
            self.shown[self.mover].remove(card)
        (self.piles if action % 2 else self.tables[self.mover])[colour].append(number)
        self.drawing, self.barred = True, colour if action % 2 else None

    def take(self, card, from_pile):
        self.hands[self.mover].append(card)
        self.shown[self.mover].append(card) if from_pile else self.deck.remove(card)
        self.mover, self.drawing = 1 - self.mover, False

    def lead(self):
        first, second = (
            sum((sum(x) - 20) * (1 + x.count(0)) + 20 * (len(x) >= 8) for x in table if x)
            for table in self.tables
        )
        return first - second


def cards(counts):
    return [(c, k and k + 1) for (c, k), count in np.ndenumerate(counts) for _ in range(count)]


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_the_rules_in_plain_python(seed):
    step, draw, look = jitted()
    rng, plain, state, lead = np.random.default_rng(seed), Plain(), GAME.init(KEY), 0
    while plain.deck:
        state, view, chances = jax.device_get(look(state))
        assert not state.terminated
        if state.player == jz.CHANCE:
            assert (
                cards(np.rint(chances * len(plain.deck)).astype(int).reshape(5, 10)) == plain.deck
            )
            colour, number = card = plain.deck[rng.integers(len(plain.deck))]
            plain.take(card, from_pile=False)
            state = draw(state, 10 * colour + max(number - 1, 0))
            continue
        assert (state.player, np.flatnonzero(state.legal).tolist()) == (plain.mover, plain.legal())
        assert cards(view.hand) == sorted(plain.hands[plain.mover])
        assert cards(view.their_shown) == sorted(plain.shown[1 - plain.mover])
        assert [[x - 1 and x for x in pile if x][::-1] for pile in view.piles] == plain.piles
        # Some games play their lowest cards, and so build the long expeditions.
        action = rng.choice(plain.legal())
        if seed % 2 and not plain.drawing:
            numbers = [n for _, n in sorted(plain.hands[plain.mover])]
            action = min(plain.legal(), key=lambda a: (a % 2 == plain.mover, numbers[a // 2]))
        elif plain.drawing and rng.random() < 0.7:
            action = 16
        if action < 16:
            plain.place(action)
        elif action > 16:
            plain.take((action - 17, plain.piles[action - 17].pop()), from_pile=True)
        state = step(state, np.int32(action), KEY)
        lead += np.asarray(state.rewards)[0]
        assert lead == plain.lead()
    assert state.terminated
    opened = [sum(map(bool, table)) for table in plain.tables]
    assert GAME.statistics(state)["expeditions"].tolist() == opened


@functools.cache
def jitted():
    def look(state):
        return state, GAME.view(GAME.observe(state)), GAME.chances(state)

    return [jax.jit(each) for each in (GAME.step, GAME.chance_step, look)]


def test_scores():
    expeditions = [[0] * 10, [1] + [0] * 9, [2, 1, 1, 1, 1, 1, 0, 0, 0, 1], [0] * 8 + [1, 1]]
    assert GAME.scores(np.array(expeditions)).tolist() == [0, -40, 50, -1]


@pytest.mark.slow
@pytest.mark.parametrize("moves", [0, 7, 20])
def test_redealing_the_unseen_cards_changes_no_observation(moves):
    batched, rng = jz.BatchedEnv(SMALL), np.random.default_rng(moves)
    move = jax.jit(
        lambda games, key: batched.step(games, random_legal(key, games.state.legal), key)
    )
    games = batched.init(KEY, 32)
    for number in range(moves):
        games, _ = move(games, jax.random.fold_in(KEY, number))
    state = jax.tree.map(np.array, games.state)
    for hands, shown, deck in zip(
        state.board.hands, state.board.shown, state.board.deck, strict=True
    ):
        unseen = deck + hands[1] - shown[1]
        deck[:] = rng.multivariate_hypergeometric(unseen.ravel(), deck.sum()).reshape(deck.shape)
        hands[1] = unseen - deck + shown[1]
    assert (state.board.deck != games.state.board.deck).any(axis=(1, 2)).mean() > 0.5
    assert (jax.vmap(SMALL.observe)(state) == batched.observe(games).observation).all()


@pytest.mark.slow
def test_the_bots_rank_as_they_should_on_shared_deals():
    random, discards, heuristic = (
        jz.make_agent(x, GAME) for x in ("random", "discard-only", "heuristic")
    )
    versus_random, alone, versus_heuristic = jz.play_matches(
        GAME, discards, [random, discards, heuristic], 200, KEY
    )
    assert versus_random.return_interval[0] > 25
    assert (alone.draws, alone.statistics, alone.truncated) == (200, {"expeditions": 0}, 0)
    assert versus_heuristic.return_interval[1] < -25


def test_both_seatings_get_the_same_cards():
    def first_legal(params, carry, key, now):
        action = np.where(now.legal[:, 8], 8, np.argmax(now.legal, axis=1))
        return jz.Decision(action, None, None), carry

    match = jz.play_match(SMALL, jz.Agent(first_legal), jz.Agent(first_legal), 100, KEY)
    assert match.wins == match.losses > 30
    assert (match.mean_return, match.return_interval, match.distinct_games) == (0, (0, 0), 100)

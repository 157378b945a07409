import jax.numpy as jnp
import pytest
from scipy import stats

import jaxzero as jz
from jaxzero.evaluation.arena import wilson_interval
from tests.support import KEY, TIC_TAC_TOE, Endless, ExtraTurn


def scripted(cells):
    """Plays its seat's part of a fixed game, keeping its place in its carry."""

    def act(params, turns, key, now):
        action = jnp.array([int(cell) - 1 for cell in cells * 2])[2 * turns + now.player]
        return jz.Decision(action, now.legal, now.moves), turns + 1

    return jz.Agent(act, init=lambda batch: jnp.zeros(batch, int))


def test_a_draw_is_half_a_point_and_no_win():
    match = jz.play_match(TIC_TAC_TOE, scripted("159287364"), scripted("159287364"), 10, KEY)
    assert (match.wins, match.draws, match.losses) == (0, 10, 0)
    assert (match.mean_return, match.score, match.distinct_games) == (0, 0.5, 2)


@pytest.mark.parametrize("games", [1, 9, 1027])
def test_seats_are_split_evenly(games):
    match = jz.play_match(TIC_TAC_TOE, scripted("14253"), scripted("14253"), games, KEY)
    assert (match.games, match.wins, match.losses) == (games, games // 2 + 1, games // 2)


def test_perfect_play_never_loses_and_random_openings_vary_the_games():
    perfect, random = (jz.make_agent(name, TIC_TAC_TOE) for name in ("minimax:9", "random"))
    match = jz.play_match(TIC_TAC_TOE, perfect, random, 200, KEY)
    assert match.losses == 0
    assert match.wins > 150
    opened = jz.play_match(TIC_TAC_TOE, perfect, perfect, 200, KEY, opening_moves=2)
    assert opened.wins == opened.losses > 20  # Each opening is played from both sides.


def test_extra_turns_and_truncation_are_counted():
    bot = jz.make_agent("minimax:2", ExtraTurn())
    assert jz.play_match(ExtraTurn(), bot, bot, 4, KEY).wins == 2
    random = jz.make_agent("random", Endless())
    match = jz.play_match(Endless(), random, random, 4, KEY)
    assert (match.truncated, match.draws) == (4, 4)


def test_an_illegal_move_stops_the_match():
    with pytest.raises(jz.UserError, match="illegal action"):
        jz.play_match(TIC_TAC_TOE, scripted("11"), scripted("11"), 10, KEY)


@pytest.mark.parametrize(("wins", "games"), [(0, 10), (7, 20), (100, 100)])
def test_intervals_are_scipys(wins, games):
    expected = stats.binomtest(wins, games).proportion_ci(method="wilson")
    assert wilson_interval(wins / games, games) == pytest.approx(tuple(expected), abs=1e-6)

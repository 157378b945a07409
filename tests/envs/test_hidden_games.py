"""Kuhn poker for several, Liar's Dice and Phantom Tic-Tac-Toe, against OpenSpiel."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pyspiel
import pytest

import jaxzero as jz
from experiments.leduc import open_spiel_nash_conv
from jaxzero._utils.trees import take_rows
from jaxzero.envs.batched import Games
from jaxzero.exact.policy_files import policy_table, table_agent
from jaxzero.games.phantom.best_response import best_response_values
from tests.support import KEY, at

OPEN_SPIEL = {
    "kuhn(players=3)": "kuhn_poker(players=3)",
    "kuhn(players=5)": "kuhn_poker(players=5)",
    "liars-dice": "liars_dice",
    "liars-dice(sides=3)": "liars_dice(dice_sides=3)",
    "liars-dice(dice=2, sides=4)": "liars_dice(numdice=2,dice_sides=4)",
    "phantom-tic-tac-toe": "phantom_ttt",
}
PHANTOM = jz.make_env("phantom-tic-tac-toe")


@pytest.mark.parametrize("name", [name for name in OPEN_SPIEL if name != "liars-dice(sides=3)"])
def test_move_for_move_and_view_for_view_with_open_spiel(name):
    """Two positions have the same observation just when they are one information state."""
    env, game, rng = (
        jz.make_env(name),
        pyspiel.load_game(OPEN_SPIEL[name]),
        np.random.default_rng(0),
    )
    batched, theirs = jz.BatchedEnv(env), [game.new_initial_state() for _ in range(300)]
    look = jax.jit(lambda games: (batched.observe(games), batched.choices(games.state)))
    follow, views = jax.jit(batched.follow), set()
    games = Games(
        take_rows(jax.device_get(jax.jit(jax.vmap(env.init))(KEY[None])), [0] * 300),
        np.zeros(300, np.int32),
    )
    now, weights = jax.device_get(look(games))
    while going := [lane for lane, state in enumerate(theirs) if not state.is_terminal()]:
        moves = np.zeros(len(theirs), np.int32)
        for lane in going:
            state = theirs[lane]
            assert now.player[lane] == state.current_player()
            assert np.flatnonzero(weights[lane]).tolist() == state.legal_actions()
            if state.is_chance_node():
                chances = [chance for _, chance in state.chance_outcomes()]
                assert weights[lane, state.legal_actions()] == pytest.approx(chances)
            else:
                known = state.current_player(), state.information_state_string()
                views.add((now.observation[lane].tobytes(), known))
            moves[lane] = rng.choice(state.legal_actions())
            state.apply_action(moves[lane])
        now, weights = jax.device_get(look(games := follow(games, moves, KEY)))
        for lane in going:
            assert now.finished[lane] == now.terminated[lane] == theirs[lane].is_terminal()
            assert now.rewards[lane].tolist() == theirs[lane].returns()
    assert len(views) == len({ours for ours, _ in views}) == len({known for _, known in views})


@pytest.mark.slow
@pytest.mark.parametrize("name", [*OPEN_SPIEL, "connect-three"])
def test_the_contract_is_kept(name):
    jz.check_env(jz.make_env(name))


@pytest.mark.parametrize(
    ("name", "views", "uniform", "example"),
    [
        ("kuhn(players=3)", 48, 2.0625, "A:pbp"),
        pytest.param("liars-dice", 24_576, 1.561488646, "3:1x2,2x2", marks=pytest.mark.slow),
    ],
)
def test_uniform_play_is_as_exploitable_as_in_open_spiel(name, views, uniform, example):
    tree = jz.game_tree(jz.make_env(name))
    assert (len(set(names := tree.names)), example in names) == (views, True)
    assert tree.nash_conv(tree.uniform) == pytest.approx(uniform, abs=1e-8)


@pytest.mark.parametrize("name", ["kuhn(players=3)", "liars-dice(sides=3)"])
def test_a_table_plays_its_policy_and_is_as_exploitable_as_open_spiel_says(name):
    tree = jz.game_tree(jz.make_env(name))
    policy = np.random.default_rng(0).random(tree.uniform.shape) * tree.uniform
    policy /= policy.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(tree.policy_of(table_agent(tree, policy)), policy, atol=1e-6)
    theirs = open_spiel_nash_conv(pyspiel.load_game(OPEN_SPIEL[name]), policy_table(tree, policy))
    assert tree.nash_conv(policy) == pytest.approx(theirs)


def test_an_agent_with_a_memory_is_asked_with_it():
    def act(params, turns, key, now):
        policy = jax.nn.one_hot(turns, 2)  # It passes at its first turn, and calls at its second.
        return jz.Decision(turns, policy, jnp.zeros(len(turns))), turns + 1

    tree = jz.game_tree(jz.make_env("kuhn(players=3)"))
    agent = jz.Agent(act, init=lambda count: jnp.zeros(count, int), mixes=True)
    calls = tree.policy_of(agent)[:, 1]
    assert calls.tolist() == [len(name.partition(":")[2]) >= 3 for name in tree.names]


def test_a_scene_shows_only_what_its_seat_has_seen():
    def colours(env, moves, seat):
        scene = env.scene(take_rows(at(env, moves).state, 0), seat)
        return [cell.text or cell.colour for grid in scene for row in grid.rows for cell in row]

    assert colours(PHANTOM, "5519", 0) == ["", "", "", "", "first", "", "", "", "first"]
    assert colours(PHANTOM, "5519", 1) == ["second", *"234", "first", *"678", "9"]
    assert colours(jz.make_env("kuhn(players=3)"), "JAKpb", 2) == ["K", "?", "?", "4"]
    assert colours(jz.make_env("liars-dice"), "3-5-1x2", 1) == ["5", "?", "1x2"]


LINES = [set(line) for line in ("012", "345", "678", "036", "147", "258", "048", "246")]


def leaning(tries, marks):
    """The cells that a simple player of Phantom Tic-Tac-Toe picks among. It has tried `tries`."""
    if not tries:
        return list("036")
    order = ("012345678" * 2)[int(min(tries)) :]  # It races along a row, until it is blocked.
    return [cell for cell in order if cell not in tries][: 2 if len(tries) - len(marks) == 1 else 1]


def plain_best_response(seat):
    """Searches the responder's tries, each with all the histories that they cannot tell apart."""

    @functools.cache
    def has_line(marks):
        return any(line <= set(marks) for line in LINES)

    def replies(mine, theirs, tries, chance):
        for cell in (cells := leaning(tries, theirs)):
            if cell in mine:
                yield from replies(mine, theirs, tries + cell, chance / len(cells))
            else:
                yield theirs + cell, tries + cell, chance / len(cells)

    def after_placing(mine, tried, histories):
        if has_line(mine):
            return sum(chance for *_, chance in histories)
        if 2 * len(mine) + seat > 9:
            return 0
        later = [each for history in histories for each in replies(mine, *history)]
        going = [each for each in later if not has_line(each[0]) and len(mine + each[0]) < 9]
        return best(mine, tried, going) - sum(
            chance for marks, _, chance in later if has_line(marks)
        )

    def best(mine, tried, histories):
        def value(cell):
            taken = [each for each in histories if cell in each[0]]
            free = [each for each in histories if cell not in each[0]]
            placed = after_placing(mine + cell, tried + cell, free) if free else 0
            return placed + best(mine, tried + cell, taken)

        return max(map(value, set("012345678") - set(tried))) if histories else 0

    start = [("", "", 1.0)]
    return after_placing("", "", start) if seat else best("", "", start)


@pytest.mark.slow
def test_the_phantom_best_response_is_that_of_a_plain_search():
    def act(params, carry, key, now):
        planes, policy = np.asarray(now.observation).reshape(-1, 9, 11), np.zeros(now.legal.shape)
        for row, seen in enumerate(planes):
            marks, tries = (
                "".join(map(str, np.flatnonzero(x))) for x in (seen[:, 0], seen[:, :2].any(1))
            )
            policy[row, list(map(int, leaning(tries, marks)))] = 1
        return jz.Decision(policy.argmax(axis=1), policy, np.zeros(len(policy))), carry

    expected = [plain_best_response(seat) for seat in range(2)]
    assert min(expected) < 1
    assert best_response_values(PHANTOM, jz.Agent(act)) == pytest.approx(expected)


@pytest.mark.slow
def test_uniform_phantom_play_has_the_published_exploitability():
    """Rudolph et al., 2025, give 0.78."""
    assert jz.nash_conv(PHANTOM, jz.make_agent("random", PHANTOM)) / 2 == pytest.approx(
        0.78, abs=0.01
    )

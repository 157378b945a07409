"""Matches, ratings, records, play and reports for three players and for general-sum games."""

import json

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageSequence

import jaxzero as jz
from tests.support import KEY, TINY, flags


class Tickets(jz.Env):
    """Each player takes two turns, and is paid their actions. The first also gets a die's roll."""

    num_actions, num_outcomes, max_return, zero_sum, max_chance_moves = 4, 6, 12, False, 1

    def __init__(self, players=3, lucky=False):
        self.num_players, self.max_moves, self.lucky = players, 2 * players, lucky

    def init(self, key):
        zeros = jnp.zeros(self.num_players)
        return jz.State(jnp.int32(0), jnp.int32(jz.CHANCE), jnp.ones(4, bool), zeros, jnp.bool_(0))

    def chances(self, state):
        return jnp.ones(6) / 6

    def chance_step(self, state, outcome):
        rewards = state.rewards.at[0].set(self.lucky * outcome)
        return state._replace(player=jnp.int32(0), rewards=rewards)

    def step(self, state, action, key):
        rewards, made = jnp.zeros(self.num_players).at[state.player].set(action), state.board + 1
        return jz.State(made, made % self.num_players, state.legal, rewards, made == self.max_moves)

    def observe(self, state):
        return state.board[None]


def counting(first, step=0):
    """An agent that plays `first`, and then `step` more for each move that it remembers."""

    def act(params, moves, key, now):
        return jz.Decision(first + step * moves, now.legal / 4, 0.0 * moves), moves + 1

    return jz.Agent(act, init=lambda count: jnp.zeros(count, int))


@pytest.mark.parametrize(
    ("own", "outcomes", "score"), [(2, (7, 0, 0), 1), (1, (0, 7, 0), 0.5), (0, (0, 0, 7), 0)]
)
def test_each_of_the_opponents_seats_has_its_own_memory(own, outcomes, score):
    match = jz.play_match(Tickets(), counting(own), counting(0, step=2), 7, KEY)
    assert (match.wins, match.draws, match.losses, match.score) == (*outcomes, score)
    assert (match.mean_return, match.opponent_return) == (2 * own, 2)
    assert [seat.games for seat in match.by_seat] == [3, 2, 2]


def test_the_seats_rotate_over_the_same_deals():
    match = jz.play_match(Tickets(lucky=True), counting(0), counting(0), 60, KEY)
    assert match.score == 0.5
    assert match.mean_return == pytest.approx(match.opponent_return)
    assert match.by_seat[0].wins == match.by_seat[1].losses == match.by_seat[2].losses > 10


@pytest.mark.parametrize(("players", "matches"), [(2, 3), (3, 6)])
def test_ratings_follow_who_finishes_ahead(players, matches):
    field = {name: counting(action) for action, name in enumerate(["low", "middle", "high"])}
    result = jz.tournament(field, env=Tickets(players), games=12)
    rows = [(each.agent, each.score, each.mean_return) for each in result.ratings]
    assert rows == [("high", 1, 4), ("middle", 0.5, 2), ("low", 0, 0)]
    assert len(result.matches) == matches


def test_saved_games_name_every_seat(call):
    code, out, _ = call("eval mcts:2 --env connect-three --games 3 --save-games games.jsonl")
    assert (code, "as third" in out) == (0, True)
    for seat, record in enumerate(jz.read_games("games.jsonl")):
        assert list(record.players) == np.roll(["mcts:2", "random", "random"], seat).tolist()
        assert record.result[(len(record.actions) - 1) % 3] == 1


def test_a_person_takes_any_seat(call, monkeypatch):
    typed = iter(["hint", "4", "quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    code, out, _ = call("play random --env connect-three --seat third --seed 0")
    assert code == 0
    assert all(text in out for text in ("you move third, as Z", "Player 2: ", "You: 4.", " Z "))
    assert "and so no third seat" in call("play random --env kuhn --seat third")[2]


@pytest.mark.slow
def test_a_run_for_three_is_trained_analysed_and_reported(call):
    small = " ".join(flags(TINY | {"iterations": 3, "evaluation": {"every": 3, "games": 3}}))
    code, out, _ = call(f"train alphazero --env connect-three --out run --json {small}")
    assert (code, {"score/random", "return/random"} <= json.loads(out).keys()) == (0, True)
    assert jz.load("run").analyse("147147", simulations=64).best == "1"
    assert call("report run --out page.html --games 1")[0] == 0


@pytest.mark.parametrize("name", ["connect-three", "hex(size=3)"])
def test_a_stone_keeps_its_colour_in_a_video(name, call, tmp_path):
    assert call(f"eval random --env '{name}' --games 6 --video game.gif")[0] == 0
    with Image.open(tmp_path / "game.gif") as gif:
        frames = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])
    changes = (np.diff(frames.astype(int), axis=0) != 0).any(axis=3).sum(axis=0)
    assert changes.max() == 1
    players = jz.make_env(name).num_players
    assert len(np.unique(frames[-1].reshape(-1, 3), axis=0)) >= players


@pytest.mark.parametrize("action", [-1, 9])
def test_an_action_out_of_range_is_refused(action):
    def decide(params, key, now):
        count = len(now.legal)
        return jz.Decision(np.full(count, action), now.legal / 1, np.zeros(count))

    env = jz.make_env("tic-tac-toe")
    with pytest.raises(jz.UserError, match=f"illegal action {action};"):
        jz.play_match(env, jz.memoryless_agent(decide), jz.make_agent("random", env), 2, KEY)

import io
import re

import numpy as np
import pytest

import jaxzero as jz
from jaxzero.cli.main import main
from jaxzero.evaluation.game import Game
from jaxzero.games.registry import GAMES
from jaxzero.playing.human_game import HumanGame
from jaxzero.playing.terminal import play_in_terminal
from tests.support import Endless

FOR_SEVERAL = [game.name for game in GAMES if game.num_players > 1]


@pytest.fixture
def play(capsys, monkeypatch):
    def play(command, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return main(["play", *command.split()]), *capsys.readouterr()

    return play


def sitting(env, **options):
    usual = {"seat": "first", "strength": "hard", "simulations": None, "seed": 0}
    return HumanGame.against("random", env=env, **usual | options)


@pytest.mark.slow
def test_a_newcomer_loses_to_the_shipped_network(play):
    code, out, _ = play("connect-four --simulations 16", *"1727172717271727")
    assert (code, out.splitlines()[-1]) == (0, "You lose.")
    assert float(re.findall(r"for you: (\S+)", out)[-1]) < -0.5


def test_mistakes_ask_again_and_undo_hint_and_the_end_of_input_work(play):
    typed = "undo", "1", "[red]1", "1", "", "2", "hint", "U", "HINT"
    code, out, err = play("minimax:9 --env tic-tac-toe", *typed)
    assert (code, err) == (0, "")
    assert "no move to undo" in out
    assert re.findall(r"('.*') is not a legal move", out) == ["'[red]1'", "'1'", "''"]
    # Only the centre answers a corner; then 3 must be blocked, and so must its reply.
    assert re.search(r"You: 1\.  jaxzero: 5\.(.|\n)*You: 2\.  jaxzero: 3\.(.|\n)*Hint: 7 ", out)
    rows = [line.split() for line in out.splitlines() if re.fullmatch(r"( [XO\d] )+", line)]
    assert rows[3:6] == rows[9:12] == [["X", "2", "3"], ["4", "O", "6"], ["7", "8", "9"]]


def test_a_terminal_gets_colours_and_the_second_seat_waits(play, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    code, out, _ = play("random --env tic-tac-toe --seat second", "quit", "1")
    assert (code, out.count("Your move"), "you move second, as O" in out) == (0, 1, True)
    assert re.search(r"\x1b\[[\d;]+m X ", out)


def test_several_games_swap_the_seats_and_add_up(play):
    out = play("random --env kuhn --games 2 --seed 1", *["p"] * 9)[1]
    results = [
        (way == "win") * 2 * int(by) - int(by) for way, by in re.findall(r"You (\w+) by (\d)", out)
    ]
    assert re.findall(r"you move (\w+)", out) == ["first", "second"]
    assert f"After 2 of 2 games, your total is {sum(results):+}." in out


@pytest.mark.slow
@pytest.mark.parametrize("env", FOR_SEVERAL)
def test_every_game_for_two_is_played_to_its_end(env, capsys, monkeypatch):
    luck = np.random.default_rng(0)

    def answer(prompt):
        return str(
            luck.choice(re.search(r"\((.*)\)", prompt)[1].replace("...", "").split())
        ).upper()

    monkeypatch.setattr("builtins.input", answer)
    assert main(["play", "random", "--env", env, "--seed", "0"]) == 0
    out = capsys.readouterr().out
    assert "not a legal move" not in out
    assert re.match(r"You (win|lose)|It is a draw", out.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.parametrize("env", ["kuhn", "leduc", "lost-cities-small"])
def test_what_a_person_is_shown_does_not_depend_on_the_others_cards(env):
    def with_other_cards(state, seat):
        if env.startswith("lost"):
            board, theirs = state.board, int(seat == state.board.mover)
            unseen = (board.hands[theirs] - board.shown[theirs] + board.deck).ravel()
            count = int(board.hands[theirs].sum() - board.shown[theirs].sum())
            dealt = np.repeat(np.arange(unseen.size), unseen)[:count]
            hand = np.bincount(dealt, minlength=unseen.size).astype(np.uint8)
            hands = board.hands.copy()
            hands[theirs] = board.shown[theirs] + hand.reshape(board.deck.shape)
            deck = (unseen - hand).reshape(board.deck.shape)
            return state._replace(board=board._replace(hands=hands, deck=deck))
        cards = state.board[0].copy()
        cards[1 - seat] = (cards[1 - seat] + 1) % 3
        return state._replace(board=(cards, state.board[1]))

    game, changed = jz.make_env(env), 0
    players = [jz.make_agent("random", game)] * 2
    for seed in range(6):
        for now, action in Game.start(game, players, seed).played_out():
            assert all(event.player != jz.CHANCE for event in now.events)
            folded = now.finished and now.events[-1].name == "fold"
            for seat in (0, 1) if action is not None or folded else ():
                other = with_other_cards(now.state, seat)
                changed += game.scene(other, 1 - seat) != game.scene(now.state, 1 - seat)
                assert game.scene(other, seat) == game.scene(now.state, seat)
    assert changed > 10


def test_a_card_is_announced_by_its_face_and_not_its_place_in_the_hand():
    mine = sitting("lost-cities", seat="second")
    assert re.fullmatch(r"jaxzero: [pd][YBWGR](x|\d+)\.  jaxzero: deck\.", mine.news)
    card = next(name for name in mine.moves if name.startswith("d"))[1:]
    mine.move(mine.understood(f" D {card.lower()} "))
    piles = next(grid for grid in mine.game.env.scene(mine.game.state, 1) if "piles" in grid.title)
    assert card in [row[0].text for row in piles.rows]


def test_leducs_pot_is_what_the_winner_takes():
    env, pots = jz.make_env("leduc"), set()
    players = [jz.make_agent("random", env)] * 2
    for seed in range(200):
        *_, (end, _) = Game.start(env, players, seed).played_out()
        if end.events[-1].name == "call" and end.returns[0]:
            pots.add(pot := int(env.scene(end.state, 0)[-1].rows[0][0].text))
            assert pot == 2 * abs(end.returns[0])
    assert len(pots) > 3


def test_undo_gives_no_new_roll_of_the_die():
    mine = sitting("pig")
    rolls = []
    for _ in range(5):
        mine.move(mine.understood("r"))
        rolls.append(re.match(r"You: roll\.  Chance: (\d)\.", mine.news)[1])
        assert mine.undo()
    assert len(set(rolls)) == 1


def test_undo_deals_the_cards_to_come_afresh_and_not_after_a_showdown():
    mine, tables = sitting("leduc", seed=1), set()
    for _ in range(30):
        mine.move(mine.understood("call"))
        tables.add(mine.game.env.scene(mine.game.state, 0)[2].rows[0][0].text)
        assert mine.undo()
    assert len(tables - {""}) > 1
    while not mine.game.finished:
        mine.move(mine.understood("call"))
    assert not mine.undo()


def test_a_secret_move_is_not_announced_nor_a_mistyped_one_taken_for_quit(capsys, monkeypatch):
    class Secretive(Endless):
        hidden_information, action_names = True, ("j", "q")

        def init(self, key):
            return super().init(key)._replace(legal=np.array([True, False]))

    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    play_in_terminal(sitting(Secretive(), seat="second"), games=1)
    out = capsys.readouterr().out
    assert re.search(r"jaxzero: a move\.(.|\n)*'q' is not a legal move", out)
    assert "estimate" not in out


def test_an_easy_agent_makes_random_moves():
    env = jz.make_env("tic-tac-toe")
    first = jz.Agent(lambda _, carry, key, now: (jz.Decision(*np.zeros((3, 1), int)), carry))
    moves = [Game.start(env, [first] * 2, seed).choice(0.4) for seed in range(300)]
    assert np.mean(np.not_equal(moves, 0)) == pytest.approx(0.4 * 8 / 9, abs=0.08)
    assert sitting("kuhn", strength="easy").random_share == 0.4

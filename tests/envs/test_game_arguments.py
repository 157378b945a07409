"""Built-in games with arguments, such as `pig(goal=50)`."""

import json
from pathlib import Path

import pytest

import jaxzero as jz
from jaxzero.games.lost_cities.rules import LIMITS
from jaxzero.games.pig.rules import Pig
from jaxzero.games.registry import is_built_in, is_built_in_name
from tests.support import KEY, TINY, flags


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("pig(goal=50)", "pig(goal=50)"),
        ("pig ( goal = 0x32, )", "pig(goal=50)"),
        ("pig(goal=100)", "pig"),
        ("kuhn()", "kuhn"),
        ("othello(size=4)", "othello(size=4)"),
        ("lost-cities(hand_size=5, cost=20, colours=3)", "lost-cities(colours=3, hand_size=5)"),
        ("lost-cities-small(colours=5, highest=6)", "lost-cities-small(colours=5)"),
    ],
)
def test_a_name_is_canonical_and_gives_one_built_in_instance(given, name):
    env = jz.make_env(given)
    assert (env.name, is_built_in(env), is_built_in_name(given)) == (name, True, True)
    assert env is jz.make_env(name) is jz.make_env(env)


def test_the_arguments_reach_the_rules():
    small = jz.make_env("lost-cities-small(colours=5)")
    assert (small.num_actions, small.num_outcomes) == (2 * 4 + 1 + 5, 5 * 6)
    assert (jz.make_env("pig(goal=50)").goal, jz.make_env("pig").goal) == (50, 100)
    assert not is_built_in(Pig(goal=50))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pig(goal=0)", "pig cannot have goal=0; give a whole number from 1 to 1,000"),
        ("pig(goal=1001)", "from 1 to 1,000"),
        ("pig(goal=100.0)", "goal=100.0; give a whole number"),
        ("pig(goal=True)", "goal=True; give a whole number"),
        ("pig(goal='a:b')", "goal='a:b'; give a whole number"),
        ("pig(gaol=5)", "did you mean 'goal'"),
        ("pig(50)", r"by its name .* as in pig\(goal=100\)"),
        ("pig(goal=5*10)", "as a plain value"),
        ("pig(goal=5", "cannot read the arguments"),
        ("pgi(goal=5)", "did you mean 'pig'"),
        ("sogo(players=3)", "sogo takes no arguments"),
        ("othello-6x6(size=8)", "othello-6x6 takes no arguments"),
        ("pgx:go_9x9(size=7)", "pgx:go_9x9 takes no arguments"),
        ("gym:CartPole-v1(a=1)", "gym:CartPole-v1 takes no arguments"),
        ("othello(size=5)", "give an even number from 4 to 26"),
        ("othello(size=[4])", "give an even number from 4 to 26"),
        ("othello(size=28)", "give an even number from 4 to 26"),
        ("hex(size=1)", "from 2 to 25"),
        ("gomoku(size=26)", "from 5 to 25"),
        ("lost-cities(colours=6)", "from 1 to 5"),
        ("lost-cities(max_moves=256)", "from 2 to 255"),
        ("lost-cities(colours=1)", "two hands of 8 from 12 cards"),
    ],
)
def test_a_bad_argument_gets_a_clear_error(name, message):
    with pytest.raises(jz.UserError, match=message):
        jz.make_env(name)


def test_a_file_whose_name_starts_like_a_game_is_still_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pig(1).py").write_text("from tests.support import Coin")
    assert not is_built_in_name("pig(1).py:Coin()")
    assert jz.make_env("pig(1).py:Coin()").name == "Coin"


def test_the_solution_of_pig_states_its_limit():
    with pytest.raises(jz.UserError, match="only up to goal=200"):
        jz.make_agent("optimal", jz.make_env("pig(goal=201)"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bot"),
    [
        ("pig(goal=1)", "optimal"),
        ("othello(size=4)", "mcts:100"),
        ("lost-cities(colours=1, highest=3, wagers=1, hand_size=1, cost=100)", "heuristic"),
        (
            f"lost-cities({', '.join(f'{k}={most}' for k, (_, most) in LIMITS.items())})",
            "heuristic",
        ),
    ],
)
def test_the_extreme_sizes_follow_the_contract_and_their_bots_play(name, bot):
    env = jz.make_env(name)
    jz.check_env(env, games=8)
    match = jz.play_match(env, jz.make_agent(bot, env), jz.make_agent("random", env), 40, KEY)
    assert match.wins > match.losses


@pytest.mark.slow
def test_a_run_reopens_and_resumes_without_naming_its_game(call):
    short = {"iterations": 1, "evaluation": {"every": 0}, "devices": 1}
    settings = " ".join(flags(TINY | short | {"replay": {"capacity": 8192}}))
    train = f"train alphazero {settings} --out run --resume --env"
    for spelling in ("pig( goal=8 )", "pig(goal=8)"):
        code, _, err = call(f"{train} '{spelling}'")
        assert code == 0, err
    assert "pig(goal=9)" in call(f"{train} 'pig(goal=9)'")[2]
    assert call("resume run --iterations 2")[0] == call("export run --out a.safetensors")[0] == 0
    run = jz.load("run")
    assert (run.config.env, run.algorithm.own_parts, len(run.metrics)) == ("pig(goal=8)", (), 2)
    assert jz.load("a.safetensors").env is jz.make_env("pig(goal=8)")
    [row] = json.loads(call("eval run --opponent optimal --games 4 --json")[1])["results"]
    assert (row["opponent"], row["games"]) == ("optimal", 4)
    assert "plays pig(goal=8), not pig" in call("eval run --env pig")[2]

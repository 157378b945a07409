"""That each benchmark runs, at a small size. Their speeds are not tested."""

import functools
import json

import flashbax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from benchmarks import replay_scaling
from jaxzero.benchmarks import (
    arena,
    convolution,
    games,
    prioritised_replay,
    replay,
    search,
    self_play,
    traversal,
)
from jaxzero.cli import bench
from tests.support import KEY, TINY, TINY_MUZERO


@pytest.mark.slow
def test_the_search_benchmark_compares_equal_searches(monkeypatch, capsys):
    monkeypatch.setattr(search, "bench", functools.partial(search.bench, budgets=[4], roots=4))
    bench.main(["search", "--json"])
    row = json.loads(capsys.readouterr().out)
    assert (row["bench"], row["case"], row["unit"], row["equal_visit_counts"]) == (
        "search",
        4,
        "ms",
        1,
    )
    assert row["ratio"] == pytest.approx(row["baseline"] / row["ours"])
    bench.main(["search"])
    assert (row["device"], capsys.readouterr().out[:17]) == ("cpu", "search 4 on cpu: ")


@pytest.mark.slow
def test_the_traversal_and_arena_benchmarks():
    rows = [
        *traversal.bench(their_count=2, traversal={"count": 8}, strategy={"capacity": 64}),
        *arena.bench(games=2, looped_games=1, env="lost-cities-small"),
    ]
    assert [row.unit for row in rows] == ["traversals/s", "games/s"]
    assert all(row.ratio == pytest.approx(row.ours / row.baseline) for row in rows)


def test_the_replay_benchmark():
    [row] = replay.bench(sizes=[640], steps=2)
    assert (row.case, row.ratio) == (640, pytest.approx(row.baseline / row.ours))


@pytest.mark.slow
def test_the_prioritised_replay_benchmark_and_its_plot(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(prioritised_replay, "RUNS", 1)
    [costs] = prioritised_replay.measure([100], draws=2, network=TINY_MUZERO["network"])
    assert 100 <= costs.games < 115
    sizes = [costs, costs._replace(games=1000, update=2 * costs.update, flashbax=3 * costs.replay)]
    for module in (prioritised_replay, replay_scaling):
        monkeypatch.setattr(module, "measure", lambda games: sizes)
    assert [row.ratio for row in prioritised_replay.bench([100, 1000])] == pytest.approx([2, 3])
    replay_scaling.main(out=tmp_path / "plot.png")
    assert "1,000 games" in capsys.readouterr().out
    assert (tmp_path / "plot.png").exists()


def test_flashbax_is_timed_with_no_hidden_copy():
    slots = {name: jnp.zeros((32, 2**14), int) for name in ("action", "last")}
    state, cycle = prioritised_replay._make_flashbax_buffer(flashbax, slots, 3)
    scan = jax.jit(
        lambda state: jax.lax.scan(cycle, state, jax.random.split(KEY)), donate_argnums=0
    )
    assert (
        scan.lower(state).compile().memory_analysis().temp_size_in_bytes < slots["last"].nbytes / 10
    )


@pytest.mark.slow
def test_the_self_play_benchmark():
    [row] = self_play.bench(warm_up=1, **TINY)
    assert row.ratio == pytest.approx(row.ours / row.baseline)
    assert row.notes["network_share"] > 0


@pytest.mark.slow
def test_the_convolution_benchmark():
    forward, backward = convolution.bench([(3, 4)], batch=4, layers=2, matrix=8)
    assert forward.notes["share_of_peak"] == forward.ours / forward.notes["peak"] > 0
    assert backward.ratio == backward.ours / backward.baseline


def test_the_games_benchmark(monkeypatch, capsys):
    few = {"tic-tac-toe": "tic_tac_toe", "hex(size=2)": None}
    monkeypatch.setattr(games, "bench", functools.partial(games.bench, few, batch=4, runs=1))
    bench.main(["games", "--json"])
    compared, alone = map(json.loads, capsys.readouterr().out.splitlines())
    assert compared["ratio"] == pytest.approx(compared["ours"] / compared["baseline"])
    assert (alone["case"], alone["unit"], alone["choice_share"] > 0) == (
        "hex(size=2)",
        "steps/s",
        True,
    )


@pytest.mark.slow
def test_the_games_benchmark_plays_the_same_games_on_both_sides():
    numbers = jax.random.bits(KEY, (30, 8))
    ours, theirs = (
        games.random_play(rules, numbers, max_moves=9)()
        for rules in (games.our_rules(jz.make_env("tic-tac-toe")), games.pgx_rules("tic_tac_toe"))
    )
    assert ours.observation.any()
    np.testing.assert_array_equal(ours.observation, theirs.observation)
    np.testing.assert_array_equal(ours.moves, theirs.moves)


def test_the_cheap_choice_of_a_move_is_legal_and_nearly_uniform():
    legal = np.arange(362) % 19 == 0
    numbers = np.random.default_rng(0).integers(2**32, size=10_000, dtype=np.uint32)
    actions = jax.jit(games.cheap_random_legal)(numbers, legal[None])
    np.testing.assert_allclose(np.bincount(actions, minlength=362), 500 * legal, rtol=0.2)

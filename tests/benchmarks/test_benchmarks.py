"""That each benchmark runs, at a small size. Their speeds are not tested."""

import json

import pytest

from jaxzero.benchmarks import replay, search, self_play
from jaxzero.cli import bench
from tests.support import TINY


def test_the_search_benchmark_compares_equal_searches(monkeypatch, capsys):
    monkeypatch.setitem(bench.BENCHES, "search", lambda: search.bench(budgets=[4], roots=4))
    bench.main(["search", "--json"])
    row = json.loads(capsys.readouterr().out)
    assert (row["bench"], row["case"], row["unit"], row["equal_visit_counts"]) == (
        "search",
        4,
        "ms",
        1,
    )
    assert row["ratio"] == pytest.approx(row["baseline"] / row["ours"])


def test_the_replay_benchmark():
    [row] = replay.bench(sizes=[640], steps=2)
    assert (row.case, row.ratio) == (640, pytest.approx(row.baseline / row.ours))


def test_the_self_play_benchmark():
    [row] = self_play.bench(warm_up=1, **TINY)
    assert row.ratio == pytest.approx(row.ours / row.baseline)
    assert row.notes["network_share"] > 0

"""Each experiment script, at a small size."""

import pytest

import jaxzero as jz
from experiments import ablation, connect_four, label_positions, pgx_baseline, pmap_self_play
from jaxzero.training.presets import PRESETS
from tests.support import CONNECT_FOUR, TINY


@pytest.fixture
def solved(tmp_path, monkeypatch):
    """A small solved file, in a fresh working folder, with the presets made tiny."""
    monkeypatch.chdir(tmp_path)
    for name in ("connect-four", "tic-tac-toe"):
        small = PRESETS[name]._replace(settings=TINY | {"env": name, "minutes": 1})
        monkeypatch.setitem(PRESETS, name, small)
    (tmp_path / "solved.tsv").write_text("131415\tWLLLLLL\n")
    return tmp_path / "solved.tsv"


def test_label_positions(tmp_path):
    """The first player wins only from the middle column (Allis, 1988)."""
    (tmp_path / "set").write_text("- 1\n111111 0\n44 0\n")
    label_positions.main([tmp_path / "set"], out=tmp_path / "out", count=2)
    first, second = (tmp_path / "out" / "set.tsv").read_text().splitlines()
    assert first == "-\tLLDWDLL"
    assert second.startswith("111111\tx")
    assert len(jz.SolvedPositions.read(CONNECT_FOUR, tmp_path / "out" / "set.tsv")) == 2
    with pytest.raises(jz.UserError, match="exists"):
        label_positions.main([tmp_path / "set"], out=tmp_path / "out")


def test_connect_four(solved, capsys, monkeypatch):
    monkeypatch.setattr(connect_four, "OPPONENTS", ["random"])
    connect_four.main(minutes=1e-3, positions=(solved,))
    out = capsys.readouterr().out
    assert "against random" in out
    assert "0.0% mistakes" in out
    assert len(list(solved.parent.glob("runs/*/curves.png"))) == 1


def test_pmap_self_play(solved, capsys):
    pmap_self_play.main(iterations=2)
    assert "iteration 2 on 4 devices" in capsys.readouterr().out


def test_pgx_baseline(solved, capsys, monkeypatch):
    for name, size in {"LANES": 2, "MOVES": 8, "SIMULATIONS": 2, "BATCH": 8}.items():
        monkeypatch.setattr(pgx_baseline, name, size)
    pgx_baseline.main([solved], minutes=1e-6)
    assert "x sooner" in capsys.readouterr().out


def test_ablation(solved, capsys):
    for changes in ablation.WITHOUT.values():
        jz.make_algorithm("connect-four", **changes)
    ablation.main([solved], minutes=1e-6, only=("nothing",))
    assert "0.00% at 64" in capsys.readouterr().out

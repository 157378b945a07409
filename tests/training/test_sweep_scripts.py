"""The scripts that sweep a setting, and that time a sweep."""

import re

import pytest
import tomli_w

import jaxzero as jz
from benchmarks import sweep_speed
from experiments import sweep
from tests.support import TINY_RUN

pytestmark = pytest.mark.examples


def test_sweep_of_a_float_keeps_its_folders_and_names_a_value_that_diverges(tmp_path, capsys):
    (small := tmp_path / "small.toml").write_text(
        tomli_w.dumps(TINY_RUN | {"preset": "tic-tac-toe"})
    )
    sweep.main("optimizer.learning_rate", ["1e-3", "1e30"], str(small), seeds=2, out=tmp_path)
    out, err = capsys.readouterr()
    assert re.fullmatch(r".*rate = 1e-3: score/random 0\..*\n.*rate = 1e30: diverged\n", out)
    assert "in turn" not in err
    assert jz.load(tmp_path / "optimizer.learning_rate=1e-3" / "seed-1").finished


def test_sweep_speed(tmp_path, capfd):
    settings = TINY_RUN | {"preset": "tic-tac-toe", "optimizer": {}, "evaluation": {"every": 0}}
    (small := tmp_path / "small.toml").write_text(tomli_w.dumps(settings))
    sweep_speed.main(str(small), rates=(0.01, 0.04))
    out = capfd.readouterr().out
    swept, in_turn = ([*map(float, x.split())] for x in re.findall(r"last losses (.*)", out))
    assert swept == pytest.approx(in_turn, abs=0.01)
    assert re.search(r"the sweep is \d+\.\d+ times as fast", out)

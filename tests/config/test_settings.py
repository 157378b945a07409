import dataclasses
import tomllib
from typing import Literal

import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils import files
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import Config, stored_settings
from jaxzero.config.toml import to_toml
from jaxzero.runs.recipes import Recipe

TOML = 'preset = "tic-tac-toe"\n# été\nseed = 7\n\n[search]\nsimulations = 12\n'


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search": {"simulations": 0}}, "search.simulations: 0 is not allowed"),
        ({"search": {"simulations": 1.5}}, "whole number"),
        ({"search": {"simulations": True}}, "whole number"),
        ({"search": {"simulation": 8}}, "'simulation'; did you mean 'simulations'"),
        ({"search": {"policy": "gumble"}}, "'gumble'; did you mean 'gumbel'"),
        ({"search": 3}, "a table of its own settings"),
        ({"discount": float("nan")}, "from 0 to 1"),
        ({"minutes": float("inf")}, "finite"),
        ({"minutes": 1, "iterations": 1}, "only one budget"),
        ({"learn": {"symmetries": "yes"}}, "true or false"),
        ({"evaluation": {"opponents": "random"}}, "a list"),
    ],
)
def test_a_bad_value_is_refused_by_name(changes, message):
    with pytest.raises(jz.UserError, match=message):
        jz.AlphaZeroConfig().replace(**changes)


def test_a_budget_replaces_the_whole_of_the_old_one():
    config = jz.AlphaZeroConfig(minutes=10).replace(iterations=3)
    assert (config.minutes, config.iterations) == (None, 3)
    assert config.replace(seed=1).iterations == 3
    assert config.replace(minutes=1).iterations is None


def test_a_config_survives_toml_even_with_numpy_numbers():
    config = jz.AlphaZeroConfig(seed=np.int64(3), minutes=np.float32(0.5), discount=1)
    table = tomllib.loads(to_toml(dataclasses.asdict(config)))
    assert jz.AlphaZeroConfig().replace(**table) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "mine.toml"
    path.write_text(TOML, encoding=encoding, newline=newline)
    expected = Recipe.named("tic-tac-toe").config().replace(seed=7, search={"simulations": 12})
    assert Recipe.named(path).config() == expected


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("= 12", "= -1", "line 6: search.simulations"),
        ("= 12", "12", "line 6"),
        ("[search]", "[serch]", "line 5: .*did you mean 'search'"),
        ("tic-tac-toe", "tictactoe", "line 1: .*did you mean 'tic-tac-toe'"),
        ("seed = 7", 'env = "tic-tac-to"', "line 3: env: .*did you mean 'tic-tac-toe'"),
        ("seed = 7", "replay.capacity = 9", "line 3: replay.capacity: 9 is too small"),
        ("seed = 7", "learn = { batch = 0 }", "line 3: learn.batch"),
    ],
)
def test_a_fault_in_a_file_gives_its_line(tmp_path, good, bad, message):
    path = tmp_path / "mine.toml"
    path.write_text(TOML.replace(good, bad), encoding="utf-8")
    with pytest.raises(jz.UserError, match=message):
        jz.train(path, out=tmp_path / "run")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 10)
    (tmp_path / "big").write_text("1" * 11)
    with pytest.raises(jz.UserError, match="over the limit"):
        files.read_text(tmp_path / "big")


def test_a_group_takes_a_dict_or_its_own_class_and_no_other():
    config = jz.AlphaZeroConfig(play={"simulations": 5})
    assert config.play == jz.AlphaZeroConfig().play.replace(simulations=5)
    with pytest.raises(jz.UserError, match=r"self_play: .* a table of its own settings"):
        jz.MuZeroConfig(self_play=config.self_play)


def test_a_config_subclass_is_refused_since_its_run_could_not_be_opened():
    class Mine(jz.AlphaZeroConfig):
        pass

    with pytest.raises(jz.UserError, match=r"config is a Mine; give a jaxzero\.AlphaZeroConfig"):
        jz.alphazero(jz.make_env("tic-tac-toe"), Mine())


@dataclasses.dataclass(frozen=True)
class Inner(Config):
    limit: float | None = 2.0
    note: str | None = None


@dataclasses.dataclass(frozen=True)
class Plain(RunConfig):
    clip: float = 0.2
    epochs: int = 4
    widths: tuple[int, ...] = (8, 8)
    pair: tuple[int, str] = (1, "a")
    size: int | Literal["auto"] = "auto"
    inner: Inner = Inner()


def test_ordinary_annotations_convert_and_survive_toml():
    config = Plain().replace(clip=1, widths=[4], size=3, inner={"limit": None})
    assert (config.clip, type(config.clip), config.widths, config.size) == (1, float, (4,), 3)
    assert Plain().replace(**tomllib.loads(to_toml(stored_settings(config)))) == config
    assert config.inner == Inner(limit=None, note=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"clip": "big"}, "clip: 'big' is not allowed; give a number"),
        ({"clip": float("nan")}, "clip: nan is not allowed"),
        ({"epochs": 1.5}, "epochs: 1.5 is not allowed; give a whole number"),
        ({"epochs": True}, "epochs: True is not allowed"),
        ({"pair": [1]}, "give a list of 2 values"),
        ({"size": "large"}, "size: 'large' is not allowed"),
        ({"inner": {"limit": "x"}}, "inner.limit: 'x' is not allowed"),
    ],
)
def test_ordinary_annotations_refuse_bad_values(changes, message):
    with pytest.raises(jz.UserError, match=message):
        Plain().replace(**changes)


def test_a_config_without_its_decorator_is_refused():
    class Forgetful(RunConfig):
        clip: float = 0.2

    with pytest.raises(jz.UserError, match="fields of Forgetful would be ignored"):
        Forgetful()

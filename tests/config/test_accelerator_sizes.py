"""The presets' accelerator forms, and untuned settings on a simulated accelerator."""

import subprocess
import sys

import jax
import pytest

import jaxzero as jz
from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.alphazero.sizing import LONGEST_GAME
from jaxzero.algorithms.common.scaling import Sizes
from jaxzero.algorithms.presets import ACCELERATOR, PRESETS, accelerator_form, all_presets
from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.cli.main import main
from jaxzero.runs import recipes
from jaxzero.runs.player import state_shapes
from jaxzero.runs.recipes import Recipe
from tests.support import trained

GIB = 2**30
TUNED_FORMS = [
    name for name, each in all_presets().items() if name.endswith(ACCELERATOR) and not each.sized
]


def simulate_gpus(monkeypatch, count, hosts=1):
    monkeypatch.setattr(recipes, "may_have_accelerator", lambda: True)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_device_count", lambda: count)
    monkeypatch.setattr(jax, "process_count", lambda: hosts)


def config_of(preset, **settings):
    recipe = Recipe.named(preset).changed(settings)
    return recipe.config_for(recipe.make_env())


def assert_fits(algorithm, devices=1):
    algorithm.check_devices(devices)
    assert size_in_bytes(state_shapes(algorithm).lanes) / devices < 4.25 * GIB
    assert algorithm.working_bytes() / devices < 4 * GIB
    if algorithm.name == "alphazero":
        replay, lanes = algorithm.config.replay, algorithm.config.self_play.lanes
        first_window = int(replay.capacity // lanes * replay.initial_window)
        assert first_window >= min(algorithm.env.max_moves, LONGEST_GAME)


def test_every_preset_has_an_accelerator_form():
    assert {accelerator_form(name) for name in PRESETS} <= all_presets().keys()
    assert "connect-four-accelerator-accelerator" not in all_presets()


@pytest.mark.slow
@pytest.mark.parametrize("name", TUNED_FORMS)
def test_a_form_builds_fits_and_divides_among_eight_devices(name):
    # Mario's emulator needs a newer Python, and Pong's frames have the same size.
    algorithm = jz.make_algorithm(name, **{"env": "atari:pong"} if "mario" in name else {})
    assert_fits(algorithm)
    algorithm.check_devices(8)
    config, shapes = algorithm.config, state_shapes(algorithm)
    step = algorithm.update if algorithm.env.emulated else algorithm.step
    assert jax.tree.structure(jax.eval_shape(step, shapes)[0]) == jax.tree.structure(shapes)
    if algorithm.name == "deep-cfr":
        assert min(config.traversal.count, config.advantage.batch) >= 2048
    elif algorithm.name == "ppo":
        assert config.self_play.lanes == 4096
    elif not algorithm.env.emulated:
        assert config.self_play.lanes == 4096
        assert config.learn.batch * getattr(config, "sequence", 1) >= 4096


@pytest.mark.parametrize("name", ["pig", "muzero-cartpole", "dqn-catch", "pqn-catch", "dqn-pong"])
def test_a_form_keeps_the_network_the_budget_and_the_samples_per_position(name):
    cpu, form = config_of(name), config_of(accelerator_form(name))
    assert (form.network, form.iterations, form.minutes) == (
        cpu.network,
        cpu.iterations,
        cpu.minutes,
    )
    old, new = Sizes.of(cpu), Sizes.of(form)
    assert new.batch * new.updates / new.lanes == old.batch * old.updates / old.lanes
    assert new.capacity / new.lanes == old.capacity / old.lanes
    assert new.updates >= old.updates


def test_an_emulator_grows_modestly_and_keeps_its_target_period_in_updates(monkeypatch):
    form = config_of("dqn-pong-accelerator")
    assert (form.self_play.lanes, form.learn.batch) == (64, 128)
    assert (form.replay.start, form.learn.target_steps) == (40_000, 8000)
    simulate_gpus(monkeypatch, 3)
    untuned = jz.make_algorithm("dqn", env="atari:pong")
    assert untuned.config.self_play.lanes == 33
    assert_fits(untuned, 3)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_untuned_settings_follow_the_devices(name, monkeypatch):
    def lanes(config):
        return config.traversal.count if name == "deep-cfr" else config.self_play.lanes

    game = {"env": "connect-four"}
    sized = ALGORITHMS[name].sized_for(jz.make_env("connect-four"))
    assert config_of(name, **game) == sized.replace(**PRESETS[name].settings)
    form = config_of(accelerator_form(name), **game)
    simulate_gpus(monkeypatch, 1)
    assert config_of(name, **game) == form
    simulate_gpus(monkeypatch, 3, hosts=2)
    assert config_of(accelerator_form(name), **game) == form
    assert lanes(config_of(name, devices=2, **game)) == 4 * lanes(form) == 4 * 4096
    algorithm = jz.make_algorithm(name, **game)
    assert lanes(algorithm.config) == 6 * 4096
    assert_fits(algorithm, 6)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["pig", "cartpole", "pgx:chess", "pgx:go_19x19", "pgx:2048"])
@pytest.mark.parametrize("name", ["alphazero", "muzero"])
def test_untuned_settings_fit_long_and_large_games(name, game, monkeypatch):
    simulate_gpus(monkeypatch, 8)
    assert_fits(jz.make_algorithm(name, env=game), 8)


def test_a_users_settings_come_last(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('preset = "pig-accelerator"\n[self_play]\nlanes = 24\n')
    config = jz.make_algorithm(file, learn={"updates": 3}).config
    assert Sizes.of(config) == Sizes(lanes=24, capacity=2**23, batch=8192, updates=3)


def test_help_shows_a_forms_own_sizes(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "pig-accelerator", "--help"])
    assert "8388608" in capsys.readouterr().out


@pytest.mark.slow
def test_a_form_learns_on_the_cpu():
    _, metrics = trained(jz.make_algorithm("dqn-cartpole-accelerator", iterations=30))
    lengths = metrics["game_length"].sum / metrics["game_length"].number.clip(1)
    assert lengths[-1] > 2 * lengths[3] > 0


@pytest.mark.slow
@pytest.mark.parametrize("plugin_and_gpu", [False, True])
def test_sizing_leaves_the_virtual_cpu_devices_to_be_made(plugin_and_gpu):
    """With a plugin and a GPU that JAX cannot use, sizing has to start the backend itself."""
    code = f"""
import jax, jaxzero as jz
from jaxzero._utils import hardware
jax.config.update("jax_platforms", "cpu")
hardware._chosen_platforms = list
hardware._is_installed = lambda package: package == "jax_plugins"
hardware._gpu_files = lambda: ["/dev/nvidia0"] * {plugin_and_gpu}
algorithm = jz.make_algorithm("alphazero", env="tic-tac-toe", devices=3)
assert algorithm.config.self_play.lanes == 256
if not {plugin_and_gpu}:
    jax.config.update("jax_num_cpu_devices", 5)
jz.make_algorithm("alphazero", env="connect-four")
print(jax.device_count())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert int(done.stdout) == (3 if plugin_and_gpu else 5)

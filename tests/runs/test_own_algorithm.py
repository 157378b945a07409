"""A user's own algorithm gets every command, and a stored run never imports it unasked."""

import functools
import io
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import jaxzero as jz
from jaxzero._utils.user_code import import_place
from jaxzero.runs import stored_configs
from tests.support import assert_same

TRAIN = "train mine.py:make --env tic-tac-toe"
FLAG = "--algorithm mine.py:make"
pytestmark = pytest.mark.usefixtures("mine")


def train(source="mine.py:make", out="run", **settings):
    return jz.train(source, out=out, progress=False, **{"env": "tic-tac-toe"} | settings)


def add_to_file(text):
    Path("mine.py").write_text(f"{Path('mine.py').read_text()}\n{text}\n")


@pytest.fixture
def forget(monkeypatch):
    """Makes this process like a new one, in which the user's file has not been imported."""

    def forget():
        Path("imported").unlink()
        add_to_file("# An edited file is run again.")
        find = stored_configs._config_types
        known = set(find(jz.RunConfig))
        monkeypatch.setattr(
            stored_configs, "_config_types", lambda base: (t for t in find(base) if t not in known)
        )

    return forget


def test_every_setting_is_a_flag_and_the_default_instance_gives_the_rest(call):
    flags = "--sign -1 --sizes 3 4 5 --noise.scale 1 --noise.limit None"
    code, out, _ = call(f"{TRAIN} {flags} --out run --json")
    assert (code, json.loads(out)["loss"]) == (0, -72)
    config = jz.load("run", "mine.py:make").config
    assert (config.rate, config.sizes, config.noise.scale) == (2, (3, 4, 5), 1)
    assert (config.noise.limit, type(config).__name__) == (None, "DriftConfig")


def test_help_shows_the_settings_with_their_docstrings(call, capsys):
    with pytest.raises(SystemExit, match="0"):
        call("train mine.py:make --help")
    text = " ".join(capsys.readouterr().out.replace("│", "").split())
    assert "--rate FLOAT How far each iteration moves the preferences. (default: 2.0)" in text
    assert "The deviation of the noise." in text


@pytest.mark.parametrize(
    "command",
    [
        "resume run --iterations 3",
        "eval run --games 2",
        "eval random --env tic-tac-toe --opponent run@1 --games 2",
        "analyse run.safetensors --positions moves.txt",
        "play run",
        "tournament run random --games 2",
        "export run@1 --out new.safetensors",
    ],
)
def test_a_command_imports_nothing_and_gives_the_one_that_works(call, command, forget, monkeypatch):
    train().export("run.safetensors")
    Path("moves.txt").write_text("15\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n"))
    forget()
    code, _, err = call(command)
    assert (code, Path("imported").exists()) == (2, False)
    assert err.endswith(f"if you trust that code, run: jaxzero {command} {FLAG}\n")
    assert call(f"{command} {FLAG}")[0] == 0


def test_the_hint_names_the_game_too(call):
    train(env="mine.py:Tiles")
    err = call("eval run --games 2")[2]
    assert err.endswith(f"jaxzero eval run --games 2 {FLAG} --env mine.py:Tiles\n")
    assert call(f"eval run {FLAG}")[2].endswith(f"{FLAG} --env mine.py:Tiles\n")
    assert call(err.partition("run: jaxzero")[2])[0] == 0
    with pytest.raises(jz.UserError, match=r"algorithm='mine\.py:make', env='mine\.py:Tiles'"):
        jz.load("run")


def test_curves_reports_and_starting_weights_need_no_code(call, forget):
    runs = train(seeds=2)
    forget()
    assert jz.curves("run")["loss"].mean.tolist() == [72, 72]
    assert call("report run --out page.html")[0] == 0
    assert not Path("imported").exists()
    size = Path("page.html").stat().st_size
    assert call(f"report run --out page.html {FLAG}")[0] == 0
    assert Path("page.html").stat().st_size > size
    started = train("mine.py:Other", "other", init_from="run/seed-0", rate=0, iterations=1)
    assert_same(started.params, runs[0].params)


@pytest.mark.parametrize("form", ["name", "function", "partial", "class", "instance"])
def test_resuming_is_exact_and_keeps_the_hint(form, forget):
    whole = train(out="whole", iterations=4, noise={"limit": None})
    train(noise={"limit": None})
    forget()
    if form == "name":
        given = "mine.py:make"
    else:
        module = import_place("mine.py")
        config = module.DEFAULTS.replace(noise={"limit": None})
        given = {
            "function": module.make,
            "partial": functools.partial(module.make),
            "class": module.Drift,
            "instance": module.Drift(jz.make_env("tic-tac-toe"), config),
        }[form]
    run = jz.resume("run", given, iterations=4, progress=False)
    assert_same(arrays_of(run.state), arrays_of(whole.state))
    opened = jz.load("run@2", given)
    assert (opened.config.noise.limit, opened.config.rate) == (None, 2)
    opened.export("run.safetensors")
    source = "Drift" if form == "class" else "make"
    with pytest.raises(jz.UserError, match=rf"algorithm='mine\.py:{source}'"):
        jz.load("run.safetensors")


def arrays_of(state):
    return [state.shared.params, state.lanes]


@pytest.mark.parametrize("name", ["make", "fixed"])
def test_a_stopped_run_goes_on_with_its_hint_or_with_the_same_command(call, name, monkeypatch):
    def stop(self, metrics):
        signal.raise_signal(signal.SIGUSR1)

    command = f"train mine.py:{name} --env tic-tac-toe --iterations 3 --out run --resume"
    with monkeypatch.context() as patch:
        patch.setattr(jz.Algorithm, "check_metrics", stop)
        code, _, err = call(command)
    assert code == 75
    assert err.endswith(f"To go on: jaxzero resume run --algorithm mine.py:{name}\n")
    shutil.copytree("run", "same")
    assert call(err.partition("To go on: jaxzero")[2])[0] == 0
    assert call(command.replace("--out run", "--out same"))[0] == 0
    run, same = (jz.load(folder, f"mine.py:{name}") for folder in ("run", "same"))
    assert_same(run.state, same.state)
    assert run.params["liking"][1] == {"make": 6, "fixed": -9}[name]


def test_a_snapshot_has_the_settings_that_trained_it():
    train()
    file = Path("run/config.toml")
    file.write_text(file.read_text().replace("rate = 2.0", "rate = 5.0"))
    jz.resume("run", "mine.py:make", iterations=3, progress=False)
    assert [jz.load(f"run@{n}", "mine.py:make").config.rate for n in (2, 3)] == [2, 5]


def test_each_entrant_gets_the_algorithm_that_it_needs(call, tiny_run):
    train(out="seeds", seeds=2)
    train("mine.py:Other", "other", iterations=1, rate=-1)
    command = f"tournament {FLAG} seeds other random {tiny_run.path} --games 2 --simulations 0"
    assert "mine.py:make differs from the algorithm of other" in call(command)[2]
    code, out, _ = call(f"{command} --algorithm mine.py:Other --json")
    ratings = {row["agent"]: row for row in json.loads(out)["ratings"]}
    assert (code, len(ratings)) == (0, 5)
    assert [ratings["seeds/seed-1"][count] for count in ("env_steps", "updates")] == [20, 6]
    assert ratings["random"]["env_steps"] is None


def test_an_algorithm_that_your_code_built_opens_that_codes_other_runs():
    first, second = train(), train(out="second", rate=-1)
    agent = jz.make_agent("second", first.env, algorithm=first.algorithm)
    assert_same(agent.params, second.params)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Other", "mine.py:Other differs from the algorithm of run: it is Drift there, and Other"),
        ("own_loss", "mine.py:own_loss cannot take the settings of run"),
        ("fixed", "mine.py:fixed takes no config, and builds other settings: rate is 2.0"),
    ],
)
@pytest.mark.parametrize("command", ["eval run", "resume run", "report run --out page.html"])
def test_a_wrong_algorithm_is_refused_by_name(call, command, name, words):
    train()
    code, _, err = call(f"{command} --algorithm mine.py:{name}")
    assert (code, len(err.splitlines())) == (2, 1)
    assert words in err


def test_a_released_run_with_own_parts_opens_with_the_flag(call, copy):
    file = copy / "config.toml"
    file.write_text(file.read_text().replace("own_parts = []", 'own_parts = ["loss"]'))
    command = f"export {copy} --out new.safetensors"
    assert call(command)[2].endswith("--algorithm FILE.py:NAME\n")
    assert call(f"{command} --algorithm mine.py:own_loss")[0] == 0
    assert "--algorithm mine.py:own_loss" in call("eval new.safetensors")[2]


@pytest.mark.slow
def test_a_built_in_algorithm_with_your_parts_has_every_command(call):
    assert call("train mine.py:own_loss --env tic-tac-toe --search.simulations 3 --out run")[0] == 0
    assert "made with your own loss" in call("eval run")[2]
    for command in ("resume run --iterations 2", "eval run --simulations 0 --games 2"):
        assert call(f"{command} --algorithm mine.py:own_loss")[0] == 0
    run = jz.load("run", "mine.py:own_loss")
    assert (run.config.search.simulations, len(run.metrics)) == (3, 2)


def test_a_users_file_may_name_the_code_but_a_stored_run_may_not(call, forget):
    Path("mine.toml").write_text('preset = "mine.py:make"\nenv = "tic-tac-toe"\nrate = 3\n')
    assert train("mine.toml").config.rate == 3
    forget()
    assert 'preset = "mine.py:make"' in call("train run/config.toml")[2]
    for file in ("run/config.toml", "run/configs/0.toml"):
        Path(file).write_text('preset = "mine.py:make"\n' + Path(file).read_text())
    assert call("eval run@1")[0] == call("resume run")[0] == 2
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def bad(): ...", "mine.py:bad takes (), but it is called with (env, config) or (env)"),
        ("def bad(env, config, more): ...", "takes (env, config, more)"),
        ("def bad(env, config): ...", "annotate its parameter `config` with a subclass"),
        ("def bad(env, config: Nowhere): ...", "the annotation 'Nowhere' of mine.py:bad"),
        ("def bad(env, config: DriftConfig): ...", "mine.py:bad returned None; return an"),
        ("def bad(env): return Drift", "returned the class Drift"),
        ("def bad(env, config=DEFAULTS): return Drift(env)", "ignores or changes its config"),
        ("def bad(env): 1 / 0", "raised ZeroDivisionError: division by zero (mine.py, line "),
        ("def bad(env): return Drift(jz.make_env('pig'))", "but its algorithm plays pig"),
        ("class bad(Drift):\n def __init__(self, env): ...", "call super().__init__(env, config)"),
        ("class bad(Drift):\n def init(self, key): [][0]", "index out of range (mine.py, line "),
        ("class bad(Drift):\n def drift(self, s, a): [][0]", "index out of range (mine.py, line "),
        ("bad = 3", "bad in mine.py is not a valid function or subclass"),
        (
            "@dataclasses.dataclass(frozen=True)\nclass C(jz.RunConfig):\n seeds: int = 1\n"
            "def bad(env, config: C): ...",
            "the setting `seeds` of C has the name of an option",
        ),
    ],
)
def test_a_mistake_in_the_users_code_is_one_line(call, code, words):
    add_to_file(code)
    exit_code, out, err = call("train mine.py:bad --env tic-tac-toe --iterations 1 --out run")
    assert (exit_code, out) == (2, "")
    assert words in err.splitlines()[-1]
    assert "Traceback" not in err


def test_a_function_without_a_config_takes_only_the_settings_of_the_run(call):
    assert "unknown flag '--rate'" in call("train mine.py:fixed --env tic-tac-toe --rate 1")[2]
    assert "as in mine.py:make" in call("train mine.py --env tic-tac-toe")[2]
    config = jz.make_algorithm("mine.py:fixed", env="pig", minutes=1).config
    assert (config.rate, config.minutes, config.iterations, config.env) == (-3, 1, None, "pig")
    with pytest.raises(jz.UserError, match=r"rate: mine\.py:fixed takes no config"):
        jz.make_algorithm("mine.py:fixed", env="pig", rate=1)


@pytest.mark.slow
def test_a_file_that_starts_jax_as_it_is_imported_still_gets_its_devices(monkeypatch):
    add_to_file("TABLE = jnp.zeros(3)")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    for command in (f"{TRAIN} --devices 2 --out run", f"resume run --iterations 3 {FLAG}"):
        subprocess.run([sys.executable, "-m", "jaxzero", *command.split()], check=True)
    starts = Path("run/devices.jsonl").read_text().splitlines()
    assert [json.loads(line)["devices"] for line in starts] == [2, 2]

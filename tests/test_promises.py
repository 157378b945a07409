"""What every later release must keep: the public API, and the runs that this one stored."""

import dataclasses
import importlib
import inspect
import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.algorithms.presets import PRESETS
from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.cli.flags import flags_of
from jaxzero.cli.main import COMMANDS
from jaxzero.games.registry import NAMES
from jaxzero.runs.player import state_shapes
from tests.support import assert_same

STORED = Path(__file__).parent / "stored"
API_PAGE = (STORED.parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
DOCUMENTED = {
    name: re.findall(r"`\.(\w+)`", text)
    for name, text in re.findall(r"^\| `(\w+)` \| (.*)", API_PAGE, re.MULTILINE)
}
ANSWERS = {
    name: answer
    for file in sorted(STORED.glob("answers*.json"))
    for name, answer in json.loads(file.read_text()).items()
}
TORSOS = json.loads((STORED / "torsos.json").read_text())


def arguments(name, function):
    """A line for each, so that a new one with a default changes no other."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        where = place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "*"
        yield f"{name}({where} {parameter.name}{re.sub('<function.*', 'function', default)})"


def defaults(prefix, table):
    for name, value in table.items():
        nested = isinstance(value, dict)
        yield from defaults(f"{prefix}{name}.", value) if nested else [f"{prefix}{name}={value!r}"]


def public_api():
    for name, members in DOCUMENTED.items():
        yield name
        thing = getattr(jz, name)
        if inspect.isfunction(thing) or hasattr(thing, "_fields") or name == "WorldModel":
            yield from arguments(name, thing)
        for member in members:
            assert hasattr(thing, member) or member in thing.__annotations__, (name, member)
            yield f"{name}.{member}"
            if inspect.isroutine(method := getattr(thing, member, None)) and callable(method):
                yield from arguments(f"{name}.{member}", method)
    for name, family in ALGORITHMS.items():
        yield from defaults(f"setting {name} ", dataclasses.asdict(family.config_type()))
    for command in COMMANDS:
        options = importlib.import_module(f"jaxzero.cli.{command}").Options
        yield from (f"jaxzero {command} {flag}" for flag in flags_of(options))
    yield from (f"preset {name}" for name in PRESETS)
    yield from (f"env {name}" for name in NAMES)


def test_the_docs_list_just_what_is_exported():
    assert sorted(DOCUMENTED) == sorted(jz.__all__)


def test_the_public_api_is_pinned():
    pinned, now = set((STORED / "api.txt").read_text().splitlines()), set(public_api())
    assert sorted(pinned - now) == [], "these were promised"
    assert sorted(now - pinned) == [], "add these to api.txt, if they can be kept for good"


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name == "dqn-1" else pytest.mark.slow) for name in ANSWERS],
)
def test_a_stored_run_opens_whole_and_goes_on(name, tmp_path):
    run, then = jz.load(shutil.copytree(STORED / name, tmp_path / "run")), ANSWERS[name]
    assert (len(lines := run.metrics), run.snapshots, run.finished) == (4, [2, 4], True)
    for other in (f"{run.path}@4", STORED / f"{name}.safetensors"):
        assert_same(jz.load(other, run.algorithm).params, run.params)
    answer = jz.load(STORED / f"{name}.safetensors").analyse(then["moves"], simulations=0)
    assert [answer.value, *answer.policy] == pytest.approx(then["value_and_policy"], abs=1e-5)
    run.export(tmp_path / "examples.npz")
    with np.load(STORED / f"{name}.npz") as stored, np.load(tmp_path / "examples.npz") as now:
        assert_same(dict(stored), dict(now))
    longer = jz.resume(run.path, run.algorithm, iterations=6, progress=False)
    assert longer.metrics[:4] == lines
    assert longer.metrics[-1]["updates"] == lines[-1]["updates"] + 2 * (
        lines[-1]["updates"] - lines[-2]["updates"]
    )
    assert jz.curves(run)["iteration"].mean.tolist() == [1, 2, 3, 4, 5, 6]


def weights_of(algorithm, settings):
    params = state_shapes(jz.make_algorithm(algorithm, **settings)).shared.params
    return [
        f"{jax.tree_util.keystr(path, simple=True, separator='/')} {leaf.shape}"
        for path, leaf in jax.tree.leaves_with_path(params)
    ]


@pytest.mark.parametrize("case", TORSOS, ids=lambda case: case["name"])
def test_the_other_torsos_keep_their_weights_names_and_shapes(case):
    """Flax numbers layers in the order of their calls, which an innocent change can upset."""
    assert weights_of(case["preset"], case["settings"]) == case["weights"]

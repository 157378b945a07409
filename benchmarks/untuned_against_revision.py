"""Trains untuned AlphaZero with this checkout and with a git revision, and plays the two agents.

    python benchmarks/untuned_against_revision.py 1c2dced --out runs/untuned

The runs train one after the other, each by its own revision's command and with an empty compilation
cache. In the match, each agent is played by its own revision's code, with its run's settings.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import jax
import tyro

import jaxzero as jz
from benchmarks.revisions import CHECKOUT, importable_revision, unpack, with_earlier_imports
from jaxzero._utils.aliases import Params, PyTree

Fields = TypeVar("Fields", jz.State, jz.TimeStep)
ENVS = {
    "othello": "pgx:othello",
    "hex-7x7": f"{CHECKOUT}/benchmarks/games/hex_7x7.py:Hex",
    "gomoku-9x9": f"{CHECKOUT}/benchmarks/games/gomoku_9x9.py:Gomoku",
}


def main(
    revision: tyro.conf.Positional[str],
    out: Path = Path("runs/untuned"),
    envs: tuple[str, ...] = tuple(ENVS),
    minutes: float = 5,
    games: int = 200,
    simulations: int = 64,
    opening_moves: int = 4,
) -> None:
    """Prints this checkout's wins in each game, with a 95% interval. A draw is not a win.

    Args:
        revision: any name that git has for the earlier code.
        out: the folder for the runs. Finished ones are reused, so remove those that are outdated.
        envs: some of othello, hex-7x7 and gomoku-9x9.
        minutes: how long each run trains.
        games: the number of games in each match. Each opening is played from both sides.
        simulations: the search budget of both agents.
        opening_moves: the number of random moves that start each game.
    """
    if unknown := set(envs) - set(ENVS):
        raise SystemExit(f"there is no game {min(unknown)!r} here; choose from {', '.join(ENVS)}")
    with importable_revision(revision) as package, tempfile.TemporaryDirectory() as temporary:
        earlier, earlier_code = importlib.import_module(package), Path(temporary)
        unpack(revision, earlier_code / "jaxzero")
        folders = {name: out.resolve() / f"{name}-{minutes:g}-minutes" for name in envs}
        # All training comes first, so that this process does not yet hold any device.
        for name, folder in folders.items():
            for code, run in (earlier_code, folder / revision), (CHECKOUT, folder / "checkout"):
                if not run.exists():
                    train(code, ENVS[name], minutes, run)
        for name, folder in folders.items():
            earlier_env = earlier.make_env(for_earlier_revision(ENVS[name], earlier_code))
            before = finished_run(earlier, folder / revision, earlier_env)
            now = finished_run(jz, folder / "checkout", jz.make_env(ENVS[name]))
            agents = now.agent(simulations), for_this_arena(earlier, before.agent(simulations))
            key = jax.random.key(0)
            match = jz.play_match(now.env, *agents, games, key, opening_moves=opening_moves)
            low, high = match.win_interval
            print(
                f"{name}: {match.wins} wins, {match.draws} draws and {match.losses} losses against "
                f"{revision}; it wins {match.win_share:.1%} ({low:.1%} to {high:.1%})",
                flush=True,
            )


def finished_run(package: ModuleType, folder: Path, env: jz.Env) -> jz.Run:
    """Returns the run in `folder`, as one revision's `package` opens it."""
    try:
        run = package.load(folder, env=env)
    except package.UserError as error:
        raise SystemExit(f"{error}; or remove {folder} to train it again") from None
    if not run.finished:  # A resumed run would pay twice for compilation.
        raise SystemExit(f"{folder} was interrupted; remove it to train it again")
    return run


def train(code: Path, env: str, minutes: float, folder: Path) -> None:
    """Trains untuned AlphaZero in a new process, with the jaxzero package that is in `code`."""
    command = [sys.executable, "-m", "jaxzero", "train", "alphazero", "--env", env]
    command += ["--minutes", str(minutes), "--out", str(folder)]
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"PYTHONPATH": str(code), "JAX_COMPILATION_CACHE_DIR": cache}
        if subprocess.run(command, cwd=code, env=variables, stdout=sys.stderr).returncode:
            raise SystemExit(f"training {folder} failed; see the error above")


def for_earlier_revision(env: str, folder: Path) -> str:
    """Returns the name of a game for the earlier revision. A game file is copied to `folder`."""
    file, _, game = env.rpartition(":")
    if not file.endswith(".py"):
        return env
    copy = folder / Path(file).name
    copy.write_text(with_earlier_imports(Path(file)), encoding="utf-8")
    return f"{copy}:{game}"


def for_this_arena(earlier: ModuleType, agent: jz.Agent) -> jz.Agent:
    """Wraps an earlier revision's agent, so that it is given positions in its own classes."""

    def convert(value: object, kind: type[Fields]) -> Fields:
        return kind(*(getattr(value, field) for field in kind._fields))

    def act(
        params: Params, carry: PyTree, key: jax.Array, timestep: jz.TimeStep
    ) -> tuple[jz.Decision, PyTree]:
        timestep = timestep._replace(state=convert(timestep.state, earlier.State))
        decision, carry = agent.act(params, carry, key, convert(timestep, earlier.TimeStep))
        return jz.Decision(decision.action, decision.policy, decision.value), carry

    return jz.Agent(act, agent.params, agent.init)


if __name__ == "__main__":
    tyro.cli(main)

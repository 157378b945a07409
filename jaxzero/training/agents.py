"""Agents by name."""

from pathlib import Path

from jaxzero.agents.base import Agent, random_agent
from jaxzero.agents.minimax import minimax_agent
from jaxzero.agents.rollout import rollout_agent
from jaxzero.config.errors import UserError, unknown
from jaxzero.envs.base import Env
from jaxzero.envs.registry import make_env
from jaxzero.search.config import MAX_SIMULATIONS
from jaxzero.training.run import Run, load

# Each takes a number after a colon: a usual one, and the most it may be.
BOTS = {"minimax": (minimax_agent, 4, 64), "mcts": (rollout_agent, 1000, MAX_SIMULATIONS)}


def make_agent(name: str | Path, env: Env, simulations: int | None = None) -> Agent:
    """The player of `env` called `name`: `random`, `minimax:N`, `mcts:N` or a run folder.

    Args:
        simulations: for a run: by default its config's, and with 0 the raw network.
    """
    if run := _run_named(name):
        return _agent_of(run, env, simulations)
    return _bot(str(name), env)


def agent_and_env(name: str, env_name: str | None, simulations: int | None) -> tuple[Agent, Env]:
    """As `make_agent`, on the env called `env_name` or else the one that the run was trained on."""
    if run := _run_named(name):
        env = run.env if env_name in (None, run.env.name) else make_env(env_name)
        return _agent_of(run, env, simulations), env
    if env_name is None:
        raise UserError(f"{name} can play any game; name one with --env")
    env = make_env(env_name)
    return _bot(name, env), env


def _run_named(name: str | Path) -> Run | None:
    """The run that `name` stands for, or `None` if it is a bot's."""
    if isinstance(name, str) and (name == "random" or name.partition(":")[0] in BOTS):
        return None
    if not Path(name).exists():
        bots = ["random", *(f"{bot}:{default}" for bot, (_, default, _) in BOTS.items())]
        runs = [str(file.parent) for file in Path(name).parent.glob("*/config.toml")]
        raise unknown("agent or run folder", str(name), bots + runs[:20])
    return load(name)


def _agent_of(run: Run, env: Env, simulations: int | None) -> Agent:
    if run.env.name != env.name:
        raise UserError(
            f"{run.path} plays {run.env.name}, not {env.name}; choose agents of one game"
        )
    return run.agent(simulations)


def _bot(name: str, env: Env) -> Agent:
    if name == "random":
        return random_agent()
    kind, _, number = name.partition(":")
    make, example, most = BOTS[kind]
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= most):
        raise UserError(f"{name!r} needs a whole number from 1 to {most}, as in {kind}:{example}")
    return make(env, int(number))

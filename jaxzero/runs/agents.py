"""Agents by name."""

from pathlib import Path

from jaxzero.agents.base import Agent, random_agent
from jaxzero.agents.minimax import minimax_agent
from jaxzero.agents.rollout import rollout_agent
from jaxzero.envs.base import Env
from jaxzero.errors import UserError, unknown
from jaxzero.exact.enumeration import game_tree
from jaxzero.exact.policy_files import read_policy, table_agent
from jaxzero.games.bots import GAME_BOTS
from jaxzero.games.registry import BUILT_IN, given_env
from jaxzero.runs.player import Player
from jaxzero.runs.run import load
from jaxzero.search.config import MAX_SIMULATIONS
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.exports import SHIPPED
from jaxzero.storage.weights import Weights

PLAIN_BOTS = {"random": lambda env: random_agent(), **GAME_BOTS}
# Each takes a number after a colon: a usual one, and the most it may be.
BOTS = {"minimax": (minimax_agent, 4, 64), "mcts": (rollout_agent, 1000, MAX_SIMULATIONS)}


def make_agent(name: str | Path, env: Env, simulations: int | None = None) -> Agent:
    """The player of `env` called `name`: a bot, a `.json` policy, or anything that `load` opens.

    The bots are `random`, `minimax:N` and `mcts:N`; for Pig, `optimal`; and for Lost Cities,
    `discard-only` and `heuristic`.

    Args:
        simulations: for a trained agent: by default its config's, and with 0 the raw network.
    """
    use_compilation_cache()
    if is_trained(name):
        return load(name, env=env).agent(simulations)
    if _is_policy(name):
        return table_agent(tree := game_tree(env), read_policy(tree, Path(name)))
    return _bot(str(name), env)


def agent_and_env(
    name: str | Path | Player, env: str | Env | None, simulations: int | None
) -> tuple[Agent, Env]:
    """As `make_agent`, on `env` or else the game that the agent was trained on."""
    if isinstance(name, Player) or is_trained(name):
        player = name if isinstance(name, Player) else load(name, env=env)
        return player.agent(simulations), player.env
    game = named_env(env, name)
    return make_agent(name, game), game


def named_env(env: str | Env | None, agent: object) -> Env:
    """`env`, which must be given, for an `agent` that does not say what it plays."""
    if (game := given_env(env)) is None:
        raise UserError(f"{agent} does not say what it plays; name a game with --env")
    return game


def is_trained(name: str | Path) -> bool:
    """Whether `name` is one for `load`. If not, it must be a bot's or a policy's."""
    is_bot = isinstance(name, str) and (name in PLAIN_BOTS or name.partition(":")[0] in BOTS)
    if is_bot or _is_policy(name):
        return False
    if not Weights.named(name).path.exists():
        bots = [*PLAIN_BOTS, *(f"{bot}:{default}" for bot, (_, default, _) in BOTS.items())]
        runs = [str(file.parent) for file in Path(name).parent.glob("*/config.toml")]
        if name in BUILT_IN:
            raise UserError(
                f"{name} is a game, for which no network is shipped; name a run, or a bot as in: "
                f"random --env {name}"
            )
        raise unknown("agent or run folder", str(name), [*SHIPPED, *bots, *runs[:20]])
    return True


def _is_policy(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".json" and not Path(name).is_dir()


def _bot(name: str, env: Env) -> Agent:
    if name in PLAIN_BOTS:
        return PLAIN_BOTS[name](env)
    kind, _, number = name.partition(":")
    make, example, most = BOTS[kind]
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= most):
        raise UserError(f"{name!r} needs a whole number from 1 to {most}, as in {kind}:{example}")
    return make(env, int(number))

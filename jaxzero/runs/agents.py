"""Makes an agent from its name: a bot, a policy file, a trained run, an engine or a user's code."""

from pathlib import Path

from jaxzero.agents.base import Agent, random_agent
from jaxzero.agents.minimax import minimax_agent
from jaxzero.agents.outside import EngineConfig
from jaxzero.agents.rollout import rollout_agent
from jaxzero.engines.named import engine_agent, names_engine
from jaxzero.envs.base import Env
from jaxzero.errors import UserError, unknown
from jaxzero.exact.enumeration import game_tree
from jaxzero.exact.policy_files import read_policy, table_agent
from jaxzero.games.bots import GAME_BOTS
from jaxzero.games.registry import ALIASES, BUILT_IN, given_env
from jaxzero.runs.player import Player
from jaxzero.runs.run import load_to_play
from jaxzero.runs.stored_configs import require_named_by_user
from jaxzero.runs.user_algorithms import GivenAlgorithms, names_user_code, resolve_algorithms
from jaxzero.runs.user_bots import import_bot
from jaxzero.search.config import MAX_SIMULATIONS
from jaxzero.storage.compilation_cache import use_compilation_cache
from jaxzero.storage.exports import SHIPPED
from jaxzero.storage.weights import Weights

PLAIN_BOTS = {"random": lambda env: random_agent(), **GAME_BOTS}
BOTS = {"minimax": (minimax_agent, 4, 64), "mcts": (rollout_agent, 1000, MAX_SIMULATIONS)}
"""The bots that take a number after a colon, each with a usual number and the largest allowed."""


def make_agent(
    name: str | Path,
    env: Env,
    simulations: int | None = None,
    *,
    algorithm: GivenAlgorithms | None = None,
    engine: EngineConfig | None = None,
) -> Agent:
    """Returns the agent called `name`, ready to play `env`.

    Args:
        name: A bot, a `.json` policy, or anything that `load` opens. The built-in bots are
            `random`, `minimax:N` and `mcts:N`; for Pig, `optimal`; and for Lost Cities,
            `discard-only` and `heuristic`. Your own bot is `my_bot.py:NAME`, which runs that file.
            There, `NAME` is an `Agent`; or a function `NAME(timestep)`, whose parameter must have
            that name, which returns the action for one position; or a function `NAME(env)` that
            returns either of those. An outside engine is `gtp:COMMAND` or `uci:COMMAND`, which
            runs that command with no shell.
        env: The game.
        simulations: The search budget of a trained agent. By default it is the one in its config,
            and with 0 the raw network plays.
        algorithm: Your own algorithm as `load` takes it, or a list of several. It is used only if
            `name` is a run that needs it.
        engine: How many processes an outside engine gets, and how long it may think.

    Returns:
        An agent for `play_match`, `tournament` or your own loop.

    Raises:
        UserError: If there is no such agent, or if it plays another game.
        EngineError: If an outside engine cannot be started.

    Example:
        >>> import jaxzero as jz
        >>> import jax
        >>> env = jz.make_env("tic-tac-toe")
        >>> agent = jz.make_agent("random", env)
        >>> jz.play_match(env, agent, agent, 4, jax.random.key(0)).games
        4
    """
    use_compilation_cache()
    algorithms = resolve_algorithms(algorithm)
    if isinstance(name, str) and names_engine(name):
        require_named_by_user(name, "engine")
        return engine_agent(name, env, engine or EngineConfig())
    if is_trained(name):
        return load_to_play(name, env, algorithms).agent(simulations)
    if _is_built_in_bot(name):
        return _built_in_bot(str(name), env)
    if _is_policy(name):
        return table_agent(tree := game_tree(env), read_policy(tree, Path(name)))
    assert isinstance(name, str)
    return import_bot(name, env)


def agent_and_env(
    name: str | Path | Player,
    env: str | Env | None,
    simulations: int | None,
    algorithm: GivenAlgorithms | None = None,
    engine: EngineConfig | None = None,
) -> tuple[Agent, Env]:
    """Returns an agent as `make_agent` does, and its game, which a trained agent knows itself."""
    if isinstance(name, Player):
        if (game := given_env(env)) is not None and game.name != name.env.name:
            raise UserError(f"that agent plays {name.env.name}, not {game.name}; leave out env")
        return name.agent(simulations), name.env
    if is_trained(name):
        player = load_to_play(name, given_env(env), resolve_algorithms(algorithm))
        return player.agent(simulations), player.env
    game = require_env(env, name)
    return make_agent(name, game, algorithm=algorithm, engine=engine), game


def require_env(env: str | Env | None, agent: object) -> Env:
    """Returns the game `env`, which must be given because `agent` does not say what it plays."""
    if (game := given_env(env)) is None:
        raise UserError(f"{agent} does not say which game it plays; name one with --env (or env=)")
    return game


def is_trained(name: str | Path) -> bool:
    """Returns whether `name` is for `load`, as opposed to a bot, an engine or a policy file.

    Raises:
        UserError: If it is none of these.
    """
    if runs_user_code(name) or _is_built_in_bot(name) or _is_policy(name):
        return False
    if Weights.named(name).path.exists():
        return True
    if name in BUILT_IN or name in ALIASES:
        raise UserError(
            f"{name} is a game, for which no network is shipped; name a run, or a bot as in: "
            f"random --env {name}"
        )
    bots = [*PLAIN_BOTS, *(f"{bot}:{default}" for bot, (_, default, _) in BOTS.items())]
    runs = [str(file.parent) for file in Path(name).parent.glob("*/config.toml")]
    raise unknown("agent or run folder", str(name), [*SHIPPED, *bots, *runs[:20]])


def runs_user_code(name: str | Path) -> bool:
    """Returns whether `name` is a user's bot or an engine, which only the user may name."""
    return names_engine(name) or _is_user_bot(name)


def _is_user_bot(name: str | Path) -> bool:
    """Returns whether `name` is that of a user's own bot. A folder of that name comes first."""
    is_code = isinstance(name, str) and names_user_code(name) and not _is_built_in_bot(name)
    return is_code and not Path(name).is_dir()


def _is_built_in_bot(name: str | Path) -> bool:
    return isinstance(name, str) and (name in PLAIN_BOTS or name.partition(":")[0] in BOTS)


def _is_policy(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".json" and not Path(name).is_dir()


def _built_in_bot(name: str, env: Env) -> Agent:
    if name in PLAIN_BOTS:
        return PLAIN_BOTS[name](env)
    kind, _, number = name.partition(":")
    make, example, most = BOTS[kind]
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= most):
        raise UserError(f"{name!r} needs a whole number from 1 to {most}, as in {kind}:{example}")
    return make(env, int(number))

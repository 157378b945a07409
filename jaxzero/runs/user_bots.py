"""A user's own bot, named as `my_bot.py:NAME` or `my.module:NAME`.

`NAME` is one of these:

- an `Agent`;
- a function whose parameter is called `timestep`, or is annotated as a `TimeStep`. It is given one
  position at a time, and returns an action;
- any other function or class. It is called as `NAME(env)`, and returns an `Agent` or a function of
  one position.
"""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax import Array

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.trees import take_rows
from jaxzero._utils.user_code import find_in, import_place, split_source
from jaxzero.agents.base import Agent, Decision, require_legal
from jaxzero.envs.base import Env
from jaxzero.envs.batched import TimeStep
from jaxzero.errors import UserError, describe_error
from jaxzero.runs.stored_configs import require_named_by_user
from jaxzero.runs.user_algorithms import describe_value

ONE_POSITION = "a function of one position must call its parameter `timestep`"


def import_bot(source: str, env: Env) -> Agent:
    """Runs the code that `source` names, and returns its bot as an agent for `env`."""
    require_named_by_user(source, "bot")
    if source.endswith(".py"):
        raise UserError(f"name the bot in that file too, as in {source}:bot")
    place, name = split_source(source)
    bot = find_in(import_place(place), place, name, "bot", _may_be_bot)
    if callable(bot) and not _takes_timestep(bot):
        advice = f"; it was called with the env, and {ONE_POSITION}"
        with _reporting_errors(source, advice), contextlib.redirect_stdout(sys.stderr):
            bot = bot(env)
    if isinstance(bot, Agent):
        return _checked_agent(bot, source)
    if callable(bot):
        return _checked_agent(_agent_for(bot, source), source)
    raise UserError(
        f"the bot {source} was called with the env, and returned {describe_value(bot)}; return a "
        f"jaxzero.Agent or a function of one position ({ONE_POSITION})"
    )


def _may_be_bot(thing: object) -> bool:
    return isinstance(thing, Agent) or callable(thing)


def _takes_timestep(function: Callable[..., object]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()), None)
    if first is None:
        return False
    is_annotated = first.annotation is TimeStep or str(first.annotation).endswith("TimeStep")
    return first.name == "timestep" or is_annotated


@contextlib.contextmanager
def _reporting_errors(source: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"the bot {source} raised {describe_error(error)}{advice}") from error


def _agent_for(choose: Callable[[TimeStep], object], source: str) -> Agent:
    """Returns an agent that calls `choose` on each position of a batch, with NumPy arrays."""

    def action_in(position: TimeStep) -> int:
        action = choose(position)
        number = np.asarray(
            action if isinstance(action, int | np.generic | np.ndarray | Array) else None
        )
        if number.shape != () or not np.issubdtype(number.dtype, np.integer):
            raise UserError(
                f"the bot {source} returned {describe_value(action)}; return one action as an int"
            )
        return int(number)

    def act(params: None, carry: None, key: Array, batch: TimeStep) -> tuple[Decision, None]:
        batch = jax.device_get(batch)
        count, num_actions = batch.legal.shape
        actions = np.array([action_in(take_rows(batch, row)) for row in range(count)])
        _check_actions(actions, batch, source)  # Before a large number can overflow an int32.
        policy = actions[:, None] == np.arange(num_actions)
        decision = Decision(
            action=jax.device_put(actions.astype(np.int32)),
            policy=jax.device_put(policy.astype(np.float32)),
            value=jax.device_put(np.zeros(count, np.float32)),
        )
        return decision, carry

    return Agent(act, estimates=False)


def _checked_agent(agent: Agent, source: str) -> Agent:
    """Returns `agent`, with its exceptions and illegal moves reported under the name `source`."""

    def act(params: Params, carry: PyTree, key: Array, batch: TimeStep) -> tuple[Decision, PyTree]:
        with _reporting_errors(source):
            result = agent.act(params, carry, key, batch)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[0], Decision)):
            raise UserError(
                f"the `act` of the bot {source} returned {describe_value(result)}; return a pair "
                "of a jaxzero.Decision and the carry"
            )
        if not isinstance(actions := result[0].action, jax.core.Tracer):
            _check_actions(np.asarray(actions), batch, source)
        return result

    if isinstance(agent.act, jax.stages.Wrapped):  # Upload the weights once, and not at each move.
        agent = agent._replace(params=jax.device_put(agent.params))
    return agent._replace(act=act)


def _check_actions(actions: np.ndarray, batch: TimeStep, source: str) -> None:
    legal = batch.legal
    if actions.shape != legal.shape[:1] or not np.issubdtype(actions.dtype, np.integer):
        raise UserError(
            f"the bot {source} chose actions of type {actions.dtype}{list(actions.shape)}; "
            f"choose an int32[{len(legal)}], with one action for each position"
        )
    require_legal(actions, batch, f"the bot {source}")

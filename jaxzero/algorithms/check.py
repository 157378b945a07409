"""Tests an algorithm against the `Algorithm` contract, by tracing it and by running it briefly."""

import contextlib
import functools
import tomllib
from collections.abc import Iterator, Mapping

import jax
import jax.numpy as jnp
import numpy as np

from jaxzero._utils.aliases import Params, PyTree
from jaxzero._utils.random_keys import unwrap_keys
from jaxzero._utils.trees import describe_arrays
from jaxzero.agents.base import Agent
from jaxzero.algorithms.base import MERGED, Algorithm, Metrics, merge_metrics, with_default_metrics
from jaxzero.algorithms.collectives import Tally
from jaxzero.algorithms.guards import ADD_UP, with_guards
from jaxzero.algorithms.state import TrainState, merge, split
from jaxzero.algorithms.stepwise import Stepwise
from jaxzero.config.base import Count, Whole, checked, first_difference, stored_settings
from jaxzero.config.toml import to_toml
from jaxzero.envs.batched import BatchedEnv
from jaxzero.envs.faults import game_fault
from jaxzero.errors import UserError, describe_error

DEVICES, AXIS = 2, "devices"
LOOP_METRICS = ("iteration", "seconds", "progress", "seed", "positions_per_second", "memory_bytes")
GAMES, MOST_MOVES = 16, 200
"""The agent plays this many games against itself, for up to this many moves."""


def check_algorithm(algorithm: Algorithm, *, iterations: int = 3, seed: int = 0) -> None:
    """Tests an algorithm against the contract, and names the first fault that it finds.

    It checks that the config survives TOML, that every phase keeps the state's shapes and gives
    scalar metrics, that the shared state and the metrics stay equal on two devices, and that the
    agent and every `rollout` play only legal moves. The two devices are simulated with `vmap`, so
    it works on any machine. For an emulator it only checks the shapes and the config.

    Args:
        algorithm: The algorithm. It runs with its own settings, so small ones are quicker.
        iterations: How many iterations to run. Give enough for learning to begin.
        seed: The random seed.

    Raises:
        UserError: If the algorithm breaks the contract. The message gives the cause and the fix.

    Example:
        >>> import jaxzero as jz
        >>> import jax.numpy as jnp
        >>> class Shapeless(jz.Algorithm):
        ...     phases = {}
        ...     def init(self, key):
        ...         return {"params": jnp.zeros(3)}
        ...     def agent(self, params, simulations=None): ...
        >>> try:
        ...     jz.check_algorithm(Shapeless(jz.make_env("tic-tac-toe")))
        ... except jz.UserError as error:
        ...     print(error)
        Shapeless: init returns a dict; return a jaxzero.TrainState(shared, lanes)
    """
    if not isinstance(algorithm, Algorithm):
        raise UserError(f"{algorithm!r} is not an algorithm; give an instance of jaxzero.Algorithm")
    iterations, key = checked("iterations", iterations, Count), checked("seed", seed, Whole)
    check_shapes(algorithm)
    if algorithm.env.emulated:
        return
    with _naming(algorithm):
        algorithm.check_devices(DEVICES)
        first = jax.jit(algorithm.init)(jax.random.key(key))
        last = _run_on_two_devices(algorithm, first, iterations)
        for simulations in (0, None):
            _check_agent(algorithm, last.shared.params, simulations, key)


def check_shapes(algorithm: Algorithm) -> None:
    """Makes those checks of `check_algorithm` that need no compilation."""
    with _naming(algorithm):
        _check_config(algorithm)
        with _blaming_code("init"):
            state = jax.eval_shape(algorithm.init, jax.random.key(0))
        _check_state(state)
        phases = algorithm.phases
        if not (isinstance(phases, Mapping) and phases and all(map(callable, phases.values()))):
            raise UserError("phases must be a property that gives a dict of functions by name")
        taken = {*LOOP_METRICS, *(f"{name}_seconds" for name in phases)}
        is_stepped = algorithm.env.emulated and isinstance(algorithm, Stepwise)
        for name, phase in {} if is_stepped else phases.items():
            with _blaming_code(f"the phase {name!r}"):
                result = jax.eval_shape(lambda state, phase=phase: phase(state, None), state)
            _check_result(f"the phase {name!r}", state, result)
            _, metrics = result
            if clashes := sorted(taken & metrics.keys()):
                raise UserError(
                    f"the phase {name!r} gives the metric {clashes[0]!r}, which the run loop or an "
                    "earlier phase gives too; rename it"
                )
            taken |= metrics.keys() - MERGED
        with _blaming_code("agent(None), whose weights are put in Agent.params later,"):
            agent = algorithm.agent(None)
        if not isinstance(agent, Agent):
            raise UserError(f"agent returns a {type(agent).__name__}; return a jaxzero.Agent")


@contextlib.contextmanager
def _naming(algorithm: Algorithm) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{algorithm.name}: {error}") from error.__cause__


@contextlib.contextmanager
def _blaming_code(what: str) -> Iterator[None]:
    """Reports an exception from the user's code in one line, with its place."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = describe_error(error)
        if "unbound axis name: None" in cause:
            cause = "an error, as axis_name is None on one device; use jaxzero.sum_over_devices"
        raise UserError(f"{what} raised {cause}") from error


def _check_config(algorithm: Algorithm) -> None:
    if not (hasattr(algorithm, "env") and hasattr(algorithm, "config")):
        raise UserError("it has no env or no config; call super().__init__(env, config)")
    config = algorithm.config
    fix = "give every setting a default, and a plain type as jaxzero.Config describes"
    try:
        stored = type(config)().replace(**tomllib.loads(to_toml(stored_settings(config))))
    except (TypeError, UserError) as error:
        raise UserError(f"its config does not survive TOML ({error}); {fix}") from None
    if difference := first_difference(config, stored, labels=("before", "after")):
        raise UserError(f"its config does not survive TOML: {difference}; {fix}")


def _check_state(state: object) -> None:
    if not isinstance(state, TrainState):
        kind = type(state).__name__
        raise UserError(f"init returns a {kind}; return a jaxzero.TrainState(shared, lanes)")
    if "params" not in getattr(state.shared, "_fields", ()):
        raise UserError("state.shared must be a named tuple with the field `params`")
    for path, leaf in jax.tree.leaves_with_path(state.lanes):
        if not leaf.ndim:
            raise UserError(
                f"state.lanes{jax.tree_util.keystr(path)} is a scalar, which devices cannot "
                "divide; give it a leading axis of lanes, or move it to state.shared"
            )


def _check_result(phase: str, before: TrainState, result: PyTree) -> None:
    is_pair = isinstance(result, tuple) and len(result) == 2
    if not (is_pair and isinstance(result[0], TrainState) and isinstance(result[1], dict)):
        raise UserError(f"{phase} must return a pair: the TrainState, and a dict of metrics")
    after, metrics = result
    old, new = (
        {jax.tree_util.keystr(path): describe_arrays(x) for path, x in jax.tree.leaves_with_path(s)}
        for s in (before, after)
    )
    for path in old | new:
        if old.get(path) != new.get(path):
            raise UserError(
                f"{phase} changes the shape of state{path} from {old.get(path)} to "
                f"{new.get(path)}; keep every array's shape and dtype, as init made them"
            )
    if str(jax.tree.structure(before)) != str(jax.tree.structure(after)):
        raise UserError(f"{phase} changes the structure of the state; keep the one that init made")
    for name, value in metrics.items():
        if not isinstance(value, Tally) and getattr(value, "shape", None) != ():
            raise UserError(
                f"{phase} gives the metric {name!r} as {describe_arrays(value)}; make it a scalar"
            )


def _run_on_two_devices(algorithm: Algorithm, first: TrainState, iterations: int) -> TrainState:
    """Runs some iterations, and compares the two devices after every phase."""
    state = split(first, DEVICES)
    phases = {
        name: jax.jit(jax.vmap(lambda state, phase=phase: phase(state, AXIS), axis_name=AXIS))
        for name, phase in algorithm.phases.items()
    }
    for _ in range(iterations):
        metrics: Metrics = {}
        for name, phase in phases.items():
            with _blaming_code(f"on two devices, the phase {name!r}"):
                state, new_metrics = phase(state)
            _require_equal(name, "state.shared", state.shared, "gradients or statistics")
            _require_equal(name, "metrics", new_metrics, "metric")
            metrics = merge_metrics(metrics, jax.tree.map(lambda x: np.asarray(x)[0], new_metrics))
        metrics = with_default_metrics(with_guards(state, metrics, None))
        if fault := int(metrics.get("game_fault", 0)):
            raise UserError(game_fault(algorithm.env, fault))
        algorithm.check_metrics(metrics)
        if metrics["diverged"]:
            raise UserError("the loss or the weights are not finite; look for a log or a division")
    return merge(state)


def _require_equal(phase: str, what: str, copies: PyTree, summed: str) -> None:
    for path, (first, second) in jax.tree.leaves_with_path(unwrap_keys(copies)):
        if not jnp.array_equal(first, second, equal_nan=True):
            raise UserError(
                f"after the phase {phase!r}, {what}{jax.tree_util.keystr(path)} differs between "
                f"two devices, so a psum is missing; add up the {summed} with {ADD_UP}"
            )


def _check_agent(algorithm: Algorithm, params: Params, simulations: int | None, seed: int) -> None:
    """Lets the agent play every seat, from openings that differ."""
    env, batched, key = algorithm.env, BatchedEnv(algorithm.env), jax.random.key(seed)
    agent, observe, step = algorithm.agent(None, simulations), batched.observe, batched.step
    games = jax.jit(functools.partial(batched.after_random_moves, count=GAMES, moves=2))(key)
    observe, step, carry = jax.jit(observe), jax.jit(step), agent.init(GAMES)
    for number in range(min(env.max_moves, MOST_MOVES)):
        now, (act_key, step_key) = observe(games), jax.random.split(jax.random.fold_in(key, number))
        with _blaming_code("its agent"):
            decision, carry = agent.act(params, carry, act_key, now)
            action = np.asarray(decision.action)
        if action.shape != (GAMES,) or action.dtype.kind not in "iu":
            found = describe_arrays(action)
            raise UserError(f"for {GAMES} games its agent gives actions {found}; give an int each")
        shapes = np.shape(decision.policy), np.shape(decision.value)
        if shapes != (wanted := ((GAMES, env.num_actions), (GAMES,))):
            raise UserError(
                f"for {GAMES} games its agent gives a policy and a value with shapes {shapes}; "
                f"make them {wanted}"
            )
        illegal = ~np.any(now.legal & (action[:, None] == np.arange(env.num_actions)), axis=1)
        if illegal.any():
            raise UserError(
                f"its agent chose an illegal move, action {action[illegal][0]}; mask its choice "
                "with timestep.legal, as jaxzero.mask_logits does"
            )
        games, _ = step(games, action.astype(np.int32), step_key)

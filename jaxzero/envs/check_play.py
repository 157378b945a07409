"""Plays random games to find the breaches of the `Env` contract that tracing cannot show."""

import collections

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero._utils.masks import random_legal
from jaxzero._utils.trees import differ, select
from jaxzero.envs.base import Env, State, has_chance
from jaxzero.envs.batched import BatchedEnv, Games, TimeStep, awaits_chance
from jaxzero.envs.faults import FAULTS, faults_in
from jaxzero.envs.symmetry import Symmetries, in_turn, rearrange
from jaxzero.errors import UserError

MAX_CHECKED_MOVES = 1000

Faults = collections.OrderedDict[str, Array]
"""Error messages in order of priority, each with the games `[B]` that it applies to.

JAX would sort the keys of a plain dict.
"""


def check_play(env: Env, tables: Symmetries, count: int, key: Array) -> str | None:
    """Plays `count` random games, each beside a twin game that takes the symmetric actions.

    Returns:
        A warning if the rules ended none of the games, or else `None`.

    Raises:
        UserError: At the first fault, with the actions that led to it.
    """
    batched = BatchedEnv(env)
    count = max(count, len(tables.actions))
    symmetry_of = in_turn(tables.actions, count)
    symmetric_actions = np.argsort(tables.actions, axis=1)

    @jax.jit
    def move(games: Games, twins: Games, key: Array) -> tuple[Games, Games, Array, Faults]:
        now, twin = batched.observe(games), batched.observe(twins)
        action_key, step_key, other_key = jax.random.split(key, 3)
        action = random_legal(action_key, now.legal)
        after = batched.advance(games, action, step_key)
        twin_after = batched.advance(
            twins, jnp.asarray(symmetric_actions)[symmetry_of, action], step_key
        )
        faults = _rule_faults(env, now, after.state)
        faults |= _chance_faults(env, now.state, action, step_key, other_key, after.state)
        if not has_chance(env):
            compared = {
                "observation": (rearrange(now.observation, tables.cells), twin.observation),
                "legal moves": (rearrange(now.legal, tables.actions), twin.legal),
                "result": [(x.state.rewards, x.state.finished) for x in (after, twin_after)],
            }
            fix = "rearrange cells and actions in the same way, or remove it"
            for what, pair in compared.items():
                changed = symmetric_start & differ(*pair)
                faults[f"a symmetry changes the game's {what}; {fix}"] = changed
        games, twins = select(now.finished, (games, twins), (after, twin_after))
        return games, twins, action, jax.tree.map(lambda lanes: lanes & ~now.finished, faults)

    games = twins = jax.jit(batched.init, static_argnums=1)(key, count)
    if games.state.finished.any():
        raise UserError("init gives a finished game; set terminated to False")
    # A twin starts in the same state as its game, so it can test a symmetry only if that leaves
    # the start unchanged.
    start = batched.observe(games).observation
    symmetric_start = ~differ(start, rearrange(start, tables.cells))
    history: list[np.ndarray] = []
    returns = np.zeros((count, env.num_players))
    for number in range(min(env.max_moves, MAX_CHECKED_MOVES)):
        unfinished = ~np.asarray(games.state.finished)
        games, twins, action, faults = move(games, twins, jax.random.fold_in(key, number))
        returns += unfinished[:, None] * np.asarray(games.state.rewards)
        history.append(np.asarray(action))
        for fault, lanes in jax.device_get(faults).items():
            if lanes.any():
                actions = [int(played[lanes.argmax()]) for played in history]
                fault = fault.replace("a symmetry", f"symmetries[{symmetry_of[lanes.argmax()]}]")
                raise UserError(f"{fault} (at the last of the actions {actions})")
        if games.state.finished.all():
            break
    if (largest := abs(returns).max()) > env.max_return * 1.001:
        raise UserError(
            f"a random game's return was {largest:g} in size; set max_return to at least that"
        )
    if games.state.terminated.any():
        return None
    if env.max_moves > MAX_CHECKED_MOVES and not games.state.truncated.all():
        return f"no random game ended in {MAX_CHECKED_MOVES} moves, so the end was not checked"
    return (
        f"every random game hit the move limit of {env.max_moves}; "
        "if the game should end sooner, set terminated in step"
    )


def _chance_faults(
    env: Env, state: State, action: Array, key: Array, other_key: Array, after: State
) -> Faults:
    moved, again = (
        jax.vmap(env.step)(state, action, jax.random.split(each, len(action)))
        for each in (key, other_key)
    )
    faults = Faults()
    if not env.random_steps:
        message = "step's result depends on its key; list the chances, or set random_steps = True"
        faults[message] = differ(moved, again)
    if env.num_outcomes:
        chances = jax.vmap(env.chances)(moved)
        valid = (abs(chances.sum(axis=1) - 1) < 1e-4) & (chances >= 0).all(axis=1)
        faults["chances must be 0 or more, and add up to 1"] = awaits_chance(moved) & ~valid
        message = (
            f"CHANCE moved {env.max_chance_moves} times in a row, and is to move again; "
            "give the turn back to a player, or raise max_chance_moves"
        )
    else:
        message = "it is CHANCE's turn; set num_outcomes, and define chances and chance_step"
    faults[message] = awaits_chance(after)
    return faults


def _rule_faults(env: Env, now: TimeStep, after: State) -> Faults:
    total = after.rewards.sum(axis=1)
    found = faults_in(now.observation, now.legal, after.rewards)
    faults = Faults((message, found == fault) for fault, message in FAULTS.items())
    faults[f"player is out of range; keep it from 0 to {env.num_players - 1}"] = ~jnp.isin(
        now.player, jnp.arange(env.num_players)
    )
    if env.zero_sum and env.num_players > 1:
        message = "the rewards do not add up to 0; make them cancel, or set zero_sum = False"
        # Shares such as thirds do not cancel exactly in float32.
        faults[message] = abs(total) > 1e-5 + 1e-6 * abs(after.rewards).sum(axis=1)
    return faults

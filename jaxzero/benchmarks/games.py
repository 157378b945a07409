"""Times random play in the board games against pgx, with observations and resets.

One loop plays both sides' games: it observes, picks a random legal move, steps, and replaces
finished games by a ready-made start. pgx is called directly, and not through jaxzero's adapter.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from jax import Array

from jaxzero._utils.aliases import Observation, PyTree
from jaxzero._utils.trees import select
from jaxzero.benchmarks.rows import Figure, Row
from jaxzero.benchmarks.timing import make_scan_stepper, make_stepper, median_seconds
from jaxzero.envs.base import Env
from jaxzero.games.registry import make_env

BASELINES: Mapping[str, str | None] = {
    "go(size=9)": "go_9x9",
    "go(size=19)": "go_19x19",
    "othello(size=8)": "othello",
    "hex(size=11)": "hex",
    "gomoku(size=9)": None,
}
"""pgx's name for each game that is timed, if pgx has it."""
LARGE_BOARD = 300
"""A game with more actions gets a small batch, since pgx would take many minutes."""
DIFFERENCES = {"hex": " (pgx has a swap rule)"}


class Rules(NamedTuple):
    """What random play needs of a game. The functions handle one state."""

    start: PyTree
    step: Callable[[PyTree, Array], PyTree]
    observe: Callable[[PyTree], Observation]
    legal: Callable[[PyTree], Array]


class Play(NamedTuple):
    """A batch of random games. The loop carries the observations, so every step computes them."""

    state: PyTree
    observation: Observation
    """The observations before the last move."""
    moves: Array
    """The number of moves in each game so far, int32 `[B]`."""


def bench(
    baselines: Mapping[str, str | None] = BASELINES, batch: int = 1024, runs: int = 5
) -> Iterator[Row | Figure]:
    """Yields the steps a second of each game. A run has as many steps as the game has actions."""
    for name, pgx_name in baselines.items():
        env = make_env(name)
        games = min(batch, 32) if env.num_actions > LARGE_BOARD else batch
        numbers = jax.random.bits(jax.random.key(0), (env.num_actions, games))
        sides = [our_rules(env), *([pgx_rules(pgx_name)] if pgx_name else [])]
        choosing, *playing = median_seconds(
            _only_choosing(env.num_actions, numbers),
            *(random_play(rules, numbers, env.max_moves) for rules in sides),
            runs=runs,
        )
        ours, *theirs = (numbers.size / seconds for seconds in playing)
        notes = {"batch": games, "choice_share": choosing / playing[0]}
        if pgx_name:
            case = name + DIFFERENCES.get(pgx_name, "")
            notes["baseline_choice_share"] = choosing / playing[1]
            yield Row("games", case, ours, theirs[0], "steps/s", ours / theirs[0], notes)
        else:
            yield Figure("games", name, ours, "steps/s", notes=notes)


def our_rules(env: Env) -> Rules:
    """Returns the rules of one of jaxzero's games, which must not use their key."""
    key = jax.random.key(0)
    return Rules(
        jax.jit(env.init)(key),
        lambda state, action: env.step(state, action, key),
        env.observe,
        lambda state: state.legal,
    )


def pgx_rules(name: str) -> Rules:
    """Returns pgx's rules. Its state leaves out the observation, so that is computed only once."""
    game = pgx.make(name)
    start = jax.jit(game.init)(jax.random.key(0))

    def step(state: PyTree, action: Array) -> PyTree:
        after = game.step(state.replace(observation=start.observation), action)
        return after.replace(observation=None)

    return Rules(
        start.replace(observation=None), step, game.observe, lambda state: state.legal_action_mask
    )


def random_play(rules: Rules, numbers: Array, max_moves: int) -> Callable[[], Play]:
    """Returns a function that plays on, with a move for each of the random `numbers`, `[T, B]`."""
    batch = numbers.shape[1]

    def starts() -> PyTree:
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (batch, *x.shape)), rules.start)

    def move(play: Play, number: Array) -> tuple[Play, None]:
        observation = jax.vmap(rules.observe)(play.state)
        action = cheap_random_legal(number, rules.legal(play.state))
        after = jax.vmap(rules.step)(play.state, action)
        over = after.terminated | (play.moves + 1 >= max_moves)
        moves = jnp.where(over, 0, play.moves + 1)
        return Play(select(over, starts(), after), observation, moves), None

    def begin() -> Play:
        return Play(starts(), jax.vmap(rules.observe)(starts()), jnp.zeros(batch, jnp.int32))

    return make_stepper(lambda play: jax.lax.scan(move, play, numbers)[0], jax.jit(begin)())


def cheap_random_legal(numbers: Array, legal: Array) -> Array:
    """Returns a nearly uniform legal action for each game, from a single random number each.

    `jax.random.categorical` draws a number for every action, which would take far longer than the
    rules. Here each action hashes the game's number, and the legal action with the highest wins.

    Args:
        numbers: Random numbers, uint32 `[B]`.
        legal: The legal actions, bool `[B, A]`.
    """
    actions = np.arange(legal.shape[1], dtype=np.uint32)
    multipliers = np.random.default_rng(0).integers(2**32, size=len(actions), dtype=np.uint32) | 1
    # The low 10 bits hold the action, so that a plain maximum finds it. A CPU takes the maximum
    # fastest in float32, which holds 24 bits exactly.
    scores = (numbers[:, None] * multipliers >> 18 << 10 | actions).astype(jnp.int32)
    return jnp.where(legal, scores.astype(jnp.float32), 0).max(axis=1).astype(jnp.int32) % 1024


def _only_choosing(num_actions: int, numbers: Array) -> Callable[[], object]:
    """Returns a function that makes as many choices as `random_play` does, and nothing else."""

    legal = jax.random.bernoulli(jax.random.key(0), shape=(numbers.shape[1], num_actions))
    return make_scan_stepper(
        lambda legal, number: (legal, cheap_random_legal(number, legal)), legal, numbers
    )

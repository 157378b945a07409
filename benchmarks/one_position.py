"""Times the search of one position with one leaf at a time and with several, and matches the two.

    python benchmarks/one_position.py go-9x9

The baseline is the agent's usual compiled search, by PUCT. The other is the same agent in a
`Thinker`, as `jaxzero play` and `jaxzero engine` run it. Compilation is not timed.
"""

import dataclasses
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Literal

import jax
import numpy as np
import tyro

import jaxzero as jz
from jaxzero._utils.trees import take_rows
from jaxzero.agents.thinking import Thinker
from jaxzero.agents.trained import network_agent, search_agent
from jaxzero.evaluation.arena import wilson_interval
from jaxzero.evaluation.game import Game
from jaxzero.runs.agents import agent_and_env

Search = Callable[[jz.TimeStep], tuple[int, int]]
"""A function of a batch of one position, which gives an action and its new simulations."""


@dataclasses.dataclass
class Timed:
    """A search that records the time and the simulations of each of its moves."""

    search: Search
    seconds: list[float] = dataclasses.field(default_factory=list)
    simulations: list[int] = dataclasses.field(default_factory=list)

    def __call__(self, now: jz.TimeStep) -> int:
        """Returns the search's action."""
        began = time.perf_counter()
        action, simulations = self.search(now)
        self.seconds.append(time.perf_counter() - began)
        self.simulations.append(simulations)
        return action

    def __str__(self) -> str:
        seconds, simulations = statistics.mean(self.seconds), statistics.mean(self.simulations)
        return f"{1e3 * seconds:.1f} ms and {simulations:.0f} new simulations a move"


def with_puct(agent: jz.Agent, simulations: int, leaves: int) -> jz.Agent:
    """Returns `agent` with a PUCT search of this size, which starts afresh at each move."""
    if (parts := agent.search) is None:
        raise SystemExit("this agent does not search; give a trained AlphaZero agent")
    config = parts.config.replace(
        policy="puct", simulations=simulations, leaves=leaves, reuse=False
    )
    if not dataclasses.replace(parts, config=config).can_pause:
        raise SystemExit("this search cannot pause; give AlphaZero on a game with no chance")
    return search_agent(parts.env, parts.apply, agent.params, config, parts.discount)


def usual_search(agent: jz.Agent) -> Search:
    """Returns the agent's own `act`, as a search."""
    key = jax.random.key(0)

    def search(now: jz.TimeStep) -> tuple[int, int]:
        decision, _ = agent.act(agent.params, None, key, now)
        assert decision.tree is not None
        action, visits = jax.device_get((decision.action, decision.tree.node_visits))
        return int(action[0]), int(visits[0, 0]) - 1

    return search


def thinking(thinker: Thinker, *, reuse: bool, pace: Timed | None = None) -> Search:
    """Returns a search by `thinker`, which takes the mean time of `pace` if that is given."""

    def search(now: jz.TimeStep) -> tuple[int, int]:
        if not reuse:
            thinker.new_game()
        seconds = None if pace is None else statistics.mean(pace.seconds)
        thought = thinker.think(take_rows(now.state, 0), seconds=seconds)
        return thought.action, thought.simulations - thought.inherited

    return search


def middle_games(env: jz.Env, agent: jz.Agent, count: int, opening: int) -> list[jz.TimeStep]:
    """Returns positions from a quarter to a half of the way through the raw network's games."""
    assert agent.search is not None
    player, positions = network_agent(env, agent.search.apply, agent.params), []
    for seed, share in enumerate(np.linspace(0.25, 0.5, count)):
        line = [game.now for game, _ in Game.start(env, [player] * 2, seed).played_out(opening)]
        # A raw network may play on long after the board is full.
        positions.append(line[int(share * min(len(line) - 1, max(env.num_actions, 40)))])
    return positions


def score(env: jz.Env, ours: Timed, theirs: Timed, games: int, opening: int) -> str:
    """Plays each random opening from both sides, and describes the result for `ours`."""
    batched, returns = jz.BatchedEnv(env), np.zeros(games)
    start = jax.jit(lambda key: batched.after_random_moves(key, 1, opening))
    observe, advance = jax.jit(batched.observe), jax.jit(batched.advance)
    for number in range(games):
        seat, game = number % 2, start(key := jax.random.key(number // 2))
        now = jax.device_get(observe(game))
        while not now.finished[0]:
            action = (ours if now.player[0] == seat else theirs)(now)
            now = jax.device_get(observe(game := advance(game, np.array([action]), key)))
            returns[number] += now.rewards[0, seat]
    wins, draws = np.sum(returns > 0), np.sum(returns == 0)
    low, high = wilson_interval(share := (wins + draws / 2) / games, games)
    return f"{share:.1%} ({low:.1%} to {high:.1%}), with {wins} wins and {draws} draws in {games}"


def main(
    agent: str,
    /,
    simulations: int = 800,
    leaves: int = 0,
    positions: int = 20,
    games: int = 100,
    match_simulations: int | None = None,
    opening_moves: int = 4,
    trees: Sequence[Literal["fresh", "reused"]] = ("fresh", "reused"),
) -> None:
    """Prints the time for a position, and the scores of several leaves at equal time.

    Args:
        agent: a trained AlphaZero agent of a two-player game with no chance.
        simulations: the budget for each timed position.
        leaves: the leaves in each network call. With 0, they are chosen as in play.
        positions: the number of positions to time.
        games: the games in each match. With 0, there is no match.
        match_simulations: the baseline's budget in the matches, if it is not `simulations`.
        opening_moves: the random moves at the start of each game.
        trees: the matches to play: with a fresh tree at each move, and with tree reuse.
    """
    trained, env = agent_and_env(agent, None, simulations)
    baseline = usual_search(with_puct(trained, simulations, leaves=1))
    thinker = Thinker(env, with_puct(trained, simulations, leaves))
    one, several = Timed(baseline), Timed(thinking(thinker, reuse=False))
    middles = middle_games(env, trained, positions, opening_moves)
    thinker.warm_up()
    baseline(middles[0])
    agreed = sum(one(now) == several(now) for now in middles)
    speeds = [sum(each.simulations) / sum(each.seconds) for each in (one, several)]
    print(f"one leaf: {one}\nseveral leaves: {several}")
    print(f"{speeds[1] / speeds[0]:.2f}x as fast; the same move in {agreed} of {positions}")

    if match_simulations is not None:
        baseline = usual_search(with_puct(trained, match_simulations, leaves=1))
        baseline(middles[0])
    for kind in trees if games else ():
        one = Timed(baseline)
        one(middles[0])  # The other side needs a time for its first move.
        several = Timed(thinking(thinker, reuse=kind == "reused", pace=one))
        print(f"{kind} trees score {score(env, several, one, games, opening_moves)}")
        print(f"  one leaf: {one}\n  several leaves: {several}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

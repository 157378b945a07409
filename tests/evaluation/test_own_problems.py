"""A trained agent on the user's own states, and in a runtime that is not JAX."""

import iree.compiler
import iree.runtime
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.trees import take_rows
from jaxzero.agents.base import random_agent
from jaxzero.evaluation.puzzles import solve
from tests.support import KEY, at, tiny, tiny_cfr, tiny_dqn, tiny_muzero, tiny_ppo


class Countdown(jz.Env):
    """Take 1 or halve an even number, until 0 is reached. Fewer moves pay more."""

    num_players, num_actions, max_moves = 1, 2, 12
    action_names = ("less", "half")

    def at(self, number):
        legal = jnp.array([True, number % 2 == 0])
        return jz.State(jnp.int32(number), jnp.int32(0), legal, jnp.zeros(1), jnp.bool_(False))

    def init(self, key):
        return self.at(9)

    def step(self, state, action, key):
        number = jnp.where(action == 1, state.board // 2, state.board - 1)
        return self.at(number)._replace(rewards=jnp.full(1, -1 / 12), terminated=number == 0)

    def observe(self, state):
        return jnp.arange(32) == state.board


def test_a_state_is_analysed_as_the_moves_that_lead_to_it(tiny_run):
    state = take_rows(at(tiny_run.env, "152").state, 0)
    by_state, by_moves = tiny_run.analyse(state), tiny_run.analyse("152")
    assert (by_state.best, by_state.value) == (by_moves.best, by_moves.value)
    np.testing.assert_array_equal(by_state.policy, by_moves.policy)
    assert "<svg" in by_state._repr_svg_()
    with pytest.raises(jz.UserError, match="not one state of tic-tac-toe"):
        tiny_run.analyse(at(tiny_run.env, "1", "2").state)
    with pytest.raises(jz.UserError, match="not one state of tic-tac-toe"):
        tiny_run.analyse(jz.make_env("pig").init(KEY))
    with pytest.raises(jz.UserError, match="no player can move"):
        tiny_run.analyse(state._replace(terminated=True))
    with pytest.raises(jz.UserError, match="player is 7; give 0 to 1"):
        tiny_run.analyse(state._replace(player=7))
    with pytest.raises(jz.UserError, match="int32 cannot hold"):
        tiny_run.analyse(state._replace(player=0.5))
    with pytest.raises(jz.UserError, match="not a one-player game"):
        tiny_run.solve()


def test_a_search_solves_a_puzzle_from_a_start_that_training_never_had(tmp_path):
    algorithm = tiny(env := Countdown(), iterations=1, evaluation={"every": 0})
    solution = jz.train(algorithm, out=tmp_path / "run", progress=False).solve(env.at(22), 400)
    assert solution.moves.startswith("half-less-half-less-half")
    state = env.at(22)
    for action in solution.actions:
        assert state.legal[action]
        state = env.step(state, action, KEY)
    assert (state.board, solution.state.board, solution.terminated) == (0, 0, True)
    assert solution.total_reward == pytest.approx(-7 / 12)


def test_the_best_of_many_attempts_is_kept_unless_it_would_only_be_lucky():
    env = Countdown()
    assert len(solve(env, random_agent(), env.at(16), 256, 0).actions) == 5
    hopeless = solve(env, random_agent(), env.at(2**20 - 1), 2, 0)
    assert (len(hopeless.actions), hopeless.terminated) == (12, False)
    game = jz.make_env("2048")
    with pytest.raises(jz.UserError, match="luckiest"):
        solve(game, random_agent(), "a1=2-b1=4", 2, 0)
    assert solve(game, random_agent(), "", 1, 0).terminated


def run_in_iree(file, *arguments):
    options = ["--iree-llvmcpu-target-cpu=generic"]
    program = iree.compiler.compile_file(
        str(file), target_backends=["llvm-cpu"], extra_args=options
    )
    main = iree.runtime.load_vm_flatbuffer(program, driver="local-sync").main
    return [result.to_host() for result in main(*map(np.asarray, jax.tree.leaves(arguments)))]


def assert_iree_agrees(player, file):
    games, agent = jz.BatchedEnv(player.env), player.agent(0)
    now = jax.jit(lambda: games.observe(games.after_random_moves(KEY, 3, 2)))()._replace(state=None)
    memory = agent.act(agent.params, agent.init(3), KEY, now)[1]
    decision, later = agent.act(agent.params, memory, KEY, now)
    found = run_in_iree(file, now.observation, now.legal, now.player, memory)
    wanted = jax.tree.leaves((decision.policy, decision.value, later))
    assert np.ptp(decision.value) > 0
    for theirs, ours in zip(found, wanted, strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["connect-four", "go-9x9"])
def test_iree_gives_a_shipped_networks_outputs(name, call):
    assert call(f"export {name} --out network.mlir --batch 3")[0] == 0
    assert_iree_agrees(jz.load(name), "network.mlir")


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: tiny_muzero(jz.make_env("cartpole"), network={"frames": 2}),
        lambda: tiny_dqn(jz.make_env("cartpole"), network={"memory": 4}),
        tiny_ppo,
        tiny_cfr,
    ],
    ids=["muzero", "dqn", "ppo", "deep-cfr"],
)
def test_iree_gives_each_algorithms_outputs(make, tmp_path):
    settings = {"iterations": 2, "evaluation": {"every": 0}, "progress": False}
    run = jz.train(make(), out=tmp_path / "run", **settings)
    run.export(tmp_path / "network.mlir", batch=3)
    assert_iree_agrees(run, tmp_path / "network.mlir")

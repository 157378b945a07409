"""PPO's advantages, what it learns from, and what its players may see."""

import ast
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero.algorithms.ppo import algorithm as ppo_module
from tests.support import KEY, assert_same, at, tiny_ppo, trained

KUHN = jz.make_env("kuhn(players=3)")


def plain_advantage(start, players, rewards, values, finished, discount, lambda_):
    """Follows one player forwards from a move. Gives `None` if their next move is not in sight."""
    player, paid = players[start], 0
    for move in range(start, len(players)):
        if move > start and players[move] == player:
            later = plain_advantage(move, players, rewards, values, finished, discount, lambda_)
            return paid + discount * (values[move] + lambda_ * (later or 0)) - values[start]
        paid += rewards[move, player]
        if finished[move]:
            return paid - values[start]
    return None


@pytest.mark.parametrize("seats", [1, 4])
def test_advantages_follow_each_players_own_decisions(seats):
    rng, shape = np.random.default_rng(seats), (30, 6)
    moves = rng.integers(seats, size=shape), rng.normal(size=(*shape, seats))
    moves += rng.normal(size=shape), rng.random(shape) < 0.15
    found = jax.device_get(jz.gae_by_player(*moves, 0.9, 0.7))
    for move, lane in np.ndindex(shape):
        expected = plain_advantage(move, *(x[:, lane] for x in moves), 0.9, 0.7)
        assert found.known[move, lane] == (expected is not None)
        assert found.advantages[move, lane] == pytest.approx(expected or 0, abs=1e-5)


def with_random_weights(algorithm):
    """A first state whose heads are not zero, so that the policy depends on all its inputs."""
    state, rng = jax.jit(algorithm.init)(KEY), np.random.default_rng(0)
    params = jax.tree.map(
        lambda x: rng.normal(0, 0.5, x.shape).astype(x.dtype), state.shared.params
    )
    return algorithm.with_params(state, params)


def test_every_move_is_learnt_once_with_its_own_return_and_the_memory_that_played_it(monkeypatch):
    """Two moves an iteration are fewer than a round, so most moves have to wait."""

    def fit(learner, shared, examples, key, axis_name, **sizes):
        return shared, {"examples": examples, "kl": learner.loss(shared.latest, examples)[1]["kl"]}

    monkeypatch.setattr(jz.Learner, "fit", fit)
    network = {"memory": 4, "frames": 2, "critic": "separate"}
    algorithm = tiny_ppo(
        discount=1, network=network, self_play={"moves": 2}, learn={"trace_decay": 1}
    )
    play = jax.jit(
        lambda state: jax.lax.scan(lambda s, _: algorithm.play_and_learn(s), state, length=20)
    )
    state, metrics = jax.device_get(play(with_random_weights(algorithm)))
    examples, learnt = metrics["examples"], metrics["examples"].weight > 0
    assert learnt.sum() + state.lanes.waiting.counts.sum() == metrics["env_steps"].sum()
    np.testing.assert_allclose(metrics["kl"], 0, atol=1e-5)
    assert np.abs(examples.moves.memory["actor"][:, :, :3][learnt[:, :, :3]]).max() > 0
    # A fold ends its player's game, and costs the ante whenever that game ends.
    has_seen_a_bet = examples.moves.inputs["observation"][..., -1, 5::2].any(axis=-1)
    folds = learnt & has_seen_a_bet & (examples.moves.action == 0)
    assert folds[:, :, :3].any()
    np.testing.assert_allclose(examples.value_target[folds], -1, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("kuhn(players=3)", ["JQKpbp", "JAQpbp"]),
        ("liars-dice", ["3-5-1x2-1x4", "3-1-1x2-1x4"]),
        ("phantom-tic-tac-toe", ["51", "553"]),
    ],
)
def test_the_acting_policy_never_depends_on_what_its_player_cannot_see(name, games):
    algorithm = tiny_ppo(jz.make_env(name), network={"memory": 4, "critic": "true-state"})
    state, now = with_random_weights(algorithm), at(algorithm.env, *games)
    params, first = state.shared.params, jax.tree.map(lambda x: x[:2], state.lanes)
    # The other players' memories are hidden too.
    is_other = (np.arange(algorithm.env.num_players) != now.player[:, None])[..., None]
    noise = np.random.default_rng(0).normal(size=first.recall.memory["actor"].shape)
    lanes = first._replace(
        recall=first.recall._replace(memory={"actor": jnp.where(is_other, noise, 1)})
    )
    move, _ = jax.jit(algorithm.act)(params, lanes, now, KEY)
    np.testing.assert_array_equal(*move.log_policy)
    assert move.value[0] != move.value[1]
    agent = algorithm.agent(params)
    decision, _ = agent.act(params, agent.init(2), KEY, now._replace(state=None))
    assert_same(*(jax.tree.map(lambda x, row=row: x[row], decision[1:]) for row in range(2)))


@pytest.mark.parametrize("file", ["algorithm", "loss", "networks"])
def test_it_is_built_only_from_the_public_parts(file):
    tree = ast.parse(Path(ppo_module.__file__).with_stem(file).read_text(encoding="utf-8"))
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules += [
        x.name for node in ast.walk(tree) if isinstance(node, ast.Import) for x in node.names
    ]
    private = [name for name in modules if name.startswith("jaxzero.")]
    assert [name for name in private if not name.startswith("jaxzero.algorithms.ppo.")] == []
    used = {
        x.attr
        for x in ast.walk(tree)
        if isinstance(x, ast.Attribute) and ast.unparse(x.value) == "jz"
    }
    assert used <= set(jz.__all__)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"network": {"critic": "true-state", "memory": 4}, "learn": {"normalise_advantages": True}},
        {"regularisation": {"magnet": 0.1, "kl": 0.1}, "learn": {"average": 0.9}},
    ],
)
def test_it_keeps_the_contract_on_two_devices(settings):
    jz.check_algorithm(tiny_ppo(**settings))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "network"),
    [
        ("lost-cities-small", {"torso": "colours", "critic": "true-state", "memory": 4}),
        ("hex(size=4)", {"torso": "grid", "width": 8, "critic": "true-state"}),
        ("connect-three", {"torso": "resnet", "width": 4}),
    ],
)
def test_other_torsos_train(name, network):
    _, metrics = trained(tiny_ppo(jz.make_env(name), iterations=2, network=network))
    assert np.isfinite(metrics["loss"]).all()


def flat(outputs):
    return jz.Network(
        lambda key, x: {}, lambda params, x: tuple(jnp.zeros((len(x), *s)) for s in outputs)
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"regularisation": {"magnet": 1}}, "regularisation.magnet: the magnet is the average"),
        ({"network": {"torso": "colours"}}, r"'colours' is not for kuhn\(players=3\)"),
        ({"network": {"torso": "grid", "frames": 2}}, "network.frames: 'grid' reads a single"),
        ({"parts": {"critic": flat([(2,), ()])}}, "your own critic would go unused"),
        (
            {"parts": {"network": flat([(3,), ()])}},
            r"the network gives shapes \[\(3, 3\), \(3,\)\]",
        ),
        ({"parts": {"network": flat([(2,), ()])}, "network": {"memory": 2}}, "and then features"),
    ],
)
def test_settings_that_do_not_fit_are_refused(changes, message):
    with pytest.raises(jz.UserError, match=message):
        tiny_ppo(**changes)


def test_a_network_of_your_own_gets_its_frames_on_the_axis_after_the_batch():
    shapes = []

    def apply(params, stack):
        shapes.append(stack.shape[1:])
        return jnp.zeros((len(stack), 2)), jnp.zeros(len(stack))

    own = jz.Network(lambda key, stack: {}, apply)
    tiny_ppo(jz.make_env("cartpole"), {"network": own}, network={"frames": 3})
    assert set(shapes) == {(3, 4)}


def test_exploit_refuses_an_argument_that_it_would_ignore(tiny_run):
    with pytest.raises(jz.UserError, match="plays tic-tac-toe, not kuhn"):
        jz.exploit(tiny_run, env="kuhn")
    with pytest.raises(jz.UserError, match="leave out simulations"):
        jz.exploit(tiny_run.agent(), env="tic-tac-toe", simulations=4)

"""The learned model: its search, its loss, and a user's own."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from jaxzero._utils.masks import mask_logits
from jaxzero.algorithms.muzero.targets import reanalyse
from jaxzero.algorithms.muzero.unrolling import unroll
from jaxzero.search.model import mover_view
from tests.support import CONNECT_FOUR, KEY, TIC_TAC_TOE, ExtraTurn, at, tiny_muzero


def part(apply):
    return jz.Network(lambda key, *inputs: jnp.ones(()), apply)


def true_model(env):
    """The rules as a world model whose observations are states, and whose values are all 0."""

    def advance(params, state, action):
        after = jax.vmap(env.step, (0, 0, None))(state, action, KEY)
        reward, sign = mover_view(state.player, after)
        reward, sign = reward * ~state.terminated, sign * ~after.terminated
        return after, *(jnp.log(jax.nn.one_hot(jnp.int32(x) + 1, 3)) for x in (reward, sign))

    def predict(params, state):
        return mask_logits(jnp.zeros(()), state.legal), jnp.zeros((len(state.player), 3))

    return jz.WorldModel(part(lambda params, state: state), part(advance), part(predict))


def planned(env, state, **settings):
    search = jz.SearchConfig(**settings).without_noise(None)
    params = dict.fromkeys(["representation", "dynamics", "prediction"])
    planner = jz.make_learned_planner(env, true_model(env), search)
    return jax.device_get(jax.jit(planner)(params, KEY, state, state.legal))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"loop": "mctx"}, {"policy": "puct"}, {"policy": "puct", "rescale_values": True}],
)
def test_with_a_true_model_the_search_wins_blocks_and_keeps_to_legal_moves(settings):
    state = at(TIC_TAC_TOE, "1425", "152", "15928734").state
    plan = planned(TIC_TAC_TOE, state, simulations=100, **settings)
    assert plan.best.tolist() == [2, 2, 5]
    assert plan.value[0] == pytest.approx(1)
    assert not (plan.policy * ~state.legal).any()


def test_the_models_sign_gives_an_extra_turn_its_value():
    plan = planned(ExtraTurn(), jz.BatchedEnv(ExtraTurn()).init(KEY, 1).state, simulations=100)
    np.testing.assert_allclose(plan.q, [[1, 0]], atol=0.03)


def test_the_agent_is_given_no_state_and_its_game_has_no_rules():
    class NoRules(type(TIC_TAC_TOE)):
        step = None

    algorithm, now = tiny_muzero(NoRules()), at(TIC_TAC_TOE, "15928734")
    agent = algorithm.agent(jax.jit(algorithm.network.init)(KEY, now.observation))
    decision, _ = agent.act(agent.params, None, KEY, now._replace(state=None))
    assert decision.action == 5
    latents = np.float32(decision.tree.embeddings.whole)
    np.testing.assert_allclose(np.mean(latents**2, axis=-1), 1, rtol=1e-3)


def line_model():
    """A latent is one number, which the first weight scales, and each move keeps."""

    def advance(params, latents, actions):
        return latents, jnp.zeros((len(latents), 2)), jnp.zeros((len(latents), 3))

    def predict(params, latents):
        return jnp.hstack([latents, 0 * latents]), jnp.zeros((len(latents), 2))

    model = jz.WorldModel(part(jnp.multiply), part(advance), part(predict))
    return model, model.init(KEY, jnp.ones((1, 1)))


def test_each_move_halves_the_gradient_that_passes_back_through_it():
    model, params = line_model()
    slopes = jax.jacobian(
        lambda p: unroll(model, p, jnp.ones((1, 1)), jnp.zeros((1, 4), int)).policy
    )(params)
    assert slopes["representation"][0, :, 0].tolist() == [1, 1, 0.5, 0.25, 0.125]


def test_the_loss_weighs_its_steps_and_masks_them():
    model, params = line_model()
    examples = {
        "observation": np.float32([[[2], [-3], [5]]]),
        "policy": np.float32([[[0, 1], [1, 0], [0, 1]]]),
        "value": np.float32([[0.5, 0, 0]]),
        **dict.fromkeys(["action", "reward", "sign"], np.zeros((1, 2), int)),
        **dict.fromkeys(["has_policy", "has_value", "has_observation"], np.bool_([[1, 1, 0]])),
        "has_move": np.bool_([[1, 0]]),
    }
    loss = functools.partial(jz.muzero_loss, model, value_weight=3, consistency_weight=5)
    losses, metrics = jax.jit(loss)(params, examples)
    wanted = {
        "policy_loss": np.log1p(np.e**2) + np.log1p(np.e**-2) / 2,
        "value_loss": 1.5 * np.log(2),
        "reward_loss": np.log(2) / 2,
        "sign_loss": np.log(3) / 2,
        "consistency_loss": 2 / 2,  # The first move's latent points the opposite way.
    }
    assert {name: x[0] for name, x in metrics.items()} == pytest.approx(
        wanted | {"value_error": 0.25}
    )
    assert losses[0] == pytest.approx(np.dot([1, 3, 1, 1, 5], list(wanted.values())))


@pytest.mark.parametrize(("bootstrap", "length"), [("search", 5), ("network", 3)])
def test_reanalyse_searches_its_share_as_far_as_targets_read(bootstrap, length):
    def planner(params, key, observations, legal):
        return jz.Plan(None, None, legal / 2, params * observations, None)

    runs = {name: jnp.ones((8, 5)) for name in ("observation", "value")}
    runs |= {"policy": jnp.ones((8, 5, 2)), "legal": jnp.ones((8, 5, 2), bool)}
    runs["last"] = jnp.zeros((8, 5), bool).at[0, 1].set(True)
    config = tiny_muzero(learn={"reanalyse_share": 0.25, "bootstrap": bootstrap}).config.learn
    fresh, searched = reanalyse(planner, 7, KEY, runs, config), np.zeros((8, 5), bool)
    searched[:2, :length] = True
    assert (fresh["value"] == np.where(searched & ~runs["last"], 7, 1)).all()
    assert (fresh["policy"][..., 0] == np.where(searched & ~runs["last"], 0.5, 1)).all()


def test_a_latent_keeps_a_vector_for_each_column_in_half_precision_too():
    network = {"torso": "lines", "part_latent": 3, "dtype": "bfloat16"}
    algorithm = tiny_muzero(CONNECT_FOUR, network=network, learn={"consistency_weight": 1})
    state = jax.eval_shape(algorithm.init, KEY)
    seen = jax.eval_shape(jax.vmap(CONNECT_FOUR.observe), state.lanes.games.state)
    parts = jax.eval_shape(algorithm.network.represent, state.shared.params, seen).parts
    assert (parts.shape, parts.dtype) == ((8, 7, 3), jnp.bfloat16)
    assert jax.eval_shape(algorithm.step, state)[1]["consistency_loss"].dtype == jnp.float32


class Hidden(ExtraTurn):
    hidden_information = True


def own(**changes):
    return {"parts": {"network": dataclasses.replace(tiny_muzero().network, **changes)}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Hidden()}, "MuZero cannot play Hidden: it has hidden information"),
        ({"replay": {"capacity": 100}}, "replay.capacity: .* at least 136"),
        ({"play": {"policy": "puct", "reuse": True}}, "play.reuse: "),
        ({"learn": {"bootstrap": "network", "return_steps": 0}}, "learn.return_steps: "),
        ({"parts": {"network": part(None)}}, "give MuZero a jaxzero.WorldModel"),
        (own(max_return=5), "max_return is 5, and tic-tac-toe's is 1"),
        ({"parts": {"planner": lambda *_: ()}}, "return a jaxzero.Plan"),
        (own(dynamics=print), "dynamics is a builtin.*from_linen"),
        (own(dynamics=part(lambda p, x, a: (x, a, a))), "the dynamics gives"),
        (own(prediction=part(lambda p, x: (x.whole, x.whole))), r"tuple of \(3, 9\)"),
        (own(projection=part(lambda p, x: x.whole)), "the projection gives"),
        ({"parts": {"loss": lambda n, p, x: (x["value"], {})}}, "a loss per example"),
        ({"parts": {"loss": lambda n, p, x: (x["value"][:, 0], {})}}, "no metric 'value_error'"),
        ({"parts": {"targets": {"sign": jz.Target(None)}}}, "already called 'sign'"),
        ({"parts": {"targets": {"mine": jz.Target(None, at_end=True)}}}, "clear at_end"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(settings, message):
    with pytest.raises(jz.UserError, match=message):
        tiny_muzero(**settings)


@pytest.mark.slow
@pytest.mark.parametrize(("env", "warnings"), [("pig", 0), ("pgx:2048", 1), ("cartpole", 0)])
def test_any_game_is_sized_and_chance_that_is_not_modelled_is_warned_of(env, warnings, caplog):
    algorithm = jz.make_algorithm("muzero", env=env)
    assert caplog.text.count("model is deterministic") == warnings
    state = jax.eval_shape(algorithm.init, KEY)
    assert jax.eval_shape(algorithm.step, state)[0] == state

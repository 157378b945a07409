"""Callbacks read the weights, add metrics and stop runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero as jz
from tests.support import TIC_TAC_TOE, assert_same
from tests.training.bandit import make, plain, resume, train


def test_logged_metrics_reach_the_log_the_curves_and_later_observers(tmp_path):
    later, lines = [], []

    def measure(iteration):
        mean = jnp.mean(iteration.params["preferences"])
        iteration.log(mean=mean, big=2**40, missing=np.nan, **{"own/flag": np.bool_(True)})
        return True  # A result does not stop the run.

    callbacks = [measure, lambda iteration: later.append(iteration.metrics)]
    run = train(tmp_path, callbacks=callbacks, on_iteration=lines.append)
    assert run.metrics == later == lines
    last = run.metrics[-1]
    assert (last["iteration"], last["big"], last["missing"], last["own/flag"]) == (
        4,
        2**40,
        None,
        1,
    )
    assert last["mean"] == pytest.approx(np.mean(run.params["preferences"]))
    assert jz.curves(run)["mean"].mean.tolist() == [line["mean"] for line in lines]
    [events] = (tmp_path / "tensorboard").iterdir()
    assert events.read_bytes().count(b"own/flag") == 4


def test_stop_ends_one_seed_which_then_resumes_bit_for_bit(tmp_path):
    def stop(iteration):
        assert iteration.path.name == f"seed-{iteration.seed}"
        if (iteration.seed, iteration.metrics["iteration"]) == (1, 2):
            iteration.stop()

    runs = train(tmp_path / "stopped", seeds=2, callbacks=[stop])
    assert [(run.totals["iteration"], len(run.metrics), run.finished) for run in runs] == [
        (4, 4, True),
        (2, 2, False),
    ]
    resumed, whole = resume(tmp_path / "stopped"), train(tmp_path / "whole", seeds=2)
    assert_same(plain([run.state for run in resumed]), plain([run.state for run in whole]))


def test_an_agent_keeps_its_iterations_weights_and_the_iteration_expires(tmp_path):
    agents, iterations = [], []
    callbacks = [lambda iteration: agents.append(iteration.agent(0)), iterations.append]
    run = train(tmp_path, callbacks=callbacks, snapshot_every=1)
    assert agents[0].act is agents[3].act
    assert_same(plain(agents[1].params), plain(jz.load(f"{run.path}@2", make).params))
    opponent = jz.make_agent("random", TIC_TAC_TOE)
    assert jz.play_match(TIC_TAC_TOE, agents[0], opponent, 2, jax.random.key(0)).games == 2
    assert iterations[0].metrics == run.metrics[0]
    for use in (lambda old: old.params, lambda old: old.log(a=1), lambda old: old.stop()):
        with pytest.raises(jz.UserError, match="this iteration is over"):
            use(iterations[0])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"mine": "high"}, "logged 'high' as 'mine'"),
        ({"mine": np.ones(3)}, r"an array of shape \(3,\) as 'mine'"),
        ({"mine": 1j}, "a single real number"),
        ({"iteration": 1}, "cannot log 'iteration'"),
    ],
)
def test_a_bad_metric_is_refused_once_the_run_is_saved(metrics, message, tmp_path):
    with pytest.raises(jz.UserError, match=message):
        train(tmp_path, callbacks=[lambda iteration: iteration.log(**metrics)])
    run = jz.load(tmp_path, make)
    assert (run.totals["iteration"], len(run.metrics)) == (1, 1)


def test_an_exception_saves_every_seed(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, seeds=2, callbacks=[lambda iteration: 1 / iteration.seed])
    assert [jz.load(tmp_path / f"seed-{n}", make).totals["iteration"] for n in (0, 1)] == [1, 1]


@pytest.mark.parametrize("callbacks", [print, [print, 3], "print"])
def test_callbacks_must_be_a_list_of_functions(callbacks, tmp_path):
    with pytest.raises(jz.UserError, match="callbacks: give a list of functions"):
        train(tmp_path, callbacks=callbacks)
